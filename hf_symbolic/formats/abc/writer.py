"""A `Melody` as ABC text, with its repeats written out."""

import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ...key import MAX_SIGNATURE, NATURAL_PITCH_CLASSES, Key, fifths_of, spell
from ...melody import HOLD, QUARTER, REST, Melody, Meter
from .fields import ACCIDENTALS, LOWER_CASE_OCTAVE, UPPER_CASE_OCTAVE

_UNIT = QUARTER // 2
_BARS_PER_LINE = 4
_E_FLAT = -3  # on the line of fifths
_ACCIDENTAL_SIGNS = {semitones: sign for sign, semitones in ACCIDENTALS.items()}
_LETTERS = {pitch_class: letter for letter, pitch_class in NATURAL_PITCH_CLASSES.items()}


class _Span(NamedTuple):
    ticks: int
    pitch: int  # or REST
    tied: bool


def length_text(eighths: Fraction) -> str:
    numerator = str(eighths.numerator) if eighths.numerator > 1 else ""
    return numerator + (f"/{eighths.denominator}" if eighths.denominator > 1 else "")


def letter_text(natural: int) -> str:
    """A white key's letter with its octave marks."""
    letter, octave = _LETTERS[natural % 12], natural // 12
    if octave <= UPPER_CASE_OCTAVE:
        return letter + "," * (UPPER_CASE_OCTAVE - octave)
    return letter.lower() + "'" * (octave - LOWER_CASE_OCTAVE)


def to_abc(melody: Melody) -> str:
    key = melody.key if melody.key and abs(melody.key.fifths) <= MAX_SIGNATURE else None
    title = re.sub(r"([\\%])", r"\\\1", " ".join(melody.title.split())).replace("&", "&amp;")
    key_name = f"{key.tonic} {key.mode}".removesuffix(" major") if key else "none"
    header = f"X:1\nT:{title}\nM:{melody.meter}\nL:1/8\nK:{key_name}\n"
    if not len(melody):
        return header

    edges, sounds = melody.spans(melody.bar_lines)
    lengths = np.diff(edges).tolist()
    tied = np.append(sounds[1:] == HOLD, False).tolist()
    pitches = np.where(sounds == HOLD, melody.pitches[np.searchsorted(melody.ends, edges[:-1], "right")], sounds)
    spans = list(map(_Span, lengths, pitches.tolist(), tied))
    firsts = np.searchsorted(edges[:-1], melody.bar_lines).tolist()
    changes = {meter.tick: meter for meter in melody.meters}

    bars = []
    meter = melody.meter
    for index, start in enumerate(melody.bar_lines[:-1].tolist()):
        previous, meter = meter, changes.get(start, meter)
        bar = spans[firsts[index] : firsts[index + 1]]
        offset = 0
        opens_with_rest = index == 0 and len(bar) > 1 and bar[0].pitch == REST
        if opens_with_rest and melody.bar_lines[1] == meter.bar_ticks < melody.end:
            offset, bar = bar[0].ticks, bar[1:]  # a pickup
        is_last = index > 0 and index == melody.bars - 1
        if is_last and start in changes and melody.end < melody.bar_lines[-1]:
            # Only a full bar shows a new start.
            bar.append(_Span(int(melody.bar_lines[-1]) - melody.end, REST, tied=False))
        text = _bar_text(bar, key or Key(0), offset, _beam_ticks(meter))
        if meter.signature != previous.signature:
            text = f"[M:{meter}] {text}"
        bars.append(text)
    lines = [" | ".join(bars[index : index + _BARS_PER_LINE]) for index in range(0, len(bars), _BARS_PER_LINE)]
    return header + " |\n".join(lines) + " |]\n"


def _beam_ticks(meter: Meter) -> int:
    """The length of a group of notes that is written with no spaces."""
    if meter.is_compound:
        return meter.bar_ticks // (meter.beats // 3)
    return 2 * QUARTER if meter.beats % 2 == 0 else QUARTER


def _bar_text(spans: list[_Span], key: Key, time: int, beat: int) -> str:
    signature = key.signature
    altered: set[str] = set()
    text = ""
    triplet_notes = 0
    for index, (ticks, pitch, tied) in enumerate(spans):
        if text and time % beat == 0:
            text += " "
        time += ticks
        group = [span.ticks for span in spans[index : index + 3]]
        if not triplet_notes and group == [ticks] * 3 and Fraction(ticks, _UNIT).denominator % 3 == 0:
            text += "(3"
            triplet_notes = 3
        if pitch == REST:
            text += "z"
        else:
            letter, accidental = _spell(pitch, key)
            # Programs disagree on whether an accidental reaches other octaves, so it is never left implied.
            if accidental != signature[letter] or letter in altered:
                text += _ACCIDENTAL_SIGNS[accidental]
                altered.add(letter)
            text += letter_text(pitch - accidental)
        eighths = Fraction(ticks, _UNIT)
        if triplet_notes:
            eighths *= Fraction(3, 2)
            triplet_notes -= 1
        text += length_text(eighths)
        if tied:
            text += "-"
    return text


def _spell(pitch: int, key: Key) -> tuple[str, int]:
    """The letter and accidental nearest to the key on the line of fifths: E flat to G sharp in C major."""
    return spell(fifths_of(pitch, flattest=key.fifths + _E_FLAT))
