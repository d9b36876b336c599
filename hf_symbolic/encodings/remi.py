"""REMI for one voice: `bar pos_0 pitch_60 dur_24 pos_24 rest dur_12 ...`

Durations alone carry time, and bar and position tokens tell the model where it is. So any position
grid is lossless, none included. A note that crosses a bar line, or outlasts a whole note, goes on with `tie`.
"""

from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import UserError
from ..melody import HIGHEST_PITCH, HOLD, REST, Ints, Melody, Meter, to_steps
from .base import Encoding, Option
from .player import SILENCE, Event

# Positions start again after two whole notes, so that bars of any length share the tokens.
_POSITION_WHOLES = 2
MAX_POSITIONS = 3840


class _Next(Enum):
    """What the grammar waits for."""

    METER = auto()
    BAR = auto()
    SOUND = auto()  # a pitch, a rest or a tie, after its position
    DURATION = auto()
    NEXT_NOTE = auto()  # between notes, where the melody may also end, or a meter start a new bar


class REMIState(NamedTuple):
    expects: _Next
    bar_steps: int
    step: int = 0
    position: int = -1  # the last one written in this bar
    sounding: bool = False


class REMI(Encoding[REMIState]):
    name = "remi"
    has_positions = True

    def declare(self) -> None:
        self.whole = 4 * self.resolution
        self.positions = self.whole if self.settings.positions is None else self.settings.positions
        if not isinstance(self.positions, int) or not 0 <= self.positions <= MAX_POSITIONS:
            raise UserError(f"positions must be from 0 to {MAX_POSITIONS:,} to a whole note, not {self.positions!r}")
        self.add_pitches()
        self.add("rest", "rest")
        self.add("tie", "tie")
        self.add("duration", {steps: f"dur_{steps}" for steps in range(1, self.whole + 1)})
        self.add("bar", "bar")
        self.add("position", {n: f"pos_{n}" for n in range(_POSITION_WHOLES * self.positions)})

    def write(self, melody: Melody) -> Ints:
        starts, lengths, sounds, meter_columns = self.spans(melody, melody.bar_lines, longest=self.whole)
        bar_lines = to_steps(melody.bar_lines, self.resolution)
        first_spans = starts.searchsorted(bar_lines)
        steps = starts - bar_lines[:-1].repeat(first_spans[1:] - first_spans[:-1])
        columns = [meter_columns, self.column("bar", steps == 0)]
        if self.positions:
            positions = self._position(steps)
            is_new = steps == 0
            is_new[1:] |= positions[1:] != positions[:-1]
            columns.append(self.column("position", is_new, positions))
        return self.read_across(
            *columns,
            self.sound_columns(sounds),
            self.vocabulary.lookup("duration", lengths),
        )

    def sound_columns(self, sounds: Ints) -> Ints:
        return self._sound_tokens.take(sounds - HOLD, axis=0)

    @cached_property
    def _sound_tokens(self) -> Ints:
        sounds = np.arange(HOLD, HIGHEST_PITCH + 1)
        pitches = self.column("pitch", sounds >= 0, sounds)
        return np.hstack([pitches, self.column("rest", sounds == REST), self.column("tie", sounds == HOLD)])

    def initial_state(self) -> REMIState:
        return REMIState(_Next.BAR if self.settings.meter else _Next.METER, self.bar_steps(self.meter))

    def allowed(self, state: REMIState) -> tuple[Option, ...]:
        match state.expects:
            case _Next.METER:
                return "meter", "end"
            case _Next.BAR:
                return ("bar", "end") if self.settings.meter else ("bar",)
            case _Next.SOUND:
                return self._towards_sound(state)
            case _Next.DURATION:
                longest = min(state.bar_steps - state.step, self.whole)
                return (("duration", range(1, longest + 1)),)
            case _Next.NEXT_NOTE:
                return *self._towards_sound(state), "meter", "end"

    def _towards_sound(self, state: REMIState) -> tuple[Option, ...]:
        """A bar line if one is due, then a position if it is new, then the sound itself."""
        if state.step == state.bar_steps:
            return ("bar",)
        if self.positions and state.position != (position := self._position(state.step)):
            return (("position", (position,)),)
        if state.sounding:
            return "pitch", "rest", "tie"
        return "pitch", "rest"

    def advance(self, state: REMIState, kind: str, value: Any) -> tuple[REMIState, Sequence[Event]]:
        _, bar_steps, step, position, sounding = state
        match kind:
            case "meter":
                return REMIState(_Next.BAR, self.bar_steps(Meter(*value)), sounding=sounding), [("meter", value)]
            case "bar":
                return REMIState(_Next.SOUND, bar_steps, sounding=sounding), []
            case "position":
                return REMIState(_Next.SOUND, bar_steps, step, value, sounding), []
            case "duration":
                return REMIState(_Next.NEXT_NOTE, bar_steps, step + value, position, sounding), [("wait", value)]
            case "pitch":
                return REMIState(_Next.DURATION, bar_steps, step, position, sounding=True), [("note", value)]
            case "rest":
                return REMIState(_Next.DURATION, bar_steps, step, position, sounding=False), [SILENCE]
        return state._replace(expects=_Next.DURATION), []

    def _position(self, steps: Any) -> Any:
        return steps * self.positions // self.whole % (_POSITION_WHOLES * self.positions)
