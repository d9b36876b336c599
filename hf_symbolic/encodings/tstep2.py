"""The pitch stands on every step that it sounds, and `last` takes a note's last step before the same pitch.

A note of one step has none to spare, so there `again` parts the two notes and takes no time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..melody import HOLD, REST, Ints, Melody
from .base import Encoding, Option
from .player import SILENCE, Event


class TimeStep2State(NamedTuple):
    pitch: int | None = None
    strikes_again: bool = False  # the same pitch must come next, as a new note


class TimeStep2(Encoding[TimeStep2State]):
    name = "tstep2"
    pitch_styles = ("number",)

    def declare(self) -> None:
        self.add_pitches()
        self.add("rest", "rest")
        self.add("last", "last")
        self.add("again", "again")

    def write(self, melody: Melody) -> Ints:
        _, _, sounds, meter_columns = self.spans(melody, longest=1)
        began_at = np.maximum.accumulate(np.where(sounds == HOLD, 0, np.arange(len(sounds))))
        pitches = sounds[began_at]
        before_same = (pitches >= 0) & (pitches == np.append(sounds[1:], REST))
        last = before_same & (sounds == HOLD)
        return self.read_across(
            meter_columns,
            self.column("pitch", (pitches >= 0) & ~last, pitches),
            self.column("rest", sounds == REST),
            self.column("last", last),
            self.column("again", before_same & ~last),
        )

    def initial_state(self) -> TimeStep2State:
        return TimeStep2State()

    def allowed(self, state: TimeStep2State) -> tuple[Option, ...]:
        if state.strikes_again:
            return ("pitch", (state.pitch,)), "meter"
        if state.pitch is None:
            return "pitch", "rest", "meter", "end"
        return "pitch", "rest", "meter", "end", "last", "again"

    def advance(self, state: TimeStep2State, kind: str, value: Any) -> tuple[TimeStep2State, Sequence[Event]]:
        match kind:
            case "pitch" if value == state.pitch and not state.strikes_again:
                return state, [("wait", 1)]
            case "pitch":
                return TimeStep2State(value), [("note", value), ("wait", 1)]
            case "rest":
                return TimeStep2State(), [SILENCE, ("wait", 1)]
            case "last":
                return TimeStep2State(state.pitch, strikes_again=True), [("wait", 1)]
            case "again":
                return TimeStep2State(state.pitch, strikes_again=True), []
            case "meter":
                return state, [("meter", value)]
        return state, []
