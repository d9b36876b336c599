"""What the readers of chord symbols have in common."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ...analysis.beats import beat_lines
from ...analysis.spans import SHORTEST
from ...chord import Chord
from ...errors import UserError
from ...key import Key
from ...melody import Meter

_TEXTS_SHOWN = 3
_LONGEST_TEXT_SHOWN = 24


@lru_cache(maxsize=4096)
def chord_named(text: str) -> Chord | None:
    try:
        return Chord.parse(text)
    except UserError:
        return None


def as_sounding(chord: Chord, semitones: int, written_key: Key | None) -> Chord:
    """A transposing part's chord, spelt to suit the key that sounds."""
    if not semitones:
        return chord
    fifths = written_key.transpose(semitones).fifths - written_key.fifths if written_key else None
    return chord.transpose(semitones, fifths)


def share(ticks: int, count: int, meter: Meter) -> list[int]:
    """Where each of `count` chords starts when they share a length. The earlier ones get the spare beats.

    >>> from hf_symbolic.melody import QUARTER
    >>> [start / QUARTER for start in share(4 * QUARTER, 3, Meter(4, 4))]
    [0.0, 2.0, 3.0]
    """
    lines: Sequence[int] = beat_lines(meter.signature)
    if ticks != meter.bar_ticks or count >= len(lines):
        unit = meter.bar_ticks // meter.beats
        steps = [lines[1], *(unit >> halvings for halvings in range((unit // SHORTEST).bit_length()))]
        step = next((step for step in steps if ticks % step == 0 and ticks // step >= count), None)
        if step is None:
            return [ticks * place // count for place in range(count)]
        lines = range(0, ticks + 1, step)
    each, spare = divmod(len(lines) - 1, count)
    return [lines[place * each + min(place, spare)] for place in range(count)]


def unread_remark(texts: Sequence[str]) -> str:
    """What to tell a user of the text that stood where a chord would.

    >>> unread_remark(["slow", "H7", "H7"])
    "3 texts were not read as chords, such as 'H7', 'slow'"
    """
    commonest = Counter(text[:_LONGEST_TEXT_SHOWN] for text in texts).most_common(_TEXTS_SHOWN)
    examples = ", ".join(repr(text) for text, _ in commonest)
    if len(texts) == 1:
        return f"1 text was not read as a chord: {examples}"
    return f"{len(texts):,} texts were not read as chords, such as {examples}"
