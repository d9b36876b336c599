"""Telling which multi-track files are arrangements of one song, whichever track is taken for the melody.

Two files are one song if they share enough riffs: short runs of intervals, in any track and at any place.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.sparse import coo_array, triu

from ..measures.versions import SCRAMBLER
from ..melody import Ints

Riffs = NDArray[np.uint32]

RIFF_INTERVALS = 7
MIN_RIFF_PITCHES = 4  # rocking between fewer is common to all accompaniments
MIN_SHARED_RIFFS = 10
MIN_SIMILARITY = 0.04
# A riff found in more files is a stock figure. Leaving those out also keeps the time linear.
MAX_FILES_WITH_RIFF = 32


def riffs_of(lines: Iterable[Ints]) -> Riffs:
    """A hash of each distinct run of intervals in some lines of pitches. Repeated notes are ignored."""
    runs = [np.zeros((0, RIFF_INTERVALS + 1), dtype=np.int64)]
    for pitches in lines:
        moving = pitches[np.diff(pitches, prepend=-1) != 0]
        if len(moving) > RIFF_INTERVALS:
            runs.append(sliding_window_view(moving, RIFF_INTERVALS + 1))
    riffs = np.concatenate(runs)
    distinct_pitches = 1 + np.count_nonzero(np.diff(np.sort(riffs, axis=1), axis=1), axis=1)
    numbers = np.diff(riffs[distinct_pitches >= MIN_RIFF_PITCHES], axis=1) @ 256 ** np.arange(RIFF_INTERVALS)
    return np.unique((numbers.astype(np.uint64) * SCRAMBLER) >> 32).astype(np.uint32)


def same_song_pairs(riffs: Sequence[Riffs], min_similarity: float = MIN_SIMILARITY) -> Ints:
    """Pairs of indices, shaped (2, pairs). Similarity is the cosine between two files' sets of riffs.

    >>> tune, bass, other = np.random.default_rng(0).integers(40, 80, (3, 50))
    >>> same_song_pairs([riffs_of([tune, bass]), riffs_of([other]), riffs_of([bass + 2])]).tolist()
    [[0], [2]]
    """
    sizes = np.array([len(each) for each in riffs])
    owners = np.repeat(np.arange(len(riffs)), sizes)
    _, columns, files = np.unique(np.concatenate(riffs), return_inverse=True, return_counts=True)
    telling = (files[columns] > 1) & (files[columns] <= MAX_FILES_WITH_RIFF)
    ones = np.ones(np.count_nonzero(telling), dtype=np.int32)
    has = coo_array((ones, (owners[telling], columns[telling])), shape=(len(riffs), len(files))).tocsr()
    shared = triu(has @ has.T, 1).tocoo()
    similarity = shared.data / np.sqrt(sizes[shared.row] * sizes[shared.col])
    alike = (shared.data >= MIN_SHARED_RIFFS) & (similarity >= min_similarity)
    return np.stack([shared.row[alike], shared.col[alike]]).astype(np.int64)
