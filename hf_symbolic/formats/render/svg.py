"""Sheet music as one SVG picture, engraved by verovio."""

import re
import textwrap
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from typing import Any

from ...melody import Melody
from ...notation.layout import notate
from ...notation.sheet import Sheet
from ...page import PART_ORDER
from ..musicxml.writer import sheet_to_musicxml
from ..score.directions import printable

_OPTIONS = {
    "adjustPageHeight": True,
    "breaks": "line",
    "footer": "none",
    "header": "none",
    "lyricWordSpace": 2,
    "minLastJustification": 0.4,
    "pageHeight": 60_000,  # the most that verovio allows, in tenths of a millimetre
    "pageWidth": 2300,
    "scale": 40,
    "spacingSystem": 6,
    "xmlIdChecksum": True,  # the same melody gives the same text
}
_PAGE_SIZE = re.compile(r'<svg width="(\d+)px" height="(\d+)px"')
_DEGREE = re.compile(r"<degree .*?</degree>", re.DOTALL)
_QUALITY = re.compile(r'<kind text="[^"]*"')
_LONG_PART_NAME = re.compile(r"<rehearsal>([^<]{5,})</rehearsal>")
_MUSIC_SIGNS = str.maketrans("b#", "♭♯")
_STEPS_PER_QUARTER = 4  # played timing is shown to the nearest sixteenth, or finer if that would lose notes
_FINEST_STEPS_PER_QUARTER = 32
# The header fields that are printed over the music, on the right, and in small type under it.
CREDITS = ("composer", "lyricist", "arranger", "translator", "origin")
FOOTNOTES = ("notes", "rights")
_WIDTH, _MARGIN = 920, 20  # in pixels
_LETTER_WIDTH, _LINE_HEIGHT = 0.5, 1.3  # in font sizes


def new_toolkit() -> Any:
    """A verovio toolkit with the options of `to_svg`."""
    import verovio

    verovio.enableLog(verovio.LOG_OFF)
    # verovio knows where its fonts are only in the thread that imported it.
    verovio.setDefaultResourcePath(str(files(verovio) / "data"))
    toolkit = verovio.toolkit()
    toolkit.setOptions(_OPTIONS)
    return toolkit


def to_svg(melody: Melody) -> str:
    page, picture = melody.written, _Picture()
    picture.add_text([melody.title] if melody.title else [], size=24, anchor="middle")
    picture.add_text(page.texts("subtitle"), size=17, anchor="middle")
    picture.add_text(dict.fromkeys(text for name in CREDITS for text in page.texts(name)), size=14, anchor="end")
    picture.add_text((f"Play {order}" for order in page.texts(PART_ORDER)), size=14)
    toolkit = new_toolkit()
    toolkit.loadData(engraver_xml_of(legible_sheet(melody)[1]))
    for number in range(1, toolkit.getPageCount() + 1):
        picture.add_drawing(toolkit.renderToSVG(number))
    picture.add_text(page.texts("words"), size=15)
    picture.add_text((text for name in FOOTNOTES for text in page.texts(name)), size=12)
    return picture.svg()


class _Picture:
    """Text and drawings, each under the last."""

    def __init__(self) -> None:
        self.elements: list[str] = []
        self.height = _MARGIN // 2

    def add_drawing(self, svg: str) -> None:
        self.elements.append(f'<g transform="translate(0 {self.height})">{svg}</g>')
        self.height += int(_PAGE_SIZE.findall(svg)[0][1])

    def add_text(self, texts: Iterable[str], size: int, anchor: str = "start") -> None:
        x = {"start": _MARGIN, "middle": _WIDTH // 2, "end": _WIDTH - _MARGIN}[anchor]
        letters = int((_WIDTH - 2 * _MARGIN) / (_LETTER_WIDTH * size))
        paragraphs = [printable(line) for text in texts for line in text.splitlines() or [""]]
        for line in [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, letters) or [""]]:
            self.height += round(_LINE_HEIGHT * size)
            style = f'font-family="Times, serif" font-size="{size}" text-anchor="{anchor}"'
            self.elements.append(f'<text x="{x}" y="{self.height}" {style}>{escape(line)}</text>')

    def svg(self) -> str:
        height = self.height + _MARGIN // 2
        size = f'width="{_WIDTH}" height="{height}"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {height}">'
        return f'{opening}<rect {size} fill="white"/>{"".join(self.elements)}</svg>\n'


def engraver_xml_of(sheet: Sheet) -> str:
    """MusicXML as verovio needs it.

    It would print a chord's hidden degrees, and b and # as letters, and centre a long part name off the page.
    """
    xml = _LONG_PART_NAME.sub(r'<words font-weight="bold">\1</words>', sheet_to_musicxml(sheet))
    if not any(bar.chords for bar in sheet.bars):
        return xml
    return _QUALITY.sub(lambda text: text[0].translate(_MUSIC_SIGNS), _DEGREE.sub("", xml))


def legible_sheet(melody: Melody) -> tuple[Melody, Sheet]:
    """The melody, on a grid if some of its lengths have no note value, and its sheet."""
    sheet = notate(melody)
    # A rare tuplet is no reason to round a writer's other notes.
    if not melody.written.bars and not all(symbol.is_exact for bar in sheet.bars for symbol in bar.symbols):
        steps = _STEPS_PER_QUARTER
        while steps < _FINEST_STEPS_PER_QUARTER and melody.quantize(steps).dropped:
            steps *= 2
        melody = melody.quantize(steps).melody
        sheet = notate(melody)
    return melody, sheet
