"""Quick signs that a file's times were written, not played."""

import numpy as np

from ..melody import QUARTER, Ints
from .played import Performance

_WRITTEN_STEPS = (24, 16, 5, 7, 9)  # to a quarter note, the commonest first
_WRITTEN_SHARE = 0.8
_FEW_LENGTHS = 12


def is_on_written_grid(times: Ints, clock: int) -> bool:
    """Whether most times are ones that notation can spell, as nearly as the file's clock can say them."""
    slack = QUARTER // (2 * clock) if clock % _WRITTEN_STEPS[0] else 0
    is_written = np.zeros(len(times), dtype=bool)
    for steps in _WRITTEN_STEPS:
        is_written |= (times + slack) % (QUARTER // steps) <= 2 * slack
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
