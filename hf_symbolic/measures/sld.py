"""SLD (Li, Li and Fazekas, 2023): how unevenly an embedding space lays out equal intervals.

This file imports nothing of its package, because it is bundled with the published `sld` metric.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def pitch_vectors(classes: ArrayLike, octaves: ArrayLike) -> NDArray[np.float64]:
    """A vector for each MIDI pitch: its class row plus its octave row."""
    classes, octaves = np.asarray(classes, dtype=float), np.asarray(octaves, dtype=float)
    if classes.ndim != 2 or len(classes) != 12 or octaves.ndim != 2 or octaves.shape[1] != classes.shape[1]:
        raise ValueError("give 12 class vectors, and octave vectors of the same size")
    return np.asarray((octaves[:, None] + classes).reshape(-1, classes.shape[1])[:128])


def sld(vectors: ArrayLike, max_interval: int = 24) -> float:
    """Sum, over intervals up to `max_interval`, the standard deviation of the distances between vectors that far apart.

    Vectors are in pitch order. Each dimension is standardised first, and a constant one becomes 0.

    >>> round(sld([[0], [1], [3], [7]], max_interval=2), 6)
    1.024718
    """
    vectors = np.asarray(vectors, dtype=float)
    if vectors.ndim != 2 or len(vectors) < 2 or not np.isfinite(vectors).all() or max_interval < 1:
        raise ValueError("SLD needs two or more vectors of finite numbers, and an interval of at least 1")
    varies = np.ptp(vectors, axis=0) > 0
    standard = (vectors[:, varies] - vectors[:, varies].mean(axis=0)) / vectors[:, varies].std(axis=0)
    intervals = range(1, min(max_interval, len(vectors) - 1) + 1)
    return float(sum(np.linalg.norm(standard[n:] - standard[:-n], axis=1).std() for n in intervals))
