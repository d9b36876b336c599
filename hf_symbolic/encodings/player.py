"""Turning the events of a grammar back into a `Melody`."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ..chord import Chord, chord_changes
from ..melody import REST, Melody, Meter, to_ticks
from .controls import KEY, KIND, NO_KIND, NO_STYLE, STYLE

# An event is an action and its value:
#   ("note", pitch), ("silence", None)   what sounds from now on
#   ("wait", steps)                      time passes
#   ("next wait", steps)                 plays nothing, but lets a constraint refuse a length before any pitch is tried
#   ("meter", (beats, unit)), ("end", None)
#   ("control", (name, value))           a fact of the plan, such as the key
#   ("open", None), ("first ending", None), ("repeat", None)   repeat signs
#   ("bar", None)                        a bar starts
#   ("copy", (index, steps))             plays an earlier bar again, or only its first `steps`
#   ("chord", (steps, chord))            a chord that started so many steps ago
#   ("chords again", (time, steps))      sent only to constraints: a repeat or copy plays its chords again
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


class MeterChange(NamedTuple):
    """A meter, from a time in steps, with the number of bars before it."""

    beats: int
    unit: int
    time: int
    bars_before: int


class _Start(NamedTuple):
    """Where a bar or a repeat starts."""

    played: int  # the events before it
    time: int


class _Repeat(NamedTuple):
    start: _Start
    first_ending: int | None = None  # the events before it


class PlayerSnapshot(NamedTuple):
    """A moment that a player can be rewound to."""

    time: int
    changes: int
    meters: int
    controls: int
    played: int
    bars: int
    chords: int
    repeat: _Repeat


class Player:
    """Plays events in order. Times are in steps, and a note sounds until the next note or silence."""

    def __init__(self, resolution: int, meter: Meter) -> None:
        self.resolution = resolution
        self.time = 0
        self.changes = [Change(0, REST)]
        self.meters = [MeterChange(meter.beats, meter.unit, 0, 0)]
        self.controls: list[tuple[str, Any]] = []
        self.chords: dict[int, Chord] = {}  # by time
        self._chords_before: list[tuple[int, Chord | None]] = []  # for each chord, its time and what it replaced
        self._played: list[Event] = []
        self._bar_starts: list[_Start] = []
        self._repeat = _Repeat(_Start(0, 0))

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
        """Play until `allows` refuses an event, and say whether it took them all. Repeats reach it played out."""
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
                self.meters.append(MeterChange(value[0], value[1], self.time, math.ceil(self.bars)))
            elif action == "control":
                self.controls.append(value)
                continue
            elif action == "next wait":
                continue
            elif action == "chord":
                self._set_chord(max(self.time - value[0], 0), value[1])
                continue
            self._played.append(event)
        return True

    def _follow(self, sign: str, value: Any, allows: Callable[[Self, Event], bool] | None) -> bool:
        start, ending = self._repeat
        if sign == "bar":
            self._bar_starts.append(_Start(len(self._played), self.time))
        elif sign == "copy":
            index, steps = value
            start, stop = self._bar_starts[index : index + 2]
            events = self._played[start.played : stop.played]
            return self._play_again(_first_steps(events, steps) if steps else events, start.time, allows)
        elif sign == "first ending":
            self._repeat = _Repeat(start, len(self._played))
        else:
            if sign == "repeat" and not self._play_again(self._played[start.played : ending], start.time, allows):
                return False
            self._repeat = _Repeat(_Start(len(self._played), self.time))
        return True

    def _play_again(self, events: Iterable[Event], source: int, allows: Callable[[Self, Event], bool] | None) -> bool:
        """The events were first played from the time `source`."""
        start = self.time
        if not self.play(events, allows):
            return False
        if not self.chords:
            return True
        if allows and not allows(self, ("chords again", (source, self.time - start))):
            return False
        for step in range(self.time - start):
            if source + step in self.chords:
                self._set_chord(start + step, self.chords[source + step])
        return True

    def _set_chord(self, time: int, chord: Chord) -> None:
        self._chords_before.append((time, self.chords.get(time)))
        self.chords[time] = chord

    def control(self, name: str) -> Any:
        """The first value of a control, if any."""
        return next((value for control, value in self.controls if control == name), None)

    def latest_control(self, name: str) -> Any:
        return next((value for control, value in reversed(self.controls) if control == name), None)

    def mark(self) -> PlayerSnapshot:
        sizes = len(self.changes), len(self.meters), len(self.controls), len(self._played), len(self._bar_starts)
        return PlayerSnapshot(self.time, *sizes, len(self._chords_before), self._repeat)

    def rewind(self, mark: PlayerSnapshot) -> None:
        self.time, self._repeat = mark.time, mark.repeat
        del self.changes[mark.changes :], self.meters[mark.meters :], self.controls[mark.controls :]
        del self._played[mark.played :], self._bar_starts[mark.bars :]
        while len(self._chords_before) > mark.chords:
            time, replaced = self._chords_before.pop()
            if replaced is None:
                del self.chords[time]
            else:
                self.chords[time] = replaced

    def copy(self) -> Self:
        twin = copy.copy(self)
        vars(twin).update({name: value.copy() for name, value in vars(self).items() if isinstance(value, list | dict)})
        return twin

    def melody(self) -> Melody:
        """What has been played. A note that has not lasted a step is left out, and so is a chord that is no change."""
        spans = pairwise([*self.changes, Change(self.time, REST)])
        notes = [(now.time, then.time, now.pitch) for now, then in spans if now.pitch != REST and then.time > now.time]
        onsets, ends, pitches = np.array(notes, dtype=np.int64).reshape(-1, 3).T
        meters = tuple(Meter(beats, unit, int(to_ticks(time, self.resolution))) for beats, unit, time, _ in self.meters)
        onsets, ends = to_ticks(onsets, self.resolution), to_ticks(ends, self.resolution)
        key, kind, style = self.control(KEY.name), self.control(KIND.name), self.control(STYLE)
        kind, style = None if kind == NO_KIND else kind, None if style == NO_STYLE else style
        return Melody(onsets, ends, pitches, meters, key, kind=kind, chords=self._chord_changes(), style=style)

    def _chord_changes(self) -> tuple[Chord, ...]:
        times = sorted(self.chords)
        ticks = to_ticks(times, self.resolution).tolist()
        return chord_changes(self.chords[time].at(tick) for time, tick in zip(times, ticks, strict=True))


def _first_steps(events: list[Event], steps: int) -> Iterator[Event]:
    for action, value in events:
        if action != "wait":
            yield action, value
            continue
        yield action, min(value, steps)
        steps -= value
        if steps <= 0:
            return
