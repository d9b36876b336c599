"""How much a score owes to chance: bootstrap draws of an OA, and permutation tests between two sets.

Melodies are what is resampled, since the distances between them are not independent.
"""

from collections.abc import Sequence
from math import comb

import numpy as np
from numpy.typing import NDArray

from ..melody import Floats, Ints, Melody
from .distances import pairwise
from .overlap import Density, overlap
from .versions import Sketches, group_tunes

DRAWS = 100
CEILING_DRAWS = 30
# Larger sets are thinned to this, which makes the distance features' intervals and the tests conservative.
MAX_MELODIES = 500
PERMUTATIONS = 600  # with the true order, so that the least p value is 1 / 600
DEVIATIONS_IN_95_PERCENT = 1.96
_POOLED = 4096
_ROUNDING = 1e-3  # deviations by which equal statistics may differ in single precision
# A tune with more versions than both of these is a generator repeating itself.
_MAX_SHARE_OF_A_TUNE, _USUAL_VERSIONS = 0.1, 4


def standard_order(melodies: Sequence[Melody]) -> list[int]:
    """Indices in an order that depends on the notes alone, so that file names cannot change a seeded draw."""
    notes = [(melody.pitches.tobytes(), melody.onsets.tobytes(), melody.ends.tobytes()) for melody in melodies]
    return sorted(range(len(notes)), key=notes.__getitem__)


def floods(tunes: Ints) -> Ints:
    """The tunes that make up too much of a set for their copies to count as versions."""
    return np.flatnonzero(np.bincount(tunes) > max(_MAX_SHARE_OF_A_TUNE * len(tunes), _USUAL_VERSIONS))


def independent_sample(melodies: Sequence[Melody], seed: int) -> Ints:
    """Indices of the melodies that a test may treat as independent: one version of each tune, but all of a flood."""
    chosen = np.random.default_rng(seed).permutation(standard_order(melodies))[:MAX_MELODIES]
    tunes = group_tunes(Sketches.of([melodies[index] for index in chosen]))
    kept = np.isin(tunes, floods(tunes))
    kept[np.unique(tunes, return_index=True)[1]] = True
    return np.asarray(chosen[kept])


def _contrasts(first: int, second: int, seed: int) -> NDArray[np.float32]:
    """Rows of weights that take the second set's mean from the first's: the true row, then shuffled ones."""
    true = np.repeat([1 / first, -1 / second], [first, second]).astype(np.float32)
    return np.vstack([true, np.random.default_rng(seed).permuted(np.tile(true, (PERMUTATIONS - 1, 1)), axis=1)])


def _p_values(statistics: Floats) -> Floats:
    """For (tests, permutations) statistics, Westfall and Young's p values, which allow for the number of tests."""
    spreads = statistics.std(axis=1, keepdims=True)
    scores = (statistics - statistics.mean(axis=1, keepdims=True)) / np.where(spreads > 0, spreads, 1)
    return np.asarray((scores.max(axis=0) >= scores[:, :1] - _ROUNDING).mean(axis=1))


def p_of_difference(generated: Sequence[Floats], reference: Sequence[Floats], seed: int) -> Floats:
    """For each feature, a permutation test of the energy distance between the sets. A feature has a row a melody."""
    contrasts = _contrasts(len(generated[0]), len(reference[0]), seed)
    energies = []
    for sides in zip(generated, reference, strict=True):
        points = np.concatenate(sides).reshape(contrasts.shape[1], -1)
        energies.append(-((contrasts @ pairwise(points, points).astype(np.float32)) * contrasts).sum(axis=1))
    return _p_values(np.array(energies, dtype=float))


def p_of_higher_mean(generated: Ints, reference: Ints, seed: int) -> float:
    """A one-sided permutation test."""
    values = np.concatenate([generated, reference])
    return float(_p_values((_contrasts(len(generated), len(reference), seed) @ (values - values[0]))[None])[0])


def p_of_higher_maximum(generated: Ints, reference: Ints) -> float:
    """The chance that so many of the highest values are all generated ones, which allows for the sets' sizes.

    >>> p_of_higher_maximum(np.array([9, 8, 1]), np.array([5, 4, 3]))  # 3/6 * 2/5
    0.2
    """
    higher = int(np.count_nonzero(generated > reference.max()))
    return comb(len(generated), higher) / comb(len(generated) + len(reference), higher)


def _counts(rng: np.random.Generator, population: int, size: int, draws: int) -> Floats:
    """How often each member is picked, in each draw of `size` with replacement."""
    return rng.multinomial(size, np.full(population, 1 / population), draws).astype(float)


def value_draws(generated: Floats, reference: Floats, seed: int) -> tuple[Floats, Floats]:
    """Resampled OAs of values, and OAs of two samples of the reference at the same two sizes."""
    rng = np.random.default_rng(seed)

    def draws(first: Floats) -> Floats:
        samples = ((rng.choice(first, len(generated)), rng.choice(reference, len(reference))) for _ in range(DRAWS))
        return np.array([overlap(Density(p), Density(q)) for p, q in samples])

    return draws(generated), draws(reference)


class _Pairs:
    """Distances, pooled in fine bins once so that each draw only counts them."""

    def __init__(self, first: Floats, second: Floats) -> None:
        distances = pairwise(first, second).ravel()
        self.bins = (distances * (_POOLED / (distances.max() or 1))).astype(np.intp)
        self.values = np.bincount(self.bins, distances) / np.maximum(np.bincount(self.bins), 1)
        if first is second:  # a melody drawn twice is not a pair
            self.bins[:: len(first) + 1] = len(self.values)

    def density(self, first: Floats, second: Floats) -> Density | None:
        counts = np.bincount(self.bins, np.outer(first, second).ravel())[: len(self.values)]
        return Density(self.values, counts) if counts.any() else None


def distance_draws(generated: Floats, reference: Floats, seed: int) -> tuple[Floats, Floats]:
    """The same for distances. One seed picks the same melodies for every feature, so draws can be averaged."""
    rng = np.random.default_rng(seed)
    generated, reference = (rng.permutation(points)[:MAX_MELODIES] for points in (generated, reference))
    n, m = len(generated), len(reference)

    def draws(within: _Pairs, between: _Pairs, population: int, count: int) -> Floats:
        picks = zip(_counts(rng, population, n, count), _counts(rng, m, m, count), strict=True)
        densities = ((within.density(a, a), between.density(a, b)) for a, b in picks)
        return np.array([overlap(p, q) if p and q else 0.0 for p, q in densities])

    real = _Pairs(reference, reference)
    resampled = draws(_Pairs(generated, generated), _Pairs(generated, reference), n, DRAWS)
    return resampled, draws(real, real, m, CEILING_DRAWS)
