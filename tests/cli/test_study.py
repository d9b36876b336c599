"""docs/study.md, run as it is written but with fewer folds, samples and steps."""

import csv
import json
import re
import shlex
import statistics
import sys
from pathlib import Path

from helpers import ROOT, TINY_XL

from hf_symbolic.cli import main
from hf_symbolic.encodings import ENCODINGS

PAGE = (ROOT / "docs/study.md").read_text(encoding="utf-8")
QUICK = "--num_train_epochs 1 --samples 8 --max-tokens 60 --resolution 4 --disable_tqdm --no-auto-bf16 --model-config "
QUICK += " ".join(f"{name}={value}" for name, value in TINY_XL.items())


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def small(line):
    line = line.replace("--folds 5", "--folds 2").replace("-n 100", "-n 8")
    return shlex.split(f"{line} {QUICK}" if line.startswith("hf-symbolic compare") else line)[1:]


def test_a_study_goes_from_a_folder_to_latex(tunes, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("hf_symbolic.workflows.train.write_run_page", lambda *given: given[-1].touch())  # slow plots
    request.addfinalizer(lambda: (ENCODINGS.pop("sound-first", None), sys.modules.pop("sound_first", None)))
    Path("my_tunes").symlink_to(tunes)
    Path("sound_first.py").write_text(blocks("py"))
    commands = [small(line) for line in blocks("sh").splitlines()]
    for command in commands:
        assert main(command) == 0, capsys.readouterr()

    scores, systems = (Path(name).read_text() for name in re.findall(r"\\input\{(.*?)\}", blocks("latex")))
    assert "\nSound \\& length & $8$ & " in systems
    for encoding in ("remi", "sound-first"):
        runs = [json.loads(file.read_text()) for file in Path("study").glob(f"encoding-{encoding}_*/results.json")]
        assert [run["scored_melodies"] for run in runs] == [40, 40]
        bits = [run["bits_per_note"] for run in runs]
        figure = rf"${statistics.mean(bits):.3f} \pm {statistics.stdev(bits):.3f}$"
        assert f"\n{encoding} & transformer-xl & $2$ & {figure} & " in scores

    compare = next(command for command in commands if command[0] == "compare")
    saved = {file: file.stat().st_mtime_ns for file in Path("study").glob("*/model.safetensors")}
    assert main(compare) == 0
    assert {file: file.stat().st_mtime_ns for file in saved} == saved
    assert len(list(csv.DictReader(Path("study/comparison.csv").read_text().splitlines()))) == len(saved) == 4
    assert main([*compare, "--folds", "3"]) == 2
    assert Path("study/scores.tex").read_text() == scores


def test_saved_files_import_nothing(tunes, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("theirs.py").write_text("open('imported', 'w').close()")
    for folder in ("run", "grid"):
        Path(folder).mkdir()
    Path("run/recipe.yaml").write_text("encoding: theirs:Theirs")
    factors = {"encoding": "theirs:Theirs", "model": "lstm", "seed": 0}
    Path("grid/comparison.json").write_text(json.dumps([{"factors": factors}]))
    for command in (["train", str(tunes), "--out", "run", "--resume"], ["compare", str(tunes), "--out", "grid"]):
        assert main(command) == 2
        assert "never causes an import" in capsys.readouterr().err
    assert not Path("imported").exists()
