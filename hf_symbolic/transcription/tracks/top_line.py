"""One line of notes from a track that may have chords and overlaps."""

import numpy as np

from ...melody import QUARTER, Ints
from ..played import Line, PlayedTrack

# Notes that start this close together and go on sounding together are a chord.
_ROLLED_CHORD_TICKS = QUARTER // 16
_PLAYED_CHORD_TICKS = QUARTER // 8
# A player may hold a note into the next ones by this share of its length, up to this long.
_LEGATO_SHARE = 0.2
_LONGEST_LEGATO = QUARTER


def top_line(track: PlayedTrack) -> Line:
    """Reduce notes to one line.

    A chord keeps its top note, and a note that sounds wholly under a higher one is dropped. Any
    other overlap is legato: the earlier note ends where the next begins.
    """
    if _is_one_line(track):
        return Line(track.onsets, track.ends, track.pitches)
    kept = _top_notes(track.onsets, track.ends, track.pitches, _ROLLED_CHORD_TICKS)
    onsets, ends = track.onsets[kept], track.ends[kept]
    ends[:-1] = np.minimum(ends[:-1], onsets[1:])
    return Line(onsets, ends, track.pitches[kept])


def played_top_line(track: PlayedTrack) -> Line:
    """The top line with its overlaps left in. The tail of a long note does not hide a short one that follows."""
    if _is_one_line(track):
        return Line(track.onsets, track.ends, track.pitches)
    tails = np.minimum(_LEGATO_SHARE * (track.ends - track.onsets), _LONGEST_LEGATO).astype(np.int64)
    kept = _top_notes(track.onsets, track.ends - tails, track.pitches, _PLAYED_CHORD_TICKS)
    return Line(track.onsets[kept], track.ends[kept], track.pitches[kept])


def _is_one_line(track: PlayedTrack) -> bool:
    return not np.count_nonzero(track.ends[:-1] > track.onsets[1:]) and not np.count_nonzero(track.ends <= track.onsets)


def _top_notes(onsets: Ints, ends: Ints, pitches: Ints, chord_ticks: int) -> Ints:
    """The indices of the notes that stay."""
    order = np.lexsort((-ends, -pitches, onsets))
    order = order[(ends > onsets)[order]]
    order = order[np.diff(onsets[order], prepend=onsets[order[:1]] - 1) > 0]
    if (np.diff(onsets[order]) < chord_ticks).any() or (np.diff(ends[order]) <= 0).any():
        order = order[_uncovered(onsets[order].tolist(), ends[order].tolist(), pitches[order].tolist(), chord_ticks)]
    return order


def _uncovered(onsets: list[int], ends: list[int], pitches: list[int], chord_ticks: int) -> list[int]:
    kept = [0]
    for index in range(1, len(onsets)):
        last = kept[-1]
        gap = onsets[index] - onsets[last]
        struck_together = gap < chord_ticks and ends[last] - onsets[index] > 2 * gap
        if pitches[index] < pitches[last] and (struck_together or ends[index] <= ends[last]):
            continue
        if struck_together:
            kept.pop()
        kept.append(index)
    return kept
