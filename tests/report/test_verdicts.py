import json
from dataclasses import replace

import pytest
from helpers import made_up_tunes

from hf_symbolic.measures.comparison import comparison_of
from hf_symbolic.measures.results import Overlap
from hf_symbolic.report.pages.listening import Tunes
from hf_symbolic.report.pages.page import Tone
from hf_symbolic.report.pages.systems import write_systems_page
from hf_symbolic.report.text.grid_verdict import grid_verdict
from hf_symbolic.report.text.verdict import verdict_of
from hf_symbolic.training.results import RunResults

REAL, TRAINING = made_up_tunes(40, seed=1), made_up_tunes(40, seed=2)
NAMES = [f"{number}.mid" for number in range(40)]


@pytest.fixture(scope="module")
def alike():
    return comparison_of(made_up_tunes(40, seed=3), REAL, 4, TRAINING, intervals=True, seed=0)


def shortfalls(verdict):
    return " ".join(f"{point.claim} {point.evidence}" for point in verdict.points if point.tone is Tone.SHORT)


def runs(scores, **more):
    return [
        {"factors": {"encoding": name, "seed": seed}, "bits_per_note": bits, "mean_oa": 0.9, "two_sample": 0.5} | more
        for name, values in scores.items()
        for seed, bits in enumerate(values)
    ]


def on_bits(verdict):
    return next(point for point in verdict.points if "predicting" in point.claim)


def test_tunes_like_the_real_ones_have_no_shortfall(alike):
    verdict = verdict_of(alike, NAMES)
    assert verdict.headline == "The test could not tell the generated tunes from real ones."
    assert shortfalls(verdict) == ""


def test_planted_faults_come_first():
    copies = [tune.transpose(12) for tune in TRAINING]
    verdict = verdict_of(comparison_of(copies, REAL, 4, TRAINING, intervals=False, seed=0), NAMES)
    assert verdict.headline == "The generated tunes are easy to tell from real ones."
    assert verdict.points[0].tone is Tone.SHORT
    assert "pitch as a MIDI number" in shortfalls(verdict)
    longest = max(range(40), key=lambda number: len(TRAINING[number]))
    assert f"notes, in {longest}.mid" in shortfalls(verdict)


def test_a_measure_under_its_ceiling_is_named(alike):
    by_value = alike.by_value | {"repetition": Overlap(0.4, 1, [0.3, 0.5], 0.9)}
    found = shortfalls(verdict_of(replace(alike, by_value=by_value), NAMES))
    assert "on 1 of 17 measures" in found
    assert "repetition: they overlap 40%" in found


@pytest.mark.parametrize(("ngram", "words"), [(2.2, "better than"), (2.05, "about as well"), (1.8, "worse than")])
def test_the_baseline_is_beaten_only_beyond_the_interval(run, ngram, words):
    results = RunResults.from_dict(json.loads((run / "results.json").read_text()))
    results = replace(results, bits_per_note=2, bits_per_note_interval=[1.9, 2.1], ngram_bits_per_note=ngram)
    claims = [point.claim for point in verdict_of(results.measures, NAMES, results).points]
    assert sum(f"predicts real tunes {words}" in claim for claim in claims) == 1


@pytest.mark.parametrize(
    ("remi", "tone", "words"),
    [
        ([2.1, 2.2, 2.3, 2.4, 2.5, 2.6], Tone.CLEAR, "is significant (p = 0.031"),  # 2 in 2 ** 6
        ([2.1, 2.2, 2.3, 2.4, 2.5, 1.4], Tone.UNCLEAR, "not significant (p = 0.44"),
        ([2.1, 2.2, 2.3], Tone.UNCLEAR, "rests on 3 pairs"),
        ([2] * 6, Tone.UNCLEAR, "both score 2.000"),
    ],
)
def test_a_lead_is_significant_only_if_the_test_says_so(remi, tone, words):
    point = on_bits(grid_verdict(runs({"abc": [2] * 6, "remi": remi})))
    assert point.tone is tone
    assert words in point.evidence


def test_no_setting_wins_by_missing_a_hard_seed():
    assert on_bits(grid_verdict(runs({"abc": [2, 9], "remi": [3]}))).claim.endswith("encoding abc.")


def test_a_comparison_says_where_it_falls_short():
    faults = {"ngram_bits_per_note": 2.5, "two_sample": 0.8, "copied_notes": 40, "real_copied_notes": 12}
    failed = {"factors": {"encoding": "form", "seed": 0}, "error": "no"}
    found = shortfalls(grid_verdict([*runs({"abc": [2], "remi": [3]}, **faults), failed]))
    for words in ("remi needs 3.000 against 2.500", "80% of the time", "40.0 notes for abc", "1 of 3 runs failed"):
        assert words in found
    assert grid_verdict([failed]).headline == "No run finished."


@pytest.mark.parametrize(("interval", "words"), [([0.1, 0.3], "do not meet"), ([0.1, 1], "may be chance")])
def test_systems_are_ranked_by_their_intervals(alike, tmp_path, interval, words):
    worse = replace(alike, mean_oa=Overlap(0.2, None, interval, 0.9))
    no_tunes = Tunes([], NAMES)
    write_systems_page(tmp_path / "p.html", "", {"a": worse, "b": alike}, {"a": no_tunes, "b": no_tunes}, no_tunes)
    (line,) = [line for line in (tmp_path / "p.html").read_text().splitlines() if "rhythm overall" in line]
    assert "system b." in line
    assert words in line
