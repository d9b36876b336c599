"""One symbol for each step of time: a pitch starts a note, `hold` sustains it, and `rest` is silence."""

from collections.abc import Sequence
from typing import Any

from ..melody import HOLD, REST, Ints, Melody
from .base import Encoding, Option
from .player import SILENCE, Event


class TimeStep1(Encoding[bool]):
    """The state is whether a note is sounding."""

    name = "tstep1"

    def declare(self) -> None:
        self.add_pitches()
        self.add("rest", "rest")
        self.add("hold", "hold")

    def write(self, melody: Melody) -> Ints:
        _, _, sounds, meter_columns = self.spans(melody, longest=1)
        return self.read_across(
            meter_columns,
            self.column("pitch", sounds >= 0, sounds),
            self.column("rest", sounds == REST),
            self.column("hold", sounds == HOLD),
        )

    def initial_state(self) -> bool:
        return False

    def allowed(self, state: bool) -> tuple[Option, ...]:
        if state:
            return "pitch", "rest", "meter", "end", "hold"
        return "pitch", "rest", "meter", "end"

    def advance(self, state: bool, kind: str, value: Any) -> tuple[bool, Sequence[Event]]:
        match kind:
            case "pitch":
                return True, [("note", value), ("wait", 1)]
            case "rest":
                return False, [SILENCE, ("wait", 1)]
            case "hold":
                return True, [("wait", 1)]
            case "meter":
                return state, [("meter", value)]
        return state, []
