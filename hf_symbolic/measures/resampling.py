"""How much an OA owes to chance: bootstrap draws, and what real melodies score against each other.

Melodies are what is resampled, since the distances between them are not independent.
"""

import numpy as np

from ..melody import Floats
from .distances import pairwise
from .overlap import Density, overlap

DRAWS = 100
CEILING_DRAWS = 30
# Larger sets are thinned to this for the distance features, which makes their intervals conservative.
MAX_MELODIES = 500
_POOLED = 4096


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
