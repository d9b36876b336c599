"""Many runs on one split, as one table with paired tests."""

import json
import os
import re
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any, NamedTuple

from scipy.stats import wilcoxon

from .errors import ResumeError, UserError
from .output import check_unused, to_json, write_whole
from .recipe import Recipe
from .tables import NO_VALUE, Table, number, to_csv

# Each column of the table, with its digits.
COLUMNS = {
    "bits_per_note": ("bits a note", 3),
    "pitch_entropy_oa": ("pitch entropy OA", 3),
    "pitch_class_entropy_oa": ("class entropy OA", 3),
    "mean_oa": ("mean OA", 3),
    "tokens_per_bar": ("tokens a bar", 1),
    "invalid_share": ("invalid share", 4),
    "training_seconds": ("seconds", 0),
}
TESTED = ("bits_per_note", "pitch_entropy_oa", "pitch_class_entropy_oa", "mean_oa")
_MARKER = "comparison.json"
# A finished run's factors under "factors", and its scores; or the "error" that stopped it.
Record = dict[str, Any]
Extra = Callable[[Path, dict[str, Any]], Record]


class Cell(NamedTuple):
    """One run. Runs whose `factors` differ in a single one are a pair."""

    factors: dict[str, Any]
    recipe: Recipe

    @property
    def name(self) -> str:
        return "_".join(f"{factor}-" + re.sub(r"[^\w.-]+", "-", str(level)) for factor, level in self.factors.items())


def grid(recipe: Recipe, seeds: int, **levels: Sequence[Any]) -> list[Cell]:
    """Every combination of the levels of some recipe settings, with seeds from 0."""
    if seeds < 1:
        raise UserError("seeds must be at least 1")
    cells = []
    for seed, *chosen in product(range(seeds), *(dict.fromkeys(values) for values in levels.values())):
        settings = dict(zip(levels, chosen, strict=True))
        cells.append(Cell(settings | {"seed": seed}, recipe.updated(**settings, training={"seed": seed})))
    return cells


def run_cells(
    corpus: Any, out: str | os.PathLike[str], cells: Sequence[Cell], report: bool = True, more: Extra | None = None
) -> list[Record]:
    """Train each cell in a folder of its own. Called again, it finishes what is missing. A failure costs one cell.

    `report` gives each run its samples and page. `more` adds to a run's record, given its folder and results.
    """
    from .report.comparison_page import write_comparison_page
    from .training.loop import load_for, train

    out = Path(out)
    if not (out / _MARKER).is_file():
        check_unused(out)
    load_for(corpus, cells[0].recipe)
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARKER).touch()
    records: list[Record] = []
    for cell in cells:
        try:
            results = train(corpus, out / cell.name, cell.recipe, resume=True, report=report)
            record = summarize(results) | (more(out / cell.name, results) if more else {})
        except ResumeError:
            raise
        except Exception as error:
            record = {"error": str(error) if isinstance(error, UserError) else repr(error)}
        records.append({"factors": cell.factors} | record)
    write_whole(out / _MARKER, to_json(records))
    flat = [
        record["factors"] | {k: v for k, v in record.items() if not isinstance(v, dict | list)} for record in records
    ]
    write_whole(out / "comparison.csv", to_csv(flat))
    write_comparison_page(out, records, [cell.name for cell in cells])
    return list(json.loads(to_json(records)))


def summarize(results: dict[str, Any]) -> Record:
    measures = results["measures"]
    kept = "bits_per_note", "ngram_bits_per_note", "tokens_per_bar", "invalid_share", "training_seconds", "sld"
    record = {name: results[name] for name in kept}
    record |= {f"{name}_oa": measures[name]["oa"] for name in ("pitch_entropy", "pitch_class_entropy")}
    record["pitch_class_entropy_interval"] = measures["pitch_class_entropy"].get("interval")
    record["pitch_class_entropy_ceiling"] = measures["pitch_class_entropy"].get("ceiling")
    record |= {"copied_notes": measures["copying"]["mean"], "real_copied_notes": measures["copying"]["reference_mean"]}
    return record | {"mean_oa": measures["mean_oa"]["oa"]}


def varied_factors(records: Sequence[Record]) -> list[str]:
    names = [name for name in records[0]["factors"] if name != "seed"]
    return [name for name in names if len({record["factors"][name] for record in records}) > 1]


def by_level(records: Sequence[Record], factor: str, measure: str) -> dict[str, dict[Any, float]]:
    """For each level of a factor, each run's score, keyed by the run's other factors."""
    levels: dict[str, dict[Any, float]] = {}
    for record in records:
        if record.get(measure) is not None:
            others = tuple(level for name, level in record["factors"].items() if name != factor)
            levels.setdefault(str(record["factors"][factor]), {})[others] = record[measure]
    return levels


def score_table(records: Sequence[Record], columns: Mapping[str, tuple[str, int]] = COLUMNS) -> Table:
    factors = [name for name in records[0]["factors"] if name != "seed"]
    groups: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(tuple(str(record["factors"][name]) for name in factors), []).append(record)
    rows = []
    for levels, runs in groups.items():
        cells = [mean_and_deviation([run.get(name) for run in runs], digits) for name, (_, digits) in columns.items()]
        rows.append([*levels, str(sum("error" not in run for run in runs)), *cells])
    return Table("Means and deviations over seeds", [*factors, "runs", *(label for label, _ in columns.values())], rows)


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
            p = wilcoxon(differences).pvalue if any(differences) else 1.0
            counts = len(differences), sum(difference > 0 for difference in differences)
            yield [
                first,
                second,
                COLUMNS[measure][0],
                *map(str, counts),
                f"{statistics.mean(differences):+.3f}",
                f"{p:.2g}",
            ]


def comparison_tables(records: Sequence[Record]) -> list[Table]:
    failed = [[*map(str, record["factors"].values()), record["error"]] for record in records if "error" in record]
    tables = (
        score_table(records),
        wilcoxon_table(records),
        Table("Failed runs", [*records[0]["factors"], "error"], failed),
    )
    return [table for table in tables if table.rows]
