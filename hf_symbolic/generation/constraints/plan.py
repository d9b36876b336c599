"""Constraints on the plan that a melody opens with, in an encoding that has one."""

from collections.abc import Container
from typing import Any

from ...encodings.form.writer import MAX_BARS_LEFT
from ...encodings.player import Event, Player
from .base import Constraint


class Told(Constraint):
    """Each time that a control is told, it has one of these values."""

    def __init__(self, name: str, values: Container[Any]) -> None:
        self.name, self.values = name, values

    def allows(self, player: Player, event: Event) -> bool:
        action, told = event
        return action != "control" or told[0] != self.name or told[1] in self.values


class PlanBars(Constraint):
    """The plan is for so many bars, or with `or_more` for at least so many.

    A pickup is one of them if `counts_pickup`. Otherwise it comes on top.
    """

    def __init__(
        self, bars: int, counts_pickup: bool = True, or_more: bool = False, pickup: bool | None = None
    ) -> None:
        self.bars, self.counts_pickup, self.or_more = bars, counts_pickup, or_more
        self.pickups = (False, True) if pickup is None else (pickup,)

    def allows(self, player: Player, event: Event) -> bool:
        if event[0] != "control":
            return True
        name, value = event[1]
        if name == "pickup":
            return value in self.pickups and self._fits(player.control("bars left"), value, 0)
        if name != "bars left":
            return True
        pickup = player.control("pickup")
        if pickup is None:
            return any(self._fits(value, pickup, 0) for pickup in self.pickups)
        return self._fits(value, pickup, player.bar_count - 1 if pickup else player.bar_count)

    def _fits(self, left: int | None, has_pickup: bool, full_bars_played: int) -> bool:
        wanted = self.bars - full_bars_played - (1 if has_pickup and self.counts_pickup else 0)
        if left is None:
            return self.or_more or wanted > MAX_BARS_LEFT
        return left >= wanted if self.or_more else left == wanted


class PlanParts(Constraint):
    """The plan's parts have these numbers and this length, and its repeats are whole."""

    def __init__(self, numbers: list[int], bars: int) -> None:
        self.numbers, self.bars = numbers, bars

    def allows(self, player: Player, event: Event) -> bool:
        if event[0] != "control":
            return True
        name, value = event[1]
        if name == "part":
            index = (player.bar_count - bool(player.control("pickup"))) // self.bars
            return index < len(self.numbers) and value == self.numbers[index]
        return name not in ("part bars", "bars again") or value == self.bars
