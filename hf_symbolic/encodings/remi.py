"""REMI for one voice: `bar pos_0 pitch_60 dur_24 pos_24 rest dur_12 ...`

Durations alone carry time, and bar and position tokens tell the model where it is. So any position
grid is lossless, none included. A note that crosses a bar line, or outlasts a whole note, goes on with `tie`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import UserError
from ..melody import HOLD, REST, Ints, Melody, Meter, to_steps
from .base import Encoding, Option
from .player import SILENCE, Event

# Positions start again after two whole notes, so that bars of any length share the tokens.
_POSITION_WHOLES = 2


class Place(NamedTuple):
    expects: str
    bar_steps: int
    step: int = 0
    position: int = -1  # the last one written in this bar
    sounding: bool = False


class REMI(Encoding[Place]):
    name = "remi"
    has_positions = True

    def declare(self) -> None:
        self.whole = 4 * self.resolution
        self.positions = self.whole if self.settings.positions is None else self.settings.positions
        if not isinstance(self.positions, int) or not 0 <= self.positions <= 3840:
            raise UserError(f"positions must be from 0 to 3,840 to a whole note, not {self.positions!r}")
        self.add_pitches()
        self.add("rest", "rest")
        self.add("tie", "tie")
        self.add("duration", {steps: f"dur_{steps}" for steps in range(1, self.whole + 1)})
        self.add("bar", "bar")
        self.add("position", {n: f"pos_{n}" for n in range(_POSITION_WHOLES * self.positions)})

    def write(self, melody: Melody) -> Ints:
        starts, lengths, sounds, meter_columns = self.spans(melody, melody.bar_lines, longest=self.whole)
        bar_lines = to_steps(melody.bar_lines, self.resolution)
        steps = starts - bar_lines[np.searchsorted(bar_lines, starts, "right") - 1]
        columns = [meter_columns, self.column("bar", steps == 0)]
        if self.positions:
            positions = self._position(steps)
            is_new = steps == 0
            is_new[1:] |= positions[1:] != positions[:-1]
            columns.append(self.column("position", is_new, positions))
        return self.read_across(
            *columns,
            self.pitch_columns(sounds),
            self.column("rest", sounds == REST),
            self.column("tie", sounds == HOLD),
            self.vocabulary.lookup("duration", lengths),
        )

    def pitch_columns(self, sounds: Ints) -> Ints:
        return self.column("pitch", sounds >= 0, sounds)

    def initial_state(self) -> Place:
        return Place("bar" if self.settings.meter else "meter", self.bar_steps(self.meter))

    def allowed(self, state: Place) -> tuple[Option, ...]:
        if state.expects == "duration":
            return (("duration", range(1, min(state.bar_steps - state.step, self.whole) + 1)),)
        if state.expects == "meter":
            return "meter", "end"
        # Between notes the melody may end, or a meter may start a new bar.
        between = ("meter", "end") if state.expects == "note" else ()
        if state.expects == "bar":
            return ("bar", "end") if self.settings.meter else ("bar",)
        if state.step == state.bar_steps:
            return "bar", *between
        if self.positions and state.position != (position := self._position(state.step)):
            return ("position", (position,)), *between
        return "pitch", "rest", *("tie",) * state.sounding, *between

    def advance(self, state: Place, kind: str, value: Any) -> tuple[Place, Sequence[Event]]:
        _, bar_steps, step, position, sounding = state
        match kind:
            case "meter":
                return Place("bar", self.bar_steps(Meter(*value)), sounding=sounding), [("meter", value)]
            case "bar":
                return Place("sound", bar_steps, sounding=sounding), []
            case "position":
                return Place("sound", bar_steps, step, value, sounding), []
            case "duration":
                return Place("note", bar_steps, step + value, position, sounding), [("wait", value)]
            case "pitch":
                return Place("duration", bar_steps, step, position, True), [("note", value)]
            case "rest":
                return Place("duration", bar_steps, step, position, False), [SILENCE]
        return state._replace(expects="duration"), []

    def _position(self, steps: Any) -> Any:
        return steps * self.positions // self.whole % (_POSITION_WHOLES * self.positions)
