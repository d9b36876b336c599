"""Constraints on a melody's meter, its start and its length."""

from collections.abc import Collection

from ...encodings.player import Event, Player
from ...melody import REST
from .base import Constraint, is_within_a_quarter


class FixedMeter(Constraint):
    """One meter from the first bar to the last, with no bar cut short. It is one of `signatures`, if any are given."""

    refuses_later_meters = True

    def __init__(self, signatures: Collection[tuple[int, int]] = ()) -> None:
        self.signatures = signatures

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action == "meter":
            return player.time == 0 and len(player.meters) == 1 and self._is_wanted(value)
        return player.time > 0 or self._is_wanted((player.meters[-1].beats, player.meters[-1].unit))

    def _is_wanted(self, signature: tuple[int, int]) -> bool:
        return not self.signatures or signature in self.signatures


class ClearStart(Constraint):
    """The first note is on the first downbeat, or is a pickup in the second half of that bar. `pickup` says which."""

    def __init__(self, pickup: bool | None = None) -> None:
        self.pickup = pickup

    def allows(self, player: Player, event: Event) -> bool:
        if player.bars >= 1 or player.first_onset is not None:
            return True
        action, value = event
        has_pickup = player.control("pickup") if self.pickup is None else self.pickup  # None if nothing says
        if action == "note":
            if player.time == 0:
                return not has_pickup
            return has_pickup is not False and 2 * player.time >= player.bar_steps
        if action == "wait":
            return has_pickup is not False and player.time + value < player.bar_steps
        if action == "silence":
            return has_pickup is not False
        return action != "end" and (action != "meter" or player.time == 0)

    def is_near(self, player: Player) -> bool:
        return player.bars < 1 and player.first_onset is None


class Excerpt(Constraint):
    """The melody goes on for so many bars, and is then cut off."""

    refuses_only_the_end = True

    def __init__(self, bars: int) -> None:
        self.bars = bars

    def allows(self, player: Player, event: Event) -> bool:
        return event[0] != "end" or self.is_finished(player)

    def is_finished(self, player: Player) -> bool:
        return player.bars >= self.bars


class Length(Constraint):
    """The melody ends in its last bar, of which a pickup is one, with no note cut off."""

    def __init__(self, bars: int) -> None:
        self.bars = bars

    def stop(self, player: Player) -> int:
        """The last bar line, if the meter stays as it is."""
        meter = player.meters[-1]
        return meter.time + (self.bars - meter.bars_before) * player.bar_steps

    def endings(self, player: Player) -> list[int]:
        """The times by which the melody's last note has been chosen."""
        return [self.stop(player)]

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action == "meter":
            return player.bars <= self.bars - 1
        if action == "end":
            return self._sounds_in_last_bar(player)
        if action != "wait" or player.time + value < self.stop(player):
            return True
        is_sounding = player.changes[-1].pitch != REST
        return player.time + value == self.stop(player) and (is_sounding or self._sounds_in_last_bar(player))

    def _sounds_in_last_bar(self, player: Player) -> bool:
        return player.last_note_end > self.stop(player) - player.bar_steps

    def is_near(self, player: Player) -> bool:
        return is_within_a_quarter(player, self.stop(player))

    def is_finished(self, player: Player) -> bool:
        return player.time >= self.stop(player)
