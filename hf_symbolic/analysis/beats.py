"""Where the beats of a meter fall."""

from functools import lru_cache
from itertools import accumulate

from ..melody import QUARTER, Meter


@lru_cache(maxsize=256)
def beat_lines(signature: tuple[int, int]) -> tuple[int, ...]:
    """The tick of each beat from the bar line, and then the end of the bar.

    These are the beats that a foot taps: two in 6/8 and in 2/2, one in 3/8, and 2 + 2 + 3 eighths in 7/8.

    >>> [line / 20160 for line in beat_lines((7, 8))]
    [0.0, 2.0, 4.0, 7.0]
    """
    meter = Meter(*signature)
    has_short_unit = meter.unit >= 8
    if meter.is_compound or (has_short_unit and meter.beats == 3):
        units = [3] * (meter.beats // 3)
    elif has_short_unit and meter.beats > 3:
        units = [2] * (meter.beats // 2 - 1) + [2 + meter.beats % 2]
    else:
        units = [1] * meter.beats
    return tuple(meter.bar_ticks * count // meter.beats for count in accumulate(units, initial=0))


def beat_ticks(signature: tuple[int, int]) -> int:
    """The length of a beat. Where beats are unequal, as in 7/8, it is that of the first."""
    return beat_lines(signature)[1]


def pulse_ticks(signature: tuple[int, int]) -> int:
    """An even step, finer than some beats, by which to follow a performance or its harmony.

    It is a quarter note. In meters of eighths or less it is one unit, or three in compound time.
    """
    meter = Meter(*signature)
    if meter.unit <= 4 or meter.beats == 1:
        return QUARTER
    unit = max(meter.bar_ticks // meter.beats, QUARTER // 8)
    return 3 * unit if meter.is_compound else unit
