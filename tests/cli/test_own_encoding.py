"""The encoding of docs/new-encoding.md, supplied as a user would supply it."""

import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TINY_XL

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.encodings import ENCODINGS, find_encoding

CODE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/new-encoding.md").read_text(encoding="utf-8"), re.DOTALL)[0]
OWN = ["--encoding", "own_tokens:LengthFirst"]
TINY = ["--samples", "4", "--max_steps", "2", "--use_cpu", "--no-auto-bf16", "--model-config"]
TINY += [f"{name}={value}" for name, value in TINY_XL.items()]


def forget():
    ENCODINGS.pop("length-first", None)
    sys.modules.pop("own_tokens", None)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "own_tokens.py").write_text(CODE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    forget()


def test_every_command_takes_it_and_a_run_never_imports_it(tunes, capsys):
    assert main(["train", str(tunes), "--out", "run", *OWN, *TINY]) == 0
    tune = str(min(tunes.iterdir()))
    Path("run/results.json").unlink()
    for command in (
        ["train", str(tunes), "--out", "run", "--resume"],
        ["sample", "run", "--out", "new", "-n", "1", "--bars", "2"],
        ["rewrite", "run", tune, "--out", "rewritten", "-n", "1", "--bars", "2"],
        ["vary", "run", tune, "--out", "varied", "-n", "1"],
        ["surprisal", "run", tune, "--out", "bits"],
    ):
        forget()
        capsys.readouterr()
        assert main(command) == 2
        assert re.search("'length-first'.*--encoding ", capsys.readouterr().err)
        assert "own_tokens" not in sys.modules
        assert main([*command, *OWN]) == 0
    assert hs.read("new")[0].bars == 2

    forget()
    with pytest.raises(hs.UserError, match=" ".join(OWN)):
        hs.load_checkpoint("run")
    for file in ("run/tokenizer_config.json", "run/recipe.yaml"):
        Path(file).write_text(Path(file).read_text().replace("length-first", OWN[1]))
    assert main(["sample", "run", "--out", "more"]) == 2
    assert main(["train", str(tunes), "--out", "run", "--resume"]) == 2
    assert "own_tokens" not in sys.modules


def test_the_installed_command_finds_a_module_in_the_current_folder(tunes):
    program = shutil.which("hf-symbolic", path=Path(sys.executable).parent)
    done = subprocess.run([program, "inspect", min(tunes.iterdir()), *OWN], capture_output=True, text=True, check=True)
    assert re.search(r"len_\d+ pitch_\d+", done.stdout)


def test_an_entry_point_needs_no_flag(tmp_path):
    hs.MelodyTokenizer(find_encoding(OWN[1]).name).save_pretrained("saved")
    forget()
    (installed := tmp_path / "own_tokens-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: own-tokens\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text(f"[hf_symbolic.encodings]\nlength-first = {OWN[1]}\n")
    sys.path.append(f"{tmp_path}/.")  # a listing of the folder is cached under its usual name
    assert "len_96" in hs.MelodyTokenizer.from_pretrained("saved").get_vocab()
    assert json.loads(Path("saved/tokenizer_config.json").read_text())["encoding"] == "length-first"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("own_tokens.py:LengthFirst", "is not module:Class"),
        ("absent:Class", "No module named 'absent'"),
        ("own_tokens:Absent", "no attribute 'Absent'"),
        ("own_tokens:HOLD", "not a subclass"),
        ("remi", "keeps the encoding"),
    ],
)
def test_a_wrong_flag_is_explained(given, message, capsys):
    assert main(["sample", "run", "--out", "new", "--encoding", given]) == 2
    assert message in capsys.readouterr().err


def test_a_taken_name_is_refused_unless_asked_for(monkeypatch):
    remi = ENCODINGS["remi"]
    monkeypatch.setitem(ENCODINGS, "remi", remi)
    with pytest.raises(hs.UserError, match="'remi' is taken"):
        type("REMI", (remi,), {"name": "remi", "__module__": "__main__"})
    assert find_encoding("remi") is remi
    mine = type("Mine", (remi,), {"name": "remi", "replaces": True, "__module__": "__main__"})
    assert find_encoding("remi") is mine


def test_map_follows_a_cell_that_is_edited_and_run_again(tunes):

    split = hs.load_corpus(tunes)["test"]
    for shift in (0, 2):
        exec(CODE.replace("self.spans(melody,", f"self.spans(melody.transpose({shift}),"), {"__name__": "notebook"})
        tokenizer = hs.MelodyTokenizer("length-first")
        ids = split.map(tokenizer, batched=True, num_proc=2)[0]["input_ids"]
        assert tokenizer.decode_melody(ids) == hs.to_melodies(split)[0].transpose(shift)


def test_a_pickled_tokenizer_brings_its_class():
    pickled = pickle.dumps(hs.MelodyTokenizer(find_encoding(OWN[1]).name))
    forget()
    assert pickle.loads(pickled).encode_opening()
