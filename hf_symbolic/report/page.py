"""One HTML file with everything in it. Whatever text is given stays text."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ..errors import UserError
from ..files import write_whole
from ..formats.piano_roll import to_png
from ..measures.results import Comparison
from ..melody import QUARTER, Melody
from ..training.results import RunResults
from .findings import findings
from .plots import distance_densities, value_densities
from .result_tables import measure_tables, run_table, systems_table
from .tables import Table

_BARS_PER_ROLL = 48
_EVALUATION = "hf_symbolic evaluate"
_HEAD_BYTES = 1024


class Plot(NamedTuple):
    title: str
    caption: str
    figure: Figure


def write_page(
    file: Path,
    title: str,
    summary: Sequence[str],
    tables: Sequence[Table],
    plots: Sequence[Plot],
    melodies: Mapping[str, Sequence[Melody]],
    rolls_per_set: int = 6,
    generator: str = "hf_symbolic",
) -> None:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    images = [(plot.title, plot.caption, base64.b64encode(to_png(plot.figure)).decode()) for plot in plots]
    rolls = {name: [_roll(melody) for melody in group[:rolls_per_set]] for name, group in melodies.items()}
    page = templates.get_template("page.html").render(
        title=title, summary=summary, tables=tables, images=images, rolls=rolls, generator=generator
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, page)


def write_evaluation_page(
    file: Path,
    title: str,
    comparison: Comparison,
    generated: Sequence[Melody],
    reference: Sequence[Melody],
    run: RunResults | None = None,
    plots: Sequence[Plot] = (),
) -> None:
    if comparison.has_enough:
        shaded = "The shaded area is the OA, which is given in each title."
        distances = f"Distances among the generated melodies, and from them to the real ones. {shaded}"
        plots = [
            Plot("Generated against real", shaded, value_densities(generated, reference)),
            Plot("Distances", distances, distance_densities(generated, reference, comparison.bars)),
            *plots,
        ]
    tables = measure_tables(comparison)
    if run:
        tables.append(run_table(run))
    if unreadable := comparison.generated.unreadable + comparison.reference.unreadable:
        tables.append(Table("Unreadable", ["file and reason"], [[reason] for reason in unreadable]))
    melodies = {"Generated melodies": generated, "Real melodies": reference}
    generator = "hf_symbolic train" if run else _EVALUATION
    write_page(file, title, findings(comparison, run), tables, plots, melodies, generator=generator)


def write_systems_page(
    file: Path,
    title: str,
    comparisons: Mapping[str, Comparison],
    generated: Mapping[str, Sequence[Melody]],
    reference: Sequence[Melody],
) -> None:
    summary, tables = [], [systems_table(comparisons)]
    for name, comparison in comparisons.items():
        summary += [f"{name}: {line}" for line in findings(comparison)]
        tables += [table._replace(title=f"{name}: {table.title}") for table in measure_tables(comparison)]
    melodies = {f"Melodies of {name}": group for name, group in generated.items()} | {"Real melodies": reference}
    write_page(file, title, summary, tables, [], melodies, generator=_EVALUATION)


def check_replaceable(file: Path) -> None:
    """An evaluation's page may replace only an earlier evaluation's."""
    if file.is_dir():
        raise UserError(f"{file} is a folder: name the page itself, such as {file / 'report.html'}")
    if not file.exists():
        return
    if file.is_file():
        with file.open("rb") as page:
            if f'<meta name="generator" content="{_EVALUATION}">'.encode() in page.read(_HEAD_BYTES):
                return
    raise UserError(f"{file} already exists and is not an earlier evaluation's page, so it is not overwritten")


def _roll(melody: Melody) -> dict[str, Any]:
    shown = melody.cut(0, _BARS_PER_ROLL)
    about = f"{melody.bars} bars of {melody.meter}"
    if shown.bars < melody.bars:
        about += f", the first {_BARS_PER_ROLL} shown"
    bar_lines = (shown.bar_lines / QUARTER).round(3).tolist()
    notes = [[round(value, 3) for value in note] for note in shown.to_dict()["notes"]]
    return {"title": melody.title or "Untitled", "about": about, "music": {"notes": notes, "barLines": bar_lines}}
