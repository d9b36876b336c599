"""Humdrum **kern, by way of music21 and MusicXML."""

from dataclasses import replace

from ..errors import ReadError
from ..melody import Melody
from .files import MEGABYTE, check_size, decode_text
from .musicxml import parse_musicxml

MAX_KERN_BYTES = 2 * MEGABYTE


def parse_kern(data: bytes, track: str | int | None = None) -> Melody:
    from music21 import converter
    from music21.musicxml.m21ToXml import GeneralObjectExporter

    check_size(len(data), MAX_KERN_BYTES)
    text = decode_text(data)
    if "**kern" not in text:
        raise ReadError("not a Humdrum file (no **kern spine)")
    try:
        score = converter.parseData(text, format="humdrum")
        # music21 fills a short first bar out with rests unless it is marked as a pickup.
        for part in score.getElementsByClass("Part"):
            for measure in list(part.getElementsByClass("Measure"))[:-1]:
                measure.padAsAnacrusis()
        xml = GeneralObjectExporter(score).parse()
    except Exception as error:  # music21 raises many kinds
        raise ReadError(f"music21 cannot read it ({error})") from error
    return replace(parse_musicxml(xml, track), title=(score.metadata and score.metadata.title) or "")
