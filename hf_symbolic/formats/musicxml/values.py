"""Numbers, pitches and note values in MusicXML elements, and adding an element."""

import math
from functools import lru_cache
from xml.etree.ElementTree import Element, SubElement

from ...errors import ReadError
from ...key import NATURAL_PITCH_CLASSES, OCTAVE
from ...melody import QUARTER

WHOLE = 4 * QUARTER
_TYPES = ("breve", "whole", "half", "quarter", "eighth", "16th", "32nd", "64th", "128th", "256th", "512th", "1024th")
TYPE_TICKS = {name: 2 * WHOLE / 2**halvings for halvings, name in enumerate(_TYPES)}


@lru_cache(maxsize=1024)
def number(text: str | None, what: str) -> float:
    try:
        value = float(text or "")
    except ValueError:
        value = math.nan
    if not abs(value) < 1e9:
        raise ReadError(f"<{what}> holds {(text or '')[:20]!r} in place of a number")
    return value


def read_pitch(pitch: Element) -> tuple[str, int, int]:
    """The letter, the pitch of its white key, and the semitones added to that."""
    step = pitch.findtext("step", "").strip().upper()
    if step not in NATURAL_PITCH_CLASSES:
        raise ReadError(f"<step> holds {step[:20]!r} in place of a letter from A to G")
    natural = NATURAL_PITCH_CLASSES[step] + OCTAVE * (int(number(pitch.findtext("octave"), "octave")) + 1)
    alter = pitch.findtext("alter")
    return step, natural, round(number(alter, "alter")) if alter else 0


def add(parent: Element, tag: str, text: object = None, **attributes: str) -> Element:
    child = SubElement(parent, tag, attributes)
    if text is not None:
        child.text = str(text)
    return child
