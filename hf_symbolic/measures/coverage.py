"""How much of the real music has a generated melody near it, after Naeem et al. (2020)."""

import numpy as np
from scipy.spatial.distance import cdist

from ..melody import Floats, Ints

_DRAWS = 10
_NEIGHBOURS = 3  # that a real melody can expect from a set like its own
_MAX_DEVIATIONS = 3.0  # so that no one feature decides a distance


def coverage(generated: Floats, real: Floats, tunes: Ints, rng: np.random.Generator) -> tuple[float, float]:
    """The share of real melodies with a generated neighbour, and with one among as many other real melodies.

    Rows are melodies' features, and `tunes` numbers the real ones. Half of the real tunes are to be covered, and the
    other half stands in for a perfect generator. A neighbour is as near as the melody's nearest few in its own half.
    """
    centre, scale = real.mean(axis=0), np.concatenate([generated, real]).std(axis=0)
    scale[scale == 0] = 1
    ours, theirs = (((rows - centre) / scale).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS) for rows in (generated, real))
    to_generated, to_real = cdist(theirs, ours, "cityblock"), cdist(theirs, theirs, "cityblock")
    to_other_tunes = np.where(tunes[:, None] == tunes, np.inf, to_real)
    shares = []
    for _ in range(_DRAWS):
        targets, others = halves(tunes, rng)
        size = min(len(generated), len(others))
        rank = min(round(_NEIGHBOURS * len(targets) / size), len(targets))
        radii = np.sort(to_other_tunes[np.ix_(targets, targets)])[:, max(rank, 1) - 1]
        nearest_generated = to_generated[np.ix_(targets, rng.permutation(len(generated))[:size])].min(axis=1)
        nearest_real = to_real[np.ix_(targets, rng.permutation(others)[:size])].min(axis=1)
        shares.append([np.mean(nearest_generated <= radii), np.mean(nearest_real <= radii)])
    by_generated, by_real = np.mean(shares, axis=0)
    return float(by_generated), float(by_real)


def halves(tunes: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The indices of two random halves that share no tune."""
    first = np.isin(tunes, rng.permutation(np.unique(tunes))[::2])
    return np.flatnonzero(first), np.flatnonzero(~first)
