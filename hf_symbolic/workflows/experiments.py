"""A grid of runs on one split or on every fold, each in a folder of its own."""

import json
import os
import re
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from ..assets import ready_name
from ..data.folds import check_folds
from ..encodings import find_encoding
from ..encodings.finding import check_saved_encoding
from ..errors import ResumeError, UserError
from ..files import claim, to_json, write_whole
from ..report.pages.grid import write_grid_page
from ..report.tables.export import WRITERS, write_table
from ..report.tables.grid import Record, score_table, summarize, wilcoxon_table
from ..report.tables.table import to_csv
from ..training.recipe import Recipe, check_names_no_module
from ..training.results import RunResults
from ..training.run_folder import has_started
from .train import load_for, train_run

_MARKER = "comparison.json"
Extra = Callable[[Path, RunResults], Record]


class Cell(NamedTuple):
    """One run. Runs whose `factors` differ in a single one are a pair."""

    factors: dict[str, Any]
    recipe: Recipe

    @property
    def name(self) -> str:
        return "_".join(f"{factor}-" + re.sub(r"[^\w.-]+", "-", str(level)) for factor, level in self.factors.items())


def grid(recipe: Recipe, seeds: int, **levels: Sequence[Any]) -> list[Cell]:
    """Every combination of the levels of some recipe settings, with seeds from 0.

    A recipe with `folds` runs on each of them, or on its one `fold`.
    """
    if seeds < 1:
        raise UserError("seeds must be at least 1")
    if "encoding" in levels:
        levels["encoding"] = [name and find_encoding(name).name for name in levels["encoding"]]
    if recipe.folds is not None:
        check_folds(recipe.folds, recipe.fold or 0)
        levels["fold"] = range(recipe.folds) if recipe.fold is None else [recipe.fold]
    choices = product(range(seeds), *levels.values())
    cells = [_cell(recipe, dict(zip(levels, chosen, strict=True)), seed) for seed, *chosen in choices]
    return list({cell.name: cell for cell in cells}.values())


def _cell(recipe: Recipe, settings: dict[str, Any], seed: int) -> Cell:
    """A run starts from nothing unless it names a saved model, and all are scored on one split."""
    if "encoding" in settings and ready_name(str(settings.get("model"))) == "base":
        settings["encoding"] = "form"  # the only one that it knows
    recipe = recipe.from_nothing().updated(**settings, cross_validate=False, training={"seed": seed})
    return Cell(settings | {"seed": seed}, recipe)


def with_earlier_cells(out: Path, recipe: Recipe, cells: Sequence[Cell]) -> list[Cell]:
    """The runs that a comparison's folder already has, and then the new ones.

    The earlier runs are resumed under today's corpus and recipe, so if either differs, nothing is trained.
    """
    earlier = []
    for record in _saved_records(out):
        settings = dict(record["factors"])
        if settings.keys() != cells[0].factors.keys():
            raise UserError(
                f"{out} holds another kind of comparison, such as one with or without folds: choose another name"
            )
        check_names_no_module(settings, out / _MARKER)
        seed = settings.pop("seed")
        earlier.append(_cell(recipe, settings, seed))
    started = [cell for cell in earlier if has_started(out / cell.name)]
    for encoding in {cell.recipe.encoding for cell in started} - {None}:
        check_saved_encoding(encoding)  # or its finished runs would be listed as failed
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
    out = Path(out)
    with claim(out, _is_comparison):
        load_for(corpus, cells[0].recipe)
        records: list[Record] = []
        for cell in cells:
            if not (out / cell.name).exists():
                _remember(out, cell)
            try:
                results = train_run(corpus, out / cell.name, cell.recipe, resume=True, report=report)
                if results is None:
                    raise ResumeError("a comparison runs in one process")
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
    write_whole(out / _MARKER, to_json(records))
    flat = [
        record["factors"] | {k: v for k, v in record.items() if not isinstance(v, dict | list)} for record in records
    ]
    write_whole(out / "comparison.csv", to_csv(flat))
    for name, table in (("scores", score_table(records)), ("wilcoxon", wilcoxon_table(records))):
        for suffix in WRITERS if len(table.data) else ():
            write_table(table, out / f"{name}{suffix}")
    write_grid_page(out, records, [cell.name for cell in cells])
