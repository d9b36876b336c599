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

SPLITS = ("train", "validation", "test")
HELD_OUT = ("test", "validation")  # in the order in which they are filled
HELD_OUT_SHARE = 0.1
OPENING_INTERVALS = 12
RUN_INTERVALS = 6
MIN_SIMILARITY = 0.2
# A held-out split has collapsed if it is this many times smaller or larger than its share.
_COLLAPSE_FACTOR = 3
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


class Division(NamedTuple):
    """The rows of each split, those that belong in none, and what a user should know."""

    indices: dict[str, Ints]
    left_out: Ints
    notes: list[str]


def divide(sketches: Sketches, given: Sequence[str | None], sources: Sequence[str]) -> Division:
    """Keep the split that each melody was `given`, and carve any missing one from the rest."""
    groups = group_tunes(sketches)
    labels = np.array([name or "" for name in given])
    loose, in_train = labels == "", labels == "train"
    held_out = ~loose & ~in_train
    # A stray copy of a held-out tune, as in all.abc beside test.abc, must not be trained on.
    left_out = loose & np.isin(groups, groups[held_out])
    loose &= ~left_out
    # Where train is a small part of the music it is left whole. Otherwise it is the stray files that stay in train.
    movable = loose if loose.sum() > in_train.sum() else in_train

    pool = np.flatnonzero(loose | in_train)
    missing = [name for name in HELD_OUT if name not in labels]
    carved = carve(Sketches(sketches.openings[pool], sketches.runs[pool]), groups[pool], missing, movable[pool])
    indices = {name: np.flatnonzero(labels == name) for name in SPLITS}
    indices |= {name: pool[rows] for name, rows in carved.items()}

    notes = collapse_notes(groups[pool], carved, [sources[row] for row in pool.tolist()])
    notes += crossing_notes(groups, indices, sources)
    if loose.any() and not loose.all():
        kept = ", ".join(f"{np.sum(labels == name):,} in {name}" for name in SPLITS if name in labels)
        filled = ["train", *missing] if movable is loose else ["train"]
        notes.append(
            f"the corpus's own split is kept ({kept}), and the {loose.sum():,} melodies outside it, "
            f"such as {sources[int(loose.argmax())]}, go to {' and '.join(filled)}"
        )
    return Division(indices, np.flatnonzero(left_out), notes)


def carve(sketches: Sketches, groups: Ints, names: Sequence[str], movable: NDArray[np.bool_]) -> dict[str, Ints]:
    """A tenth for each named split, and the rest for train.

    Tunes are taken in the order of a hash, so file names play no part. One with a version that is not `movable` stays.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    hashes = np.full(len(sizes), 2**64 - 1, dtype=np.uint64)
    np.minimum.at(hashes, groups, sketches.openings[:, 0])
    # The least of many hashes is small, which would send the most copied tunes to test.
    hashes *= np.uint64(0x9E3779B97F4A7C15)
    quota = _quota(len(groups))
    order = np.lexsort((hashes, sizes > quota))
    order = order[~np.isin(order, groups[~movable])]

    in_train = np.ones(len(groups), dtype=bool)
    carved = {}
    for position, name in enumerate(names):
        tunes_to_leave = len(names) - position  # one for train, and one for each split to come
        count = int(np.searchsorted(np.cumsum(sizes[order]), quota)) + 1
        taken, order = np.split(order, [max(min(count, len(order) - tunes_to_leave), 0)])
        carved[name] = np.flatnonzero(np.isin(groups, taken))
        in_train[carved[name]] = False
    return {"train": np.flatnonzero(in_train)} | carved


def _quota(melodies: int) -> int:
    return max(round(HELD_OUT_SHARE * melodies), 1)


def collapse_notes(groups: Ints, carved: dict[str, Ints], sources: Sequence[str]) -> list[str]:
    """Name the tune whose many versions have left a carved split far from its share, if one has."""
    quota = _quota(len(groups))
    sizes = {name: len(carved[name]) for name in SPLITS if name in carved}
    held_out = [size for name, size in sizes.items() if name != "train"]
    if all(quota / _COLLAPSE_FACTOR <= size <= quota * _COLLAPSE_FACTOR for size in held_out) or len(groups) < len(
        sizes
    ):
        return []
    versions = np.flatnonzero(groups == np.bincount(groups).argmax())
    if len(versions) <= quota:
        return []
    return [
        f"the split has collapsed to {', '.join(f'{size:,} {name}' for name, size in sizes.items())}, because "
        f"{len(versions):,} of the {len(groups):,} melodies are versions or near-copies of one tune "
        f"({sources[int(versions[0])]}) and must stay together: remove the copies, or give train and test folders"
    ]


def crossing_notes(groups: Ints, indices: dict[str, Ints], sources: Sequence[str]) -> list[str]:
    """Name the held-out melodies that have a version in a split that is used before theirs."""
    notes = []
    for name, earlier in (("validation", "train"), ("test", "train"), ("test", "validation")):
        crossing = indices[name][np.isin(groups[indices[name]], groups[indices[earlier]])]
        if len(crossing):
            twin = indices[earlier][groups[indices[earlier]] == groups[crossing[0]]][0]
            notes.append(
                f"{len(crossing):,} of the {len(indices[name]):,} {name} melodies have a version in {earlier}, "
                f"which flatters their scores: {sources[crossing[0]]} and {sources[twin]}, for one"
            )
    return notes
