import numpy as np
import pytest
from helpers import melody, read_abc

import hf_symbolic as hs
from hf_symbolic.melody import QUARTER, Melody, Meter

A = "DFAF dAFA | GBdB gdBd | FAdA fdAF | EFGA BAGE |\nDFAF dAFD | GBdB gdBG | FAdf eABc |"
B = "fdAd fgaf | gece gabg | fdAd fagf | edcB ABcA |\nfdAd fgab | gece gabe | afdf gece |"


def music(tune):
    return hs.dumps(tune.without_page(), "abc").split("\nK:")[1].split("\n", 1)[1].strip()


@pytest.mark.parametrize(
    ("meter", "key", "text"),
    [
        ("4/4", "D", f"|: A2 | {A} d2 d2 d2 :|\n|: de | {B} d2 f2 d2 :|"),
        ("4/4", "D", f"|: {A} d2 d2 d4 :|\n|: {B}1 d2 f2 d2 de :|2 d8 |]"),
        ("4/4", "D", f"A2 | {A} d2 d2 d2 ||\nde | {B} d2 f2 d2 |]"),
        ("4/4", "G", "G>AB<c (3def (3:2:2g2a | (3g2f2e2 d4- | dc2B- BA3 |]"),
        ("4/4", "C", "C4- CDEF | (5:4:5C/D/E/F/G/ A2- (3ABc d2 |]"),
        ("6/8", "Edor", "B | E3- EFG | A2 B c>dc | B3 z2 |]"),
        ("7/8", "Am", "AB cd e^f^g | ag fe dcB |]"),
        ("3/4", "F", "F_A cF _Ac | c^c d_d =cB | AG F4 |]"),
        ("2/4", "Gm", "Gd =e^f | gf ed |]"),
    ],
)
def test_well_written_abc_comes_back_as_it_was(meter, key, text):
    (tune,) = read_abc(f"X:1\nM:{meter}\nL:1/8\nK:{key}\n{text}\n")
    assert music(tune).replace(" ", "") == text.replace(" ", "")
    assert f"\nK:{key}\n" in hs.dumps(tune, "abc")


def test_beams_follow_the_meter():
    eighths = [[n / 2, 0.5, 69] for n in range(6)]
    beamed = [music(melody(eighths, meter)) for meter in ("6/8", "3/4", "3/2")]
    assert beamed == ["AAA AAA |]", "AA AA AA |]", "AAAA AA z2 z4 |]"]


def test_a_tune_with_no_key_gets_one_and_a_low_tune_the_bass_clef():
    tune = melody([[n, 1, pitch] for n, pitch in enumerate([62, 66, 69, 73, 74, 69, 66, 62])])
    assert "\nK:D\n" in hs.dumps(tune, "abc")
    assert "\nK:D clef=bass\n" in hs.dumps(tune.transpose(-24), "abc")
    low_with_a_high_part = melody([[n, 1, pitch] for n, pitch in enumerate([57] * 6 + [84, 81])])
    assert "bass" not in hs.dumps(low_with_a_high_part, "abc")


@pytest.mark.parametrize("seed", range(40))
def test_any_timing_and_any_bar_lines_read_back(seed):
    random = np.random.default_rng(seed)
    step = int(random.choice([1, 84, QUARTER // 12, QUARTER // 4, QUARTER]))
    edges = np.cumsum(random.integers(1, 2 * QUARTER // step + 1, 40)) * step
    signatures = [(4, 4), (6, 8), (5, 4), (4, 3), (1, 64), (3, 1)]
    ticks = [0, *random.integers(0, edges[-1] // step, seed % 6) * step]
    meters = tuple(Meter(*signatures[random.integers(6)], int(tick)) for tick in ticks)
    tune = Melody(edges[:-1], edges[1:], random.integers(0, 128, 39), meters)
    for format in ("abc", "musicxml"):
        assert hs.loads(hs.dumps(tune, format), format) == [tune]


def test_endings_start_with_a_note_that_is_tied_into_them():
    (tune,) = read_abc(f"X:1\nM:4/4\nL:1/8\nK:D\n|: {A.removesuffix(' |')}- |1 c4 z4 :|2 c8 |]\n")
    assert "|1 FAdf eABc- | c4 z4 :|" in music(tune)


def test_a_part_that_ends_on_a_bar_of_upbeat_alone_reads_back():
    (tune,) = read_abc(f"X:1\nM:4/4\nL:1/8\nK:D\nA | {A} d8 | B | {A} d8 | c | {B} d8 |]\n")
    assert read_abc(hs.dumps(tune, "abc")) == [tune]


@pytest.mark.parametrize(
    ("meter", "music", "written"),
    [
        ("4/4", "(3c2d2e2- (3e2d2c2", "(3c2d2e2-(3e2d2c2"),
        ("5/4", "G2 (3c2d2e2- (3e2d2c2", "G2(3c2d2e2-(3e2d2c2"),
        ("3/4", "c2- (3c2d2e2", "c2-(3c2d2e2"),
        ("2/4", "(3cde- (3edc", "(3cde-(3edc"),
    ],
)
def test_tied_triplets_stay_triplets(meter, music, written):
    (tune,) = hs.loads(f"X:1\nM:{meter}\nL:1/8\nK:C\n{music}|" + "CD" * int(meter[0]) + "|", "abc")
    abc = hs.dumps(tune.without_page(), "abc")
    assert abc.splitlines()[-1].replace(" ", "").startswith(written + "|")
