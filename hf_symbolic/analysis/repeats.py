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
_NOTHING = -1  # the label of a piece of a bar with nothing in it
# Costs, in written bars.
_COST_OF_REPEAT = 1.5
_COST_OF_ENDINGS = 0.5
_COST_OF_ODD_LENGTH = 0.75
_COST_OF_START_WITHIN_PART = 1.25
_COST_OF_LOOSE_UPBEAT = 0.2  # one that stands before the repeat sign
_COST_OF_UNLIKE_UPBEAT = 0.05  # a part whose upbeat is not as long as the tune's


class Boundary(NamedTuple):
    """Where a part may start: `upbeat` ticks before the start of a bar."""

    bar: int
    upbeat: int = 0


class FoundRepeat(NamedTuple):
    """From `start`, `bars` are played twice, up to `stop`. The last `ending_bars` differ the second time."""

    start: Boundary
    stop: Boundary
    bars: int
    ending_bars: int


class _Halves(NamedTuple):
    """Labels for what a bar holds before a boundary and after it. Equal music has equal labels."""

    before: int
    after: int


class _Way(NamedTuple):
    """The cheapest way to write everything before a boundary."""

    cost: float
    previous: Boundary
    repeat: FoundRepeat | None = None


def find_repeats(bars: list[PlayedBar], part_starts: set[int], pickup: int) -> list[FoundRepeat]:
    """The repeats in playing order. `pickup` is the length of the tune's upbeat."""
    return _Search(bars, part_starts, pickup).run()


class _Search:
    """A shortest path through the boundaries at which a part may start."""

    def __init__(self, bars: list[PlayedBar], part_starts: set[int], pickup: int) -> None:
        self.bars, self.part_starts, self.pickup = bars, part_starts, pickup
        self.labels: dict[object, int] = {}
        self.whole = [self._label(bar) for bar in bars]
        # By bar and upbeat, for every boundary: the two halves of the bar before.
        self.halves: list[dict[int, _Halves]] = [{0: _Halves(_NOTHING, _NOTHING)}]
        known = {}  # a bar that comes again splits in the same way
        for bar, whole in zip(bars, self.whole, strict=True):
            kind = whole, bar.offset, bar.follows_short_bar, bar.start == 0
            if kind not in known:
                known[kind] = self._halves(bar, whole)
            self.halves.append(known[kind])
        self.ways = {Boundary(0): _Way(0, Boundary(0))}

    def _halves(self, bar: PlayedBar, whole: int) -> dict[int, _Halves]:
        upbeats = {ticks for ticks in _USUAL_UPBEATS if 2 * ticks <= bar.meter.bar_ticks} | {self.pickup}
        halves = {0: _Halves(whole, _NOTHING)}
        for upbeat in sorted(upbeats - {0}):
            if pieces := bar.split(upbeat):
                halves[upbeat] = _Halves(*map(self._label, pieces))
        return halves

    def _label(self, bar: PlayedBar) -> int:
        return self.labels.setdefault(bar.content, len(self.labels)) if bar.spans else _NOTHING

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
        boundary = Boundary(len(self.bars))
        while boundary != Boundary(0):
            _, boundary, found = self.ways[boundary]
            if found:
                repeats.append(found)
        return repeats[::-1]

    def _offer(self, boundary: Boundary, previous: Boundary, cost: float, repeat: FoundRepeat | None = None) -> None:
        cost += self.ways[previous].cost
        if boundary not in self.ways or cost < self.ways[boundary].cost - 1e-6:
            self.ways[boundary] = _Way(cost, previous, repeat)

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
        """The ways to write `length` bars from `start` as a repeat, when the first `shared` of them come again."""
        again = Boundary(start.bar + length, start.upbeat)
        if not self._start_alike(start, again):
            return
        first_last_bar = self.halves[again.bar][start.upbeat].before
        stop_bar = again.bar + length
        second_last_bars = {upbeat: halves.before for upbeat, halves in self.halves[stop_bar].items()}
        if shared >= length - 1 and second_last_bars.get(start.upbeat) == first_last_bar:
            yield FoundRepeat(start, Boundary(stop_bar, start.upbeat), length, ending_bars=0)

        ending_bars = self._ending_bars(again.bar, length, shared)
        if 2 * ending_bars <= length and first_last_bar != _NOTHING:
            for upbeat, last_bar in second_last_bars.items():
                if last_bar != _NOTHING:
                    yield FoundRepeat(start, Boundary(stop_bar, upbeat), length, ending_bars)

    def _start_alike(self, start: Boundary, again: Boundary) -> bool:
        """Whether both playings have the same upbeat, and a repeat sign there would cut no tie."""
        if not start.upbeat:
            return not self._is_tied_into(start.bar)
        second = self.halves[again.bar].get(start.upbeat)
        return second is not None and second.after == self.halves[start.bar][start.upbeat].after

    def _ending_bars(self, again: int, length: int, shared: int) -> int:
        """The bars that differ. A tie cannot be drawn into a second ending, so the endings start with a tied note."""
        bars = max(length - shared, 1)
        while 2 * bars <= length and (self._is_tied_into(again - bars) or self._is_tied_into(again + length - bars)):
            bars += 1
        return bars

    def _is_tied_into(self, bar: int) -> bool:
        return self.bars[bar].spans[0].ends_tie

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
