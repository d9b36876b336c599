"""The repeat signs, endings and double bars of a melody that has none of its own."""

from itertools import pairwise
from typing import Any

from ..melody import Melody
from ..page import WrittenBar
from .parts import Form
from .repeats import Boundary, FoundRepeat, find_repeats
from .spans import PlayedBar, played_bars

_SHORTEST_MARKED_PART = 8  # bars between double bars
_PHRASE = 4  # bars

# Bars in written order, each with the music of its first playing.
Route = list[tuple[WrittenBar, PlayedBar]]


def find_route(melody: Melody, form: Form) -> Route:
    """The shortest way to write a melody."""
    route = _RouteFinder(played_bars(melody, form.has_pickup), {part.start for part in form.parts}).route()
    _mark(route, -1, bar_line="|]")
    return route


def _mark(route: Route, index: int, **signs: Any) -> None:
    bar, music = route[index]
    route[index] = bar._replace(**signs), music


class _RouteFinder:
    """Lays a tune out part by part, repeated or not."""

    def __init__(self, played: list[PlayedBar], part_starts: set[int]) -> None:
        self.played, self.part_starts = played, part_starts
        self.pickup = played[0].ticks if played[0].offset else 0

    def route(self) -> Route:
        bars = []
        done = Boundary(0)
        for repeat in find_repeats(self.played, self.part_starts, self.pickup):
            bars += self._plain_parts(done, repeat.start)
            bars += self._repeated_part(repeat)
            done = repeat.stop
        end = self._end()
        if done.bar < end.bar or not all(bar.is_blank for bar in self._pieces(done, Boundary(end.bar))):
            bars += self._plain_parts(done, end if done.bar < end.bar else Boundary(end.bar))
        return bars

    def _end(self) -> Boundary:
        """The last bar leaves room for the pickup, if it is silent there."""
        pieces = self.played[-1].split(self.pickup)
        is_silent = pieces and pieces[1].is_blank
        return Boundary(len(self.played), self.pickup if is_silent else 0)

    def _plain_parts(self, start: Boundary, stop: Boundary) -> Route:
        """Bars that are played once, with a double bar between long parts."""
        boundaries = [start]
        first_bar = max(start.bar, min(self.part_starts))  # a pickup is not counted
        for bar in range(first_bar + _SHORTEST_MARKED_PART, stop.bar - _SHORTEST_MARKED_PART + 1, _PHRASE):
            is_due = bar in self.part_starts and bar - boundaries[-1].bar >= _SHORTEST_MARKED_PART
            if is_due and not self.played[bar].spans[0].ends_tie:
                pieces = self.played[bar - 1].split(self.pickup)
                has_upbeat = pieces and pieces[0].spans and any(span.pitch is not None for span in pieces[1].spans)
                boundaries.append(Boundary(bar, self.pickup if has_upbeat else 0))
        parts = [bars for first, last in pairwise([*boundaries, stop]) if (bars := self._once(first, last))]
        for part in parts:
            _mark(part, -1, bar_line="||")
        return [bar for part in parts for bar in part]

    def _repeated_part(self, repeat: FoundRepeat) -> Route:
        start, stop, length, ending_bars = repeat
        again = Boundary(start.bar + length, start.upbeat)
        fork = Boundary(again.bar - ending_bars) if ending_bars else again
        second_fork = Boundary(fork.bar + length, fork.upbeat)
        bars = self._once(start, fork)
        for index, repeated in enumerate(self._pieces(again, second_fork)):
            _mark(bars, index, starts=(bars[index][1].start, repeated.start))
        if ending_bars:
            first, second = self._once(fork, again), self._once(second_fork, stop)
            for number, ending in enumerate([first, second], 1):
                _mark(ending, 0, ending=(number,))
                _mark(ending, -1, closes_ending=True)
            _mark(first, -1, plays=2)
            bars += first + second
        else:
            _mark(bars, -1, plays=2)
        _mark(bars, 0, starts_repeat=True)
        _mark(bars, -1, bar_line="||")
        return bars

    def _pieces(self, start: Boundary, stop: Boundary) -> list[PlayedBar]:
        pieces = self.played[start.bar : stop.bar]
        if stop.upbeat and pieces and (halves := pieces[-1].split(stop.upbeat)):
            pieces[-1] = halves[0]
        if start.upbeat and start != stop and (halves := self.played[start.bar - 1].split(start.upbeat)):
            pieces.insert(0, halves[1])
        return [piece for piece in pieces if piece.spans]

    def _once(self, start: Boundary, stop: Boundary) -> Route:
        return [
            (
                WrittenBar((piece.start,), piece.ticks, piece.meter.signature, forces_downbeat=piece.forces_downbeat),
                piece,
            )
            for piece in self._pieces(start, stop)
        ]
