"""The tables of a grid of runs: means over seeds or folds, and paired tests."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from scipy.stats import wilcoxon

from ...measures.results import MIN_MELODIES, MIN_TWO_SAMPLE, TwoSample
from ...training.results import RunResults
from .table import NO_VALUE, Table, number

# Each column of the table, with its digits.
COLUMNS = {
    "bits_per_note": ("bits a note", 3),
    "two_sample": ("two-sample accuracy", 3),
    "pitch_entropy_oa": ("pitch entropy OA", 3),
    "pitch_class_entropy_oa": ("class entropy OA", 3),
    "mean_oa": ("mean OA", 3),
    "tokens_per_bar": ("tokens a bar", 1),
    "invalid_share": ("invalid share", 4),
    "training_seconds": ("seconds", 0),
}
TESTED = ("two_sample", "bits_per_note", "pitch_entropy_oa", "pitch_class_entropy_oa", "mean_oa")
# The factors that repeat an experiment, where the others change it.
REPEATS = ("fold", "seed")
# A finished run's factors under "factors", and its scores; or the "error" that stopped it.
Record = dict[str, Any]


def summarize(run: RunResults) -> Record:
    """A run as a row of the table."""
    measures, copying = run.measures, run.measures.copying
    two_sample = measures.two_sample or TwoSample()
    return {
        "two_sample": two_sample.accuracy,
        "two_sample_floor": two_sample.floor,
        "coverage": two_sample.coverage,
        "real_coverage": two_sample.reference_coverage,
        "bits_per_note": run.bits_per_note if run.has_enough else None,
        "ngram_bits_per_note": run.ngram_bits_per_note if run.has_enough else None,
        "tokens_per_bar": run.tokens_per_bar,
        "invalid_share": run.invalid_share,
        "training_seconds": run.training_seconds,
        "sld": run.sld,
        "pitch_entropy_oa": measures.pitch_entropy.oa,
        "pitch_class_entropy_oa": measures.pitch_class_entropy.oa,
        "pitch_class_entropy_interval": measures.pitch_class_entropy.interval,
        "pitch_class_entropy_ceiling": measures.pitch_class_entropy.ceiling,
        "copied_notes": copying.mean if copying else None,
        "real_copied_notes": copying.reference_mean if copying else None,
        "mean_oa": measures.mean_oa.oa,
    }


def varied_factors(records: Sequence[Record]) -> list[str]:
    names = [name for name in records[0]["factors"] if name not in REPEATS]
    return [name for name in names if len({record["factors"][name] for record in records}) > 1]


def _scores(records: Sequence[Record], measure: str) -> list[tuple[dict[str, Any], float]]:
    """Each run's factors and score. The seeds of a fold share its test melodies, so they count once, by their mean."""
    scores: dict[tuple[Any, ...], list[float]] = {}
    for record in records:
        factors = dict(record["factors"])
        if "fold" in factors:
            del factors["seed"]
        if record.get(measure) is not None:
            scores.setdefault(tuple(factors.items()), []).append(record[measure])
    return [(dict(factors), statistics.mean(values)) for factors, values in scores.items()]


def by_level(records: Sequence[Record], factor: str, measure: str) -> dict[str, dict[Any, float]]:
    """For each level of a factor, each score, keyed by its other factors."""
    levels: dict[str, dict[Any, float]] = {}
    for factors, score in _scores(records, measure):
        others = tuple(level for name, level in factors.items() if name != factor)
        levels.setdefault(str(factors[factor]), {})[others] = score
    return levels


def score_table(records: Sequence[Record], columns: Mapping[str, tuple[str, int]] = COLUMNS) -> Table:
    factors = [name for name in records[0]["factors"] if name not in REPEATS]
    groups: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(tuple(str(record["factors"][name]) for name in factors), []).append(record)
    rows = []
    for levels, runs in groups.items():
        cells = [
            mean_and_deviation([score for _, score in _scores(runs, name)], digits)
            for name, (_, digits) in columns.items()
        ]
        rows.append([*levels, str(sum("error" not in run for run in runs)), *cells])
    title = f"Means and deviations over {'folds' if 'fold' in records[0]['factors'] else 'seeds'}"
    return Table(title, [*factors, "runs", *(label for label, _ in columns.values())], rows)


def mean_and_deviation(values: Sequence[float | None], digits: int = 3) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return NO_VALUE
    deviation = statistics.stdev(known) if len(known) > 1 else 0
    return number(statistics.mean(known), digits) + (f" ± {number(deviation, digits)}" if deviation else "")


def wilcoxon_table(records: Sequence[Record], factors: Sequence[str] | None = None) -> Table:
    """Two-sided and uncorrected. With fewer than six pairs, p cannot fall below 0.05."""
    rows = [
        row
        for factor in factors or varied_factors(records)
        for measure in TESTED
        for row in _tests(records, factor, measure)
    ]
    return Table(
        "Paired Wilcoxon tests",
        ["first", "second", "measure", "pairs", "first is higher in", "mean difference", "p"],
        rows,
    )


def _tests(records: Sequence[Record], factor: str, measure: str) -> Iterator[list[str]]:
    for (first, ours), (second, theirs) in combinations(by_level(records, factor, measure).items(), 2):
        if differences := [ours[key] - theirs[key] for key in ours if key in theirs]:
            counts = len(differences), sum(difference > 0 for difference in differences)
            yield [
                first,
                second,
                COLUMNS[measure][0],
                *map(str, counts),
                f"{statistics.mean(differences):+.3f}",
                f"{paired_p(differences):.2g}",
            ]


def paired_p(differences: Sequence[float]) -> float:
    return float(wilcoxon(differences).pvalue) if any(differences) else 1.0


def too_few_note(records: Sequence[Record]) -> list[str]:
    if any("error" not in record and record["mean_oa"] is None for record in records):
        return [f"Too few melodies: a score takes {MIN_MELODIES} held-out melodies, and an OA as many samples."]
    if any("error" not in record and record.get("two_sample") is None for record in records):
        return [f"The two-sample test takes {MIN_TWO_SAMPLE} held-out melodies and as many samples."]
    return []


def grid_tables(records: Sequence[Record]) -> list[Table]:
    failed = [[*map(str, record["factors"].values()), record["error"]] for record in records if "error" in record]
    tables = (
        score_table(records),
        wilcoxon_table(records),
        Table("Failed runs", [*records[0]["factors"], "error"], failed),
    )
    return [table for table in tables if table.rows]
