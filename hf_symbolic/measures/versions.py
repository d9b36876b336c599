"""Telling which melodies are versions of one tune, in time linear in their number.

Two melodies are one tune if they open with the same intervals, or share a large part of their short
runs of intervals. Key, rhythm and repeated notes are ignored, because settings of a tune differ in them.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..melody import Ints, Melody

OPENING_INTERVALS = 12
RUN_INTERVALS = 6
MIN_SIMILARITY = 0.2
# Two constants of SplitMix64. Multiplying by one spreads a number's bits.
SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)
_SECOND_SCRAMBLER = np.uint64(0xBF58476D1CE4E5B9)
# Each of MinHash's hash functions multiplies by one odd 32-bit number.
_HASHES = 128
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"minhash").digest(4 * _HASHES), dtype="<u4") | 1


class Sketches(NamedTuple):
    """All that is needed to compare melodies, with a row for each."""

    openings: NDArray[np.uint64]  # (melodies, 2): hashes from the first note and from the first downbeat
    runs: NDArray[np.uint32]  # (melodies, hashes): the MinHash of the runs of intervals

    @classmethod
    def of(cls, melodies: Sequence[Melody]) -> Self:
        openings, runs = [], []
        for melody in melodies:
            intervals = moving_intervals(melody.pitches)
            from_downbeat = moving_intervals(_without_pickup(melody))  # settings often differ in their pickup
            if len(from_downbeat) < OPENING_INTERVALS:
                from_downbeat = intervals
            openings.append([_hash(intervals[:OPENING_INTERVALS]), _hash(from_downbeat[:OPENING_INTERVALS])])
            runs.append(interval_runs(intervals))
        return cls(np.array(openings, dtype=np.uint64), _min_hashes(runs))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.openings for part in parts]), np.concatenate([part.runs for part in parts]))

    def take(self, rows: Ints) -> Self:
        return type(self)(self.openings[rows], self.runs[rows])


def group_tunes(sketches: Sketches, min_similarity: float = MIN_SIMILARITY, links: Ints | None = None) -> Ints:
    """A number for each melody, shared by the versions of one tune.

    `min_similarity` is the least Jaccard similarity between two melodies' runs, as MinHash estimates it.
    `links`, shaped (2, pairs), joins melodies that are known to belong together.

    >>> tune = Melody.from_dict({"notes": [[0, 1, 60], [1, 1, 64], [2, 1, 67]]})
    >>> other = Melody.from_dict({"notes": [[0, 1, 60], [1, 1, 59], [2, 1, 57]]})
    >>> group_tunes(Sketches.of([tune, other, tune.transpose(5)])).tolist()
    [0, 1, 0]
    """
    openings, runs = sketches
    same_opening = _equal_neighbours(openings.ravel()) // openings.shape[1]
    joined = [same_opening] if links is None else [same_opening, links]
    # Only melodies that agree on a band of two hashes are compared, which spares trying every pair.
    bands = np.ascontiguousarray(runs).view(np.uint64).T
    for band in bands:
        pairs = _equal_neighbours(band)
        similarity = (runs[pairs[0]] == runs[pairs[1]]).mean(axis=1)
        joined.append(pairs[:, similarity >= min_similarity])
    first, second = np.concatenate(joined, axis=1)
    graph = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(len(runs), len(runs)))
    _, groups = connected_components(graph, directed=False)
    return np.asarray(groups)


def moving_intervals(pitches: Ints) -> Ints:
    steps = pitches[1:] - pitches[:-1]
    return np.asarray(steps[steps != 0])


def interval_runs(intervals: Ints) -> Ints:
    """Each run as one number, with a byte for each interval. A melody too short for a run is its own only one."""
    if len(intervals) < RUN_INTERVALS:
        return np.array([_hash(intervals) >> 1])  # halved to fit a signed integer
    return np.convolve(intervals, 256 ** np.arange(RUN_INTERVALS), "valid")


def scramble(numbers: NDArray[np.uint64]) -> NDArray[np.uint32]:
    """A 32-bit hash of each number."""
    mixed = numbers * SCRAMBLER
    return np.asarray(((mixed ^ (mixed >> 29)) * _SECOND_SCRAMBLER) >> 32).astype(np.uint32)


def _without_pickup(melody: Melody) -> Ints:
    """The pitches from the first downbeat on. Splits and fingerprints depend on this, so `analysis` is not asked."""
    if not len(melody):
        return melody.pitches
    downbeat = melody.onsets[0] + melody.lead_in
    return melody.pitches[np.searchsorted(melody.onsets, downbeat) :]


def _hash(intervals: Ints) -> int:
    return int.from_bytes(hashlib.blake2b(intervals.astype(np.int8).tobytes(), digest_size=8).digest())


def _min_hashes(runs: Sequence[Ints]) -> NDArray[np.uint32]:
    """For each melody, the least value that each hash function gives to any of its runs."""
    hashes = scramble(np.concatenate(runs).astype(np.uint64))
    starts = np.cumsum([0, *map(len, runs[:-1])])
    return np.column_stack([np.minimum.reduceat(hashes * multiplier, starts) for multiplier in _MULTIPLIERS])


def _equal_neighbours(keys: NDArray[np.uint64]) -> Ints:
    """Pairs of indices, shaped (2, pairs), that chain together every set of equal keys."""
    order = np.argsort(keys, kind="stable")
    neighbours = np.stack([order[:-1], order[1:]])
    return neighbours[:, keys[order[:-1]] == keys[order[1:]]]
