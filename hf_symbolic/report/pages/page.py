"""One HTML file with everything in it: a verdict, then sections. Whatever text is given stays text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from ...errors import UserError
from ...files import write_whole
from ..plots.panels import Panel, to_inline_svg
from ..score_view import SCORE_HEAD
from ..tables.table import NO_VALUE, Table
from ..templating import render_html
from ..text.glossary import explained

EVALUATION = "hf_symbolic evaluate"
_HEAD_BYTES = 1024

Place = tuple[int, int]  # a table's row and column


class Tone(Enum):
    """The value is what the page prints beside a point."""

    GOOD = "Good"
    SHORT = "Falls short"
    CLEAR = "Significant"
    UNCLEAR = "Not settled"
    NEUTRAL = "Note"


class Point(NamedTuple):
    """One statement of a verdict, and the figures behind it."""

    tone: Tone
    claim: str
    evidence: str


class Verdict(NamedTuple):
    headline: str
    points: Sequence[Point]


@dataclass(frozen=True)
class PageTable:
    """A table whose first column names its rows."""

    table: Table
    terms: Mapping[str, str]  # explained under it
    best: frozenset[Place] = frozenset()
    links: Mapping[int, str] = field(default_factory=dict)  # from the names of some rows
    arrows: Mapping[str, str] = field(default_factory=dict)  # which way is better, under some headings


class Plots(NamedTuple):
    title: str
    caption: str
    panels: Sequence[Panel]
    terms: Mapping[str, str] = {}


@dataclass(frozen=True)
class Section:
    """Its parts are shown in this order. `scores` is HTML from `score_view`."""

    title: str
    is_folded: bool = True
    note: str = ""
    points: Sequence[Point] = ()
    sentences: Sequence[str] = ()
    terms: Mapping[str, str] = field(default_factory=dict)  # those in the sentences
    scores: str = ""
    tables: Sequence[PageTable] = ()
    plots: Sequence[Plots] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.points or self.sentences or self.scores or self.tables or self.plots)


def page_table(table: Table, deviation_over: str = "melodies") -> PageTable:
    """The table without its empty columns, and with its terms explained."""
    columns = [column for column in zip(table.header, *table.rows, strict=True) if set(column[1:]) != {NO_VALUE}]
    header, *rows = map(list, zip(*columns, strict=True))
    terms = explained(*header[1:])
    if any("±" in cell for row in rows for cell in row[1:]):
        terms["±"] = f"The mean, then the standard deviation over {deviation_over}."
    return PageTable(Table(table.title, header, rows), terms)


def write_page(
    file: Path, title: str, verdict: Verdict, sections: Sequence[Section], generator: str = "hf_symbolic"
) -> None:
    page = render_html(
        "page.html",
        title=title,
        verdict=verdict,
        sections=[section for section in sections if not section.is_empty],
        generator=generator,
        score_head=SCORE_HEAD,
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
