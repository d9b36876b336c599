"""A `Melody` as ABC text, with its repeats written out."""

import re
from fractions import Fraction

import numpy as np

from ...key import LETTERS_BY_FIFTHS, NATURAL_PITCH_CLASSES, Key
from ...melody import HOLD, QUARTER, REST, Melody
from .fields import ACCIDENTALS

_UNIT = QUARTER // 2
_BARS_PER_LINE = 4
_ACCIDENTAL_SIGNS = {semitones: sign for sign, semitones in ACCIDENTALS.items()}
_LETTERS = {pitch_class: letter for letter, pitch_class in NATURAL_PITCH_CLASSES.items()}


def length_text(eighths: Fraction) -> str:
    numerator = str(eighths.numerator) if eighths.numerator > 1 else ""
    return numerator + (f"/{eighths.denominator}" if eighths.denominator > 1 else "")


def letter_text(natural: int) -> str:
    """A white key's letter with its octave marks."""
    letter, octave = _LETTERS[natural % 12], natural // 12
    return letter + "," * (5 - octave) if octave < 6 else letter.lower() + "'" * (octave - 6)


def to_abc(melody: Melody) -> str:
    key = melody.key if melody.key and abs(melody.key.fifths) <= 7 else None
    title = re.sub(r"([\\%])", r"\\\1", " ".join(melody.title.split())).replace("&", "&amp;")
    key_name = f"{key.tonic} {key.mode}".removesuffix(" major") if key else "none"
    header = f"X:1\nT:{title}\nM:{melody.meter}\nL:1/8\nK:{key_name}\n"
    if not len(melody):
        return header

    edges, sounds = melody.spans(melody.bar_lines)
    lengths = np.diff(edges).tolist()
    tied = np.append(sounds[1:] == HOLD, False).tolist()
    pitches = np.where(sounds == HOLD, melody.pitches[np.searchsorted(melody.ends, edges[:-1], "right")], sounds)
    spans = list(zip(lengths, pitches.tolist(), tied, strict=True))
    firsts = np.searchsorted(edges[:-1], melody.bar_lines).tolist()
    changes = {meter.tick: meter for meter in melody.meters}

    bars = []
    meter = melody.meter
    for index, start in enumerate(melody.bar_lines[:-1].tolist()):
        previous, meter = meter, changes.get(start, meter)
        bar = spans[firsts[index] : firsts[index + 1]]
        if index == 0 and len(bar) > 1 and bar[0][1] == REST and melody.bar_lines[1] == meter.bar_ticks < melody.end:
            bar = bar[1:]  # a pickup
        if index == melody.bars - 1 and start in changes and index and melody.end < melody.bar_lines[-1]:
            bar = [*bar, (int(melody.bar_lines[-1]) - melody.end, REST, False)]  # only a full bar shows a new start
        beat = meter.bar_ticks // (meter.beats // 3) if meter.is_compound else QUARTER * (1 + (meter.beats % 2 == 0))
        offset = int(edges[1]) if index == 0 and len(bar) < firsts[1] else 0
        bars.append(f"[M:{meter}] " * (meter[:2] != previous[:2]) + _bar_text(bar, key or Key(0), offset, beat))
    lines = [" | ".join(bars[index : index + _BARS_PER_LINE]) for index in range(0, len(bars), _BARS_PER_LINE)]
    return header + " |\n".join(lines) + " |]\n"


def _bar_text(spans: list[tuple[int, int, bool]], key: Key, time: int, beat: int) -> str:
    signature = key.signature
    altered: set[str] = set()
    text = ""
    triplet_notes = 0
    for index, (ticks, pitch, tied) in enumerate(spans):
        if text and time % beat == 0:
            text += " "
        time += ticks
        group = [length for length, _, _ in spans[index : index + 3]]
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
        text += length_text(Fraction(ticks * (3 if triplet_notes else 2), 2 * _UNIT)) + "-" * tied
        triplet_notes = max(triplet_notes - 1, 0)
    return text


def _spell(pitch: int, key: Key) -> tuple[str, int]:
    """The letter and accidental nearest to the key on the line of fifths: E flat to G sharp in C major."""
    flattest = key.fifths - 3
    accidental, letter = divmod(flattest + (7 * pitch - flattest) % 12 + 1, 7)
    return LETTERS_BY_FIFTHS[letter], accidental
