"""The report of a grid of runs."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from ...errors import ReadError
from ...formats import read
from ..plots import paired_panel
from ..tables.grid import (
    COLUMNS,
    TESTED,
    Record,
    by_level,
    repeated_over,
    score_table,
    settings_of,
    varied_factors,
    wilcoxon_table,
)
from ..tables.table import Table, count_of
from ..text.glossary import DIRECTIONS, explained
from ..text.ranking import grid_verdict
from .listening import Tunes, tunes_section
from .page import PageSection, PageTable, Plots, page_table, write_page

_RUNS_HEARD, _RUNS_UNFOLDED = 24, 18
# Each baseline stands beside the score that it is a baseline for.
_SCORES = {
    "bits_per_note": COLUMNS["bits_per_note"],
    "ngram_bits_per_note": ("n-gram", 3),
    "two_sample": COLUMNS["two_sample"],
    "two_sample_floor": ("floor", 3),
} | {name: COLUMNS[name] for name in TESTED}
_COSTS = {name: column for name, column in COLUMNS.items() if name not in _SCORES}


def write_grid_page(out: Path, records: Sequence[Record], folders: Sequence[str]) -> None:
    runs = dict(zip(folders, records, strict=True))
    finished = {folder: record for folder, record in runs.items() if "error" not in record}
    failed = [[folder, record["error"]] for folder, record in runs.items() if "error" in record]
    sections = []
    if finished:
        scored = list(finished.values())
        tests = wilcoxon_table(scored)
        plots = [plots for factor in varied_factors(scored) for plots in _plots(scored, factor)]
        sections = [
            PageSection("Scores", is_folded=False, tables=[_means(scored, _SCORES)]),
            PageSection("Each run", is_folded=len(finished) > _RUNS_UNFOLDED, tables=[_run_table(out, finished)]),
            PageSection("Plots", plots=plots),
            PageSection("Tests of significance", tables=[page_table(_joined(tests, 3))] if len(tests.data) else []),
            PageSection("Length, validity and time", tables=[_means(scored, _COSTS)]),
            tunes_section("First sample of each run", _first_samples(out, list(finished)), _RUNS_HEARD),
        ]
    if failed:
        table = page_table(Table.of("Failed runs", ["run", "error"], failed))
        sections.insert(0, PageSection("Failed runs", is_folded=bool(finished), tables=[table]))
    write_page(out / "report.html", f"Comparison of {count_of(len(runs), 'run')}", grid_verdict(records), sections)


def _means(records: Sequence[Record], columns: Mapping[str, tuple[str, int]]) -> PageTable:
    """A row for each setting, named by the factors that vary."""
    table, repeats = score_table(records, columns), f"{repeated_over(records)}s"
    # The number of runs goes last, to leave room for the scores on a phone.
    data = table.data.drop(columns="runs").assign(runs=table.data["runs"])
    if varied := varied_factors(records):
        data = data.drop(columns=[name for name in settings_of(records) if name not in varied])
    named = _joined(Table(f"Means over {repeats}", data, table.formats), len(varied or settings_of(records)) or 1)
    return page_table(named, repeats, is_ranked=True)


def _joined(table: Table, count: int) -> Table:
    """With its first columns as one, which stays in view as the table scrolls."""
    data, names = table.data.iloc[:, count:].copy(), table.data.iloc[:, :count]
    data.insert(0, " · ".join(names), names.agg(" · ".join, axis="columns"))
    return table._replace(data=data)


def _run_table(out: Path, runs: Mapping[str, Record]) -> PageTable:
    rows = [[folder, *map(record.get, _SCORES)] for folder, record in runs.items()]
    table = Table.of("Each run", ["run", *(heading for heading, _ in _SCORES.values())], rows)
    files = {folder: "report.html" if (out / folder / "report.html").is_file() else "results.json" for folder in runs}
    links = [quote(f"./{folder}/{file}") for folder, file in files.items()]
    return PageTable(table.without_empty_columns(), links=links)  # the table above explains the same columns


def _plots(records: Sequence[Record], factor: str) -> list[Plots]:
    scores = {COLUMNS[name][0]: levels for name in TESTED if (levels := by_level(records, factor, name))}
    panels = [
        paired_panel(f"{measure[0].upper()}{measure[1:]} ({DIRECTIONS[measure]})", measure, levels)
        for measure, levels in scores.items()
    ]
    dot = "a fold" if "fold" in records[0]["factors"] else "a run"
    caption = f"A dot is {dot}, and a line joins those that differ only in {factor}. A box spans the middle half."
    return [Plots(f"By {factor}", caption, panels, explained(*scores))] if panels else []


def _first_samples(out: Path, folders: Sequence[str]) -> Tunes:
    melodies, names = [], []
    for folder in folders:
        for file in sorted((out / folder / "samples").glob("*.mid"))[:1]:
            with contextlib.suppress(ReadError):  # it may be empty
                melodies.append(read(file)[0].titled(folder))
                names.append(f"{folder}/samples/{file.name}")
    return Tunes(melodies, names)
