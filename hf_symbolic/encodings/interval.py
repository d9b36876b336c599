"""REMI with each pitch after the first as the step from the last, so transposition changes one token."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..melody import HOLD, REST, Ints
from .base import Option
from .player import Event
from .remi import REMI, REMIState


class IntervalState(NamedTuple):
    remi: REMIState
    last_pitch: int | None = None


class Interval(REMI):
    """The state is REMI's with the last pitch, which keeps every step inside the MIDI range."""

    name = "interval"
    pitch_styles = ("number",)

    def add_pitches(self, names: object = None) -> None:
        self.add("first pitch", {pitch: f"first_{pitch}" for pitch in range(128)})
        self.add("interval", {step: f"step_{step:+}" for step in range(-127, 128)})

    def sound_columns(self, sounds: Ints) -> Ints:
        starts_note = sounds >= 0
        steps = np.zeros_like(sounds)
        steps[starts_note] = np.diff(sounds[starts_note], prepend=0)
        first = starts_note & (np.cumsum(starts_note) == 1)
        pitches = self.column("first pitch", first, steps), self.column("interval", starts_note & ~first, steps)
        return np.hstack([*pitches, self.column("rest", sounds == REST), self.column("tie", sounds == HOLD)])

    def initial_state(self) -> Any:
        return IntervalState(super().initial_state())

    def allowed(self, state: Any) -> tuple[Option, ...]:
        remi, last = state
        pitch: Option = "first pitch" if last is None else ("interval", range(-last, 128 - last))
        return tuple(pitch if option == "pitch" else option for option in super().allowed(remi))

    def advance(self, state: Any, kind: str, value: Any) -> tuple[Any, Sequence[Event]]:
        remi, last = state
        if kind in ("first pitch", "interval"):
            last = value if last is None else last + value
            kind, value = "pitch", last
        remi, events = super().advance(remi, kind, value)
        return IntervalState(remi, last), events
