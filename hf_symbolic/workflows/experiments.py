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

from ..errors import ResumeError, UserError
from ..files import claim, to_json, write_whole
from ..measures.comparison import MIN_MELODIES
from ..report.tables import NO_VALUE, Table, number, to_csv, trusted_bits
from ..training.recipe import Recipe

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
    choices = product(range(seeds), *(dict.fromkeys(values) for values in levels.values()))
    return [_cell(recipe, dict(zip(levels, chosen, strict=True)), seed) for seed, *chosen in choices]


def _cell(recipe: Recipe, settings: dict[str, Any], seed: int) -> Cell:
    return Cell(settings | {"seed": seed}, recipe.updated(**settings, training={"seed": seed}))


def with_earlier_cells(out: Path, recipe: Recipe, cells: Sequence[Cell]) -> list[Cell]:
    """The runs that a comparison's folder already has, and then the new ones.

    The earlier runs are resumed under today's corpus and recipe, so if either differs, nothing is trained.
    """
    from ..training.run_folder import has_started

    earlier = []
    for record in _saved_records(out):
        settings = dict(record["factors"])
        if settings.keys() != cells[0].factors.keys():
            raise UserError(f"{out} holds another kind of comparison: choose another name")
        seed = settings.pop("seed")
        earlier.append(_cell(recipe, settings, seed))
    started = [cell for cell in earlier if has_started(out / cell.name)]
    return list({cell.name: cell for cell in (*started, *cells)}.values())


def _saved_records(out: Path) -> list[Record]:
    if not _is_comparison(out):
        return []
    try:
        return [
            record | {"factors": dict(record["factors"])} for record in json.loads((out / _MARKER).read_bytes() or "[]")
        ]
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(f"{out / _MARKER} is damaged: empty it, and name every run again") from error


def _is_comparison(out: Path) -> bool:
    return (out / _MARKER).is_file()


def run_cells(
    corpus: Any, out: str | os.PathLike[str], cells: Sequence[Cell], report: bool = True, more: Extra | None = None
) -> list[Record]:
    """Train each cell in a folder of its own. Called again, it finishes what is missing. A failure costs one cell.

    `report` gives each run its samples and page. `more` adds to a run's record, given its folder and results.
    """
    from .train import load_for, train

    out = Path(out)
    with claim(out, _is_comparison):
        load_for(corpus, cells[0].recipe)
        records: list[Record] = []
        for cell in cells:
            if not (out / cell.name).exists():
                _remember(out, cell)
            try:
                results = train(corpus, out / cell.name, cell.recipe, resume=True, report=report)
                record = summarize(results) | (more(out / cell.name, results) if more else {})
            except ResumeError:
                raise
            except Exception as error:
                record = {"error": str(error) if isinstance(error, UserError) else repr(error)}
            records.append({"factors": cell.factors} | record)
        _write_summary(out, cells, records)
    return list(json.loads(to_json(records)))


def _remember(out: Path, cell: Cell) -> None:
    """List a run before it starts, so that it is found again if the comparison is interrupted."""
    write_whole(out / _MARKER, to_json([*_saved_records(out), {"factors": cell.factors}]))


def _write_summary(out: Path, cells: Sequence[Cell], records: list[Record]) -> None:
    from ..report.comparison_page import write_comparison_page

    write_whole(out / _MARKER, to_json(records))
    flat = [
        record["factors"] | {k: v for k, v in record.items() if not isinstance(v, dict | list)} for record in records
    ]
    write_whole(out / "comparison.csv", to_csv(flat))
    write_comparison_page(out, records, [cell.name for cell in cells])


def summarize(results: dict[str, Any]) -> Record:
    measures = results["measures"]
    kept = "bits_per_note", "ngram_bits_per_note", "tokens_per_bar", "invalid_share", "training_seconds", "sld"
    record = {name: results[name] for name in kept}
    if trusted_bits(results) is None:
        record |= {"bits_per_note": None, "ngram_bits_per_note": None}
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


def too_few_note(records: Sequence[Record]) -> list[str]:
    if any("error" not in record and record["mean_oa"] is None for record in records):
        return [f"Too few melodies: a score takes {MIN_MELODIES} held-out melodies, and an OA as many samples."]
    return []


def comparison_tables(records: Sequence[Record]) -> list[Table]:
    failed = [[*map(str, record["factors"].values()), record["error"]] for record in records if "error" in record]
    tables = (
        score_table(records),
        wilcoxon_table(records),
        Table("Failed runs", [*records[0]["factors"], "error"], failed),
    )
    return [table for table in tables if table.rows]
