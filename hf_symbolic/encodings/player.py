"""Turning what a grammar hears back into a `Melody`."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from ..melody import Melody, Meter, to_ticks

# ("note", pitch), ("silence", None), ("wait", steps), ("meter", (beats, unit)),
# and for repeats ("open", None), ("first ending", None) and ("repeat", None).
Event = tuple[str, Any]
SILENCE: Event = ("silence", None)


class Player:
    """Plays events in order. A note sounds until the next note or silence."""

    def __init__(self, resolution: int, meter: Meter) -> None:
        self.resolution = resolution
        self.time = 0
        self._meters = [meter]  # timed in steps until the melody is made
        self._bars_before_meter = 0
        self._changes: list[tuple[int, int]] = []  # from each time on: a pitch, or -1 for silence
        self._section: list[Event] = []
        self._ending = 0

    @property
    def bars(self) -> float:
        """How many bars have gone by."""
        beats, unit, start = self._meters[-1]
        return self._bars_before_meter + (self.time - start) * unit / (4 * self.resolution * beats)

    def play(self, events: Iterable[Event]) -> None:
        for event in events:
            action, value = event
            if action == "wait":
                self.time += value
            elif action in ("note", "silence"):
                self._changes.append((self.time, -1 if value is None else value))
            elif action == "meter":
                self._bars_before_meter = math.ceil(self.bars)
                self._meters.append(Meter(*value)._replace(tick=self.time))
            else:
                self._navigate(action)
                continue
            self._section.append(event)

    def _navigate(self, action: str) -> None:
        if action == "first ending":
            self._ending = len(self._section)
            return
        if action == "repeat":
            self.play(self._section[: self._ending or None])
        self._section, self._ending = [], 0

    def melody(self, bars: int | None = None) -> Melody:
        """What has been played, cut after `bars` if given. A note that has not lasted a step is left out."""
        changes = [*self._changes, (self.time, -1)]
        notes = [(a, b, pitch) for (a, pitch), (b, _) in pairwise(changes) if pitch >= 0 and b > a]
        onsets, ends, pitches = zip(*notes, strict=True) if notes else ((), (), ())
        meters = tuple(meter._replace(tick=int(to_ticks(meter.tick, self.resolution))) for meter in self._meters)
        melody = Melody(to_ticks(onsets, self.resolution), to_ticks(ends, self.resolution), np.array(pitches), meters)
        return melody if bars is None else melody.cut(0, bars)
