"""A run touches only what it made, survives damage, and leaves the process as it found it."""

import json
import os
import random
import shutil

import numpy as np
import pytest
import torch
from helpers import made_up_tunes, run_python, tiny_recipe
from run_helpers import AtStep, assert_same_weights, interrupt
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.files import claim
from hf_symbolic.formats import write_numbered
from hf_symbolic.training.arguments import training_arguments

RECIPE = tiny_recipe(model_config={"dropout": 0.1}, training={"save_steps": 2})


@pytest.fixture(scope="module")
def runs(tunes, tmp_path_factory):
    """An unbroken run, and the same one interrupted after its checkpoints 4 and 6."""
    folder = tmp_path_factory.mktemp("safety")
    hs.train(tunes, folder / "whole", RECIPE, report=False)
    with pytest.raises(KeyboardInterrupt):
        hs.train(tunes, folder / "broken", RECIPE, callbacks=[AtStep(7, interrupt)])
    return folder


@pytest.fixture
def broken(runs, tmp_path):
    return shutil.copytree(runs / "broken", tmp_path / "broken")


def halve(file):
    os.truncate(file, file.stat().st_size // 2)


def test_resuming_touches_only_what_the_run_made(tunes, broken):
    copies = ["checkpoint-4-copy", "checkpoint-500", "checkpoint-best"]
    for name in copies:
        shutil.copytree(broken / "checkpoint-4", broken / name)
    (broken / "README.md").write_text("my notes")
    with pytest.warns(UserWarning, match="README.md was already there"):
        hs.train(tunes, broken, resume=True)
    assert {path.name for path in broken.glob("checkpoint-*")} == {*copies, "checkpoint-6", "checkpoint-8"}
    assert (broken / "README.md").read_text() == "my notes"


@pytest.mark.parametrize("damage", [os.unlink, halve])
@pytest.mark.parametrize("file", ["optimizer.pt", "rng_state.pth", "model.safetensors", "trainer_state.json"])
def test_resuming_passes_over_a_damaged_checkpoint(tunes, runs, broken, file, damage):
    damage(broken / "checkpoint-6" / file)
    steps = []
    hs.train(
        tunes, broken, resume=True, callbacks=[AtStep(n, lambda _, n=n: steps.append(n)) for n in (4, 5)], report=False
    )
    assert steps == [5]
    assert_same_weights(runs / "whole", broken)


@pytest.mark.parametrize("command", ["train {tunes} --out {run} --resume", "push {run} me/run"])
@pytest.mark.parametrize(
    "file", ["model.safetensors", "results.json", "run.json", "config.json", "generation_config.json", "tokenizer.json"]
)
def test_a_damaged_run_gets_one_sentence(run, tunes, tmp_path, capsys, command, file):
    copy = shutil.copytree(run, tmp_path / "run")
    halve(copy / file)
    assert main(command.format(tunes=tunes, run=copy).split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert "is damaged" in message or "cannot load" in message


def test_a_full_disk_gets_one_sentence_and_the_run_goes_on_later(tunes, runs, broken):
    code = f"""
import resource, signal, sys
from hf_symbolic.cli import main
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
sys.exit(main(["train", "{tunes}", "--out", "{broken}", "--resume"]))
"""
    done = run_python("-c", code, check=False, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("error: the checkpoint of step 8 could not be saved")
    hs.train(tunes, broken, resume=True, report=False)
    assert_same_weights(runs / "whole", broken)


@pytest.mark.parametrize("command", ["train {tunes}", "train {tunes} --resume", "compare {tunes}", "sample {run}"])
def test_a_claimed_folder_is_refused(tunes, run, tmp_path, capsys, command):
    with claim(tmp_path / "out"):
        assert main([*command.format(tunes=tunes, run=run).split(), "--out", str(tmp_path / "out")]) == 2
    assert "in use by another command" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_a_running_run_holds_its_folder_against_another_process(tunes, tmp_path):
    answers = []
    code = f"from hf_symbolic.cli import main; main(['sample', 'any', '--out', '{tmp_path}'])"
    intrude = AtStep(1, lambda _: answers.append(run_python("-c", code).stderr))
    hs.train(tunes, tmp_path, tiny_recipe(), callbacks=[intrude], report=False)
    assert "in use by another command" in answers[0]


def test_training_leaves_the_process_as_it_found_it(tunes, tmp_path, monkeypatch):
    def state():
        seeds = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        return seeds, dict(os.environ), torch.are_deterministic_algorithms_enabled(), torch.is_grad_enabled()

    monkeypatch.setattr("ctypes.CDLL", None)  # the allocator is reached through it
    before = state()
    hs.train(tunes, tmp_path, tiny_recipe(training={"full_determinism": True}), report=False)
    assert state() == before


def test_sld_is_in_the_runs_own_tensorboard_log(tunes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = hs.train(tunes, "run", tiny_recipe(freeze=1, training={"report_to": "tensorboard"}), report=False)
    (log,) = tmp_path.rglob("events.*")
    assert log.is_relative_to(tmp_path / "run")
    events = EventAccumulator(str(log)).Reload()
    slds = {entry["step"]: entry["sld"] for entry in results["history"] if "sld" in entry}
    assert {event.step: event.value for event in events.Scalars("train/sld")} == pytest.approx(slds)
    assert {"train/loss", "train/pitch_frozen"} <= set(events.Tags()["scalars"])


@pytest.mark.parametrize(
    ("changes", "rate"),
    [
        ({}, 1.5e-2),
        ({"training": {"optim": "adamw_torch"}}, 3e-3),
        ({"muon": False}, 3e-3),
        ({"training": {"optim": "adamw_torch", "learning_rate": 0.015}}, 1.5e-2),
    ],
)
def test_the_learning_rate_suits_the_optimiser(tmp_path, changes, rate):
    assert training_arguments(tiny_recipe(**changes), tmp_path).learning_rate == pytest.approx(rate)


def test_scores_of_three_test_tunes_are_not_stated_as_results(tmp_path, capsys):
    write_numbered(made_up_tunes(30), tmp_path / "few")
    (tmp_path / "recipe.yaml").write_text(tiny_recipe().to_yaml())
    assert main(f"train {tmp_path}/few --out {tmp_path}/run --recipe {tmp_path}/recipe.yaml".split()) == 0
    card, page = ((tmp_path / "run" / name).read_text() for name in ("README.md", "report.html"))
    for text in (capsys.readouterr().out, card, page):
        assert "Too few melodies for bits a note" in text
        assert "Too few melodies to compare" in text
        assert "model needs" not in text
    assert "model-index" not in card
    assert json.loads((tmp_path / "run/results.json").read_text())["measures"]["mean_oa"]["oa"] is None


def test_an_interrupted_demo_goes_on(tunes, runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hf_symbolic.workflows.train.folk_folder", lambda: tunes)
    shutil.copytree(runs / "broken", tmp_path / "runs/demo")
    assert main(["demo", "--recipe", str(runs / "whole/recipe.yaml")]) == 0
    assert os.listdir(tmp_path / "runs") == ["demo"]  # noqa: PTH208
    assert_same_weights(runs / "whole", tmp_path / "runs/demo")
