"""Swing: pairs of notes that are written equal and played long, then short. Times are in quarters."""

from typing import NamedTuple

import numpy as np

from ..melody import Floats

# Places within a pair, from 0 to 1.
_INSIDE = (0.17, 0.87)  # any other onset belongs to the start of a pair
_EARLY = 0.42  # an onset before this is part of a triplet or of a faster run
_SWUNG = (0.555, 0.71)  # between straight notes and a dotted rhythm
_TRIPLET = 2 / 3

_FEWEST_PAIRS = 6
_MOST_EARLY_NOTES = 0.3  # for each swung note
_WIDEST_SPREAD = 0.06  # the median distance of swung notes from their usual place
_EXACT = 0.006


class Swing(NamedTuple):
    pair: float  # the length of two notes: 1 for eighths
    place: float  # where in the pair the second is played


def find_swing(onsets: Floats) -> Swing | None:
    """The swing of the eighths, or else of the sixteenths. Exact triplets are a written shuffle, not swing."""
    for pair in (1.0, 0.5):
        places = onsets / pair % 1
        inside = places[(places > _INSIDE[0]) & (places < _INSIDE[1])]
        late = inside[inside >= _EARLY]
        if len(late) < _FEWEST_PAIRS or len(inside) - len(late) > _MOST_EARLY_NOTES * len(late):
            continue
        place = middle(late)
        spread = middle(np.abs(late - place))
        doubt = 2 * spread / len(late) ** 0.5
        if spread * pair < _EXACT and abs(place - _TRIPLET) * pair < 2 * _EXACT:
            return None
        if _SWUNG[0] + doubt < place < _SWUNG[1] - doubt and spread < _WIDEST_SPREAD:
            return Swing(pair, place)
    return None


def straightened(times: Floats, onsets: Floats, swing: Swing) -> Floats:
    """`times` with the swing taken out, except in pairs that hold a triplet or a run."""
    pairs, places = np.divmod(onsets / swing.pair, 1)
    with_early_note = pairs[(places > _INSIDE[0]) & (places < _EARLY)]
    pairs, places = np.divmod(times / swing.pair, 1)
    straight = (pairs + np.interp(places, [0, swing.place, 1], [0, 0.5, 1])) * swing.pair
    return np.where(np.isin(pairs, with_early_note), times, straight)


def middle(values: Floats) -> float:
    """The median, or the upper of two. On a song's notes this is ten times as fast as `np.median`."""
    return float(np.sort(values)[len(values) // 2])
