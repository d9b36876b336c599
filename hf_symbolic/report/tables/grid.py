"""The tables of a grid of runs: means over seeds or folds, and paired tests."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any

import pandas as pd
from scipy.stats import wilcoxon

from ...measures.results import TwoSample
from ...training.results import RunResults
from ..text.findings import verdict_of
from .table import Table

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
TESTED = ("bits_per_note", "two_sample", "pitch_entropy_oa", "pitch_class_entropy_oa", "mean_oa")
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
        "known_melodies": run.known_melodies,
        "shortfalls": verdict_of(measures, run=run).shortfalls,
    }


def settings_of(records: Sequence[Record]) -> list[str]:
    return [name for name in records[0]["factors"] if name not in REPEATS]


def varied_factors(records: Sequence[Record]) -> list[str]:
    return [name for name in settings_of(records) if len({record["factors"][name] for record in records}) > 1]


def repeated_over(records: Sequence[Record]) -> str:
    return "fold" if "fold" in records[0]["factors"] else "seed"


def _scores(records: Sequence[Record], measures: Sequence[str]) -> pd.DataFrame:
    """Scores by their factors. The seeds of a fold share its test melodies, so they count once, by their mean."""
    factors = pd.DataFrame([{name: str(level) for name, level in record["factors"].items()} for record in records])
    if "fold" in factors or "seed" not in factors:
        factors["seed"] = ""
    scores = pd.DataFrame(records, pd.MultiIndex.from_frame(factors)).reindex(columns=measures).astype(float)
    return scores.groupby(list(factors), sort=False).mean()


def paired(records: Sequence[Record], factors: Sequence[str], measure: str) -> pd.DataFrame:
    """A column for each setting of some factors that has a score. The runs in a row differ in nothing else."""
    groups = _scores(records, [measure])[measure].dropna().groupby(list(factors), sort=False)
    return pd.DataFrame({" · ".join(levels): scores.droplevel(list(factors)) for levels, scores in groups})


def by_level(records: Sequence[Record], factor: str, measure: str) -> dict[str, dict[Any, float]]:
    """The paired scores as `plots.paired_boxes` takes them."""
    return {level: scores.dropna().to_dict() for level, scores in paired(records, [factor], measure).items()}


def score_table(records: Sequence[Record], columns: Mapping[str, tuple[str, int]] = COLUMNS) -> Table:
    """A row for each setting."""
    if not settings_of(records):
        records = [record | {"factors": {"setting": "all"} | record["factors"]} for record in records]
    factors = settings_of(records)
    groups = _scores(records, list(columns)).groupby(factors, sort=False)
    finished = pd.DataFrame([{name: str(record["factors"][name]) for name in factors} for record in records])
    finished["runs"] = ["error" not in record for record in records]
    data = finished.groupby(factors, sort=False).sum()
    for name, (heading, _) in columns.items():
        deviations = groups[name].std()
        data[heading], data[f"{heading} deviation"] = groups[name].mean(), deviations.where(deviations > 0)
    empty = [name for name in data if name.endswith(" deviation") and data[name].isna().all()]
    formats = {heading: f".{digits}f" for heading, digits in columns.values()}
    title = f"Means and deviations over {repeated_over(records)}s"
    return Table(title, data.drop(columns=empty).reset_index(), formats)


def wilcoxon_table(records: Sequence[Record], factors: Sequence[str] | None = None) -> Table:
    """Two-sided and uncorrected. With fewer than six pairs, p cannot fall below 0.05."""
    rows = []
    for factor, measure in product(factors or varied_factors(records), TESTED):
        scores = paired(records, [factor], measure)
        for first, second in combinations(scores, 2):
            if len(differences := (scores[first] - scores[second]).dropna()):
                counts = len(differences), int((differences > 0).sum())
                rows.append([first, second, COLUMNS[measure][0], *counts, differences.mean(), paired_p(differences)])
    header = ["first", "second", "measure", "pairs", "first is higher in", "mean difference", "p"]
    return Table.of("Paired Wilcoxon tests", header, rows, **{"mean difference": "+.3f", "p": ".2g"})


def paired_p(differences: pd.Series) -> float:
    return float(wilcoxon(differences).pvalue) if differences.any() else 1.0


def grid_tables(records: Sequence[Record]) -> list[Table]:
    failed = [[*map(str, record["factors"].values()), record["error"]] for record in records if "error" in record]
    failures = Table.of("Failed runs", [*records[0]["factors"], "error"], failed)
    return [table for table in (score_table(records), wilcoxon_table(records), failures) if len(table.data)]
