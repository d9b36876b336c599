"""Telling times that a program wrote from times that a player made.

`is_on_written_grid` and `is_notated` ask it roughly, to spare a file's beats. The others decide whether notes may move.
"""

import numpy as np
from numpy.typing import NDArray

from ..melody import QUARTER, Ints
from .played import Line, Performance

Bools = NDArray[np.bool_]

STEP = QUARTER // 24  # the finest grid that the encodings use by default
# Written music divides a quarter into these, or their factors.
_DIVISIONS = (24, 32, 10, 14, 18)
# These are also where a round number of ticks lands, so they count only in a line that is exact throughout.
_RARE_DIVISIONS = (20, 36)
# On a coarser clock nearly every tick is the rounding of some tuplet, so only 24ths count.
_COARSEST_CLOCK_FOR_TUPLETS = 96
_FINE_CLOCK = 480
EXACT_SHARE = 0.9

_WRITTEN_STEPS = (24, 16, 5, 7, 9, 11, 13)  # to a quarter note, the commonest first
_WRITTEN_SHARE = 0.8
_FEW_LENGTHS = 12


def is_on_written_grid(times: Ints, clock: int) -> bool:
    """Whether most times are ones that notation can spell, as nearly as the file's clock can say them."""
    is_written = np.zeros(len(times), dtype=bool)
    for steps in _WRITTEN_STEPS:
        # Half a tick of rounding is allowed, unless the clock is so coarse that any time would then pass.
        is_rounded = clock % _WRITTEN_STEPS[0] or (clock % steps and clock > 2 * _COARSEST_CLOCK_FOR_TUPLETS)
        slack = steps * (QUARTER // (2 * clock) + 1) if is_rounded else 0
        is_written |= (times * steps + slack) % QUARTER <= 2 * slack
        if np.count_nonzero(is_written) >= _WRITTEN_SHARE * len(times):
            return True
    return False


def is_notated(performance: Performance) -> bool:
    """Whether the notes start on a written grid and have only a few lengths, as a notation program's do."""
    lengths = np.concatenate([track.ends - track.onsets for track in performance.tracks])
    commonest = np.sort(np.unique(lengths, return_counts=True)[1])[-_FEW_LENGTHS:]
    if commonest.sum() < _WRITTEN_SHARE * len(lengths):
        return False
    return is_on_written_grid(np.concatenate([track.onsets for track in performance.tracks]), performance.clock)


def is_on_steps(line: Line) -> bool:
    return not (line.onsets % STEP).any() and not (line.ends % STEP).any()


def are_plain(times: Ints) -> Bools:
    """Whether each time is on a sixteenth or a triplet eighth."""
    return np.asarray((times % (QUARTER // 4) == 0) | (times % (QUARTER // 3) == 0))


def are_exact(times: Ints, clock: int, divisions: tuple[int, ...] = _DIVISIONS) -> Bools:
    """Whether each time is a written position, as nearly as the file's clock can give it."""
    if clock < _COARSEST_CLOCK_FOR_TUPLETS:
        return np.asarray(times % STEP == 0)
    units = QUARTER // np.array(divisions)[:, None]
    distances = np.abs((times + units // 2) % units - units // 2)  # (divisions, times)
    return np.asarray(distances.min(axis=0) <= max(QUARTER // clock - 2, 0))


def is_written(line: Line, clock: int) -> bool:
    divisions = _DIVISIONS + _RARE_DIVISIONS if clock >= _FINE_CLOCK else _DIVISIONS
    return _has_exact_times(line, clock, divisions) or _has_exact_lengths(line, clock, divisions)


def _has_exact_times(line: Line, clock: int, divisions: tuple[int, ...]) -> bool:
    """Whether all times are exact, except a few where one note meets the next, as inside a rare tuplet."""
    exact_onsets = are_exact(line.onsets, clock, divisions)
    if not exact_onsets.all():
        exact_onsets |= _are_inside_tuplets(line, clock)
    if exact_onsets.mean() < EXACT_SHARE:
        return False
    # Rounding a tuplet's onset and its length apart can leave a tick between two notes.
    gaps = line.onsets[1:] - line.ends[:-1]
    is_rounded = line.onsets % STEP != 0
    meets = gaps == 0
    if meets.any():
        meets |= (gaps <= QUARTER // clock + 1) & (is_rounded[:-1] | is_rounded[1:])
    good_onsets = exact_onsets | np.append(False, meets)
    good_ends = are_exact(line.ends, clock, divisions) | np.append(meets, False)
    return bool(good_onsets.all() and good_ends.all())


def _are_inside_tuplets(line: Line, clock: int) -> Bools:
    """Whether each onset is inside a run of equal notes that starts and ends on a step, as in a tuplet of 11."""
    tick = QUARTER // clock + 1
    lengths, gaps = line.ends - line.onsets, line.onsets[1:] - line.ends[:-1]
    continues = np.append(False, (np.abs(np.diff(lengths)) <= 2 * tick) & (gaps <= tick))
    run = np.cumsum(~continues) - 1
    starts, stops = line.onsets[~continues], line.ends[np.append(~continues[1:], True)]
    is_anchored = (starts % STEP == 0) & (-stops % STEP <= tick)
    return np.asarray(continues & is_anchored[run])


def _has_exact_lengths(line: Line, clock: int, divisions: tuple[int, ...]) -> bool:
    """Whether notes and rests have written lengths. One odd tuplet can shift all the times that follow it."""
    rests = line.onsets - np.append(0, line.ends[:-1])
    if (rests % STEP).any():
        return False
    return bool(are_exact(line.ends - line.onsets, clock, divisions).mean() >= EXACT_SHARE)
