"""A melody engraved for a page: small SVG at two widths, and which note heads belong to each note."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..formats.render.svg import engraver_xml_of, legible_sheet, new_toolkit
from ..melody import Melody
from ..notation.sheet import Sheet, Symbol

# The card's caption has the title and the tempo. Sizes are in tenths of a millimetre.
_BARE = {
    "header": "none",
    "pageMarginTop": 10,
    "pageMarginBottom": 10,
    "pageMarginLeft": 30,
    "pageMarginRight": 10,
    "smuflTextFont": "none",
    "svgFormatRaw": True,
    "svgRemoveXlink": True,
}
_WIDE = {"breaks": "line", "pageWidth": 2200, "spacingLinear": 0.25}
_NARROW = {"breaks": "auto", "pageWidth": 1050, "spacingLinear": 0.21}

_GLYPH = re.compile(r'<g id="(E[0-9A-F]{3})-\w+">(.*?)</g>')
_DRAWING = re.compile(r'<svg class="definition-scale"[^>]* (viewBox="[^"]*")>(.*?)</svg>', re.DOTALL)
_LINE = re.compile(r'd="M(-?\d+) (-?\d+) L(-?\d+) (-?\d+)"')
# verovio takes the accidentals of chord symbols from its own font, which would be too large to embed.
_IN_MUSIC_FONT = re.compile(r'<tspan font-family="Leipzig"[^>]*>')
_ACCIDENTALS = str.maketrans({"\uea63": "♭♭", "\uea64": "♭", "\uea65": "♮", "\uea66": "♯", "\uea67": "♯♯"})
_SHORTENINGS = [
    (re.compile(r'<g [^>]*placeholder[^>]*>(?:<ellipse[^>]*>)*</g>| id="\w+"'), ""),
    (re.compile(r'<g class="(?:notehead|flag)">(<use[^>]*>)</g>|<g class="stem">(<path[^>]*>)</g>'), r"\1\2"),
    (re.compile(r'<g class="[^"]*"/>'), ""),
    (re.compile(r'href="#(E[0-9A-F]{3})-\w+"'), r'href="#hfs-\1"'),
    (re.compile(r'class="(note|ending|mNum|harm)"'), r'class="hfs-\1"'),
    (re.compile(r' class="(?!hfs-)[^"]*"'), ""),
]


class Engraving(NamedTuple):
    """`wide` and `narrow` draw the same note heads in the same order, and need the shapes in `glyphs`."""

    wide: str
    narrow: str
    glyphs: dict[str, str]
    heads: list[list[int]]  # for each note of the melody; a tied note has several


def engrave(melody: Melody) -> Engraving:
    shown, sheet = legible_sheet(replace(melody, tempo=None))
    toolkit = new_toolkit()
    toolkit.setOptions(_BARE | _WIDE)
    toolkit.loadData(engraver_xml_of(sheet))
    wide = _pages(toolkit)
    toolkit.setOptions(_NARROW)
    toolkit.redoLayout()
    narrow = _pages(toolkit)
    glyphs = {f"hfs-{code}": shape for page in wide + narrow for code, shape in _GLYPH.findall(page)}

    # Played timing is shown on a grid, where two notes may have to share a head.
    nearest = np.searchsorted((shown.onsets[:-1] + shown.onsets[1:]) / 2, melody.onsets)
    heads = heads_as_played(sheet)
    return Engraving(_shortened(wide), _shortened(narrow), glyphs, [heads[note] for note in nearest])


def _pages(toolkit: Any) -> list[str]:
    return [toolkit.renderToSVG(number) for number in range(1, toolkit.getPageCount() + 1)]


def _shortened(pages: list[str]) -> str:
    """The drawings alone, without the ids, styles and glyph shapes that make up most of verovio's text."""
    drawings = [found for page in pages for found in _DRAWING.findall(page)]
    svg = "".join(f"<svg {view_box}>{drawing}</svg>" for view_box, drawing in drawings)
    for pattern, replacement in _SHORTENINGS:
        svg = pattern.sub(replacement, svg)
    svg, accidentals = _IN_MUSIC_FONT.subn('<tspan font-size="405px">', svg)
    if accidentals:
        svg = svg.translate(_ACCIDENTALS)
    return _LINE.sub(_relative_line, svg)


def _relative_line(line: re.Match[str]) -> str:
    """Stems and staff lines then repeat the same few lengths, which compress well."""
    x, y, to_x, to_y = map(int, line.groups())
    return f'd="M{x} {y}l{to_x - x} {to_y - y}"'


def heads_as_played(sheet: Sheet) -> list[list[int]]:
    """For each note in playing order, its heads, numbered in the order in which they are written.

    >>> from hf_symbolic.notation.layout import notate
    >>> notes = [[4 * bar, 4, pitch] for bar, pitch in enumerate([62, 66, 69, 62] * 2)]
    >>> heads_as_played(notate(Melody.from_dict({"notes": notes})))
    [[0], [1], [2], [3], [0], [1], [2], [3]]
    """
    notes: list[list[int]] = []
    for head, symbol in _unfolded(sheet):
        if symbol.ends_tie and notes:
            notes[-1].append(head)
        else:
            notes.append([head])
    return notes


def _unfolded(sheet: Sheet) -> Iterator[tuple[int, Symbol]]:
    """Each head and its number, with repeats written out."""
    written = 0
    to_repeat: list[tuple[int, Symbol]] = []
    is_in_first_ending = False
    for bar in sheet.bars:
        heads = list(enumerate((symbol for symbol in bar.symbols if symbol.pitch), written))
        written += len(heads)
        yield from heads
        if bar.starts_repeat:
            to_repeat = []
        if bar.starts_ending == 1:
            is_in_first_ending = True
        if not is_in_first_ending:
            to_repeat += heads
        if bar.ends_repeat:
            yield from to_repeat
            is_in_first_ending = False
