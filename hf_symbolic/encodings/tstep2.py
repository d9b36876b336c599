"""The pitch stands on every step that it sounds, and `last` takes a note's last step before the same pitch.

A note of one step has none to spare, so there `again` parts the two notes and takes no time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..melody import HOLD, REST, Ints, Melody
from .base import Encoding, Option
from .player import SILENCE, Event

# The sounding pitch, and whether it must now be struck again.
Sounding = tuple[int | None, bool]


class TimeStep2(Encoding[Sounding]):
    name = "tstep2"
    pitch_styles = ("number",)

    def declare(self) -> None:
        self.add_pitches()
        self.add("rest", "rest")
        self.add("last", "last")
        self.add("again", "again")

    def write(self, melody: Melody) -> Ints:
        _, _, sounds, meter_columns = self.spans(melody, longest=1)
        pitches = sounds[np.maximum.accumulate(np.where(sounds == HOLD, 0, np.arange(len(sounds))))]
        before_same = (pitches >= 0) & (pitches == np.append(sounds[1:], REST))
        last = before_same & (sounds == HOLD)
        return self.read_across(
            meter_columns,
            self.column("pitch", (pitches >= 0) & ~last, pitches),
            self.column("rest", sounds == REST),
            self.column("last", last),
            self.column("again", before_same & ~last),
        )

    def initial_state(self) -> Sounding:
        return None, False

    def allowed(self, state: Sounding) -> tuple[Option, ...]:
        pitch, strikes_again = state
        if strikes_again:
            return ("pitch", (pitch,)), "meter"
        return "pitch", "rest", "meter", "end", *("last", "again") * (pitch is not None)

    def advance(self, state: Sounding, kind: str, value: Any) -> tuple[Sounding, Sequence[Event]]:
        match kind:
            case "pitch":
                return (value, False), [("wait", 1)] if state == (value, False) else [("note", value), ("wait", 1)]
            case "rest":
                return (None, False), [SILENCE, ("wait", 1)]
            case "last" | "again":
                return (state[0], True), [("wait", 1)] if kind == "last" else []
            case "meter":
                return state, [("meter", value)]
        return state, []
