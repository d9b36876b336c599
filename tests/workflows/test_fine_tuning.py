"""Starting from a saved model: new styles and chords, cross-validation, and tunes that the model already knows."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import ROOT, made_up_lead_sheets, made_up_tunes, melody, tiny_model, tiny_recipe
from run_helpers import AtStep, assert_same_weights, interrupt
from transformers import GPT2Config, GPT2LMHeadModel

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.formats import write_numbered
from hf_symbolic.generation.request.repertoire import Repertoire
from hf_symbolic.measures.fingerprints import FILE, Fingerprints
from hf_symbolic.training.fine_tuning import StartingModel
from hf_symbolic.training.fine_tuning.replay import with_own_lead_sheets
from hf_symbolic.workflows.train import cross_validation

LEARNT = made_up_tunes(20, bars=6, seed=3)
MINE = [tune.transpose(-12) for tune in made_up_tunes(12, bars=5, seed=4, meter="3/4")]
QUIET = {"disable_tqdm": True, "use_cpu": True}


def tuning(start, **changes):
    recipe = hs.Recipe.preset().updated(model=str(start), samples=4, max_tokens=60, auto_bf16=False, training=QUIET)
    return recipe.updated(**changes)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """A small model that is like `base`: it has styles, chords and fingerprints."""
    folder = tmp_path_factory.mktemp("start") / "small-base"
    tunes = [replace(tune, style="air") for tune in LEARNT]
    tunes += [replace(tune, style="song") for tune in made_up_lead_sheets(20)]
    hs.train(tunes, folder, tiny_recipe(samples=1, max_tokens=300, training={"num_train_epochs": 3}), report=False)
    Fingerprints.of(tunes).save(folder)
    return folder


@pytest.fixture(scope="module")
def tuned(start, tmp_path_factory):
    """A run on twelve new tunes and two that the model knows, with what each fold's model learnt."""
    folder, learnt_by_folds = tmp_path_factory.mktemp("tuned"), []
    hs.write([*MINE, *(tune.transpose(2) for tune in LEARNT[:2])], folder / "my tunes.abc")

    def fit(model, tokenizer, windows, *others, fit=cross_validation.fit):
        learnt_by_folds.append({tokenizer.decode_melody(ids) for ids in windows["train"]["input_ids"]})
        return fit(model, tokenizer, windows, *others)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cross_validation, "fit", fit)
        results = hs.train(folder / "my tunes.abc", folder / "run", tuning(start), report=False)
    return folder / "run", results, learnt_by_folds


def test_every_tune_is_left_out_of_one_fold_and_the_kept_model_learns_them_all(tuned):
    run, results, learnt_by_folds = tuned
    assert (results["scored_on"], results["folds"]) == ("cross-validated", len(learnt_by_folds))
    assert all(sum(tune not in learnt for learnt in learnt_by_folds) == 1 for tune in MINE)
    assert results["corpus"]["melodies"] == {"train": 14}
    assert Fingerprints.load(run / FILE).knows([*MINE, *LEARNT]).all()
    assert hs.bits_per_note(*hs.load_checkpoint(run), MINE) < results["bits_per_note"]


def test_the_gain_is_over_the_untouched_model_on_the_tunes_that_it_did_not_know(tuned, start):
    _, results, _ = tuned
    assert (results["scored_melodies"], results["known_melodies"], results["known_training_melodies"]) == (12, 2, 2)
    assert results["start_bits_per_note"] == pytest.approx(hs.bits_per_note(*hs.load_checkpoint(start), MINE), rel=1e-5)
    low, high = results["gain_interval"]
    assert 0 < low < results["start_bits_per_note"] - results["bits_per_note"] < high
    assert results["started_from"] == "small-base"
    assert results["measures"]["copying"]["reference_max"] < 12  # no tune is matched with itself


def test_a_fine_tuning_that_does_harm_is_mostly_undone(start, tmp_path):
    spoil = AtStep(1, lambda model: model.lm_head.bias.data.add_(8 * torch.randn(model.config.vocab_size)))
    corpus = hs.load_corpus(MINE)
    results = hs.train(corpus, tmp_path, tuning(start), callbacks=[spoil], report=False)
    whole = hs.bits_per_note(*hs.load_checkpoint(tmp_path / f"checkpoint-{results['kept_step']}"), corpus["test"])
    assert results["kept_share"] == 0.25
    assert results["bits_per_note"] == pytest.approx(hs.bits_per_note(*hs.load_checkpoint(tmp_path), corpus["test"]))
    assert results["bits_per_note"] < whole / 2


def test_the_command_fine_tunes_base_and_learns_a_style_for_each_folder(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("hf_symbolic.workflows.train.write_run_page", lambda *given: given[-1].touch())
    for name, tunes in (("low", MINE[:3]), ("high", LEARNT[:3])):
        write_numbered(tunes, tmp_path / "mine" / name)
    assert main(f"train {tmp_path}/mine --out {tmp_path}/run --style-by folder --samples 2 --max_steps 2".split()) == 0
    assert capsys.readouterr().out.startswith("Fine-tuning base.")
    model, tokenizer = hs.load_checkpoint(tmp_path / "run")
    assert set(tokenizer.settings.styles) == {*hs.load_checkpoint("base")[1].settings.styles, "low", "high"}
    assert hs.harmonize(model, tokenizer, MINE[0])[0].chords
    assert hs.Recipe.load(tmp_path / "run/recipe.yaml").model == "base"


def test_the_collection_becomes_the_default_style(tuned):
    settings = hs.load_checkpoint(tuned[0])[1].settings
    assert (settings.styles, settings.default_style) == (("air", "song", "my_tunes"), "my_tunes")


def test_new_styles_move_ids_but_change_no_prediction(start):
    saved = StartingModel.of(tuning(start))
    saved.tokenizer.add_tokens(["my_token"])
    saved.model.resize_token_embeddings(len(saved.tokenizer))
    model, tokenizer = saved.adapted(chords=False, styles=["jazz", "air"])
    assert tokenizer.get_vocab()["with_chords"] != saved.tokenizer.get_vocab()["with_chords"]
    assert model.config.eos_token_id == tokenizer.eos_token_id != saved.tokenizer.eos_token_id
    shared, sheet = list(saved.tokenizer.get_vocab()), made_up_lead_sheets(1)[0]
    before = saved.model(torch.tensor([saved.tokenizer.encode_melody(sheet)])).logits
    after = model(torch.tensor([tokenizer.encode_melody(replace(sheet, style="jazz"))])).logits
    torch.testing.assert_close(
        after[..., tokenizer.convert_tokens_to_ids(shared)], before[..., saved.tokenizer.convert_tokens_to_ids(shared)]
    )


def test_a_cross_validated_run_resumes_to_the_same_results(tuned, start, tmp_path):
    run, results, _ = tuned
    with pytest.raises(KeyboardInterrupt):
        hs.train(run.parent / "my tunes.abc", tmp_path, tuning(start), callbacks=[AtStep(results["steps"], interrupt)])
    resumed = hs.train(run.parent / "my tunes.abc", tmp_path, resume=True, report=False)
    assert resumed["bits_per_note"] == results["bits_per_note"]
    assert_same_weights(run, tmp_path)


def test_a_split_that_the_user_holds_is_kept_and_known_tunes_are_not_scored(start, tmp_path):
    results = hs.train(hs.load_corpus(LEARNT), tmp_path, tuning(start, training={"max_steps": 1}))
    assert (results["scored_on"], results["folds"], results["bits_per_note"]) == ("test", None, None)
    assert (results["scored_melodies"], results["known_melodies"], results["known_training_melodies"]) == (0, 2, 16)
    assert "already knows 16 of the 16" in (tmp_path / "report.html").read_text()


def test_a_sample_that_copies_what_the_starting_model_learnt_is_caught(start, tmp_path, monkeypatch):
    def draw(*given, draw=hs.workflows.train.scoring.draw, **settings):
        return draw(*given, **settings)._replace(melodies=LEARNT[:1])

    monkeypatch.setattr("hf_symbolic.workflows.train.scoring.draw", draw)
    results = hs.train(hs.load_corpus(MINE), tmp_path, tuning(start, training={"max_steps": 1}), report=False)
    assert results["measures"]["copying"]["max"] == len(LEARNT[0])


def test_the_token_limit_does_not_fall_with_short_tunes(start, tmp_path):
    recipe = tuning(start, max_tokens=None, samples=1, training={"max_steps": 1})
    hs.train(hs.load_corpus(made_up_tunes(5, bars=2)), tmp_path, recipe, report=False)
    assert json.loads((tmp_path / "generation_config.json").read_text())["max_new_tokens"] == 300


def test_a_text_model_gets_our_tokenizer_and_keeps_its_layers(tmp_path):
    text_model = GPT2LMHeadModel(GPT2Config(vocab_size=2000, n_embd=16, n_layer=1, n_head=2, eos_token_id=1999))
    text_model.save_pretrained(tmp_path / "text")
    recipe = tuning(tmp_path / "text", training={"max_steps": 2, "learning_rate": 1e-9, "gradient_checkpointing": True})
    hs.train(hs.load_corpus(MINE), tmp_path / "run", recipe, report=False)
    model, tokenizer = hs.load_checkpoint(tmp_path / "run")
    assert (tokenizer.encoding, model.config.eos_token_id) == ("form", tokenizer.eos_token_id)
    torch.testing.assert_close(model.transformer.h.state_dict(), text_model.transformer.h.state_dict())


def test_lora_learns_the_chords_of_lead_sheets_too(tmp_path):
    recipe = tuning(shutil.copytree(ROOT / "tests/saved/2/form", tmp_path / "old"), lora=True)
    sheets = made_up_lead_sheets(20)
    hs.train(sheets, tmp_path / "run", recipe.updated(training={"max_steps": 2}), report=False)
    for folder in ("run", "run/adapter"):
        assert hs.harmonize(*hs.load_checkpoint(tmp_path / folder), sheets[0].without_chords())[0].chords


def test_samples_of_a_collection_of_long_tunes_have_its_mix_of_spans():
    tokenizer = hs.MelodyTokenizer("remi", resolution=2)
    model = tiny_model("lstm", tokenizer)  # untrained, so it uses all the span that it is allowed
    tunes = [melody([[beat, 1, 50 + span * (beat % 2)] for beat in range(240)]) for span in [12] * 14 + [24] * 6]
    for stage in (MINE, tunes):
        Repertoire.record(model, stage)
    spans = [np.ptp(tune.pitches) for tune in hs.sample(model, tokenizer, 40, bars=16, excerpt=True, seed=0)]
    assert 12 <= spans.count(12) <= 28 and max(spans) == 24


def test_a_run_in_mixed_precision_gets_its_graph(start, tmp_path):
    hs.train(MINE, tmp_path, tuning(start, cross_validate=False, training={"bf16": True, "max_steps": 1}), report=False)
    assert (tmp_path / "decoder.onnx").is_file()


def test_many_bare_melodies_are_learnt_beside_lead_sheets_of_the_models_own():
    start = StartingModel.of(hs.Recipe.preset().from_base())
    tokenizer = start.adapted(False, ["mine"])[1]
    windows = hs.tokenize_corpus(hs.load_corpus(made_up_tunes(330, bars=3))["train"], tokenizer)
    assert len(with_own_lead_sheets(windows.take(50), start, tokenizer, 1024, 0)) == 50
    added = with_own_lead_sheets(windows, start, tokenizer, 1024, 0)["input_ids"][len(windows) :]
    sheets = [tokenizer.decode_melody(ids) for ids in added]
    assert all(sheet.chords for sheet in sheets)
    assert {sheet.style for sheet in sheets} == {"ceilidh", "standard", "lied", "hymn", "mine"}
