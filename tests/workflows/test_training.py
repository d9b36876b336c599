import json
import shutil
import signal

import pytest
import torch
from helpers import ROOT, made_up_tunes, run_python, tiny_recipe
from run_helpers import AtStep, assert_same_weights, interrupt, weights
from transformers import AutoModelForCausalLM

import hf_symbolic as hs
from hf_symbolic.files import to_json
from hf_symbolic.formats import write_numbered

# Kills its own process in the third epoch: after a step, or while it writes a checkpoint.
DOOMED = """
import os, signal, sys, torch, hf_symbolic as hs
from transformers import TrainerCallback
tunes, out, recipe, moment = sys.argv[1:]

def die_saving(data, path, save=torch.save):
    save(data, path)
    if str(path).endswith(os.path.join("checkpoint-12", "optimizer.pt")):
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)

class Die(TrainerCallback):
    def on_step_end(self, args, state, control, **kwargs):
        if moment == "step" and state.global_step == 11:
            os.kill(os.getpid(), signal.SIGKILL)

torch.save = die_saving
hs.train(tunes, out, hs.Recipe.load(recipe), callbacks=[Die()])
"""


def test_a_run_folder_is_whole(run, tunes):
    results, record = (json.loads((run / name).read_text()) for name in ("results.json", "run.json"))
    assert len(list((run / "samples").glob("*.mid"))) == 8
    assert results["bits_per_note"] == pytest.approx(
        hs.bits_per_note(*hs.load_checkpoint(run), hs.load_corpus(tunes)["test"])
    )
    assert results["ngram_bits_per_note"] > 0
    assert (results["frozen_step"], results["kept_step"]) == (4, 8)
    assert (record["seed"], record["versions"]["torch"].split("+")[0]) == (42, torch.__version__.split("+")[0])
    assert hs.Recipe.load(run / "recipe.yaml").freeze == 1
    model = AutoModelForCausalLM.from_pretrained(run)
    assert (model.generation_config.top_k, model.generation_config.do_sample, model.config.use_cache) == (0, True, True)


@pytest.mark.parametrize("moment", ["step", "save"])
def test_a_killed_run_resumes_to_the_same_weights(tunes, tmp_path, moment):
    order = {"step": "group_by_length", "save": "random"}[moment]
    training = {"num_train_epochs": 4, "save_steps": 3, "train_sampling_strategy": order}
    recipe = tiny_recipe(freeze=1, model_config={"dropout": 0.1}, training=training)
    hs.train(tunes, tmp_path / "whole", recipe, report=False)
    killed = run_python("-c", DOOMED, tunes, tmp_path / "broken", tmp_path / "whole/recipe.yaml", moment, check=False)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    steps = []
    results = hs.train(
        tunes,
        tmp_path / "broken",
        resume=True,
        callbacks=[AtStep(n, lambda _, n=n: steps.append(n)) for n in (9, 10)],
        report=False,
    )
    assert (steps, results["frozen_step"]) == ([10], 4)
    assert_same_weights(tmp_path / "whole", tmp_path / "broken")


def test_early_stopping_keeps_the_best_and_holds_on_resume(tunes, tmp_path, monkeypatch):
    recipe = tiny_recipe(patience=2, training={"num_train_epochs": 9})
    spoil = AtStep(9, lambda model: model.lm_head.bias.data.copy_(torch.linspace(-30, 30, model.config.vocab_size)))
    results = hs.train(tunes, tmp_path / "whole", recipe, callbacks=[spoil], report=False)
    assert (results["kept_step"], results["steps"]) == (8, 16)
    assert_same_weights(tmp_path / "whole", tmp_path / "whole/checkpoint-8")

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("hf_symbolic.workflows.train.score", interrupt)
        hs.train(tunes, tmp_path / "broken", recipe, callbacks=[spoil])
    resumed = hs.train(tunes, tmp_path / "broken", resume=True, report=False)
    assert (resumed["steps"], resumed["bits_per_note"]) == (16, results["bits_per_note"])


def test_resuming_refuses_other_data_or_settings(run, tunes, tmp_path):
    write_numbered(made_up_tunes(39), tmp_path / "tunes")
    with pytest.raises(hs.UserError, match="different data"):
        hs.train(tmp_path / "tunes", run, resume=True)
    with pytest.raises(hs.UserError, match="started with learning_rate"):
        hs.train(tunes, run, hs.Recipe.load(run / "recipe.yaml").updated(training={"learning_rate": 0.5}), resume=True)


@pytest.mark.parametrize("resume", [False, True])
def test_a_folder_in_use_is_never_overwritten(tunes, tmp_path, resume):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(hs.UserError, match="never overwritten"):
        hs.train(tunes, tmp_path, tiny_recipe(), resume)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tunes, tmp_path):
    poison = AtStep(6, lambda model: model.lm_head.bias.data.fill_(float("nan")))
    with pytest.raises(hs.UserError, match="no longer a number"):
        hs.train(tunes, tmp_path, tiny_recipe(), callbacks=[poison])
    assert [folder.name for folder in tmp_path.glob("checkpoint-*")] == ["checkpoint-4"]
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path / "checkpoint-4").values())


def test_fine_tuning_starts_from_the_saved_model_and_its_vocabulary(run, tunes, tmp_path):
    recipe = tiny_recipe(model=str(run), training={"learning_rate": 1e-9})
    results = hs.train(tunes, tmp_path / "tuned", recipe, report=False)
    assert results["tokenizer"]["pitch"] == "class-octave"
    torch.testing.assert_close(weights(tmp_path / "tuned"), weights(run), atol=1e-6, rtol=0)
    with pytest.raises(hs.UserError, match="trained with encoding remi"):
        hs.train(tunes, tmp_path / "other", recipe.updated(encoding="abc"))


def test_lora_trains_an_adapter_alone_and_resumes(run, tunes, tmp_path):
    recipe = tiny_recipe(model=str(run), lora=True)
    results = hs.train(tunes, tmp_path / "tuned", recipe, report=False)
    before, after = (hs.load_checkpoint(folder)[0].base_model for folder in (run, tmp_path / "tuned"))
    assert torch.equal(before.embedding.weight, after.embedding.weight)
    assert not torch.equal(before.layers[0].query.weight, after.layers[0].query.weight)
    for folder in ("tuned", "tuned/adapter"):
        bits = hs.bits_per_note(*hs.load_checkpoint(tmp_path / folder), hs.load_corpus(tunes)["test"])
        assert bits == pytest.approx(results["bits_per_note"], abs=1e-4)

    with pytest.raises(KeyboardInterrupt):
        hs.train(tunes, tmp_path / "broken", recipe, callbacks=[AtStep(6, interrupt)])
    hs.train(tunes, tmp_path / "broken", resume=True, report=False)
    assert_same_weights(tmp_path / "tuned", tmp_path / "broken")


def test_a_large_batch_is_taken_in_parts_with_the_same_result(tunes, tmp_path, monkeypatch):
    recipe = tiny_recipe(muon=False, samples=1, max_tokens=9, training={"optim": "sgd", "num_train_epochs": 1})
    whole = hs.train(tunes, tmp_path / "whole", recipe, report=False)
    monkeypatch.setattr("hf_symbolic.training.arguments._CPU_ACTIVATIONS", 10_000)
    parts = hs.train(tunes, tmp_path / "parts", recipe, report=False)
    assert json.loads((tmp_path / "parts/checkpoint-4/trainer_state.json").read_text())["train_batch_size"] == 4
    assert parts["steps"] == whole["steps"]
    torch.testing.assert_close(weights(tmp_path / "parts"), weights(tmp_path / "whole"), atol=1e-5, rtol=0)


def test_a_runs_scores_are_those_that_its_samples_get(run, tunes):
    corpus, results = hs.load_corpus(tunes), json.loads((run / "results.json").read_text())
    scores = hs.compare(run / "samples", corpus["test"], training=corpus["train"])
    assert json.loads(to_json(scores)) == results["measures"]


def test_a_stream_trains(tunes, tmp_path):
    results = hs.train(tunes, tmp_path, tiny_recipe(streaming=True, training={"max_steps": 10}), report=False)
    losses = [entry["eval_loss"] for entry in results["history"] if "eval_loss" in entry]
    assert (results["steps"], len(losses)) == (10, 10)
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("preset", ["li", "plitsis"])
def test_the_papers_presets_run(tunes, tmp_path, preset):
    recipe = hs.Recipe.preset(preset).updated(samples=3, max_tokens=40, training={"max_steps": 1, "disable_tqdm": True})
    results = hs.train(tunes, tmp_path, recipe, report=False)
    assert results["tokenizer"]["meter"] == "4/4"
    assert results["parameters"] == pytest.approx({"li": 3.97e6, "plitsis": 3.2e4}[preset], rel=0.1)


@pytest.mark.parametrize("file", ["config.json", "tokenizer_config.json"])
def test_a_newer_format_is_refused(run, tmp_path, file):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / file).write_text(json.dumps(json.loads((copy / file).read_text()) | {"format_version": 99}))
    with pytest.raises(hs.UserError, match="format version 99"):
        hs.load_checkpoint(copy)


def test_loading_neither_unpickles_nor_runs_a_checkpoints_code(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "transformer_xl.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    hs.load_checkpoint(copy)
    torch.save(weights(copy), copy / "pytorch_model.bin")
    (copy / "model.safetensors").unlink()
    with pytest.raises(hs.UserError, match="safetensors"):
        hs.load_checkpoint(copy)
    assert not (tmp_path / "ran").exists()


def test_saved_files_of_format_version_1_still_open():
    saved = ROOT / "tests" / "saved" / "1"
    (tune,) = hs.to_melodies(hs.load_corpus(saved / "corpus")["test"])
    assert tune in made_up_tunes(3)
    for name, bits in json.loads((saved / "bits.json").read_text()).items():
        assert hs.bits_per_note(*hs.load_checkpoint(saved / name), [tune]) == pytest.approx(bits, rel=1e-4)
