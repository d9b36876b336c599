"""Euclidean distances between melodies' features, and their densities."""

import numpy as np

from ..melody import Floats
from .overlap import Density

_PAIRS_PER_BLOCK = 2**20
_BINS = 2**18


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
    """The density over all pairs of two sets, or over the ordered pairs within one. None if there are no pairs."""
    within = second is None
    other = first if second is None else second
    if within and len(first) < 2:
        return None

    def block(start: int, stop: int) -> Floats:
        if not within:
            return pairwise(first[start:stop], other).ravel()
        distances = pairwise(first[start:stop], other[start:])
        return distances[np.arange(distances.shape[1]) > np.arange(len(distances))[:, None]]

    rows = max(_PAIRS_PER_BLOCK // len(other), 1)
    if rows >= len(first):
        values = block(0, rows)
        return Density(values, np.full(len(values), 2) if within else None)

    # Too many to hold: pool them in bins far finer than any bandwidth, each standing at its mean.
    longest = sum(float(pairwise(first[:1], points).max()) for points in (first, other)) or 1.0
    counts, sums = np.zeros((2, _BINS + 1))
    for start in range(0, len(first), rows):
        values = block(start, start + rows)
        bins = (values * (_BINS / longest)).astype(np.intp)
        counts += np.bincount(bins, minlength=len(counts))
        sums += np.bincount(bins, values, len(counts))
    means = sums / np.maximum(counts, 1)
    if within:
        counts *= 2  # each pair was measured in one order only
    return Density(means, counts)
