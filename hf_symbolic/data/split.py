"""A split that keeps every version of a tune on one side, in time linear in the corpus.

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

HELD_OUT_SHARE = 0.1
OPENING_INTERVALS = 12
RUN_INTERVALS = 6
MIN_SIMILARITY = 0.2
_HASHES = 128
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"minhash").digest(4 * _HASHES), dtype="<u4") | 1


class Sketches(NamedTuple):
    """A row for each melody: hashes of two openings, and the MinHash of its runs."""

    openings: NDArray[np.uint64]
    runs: NDArray[np.uint32]

    @classmethod
    def of(cls, melodies: Sequence[Melody]) -> Self:
        openings, runs = [], []
        for melody in melodies:
            intervals = moving_intervals(melody.pitches)
            # Settings of a tune often differ in their pickup.
            downbeat = np.searchsorted(melody.onsets, melody.onsets[0] + melody.pickup) if len(melody) else 0
            from_downbeat = moving_intervals(melody.pitches[downbeat:])
            versions = intervals, from_downbeat if len(from_downbeat) >= OPENING_INTERVALS else intervals
            openings.append([_hash(version[:OPENING_INTERVALS]) for version in versions])
            runs.append(interval_runs(intervals))
        mixed = np.concatenate(runs).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        mixed = ((mixed ^ mixed >> 29) * np.uint64(0xBF58476D1CE4E5B9) >> 32).astype(np.uint32)
        starts = np.cumsum([0, *map(len, runs[:-1])])
        minima = [np.minimum.reduceat(mixed * multiplier, starts) for multiplier in _MULTIPLIERS]
        return cls(np.array(openings, dtype=np.uint64), np.column_stack(minima))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def moving_intervals(pitches: Ints) -> Ints:
    steps = pitches[1:] - pitches[:-1]
    return np.asarray(steps[steps != 0])


def interval_runs(intervals: Ints) -> Ints:
    """Each run as one number. A melody too short for a run has itself as its only one."""
    if len(intervals) < RUN_INTERVALS:
        return np.array([_hash(intervals) >> 1])
    return np.convolve(intervals, 256 ** np.arange(RUN_INTERVALS), "valid")


def _hash(intervals: Ints) -> int:
    return int.from_bytes(hashlib.blake2b(intervals.astype(np.int8).tobytes(), digest_size=8).digest())


def _equal_neighbours(keys: NDArray[np.uint64]) -> Ints:
    """Pairs of indices that chain together every set of equal keys."""
    order = np.argsort(keys, kind="stable")
    return np.stack([order[:-1], order[1:]])[:, keys[order[:-1]] == keys[order[1:]]]


def group_tunes(sketches: Sketches) -> Ints:
    """A number for each melody, shared by the versions of one tune."""
    openings, runs = sketches
    links = [_equal_neighbours(openings.ravel()) // openings.shape[1]]
    for band in np.ascontiguousarray(runs).view(np.uint64).T:
        first, second = pairs = _equal_neighbours(band)
        links.append(pairs[:, (runs[first] == runs[second]).mean(axis=1) >= MIN_SIMILARITY])
    edges = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(edges.shape[1], dtype=bool), tuple(edges)), shape=(len(runs), len(runs)))
    return np.asarray(connected_components(graph, directed=False)[1])


def split_indices(sketches: Sketches) -> dict[str, Ints]:
    """A tenth each for test and validation. Tunes are taken in the order of a hash, so file names play no part."""
    groups = group_tunes(sketches)
    sizes = np.bincount(groups)
    hashes = np.full(len(sizes), 2**64 - 1, dtype=np.uint64)
    np.minimum.at(hashes, groups, sketches.openings[:, 0])
    # The least of many hashes is small, which would send the most copied tunes to test.
    hashes *= np.uint64(0x9E3779B97F4A7C15)
    quota = max(round(HELD_OUT_SHARE * len(groups)), 1)
    order = np.lexsort((hashes, sizes > quota))

    held_out = {}
    for name, others in (("test", 2), ("validation", 1)):
        count = int(np.searchsorted(np.cumsum(sizes[order]), quota)) + 1
        held_out[name], order = np.split(order, [max(min(count, len(order) - others), 0)])
    chosen = {"train": order, "validation": held_out["validation"], "test": held_out["test"]}
    return {name: np.flatnonzero(np.isin(groups, members)) for name, members in chosen.items()}
