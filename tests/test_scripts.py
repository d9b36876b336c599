"""The scripts that make published figures still start, and still agree with the package."""

import importlib
import sys
from dataclasses import replace

import pytest
from helpers import ROOT, made_up_lead_sheets, made_up_tunes

import hf_symbolic as hs
from hf_symbolic.melody import QUARTER
from scripts.reproduce import ready_corpus, ready_models

COMMANDS = sorted(
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in ROOT.glob("scripts/*/**/*.py")
    if "\ndef main()" in file.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_script_explains_itself(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--help"])
    with pytest.raises(SystemExit) as stop:
        importlib.import_module(name).main()
    assert stop.value.code == 0
    assert "usage:" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "figure"),
    [("default_recipe", "1.310"), ("li", "class-octave"), ("li_model", "1.75"), ("plitsis", "1.967")],
)
def test_published_tables_are_made_from_the_kept_scores(name, figure, monkeypatch, capsys):
    import runpy

    from scripts.reproduce import runner

    monkeypatch.setattr(runner, "save", lambda figure, file: None)  # or the published plots would be redrawn
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_module(f"scripts.reproduce.{name}", run_name="__main__")
    assert figure in capsys.readouterr().out


def test_pearces_model_learns_with_its_schedules_dropout():
    from scripts.reproduce import pearce

    tunes = [{"set": pearce.SETS[0], "pitches": [60, 62, 64, 62] * 4}] * 4
    model = pearce.new_model(pearce.SMALL)
    before = pearce.total_bits(model, tunes, [60, 62, 64], 1.0)
    pearce.fit(model, tunes, tunes, pearce.Schedule(steps=20, batch_size=4, learning_rate=5e-3, dropout=0.25))
    assert pearce.total_bits(model, tunes, [60, 62, 64], 1.0) < before
    assert model.model.dropout.p == 0.25


def test_no_version_of_a_held_out_tune_is_learnt():
    held_out, other, third = (tune.titled("") for tune in made_up_tunes(3))
    held_out = held_out.titled("The Lark's Song")
    learnt = [held_out.transpose(3).titled(""), other.titled("Larks song"), third]
    corpus = {"train": {"hymns": learnt}, "validation": {}, "test": {"folk": [held_out]}}
    assert ready_corpus.without_held_out_tunes(corpus)["train"] == {"hymns": [third]}


def test_a_song_is_cut_at_its_interludes():
    verse = [[beat, 1, 60 + beat % 5] for beat in range(16)]
    notes = [[start + onset, length, pitch] for start in (8, 32, 52) for onset, length, pitch in verse]
    first, second = ready_corpus.sections(hs.Melody.from_dict({"notes": notes}))
    assert (first.onsets[0], first.end, second.onsets[0], second.end) == (0, 16 * QUARTER, 0, 36 * QUARTER)


def test_a_ready_model_is_trained_in_stages_and_shipped(tmp_path):
    sheets = [replace(sheet, style="hymn") for sheet in made_up_lead_sheets(12)]
    corpus = {"train": {"hymns": sheets[:10]}, "validation": {"hymns": sheets[10:]}}
    sizes = {"width": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    plan = ready_models.PLANS["base"]._replace(sizes=sizes, stages=(ready_models.Stage(1, 1e-2, 0.1),) * 2)
    ready_models.ship(*ready_models.train(plan, corpus, tmp_path), corpus, tmp_path / "ready")
    model, tokenizer = hs.load_checkpoint(tmp_path / "ready")
    first_stage = hs.load_checkpoint(tmp_path / "stage-1")
    assert hs.bits_per_note(model, tokenizer, sheets) < hs.bits_per_note(*first_stage, sheets)
    assert sum(file.suffix == ".py" for file in (tmp_path / "ready").iterdir()) == 0
