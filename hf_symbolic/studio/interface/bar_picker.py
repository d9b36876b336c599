"""A tune engraved with the numbers that rewriting uses. They count bars as played, so a repeated bar has several."""

import re
from bisect import bisect_right
from dataclasses import replace
from typing import NamedTuple
from xml.etree import ElementTree

from ...formats.render.svg import legible, new_toolkit, to_engraver_xml
from ...melody import Melody
from ...notation.layout import notate
from ...notation.parts import first_bar_number
from ...notation.sheet import Sheet

# Sizes are in tenths of a millimetre. The margin and the gap between lines leave room for the numbers.
_BARE = {"header": "none", "pageMarginTop": 10, "pageMarginBottom": 90, "pageMarginLeft": 10, "pageMarginRight": 10}
_BARE |= {"spacingSystem": 11, "svgRemoveXlink": True, "smuflTextFont": "none"}
_LAYOUTS = {"wide": {"breaks": "line", "pageWidth": 2200}, "narrow": {"breaks": "auto", "pageWidth": 1050}}
_GLYPHS = re.compile(r"<defs>.*?</defs>", re.DOTALL)
_DRAWING = re.compile(r'<svg class="definition-scale"[^>]* viewBox="([^"]*)">(.*?)</svg>', re.DOTALL)
_STAFF_LINES = 5


class Place(NamedTuple):
    """Where a written bar's staff is, and the bar's number each time that it is played."""

    left: int
    right: int
    top: int
    bottom: int
    numbers: list[int]


class Drawing(NamedTuple):
    layout: str
    view_box: str
    svg: str
    margins: str  # the transform that the places lie within
    places: list[Place]


def numbered_drawings(tune: Melody) -> list[Drawing]:
    shown = replace(legible(tune).without_chords(), title="", kind=None, tempo=None)
    numbers = numbers_as_played(notate(shown), tune)
    drawings = []
    for layout, options in _LAYOUTS.items():
        toolkit = new_toolkit()
        toolkit.setOptions(_BARE | options)
        toolkit.loadData(to_engraver_xml(shown))
        unplaced = iter(numbers)
        for page_number in range(1, toolkit.getPageCount() + 1):
            page = toolkit.renderToSVG(page_number)
            view_box, music = _DRAWING.findall(page)[0]
            root = ElementTree.fromstring(music)
            staves = root.iterfind(".//g[@class='measure']/g[@class='staff']")
            places = [_place(staff, next(unplaced)) for staff in staves]
            svg = _with_own_ids("".join(_GLYPHS.findall(page)) + music, f"{layout}{page_number}")
            drawings.append(Drawing(layout, view_box, svg, root.get("transform", ""), places))
    return drawings


def _with_own_ids(svg: str, prefix: str) -> str:
    """A browser draws nothing for a glyph that it finds first in a hidden drawing."""
    return svg.replace(' id="', f' id="{prefix}-').replace('href="#', f'href="#{prefix}-')


def _place(staff: ElementTree.Element, numbers: list[int]) -> Place:
    lines = [list(map(int, re.findall(r"-?\d+", line.get("d", "")))) for line in staff.findall("path")[:_STAFF_LINES]]
    left, top, right, _ = lines[0]
    return Place(left, right, top, lines[-1][1], numbers)


def numbers_as_played(sheet: Sheet, tune: Melody) -> list[list[int]]:
    """For each written bar, the bars of the tune that it stands for.

    >>> tune = Melody.from_dict({"notes": [[4 * bar, 4, pitch] for bar, pitch in enumerate([62, 66, 69, 62] * 2)]})
    >>> numbers_as_played(notate(tune), tune)
    [[1, 5], [2, 6], [3, 7], [4, 8]]
    """
    starts = [[bar.start] for bar in sheet.bars]
    repeated: list[int] = []
    is_in_first_ending = False
    for index, bar in enumerate(sheet.bars):
        if bar.starts_repeat:
            repeated = []
        is_in_first_ending = is_in_first_ending or bar.starts_ending == 1
        if not is_in_first_ending:
            repeated.append(index)
        if bar.ends_repeat:
            length = bar.start + bar.ticks - sheet.bars[repeated[0]].start
            for again in repeated:
                starts[again].append(sheet.bars[again].start + length)
            is_in_first_ending = False
    lines, first = tune.bar_lines.tolist()[:-1], first_bar_number(tune)
    return [[bisect_right(lines, tick) - 1 + first for tick in ticks] for ticks in starts]
