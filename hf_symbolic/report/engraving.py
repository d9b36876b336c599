"""A melody engraved for a page: small SVG at two widths, and which note heads belong to each note."""

import re
from dataclasses import replace
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..formats.render.svg import engraver_xml_of, legible_sheet, new_toolkit
from ..key import OCTAVE
from ..melody import Melody
from ..notation.sheet import Sheet
from ..notation.spelling import Spelling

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
_NARROW = {"breaks": "auto", "pageWidth": 1050, "spacingLinear": 0.21, "lyricWordSpace": 2.5}

_GRACE = re.compile(r"<note>(?=\s*<grace)")
_GLYPH = re.compile(r'<g id="(E[0-9A-F]{3})-\w+">(.*?)</g>')
_DRAWING = re.compile(r'<svg class="definition-scale"[^>]* (viewBox="[^"]*")>(.*?)</svg>', re.DOTALL)
_LINE = re.compile(r'd="M(-?\d+) (-?\d+) L(-?\d+) (-?\d+)"')
# verovio takes the signs in chord symbols, tempos and lyrics from its own font, which would be too large to embed.
_IN_MUSIC_FONT = re.compile(r'<tspan font-family="Leipzig"[^>]*>')
_PLAIN_SIGNS = str.maketrans(
    {"\uea63": "♭♭", "\uea64": "♭", "\uea65": "♮", "\uea66": "♯", "\uea67": "♯♯", "\ueca5": "♩", "\ue551": "‿"}
)
_SHORTENINGS = [
    (re.compile(r' id="grace\d+" class="note"'), ""),
    (re.compile(r'<g [^>]*placeholder[^>]*>(?:<ellipse[^>]*>)*</g>| id="\w+"'), ""),
    (re.compile(r'<g class="(?:notehead|flag)">(<use[^>]*>)</g>|<g class="stem">(<path[^>]*>)</g>'), r"\1\2"),
    (re.compile(r'<g class="[^"]*"/>'), ""),
    (re.compile(r'href="#(E[0-9A-F]{3})-\w+"'), r'href="#hfs-\1"'),
    (re.compile(r'class="(note|ending|mNum|harm|staff)"'), r'class="hfs-\1"'),
    (re.compile(r' class="(?!hfs-)[^"]*"'), ""),
]


class WrittenNote(NamedTuple):
    """A note as the sheet has it. Heads are numbered in the order in which they are written, without grace notes."""

    heads: list[int]  # a tied note has several
    name: str
    bar: int  # as printed


class Engraving(NamedTuple):
    """`wide` and `narrow` draw the same note heads in the same order, and need the shapes in `glyphs`."""

    wide: str
    narrow: str
    glyphs: dict[str, str]
    heads: list[list[int]]  # for each note of the melody


def engrave(melody: Melody) -> Engraving:
    shown, sheet = legible_sheet(replace(melody, tempo=None))
    toolkit = new_toolkit()
    toolkit.setOptions(_BARE | _WIDE)
    toolkit.loadData(_GRACE.sub(lambda grace: f'<note id="grace{grace.start()}">', engraver_xml_of(sheet)))
    wide = _pages(toolkit)
    toolkit.setOptions(_NARROW)
    toolkit.redoLayout()
    narrow = _pages(toolkit)
    glyphs = {f"hfs-{code}": shape for page in wide + narrow for code, shape in _GLYPH.findall(page)}
    heads = [note.heads for note in written_notes(melody, shown, sheet)]
    return Engraving(_shortened(wide), _shortened(narrow), glyphs, heads)


def _pages(toolkit: Any) -> list[str]:
    return [toolkit.renderToSVG(number) for number in range(1, toolkit.getPageCount() + 1)]


def _shortened(pages: list[str]) -> str:
    """The drawings alone, without the ids, styles and glyph shapes that make up most of verovio's text."""
    drawings = [found for page in pages for found in _DRAWING.findall(page)]
    svg = "".join(f"<svg {view_box}>{drawing}</svg>" for view_box, drawing in drawings)
    for pattern, replacement in _SHORTENINGS:
        svg = pattern.sub(replacement, svg)
    svg, signs = _IN_MUSIC_FONT.subn('<tspan font-size="405px">', svg)
    if signs:
        svg = svg.translate(_PLAIN_SIGNS)
    return _LINE.sub(_relative_line, svg)


def _relative_line(line: re.Match[str]) -> str:
    """Stems and staff lines then repeat the same few lengths, which compress well."""
    x, y, to_x, to_y = map(int, line.groups())
    return f'd="M{x} {y}l{to_x - x} {to_y - y}"'


def written_notes(melody: Melody, shown: Melody, sheet: Sheet) -> list[WrittenNote]:
    """Where each note of a melody stands on the sheet of `shown`, which is that melody or a rounding of it.

    >>> notes = [[4 * bar, 4, pitch] for bar, pitch in enumerate([62, 66, 69, 62] * 2)]
    >>> tune = Melody.from_dict({"notes": notes})
    >>> written_notes(tune, *legible_sheet(tune))[5]
    WrittenNote(heads=[1], name='F♯4', bar=2)
    """
    played = []
    numbers = count()
    for bar in sheet.bars:
        offset = 0
        for symbol in bar.symbols:
            if symbol.pitch:
                head = WrittenNote([next(numbers)], note_name(symbol.pitch), bar.number)
                played += [(start + offset, head) for start in bar.starts]
            offset += symbol.ticks
    ticks, heads = zip(*sorted(played), strict=True)
    firsts = np.searchsorted(ticks, shown.onsets).clip(max=len(ticks) - 1).tolist()
    notes = [
        heads[first]._replace(heads=[head.heads[0] for head in heads[first : max(stop, first + 1)]])
        for first, stop in pairwise([*firsts, len(ticks)])
    ]
    # Played timing is shown on a grid, where two notes may have to share a head.
    return [notes[index] for index in np.searchsorted((shown.onsets[:-1] + shown.onsets[1:]) / 2, melody.onsets)]


def note_name(note: Spelling) -> str:
    signs = ("♯" if note.accidental > 0 else "♭") * abs(note.accidental)
    return f"{note.letter}{signs}{note.natural // OCTAVE - 1}"
