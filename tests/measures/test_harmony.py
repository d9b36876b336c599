import math

import numpy as np
import pytest
from helpers import made_up_lead_sheets, made_up_tunes, melody
from scipy.stats import entropy

import hf_symbolic as hs
from hf_symbolic.measures.harmony import chord_agreement, chord_tone_share, chord_variety

# The first note has no chord yet, the second is held from C into G, and the last is over N.C.
SHEET = melody(
    [[0, 1, 61], [1, 4, 64], [6, 1, 71], [7, 1, 66], [10, 2, 61]],
    chords=[[1, "C"], [4, "G7"], [7, "G/F#"], [9, "N.C."]],
)


def test_chord_tones_count_only_the_time_when_both_sound():
    assert chord_tone_share(SHEET) == pytest.approx((3 + 1 + 1) / (4 + 1 + 1))


def test_variety_is_the_entropy_of_the_triads():
    assert chord_variety(SHEET) == pytest.approx(entropy([3, 5], base=2))


def test_agreement_counts_the_half_bars_that_have_a_written_chord():
    chosen = melody(SHEET.to_dict()["notes"], chords=[[0, "C7"], [2, "Cm"], [4, "G"]])
    assert chord_agreement([chosen], [SHEET]) == pytest.approx(3 / 4)


def test_a_melody_with_no_chords_has_no_score():
    bare = SHEET.without_chords()
    assert all(map(math.isnan, (chord_tone_share(bare), chord_variety(bare), chord_agreement([SHEET], [bare]))))
    assert "chords" not in hs.compare(made_up_tunes(8), made_up_lead_sheets(8), intervals=False)


def test_the_measures_do_not_depend_on_the_key():
    sheets = made_up_lead_sheets(5)
    moved = [sheet.transpose(5) for sheet in sheets]
    for measure in (chord_tone_share, chord_variety):
        np.testing.assert_allclose(list(map(measure, moved)), list(map(measure, sheets)))
