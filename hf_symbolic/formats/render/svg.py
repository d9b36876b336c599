"""Sheet music as one SVG picture, engraved by verovio."""

import re
from importlib.resources import files
from typing import Any

from ...melody import Melody
from ...notation.layout import notate
from ...notation.sheet import Sheet
from ..musicxml.writer import sheet_to_musicxml

_OPTIONS = {
    "adjustPageHeight": True,
    "breaks": "line",
    "footer": "none",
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
_MUSIC_SIGNS = str.maketrans("b#", "♭♯")
_STEPS_PER_QUARTER = 4  # played timing is shown to the nearest sixteenth, or finer if that would lose notes
_FINEST_STEPS_PER_QUARTER = 32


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
    toolkit = new_toolkit()
    toolkit.loadData(engraver_xml_of(legible_sheet(melody)[1]))
    pages = []
    width = height = 0
    for number in range(1, toolkit.getPageCount() + 1):
        page = toolkit.renderToSVG(number)
        pages.append(f'<g transform="translate(0 {height})">{page}</g>')
        width, page_height = map(int, _PAGE_SIZE.findall(page)[0])
        height += page_height
    size = f'width="{width}" height="{height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}">'
    return f'{opening}<rect {size} fill="white"/>{"".join(pages)}</svg>\n'


def to_engraver_xml(melody: Melody) -> str:
    return engraver_xml_of(notate(melody))


def engraver_xml_of(sheet: Sheet) -> str:
    """MusicXML as verovio needs it. It would print a chord's hidden degrees, and b and # as letters."""
    xml = sheet_to_musicxml(sheet)
    if not any(bar.chords for bar in sheet.bars):
        return xml
    return _QUALITY.sub(lambda text: text[0].translate(_MUSIC_SIGNS), _DEGREE.sub("", xml))


def legible(melody: Melody) -> Melody:
    """The melody, on a grid if some of its lengths have no note value."""
    return legible_sheet(melody)[0]


def legible_sheet(melody: Melody) -> tuple[Melody, Sheet]:
    """The `legible` melody, and its sheet."""
    sheet = notate(melody)
    if all(symbol.is_exact for bar in sheet.bars for symbol in bar.symbols):
        return melody, sheet
    steps = _STEPS_PER_QUARTER
    while steps < _FINEST_STEPS_PER_QUARTER and melody.quantize(steps).dropped:
        steps *= 2
    rounded = melody.quantize(steps).melody
    return rounded, notate(rounded)
