"""Where the beats fall, given that the file's tempo is the music's."""

from typing import NamedTuple

import numpy as np

from ...melody import Floats, Ints

_BINS = 96  # places in a beat
_PLACES = np.arange(_BINS) / _BINS
_DIVISIONS = np.array([1, 2, 3, 4, 6, 8])
_WAVES = np.exp(2j * np.pi * _DIVISIONS[:, None] * _PLACES)  # (divisions, places)
_DISTANCES = np.abs((_PLACES[:, None] - _PLACES + 0.5) % 1 - 0.5)  # (places, places), around the beat
_SPREAD = 0.05  # beats; a note this far from a place still mostly counts for it
_NEARNESS = np.exp(-0.5 * (_DISTANCES / _SPREAD) ** 2)
_TIGHT = 0.01  # beats


class Phase(NamedTuple):
    """The place in the file's beat where the accents gather."""

    ticks: int  # after the file's beat, or before it if negative
    support_for_file: float  # the accents on the file's beat, as a share of those here
    is_tight: bool  # most notes near here are within a hundredth of a beat, as only a machine places them


def pulse_clarity(times: Ints, beat: int) -> float:
    """How closely times keep to some even division of the beat, at any phase: from 0 by chance to 1 exactly."""
    counts = np.bincount(_place(times, beat), minlength=_BINS)
    return float(np.abs((_WAVES * counts).sum(axis=1)).max() / len(times))


def share_on_beat(times: Ints, weights: Floats, beat: int) -> float:
    """The share of the weight that lies within a tenth of a beat of one."""
    return float(weights[(times + beat // 10) % beat <= beat // 5].sum() / weights.sum())


def find_phase(times: Ints, weights: Floats, beat: int) -> Phase:
    support = _NEARNESS @ np.bincount(_place(times, beat), weights, minlength=_BINS)
    best = int(support.argmax())
    rough = best * beat // _BINS
    errors = (times - rough + beat // 2) % beat - beat // 2
    errors = np.sort(errors[np.abs(errors) <= 2 * _SPREAD * beat])
    if not len(errors):
        return Phase(0, 1.0, False)
    median = int(errors[len(errors) // 2])
    is_tight = np.count_nonzero(np.abs(errors - median) <= _TIGHT * beat) > 2 / 3 * len(errors)
    ticks = (rough + median + beat // 2) % beat - beat // 2
    return Phase(ticks, float(support[0] / support[best]), bool(is_tight))


def _place(times: Ints, beat: int) -> Ints:
    return (times * _BINS + beat // 2) // beat % _BINS
