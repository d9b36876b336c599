"""Turning what a grammar hears back into a `Melody`."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ..melody import REST, Melody, Meter, to_ticks
from .controls import KEY, KIND, NO_KIND

# What is played: ("note", pitch), ("silence", None), ("wait", steps), ("meter", (beats, unit)) and ("end", None).
# A plan is told as ("control", (name, value)). For repeat signs there are ("open", None), ("first ending", None) and
# ("repeat", None). Where each bar starts with ("bar", None), ("copy", (index, steps)) plays one again, or
# only its first `steps`.
Event = tuple[str, Any]
SILENCE: Event = ("silence", None)
END: Event = ("end", None)
CADENCE: Event = ("control", ("cadence", None))
PLAN_DONE: Event = ("control", ("plan done", None))
NEW_BAR: Event = ("bar", None)
_SIGNS = frozenset({"open", "first ending", "repeat", "bar", "copy"})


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
    controls: int
    played: int
    bars: int
    section: tuple[int, int | None]


class Player:
    """Plays events in order. Times are in steps, and a note sounds until the next note or silence."""

    def __init__(self, resolution: int, meter: Meter) -> None:
        self.resolution = resolution
        self.time = 0
        self.changes = [Change(0, REST)]
        self.meters = [Stretch(meter.beats, meter.unit, 0, 0)]
        self.controls: list[tuple[str, Any]] = []
        self._played: list[Event] = []
        self._bar_starts: list[int] = []  # in `_played`
        self._section: tuple[int, int | None] = (0, None)  # where it and its first ending start in `_played`

    @property
    def bar_steps(self) -> int:
        return 4 * self.resolution * self.meters[-1].beats // self.meters[-1].unit

    @property
    def bars(self) -> float:
        """How many bars have gone by."""
        return self.meters[-1].bars_before + (self.time - self.meters[-1].time) / self.bar_steps

    @property
    def bar_count(self) -> int:
        """How many bars have started, in an encoding that marks them."""
        return len(self._bar_starts)

    @property
    def first_onset(self) -> int | None:
        for change in self.changes:
            if change.pitch != REST:
                return change.time
        return None

    @property
    def last_note_end(self) -> int:
        """When the latest note that has lasted stopped, or now if it still sounds."""
        end = self.time
        for change in reversed(self.changes):
            if change.pitch != REST and change.time < end:
                return end
            end = change.time
        return 0

    @property
    def last_pitch(self) -> int | None:
        return next((change.pitch for change in reversed(self.changes) if change.pitch != REST), None)

    def play(self, events: Iterable[Event], allows: Callable[[Self, Event], bool] | None = None) -> bool:
        """Play until `allows` refuses an event, and say whether it took them all. It hears repeats played out."""
        for event in events:
            action, value = event
            if action in _SIGNS:
                if not self._follow(action, value, allows):
                    return False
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
            elif action == "control":
                self.controls.append(value)
                continue
            self._played.append(event)
        return True

    def _follow(self, sign: str, value: Any, allows: Callable[[Self, Event], bool] | None) -> bool:
        start, ending = self._section
        if sign == "bar":
            self._bar_starts.append(len(self._played))
        elif sign == "copy":
            index, steps = value
            events = self._played[self._bar_starts[index] : self._bar_starts[index + 1]]
            return self.play(_first_steps(events, steps) if steps else events, allows)
        elif sign == "first ending":
            self._section = (start, len(self._played))
        else:
            if sign == "repeat" and not self.play(self._played[start:ending], allows):
                return False
            self._section = (len(self._played), None)
        return True

    def control(self, name: str) -> Any:
        """The first value that was told for a control, if any."""
        return next((value for told, value in self.controls if told == name), None)

    def latest_control(self, name: str) -> Any:
        return next((value for told, value in reversed(self.controls) if told == name), None)

    def mark(self) -> Mark:
        sizes = len(self.changes), len(self.meters), len(self.controls), len(self._played), len(self._bar_starts)
        return Mark(self.time, *sizes, self._section)

    def rewind(self, mark: Mark) -> None:
        self.time, self._section = mark.time, mark.section
        del self.changes[mark.changes :], self.meters[mark.meters :], self.controls[mark.controls :]
        del self._played[mark.played :], self._bar_starts[mark.bars :]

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
        onsets, ends = to_ticks(onsets, self.resolution), to_ticks(ends, self.resolution)
        kind = self.control(KIND.name)
        return Melody(onsets, ends, pitches, meters, self.control(KEY.name), kind=None if kind == NO_KIND else kind)


def _first_steps(events: list[Event], steps: int) -> Iterator[Event]:
    for action, value in events:
        if action != "wait":
            yield action, value
            continue
        yield action, min(value, steps)
        steps -= value
        if steps <= 0:
            return
