"""One HTML file with everything in it: a verdict, then sections. Whatever text is given stays text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...errors import UserError
from ...files import write_whole
from ..plots.panels import Panel, to_inline_svg
from ..score_view import SCORE_HEAD
from ..tables.table import Table
from ..templating import render_html
from ..text.glossary import DIRECTIONS, LOWER_IS_BETTER, explained
from ..text.verdict import Point, Verdict

EVALUATION = "hf_symbolic evaluate"
_HEAD_BYTES = 1024


class PageTable(NamedTuple):
    table: Table
    terms: Mapping[str, str] = {}  # explained under it
    best: Mapping[str, Sequence[bool]] = {}  # under some headings, whether each row has the best value
    links: Sequence[str] = ()  # from the name of each row
    is_download: bool = False


class Plots(NamedTuple):
    title: str
    caption: str
    panels: Sequence[Panel]
    terms: Mapping[str, str] = {}


@dataclass(frozen=True)
class PageSection:
    """Its parts are shown in this order. `scores` is HTML from `score_view`."""

    title: str
    is_folded: bool = True
    note: str = ""
    points: Sequence[Point] = ()
    scores: str = ""
    tables: Sequence[PageTable] = ()
    plots: Sequence[Plots] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.points or self.scores or self.tables or self.plots)


def page_table(table: Table, deviation_over: str = "melodies", is_ranked: bool = False) -> PageTable:
    """The table without its empty columns, with its terms explained, and perhaps with its best values marked."""
    table = table.without_empty_columns()
    terms = explained(*table.printed())
    if any(name.endswith(" deviation") for name in table.data):
        terms["±"] = f"The mean, then the standard deviation over {deviation_over}."
    best = {}
    for name, column in table.data.round(3).items():
        if is_ranked and name in DIRECTIONS and column.count() > 1:
            best[name] = (column == (column.min() if name in LOWER_IS_BETTER else column.max())).tolist()
    return PageTable(table, {"★": "The best in its column."} | terms if best else terms, best)


def write_page(
    file: Path, title: str, verdict: Verdict, sections: Sequence[PageSection], generator: str = "hf_symbolic"
) -> None:
    page = render_html(
        "page.html",
        title=title,
        verdict=verdict,
        sections=[section for section in sections if not section.is_empty],
        generator=generator,
        score_head=SCORE_HEAD,
        directions=DIRECTIONS,
        svg_of=to_inline_svg,
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, page)


def check_replaceable(file: Path) -> None:
    """An evaluation's page may replace only an earlier evaluation's."""
    if file.is_dir():
        raise UserError(f"{file} is a folder: name the page itself, such as {file / 'report.html'}")
    if not file.exists():
        return
    if file.is_file():
        with file.open("rb") as page:
            if f'<meta name="generator" content="{EVALUATION}">'.encode() in page.read(_HEAD_BYTES):
                return
    raise UserError(f"{file} already exists and is not an earlier evaluation's page, so it is not overwritten")
