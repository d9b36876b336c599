"""MIDI-like events: `pitch_60 wait_24 off_60`. Longer waits chain. With class-octave pitch, one `off` serves all."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..melody import HOLD, REST, Ints, Melody
from .base import Encoding, Option
from .player import SILENCE, Event

LONGEST_WAIT = 101


class Event1State(NamedTuple):
    pitch: int | None = None
    has_lasted: bool = False  # time has passed since it began


class Event1(Encoding[Event1State]):
    name = "event1"

    def declare(self) -> None:
        self.add_pitches()
        self.add("off", {pitch: f"off_{pitch}" if self.settings.pitch == "number" else "off" for pitch in range(128)})
        self.add("wait", {steps: f"wait_{steps}" for steps in range(1, LONGEST_WAIT + 1)})

    def write(self, melody: Melody) -> Ints:
        _, lengths, sounds, meter_columns = self.spans(melody, longest=LONGEST_WAIT)
        ends_note = (sounds != REST) & (np.append(sounds[1:], REST) != HOLD)
        latest_note = np.cumsum(sounds >= 0) - 1
        return self.read_across(
            meter_columns,
            self.column("pitch", sounds >= 0, sounds),
            self.vocabulary.lookup("wait", lengths),
            self.column("off", ends_note, melody.pitches[latest_note]),
        )

    def initial_state(self) -> Event1State:
        return Event1State()

    def allowed(self, state: Event1State) -> tuple[Option, ...]:
        if state.pitch is None:
            return "pitch", "wait", "meter", "end"
        if state.has_lasted:
            return ("off", (state.pitch,)), "wait", "meter"
        return ("wait",)

    def advance(self, state: Event1State, kind: str, value: Any) -> tuple[Event1State, Sequence[Event]]:
        match kind:
            case "pitch":
                return Event1State(value), [("note", value)]
            case "off":
                return Event1State(), [SILENCE]
            case "wait":
                return Event1State(state.pitch, has_lasted=True), [("wait", value)]
            case "meter":
                return state, [("meter", value)]
        return state, []
