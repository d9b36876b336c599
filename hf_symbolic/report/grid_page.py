"""The report of a grid of runs."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from ..errors import ReadError
from ..formats import read
from .grid_tables import COLUMNS, LOWER_IS_BETTER, TESTED, Record, by_level, grid_tables, too_few_note, varied_factors
from .page import Plot, write_page
from .plots import paired_boxes

_RUNS_HEARD = 12


def write_grid_page(out: Path, records: Sequence[Record], folders: Sequence[str]) -> None:
    finished = {folder: record for folder, record in zip(folders, records, strict=True) if "error" not in record}
    summary = [f"{len(finished)} of {len(records)} runs finished. Each has a folder beside this page."]
    summary += too_few_note(records)
    for measure in TESTED:
        scored = {folder: record[measure] for folder, record in finished.items() if record.get(measure) is not None}
        if scored:
            best = (min if measure in LOWER_IS_BETTER else max)(scored, key=scored.__getitem__)
            summary.append(f"Best single run on {COLUMNS[measure][0]}: {best}, with {scored[best]:.3f}.")
    summary.append("The tests are two-sided and uncorrected. With fewer than six pairs, p cannot fall below 0.05.")

    plots = []
    for factor in varied_factors(records) if finished else ():
        scores = {COLUMNS[measure][0]: by_level(records, factor, measure) for measure in TESTED}
        figure = paired_boxes({title: levels for title, levels in scores.items() if levels})
        plots.append(Plot(f"By {factor}", "A line joins runs that differ in nothing else.", figure))
    melodies = []
    for folder in list(finished)[:_RUNS_HEARD]:
        with contextlib.suppress(ReadError):  # a run may have kept no samples, or begun with an empty one
            melodies.append(read(out / folder / "samples" / "000.mid")[0].titled(folder))
    heard = {"Each run's first sample": melodies} if melodies else {}
    write_page(out / "report.html", "Comparison", summary, grid_tables(records), plots, heard, _RUNS_HEARD)
