"""Constraints on the plan that a melody opens with, in an encoding that has one."""

from collections.abc import Container, Sequence
from typing import Any

from ...encodings.form.writer import MAX_BARS_LEFT
from ...encodings.player import Event, Player
from .base import Constraint
from .parts import AskedPart


class FixedControl(Constraint):
    """A control, such as the key, has one of these values."""

    judges_notes = False

    def __init__(self, name: str, values: Container[Any]) -> None:
        self.name, self.values = name, values

    def allows(self, player: Player, event: Event) -> bool:
        action, control = event
        return action != "control" or control[0] != self.name or control[1] in self.values


class PlanBars(Constraint):
    """The plan's number of full bars is in this range. It has a `pickup` or not, unless that is None."""

    judges_notes = False

    def __init__(self, bars: range, pickup: bool | None = None) -> None:
        self.bars, self.pickup = bars, pickup

    def allows(self, player: Player, event: Event) -> bool:
        if event[0] != "control":
            return event[0] != "end" or player.bar_count > 0
        name, value = event[1]
        if name == "pickup":
            return self.pickup in (None, value)
        if name != "bars left":
            return True
        played = _full_bars_started(player)
        if value is None:  # more are left than the plan can count
            return self.bars[-1] - played > MAX_BARS_LEFT
        return played + value in self.bars


class PlanParts(Constraint):
    """The plan has these parts of this length, and repeats as much of each as the form does."""

    judges_notes = False

    def __init__(self, parts: Sequence[AskedPart], bars: int) -> None:
        self.parts, self.bars = parts, bars

    def allows(self, player: Player, event: Event) -> bool:
        if event[0] != "control" or event[1][0] not in ("part", "part bars", "bars again"):
            return True
        name, value = event[1]
        index = _full_bars_started(player) // self.bars
        if index >= len(self.parts):
            return False
        part = self.parts[index]
        return bool(value == {"part": part.letter, "part bars": self.bars, "bars again": part.bars_like_letter}[name])


def _full_bars_started(player: Player) -> int:
    return player.bar_count - bool(player.control("pickup"))
