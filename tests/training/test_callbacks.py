"""The callbacks on a Trainer that a user sets up."""

import pytest
import torch
from helpers import tiny_model
from transformers import DataCollatorForLanguageModeling, Trainer, TrainerCallback, TrainingArguments, set_seed
from transformers.integrations import integration_utils

import hf_symbolic as hs
from hf_symbolic.measures.sld import sld
from hf_symbolic.training import callbacks

STEPS_PER_EPOCH = 4


class Watch(TrainerCallback):
    def __init__(self):
        self.tables = {}

    def on_step_end(self, args, state, control, model, **kwargs):
        self.tables[state.global_step] = model.get_input_embeddings().weight.detach().clone()


def fit(tunes, out, extra, kind="transformer-xl", tokenizer=None, resume=None, **settings):
    tokenizer = tokenizer or hs.MelodyTokenizer("remi", pitch="class-octave", resolution=4)
    set_seed(0)
    settings = {"num_train_epochs": 3, "learning_rate": 0.01, "weight_decay": 0.1, "save_strategy": "no"} | settings
    settings["per_device_train_batch_size"] = 16
    watch = Watch()
    trainer = Trainer(
        tiny_model(kind, tokenizer),
        TrainingArguments(out, use_cpu=True, disable_tqdm=True, logging_steps=2, **settings),
        train_dataset=hs.tokenize_corpus(hs.load_corpus(tunes), tokenizer)["train"],
        processing_class=tokenizer,
        data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
        callbacks=[*extra, watch],
    )
    hs.connect_callbacks(trainer)
    trainer.train(resume)
    return trainer, watch.tables


@pytest.mark.parametrize("kind", ["transformer-xl", "lstm", "gpt2", "llama"])
def test_frozen_rows_are_constant_while_the_others_learn(tunes, tmp_path, kind):
    trainer, tables = fit(tunes, tmp_path, [hs.FreezePitchCallback(epoch=1)], kind)
    pitch, bar = trainer.processing_class.pitch_token_ids, trainer.processing_class.convert_tokens_to_ids("bar")
    assert not torch.equal(tables[3][pitch], tables[4][pitch])
    assert all(torch.equal(tables[step][pitch], tables[4][pitch]) for step in range(5, 13))
    assert not torch.equal(tables[11][bar], tables[10][bar])
    assert callbacks.frozen_step(trainer.state.log_history) == STEPS_PER_EPOCH


@pytest.mark.parametrize("saved_step", [3, 6])
def test_resuming_before_or_after_the_freeze_changes_nothing(tunes, tmp_path, saved_step):
    _, whole = fit(tunes, tmp_path, [hs.FreezePitchCallback(1)], save_strategy="steps", save_steps=3)
    _, resumed = fit(
        tunes, tmp_path / "b", [hs.FreezePitchCallback(1)], resume=str(tmp_path / f"checkpoint-{saved_step}")
    )
    assert min(resumed) == saved_step + 1
    assert torch.equal(whole[12], resumed[12])


@pytest.mark.parametrize("kind", ["transformer-xl", "lstm"])
def test_label_smoothing_still_predicts_the_next_token(tunes, tmp_path, kind):
    plain, smoothed = (fit(tunes, tmp_path, [], kind, label_smoothing_factor=factor)[0] for factor in (0, 1e-7))
    assert smoothed.state.log_history[-1]["train_loss"] == pytest.approx(
        plain.state.log_history[-1]["train_loss"], abs=1e-3
    )


def test_the_callback_can_be_added_on_resume(tunes, tmp_path):
    fit(tunes, tmp_path, [], save_strategy="epoch", num_train_epochs=1)
    trainer, tables = fit(tunes, tmp_path, [hs.FreezePitchCallback(1)], resume=True, save_strategy="epoch")
    pitch = trainer.processing_class.pitch_token_ids
    assert torch.equal(tables[5][pitch], tables[12][pitch])


@pytest.mark.parametrize(("patience", "epoch"), [(1, 3), (2, 6)])
def test_auto_freezes_once_sld_stops_falling(tunes, tmp_path, monkeypatch, patience, epoch):
    trace = iter([30.0, 20.0, 21.0, 19.0, 22.0, 23.0, 1.0])
    monkeypatch.setattr(callbacks, "sld", lambda _: next(trace))
    trainer, _ = fit(tunes, tmp_path, [hs.FreezePitchCallback("auto", patience)], "lstm", num_train_epochs=7)
    assert callbacks.frozen_step(trainer.state.log_history) == epoch * STEPS_PER_EPOCH


def test_sld_reaches_the_history_and_the_integrations(tunes, tmp_path, monkeypatch):
    heard = {}

    class Dashboard(TrainerCallback):
        def on_log(self, args, state, control, logs, **kwargs):
            heard.setdefault(state.global_step, {}).update(logs)

    monkeypatch.setitem(integration_utils.INTEGRATION_TO_CALLBACK, "dashboard", Dashboard)
    trainer, tables = fit(
        tunes,
        tmp_path,
        [hs.SLDCallback()],
        tokenizer=hs.MelodyTokenizer("tstep1", resolution=4),
        report_to=["dashboard"],
    )
    logged = {entry["step"]: entry["sld"] for entry in trainer.state.log_history if "sld" in entry}
    assert list(logged) == list(range(0, 13, 2))
    assert logged[6] == heard[6]["sld"] == pytest.approx(sld(tables[6][:128].numpy()))
    assert "loss" in heard[6]


def test_logging_the_overlap_leaves_training_unchanged(tunes, tmp_path):
    trainer, watched = fit(tunes, tmp_path, [hs.OverlapCallback(tunes, n=8, max_tokens=30)], "lstm")
    assert [entry["epoch"] for entry in trainer.state.log_history if "pitch_entropy_oa" in entry] == [1, 2, 3]
    assert torch.equal(watched[12], fit(tunes, tmp_path, [], "lstm")[1][12])


@pytest.mark.parametrize("callback", [hs.SLDCallback, hs.FreezePitchCallback])
def test_an_encoding_without_pitch_tokens_says_so(tunes, tmp_path, callback):
    with pytest.raises(hs.UserError, match="no pitch embedding"):
        fit(tunes, tmp_path, [callback()], tokenizer=hs.MelodyTokenizer("interval"))
