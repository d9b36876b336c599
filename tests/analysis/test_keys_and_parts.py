from dataclasses import replace

import pytest
from helpers import read_abc

from hf_symbolic.analysis.keys import find_key
from hf_symbolic.analysis.parts import find_form

A = "DFAF dAFA | GBdB gdBd | FAdA fdAF | EFGA BAGE | DFAF dAFD | GBdB gdBG | FAdf eABc |"
B = "fdAd fgaf | gece gabg | fdAd fagf | edcB ABcA | fdAd fgab | gece gabe | afdf gece |"
IN_EACH_MODE = [
    ("G", "G major", "G2BG dGBG | c2ec BGDG | ABcA FDEF | G2B2 G4 |"),
    ("Am", "A minor", "A2cA eAcA | f2ed cBAB | cdef edcB | A2E2 A4 |"),
    ("Edor", "E dorian", "E2BE GABc | dcBA FDDF | E2BE GABc | dBAF E4 |"),
    ("Dmix", "D mixolydian", "D2FA dAFA | c2Gc EGcG | D2FA dABc | AGFE D4 |"),
]


def tune(music, key="D"):
    (melody,) = read_abc(f"X:1\nM:4/4\nL:1/8\nK:{key}\n{music}\n")
    return melody


@pytest.mark.parametrize(("key", "name", "music"), IN_EACH_MODE)
def test_the_key_is_found_from_the_notes_at_any_pitch(key, name, music):
    written = tune(music, key)
    bare = replace(written, key=None)
    assert str(find_key(bare)) == name
    for semitones in range(1, 12):
        found = find_key(bare.transpose(semitones))
        assert (found.tonic_class, found.mode) == ((written.key.tonic_class + semitones) % 12, written.key.mode)


@pytest.mark.parametrize(("signature", "case"), list(zip(["G", "C", "D", "G"], IN_EACH_MODE, strict=True)))
def test_a_major_key_counts_only_as_a_signature(signature, case):
    _, name, music = case
    assert str(find_key(tune(music, signature))) == name


def test_a_stated_mode_and_the_key_of_a_fragment_are_believed():
    in_e_dorian = IN_EACH_MODE[2][2]
    assert str(find_key(tune(in_e_dorian, "Bm"))) == "B minor"
    assert str(find_key(tune(in_e_dorian, "D"), has_ended=False)) == "D major"


@pytest.mark.parametrize(
    ("music", "letters", "starts"),
    [
        (f"|: {A} d8 :: {B} d4 D4 :|", "AABB", [0, 8, 16, 24]),
        (f"{A} d8 | {B} d4 D4 |", "AB", [0, 8]),
        (f"|: {A} d8 :| {B} d4 D4 | {A} d8 |", "AABA", [0, 8, 16, 24]),
        (f"|: {A}1 d4 A4 :|2 d8 |: {B}1 d4 e4 :|2 d8 |]", "AABB", [0, 8, 16, 24]),
        (f"|: A2 | {A} d6 :: de | {B} d4 D2 :|", "AABB", [1, 9, 17, 25]),
    ],
    ids=["repeats", "no repeats", "a part that returns", "second endings", "pickup"],
)
def test_parts_of_eight_bars_are_found(music, letters, starts):
    form = find_form(tune(music))
    assert (str(form), form.has_pickup) == (letters, starts[0] == 1)
    assert [(part.start, part.bars) for part in form.parts] == [(start, 8) for start in starts]


def test_repeats_show_parts_of_other_lengths():
    four, six = "|".join(A.split("|")[:4]), "|".join(B.split("|")[:6])
    form = find_form(tune(f"|: {four} :: {six} :|"))
    assert (str(form), [part.bars for part in form.parts]) == ("AABB", [4, 4, 6, 6])
