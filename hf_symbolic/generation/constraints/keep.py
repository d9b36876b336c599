"""Keeping music that is given."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from ...encodings.player import Event, Player
from ...melody import REST, Melody, to_steps
from .base import Constraint

_WAITS = ("wait", "next wait")


class _Span(NamedTuple):
    """Up to `stop`, a note that began at `onset` sounds, or a rest."""

    stop: int
    pitch: int
    onset: int


class KeepNotes(Constraint):
    """The notes and rests of `melody` stand up to the tick `stop`.

    If that is a bar line, the last note may be tied over it. Within a bar, it keeps its length.
    """

    def __init__(self, melody: Melody, stop: int, resolution: int) -> None:
        self.stop = int(to_steps(stop, resolution))
        self.may_tie = stop in melody.bar_lines
        edges, sounds = melody.spans()
        steps = to_steps(edges, resolution).tolist()
        spans = [*map(_Span, steps[1:], sounds.tolist(), steps), _Span(max(self.stop, steps[-1]) + 1, REST, steps[-1])]
        self.spans = [span._replace(stop=min(span.stop, self.stop)) for span in spans if span.onset < self.stop]
        self._stops = [span.stop for span in self.spans]

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        sounding = player.changes[-1]
        if player.time >= self.stop:
            return self.may_tie or action != "wait" or sounding.pitch == REST or sounding.time >= self.stop
        span = self.spans[bisect_right(self._stops, player.time)]
        if action == "note":
            return bool(value == span.pitch and player.time == span.onset)
        if action == "silence":
            return span.pitch == REST or player.time == span.onset
        if action not in _WAITS:
            return action != "end"
        is_sounding = sounding.pitch == span.pitch and (span.pitch == REST or sounding.time == span.onset)
        if action == "wait" and not is_sounding:
            return False
        may_run_on = span.stop == self.stop and (span.pitch == REST or self.may_tie)
        return may_run_on or player.time + value <= span.stop

    def is_near(self, player: Player) -> bool:
        return player.time <= self.stop


class WholeNotes(Constraint):
    """Up to the tick `stop`, the notes of `melody` are split only where a writer would split them.

    A model that is led through given notes would otherwise guess a short length and tie on to it. It has never seen
    music spelt that way, and goes on in the same style.
    """

    def __init__(self, melody: Melody, stop: int, resolution: int) -> None:
        self.stop = int(to_steps(stop, resolution))
        ticks = np.concatenate([melody.onsets, melody.ends, melody.bar_lines, melody.bar_lines - melody.pickup])
        self.edges = frozenset(to_steps(ticks, resolution).tolist())

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action not in _WAITS or player.time + value >= self.stop:
            return True
        is_longest = value == 4 * player.resolution
        return is_longest or player.time + value in self.edges


class KeepMeters(Constraint):
    """The meters and bar lines of `melody` stand up to the tick `stop`."""

    def __init__(self, melody: Melody, stop: int, resolution: int) -> None:
        self.stop = int(to_steps(stop, resolution))
        self.meters = [meter for meter in melody.meters if meter.tick < max(stop, 1)]
        self.starts: list[int] = to_steps(np.array([meter.tick for meter in self.meters]), resolution).tolist()

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if player.time >= self.stop or action not in ("meter", *_WAITS):
            return True
        index = bisect_right(self.starts, player.time) - 1
        wanted, start, now = self.meters[index].signature, self.starts[index], player.meters[-1]
        if action == "meter":
            # A bar that is cut short restates its own meter before the next is given.
            return player.time == start and (value == wanted or (start > 0 and value == (now.beats, now.unit)))
        if (now.beats, now.unit) != wanted or (start - now.time) % player.bar_steps:
            return False
        return index + 1 == len(self.starts) or bool(player.time + value <= self.starts[index + 1])

    def is_near(self, player: Player) -> bool:
        return len(self.starts) > 1 and player.time <= self.starts[-1]
