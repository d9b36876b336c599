"""Turning what a grammar hears back into a `Melody`."""

import copy
import math
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ..melody import REST, Melody, Meter, to_ticks

# What is played: ("note", pitch), ("silence", None), ("wait", steps), ("meter", (beats, unit)) and ("end", None).
# For repeats there are ("open", None), ("first ending", None) and ("repeat", None).
Event = tuple[str, Any]
SILENCE: Event = ("silence", None)
END: Event = ("end", None)
_SIGNS = frozenset({"open", "first ending", "repeat"})


class Change(NamedTuple):
    """From `time` on, a pitch sounds, or `REST`."""

    time: int
    pitch: int


class Stretch(NamedTuple):
    """A meter, from a time in steps, with the number of bars before it."""

    beats: int
    unit: int
    time: int
    bars_before: int


class Mark(NamedTuple):
    """A moment that a player can be rewound to."""

    time: int
    changes: int
    meters: int
    played: int
    section: tuple[int, int | None]


class Player:
    """Plays events in order. Times are in steps, and a note sounds until the next note or silence."""

    def __init__(self, resolution: int, meter: Meter) -> None:
        self.resolution = resolution
        self.time = 0
        self.changes = [Change(0, REST)]
        self.meters = [Stretch(meter.beats, meter.unit, 0, 0)]
        self._played: list[Event] = []
        self._section: tuple[int, int | None] = (0, None)  # where it and its first ending start in `_played`

    @property
    def bar_steps(self) -> int:
        return 4 * self.resolution * self.meters[-1].beats // self.meters[-1].unit

    @property
    def bars(self) -> float:
        """How many bars have gone by."""
        return self.meters[-1].bars_before + (self.time - self.meters[-1].time) / self.bar_steps

    def play(self, events: Iterable[Event], allows: Callable[[Self, Event], bool] | None = None) -> bool:
        """Play until `allows` refuses an event, and say whether it took them all. It hears repeats played out."""
        for event in events:
            action, value = event
            if action in _SIGNS:
                if not self.play(self._follow(action), allows):
                    return False
                if action != "first ending":
                    self._section = (len(self._played), None)
                continue
            if allows and not allows(self, event):
                return False
            if action == "wait":
                self.time += value
            elif action == "note":
                self.changes.append(Change(self.time, value))
            elif action == "silence":
                self.changes.append(Change(self.time, REST))
            elif action == "meter":
                self.meters.append(Stretch(value[0], value[1], self.time, math.ceil(self.bars)))
            self._played.append(event)
        return True

    def _follow(self, sign: str) -> list[Event]:
        """What a repeat sign plays again."""
        start, ending = self._section
        if sign == "first ending":
            self._section = (start, len(self._played))
        return self._played[start:ending] if sign == "repeat" else []

    def mark(self) -> Mark:
        return Mark(self.time, len(self.changes), len(self.meters), len(self._played), self._section)

    def rewind(self, mark: Mark) -> None:
        self.time, self._section = mark.time, mark.section
        del self.changes[mark.changes :], self.meters[mark.meters :], self._played[mark.played :]

    def copy(self) -> Self:
        twin = copy.copy(self)
        vars(twin).update({name: list(value) for name, value in vars(self).items() if isinstance(value, list)})
        return twin

    def melody(self) -> Melody:
        """What has been played. A note that has not lasted a step is left out."""
        spans = pairwise([*self.changes, Change(self.time, REST)])
        notes = [(now.time, then.time, now.pitch) for now, then in spans if now.pitch != REST and then.time > now.time]
        onsets, ends, pitches = np.array(notes, dtype=np.int64).reshape(-1, 3).T
        meters = tuple(Meter(beats, unit, int(to_ticks(time, self.resolution))) for beats, unit, time, _ in self.meters)
        return Melody(to_ticks(onsets, self.resolution), to_ticks(ends, self.resolution), pitches, meters)
