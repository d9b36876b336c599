"""A form, such as AABB, as a constraint."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from ...encodings.form.frozen import PART_COSTS
from ...encodings.player import Change, Event, Player
from ...melody import REST
from .base import Constraint, is_within_a_quarter
from .time import has_pickup

_TIME = attrgetter("time")


class AskedPart(NamedTuple):
    """A part of a form. Its first `copied_bars` are those of the earlier part with the index `source`."""

    letter: int  # from 0, in the order in which the letters first come
    source: int
    copied_bars: int
    bars_like_letter: int  # how many it shares with its letter's first playing


def parts_named(names: Sequence[str], bars: int) -> list[AskedPart]:
    """A name that comes again repeats its part. A letter with a new prime repeats all of its part but the ending.

    >>> [(part.source, part.copied_bars) for part in parts_named(["A", "A'", "B", "A'"], bars=8)]
    [(0, 0), (0, 6), (2, 0), (1, 8)]
    """
    letters = [name[0] for name in names]
    before_ending = min(PART_COSTS.fewest_repeated_bars(bars), bars - 1)
    parts = []
    for index, name in enumerate(names):
        first, first_of_letter = names.index(name), letters.index(name[0])
        shared = bars if first == first_of_letter else before_ending
        source, copied = (first, bars) if first < index else (first_of_letter, shared * (first_of_letter < index))
        parts.append(AskedPart(len(set(letters[:first_of_letter])), source, copied, shared))
    return parts


class Parts(Constraint):
    """Parts of one length, in a fixed meter. Each repeats what it should, and one with new bars is unlike the others.

    The first starts at the step `origin`. By default that is the first note if it is a pickup, and otherwise 0.
    Every later part starts as far before its first bar line.
    """

    def __init__(self, parts: Sequence[AskedPart], bars: int, origin: int | None = None) -> None:
        self.parts, self.bars, self.origin = parts, bars, origin

    def start_of(self, player: Player, index: int) -> int:
        origin = self.origin
        if origin is None:
            origin = (player.first_onset or 0) if has_pickup(player) else 0
        return origin + index * self.bars * player.bar_steps

    def endings(self, player: Player) -> list[int]:
        """The times by which the melody's last note has been chosen, which is earlier if the last part is a repeat."""
        last = self.parts[-1]
        first_playing = last.source if last.copied_bars == self.bars else len(self.parts) - 1
        return [self.start_of(player, first_playing + 1), self.start_of(player, len(self.parts))]

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if player.first_onset is None:
            return action != "end"
        index, start, new_from, stop = self._place(player)
        if index == len(self.parts):
            return action != "wait"
        is_copying = player.time < new_from
        lag = (index - self.parts[index].source) * (stop - start)
        if action == "end":
            if index < len(self.parts) - 1:
                return False
            if is_copying:
                source, source_stop = sounding_at(player, player.time - lag)
                return new_from == stop and source.pitch == REST and source_stop >= stop - lag
            return self._is_whole_and_new(player, index, is_held_to_the_end=False)
        if action == "wait":
            # No note is held from one part into the next, nor from copied bars into new ones.
            earliest, latest = (start, new_from) if is_copying else (new_from, stop)
            sounding = player.changes[-1]
            if player.time + value > latest or (sounding.pitch != REST and sounding.time < earliest):
                return False
        if is_copying:
            return _repeats(player, event, lag)
        ends_part = action == "wait" and player.time + value == stop
        return not ends_part or self._is_whole_and_new(player, index, is_held_to_the_end=True)

    def is_near(self, player: Player) -> bool:
        index, _, new_from, stop = self._place(player)
        return index == len(self.parts) or player.time <= new_from or is_within_a_quarter(player, stop)

    def is_finished(self, player: Player) -> bool:
        return player.time >= self.start_of(player, len(self.parts))

    def _place(self, player: Player) -> tuple[int, int, int, int]:
        """The index of the part that is being played, its start, the start of its new bars, and its end."""
        origin, bar = self.start_of(player, 0), player.bar_steps
        index = max(player.time - origin, 0) // (self.bars * bar)
        start = origin + index * self.bars * bar
        copied = self.parts[index].copied_bars if index < len(self.parts) else 0
        return index, start, start + copied_length(copied, self.bars, bar, origin), start + self.bars * bar

    def _is_whole_and_new(self, player: Player, index: int, is_held_to_the_end: bool) -> bool:
        """Whether a part that ends now has a note in its last bar, and is unlike the parts before it."""
        last_bar_line = (self.start_of(player, index + 1) - 1) // player.bar_steps * player.bar_steps
        if player.last_note_end <= last_bar_line and not (is_held_to_the_end and player.changes[-1].pitch != REST):
            return False
        notes = self._notes(player, index)
        return all(notes != self._notes(player, earlier) for earlier in range(index))

    def _notes(self, player: Player, index: int) -> list[Change]:
        start, stop = self.start_of(player, index), self.start_of(player, index + 1)
        first, last = (bisect_left(player.changes, time, key=_TIME) for time in (start, stop))
        return [Change(time - start, pitch) for time, pitch in player.changes[first:last] if pitch != REST]


def copied_length(copied_bars: int, bars: int, bar_length: int, origin: int) -> int:
    """How much of a part is copied, in the unit of `bar_length`. A new ending starts at a bar line."""
    return copied_bars * bar_length + (-origin % bar_length if 0 < copied_bars < bars else 0)


def _repeats(player: Player, event: Event, lag: int) -> bool:
    """Whether the event is what was played `lag` steps before."""
    action, value = event
    source, source_stop = sounding_at(player, player.time - lag)
    if action == "note":
        return Change(player.time - lag, value) == source
    if action == "wait":
        sounding = player.changes[-1]
        if sounding.pitch != source.pitch or (source.pitch != REST and sounding.time != source.time + lag):
            return False
    return action not in ("wait", "next wait") or bool(player.time + value <= source_stop + lag)


def sounding_at(player: Player, time: int) -> tuple[Change, int]:
    """What sounded at an earlier time, and until when. Rests in a row are one."""
    index = bisect_right(player.changes, time, key=_TIME)
    sounding = player.changes[index - 1]
    while sounding.pitch == REST and index < len(player.changes) and player.changes[index].pitch == REST:
        index += 1
    return sounding, player.changes[index].time if index < len(player.changes) else player.time
