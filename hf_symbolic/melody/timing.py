"""Ticks, meters and grids."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import UserError

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

# Ticks to a quarter note: divisible by 1 to 10 and by 128, so written rhythms and common MIDI clocks are exact.
QUARTER = 40320
OFF_GRID_SHARE = 0.05
# A shift of no more than one tick of the coarsest usual MIDI clock does not count as moving a note.
UNHEARD_TICKS = QUARTER // 96


class Meter(NamedTuple):
    """A time signature. It starts a new bar at `tick`, so stating it again in mid-bar cuts that bar short."""

    beats: int = 4
    unit: int = 4
    tick: int = 0

    @classmethod
    def parse(cls, text: str, tick: int = 0) -> Meter:
        match = re.fullmatch(r"([1-9]\d{0,2})/([1-9]\d{0,2})", str(text).strip())
        if not match:
            raise UserError(f"{text!r} is not a meter such as 4/4 or 6/8")
        return cls(int(match[1]), int(match[2]), tick)

    @property
    def signature(self) -> tuple[int, int]:
        """The meter apart from where it starts."""
        return self.beats, self.unit

    @property
    def bar_ticks(self) -> int:
        return round(4 * QUARTER * self.beats / self.unit)

    @property
    def is_compound(self) -> bool:
        return self.beats > 3 and self.beats % 3 == 0

    def __str__(self) -> str:
        return f"{self.beats}/{self.unit}"


def off_grid_warning(resolution: int, notes: int, moved: int, dropped: int) -> str | None:
    """What to tell a user whose music the grid changes audibly."""
    if moved + dropped <= OFF_GRID_SHARE * notes:
        return None
    return (
        f"this music is not on a grid of {resolution} steps a quarter: "
        f"rounding moves {moved / notes:.0%} of its {notes:,} notes and drops {dropped:,}"
    )


def to_steps(ticks: ArrayLike, resolution: int) -> Ints:
    """The nearest steps on a grid of `resolution` to a quarter."""
    return (np.asarray(ticks, dtype=np.int64) * resolution + QUARTER // 2) // QUARTER


def to_ticks(steps: ArrayLike, resolution: int) -> Ints:
    if QUARTER % resolution == 0:
        return np.asarray(steps, dtype=np.int64) * (QUARTER // resolution)
    return (np.asarray(steps, dtype=np.int64) * QUARTER + resolution // 2) // resolution
