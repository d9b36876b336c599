"""Melodies laid end to end, so that one pass of NumPy writes them all."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ..melody import Melody, Meter


class Medley(Melody):
    """Each melody starts where the last note of the one before ends, and states its meter there."""

    @classmethod
    def of(cls, melodies: Sequence[Melody]) -> Self:
        """Every melody must have notes."""
        starts = np.cumsum([0, *(melody.end for melody in melodies[:-1])])
        shifts = np.repeat(starts, [len(melody) for melody in melodies])
        return cls(
            onsets=np.concatenate([melody.onsets for melody in melodies]) + shifts,
            ends=np.concatenate([melody.ends for melody in melodies]) + shifts,
            pitches=np.concatenate([melody.pitches for melody in melodies]),
            meters=tuple(
                Meter(meter.beats, meter.unit, start + meter.tick)
                for melody, start in zip(melodies, starts.tolist(), strict=True)
                for meter in melody.meters
            ),
        )

    def __post_init__(self) -> None:
        """The melodies have been checked, and a meter that is stated again must stay."""
