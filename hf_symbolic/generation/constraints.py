"""Constraints: what a request forbids, on top of what the grammar does.

A constraint hears notes and waits rather than tokens, so it works with every encoding. It keeps no state: the player
holds what has been played. Times are in steps of the tokenizer's grid.
"""

from bisect import bisect_right
from collections.abc import Container
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..encodings.player import CADENCE, Event, Player
from ..key import OCTAVE
from ..melody import REST, Melody, Meter, to_steps


class Constraint:
    refuses_only_the_end: ClassVar[bool] = False  # if so, no other token need be tried out

    def allows(self, player: Player, event: Event) -> bool:
        """Whether the event may be played next."""
        raise NotImplementedError

    def is_near(self, player: Player) -> bool:
        """Whether a choice made now could leave no way on, so that the next few notes must be tried first."""
        return False

    def is_finished(self, player: Player) -> bool:
        """Whether the melody stops here, with no need of an end token."""
        return False


class FixedMeter(Constraint):
    """One meter from the first bar to the last, with no bar cut short."""

    def __init__(self, meter: Meter) -> None:
        self.meter = (meter.beats, meter.unit)

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action == "meter":
            return value == self.meter and player.time == 0 and len(player.meters) == 1
        return (player.meters[-1].beats, player.meters[-1].unit) == self.meter


class Excerpt(Constraint):
    """The melody goes on for so many bars, and is then cut off."""

    refuses_only_the_end = True

    def __init__(self, bars: int) -> None:
        self.bars = bars

    def allows(self, player: Player, event: Event) -> bool:
        return event[0] != "end" or self.is_finished(player)

    def is_finished(self, player: Player) -> bool:
        return player.bars >= self.bars


class Told(Constraint):
    """Where an encoding tells a control, its first value must be one of these."""

    def __init__(self, name: str, values: Container[Any]) -> None:
        self.name, self.values = name, values

    def allows(self, player: Player, event: Event) -> bool:
        action, told = event
        if action != "control" or told[0] != self.name or any(name == self.name for name, _ in player.controls):
            return True
        return told[1] in self.values


class ReachGoals(Constraint):
    """After the step `start`, each part ends on the note that the model's own plan gave it as a goal."""

    def __init__(self, start: int = 0) -> None:
        self.start = start

    def allows(self, player: Player, event: Event) -> bool:
        if event != CADENCE or player.time <= self.start or player.last_pitch is None:
            return True
        goal = next(value for name, value in reversed(player.controls) if name == "goal")
        return bool(player.last_pitch % OCTAVE == goal)


class _Span(NamedTuple):
    """Up to `stop`, a note that began at `onset` sounds, or a rest, in a meter that has a bar line at `bar_line`."""

    stop: int
    pitch: int
    onset: int
    meter: tuple[int, int]
    bar_line: int


class Keep(Constraint):
    """The notes, rests and meters of `melody` stand up to the tick `stop`.

    If that is a bar line, the last note may be tied over it. Within a bar, it keeps its length.
    """

    def __init__(self, melody: Melody, stop: int, resolution: int) -> None:
        self.stop = int(to_steps(stop, resolution))
        self.may_tie = stop in melody.bar_lines
        self.spans = _spans(melody, stop, resolution)
        self._stops = [span.stop for span in self.spans]

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        sounding = player.changes[-1]
        if player.time >= self.stop:
            return self.may_tie or action != "wait" or sounding.pitch == REST or sounding.time >= self.stop
        index = bisect_right(self._stops, player.time)
        span = self.spans[index]
        if action == "note":
            return bool(value == span.pitch and player.time == span.onset)
        if action == "silence":
            return span.pitch == REST or player.time == span.onset
        if action == "meter":
            return bool(value == span.meter and player.time == span.bar_line)
        if action != "wait":
            return action != "end"
        meter = player.meters[-1]
        if (meter.beats, meter.unit) != span.meter or (span.bar_line - meter.time) % player.bar_steps:
            return False
        if sounding.pitch != span.pitch or (span.pitch != REST and sounding.time != span.onset):
            return False
        may_run_on = span.stop == self.stop and (span.pitch == REST or self.may_tie)
        return may_run_on or player.time + value <= span.stop

    def is_near(self, player: Player) -> bool:
        return player.time <= self.stop


def _spans(melody: Melody, stop: int, resolution: int) -> list[_Span]:
    """The melody tiled up to `stop`, with a new span at each note, rest and change of meter."""
    meter_ticks = [meter.tick for meter in melody.meters]
    edges = np.unique([0, stop, *melody.onsets, *melody.ends, *meter_ticks])
    edges = edges[edges <= stop]
    spans = []
    for start, end in zip(edges.tolist(), to_steps(edges[1:], resolution).tolist(), strict=False):
        note = int(np.searchsorted(melody.ends, start, "right"))
        is_note = note < len(melody) and melody.onsets[note] <= start
        meter = melody.meters[bisect_right(meter_ticks, start) - 1]
        onset, bar_line = to_steps([melody.onsets[note] if is_note else start, meter.tick], resolution).tolist()
        spans.append(_Span(end, int(melody.pitches[note]) if is_note else REST, onset, meter[:2], bar_line))
    return spans
