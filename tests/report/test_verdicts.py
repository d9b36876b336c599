import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import made_up_tunes

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.files import to_json
from hf_symbolic.measures.comparison import comparison_of, copying_of
from hf_symbolic.measures.results import Overlap, Tell
from hf_symbolic.measures.traits import pattern_features, traits
from hf_symbolic.report.tables.grid import summarize
from hf_symbolic.report.text.findings import findings, verdict_of
from hf_symbolic.report.text.ranking import grid_verdict, systems_verdict
from hf_symbolic.report.text.tells import COMPARATIVES, describe_tells
from hf_symbolic.report.text.verdict import Tone
from hf_symbolic.training.results import RunResults
from scripts.checks.verdicts import real_against_real

REAL, TRAINING, ALIKE = (made_up_tunes(40, seed=seed) for seed in (1, 2, 3))
NAMES = [f"{number}.mid" for number in range(40)]


@pytest.fixture(scope="module")
def alike():
    return comparison_of(ALIKE, REAL, 4, TRAINING, intervals=True, seed=0)


@pytest.fixture
def results(run):
    return RunResults.from_dict(json.loads((run / "results.json").read_text()))


def shortfalls(verdict):
    return " ".join(f"{point.claim} {point.evidence}" for point in verdict.points if point.tone is Tone.SHORT)


def runs(scores, measure="bits_per_note", **more):
    common = {"bits_per_note": 2, "mean_oa": 0.9, "two_sample": 0.5} | more
    return [
        {"factors": {"encoding": name, "seed": seed}} | common | {measure: value}
        for name, values in scores.items()
        for seed, value in enumerate(values)
    ]


def test_tunes_like_the_real_ones_have_no_shortfall(alike):
    verdict = verdict_of(alike, NAMES)
    assert verdict.headline == "The test could not tell the generated tunes from real ones."
    assert shortfalls(verdict) == ""
    assert sum(map(bool, real_against_real(made_up_tunes(200), (30, 60), count=4, seed=0))) == 0


def test_planted_faults_come_first():
    copies = [tune.transpose(12) for tune in TRAINING]
    verdict = verdict_of(comparison_of(copies, REAL, 4, TRAINING, intervals=False, seed=0), NAMES)
    assert verdict.headline == "The generated tunes are easy to tell from real ones."
    assert verdict.points[0].tone is Tone.SHORT
    assert "they have higher " in shortfalls(verdict)
    assert "They copy more" in shortfalls(verdict)
    longest = max(range(40), key=lambda number: len(TRAINING[number]))
    assert f"notes, in {longest}.mid" in shortfalls(verdict)


def test_a_measure_is_named_only_if_its_test_is_significant(alike):
    def with_p(p):
        by_value = alike.by_value | {"repetition": Overlap(0.4, 1, [0.3, 0.5], 0.9, p)}
        return shortfalls(verdict_of(replace(alike, by_value=by_value)))

    assert "on 1 of 17 measures" in with_p(0.002)
    assert "repetition, where the OA is 0.40 (real tunes: 0.90)" in with_p(0.002)
    assert with_p(0.03) == ""


@pytest.mark.parametrize(("longer", "is_claimed"), [(1, False), (3, False), (9, True)])
def test_the_longest_copies_are_weighed_by_the_sizes_of_the_sets(alike, longer, is_claimed):
    ours, theirs = np.full((2, 40), 12)
    ours[:longer] = 13
    verdict = verdict_of(replace(alike, copying=copying_of(ALIKE, REAL, ours, theirs)))
    assert ("copy longer passages" in shortfalls(verdict)) == is_claimed


def test_every_feature_can_be_put_as_more_or_less():
    descriptions = [*traits(REAL[0]), *pattern_features(REAL, np.arange(40))]
    assert [each for each in descriptions if not each.startswith(tuple(filter(None, COMPARATIVES)))] == []
    tells = [Tell("share of time in rests", 0.1, 0.1, 0.3, 0.1), Tell("length of last notes, in quarters", 1, 2, 1, 1)]
    assert describe_tells(tells) == (
        "shorter last notes (1 against 2 quarters); too much variety from tune to tune in the share of time in rests"
    )


@pytest.mark.parametrize(("ngram", "words"), [(2.2, "better than"), (2.05, "about as well"), (1.8, "worse than")])
def test_the_baseline_is_beaten_only_beyond_the_interval(results, ngram, words):
    results = replace(results, bits_per_note=2, bits_per_note_interval=[1.9, 2.1], ngram_bits_per_note=ngram)
    claims = [point.claim for point in verdict_of(results.measures, NAMES, results).points]
    assert sum(f"predicts real tunes {words}" in claim for claim in claims) == 1


@pytest.mark.parametrize(("gain", "words"), [([0.2, 0.8], "base better"), ([-0.1, 1], "no clear"), ([-2, -1], "worse")])
def test_a_small_collection_is_judged_by_its_gain_over_the_base(results, gain, words):
    assert "Note: The model was trained from nothing." in findings(results.measures, results)
    too_few = comparison_of(ALIKE, REAL[:5], 4, None, intervals=True, seed=0)
    tuned = {"started_from": "base", "start_bits_per_note": 3.5, "gain_interval": gain, "known_melodies": 2}
    headline, *lines = findings(too_few, replace(results, bits_per_note=3, folds=5, scored_melodies=3, **tuned))
    assert words in headline
    for fact in ("the gain is 0.50", "fine-tuned from base", "one of 5 models", "leave out 2 tunes"):
        assert fact in " ".join(lines)


def test_a_collection_that_the_base_knows_is_reported_first(results):
    train = results.corpus.melodies["train"]
    unscored = {"scored_melodies": 0, "bits_per_note": None, "ngram_bits_per_note": None}
    known = replace(results, started_from="base", known_training_melodies=train - 1, **unscored)
    assert f"base already knows {train - 1} of the {train} melodies" in findings(known.measures, known)[0]


@pytest.mark.parametrize(
    ("remi", "tone", "words"),
    [
        ([2.1, 2.2, 2.3, 2.4, 2.5, 2.6], Tone.CLEAR, "is significant (p = 0.031"),  # 2 in 2 ** 6
        ([2.1, 2.2, 2.3, 2.4, 2.5, 1.4], Tone.UNCLEAR, "not significant (p = 0.44"),
        ([2.1, 2.2, 2.3], Tone.UNCLEAR, "rests on 3 pairs"),
        ([2] * 6, Tone.UNCLEAR, "not significant (p = 1,"),
        ([*np.linspace(1.9, 1.99, 11), 9], Tone.UNCLEAR, "ahead in only 1 of 12 pairs"),  # p is 0.034, for remi
    ],
)
def test_a_lead_is_significant_only_if_the_test_says_so(remi, tone, words):
    verdict = grid_verdict(runs({"abc": [2] * len(remi), "remi": remi}))
    assert verdict.points[0].tone is tone
    assert words in verdict.points[0].evidence
    assert verdict.headline.startswith("No clear winner.") == (tone is Tone.UNCLEAR)


@pytest.mark.parametrize(("pairs", "tone"), [(9, Tone.UNCLEAR), (10, Tone.CLEAR)])
def test_the_other_measures_allow_for_their_number(pairs, tone):
    scores = {"abc": [0.5] * pairs, "remi": np.linspace(0.6, 0.7, pairs)}
    assert grid_verdict(runs(scores, "mean_oa")).points[0].tone is tone


def test_with_no_winner_the_best_whole_setting_is_named():
    # Encoding a and model x are the best on average, and the worst together.
    bits = {"ax": 3.1, "ay": 2.2, "az": 2.2, "bx": 2.0, "by": 3, "bz": 3, "cx": 2.3, "cy": 3, "cz": 3}
    records = [{"factors": {"encoding": e, "model": m, "seed": 0}, "bits_per_note": x} for (e, m), x in bits.items()]
    verdict = grid_verdict(records)
    assert verdict.headline == "No clear winner. The best setting so far is b · x, with 2.000 on bits a note."
    assert [point.tone for point in verdict.points].count(Tone.UNCLEAR) == 2


def test_no_setting_wins_by_missing_a_hard_seed_or_by_other_test_tunes():
    assert "so far is abc" in grid_verdict(runs({"abc": [2, 9], "remi": [3]})).headline
    records = runs({"abc": [3] * 6}) + runs({"base": np.linspace(1, 2, 6)}, known_melodies=4)
    assert "not scored on the same tunes" in grid_verdict(records).points[0].evidence


def test_a_comparison_repeats_the_shortfalls_of_most_of_a_settings_runs(results):
    poor = summarize(replace(results, bits_per_note_interval=[8, 9], ngram_bits_per_note=7))
    good = summarize(replace(results, bits_per_note_interval=[5, 6], ngram_bits_per_note=7))
    records = runs({"abc": [2] * 3, "remi": [3] * 3})
    records = [record | run for record, run in zip(records, [good, good, poor, good, poor, poor], strict=True)]
    failed = {"factors": {"encoding": "form", "seed": 0}, "error": "no"}
    found = shortfalls(grid_verdict([*records, failed]))
    assert "worse than a simple baseline. That holds for remi." in found
    assert "1 of 7 runs failed" in found
    assert grid_verdict([failed]).headline == "No run finished."


@pytest.mark.parametrize(("interval", "words"), [([0.1, 0.3], "overall: system b."), ([0.1, 1], "No clear winner.")])
def test_systems_are_ranked_by_their_intervals(alike, interval, words):
    systems = {"a": replace(alike, mean_oa=Overlap(0.2, None, interval, 0.9)), "b": alike}
    assert words in systems_verdict(systems, systems).headline


def test_systems_are_ranked_at_equal_sizes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, tunes in {"many": ALIKE, "some": ALIKE[:30], "few": ALIKE[:9], "real": REAL}.items():
        hs.write(tunes, f"{name}.abc")
    assert (
        main(
            [
                "evaluate",
                "many.abc",
                "some.abc",
                "few.abc",
                "real.abc",
                "--no-intervals",
                "--table",
                "t.csv",
                "--names",
                "a",
                "b",
                "c",
            ]
        )
        == 0
    )
    rows = (tmp_path / "t.csv").read_text().splitlines()[1:]
    assert [row[:5] for row in rows] == ["a,30,", "b,30,"]
    printed = capsys.readouterr().out
    for words in ("40 generated", "ranked on 30 melodies each", "too few melodies to be ranked: c."):
        assert words in printed


def test_evaluating_a_runs_samples_gives_the_figures_of_its_report(run, tunes):
    real = hs.to_melodies(hs.load_corpus(tunes)["test"])
    again = hs.compare(hs.read(run / "samples")[::-1], real[::-1])
    saved = json.loads((run / "results.json").read_text())["measures"]
    del saved["copying"]
    assert json.loads(to_json(again)) == saved
