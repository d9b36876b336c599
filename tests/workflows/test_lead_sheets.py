"""One trained model, in both directions."""

import json
import shlex

import numpy as np
import pytest
from helpers import ROOT, made_up_lead_sheets, made_up_tunes, tiny_recipe

import hf_symbolic as hs
from hf_symbolic.cli import main

HELD_OUT = made_up_lead_sheets(20, seed=1)
QUICK = {"samples": 2, "max_tokens": 20, "training": {"max_steps": 1}}


def test_harmonizing_finds_the_chords_that_the_notes_spell_out(chord_run):
    model, tokenizer = hs.load_checkpoint(chord_run)
    sheets = [hs.harmonize(model, tokenizer, tune.without_chords())[0] for tune in HELD_OUT]
    scores = hs.compare(sheets, HELD_OUT, intervals=False)["chords"]
    assert scores["harmonized"] == 20
    assert scores["agreement"] > 0.9  # chance is a quarter


def test_melodies_keep_to_the_chords_that_they_are_written_over(chord_run):
    model, tokenizer = hs.load_checkpoint(chord_run)
    tunes = hs.sample(model, tokenizer, 10, chords="Dm | G7 | C | Am", seed=0)
    assert hs.compare(tunes, HELD_OUT, intervals=False)["chords"]["chord_tone_share"] > 0.85  # chance is a half


def test_a_run_reports_the_bits_of_its_chords_apart(chord_run):
    results = json.loads((chord_run / "results.json").read_text())
    model, tokenizer = hs.load_checkpoint(chord_run)
    test = hs.to_melodies(hs.load_corpus(chord_run.parent / "sheets.abc")["test"])
    bare = [tune.without_chords() for tune in test]
    assert results["bits_per_note"] == pytest.approx(hs.bits_per_note(model, tokenizer, bare), rel=1e-4)
    assert abs(results["chord_bits_per_note"]) < 0.5  # the notes leave no doubt of the chords
    assert results["measures"]["chords"]["reference_chord_tone_share"] == 1
    assert "chords add" in (chord_run / "report.html").read_text()


def test_both_jobs_from_the_command_line(chord_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hs.write(HELD_OUT[0], "tune.mid")
    (tmp_path / "chords.txt").write_text("Dm | G7 | C | Am\n")
    for line in (
        f"harmonize {chord_run} tune.mid --out sheet.musicxml",
        f"sample {chord_run} --chords chords.txt -n 2 --out over.abc",
        f"sample {chord_run} --chords 'Dm | G7' -n 1 --accompaniment --out over.mid",
    ):
        assert main(shlex.split(line)) == 0
    (sheet,) = hs.read("sheet.musicxml")
    assert sheet.without_chords() == HELD_OUT[0].without_chords()
    assert sheet.chords
    assert [[str(chord) for chord in tune.chords] for tune in hs.read("over.abc")] == [["Dm", "G7", "C", "Am"]] * 2
    assert b"Accompaniment" in (tmp_path / "over.mid").read_bytes()


@pytest.mark.parametrize(("sheets", "changes"), [(4, {}), (40, {"chord_tokens": False})])
def test_chords_are_left_out_if_few_tunes_have_them_or_the_recipe_says_so(tmp_path, sheets, changes, recwarn):
    hs.write([*made_up_lead_sheets(sheets), *made_up_tunes(40)], tmp_path / "tunes.abc")
    hs.train(tmp_path / "tunes.abc", tmp_path / "run", tiny_recipe(**QUICK, **changes), report=False)
    assert not hs.load_checkpoint(tmp_path / "run")[1].settings.chords
    assert any("chords are not learnt" in str(warning.message) for warning in recwarn) == (not changes)


def test_the_papers_presets_leave_chords_out():
    assert [hs.Recipe.preset(name).chord_tokens for name in ("default", "li", "plitsis")] == [True, False, False]


def test_fine_tuning_on_lead_sheets_adds_chords_and_keeps_what_was_learnt(chord_run, tmp_path):
    base = ROOT / "tests/saved/2/form"
    recipe = tiny_recipe(**QUICK).updated(model=str(base), training={"learning_rate": 1e-9})
    hs.train(chord_run.parent / "sheets.abc", tmp_path / "run", recipe, report=False)
    (old, _), (new, tokenizer) = hs.load_checkpoint(base), hs.load_checkpoint(tmp_path / "run")
    known = old.get_input_embeddings().weight.detach()
    np.testing.assert_allclose(new.get_input_embeddings().weight.detach()[: len(known)], known, atol=1e-5)
    assert hs.harmonize(new, tokenizer, HELD_OUT[0])[0].chords
