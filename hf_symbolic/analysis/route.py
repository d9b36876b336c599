"""The bars that stand on a sheet, and the route that a player takes through them."""

from dataclasses import dataclass, field
from itertools import pairwise

from ..melody import Melody
from .parts import Form
from .repeats import Boundary, FoundRepeat, find_repeats
from .spans import PlayedBar, played_bars

_SHORTEST_MARKED_PART = 8  # bars between double bars
_PHRASE = 4  # bars


@dataclass
class SheetBar:
    """What stands between two bar lines on the sheet.

    A repeat sign or double bar before an upbeat divides a bar in two. The upbeat then has the number of the bar that
    it completes, and may be played at other times than that bar.
    """

    music: PlayedBar  # its first playing
    starts: list[int] = field(default_factory=list)  # the tick at which each playing starts
    number: int = 0
    is_counted: bool = True  # an upbeat is not
    starts_repeat: bool = False
    ends_repeat: bool = False
    starts_ending: int = 0  # the ending's number
    ends_ending: int = 0
    ends_part: bool = False

    @property
    def ticks(self) -> int:
        return self.music.ticks

    @property
    def playings(self) -> list[tuple[int, int]]:
        """The ticks at which each playing starts and stops."""
        return [(start, start + self.ticks) for start in self.starts]


def find_route(melody: Melody, form: Form) -> list[SheetBar]:
    """The shortest way to write a melody with repeat signs, endings and double bars."""
    played = played_bars(melody, form.has_pickup)
    bars = _RouteFinder(played, {part.start for part in form.parts}).bars()
    lengths = {bar.start: bar.ticks for bar in played}
    number = 0
    for bar in bars:
        music = bar.music
        is_stub = 2 * lengths.get(music.start, 0) < music.meter.bar_ticks
        bar.is_counted = not form.has_pickup if bar is bars[0] else not (music.offset or is_stub)
        number += bar.is_counted
        bar.number = number
    return bars


class _RouteFinder:
    """Lays a tune out part by part, repeated or not."""

    def __init__(self, played: list[PlayedBar], part_starts: set[int]) -> None:
        self.played, self.part_starts = played, part_starts
        self.pickup = played[0].ticks if played[0].offset else 0

    def bars(self) -> list[SheetBar]:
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

    def _plain_parts(self, start: Boundary, stop: Boundary) -> list[SheetBar]:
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
            part[-1].ends_part = True
        return [bar for part in parts for bar in part]

    def _repeated_part(self, repeat: FoundRepeat) -> list[SheetBar]:
        start, stop, length, ending_bars = repeat
        again = Boundary(start.bar + length, start.upbeat)
        fork = Boundary(again.bar - ending_bars) if ending_bars else again
        second_fork = Boundary(fork.bar + length, fork.upbeat)
        bars = self._once(start, fork)
        for bar, repeated in zip(bars, self._pieces(again, second_fork), strict=True):
            bar.starts.append(repeated.start)
        if ending_bars:
            first, second = self._once(fork, again), self._once(second_fork, stop)
            for number, ending in enumerate([first, second], 1):
                ending[0].starts_ending = ending[-1].ends_ending = number
            first[-1].ends_repeat = True
            bars += first + second
        else:
            bars[-1].ends_repeat = True
        bars[0].starts_repeat = bars[-1].ends_part = True
        return bars

    def _pieces(self, start: Boundary, stop: Boundary) -> list[PlayedBar]:
        pieces = self.played[start.bar : stop.bar]
        if stop.upbeat and pieces and (halves := pieces[-1].split(stop.upbeat)):
            pieces[-1] = halves[0]
        if start.upbeat and start != stop and (halves := self.played[start.bar - 1].split(start.upbeat)):
            pieces.insert(0, halves[1])
        return [piece for piece in pieces if piece.spans]

    def _once(self, start: Boundary, stop: Boundary) -> list[SheetBar]:
        return [SheetBar(piece, [piece.start]) for piece in self._pieces(start, stop)]
