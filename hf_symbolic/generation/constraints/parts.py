"""A form, such as AABB, as a constraint."""

from bisect import bisect_left, bisect_right
from operator import attrgetter

from ...encodings.player import Change, Event, Player
from ...melody import REST
from .base import Constraint, is_within_a_quarter

_TIME = attrgetter("time")


class Parts(Constraint):
    """Parts of one length, in a fixed meter. Those with one number are the same, and the others differ.

    A pickup is outside the count: each part then starts that much before its first bar line.
    """

    def __init__(self, numbers: list[int], bars: int) -> None:
        self.numbers, self.bars = numbers, bars
        self._firsts = [numbers.index(number) for number in numbers]  # for each part, its first playing

    def start_of(self, player: Player, part: int) -> int:
        onset = player.first_onset
        origin = onset if onset is not None and 2 * onset >= player.bar_steps else 0
        return origin + part * self.bars * player.bar_steps

    def endings(self, player: Player) -> list[int]:
        """The times by which the melody's last note has been chosen: it is first heard where its part first ends."""
        return [self.start_of(player, self._firsts[-1] + 1), self.start_of(player, len(self.numbers))]

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if player.first_onset is None:
            return action != "end"
        part = self._part(player)
        if part == len(self.numbers):
            return action != "wait"
        start, stop = self.start_of(player, part), self.start_of(player, part + 1)
        if action == "end":
            return self._may_end(player, part, stop)
        if action == "wait":
            sounding = player.changes[-1]
            if player.time + value > stop or (sounding.pitch != REST and sounding.time < start):
                return False
        if self._firsts[part] != part:
            return self._repeats(player, event, start - self.start_of(player, self._firsts[part]))
        ends_part = action == "wait" and player.time + value == stop
        return not ends_part or self._is_whole_new_part(player, part, is_held_to_the_end=True)

    def is_near(self, player: Player) -> bool:
        part = self._part(player)
        if part == len(self.numbers) or self._firsts[part] != part or player.time == self.start_of(player, part):
            return True
        return is_within_a_quarter(player, self.start_of(player, part + 1))

    def is_finished(self, player: Player) -> bool:
        return self._part(player) == len(self.numbers)

    def _part(self, player: Player) -> int:
        return max(player.time - self.start_of(player, 0), 0) // (self.bars * player.bar_steps)

    def _may_end(self, player: Player, part: int, stop: int) -> bool:
        if part != len(self.numbers) - 1:
            return False
        if self._firsts[part] == part:
            return self._is_whole_new_part(player, part, is_held_to_the_end=False)
        lag = self.start_of(player, part) - self.start_of(player, self._firsts[part])
        source, source_stop = _sounding_at(player, player.time - lag)
        return source.pitch == REST and source_stop >= stop - lag

    def _repeats(self, player: Player, event: Event, lag: int) -> bool:
        """Whether the event is what was played `lag` steps before."""
        action, value = event
        source, source_stop = _sounding_at(player, player.time - lag)
        if action == "note":
            return Change(player.time - lag, value) == source
        if action == "next wait":
            return bool(player.time + value <= source_stop + lag)
        if action != "wait":
            return True
        sounding = player.changes[-1]
        if sounding.pitch != source.pitch or (source.pitch != REST and sounding.time != source.time + lag):
            return False
        return bool(player.time + value <= source_stop + lag)

    def _is_whole_new_part(self, player: Player, part: int, is_held_to_the_end: bool) -> bool:
        """Whether a part that ends now has a note in its last bar, and is unlike the parts before it."""
        last_bar_line = (self.start_of(player, part + 1) - 1) // player.bar_steps * player.bar_steps
        if player.last_note_end <= last_bar_line and not (is_held_to_the_end and player.changes[-1].pitch != REST):
            return False
        notes = self._notes(player, part)
        return all(notes != self._notes(player, earlier) for earlier in range(part))

    def _notes(self, player: Player, part: int) -> list[Change]:
        start, stop = self.start_of(player, part), self.start_of(player, part + 1)
        first, last = (bisect_left(player.changes, time, key=_TIME) for time in (start, stop))
        return [Change(time - start, pitch) for time, pitch in player.changes[first:last] if pitch != REST]


def _sounding_at(player: Player, time: int) -> tuple[Change, int]:
    """What sounded at an earlier time, and until when. Rests in a row are one."""
    index = bisect_right(player.changes, time, key=_TIME)
    sounding = player.changes[index - 1]
    while sounding.pitch == REST and index < len(player.changes) and player.changes[index].pitch == REST:
        index += 1
    return sounding, player.changes[index].time if index < len(player.changes) else player.time
