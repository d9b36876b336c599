"""Sheets as ABC text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache

from ...key import NATURAL_PITCH_CLASSES, Key
from ...melody import QUARTER, Melody
from ...notation.beams import EIGHTH
from ...notation.layout import notate
from ...notation.rhythm import WHOLE
from ...notation.sheet import Clef, Sheet, StaffBar, Symbol, Tuplet
from ...notation.spelling import Spelling
from ...page.markings import named_note
from ..score.bars import DOWNBEAT_REMARK, UNTIED_REMARK
from ..score.directions import metronome_mark
from .fields import ACCIDENTALS, LOWER_CASE_OCTAVE, UPPER_CASE_OCTAVE, escaped
from .lyrics import lyric_lines
from .markings import after_note, before_note, closing_lines, fields_before, header_lines, sign_text, tempo_field

_ACCIDENTAL_SIGNS = {semitones: sign for sign, semitones in ACCIDENTALS.items()}
_LETTERS = {pitch_class: letter for letter, pitch_class in NATURAL_PITCH_CLASSES.items()}
_MODE_SUFFIXES = {"major": "", "minor": "m"}  # the other modes go by their first three letters
_COMMON_TIME = {(4, 4): "C", (2, 2): "C|"}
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
    lines = [*_header(sheet, number, unit), *_Music(sheet, unit).lines(), *closing_lines(sheet.page)]
    return "".join(f"{line}\n" for line in lines)


def to_tunebook(melodies: Iterable[Melody]) -> str:
    return "\n".join(to_abc(melody, number) for number, melody in enumerate(melodies, 1))


def _unit(sheet: Sheet) -> int:
    """The ticks of the L: field: an eighth, unless the tune moves in sixteenths or in quarters."""
    values = Counter(symbol.value for bar in sheet.bars for symbol in bar.symbols)
    dotted_eighths = sum(symbol.ticks == 3 * EIGHTH // 2 for bar in sheet.bars for symbol in bar.symbols)
    if 2 * (values[EIGHTH // 2] - dotted_eighths) > values.total():  # those of broken pairs are written as eighths
        return EIGHTH // 2
    if 5 * sum(count for value, count in values.items() if value < QUARTER) < values.total() and sheet.meter.unit <= 4:
        return QUARTER
    return EIGHTH


def _header(sheet: Sheet, number: int, unit: int) -> list[str]:
    lines = [f"X:{number}", f"T:{escaped(sheet.title)}", *header_lines(sheet.page, sheet.kind)]
    meter = sheet.bars[0].written.meter if sheet.bars else sheet.meter.signature
    lines += [f"M:{_meter_text(meter, sheet)}", f"L:1/{WHOLE // unit}"]
    metronome = ""
    if sheet.tempo:
        beat, count = metronome_mark(sheet.tempo, sheet.meter)
        metronome = f"{Fraction(beat, WHOLE)}={count}"
    if tempo := tempo_field(sheet.bars[0].symbols[0].markings if sheet.bars else (), metronome):
        lines.append(tempo)
    return [*lines, f"K:{_key_text(sheet.key)}" + (" clef=bass" if sheet.clef is Clef.BASS else "")]


def _meter_text(meter: tuple[int, int] | None, sheet: Sheet) -> str:
    if meter is None:
        return "none"
    return _COMMON_TIME[meter] if sheet.page.common_time and meter in _COMMON_TIME else f"{meter[0]}/{meter[1]}"


def _key_text(key: Key) -> str:
    return key.tonic + _MODE_SUFFIXES.get(key.mode, key.mode[:3])


class _Music:
    """The lines of a tune's body, each with its lyrics."""

    def __init__(self, sheet: Sheet, unit: int) -> None:
        self.sheet, self.unit = sheet, unit
        self.signature = sheet.key.signature
        self.altered: set[str] = set()  # the letters that have had an accidental in this bar

    def lines(self) -> Iterator[str]:
        for line in self.sheet.lines:
            words: list[str] = []
            for bar in line:
                self._add_bar(words, bar)
            yield " ".join(words)
            if self.sheet.page.markings:
                yield from lyric_lines([symbol.markings for bar in line for symbol in bar.symbols if symbol.pitch])

    def _add_bar(self, words: list[str], bar: StaffBar) -> None:
        written = bar.written
        first = bar.groups[0][0]
        # A part's name stands outside its repeat sign, or a player that follows P: would miss the sign.
        if fields := fields_before(first.markings, is_first=bar is self.sheet.bars[0]):
            words.append(fields)
        if written.starts_repeat:
            words[-1:] = _with_repeat_opened(words[-1]) if words else ["|:"]
        if written.ending:
            numbers = ",".join(map(str, written.ending))
            words[-1:] = [words[-1] + numbers] if words[-1:] in (["|"], [":|"]) else [*words[-1:], f"[{numbers}"]
        if bar.shows_meter and bar is not self.sheet.bars[0]:
            words.append(f"[M:{_meter_text(written.meter, self.sheet)}]")
        if written.forces_downbeat:
            words.append(f"[r:{DOWNBEAT_REMARK}]")
        if written.is_untied:
            words.append(f"[r:{UNTIED_REMARK}]")
        self.altered = set()
        chords = _chord_texts(bar)
        words += map(sign_text, written.landings)
        words += ["".join(self._group_text(group, chords, first)) for group in bar.groups]
        words += map(sign_text, written.jumps)
        colons = 1 if written.closes_ending else written.plays - 1  # an ending's numbers say how often
        words.append(":" * colons + "|" if written.plays > 1 else written.bar_line or "|")

    def _group_text(self, group: list[Symbol], chords: Iterator[str], first: Symbol) -> Iterator[str]:
        broken_length = 0  # what both notes of a broken pair are written as
        for symbol, following in zip(group, [*group[1:], None], strict=True):
            ticks, sign = symbol.ticks, ""
            if broken_length:
                ticks, broken_length = broken_length, 0
            elif following and (sign := _broken_sign(symbol, following, self.unit)):
                ticks = broken_length = (symbol.ticks + following.ticks) // 2
            if symbol.markings and symbol is not first:
                yield fields_before(symbol.markings, is_first=False)
            if symbol.key:
                self.signature = symbol.key.signature
                yield f"[K:{_key_text(symbol.key)}] "
            yield next(chords)
            actual = normal = 1
            if tuplet := symbol.tuplet or _own_tuplet(symbol):
                actual, normal, size, index = tuplet
                if index == 0:
                    yield "(3" if (actual, normal, size) == (3, 2, 3) else f"({actual}:{normal}:{size}"
            if symbol.markings:
                yield before_note(symbol.markings, self._named_note_text)
            yield self._pitch_text(symbol.pitch) + _short_length_text(ticks * actual, self.unit * normal)
            if symbol.starts_tie:
                yield "-"
            if symbol.markings:
                yield after_note(symbol.markings, self._named_note_text)
            yield sign

    def _named_note_text(self, name: str) -> str:
        return self._pitch_text(Spelling(*named_note(name)))

    def _pitch_text(self, pitch: Spelling | None) -> str:
        if pitch is None:
            return "z"
        letter, natural, accidental = pitch
        # Programs disagree on how far an accidental reaches, so it is never left implied.
        if accidental == self.signature[letter] and letter not in self.altered:
            return letter_text(natural)
        self.altered.add(letter)
        return _ACCIDENTAL_SIGNS[accidental] + letter_text(natural)


def _with_repeat_opened(bar_line: str) -> list[str]:
    """What a bar line becomes when a repeat starts after it."""
    if bar_line == ":|":
        return ["::"]
    return [bar_line, "|:"] if bar_line[0] in ":[" else ["|:"]


def _chord_texts(bar: StaffBar) -> Iterator[str]:
    """What stands before each symbol of a bar."""
    texts = {chord.tick: f'"{chord}"' for chord in bar.chords}
    time = 0
    for symbol in bar.symbols:
        yield texts.get(time, "")
        time += symbol.ticks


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
