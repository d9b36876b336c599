"""One line of notes from a track that may have chords and overlaps."""

import numpy as np

from ..melody import QUARTER
from .played import Line, PlayedTrack

_ROLLED_CHORD_TICKS = QUARTER // 16


def top_line(track: PlayedTrack) -> Line:
    """Reduce notes to one line.

    A chord keeps its top note, and a note that sounds wholly under a higher one is dropped. Any
    other overlap is legato: the earlier note ends where the next begins.
    """
    onsets, ends, pitches = track.onsets, track.ends, track.pitches
    if (ends > onsets).all() and (ends[:-1] <= onsets[1:]).all():
        return Line(onsets, ends, pitches)
    order = np.lexsort((-ends, -pitches, onsets))
    order = order[(ends > onsets)[order]]
    order = order[np.diff(onsets[order], prepend=-1) > 0]
    if (np.diff(onsets[order]) < _ROLLED_CHORD_TICKS).any() or (np.diff(ends[order]) <= 0).any():
        order = order[_uncovered(onsets[order].tolist(), ends[order].tolist(), pitches[order].tolist())]
    onsets, ends = onsets[order], ends[order]
    ends[:-1] = np.minimum(ends[:-1], onsets[1:])
    return Line(onsets, ends, pitches[order])


def _uncovered(onsets: list[int], ends: list[int], pitches: list[int]) -> list[int]:
    kept = [0]
    for index in range(1, len(onsets)):
        last = kept[-1]
        gap = onsets[index] - onsets[last]
        struck_together = gap < _ROLLED_CHORD_TICKS and ends[last] - onsets[index] > 2 * gap
        if pitches[index] < pitches[last] and (struck_together or ends[index] <= ends[last]):
            continue
        if struck_together:
            kept.pop()
        kept.append(index)
    return kept
