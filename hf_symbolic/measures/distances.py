"""Euclidean distances between melodies' features, and their densities."""

from collections.abc import Iterator

import numpy as np

from ..melody import Floats
from .overlap import Density

_PAIRS_PER_BLOCK = 2**20
_BINS = 2**18
PARTNERS = 2000  # the fewest melodies that each is compared with, if a set has so many


def pairwise(first: Floats, second: Floats) -> Floats:
    """The distance from each row of `first` to each row of `second`.

    >>> pairwise(np.array([[0.0, 0.0]]), np.array([[3.0, 4.0], [0.0, 1.0]]))
    array([[5., 1.]])
    """
    if first.shape[1] == 1:
        return np.asarray(np.abs(first - second.T))
    # Measuring from one of the points keeps a set of equal points exactly 0 apart.
    first, second = first - first[0], second - first[0]
    squares = first @ (-2 * second.T)
    squares += np.square(first).sum(axis=1)[:, None]
    squares += np.square(second).sum(axis=1)
    return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))


def distance_density(first: Floats, second: Floats | None = None) -> Density | None:
    """The density over all pairs of two sets, or over the ordered pairs within one. None if there are no pairs.

    So that time grows in line with the sets, those of at least twice `PARTNERS` are dealt into groups, and the pairs
    of each group stand for all. Every melody still counts equally.
    """
    within = second is None
    other = first if second is None else second
    pairs = len(first) * (len(first) - 1 if within else len(other))
    if not pairs:
        return None
    groups = min(len(first), len(other)) // PARTNERS
    if groups < 2 and len(first) * len(other) <= _PAIRS_PER_BLOCK:
        (values,) = _blocks(first, second)
        return Density(values, np.full(len(values), 2) if within else None)

    # Too many to hold: pool them in bins far finer than any bandwidth, each standing at its mean.
    longest = sum(float(pairwise(first[:1], points).max()) for points in (first, other)) or 1.0
    counts, sums = np.zeros((2, _BINS + 1))
    random = np.random.default_rng(0)
    first_groups, other_groups = _dealt(first, groups, random), _dealt(other, groups, random)
    for ours, theirs in zip(first_groups, other_groups, strict=True):
        for values in _blocks(ours, None if within else theirs):
            bins = (values * (_BINS / longest)).astype(np.intp)
            counts += np.bincount(bins, minlength=len(counts))
            sums += np.bincount(bins, values, len(counts))
    return Density(sums / np.maximum(counts, 1), counts * (pairs / counts.sum()))


def _dealt(points: Floats, groups: int, random: np.random.Generator) -> list[Floats]:
    return np.array_split(random.permutation(points), groups) if groups > 1 else [points]


def _blocks(first: Floats, second: Floats | None) -> Iterator[Floats]:
    """The distances between two sets, or within one in one order only, a few rows at a time."""
    rows = max(_PAIRS_PER_BLOCK // len(first if second is None else second), 1)
    for start in range(0, len(first), rows):
        if second is None:
            distances = pairwise(first[start : start + rows], first[start:])
            yield distances[np.arange(distances.shape[1]) > np.arange(len(distances))[:, None]]
        else:
            yield pairwise(first[start : start + rows], second).ravel()
