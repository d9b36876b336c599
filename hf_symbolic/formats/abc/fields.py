"""The values of ABC's header and inline fields."""

import html
import re
import unicodedata
from fractions import Fraction
from functools import lru_cache

from ...errors import ReadError
from ...key import MODES, Key
from ...melody import Meter
from ..repeats import MAX_PASSES, check_played_length

ACCIDENTALS = {"^^": 2, "^": 1, "=": 0, "_": -1, "__": -2}
# Counted as MIDI pitch // 12: C is middle C, and c the one above.
UPPER_CASE_OCTAVE = 5
LOWER_CASE_OCTAVE = 6
_MODE_NAMES = {mode[:3]: mode for mode in MODES} | {"": "major", "m": "minor", "ion": "major", "aeo": "minor"}
_CLEF = r"(?:treble|bass|alto|tenor|baritone|soprano|mezzo|perc)"
# Combining marks for the standard's backslash mnemonics, as in \'e.
_MARKS = dict(zip("`'^~\"cuvHo", "\u0300\u0301\u0302\u0303\u0308\u0327\u0306\u030c\u030b\u030a", strict=True))
_LIGATURES = {"ss": "ß", "ae": "æ", "AE": "Æ", "oe": "œ", "OE": "Œ", "aa": "å", "AA": "Å", "/o": "ø", "/O": "Ø"}


def parse_text(value: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) == len("u00e9"):
            return chr(int(code[1:], 16))
        if code in _LIGATURES:
            return _LIGATURES[code]
        if code[0] in _MARKS:
            return code[1] + _MARKS[code[0]]
        return code if len(code) == 1 else match[0]

    value = re.sub(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|[\\%&]|.[A-Za-z])", unescape, value)
    return unicodedata.normalize("NFC", re.sub(r"(?<!\\)&#?\w{1,9};", lambda entity: html.unescape(entity[0]), value))


@lru_cache(maxsize=256)
def parse_meter(value: str) -> Meter | None:
    """None is free meter."""
    value = value.replace(" ", "")
    if value.lower() in ("", "none"):
        return None
    if value.upper() in ("C", "C|"):
        return Meter(2, 2) if "|" in value else Meter(4, 4)
    match = re.match(r"\(?(\d{1,3}(?:\+\d{1,3}){0,9})\)?/(\d{1,3})(?!\d)", value)
    if not match:
        raise ReadError(f"M:{value[:20]} is not a meter")
    return Meter.parse(f"{sum(map(int, match[1].split('+')))}/{int(match[2])}")


def parse_unit(value: str) -> Fraction:
    match = re.fullmatch(r"([1-9]\d{0,2})(?: */ *([1-9]\d{0,2}))?", value)
    if not match:
        raise ReadError(f"L:{value[:20]} is not a note length")
    return Fraction(int(match[1]), int(match[2] or 1))


@lru_cache(maxsize=1024)
def parse_length(text: str) -> float:
    """A length such as `3`, `/`, `//` or `3/2`, in unit notes."""
    match = re.fullmatch(r"(\d{0,9})(/{0,9})(\d{0,9})", text.replace(" ", ""))
    if not match or 0 in (int(match[1] or 1), int(match[3] or 1)):
        raise ReadError(f"{text.strip()[:20]!r} is not a note length")
    numerator, slashes, denominator = match.groups()
    length = float(numerator or 1)
    if slashes:
        length /= int(denominator or 2) * 2 ** (len(slashes) - 1)  # each further slash halves it
    return length


@lru_cache(maxsize=256)
def parse_key(value: str) -> tuple[Key | None, dict[str, int]] | None:
    """The key and the semitones added to each letter, or None when the field only sets a clef."""
    value = value.replace("♯", "#").replace("♭", "b")
    value = re.sub(rf"\b[a-zA-Z]{{4,}} *= *(?:\"[^\"]*\"|\S+)|\b{_CLEF}\S*", "", value).strip()
    if not value:
        return None
    if value in ("HP", "Hp"):
        value = "Amix"
    match = re.match(r"(?i:none)|(?=[_^=])|([A-Ga-g][#b]?) *(?!exp)([A-Za-z]*)", value)
    mode = _MODE_NAMES.get((match[2] or "").lower()[:3].replace("exp", "")) if match else None
    if not match or not mode:
        raise ReadError(f"K:{value[:20]} is not a key")
    key = Key.parse(f"{match[1].capitalize()} {mode}") if match[1] else None
    signature = (key if key and "exp" not in value else Key(0)).signature
    for accidental, letter in re.findall(r"(\^\^?|__?|=)([A-Ga-g])", value[match.end() :]):
        signature[letter.upper()] = ACCIDENTALS[accidental]
    return key, signature


def parse_shifts(value: str) -> dict[str, int]:
    """The semitones by which a K: or V: field moves what is played, for each setting that it names."""
    shifts = {
        name: int(amount) * (12 if name == "octave" else 1)
        for name, amount in re.findall(r"\b(transpose|octave)=([+-]?\d{1,3})", value)
    }
    if clef := re.search(rf"(?:^|\s|clef=){_CLEF}\d?([+-]8)?(?!\S)", value):
        shifts["clef"] = {"+8": 12, "-8": -12, None: 0}[clef[1]]
    return shifts


def parse_ending(text: str) -> frozenset[int]:
    """The passes in `1`, `1,3` or `1-3`."""
    spans = [(int(first), int(last or first)) for first, last in re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", text)]
    if any(max(span) > MAX_PASSES for span in spans):
        raise ReadError(f"an ending is numbered past the limit of {MAX_PASSES}")
    return frozenset(number for first, last in spans for number in range(max(first, 1), last + 1))


def parse_part_order(value: str) -> str:
    """The letters of an order such as `A(AB)2C`; empty when the field is a remark instead."""
    if not re.fullmatch(r"[A-Z\d(). ]+", value):
        return ""
    groups = [""]
    for symbol, count in re.findall(r"([A-Z()]) *(\d{0,9})", value):
        if symbol == "(":
            groups.append("")
            continue
        if symbol == ")" and len(groups) == 1:
            return ""
        parts = groups.pop() if symbol == ")" else symbol
        check_played_length(len(groups[-1]) + len(parts) * int(count or 1))
        groups[-1] += parts * int(count or 1)
    return groups[0] if len(groups) == 1 else ""
