"""Gaussian kernel densities, their overlapping area (OA) and their KL divergence.

This file imports nothing of its package, because it is bundled with the published `oa` metric.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_REACH = 8  # bandwidths from a value to where its kernel is cut
_STEPS = 32  # grid steps to a bandwidth
_KERNEL = np.exp(-0.5 * (np.arange(-_REACH * _STEPS, _REACH * _STEPS + 1) / _STEPS) ** 2)
# About five bandwidths from any value the grid stops being accurate, and the nearest values are summed in logs.
_TAIL = math.exp(-12.5)
_TAIL_NEIGHBOURS = np.arange(-40, 40)
_SCOTT_EXPONENT = -0.2
_NEGLIGIBLE = 1e-14  # of the peak of a density
_SAME = 1e-6  # values closer than this, relative to their size, differ only by rounding


class Density:
    """A Gaussian KDE with Scott's bandwidth, as in `scipy.stats.gaussian_kde`. `counts` repeats values.

    A sample with no spread has no such density, and stands as a point mass with a bandwidth of 0.
    """

    def __init__(self, values: ArrayLike, counts: ArrayLike | None = None) -> None:
        self.values = np.asarray(values, dtype=float).ravel()
        self.counts = np.ones(len(self.values)) if counts is None else np.asarray(counts, dtype=float).ravel()
        if counts is not None:
            self.values, self.counts = self.values[self.counts > 0], self.counts[self.counts > 0]
        if not len(self.values) or not np.isfinite(self.values).all():
            raise ValueError("a density needs at least one value, and all must be finite numbers")
        self.size = float(self.counts.sum())
        self.mean = float(np.einsum("i,i", self.counts, self.values)) / self.size
        self.std = math.sqrt(np.einsum("i,i", self.counts, (self.values - self.mean) ** 2) / self.size)
        has_spread = self.size > 1 and self.std > _SAME * min(abs(self.mean), 1)
        self.bandwidth = 0.0
        if has_spread:
            sample_std = self.std * math.sqrt(self.size / (self.size - 1))
            self.bandwidth = sample_std * self.size**_SCOTT_EXPONENT

    @cached_property
    def curve(self) -> tuple[Floats, Floats]:
        """A grid that reaches past every value, and the density on it, by linear binning."""
        step, low = self.bandwidth / _STEPS, self.values.min()
        places = (self.values - low) / step
        bins = places.astype(np.intp)
        totals = np.bincount(bins, self.counts)
        moments = np.bincount(bins, self.counts * (places - bins))
        filled = np.flatnonzero(totals)
        self._centroids = low + step * (filled + moments[filled] / totals[filled]), np.log(totals[filled])
        heights = np.convolve(np.append(totals - moments, 0) + np.append(0, moments), _KERNEL) * self._unit
        return low + step * (np.arange(len(heights)) - _REACH * _STEPS), heights

    @property
    def _unit(self) -> float:
        """The height of one value's kernel."""
        return 1 / (self.size * self.bandwidth * math.sqrt(2 * math.pi))

    def pdf(self, points: Floats) -> Floats:
        return np.asarray(np.interp(points, *self.curve, left=0, right=0))

    def log_pdf(self, points: Floats) -> Floats:
        heights = self.pdf(points)
        in_tail = heights < _TAIL * self._unit
        logs = np.log(heights, where=~in_tail, out=np.empty_like(heights))
        centroids, log_counts = self._centroids
        near = np.searchsorted(centroids, points[in_tail])[:, None] + _TAIL_NEIGHBOURS
        distances = (points[in_tail, None] - centroids.take(near, mode="clip")) / self.bandwidth
        terms = log_counts.take(near, mode="clip") - distances**2 / 2
        terms[(near < 0) | (near >= len(centroids))] = -np.inf
        largest = terms.max(axis=1)
        # Clipping spares exp the slow path that it takes on underflow.
        total = np.exp(np.maximum(terms - largest[:, None], -50)).sum(axis=1)
        logs[in_tail] = largest + np.log(total * self._unit)
        return logs


def _same_point(p: Density, q: Density) -> bool:
    return not p.bandwidth and not q.bandwidth and math.isclose(p.mean, q.mean, rel_tol=_SAME, abs_tol=_SAME)


def overlap(p: Density, q: Density) -> float:
    """The integral of min(p, q). A point mass overlaps only the same point mass."""
    if not p.bandwidth or not q.bandwidth:
        return float(_same_point(p, q))
    narrow, wide = sorted((p, q), key=lambda density: density.bandwidth)
    grid, heights = narrow.curve
    return min(float(np.minimum(heights, wide.pdf(grid)).sum()) * narrow.bandwidth / _STEPS, 1.0)


def divergence(p: Density, q: Density) -> float:
    """The integral of p ln(p/q), in nats. With a point mass it is infinite, unless both are the same one."""
    if not p.bandwidth or not q.bandwidth:
        return 0.0 if _same_point(p, q) else math.inf
    grid = p.curve[0][::2]
    if q.bandwidth < p.bandwidth / 2:
        grid = np.union1d(grid, q.curve[0][::2].clip(grid[0], grid[-1]))
    heights = p.pdf(grid)
    terms = np.zeros_like(grid)
    matters = heights > _NEGLIGIBLE * heights.max()
    terms[matters] = heights[matters] * (np.log(heights[matters]) - q.log_pdf(grid[matters]))
    return max(float(np.trapezoid(terms, grid)), 0.0)


def overlapping_area(first: ArrayLike, second: ArrayLike) -> float:
    """OA between the densities of two lists of numbers, of any lengths.

    >>> round(overlapping_area([1, 2, 3], [1, 2, 3]), 6), overlapping_area([1, 2, 3], [101, 102])
    (1.0, 0.0)
    """
    return overlap(Density(first), Density(second))
