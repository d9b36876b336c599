"""What the readers of chord symbols have in common."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from ...chord import Chord
from ...errors import UserError
from ...key import Key
from ...melody import Meter
from ...notation.bars import SHORTEST

_TEXTS_SHOWN = 3
_LONGEST_TEXT_SHOWN = 24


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

    >>> from ..melody import QUARTER
    >>> [start / QUARTER for start in share(4 * QUARTER, 3, Meter(4, 4))]
    [0.0, 2.0, 3.0]
    """
    unit = meter.bar_ticks // meter.beats
    pulses = [3 * unit] if meter.is_compound else []
    while unit >= SHORTEST:
        pulses.append(unit)
        unit //= 2
    pulse = next((pulse for pulse in pulses if ticks % pulse == 0 and ticks // pulse >= count), None)
    if pulse is None:
        return [ticks * place // count for place in range(count)]
    each, spare = divmod(ticks // pulse, count)
    lengths = [each + 1] * spare + [each] * (count - spare)
    return [pulse * start for start in accumulate(lengths[:-1], initial=0)]


def unread_remark(texts: Sequence[str]) -> str:
    """What to tell a user of the text that stood where a chord would.

    >>> unread_remark(["slow", "H7", "H7"])
    "left out 3 texts that are not chords, such as 'H7', 'slow'"
    """
    commonest = Counter(text[:_LONGEST_TEXT_SHOWN] for text in texts).most_common(_TEXTS_SHOWN)
    examples = ", ".join(repr(text) for text, _ in commonest)
    if len(texts) == 1:
        return f"left out 1 text that is not a chord: {examples}"
    return f"left out {len(texts):,} texts that are not chords, such as {examples}"
