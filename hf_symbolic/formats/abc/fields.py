"""The values of ABC's header and inline fields."""

import html
import re
import unicodedata
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

from ...errors import ReadError
from ...key import MODES, NATURAL_PITCH_CLASSES, OCTAVE, Key
from ...melody import Meter
from ..score.directions import printable
from ..score.repeats import MAX_PASSES, check_played_length

ACCIDENTALS = {"^^": 2, "^": 1, "=": 0, "_": -1, "__": -2}
# Counted as MIDI pitch // 12: C is middle C, and c the one above.
UPPER_CASE_OCTAVE = 5
LOWER_CASE_OCTAVE = 6
_MODE_NAMES = {mode[:3]: mode for mode in MODES} | {"": "major", "m": "minor", "ion": "major", "aeo": "minor"}
_CLEF = r"(?:treble|bass|alto|tenor|baritone|soprano|mezzo|perc)"
_PITCH = r"(?:\^\^?|__?|=)?[A-Ga-g][,']*"
_SETTING_VALUE = r'(?:"[^"]*"|\S+)'
# Settings such as `clef=bass` or `m=d`. In `Amix =g` and `A mix=g`, the = is a natural sign.
_SETTING = re.compile(
    rf"\b(?:clef|middle|transpose|octave|staff[a-z]+|score|sound|shift|instrument) *= *{_SETTING_VALUE}"
    rf"|(?:^(?![A-Ga-g]b?(?i:m|{'|'.join(filter(None, _MODE_NAMES))}|exp|=))|(?<=\s))"
    rf"(?!(?i:{'|'.join(name for name in _MODE_NAMES if len(name) > 1)}|exp))[A-Za-z]+={_SETTING_VALUE}"
    rf"|\b{_CLEF}\S*|(?<=\s)none\b"
)
_CLEF_OCTAVES = {None: 0, "+8": 1, "-8": -1, "+15": 2, "-15": -2}
_FRACTION = r"\(?(\d{1,3}(?:\+\d{1,3}){0,9})\)?/(\d{1,3})(?!\d)"
# Combining marks for the standard's backslash mnemonics, as in \'e.
_MARKS = dict(zip("`'^~\"cuvHo", "\u0300\u0301\u0302\u0303\u0308\u0327\u0306\u030c\u030b\u030a", strict=True))
_LIGATURES = {"ss": "ß", "ae": "æ", "AE": "Æ", "oe": "œ", "OE": "Œ", "aa": "å", "AA": "Å", "/o": "ø", "/O": "Ø"}


def parse_text(value: str) -> str:
    if value.isascii() and "\\" not in value and "&" not in value:
        return value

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


def escaped(text: str) -> str:
    """Text on one line, as `parse_text` reads it back."""
    return re.sub(r"&(?=#?\w+;)", "&amp;", re.sub(r"([\\%])", r"\\\1", printable(text)))


@lru_cache(maxsize=256)
def parse_meters(value: str) -> tuple[Meter, ...]:
    """None for free meter, and several for `3/4 4/4`, where each bar is in one of them. `3/8+2/4` is summed."""
    text = re.sub(r" ?([/+]) ?", r"\1", " ".join(value[:100].split()))
    if text.lower() in ("", "none"):
        return ()
    text = re.sub(r"(?i)\bC(?!\w)( ?\|)?", lambda sign: "2/2" if sign[1] else "4/4", text)
    text = text.replace("( ", "(").replace(" )", ")")
    if not re.match(_FRACTION, text):
        raise ReadError(f"M:{value[:20]} is not a meter")
    meters = []
    for group in re.finditer(rf"{_FRACTION}(?:\+{_FRACTION})*", text):
        terms = [(sum(map(int, beats.split("+"))), int(unit)) for beats, unit in re.findall(_FRACTION, group[0])]
        meters.append(sum_meters(terms))
    return tuple(meters)


def sum_meters(terms: Sequence[tuple[float, int]]) -> Meter:
    """One meter for pairs of beats and unit, counted in the shortest of the units."""
    shortest = max(unit for _, unit in terms)
    return Meter.parse(f"{round(sum(beats * shortest / max(unit, 1) for beats, unit in terms))}/{shortest}")


def natural_pitch(text: str) -> int:
    """The pitch of a letter with its octave marks."""
    octave = LOWER_CASE_OCTAVE if text[0].islower() else UPPER_CASE_OCTAVE
    return OCTAVE * (octave + text.count("'") - text.count(",")) + NATURAL_PITCH_CLASSES[text[0].upper()]


def parse_unit(value: str) -> Fraction:
    match = re.fullmatch(r"([1-9]\d{0,2})(?: */ *([1-9]\d{0,2}))?", value)
    if not match:
        raise ReadError(f"L:{value[:20]} is not a note length")
    return Fraction(int(match[1]), int(match[2] or 1))


def parse_tempo(value: str, unit_quarters: float) -> float | None:
    """Quarter notes a minute. A bare number counts unit notes, as does the old `C=120`.

    >>> parse_tempo('"Lively" 3/8=120', 0.5), parse_tempo("240", 0.5), parse_tempo('"Slow"', 0.5)
    (180.0, 120.0, None)
    """
    value = re.sub(r'"[^"]*"', "", value[:200]).strip()
    match = re.match(r"(?:([^=]*)= *)?(\d{1,4}(?:\.\d+)?)(?![\d/])", value)
    if not match:
        return None
    beat = match[1] or ""
    if fractions := re.findall(r"(\d{1,3})/([1-9]\d{0,2})", beat):
        return float(match[2]) * sum(4 * int(count) / int(unit) for count, unit in fractions)
    units = re.fullmatch(r"(?:[CL](\d?))? *", beat)
    return float(match[2]) * unit_quarters * int(units[1] or 1) if units else None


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
def parse_key(value: str) -> tuple[Key | None, dict[str, int], dict[str, int]] | None:
    """The key, and the semitones added to each letter by the field and by the key alone. None for a clef alone."""
    value = value.replace("♯", "#").replace("♭", "b")
    value = _SETTING.sub("", value).strip()
    if not value:
        return None
    value = re.sub(r"^H[Pp]\b", "Amix", value)
    match = re.match(r"(?i:none)|(?=[_^=])|([A-Ga-g][#b]?) *([A-Za-z]*)", value)
    mode = _MODE_NAMES.get((match[2] or "").lower()[:3].replace("exp", "")) if match else None
    if not match or not mode:
        raise ReadError(f"K:{value[:20]} is not a key")
    key = Key.parse(f"{match[1].capitalize()} {mode}") if match[1] else None
    signature = (key if key and "exp" not in value else Key(0)).signature
    for accidental, letter in re.findall(r"(\^\^?|__?|=)([A-Ga-g])", value[match.end() :]):
        signature[letter.upper()] = ACCIDENTALS[accidental]
    return key, signature, (key or Key(0)).signature


@lru_cache(maxsize=256)
def parse_shifts(value: str) -> Mapping[str, int]:
    """The semitones by which a K: or V: field moves what is played, for each setting that it names."""
    value = re.sub(r'"[^"]*"', "", value)
    shifts = {}
    for name, amount in re.findall(r"\b(transpose|t|octave) ?= ?([+-]?\d{1,3})", value):
        if name == "octave":
            shifts["octave"] = OCTAVE * int(amount)
        else:
            shifts["sound"] = int(amount)
    if interval := re.search(rf"\b(?:sound|shift)=({_PITCH})({_PITCH})", value):
        shifts["sound"] = _pitch(interval[2]) - _pitch(interval[1])
    if instrument := re.search(rf"\binstrument=({_PITCH})(?:/({_PITCH}))?(?!\S)", value):
        shifts["sound"] = _pitch(instrument[2] or instrument[1]) - _pitch("c")
    if clef := re.search(rf"(?:(?:^|\s|clef=){_CLEF}|clef=[GFC])\d?(?:([+-](?:8|15))|[_^](?:8|15))?(?!\S)", value):
        shifts["clef"] = OCTAVE * _CLEF_OCTAVES[clef[1]]
    return shifts


def _pitch(text: str) -> int:
    body = text.lstrip("^_=")
    return natural_pitch(body) + ACCIDENTALS.get(text[: -len(body)], 0)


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
