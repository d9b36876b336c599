"""The report of a grid of runs."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from ...errors import ReadError
from ...formats import read
from ..plots import paired_panel
from ..tables.grid import COLUMNS, REPEATS, TESTED, Record, by_level, score_table, varied_factors, wilcoxon_table
from ..tables.table import Table, count_of, number
from ..text.glossary import explained
from ..text.grid_verdict import grid_verdict, setting_name
from ..text.ranking import DIRECTIONS, ranked_table
from .listening import Tunes, tunes_section
from .page import PageTable, Plots, Section, page_table, write_page

_RUNS_HEARD, _RUNS_UNFOLDED = 24, 18
# Each baseline stands beside the score that it is a baseline for.
_SCORES = {
    "two_sample": COLUMNS["two_sample"],
    "two_sample_floor": ("floor", 3),
    "bits_per_note": COLUMNS["bits_per_note"],
    "ngram_bits_per_note": ("n-gram", 3),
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
        sections = [
            Section("Scores", is_folded=False, tables=[_means(scored, _SCORES)]),
            Section("Each run", is_folded=len(finished) > _RUNS_UNFOLDED, tables=[_run_table(out, finished)]),
            Section("Plots", plots=[plots for factor in varied_factors(scored) for plots in _plots(scored, factor)]),
            Section("Tests of significance", tables=[page_table(_one_name(tests, 3))] if tests.rows else []),
            Section("Length, validity and time", tables=[_means(scored, _COSTS)]),
            tunes_section("First sample of each run", _first_samples(out, list(finished)), _RUNS_HEARD),
        ]
    if failed:
        table = page_table(Table("Failed runs", ["run", "error"], failed))
        sections.insert(0, Section("Failed runs", is_folded=bool(finished), tables=[table]))
    write_page(out / "report.html", f"Comparison of {count_of(len(runs), 'run')}", grid_verdict(records), sections)


def _means(records: Sequence[Record], columns: Mapping[str, tuple[str, int]]) -> PageTable:
    """A row for each setting, named by the factors that vary."""
    factors = records[0]["factors"]
    shown = varied_factors(records) or [name for name in factors if name not in REPEATS]
    pooled = []
    for record in records:
        repeats = {name: level for name, level in record["factors"].items() if name in REPEATS}
        name = setting_name(record, shown) or "all"
        pooled.append(record | {"factors": {" · ".join(shown) or "setting": name} | repeats})
    table = score_table(pooled, columns)
    # The number of runs goes last, to leave room for the scores on a phone.
    header, *rows = ([name, *scores, runs] for name, runs, *scores in (table.header, *table.rows))
    repeat = "folds" if "fold" in factors else "seeds"
    return ranked_table(Table(f"Means over {repeat}", header, rows), repeat)


def _one_name(table: Table, columns: int) -> Table:
    header, *rows = ([" · ".join(row[:columns]), *row[columns:]] for row in (table.header, *table.rows))
    return Table(table.title, header, rows)


def _run_table(out: Path, runs: Mapping[str, Record]) -> PageTable:
    rows = [
        [folder, *(number(record.get(name), digits) for name, (_, digits) in _SCORES.items())]
        for folder, record in runs.items()
    ]
    table = page_table(Table("Each run", ["run", *(label for label, _ in _SCORES.values())], rows))
    links = {}
    for row, folder in enumerate(runs):
        file = "report.html" if (out / folder / "report.html").is_file() else "results.json"
        links[row] = quote(f"./{folder}/{file}")
    return replace(table, links=links, arrows=DIRECTIONS, terms={})  # the table above explains the same columns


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
