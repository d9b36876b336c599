import zipfile

from helpers import ROOT, run_python


def test_the_wheel_runs_the_demo_and_the_metrics_outside_the_checkout(run, tmp_path):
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
