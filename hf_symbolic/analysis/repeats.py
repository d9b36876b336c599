"""Where repeat signs and endings go: the shortest way to write a tune that keeps its parts whole."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..melody import QUARTER
from .spans import PlayedBar

_SHORTEST_REPEAT, _LONGEST_REPEAT = 4, 72  # in bars
_LONGEST_ENDING = 8
_BARS_PER_ENDING_BAR = 4
_USUAL_UPBEATS = (QUARTER // 2, QUARTER, QUARTER // 4, 3 * QUARTER // 2)
_NOTHING = -1  # the number of a piece of a bar with nothing in it
# Costs, in written bars.
_COST_OF_REPEAT = 1.5
_COST_OF_ENDINGS = 0.5
_COST_OF_ODD_LENGTH = 0.75
_COST_OF_START_WITHIN_PART = 1.25
_COST_OF_LOOSE_UPBEAT = 0.2  # one that stands before the repeat sign
_COST_OF_UNLIKE_UPBEAT = 0.05  # a part whose upbeat is not as long as the tune's


class Boundary(NamedTuple):
    """`upbeat` ticks before the start of a bar."""

    bar: int
    upbeat: int = 0


class FoundRepeat(NamedTuple):
    """From `start`, `bars` are played twice, up to `stop`. The last `ending_bars` differ the second time."""

    start: Boundary
    stop: Boundary
    bars: int
    ending_bars: int


class _Way(NamedTuple):
    """The cheapest way to write everything before a place."""

    cost: float
    previous: Boundary
    repeat: FoundRepeat | None = None


def find_repeats(bars: list[PlayedBar], part_starts: set[int], pickup: int) -> list[FoundRepeat]:
    """The repeats in playing order. `pickup` is the length of the tune's upbeat."""
    return _Search(bars, part_starts, pickup).run()


class _Search:
    """A shortest path through the places at which a part may start."""

    def __init__(self, bars: list[PlayedBar], part_starts: set[int], pickup: int) -> None:
        self.bars, self.part_starts, self.pickup = bars, part_starts, pickup
        self.numbers: dict[object, int] = {}
        self.whole = [self._number(bar) for bar in bars]
        # For each place, numbers for what its bar holds before it and after it.
        self.halves: list[dict[int, tuple[int, int]]] = [{0: (_NOTHING, _NOTHING)}]
        known = {}  # a bar that comes again splits in the same way
        for bar, whole in zip(bars, self.whole, strict=True):
            kind = whole, bar.offset, bar.follows_short_bar, bar.start == 0
            if kind not in known:
                known[kind] = self._halves(bar, whole)
            self.halves.append(known[kind])
        self.ways = {Boundary(0): _Way(0, Boundary(0))}

    def _halves(self, bar: PlayedBar, whole: int) -> dict[int, tuple[int, int]]:
        upbeats = {ticks for ticks in _USUAL_UPBEATS if 2 * ticks <= bar.meter.bar_ticks} | {self.pickup}
        halves = {0: (whole, _NOTHING)}
        for upbeat in sorted(upbeats - {0}):
            if pieces := bar.split(upbeat):
                halves[upbeat] = self._number(pieces[0]), self._number(pieces[1])
        return halves

    def _number(self, bar: PlayedBar) -> int:
        return self.numbers.setdefault(bar.content, len(self.numbers)) if bar.spans else _NOTHING

    def run(self) -> list[FoundRepeat]:
        lengths = self._repeated_lengths()
        for bar in range(len(self.bars) + 1):
            for upbeat in self.halves[bar].keys() - {0}:
                self._offer(Boundary(bar), Boundary(bar, upbeat), _COST_OF_LOOSE_UPBEAT)
            if bar == len(self.bars):
                break
            for upbeat in self.halves[bar + 1]:
                self._offer(Boundary(bar + 1, upbeat), Boundary(bar), 1)
            for upbeat in self.halves[bar]:
                for length, shared in lengths[bar]:
                    for repeat in self._repeats(Boundary(bar, upbeat), length, shared):
                        self._offer(repeat.stop, repeat.start, self._cost(repeat), repeat)
        repeats = []
        place = Boundary(len(self.bars))
        while place != Boundary(0):
            _, place, found = self.ways[place]
            if found:
                repeats.append(found)
        return repeats[::-1]

    def _offer(self, place: Boundary, previous: Boundary, cost: float, repeat: FoundRepeat | None = None) -> None:
        cost += self.ways[previous].cost
        if place not in self.ways or cost < self.ways[place].cost - 1e-6:
            self.ways[place] = _Way(cost, previous, repeat)

    def _repeated_lengths(self) -> list[list[tuple[int, int]]]:
        """For each bar, the lengths of part that come again at once, each with how many of its bars do."""
        whole = np.array(self.whole)
        lengths: list[list[tuple[int, int]]] = [[] for _ in whole]
        for length in range(_SHORTEST_REPEAT, min(_LONGEST_REPEAT, len(whole) // 2) + 1):
            fewest = length - min(length // _BARS_PER_ENDING_BAR, _LONGEST_ENDING)
            if np.count_nonzero(whole[:-length] == whole[length:]) < fewest:
                continue
            differences = np.flatnonzero(np.append(whole[:-length] != whole[length:], True))
            starts = np.arange(len(whole) - 2 * length + 1)
            shared = differences[np.searchsorted(differences, starts)] - starts
            for start in np.flatnonzero(shared >= fewest).tolist():
                # Music that goes round and round would offer every length at every bar.
                if shared[start] <= 2 * length or (start in self.part_starts and length in (4, 8, 16, 32)):
                    lengths[start].append((length, min(int(shared[start]), length)))
        return lengths

    def _repeats(self, start: Boundary, length: int, shared: int) -> Iterator[FoundRepeat]:
        bar, upbeat = start
        first, again, last = self.halves[bar], self.halves[bar + length], self.halves[bar + 2 * length]
        if upbeat not in again or first[upbeat][1] != again[upbeat][1]:
            return
        if upbeat == 0 and self.bars[bar].spans[0].ends_tie:
            return
        if shared >= length - 1 and upbeat in last and last[upbeat][0] == again[upbeat][0]:
            yield FoundRepeat(start, Boundary(bar + 2 * length, upbeat), length, 0)
        ending_bars = max(length - shared, 1)
        # A tie cannot be drawn into a second ending, so the endings start with the tied note.
        while 2 * ending_bars <= length and any(
            self.bars[stop - ending_bars].spans[0].ends_tie for stop in (bar + length, bar + 2 * length)
        ):
            ending_bars += 1
        for next_upbeat, (head, _) in last.items():
            if 2 * ending_bars <= length and _NOTHING not in (again[upbeat][0], head):
                yield FoundRepeat(start, Boundary(bar + 2 * length, next_upbeat), length, ending_bars)

    def _cost(self, repeat: FoundRepeat) -> float:
        cost = repeat.bars + repeat.ending_bars + _COST_OF_REPEAT
        if repeat.ending_bars:
            cost += _COST_OF_ENDINGS
        if repeat.bars % 4:
            cost += _COST_OF_ODD_LENGTH
        if repeat.start.bar not in self.part_starts:
            cost += _COST_OF_START_WITHIN_PART
        if repeat.start.upbeat != self.pickup:
            cost += _COST_OF_UNLIKE_UPBEAT
        return cost
