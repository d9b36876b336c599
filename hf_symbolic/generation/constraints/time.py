"""Constraints on a melody's meter, its start and its length."""

from collections.abc import Collection, Sequence

from ...analysis.parts import is_late_entry
from ...encodings.player import Event, Player
from ...melody import REST
from .base import Constraint, is_within_a_quarter

Signature = tuple[int, int]


class FixedMeter(Constraint):
    """One meter from the first bar to the last, with no bar cut short. It is one of `signatures`, if any are given."""

    refuses_later_meters = True

    def __init__(self, signatures: Collection[Signature] = ()) -> None:
        self.signatures = signatures

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action == "meter":
            return player.time == 0 and len(player.meters) == 1 and self._is_wanted(value)
        if player.time or action == "control":
            return True
        return self._is_wanted(player.meters[-1][:2])  # an encoding may start its notes without naming a meter

    def _is_wanted(self, signature: Signature) -> bool:
        return not self.signatures or signature in self.signatures


class MetersAmong(Constraint):
    """Any meter that is named is one of these."""

    judges_notes = False

    def __init__(self, signatures: Collection[Signature]) -> None:
        self.signatures = signatures

    def allows(self, player: Player, event: Event) -> bool:
        return event[0] != "meter" or event[1] in self.signatures


class EmptyBarEnds(Constraint):
    """No note starts in the end of a bar that will be cut off.

    `cuts` gives, for each step from which it holds, how many steps of each bar are kept.
    """

    def __init__(self, cuts: Sequence[tuple[int, int]]) -> None:
        self.cuts = cuts

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action not in ("note", "wait", "next wait"):
            return True
        step, kept = self._place_in_bar(player)
        if step >= kept:
            return action != "note"
        # A length that stops there would need a tie or a rest after it. Some encodings only have single steps.
        return action == "note" or value == 1 or not kept <= step + value < player.bar_steps

    def is_near(self, player: Player) -> bool:
        step, kept = self._place_in_bar(player)
        return kept - step <= player.resolution

    def _place_in_bar(self, player: Player) -> tuple[int, int]:
        """The step that has been reached in the bar, and how many of its steps are kept."""
        start, kept = next(cut for cut in reversed(self.cuts) if cut[0] <= player.time)
        return (player.time - start) % player.bar_steps, kept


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
            return has_pickup is not False and is_late_entry(player.time, player.bar_steps)
        if action == "wait":
            return has_pickup is not False and player.time + value < player.bar_steps
        if action == "silence":
            return has_pickup is not False
        return action != "end" and (action != "meter" or player.time == 0)

    def is_near(self, player: Player) -> bool:
        return player.bars < 1 and player.first_onset is None


def has_pickup(player: Player) -> bool:
    """Whether the melody so far opens with a pickup. It is taken to, until its first note says otherwise."""
    onset, first = player.first_onset, player.meters[-1]
    if first.time:
        first = next(meter for meter in reversed(player.meters) if not meter.time)
    return onset is None or is_late_entry(onset, 4 * player.resolution * first.beats // first.unit)


class _BarCount(Constraint):
    """So many full bars, after a `pickup` if there is one. With None, the first note decides whether there is."""

    def __init__(self, bars: int, pickup: bool | None = False) -> None:
        self.bars, self.pickup = bars, pickup

    def bars_with_pickup(self, player: Player) -> int:
        return self.bars + (has_pickup(player) if self.pickup is None else self.pickup)


class Excerpt(_BarCount):
    """The melody goes on for so many bars, and is then cut off."""

    judges_notes = False

    def allows(self, player: Player, event: Event) -> bool:
        return event[0] != "end" or self.is_finished(player)

    def is_finished(self, player: Player) -> bool:
        return player.bars >= self.bars and player.bars >= self.bars_with_pickup(player)


class Length(_BarCount):
    """The melody ends in its last bar, with no note cut off. A note sounds in that bar, and after the step `start`."""

    def __init__(self, bars: int, pickup: bool | None = False, start: int = 0) -> None:
        super().__init__(bars, pickup)
        self.start = start

    def stop(self, player: Player) -> int:
        """The last bar line, if the meter stays as it is."""
        meter = player.meters[-1]
        return meter.time + (self.bars_with_pickup(player) - meter.bars_before) * player.bar_steps

    def endings(self, player: Player) -> list[int]:
        """The times by which the melody's last note has been chosen."""
        return [self.stop(player)]

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action == "meter":
            return player.bars <= self.bars_with_pickup(player) - 1
        if action == "end":
            return self._has_last_note(player)
        if action != "wait" or player.time + value < self.stop(player):
            return True
        is_sounding = player.changes[-1].pitch != REST
        return player.time + value == self.stop(player) and (is_sounding or self._has_last_note(player))

    def _has_last_note(self, player: Player) -> bool:
        return player.last_note_end > max(self.stop(player) - player.bar_steps, self.start)

    def is_near(self, player: Player) -> bool:
        return is_within_a_quarter(player, self.stop(player))

    def is_finished(self, player: Player) -> bool:
        return player.time >= self.stop(player)
