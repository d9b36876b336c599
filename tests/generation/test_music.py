"""The music itself, from the ready model. Only broad properties are tested, so that a later one passes too."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import made_up_lead_sheets, made_up_tunes, read_abc, tiny_model

import hf_symbolic as hs
from hf_symbolic.analysis.bars import Bars
from hf_symbolic.cli import main
from hf_symbolic.encodings.chords.tokens import QUALITIES
from hf_symbolic.generation.request.repertoire import Repertoire
from hf_symbolic.generation.request.settings import Request
from hf_symbolic.generation.sample import draw
from hf_symbolic.generation.styles import style_chances
from scripts.checks.sampled_music import best_reading, notes_of, results, shares

(REEL,) = read_abc("X:1\nM:4/4\nL:1/8\nK:Edor\nEBBA B2EB|B2AB dBAG|FDAD BDAD|FDAD dAFD|EBBA B2EB|B2AB defg|")
(HYMN,) = read_abc("X:1\nM:4/4\nL:1/4\nK:Eb\nG2GF|E2B2|cBBA|G4|GABc|B2A2|FGAG|F4|")
(SONG,) = read_abc('X:1\nM:3/4\nL:1/8\nK:F\nC,2|"F"F,4A,F,|"F"A,4G,2|"Bb"F,4D,2|"F"C,4C,2|"F"F,4A,F,|A,4G,2|"C"C6-|C4|')
# Free samples have about 0.12, 0.02 and 0.01. These leave room for the chance of a few short tunes.
LIMITS = pd.Series({"repeated notes": 0.25, "rests": 0.12, "very short notes": 0.09})


@pytest.fixture(scope="module")
def base():
    return hs.load_checkpoint("base", "cpu")


@pytest.fixture(scope="module")
def unrecorded(base):
    """As an early checkpoint is, with no profile of its music."""
    model = copy.deepcopy(base[0])
    model.config.repertoire = {name: model.config.repertoire[name] for name in ("kinds", "modes", "meters")}
    return model, base[1]


def test_seeded_random_requests_are_met(base):
    table = pd.DataFrame(results(base, {"ours": [REEL, HYMN, SONG]}, range(6)))
    assert table["broken"].tolist() == [[]] * 6
    assert (table[LIMITS.index].mean() < LIMITS).all()


def test_the_checker_sees_a_broken_guarantee():
    request = {"prompt": HYMN, "prompt_bars": 2, "bars": 8, "lowest": 63, "highest": 72, "meter": "4/4"}
    assert best_reading(HYMN, request).broken() == []
    assert best_reading(HYMN.transpose(1).cut(0, 7), request).broken() == ["bars", "range", "prompt"]
    assert best_reading(HYMN, {"form": "A-A", "part_bars": 4, "key": "Eb major"}).broken() == ["key", "form"]


@pytest.mark.parametrize(
    ("checkpoint", "request_"),
    [
        ("base", {"lowest": 28, "highest": 46, "meter": "9/4"}),
        ("base", {"lowest": "C7", "highest": "C9", "key": "F#", "meter": "7/8"}),
        ("unrecorded", {"lowest": 28, "highest": 46, "meter": "7/8"}),
    ],
)
def test_any_range_and_meter_gives_playable_music(request, checkpoint, request_):
    tunes = hs.sample(*request.getfixturevalue(checkpoint), 12, style="fiddle", bars=4, seed=0, **request_)
    flaws = pd.DataFrame([shares(notes_of(tune), {}) for tune in tunes])[LIMITS.index].mean()
    assert (flaws < LIMITS).all(), flaws
    assert np.median([np.ptp(tune.pitches) for tune in tunes]) >= 9


@pytest.mark.parametrize("form", [None, "AB"])
def test_bars_do_not_count_a_pickup_so_jigs_keep_theirs(base, form):
    tunes = hs.sample(*base, 8, style="fiddle", meter="6/8", bars=16, form=form, seed=0)
    assert {Bars(tune).count for tune in tunes} == {16}
    assert sum(tune.bars == 17 for tune in tunes) >= 2


def test_a_style_is_always_a_real_one_and_brings_chords_if_it_has_them(base):
    drawn = draw(*base, 24, max_tokens=8, seed=0)
    styles = [tune.style for tune in drawn.melodies]
    assert {"fiddle"} < set(styles) <= set(base[1].settings.styles)
    for tune, ids in zip(drawn.melodies, drawn.token_ids, strict=True):
        tokens = base[1].convert_ids_to_tokens(ids[1:3])
        assert f"style_{tune.style}" in tokens
        assert ("with_chords" in tokens) == (tune.style != "fiddle")


@pytest.mark.parametrize(
    ("request_", "prompt", "suitable"),
    [
        ({"kind": "slip jig"}, None, {"fiddle", "ceilidh"}),
        ({"kind": "reel", "chords": "D | A"}, None, {"ceilidh"}),
        ({}, REEL, {"fiddle", "ceilidh"}),
        ({}, HYMN, {"hymn", "lied", "standard"}),
        ({}, replace(REEL, style="lied"), {"lied"}),
    ],
)
def test_the_style_suits_the_request_and_the_prompt(base, request_, prompt, suitable):
    chances = style_chances(*base, Request(**request_), prompt)
    assert sum(chances.get(style, 0) for style in suitable) > 0.6


def test_the_processor_never_allows_the_unknown_style(base):
    tokenizer = base[1]
    scores = hs.GrammarLogitsProcessor(tokenizer)(
        torch.tensor([[tokenizer.bos_token_id]]), torch.zeros(1, len(tokenizer))
    )
    allowed = {
        token for token in tokenizer.convert_ids_to_tokens(scores[0].isfinite().nonzero()[:, 0]) if "style" in token
    }
    assert allowed == {f"style_{style}" for style in tokenizer.settings.styles}


def test_a_fine_tuned_model_keeps_to_its_collection(base):
    """Only the record is of the collection. The weights are not, so the limits do all the work."""
    model, collection = copy.deepcopy(base[0]), made_up_tunes(30, bars=4, meter="3/4")
    Repertoire.record(model, [replace(tune.transpose(-5), style="lied") for tune in collection])
    for tune in hs.sample(model, base[1], 6, seed=0):
        assert (tune.style, tune.chords, Bars(tune).count, {*map(str, tune.meters)}) == ("lied", (), 4, {"3/4"})
        assert 50 <= tune.pitches.min() <= tune.pitches.max() <= 71
    (tune,) = hs.sample(model, base[1], meter="6/8", bars=2, lowest=80, seed=0)
    assert (str(tune.meter), Bars(tune).count, tune.pitches.min() >= 80) == ("6/8", 2, True)


def test_a_fine_tuned_model_keeps_to_its_collections_span():
    tokenizer = hs.MelodyTokenizer("form", resolution=2)
    model, narrow = tiny_model("lstm", tokenizer), made_up_tunes(40)
    narrow = [replace(tune, pitches=tune.pitches.clip(55, 69) + index) for index, tune in enumerate(narrow)]
    for _ in range(2):
        Repertoire.record(model, narrow)
    assert max(np.ptp(tune.pitches) for tune in hs.sample(model, tokenizer, 12, seed=0)) == 14


@pytest.mark.parametrize("encoding", ["form", "remi"])
def test_only_learnt_chords_are_drawn(encoding):
    tokenizer = hs.MelodyTokenizer(encoding, resolution=2, chords=True)
    model = tiny_model("lstm", tokenizer)
    model.lm_head.bias.data[tokenizer.grammar.encoding.chord_token_ids] = 3

    def drawn_chords():
        tunes = hs.sample(model, tokenizer, 12, max_tokens=40, seed=0)
        shifts = [tune.key.shift_to_white_keys if tune.key else 0 for tune in tunes]
        moved = [chord.transpose(by) for tune, by in zip(tunes, shifts, strict=True) for chord in tune.chords]
        return {(chord.root_class, chord.quality, chord.bass) for chord in moved if chord.root is not None}

    assert {quality for _, quality, _ in drawn_chords()} <= set(QUALITIES)
    Repertoire.record(model, made_up_lead_sheets(20))
    if encoding == "form":
        assert drawn_chords() == {(0, "", None), (2, "m", None), (7, "7", None), (9, "m", None)}
    else:  # with no key among its tokens, a model may know a chord on any root
        assert {chord[1:] for chord in drawn_chords()} == {("", None), ("m", None), ("7", None)}


def test_the_command_needs_no_model_and_no_count(tmp_path):
    out = tmp_path / "hymn.musicxml"
    flags = "--style Hymn --form A-A --part-bars 2 --lowest A2 --highest D4 --tempo 72"
    assert not main(["sample", "--out", str(out), *flags.split()])
    (tune,) = hs.read(out)
    assert (tune.tempo, Bars(tune).count) == (72, 4)
    assert 45 <= tune.pitches.min() <= tune.pitches.max() <= 62
