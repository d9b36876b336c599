"""What the writers of sheet music put above the staff."""

import re

from ...analysis.beats import beat_ticks
from ...melody import QUARTER, Meter

_PRINTED_BEATS = (QUARTER, 3 * QUARTER // 2, 2 * QUARTER)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ufffe\uffff]")


def printable(text: str) -> str:
    """The text on one line, without the control characters that XML forbids."""
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


def metronome_mark(tempo: float, meter: Meter) -> tuple[int, int]:
    """The ticks of a beat, and the beats a minute. The meter's own beat is used if that gives a whole number.

    >>> metronome_mark(180, Meter(6, 8)) == (3 * QUARTER // 2, 120)
    True
    """
    beat = beat_ticks(meter.signature)
    if beat not in _PRINTED_BEATS or tempo * QUARTER % beat:
        beat = QUARTER
    return beat, round(tempo * QUARTER / beat)
