import zipfile

from helpers import ROOT, run_python


def test_the_wheel_runs_the_demo_the_metrics_and_the_ready_models_outside_the_checkout(run, tmp_path):
    run_python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    code = f"""
import evaluate, hf_symbolic as hs
from hf_symbolic.cli import main
assert main("demo --recipe {run}/recipe.yaml --meter 9/8 --max_steps 2 --max-tokens 50".split()) == 0
path = hs.metric_path("oa")
print(path, round(evaluate.load(path).compute(predictions=[1, 2], references=[1, 2])["oa"]))
"""
    printed = run_python("-c", code, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")}).stdout
    assert printed.splitlines()[-1] == f"{tmp_path}/site/hf_symbolic/bundled/metrics/oa 1"
    assert (tmp_path / "runs/demo/report.html").exists()

    (tmp_path / "my.abc").write_text("X:1\nM:3/4\nL:1/4\nK:G\nD|G2B|d2B|c2A|G3|]\n")
    code = """
from hf_symbolic.assets import READY_MODELS
from hf_symbolic.cli import main
for line in ("sample --bars 4 --out tune.svg", "harmonize my.abc --out chords.abc", "surprisal my.abc --out bits.csv"):
    assert main(line.split()) == 0
print(READY_MODELS["base"])
"""
    printed = run_python("-c", code, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")}).stdout
    assert printed.splitlines()[-1] == f"{tmp_path}/site/hf_symbolic/ready/base"
    assert '"G"' in (tmp_path / "chords.abc").read_text()
    assert sum(file.stat().st_size for file in tmp_path.glob("site/hf_symbolic/ready/*/*")) < 8_000_000
