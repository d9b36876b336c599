"""`harmonize`. Most models here are untrained, so every guarantee rests on the code."""

from functools import cache

import pytest
import torch
from helpers import read_abc, tiny_model

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS
from hf_symbolic.measures.harmony import chord_agreement
from hf_symbolic.melody import QUARTER

(SHEET,) = read_abc('X:1\nT:Mine\nM:4/4\nL:1/4\nK:D\nA|"D"d2 "A7"e2|"Bm"f2-"G"f2|"Em"e2 g2|"D"d3|]')


@cache
def untrained(encoding="form", kind="lstm", chords=True, favourite=None):
    torch.manual_seed(0)
    tokenizer = hs.MelodyTokenizer(encoding, resolution=2, chords=chords)
    model = tiny_model(kind, tokenizer)
    if favourite:
        with torch.no_grad():
            model.get_output_embeddings().bias[tokenizer.convert_tokens_to_ids([favourite, "is_plain"])] = 100
    return model, tokenizer


@pytest.mark.parametrize(("encoding", "kind"), [*((name, "lstm") for name in ENCODINGS), ("form", "llama")])
def test_harmonizing_keeps_every_note(encoding, kind):
    sheets = hs.harmonize(*untrained(encoding, kind), SHEET, n=3, seed=0)
    assert all(sheet.without_chords() == SHEET.without_chords() and sheet.title == "Mine" for sheet in sheets)
    assert all(sheet.chords[0].tick == 4 * QUARTER for sheet in sheets)
    assert len(set(sheets)) == 3


@pytest.mark.parametrize("encoding", ["form", "remi"])
def test_a_repeated_bar_has_the_same_chords_each_time(encoding):
    text = "X:1\nM:2/4\nL:1/4\nK:C\n|:G|CE|GE|FA|1GE|C:|2FD|C|]"
    for sheet in hs.harmonize(*untrained(encoding), text, n=3, seed=0):
        assert sheet.cut(1, 4) == sheet.cut(6, 9)
        assert hs.dumps(sheet, "abc").count(":|") == 1


def test_a_part_names_its_chord_though_it_holds_over():
    text = "X:1\nM:2/4\nL:1/4\nK:C\n|:CE|GE|FA|GE|cB|AG|FD|C2:|"
    (sheet,) = hs.harmonize(*untrained(favourite="chord_C"), text)
    assert sheet.to_dict()["chords"] == [[0, "C"], [16, "C"]]


@pytest.mark.parametrize(("key", "last", "chord"), [("Edor", "E", "Em"), ("Amix", "A", "A"), ("Bbm", "B", "Bbm")])
def test_a_tune_that_ends_on_its_tonic_ends_on_that_chord(key, last, chord):
    text = f"X:1\nM:2/4\nL:1/4\nK:{key}\nEG|AB|dF|{last}2|"
    for sheet in hs.harmonize(*untrained(favourite="chord_F"), text, n=1, seed=0):
        assert str(sheet.chords[-1]) == chord


def test_a_part_that_ends_on_the_tonic_ends_on_that_chord_before_its_upbeat():
    text = "X:1\nM:4/4\nL:1/4\nK:Edor\n|:D|EBBA|BABd|AFDF|FDE:||:g|eBBe|eBBg|afdB|FDE:|"
    (sheet,) = hs.harmonize(*untrained(favourite="chord_C"), text)
    assert [str(sheet.chord_at(beat * QUARTER)) for beat in (16, 18, 20, 34, 66)] == ["D", "Em", "D", "Em", "Em"]


def test_chords_follow_a_written_change_of_key():
    text = "X:1\nM:2/4\nL:1/4\nK:G\nGB|dB|AF|G2|\nK:Eb\nEG|BG|FD|E2|"
    (sheet,) = hs.harmonize(*untrained(favourite="chord_C"), text)
    assert sheet.to_dict()["chords"] == [[0, "G"], [8, "Eb"]]


@pytest.mark.parametrize("octaves", [-3, 2])
def test_a_low_or_high_tune_is_harmonized_as_well(octaves):
    (sheet,) = read_abc('X:1\nM:3/4\nL:1/4\nK:G\n"G"GBd|"C"ece|"G"dBG|"D"AFD|"G"GBd|"C"ece|"D"dAF|"G"G3|')
    moved = sheet.transpose(12 * octaves)
    assert chord_agreement(hs.harmonize(*hs.load_checkpoint("base"), moved), [moved]) > 0.8


def test_a_model_without_chords_says_so():
    with pytest.raises(hs.UserError, match="without chords"):
        hs.harmonize(*untrained(chords=False), SHEET)
