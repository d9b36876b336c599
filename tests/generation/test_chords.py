"""Melodies over chords. The models here are untrained, so the constraints do all the work."""

import numpy as np
import pytest
import torch
from helpers import read_abc, tiny_model

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS
from hf_symbolic.generation.sample import draw
from hf_symbolic.melody import QUARTER

(SHEET,) = read_abc('X:1\nT:Mine\nM:4/4\nL:1/4\nK:D\nA|"D"d2 "A7"e2|"Bm"f2-"G"f2|"Em"e2 g2|"D"d3|]')


def pair(encoding="form", kind="lstm", chords=True):
    torch.manual_seed(0)
    tokenizer = hs.MelodyTokenizer(encoding, resolution=2, chords=chords)
    return tiny_model(kind, tokenizer), tokenizer


def names_by_beat(tune, beats):
    return [str(tune.chord_at(beat * QUARTER)) for beat in range(beats)]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_melody_is_drawn_over_exactly_the_chords_asked_for(encoding):
    model, tokenizer = pair(encoding)
    drawn = draw(model, tokenizer, 6, chords="Em | D7/F# | Em C | N.C. | Em", meter="3/4", seed=0)
    for tune, ids in zip(drawn.melodies, drawn.token_ids, strict=True):
        assert tune.to_dict()["chords"] == [[0, "Em"], [3, "D7/F#"], [6, "Em"], [8, "C"], [9, "N.C."], [12, "Em"]]
        assert (tune.bars, tune.pickup, str(tune.key)) == (5, 0, "E minor")
        # The model was really given them.
        beats = tune.onsets[-1] // QUARTER
        assert names_by_beat(tokenizer.decode_melody(ids), beats) == names_by_beat(tune, beats)


@pytest.mark.parametrize("encoding", ["form", "remi", "abc"])
def test_chords_go_round_to_fill_a_form(encoding):
    request = {"key": "E dorian", "meter": "6/8", "form": "AABB", "part_bars": 4, "lowest": 62, "highest": 83}
    for tune in hs.sample(*pair(encoding), 3, chords="Em | D", in_scale=True, seed=0, **request):
        assert tune.to_dict()["chords"] == [[3 * bar, ["Em", "D"][bar % 2]] for bar in range(16)]
        assert tune.cut(0, 4) == tune.cut(4, 8) != tune.cut(8, 12)
        assert tune.pitches[-1] % 12 == 4


def test_a_form_takes_chords_for_each_part_once():
    (tune,) = hs.sample(*pair(), chords="C | G | F | C", form="AABB", part_bars=2)
    assert [str(chord) for chord in tune.chords] == ["C", "G", "C", "G", "F", "C", "F", "C"]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"chords": "C | G | F", "form": "AA", "part_bars": 2}, "do not repeat"),
        ({"chords": "C | G | F", "bars": 2}, "3 bars of chords"),
        ({"chords": SHEET, "meter": "3/4"}, "in 4/4, not 3/4"),
        ({"chords": "C | Xm"}, "Xm"),
    ],
)
def test_chords_that_cannot_be_followed_are_refused(request_, message):
    with pytest.raises(hs.UserError, match=message):
        hs.sample(*pair(), **request_)


@pytest.mark.parametrize("encoding", ["form", "remi"])
def test_a_lead_sheet_gives_its_chords_and_its_pickup(encoding):
    (tune,) = hs.sample(*pair(encoding), chords=SHEET, seed=0)
    assert (tune.chords, tune.bars) == (SHEET.chords, 5)
    assert tune.pickup > 0


@pytest.mark.parametrize("encoding", ["form", "abc"])
def test_a_prompt_keeps_its_chords_or_its_lack_of_them(encoding):
    model, tokenizer = pair(encoding)
    (tune,) = hs.sample(model, tokenizer, prompt=SHEET, prompt_bars=2, bars=4, seed=0)
    assert tune.cut(0, 3).chords == SHEET.cut(0, 3).chords
    (tune,) = hs.sample(model, tokenizer, prompt=SHEET.without_chords(), prompt_bars=2, bars=4, seed=0)
    assert not tune.chords
    (tune,) = hs.sample(model, tokenizer, prompt=SHEET, prompt_bars=1, chords="G | C | D | G", seed=0)
    assert tune.cut(0, 2) == SHEET.cut(0, 2)
    assert tune.to_dict()["chords"] == [[4, "D"], [6, "A7"], [8, "C"], [12, "D"], [16, "G"]]


def test_plain_generate_follows_chords_too():
    model, tokenizer = pair()
    mask = hs.GrammarLogitsProcessor(tokenizer, chords="C | Am F | G7")
    ids = model.generate(torch.tensor([[tokenizer.bos_token_id]]), max_new_tokens=300, logits_processor=[mask])
    assert tokenizer.decode_melody(ids[0]).to_dict()["chords"] == [[0, "C"], [4, "Am"], [6, "F"], [8, "G7"]]


def test_a_model_without_chords_says_so():
    model, tokenizer = pair(chords=False)
    with pytest.raises(hs.UserError, match=r"without chords.*nottingham"):
        hs.sample(model, tokenizer, chords="C | G")


def test_bits_a_note_are_of_the_notes_alone():
    model, tokenizer = pair()
    bits = hs.bits_per_note(model, tokenizer, [SHEET.without_chords()])
    assert hs.bits_per_note(model, tokenizer, [SHEET]) == bits
    assert np.mean(hs.surprisal(model, tokenizer, SHEET)["bits"]) == pytest.approx(bits, rel=1e-4)
