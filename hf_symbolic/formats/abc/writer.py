"""Sheets as ABC text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache

from ...key import NATURAL_PITCH_CLASSES
from ...melody import QUARTER, Melody
from ...notation.beats import EIGHTH
from ...notation.layout import notate
from ...notation.rhythm import WHOLE
from ...notation.sheet import Bar, Clef, Sheet, Symbol, Tuplet
from ..score.bars import DOWNBEAT_REMARK
from ..score.directions import metronome_mark, printable
from .fields import ACCIDENTALS, LOWER_CASE_OCTAVE, UPPER_CASE_OCTAVE

_ACCIDENTAL_SIGNS = {semitones: sign for sign, semitones in ACCIDENTALS.items()}
_LETTERS = {pitch_class: letter for letter, pitch_class in NATURAL_PITCH_CLASSES.items()}
_MODE_SUFFIXES = {"major": "", "minor": "m"}  # the other modes go by their first three letters
_LARGEST_TUPLET = 127  # that abcm2ps reads


def length_text(eighths: Fraction) -> str:
    numerator = str(eighths.numerator) if eighths.numerator > 1 else ""
    return numerator + (f"/{eighths.denominator}" if eighths.denominator > 1 else "")


def letter_text(natural: int) -> str:
    """A white key's letter with its octave marks."""
    letter, octave = _LETTERS[natural % 12], natural // 12
    if octave <= UPPER_CASE_OCTAVE:
        return letter + "," * (UPPER_CASE_OCTAVE - octave)
    return letter.lower() + "'" * (octave - LOWER_CASE_OCTAVE)


def to_abc(melody: Melody, number: int = 1) -> str:
    sheet = notate(melody, ties_at_chords=True)  # a chord symbol can only stand before a note or rest
    unit = _unit(sheet)
    return _header(sheet, number, unit) + _music(sheet, unit)


def to_tunebook(melodies: Iterable[Melody]) -> str:
    """Tunes numbered from 1. One with no title is named after its kind and number."""
    return "\n".join(
        to_abc(melody.titled(melody.title or f"{(melody.kind or 'tune').capitalize()} {number}"), number)
        for number, melody in enumerate(melodies, 1)
    )


def _unit(sheet: Sheet) -> int:
    """The ticks of the L: field: an eighth, unless the tune moves in sixteenths or in quarters."""
    values = Counter(symbol.value for bar in sheet.bars for symbol in bar.symbols)
    dotted_eighths = sum(symbol.ticks == 3 * EIGHTH // 2 for bar in sheet.bars for symbol in bar.symbols)
    if 2 * (values[EIGHTH // 2] - dotted_eighths) > values.total():  # those of broken pairs are written as eighths
        return EIGHTH // 2
    if 5 * sum(count for value, count in values.items() if value < QUARTER) < values.total() and sheet.meter.unit <= 4:
        return QUARTER
    return EIGHTH


def _header(sheet: Sheet, number: int, unit: int) -> str:
    lines = [f"X:{number}", f"T:{_escaped(sheet.title)}"]
    if sheet.kind:
        lines.append(f"R:{_escaped(sheet.kind)}")
    lines += [f"M:{sheet.meter}", f"L:1/{WHOLE // unit}"]
    if sheet.tempo:
        beat, count = metronome_mark(sheet.tempo, sheet.meter)
        lines.append(f"Q:{Fraction(beat, WHOLE)}={count}")
    mode = _MODE_SUFFIXES.get(sheet.key.mode, sheet.key.mode[:3])
    lines.append(f"K:{sheet.key.tonic}{mode}" + (" clef=bass" if sheet.clef is Clef.BASS else ""))
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"&(?=#?\w+;)", "&amp;", re.sub(r"([\\%])", r"\\\1", printable(text)))


def _music(sheet: Sheet, unit: int) -> str:
    signature = sheet.key.signature
    lines: list[list[str]] = []
    for index, bar in enumerate(sheet.bars):
        if bar.starts_line or not lines:
            lines.append([])
        words = lines[-1]
        if bar.starts_repeat:
            closing = words.pop() if words else ""
            words.append("::" if closing == ":|" else "|:")
        if bar.starts_ending and words:
            words[-1] += str(bar.starts_ending)
        elif bar.starts_ending:
            words.append(f"[{bar.starts_ending}")
        if bar.shows_meter and index:
            words.append(f"[M:{bar.meter}]")
        if bar.forces_downbeat:
            words.append(f"[r:{DOWNBEAT_REMARK}]")
        altered: set[str] = set()
        chords = _chord_texts(bar)
        words += ["".join(_group_text(group, unit, signature, altered, chords)) for group in bar.groups]
        words.append(_bar_line(bar, is_last=index == len(sheet.bars) - 1))
    return "".join(" ".join(words) + "\n" for words in lines)


def _bar_line(bar: Bar, is_last: bool) -> str:
    if bar.ends_repeat:
        return ":|"
    if is_last:
        return "|]"
    return "||" if bar.ends_part else "|"


def _chord_texts(bar: Bar) -> Iterator[str]:
    """What stands before each symbol of a bar."""
    texts = {chord.tick: f'"{chord}"' for chord in bar.chords}
    time = 0
    for symbol in bar.symbols:
        yield texts.get(time, "")
        time += symbol.ticks


def _group_text(
    group: list[Symbol], unit: int, signature: dict[str, int], altered: set[str], chords: Iterator[str]
) -> Iterator[str]:
    broken_length = 0  # what both notes of a broken pair are written as
    for symbol, following in zip(group, [*group[1:], None], strict=True):
        ticks, sign = symbol.ticks, ""
        if broken_length:
            ticks, broken_length = broken_length, 0
        elif following and (sign := _broken_sign(symbol, following, unit)):
            ticks = broken_length = (symbol.ticks + following.ticks) // 2
        yield next(chords)
        actual = normal = 1
        if tuplet := symbol.tuplet or _own_tuplet(symbol):
            actual, normal, size, index = tuplet
            if index == 0:
                yield "(3" if (actual, normal, size) == (3, 2, 3) else f"({actual}:{normal}:{size}"
        yield _pitch_text(symbol, signature, altered) + _short_length_text(ticks * actual, unit * normal)
        yield "-" if symbol.starts_tie else sign


@lru_cache(maxsize=1024)
def _short_length_text(ticks: int, unit: int) -> str:
    text = length_text(Fraction(ticks, unit))
    return "/" if text == "/2" else text


def _own_tuplet(symbol: Symbol) -> Tuplet | None:
    """Engravers refuse a length with no note value, but take it as a tuplet of one note."""
    if symbol.is_exact:
        return None
    actual, normal = Fraction(symbol.value, symbol.ticks).as_integer_ratio()
    return Tuplet(actual, normal, 1, 0) if actual > 1 and max(actual, normal) <= _LARGEST_TUPLET else None


def _broken_sign(first: Symbol, second: Symbol, unit: int) -> str:
    """> or < for a dotted note and the short one that completes it."""
    if first.ticks == second.ticks:
        return ""
    is_plain = all(symbol.is_exact and not symbol.tuplet and not symbol.starts_tie for symbol in (first, second))
    if not is_plain or first.ends_tie or first.ticks + second.ticks > 2 * unit:
        return ""
    if first.ticks == 3 * second.ticks and not second.dots:
        return ">"
    return "<" if second.ticks == 3 * first.ticks and not first.dots else ""


def _pitch_text(symbol: Symbol, signature: dict[str, int], altered: set[str]) -> str:
    """`altered` gathers the letters that have had an accidental in this bar."""
    if symbol.pitch is None:
        return "z"
    letter, natural, accidental = symbol.pitch
    # Programs disagree on how far an accidental reaches, so it is never left implied.
    if accidental == signature[letter] and letter not in altered:
        return letter_text(natural)
    altered.add(letter)
    return _ACCIDENTAL_SIGNS[accidental] + letter_text(natural)
