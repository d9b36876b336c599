"""The symbols in a line of ABC music."""

import re
from functools import lru_cache

from ...errors import ReadError
from ...melody import Meter
from . import fields
from .book import DECORATION

_LENGTH = r"(?: *(?:\d+(?: ?/+\d*)?|/+\d*))?"
_PASSES = r"\d+(?:[,-]\d+)*"
_PITCH = r"(?:\^\^?|__?|=)?[A-Ga-g][,']*"
# Whatever this does not match, such as a space, has no effect.
_NAMED_SYMBOL = re.compile(
    rf"""(?P<note>{_PITCH}{_LENGTH})"""
    rf"""|(?P<bar_line>(?:(?::+ ?)?(?:\[\||\|)[|\]]*:*|::+|:\])(?: ?{_PASSES})?)"""
    r"""|(?P<tuplet>\(\d+(?::\d*){0,2})"""
    r"""|(?P<overlay>\(&|&\)|&+)"""
    r"""|(?P<slur>[()])"""
    rf"""|(?P<text>"[^"]*"|{DECORATION}|[H-Wh-w~]|\.(?![-(|]))"""
    r"""|(?P<grace_notes>\{[^{}|]*\})"""
    rf"""|(?P<rest>[zxZX]{_LENGTH})"""
    r"""|(?P<broken>>+|<+)"""
    r"""|(?P<tie>-(?:\d+(?:/+\d*)?|/+\d*)?)"""
    r"""|(?P<field>\[[A-Za-z]:[^][]*\])"""
    rf"""|(?P<ending>\[{_PASSES})"""
    r"""|(?P<open_chord>\[(?!"[^"]*"[^]|]*\|))"""  # not the bracket of an ending in words
    rf"""|(?P<close_chord>\]{_LENGTH})"""
    r"""|(?P<spacer>y\d*)"""
    r"""|(?P<stray>\d+|/|")"""
)
SYMBOL = re.compile(re.sub(r"\?P<\w+>", "?:", _NAMED_SYMBOL.pattern))
GRACE_SYMBOL = re.compile(rf"""{_PITCH}(?:[1-9]\d?)?(?:/[1-9]?)?|[()]|"[^"]*"|{DECORATION}""")
# (3 puts three notes in the time of two, and so on. Other numbers depend on the meter.
_TUPLET_TIMES = {2: 3, 3: 2, 4: 3, 6: 2, 8: 3}


@lru_cache(maxsize=4096)
def kind_of(symbol: str) -> str | None:
    """The name of a symbol's group in the pattern, such as "note" or "bar_line"."""
    match = _NAMED_SYMBOL.match(symbol)
    return match and match.lastgroup


@lru_cache(maxsize=4096)
def parse_note(text: str) -> tuple[int | None, str, int, float]:
    """The accidental, the letter, the pitch of the plain letter, and the length in unit notes."""
    body = text.lstrip("^_=")
    letter, length = body[0], body[1:].lstrip(",'")
    natural = fields.natural_pitch(body)
    return fields.ACCIDENTALS.get(text[: -len(body)]), letter.upper(), natural, fields.parse_length(length)


def parse_tuplet(text: str, meter: Meter | None) -> tuple[float, int]:
    """What lengths are multiplied by, and for how many notes. `(3:2:4` puts 3 in the time of 2 for the next 4."""
    numbers = [int(digits[:3] or 0) for digits in text[1:].split(":")]
    notes, time, count = [*numbers, 0, 0][:3]  # 0 where left out
    if not notes:
        raise ReadError(f"{text[:20]} is not a tuplet")
    time = time or _TUPLET_TIMES.get(notes, 3 if meter and meter.is_compound else 2)
    return time / notes, count or notes
