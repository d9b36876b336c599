"""A tunebook as a PDF. verovio engraves each line of music, and Typst sets the lines and the titles on pages."""

import base64
import io
import json
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...melody import Melody
from .svg import CREDITS, FOOTNOTES, engraver_xml_of, legible_sheet, new_toolkit

# Each line of music is a picture of its own, so that a page can end after any.
_OPTIONS: dict[str, Any] = {"systemMaxPerPage": 1, "pageMarginTop": 20, "pageMarginBottom": 10}
_OPTIONS |= {"pageMarginLeft": 15, "pageMarginRight": 15, "smuflTextFont": "none", "fontTextLiberation": False}
_EMBEDDED_FONT = re.compile(r"base64,([^)]*)\)")
_TEXT_FONT = "Liberation Serif"  # it has the widths of Times, by which verovio places text


def to_pdf(melodies: Sequence[Melody]) -> bytes:
    import typst

    toolkit = new_toolkit()
    toolkit.setOptions(_OPTIONS)
    with TemporaryDirectory() as name:
        folder = Path(name)
        for number, font in enumerate(_fonts()):
            (folder / f"{number}.ttf").write_bytes(font)
        tunes = [_text_of(melody) | {"lines": _lines(melody, toolkit)} for melody in melodies]
        # Text goes in as data, so none of it is taken for markup.
        book = {"tunes": json.dumps(tunes), "font": _TEXT_FONT}
        layout = (files(__package__) / "tunebook.typ").read_bytes()
        return typst.compile(layout, font_paths=[name], sys_inputs=book, pdf_tags=False)  # type: ignore[misc]


def _text_of(melody: Melody) -> dict[str, Any]:
    page = melody.written
    return {
        "title": melody.title,
        "subtitles": page.texts("subtitle"),
        "kind": melody.kind or "",
        "credits": [text for name in CREDITS for text in page.texts(name)],
        "verses": page.texts("words"),
        "notes": [text for name in FOOTNOTES for text in page.texts(name)],
    }


def _lines(melody: Melody, toolkit: Any) -> list[str]:
    toolkit.loadData(engraver_xml_of(legible_sheet(melody)[1]))
    pictures = (toolkit.renderToSVG(number + 1) for number in range(toolkit.getPageCount()))
    return [picture.replace('font-family="Times, serif"', f'font-family="{_TEXT_FONT}"') for picture in pictures]


@cache
def _fonts() -> list[bytes]:
    """verovio's fonts for text and for the signs in it, which it ships for browsers, as TrueType."""
    from fontTools.ttLib.woff2 import decompress

    fonts = []
    for family in ("Leipzig", "Liberation"):
        for text in _EMBEDDED_FONT.findall((files("verovio") / "data" / f"{family}.css").read_text()):
            decompress(io.BytesIO(base64.b64decode(text)), font := io.BytesIO())
            fonts.append(font.getvalue())
    return fonts
