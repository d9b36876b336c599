"""MIDI-like events: `pitch_60 wait_24 off_60`. Longer waits chain. With class-octave pitch, one `off` serves all."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..melody import HOLD, REST, Ints, Melody
from .base import Encoding, Option
from .player import SILENCE, Event

LONGEST_WAIT = 101
# The sounding pitch, and whether time has passed since it began.
Sounding = tuple[int | None, bool]


class Event1(Encoding[Sounding]):
    name = "event1"

    def declare(self) -> None:
        self.add_pitches()
        self.add("off", {pitch: f"off_{pitch}" if self.settings.pitch == "number" else "off" for pitch in range(128)})
        self.add("wait", {steps: f"wait_{steps}" for steps in range(1, LONGEST_WAIT + 1)})

    def write(self, melody: Melody) -> Ints:
        _, lengths, sounds, meter_columns = self.spans(melody, longest=LONGEST_WAIT)
        ends_note = (sounds != REST) & (np.append(sounds[1:], REST) != HOLD)
        return self.read_across(
            meter_columns,
            self.column("pitch", sounds >= 0, sounds),
            self.vocabulary.lookup("wait", lengths),
            self.column("off", ends_note, melody.pitches[np.cumsum(sounds >= 0) - 1]),
        )

    def initial_state(self) -> Sounding:
        return None, False

    def allowed(self, state: Sounding) -> tuple[Option, ...]:
        pitch, has_lasted = state
        if pitch is None:
            return "pitch", "wait", "meter", "end"
        return (("off", (pitch,)), "wait", "meter") if has_lasted else ("wait",)

    def advance(self, state: Sounding, kind: str, value: Any) -> tuple[Sounding, Sequence[Event]]:
        match kind:
            case "pitch":
                return (value, False), [("note", value)]
            case "off":
                return (None, False), [SILENCE]
            case "wait":
                return (state[0], True), [("wait", value)]
            case "meter":
                return state, [("meter", value)]
        return state, []
