"""A tune engraved so that its bars can be clicked, each with its printed number."""

import re
from typing import NamedTuple
from xml.etree import ElementTree

from ...formats.render.svg import engraver_xml_of, legible_sheet, new_toolkit
from ...melody import Melody

# Sizes are in tenths of a millimetre. The margin and the gap between lines leave room for the numbers.
_BARE = {"header": "none", "pageMarginTop": 10, "pageMarginBottom": 90, "pageMarginLeft": 10, "pageMarginRight": 10}
_BARE |= {"spacingSystem": 11, "svgRemoveXlink": True, "smuflTextFont": "none"}
_LAYOUTS = {"wide": {"breaks": "line", "pageWidth": 2200}, "narrow": {"breaks": "auto", "pageWidth": 1000}}
_BARE |= {"measureMinWidth": 17}  # room for a finger
_GLYPHS = re.compile(r"<defs>.*?</defs>", re.DOTALL)
_DRAWING = re.compile(r'<svg class="definition-scale"[^>]* viewBox="([^"]*)">(.*?)</svg>', re.DOTALL)
_STAFF_LINES = 5


class BarBox(NamedTuple):
    """Where a bar's staff is. The upbeat after a repeat sign has the number of the bar that it completes."""

    left: int
    right: int
    top: int
    bottom: int
    number: int


class Drawing(NamedTuple):
    layout: str
    view_box: str
    svg: str
    margins: str  # the transform that the boxes lie within
    boxes: list[BarBox]


def numbered_drawings(tune: Melody) -> list[Drawing]:
    _, sheet = legible_sheet(tune)
    xml = engraver_xml_of(sheet)
    drawings = []
    for layout, options in _LAYOUTS.items():
        toolkit = new_toolkit()
        toolkit.setOptions(_BARE | options)
        toolkit.loadData(xml)
        numbers = (bar.number for bar in sheet.bars)
        for page_number in range(1, toolkit.getPageCount() + 1):
            page = toolkit.renderToSVG(page_number)
            view_box, music = _DRAWING.findall(page)[0]
            root = ElementTree.fromstring(music)
            staves = root.iterfind(".//g[@class='measure']/g[@class='staff']")
            boxes = [_box(staff, next(numbers)) for staff in staves]
            svg = _with_own_ids("".join(_GLYPHS.findall(page)) + music, f"{layout}{page_number}")
            drawings.append(Drawing(layout, view_box, svg, root.get("transform", ""), boxes))
    return drawings


def _with_own_ids(svg: str, prefix: str) -> str:
    """A browser draws nothing for a glyph that it finds first in a hidden drawing."""
    return svg.replace(' id="', f' id="{prefix}-').replace('href="#', f'href="#{prefix}-')


def _box(staff: ElementTree.Element, number: int) -> BarBox:
    lines = [list(map(int, re.findall(r"-?\d+", line.get("d", "")))) for line in staff.findall("path")[:_STAFF_LINES]]
    left, top, right, _ = lines[0]
    return BarBox(left, right, top, lines[-1][1], number)
