import json
from dataclasses import replace

import pytest
from helpers import made_up_tunes, melody, run_python

import hf_symbolic as hs
from hf_symbolic.key import Key
from hf_symbolic.measures.features import syncopation
from hf_symbolic.measures.results import Comparison
from hf_symbolic.measures.traits import traits
from hf_symbolic.measures.two_sample import two_sample
from hf_symbolic.report.text.findings import findings

REAL = made_up_tunes(80, bars=8, seed=1)
ALIKE = made_up_tunes(60, bars=8, seed=2)


def test_one_distribution_scores_chance():
    test = two_sample(ALIKE, REAL)
    assert test.interval[0] < 0.5 < test.interval[1]
    assert test.floor == pytest.approx(0.5, abs=0.15)
    assert test.tells == []
    assert test.coverage == pytest.approx(test.reference_coverage, abs=0.15)


def test_a_planted_difference_is_found_named_and_heads_the_findings():
    scores = hs.compare([tune.transpose(12) for tune in ALIKE], REAL, intervals=False)
    test = scores["two_sample"]
    assert test["accuracy"] > 0.95
    tell = test["tells"][0]
    assert "in MIDI numbers" in tell["description"]
    assert tell["generated"] - tell["reference"] == pytest.approx(12, abs=1)

    _, first, *_ = findings(Comparison.from_dict(json.loads(json.dumps(scores))))
    assert f"right {test['accuracy']:.0%} of the time" in first
    del scores["two_sample"]
    assert "was not tested" in findings(Comparison.from_dict(scores))[0]


def test_one_tune_repeated_is_caught_and_covers_little():
    test = two_sample([REAL[0]] * 60, REAL)
    assert test.accuracy > 0.9
    assert test.coverage_interval[1] < 0.6 < 0.7 < test.reference_coverage
    assert test.coverage_p < 0.001


@pytest.mark.parametrize("tunes", [REAL, REAL[:2] * 20])
def test_copies_score_chance_whatever_their_labels_and_grid(tunes):
    late = 100  # ticks, far less than a step of the grid
    copies = [
        replace(tune, onsets=tune.onsets + late, ends=tune.ends + late, title="Copy", key=Key.parse("F# minor"))
        for tune in tunes
    ]
    assert two_sample(copies, tunes).accuracy == 0.5


def test_odd_melodies_are_scored_and_a_seed_repeats():
    hour = melody([[beat, 1, 60 + beat % 5] for beat in range(7200)])
    odd = [melody([]), melody([[3, 1, 0]]), melody([[3, 9, 127]]), melody([[0, 0.001, 60]], "1/64")] * 8 + [hour]
    test = two_sample(odd, REAL, seed=3)
    assert test.accuracy > 0.9
    assert test == two_sample(odd, REAL, seed=3)
    assert two_sample([melody([])] * 30, [melody([])] * 30).accuracy == 0.5


def test_too_few_melodies_get_a_sentence():
    scores = hs.compare(ALIKE[:29], REAL, intervals=False)
    assert scores["two_sample"]["accuracy"] is None
    assert "29 against 80" in findings(Comparison.from_dict(scores))[1]


def test_the_form_of_a_part_played_twice_after_a_pickup():
    part = [60, 62, 64, 65, 67, 69, 71, 72]
    found = traits(melody([[3, 1, 55]] + [[4 + 4 * bar, 4, pitch] for bar, pitch in enumerate(part * 2)]))
    assert found["length of tunes, in bars"] == 16
    assert found["share of tunes made of whole eight-bar parts"] == 1
    assert (found["likeness of bars 8 apart"], found["likeness of bars 4 apart"]) == (1, 0)
    assert found["length of repeated passages, in bars at the longest"] == 8
    assert found["share of tunes that end on the tonic"] == 1
    assert list(found) == list(traits(melody([])))


@pytest.mark.parametrize(
    ("meter", "lengths", "share"),
    [("2/2", [1, 2, 1], 1 / 3), ("2/2", [0.5, 1, 2.5], 1 / 3), ("3/8", [0.5, 1], 0), ("7/8", [2, 0.5, 1], 0)],
)
def test_syncopation_has_one_definition_on_the_beats_that_a_foot_taps(meter, lengths, share):
    tune = melody([[sum(lengths[:index]), length, 60] for index, length in enumerate(lengths)], meter)
    assert syncopation(tune) == traits(tune)["share of syncopated notes"] == pytest.approx(share)


def test_the_order_of_the_melodies_changes_no_figure():
    assert hs.compare(ALIKE[:30], REAL[:30]) == hs.compare(ALIKE[29::-1], REAL[29::-1])


def test_reading_results_loads_no_classifier():
    run_python("-c", "import sys, hf_symbolic.measures.results; assert not {'sklearn', 'torch'} & set(sys.modules)")
