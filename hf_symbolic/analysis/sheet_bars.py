"""The bars that stand on a sheet, with their numbers: the writer's own, or else those that are found."""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

from ..melody import Melody, Meter
from ..page import WrittenBar
from .route import Route
from .spans import PlayedBar, Tiling, chords_between, markings_between


class SheetBar(NamedTuple):
    """What stands between two bar lines on the sheet.

    A repeat sign or double bar before an upbeat divides a bar in two. The upbeat then has the number of the bar that
    it completes, and may be played at other times than that bar.
    """

    written: WrittenBar
    music: PlayedBar
    number: int
    is_counted: bool  # an upbeat is not

    @property
    def playings(self) -> list[tuple[int, int]]:
        """The ticks at which each playing starts and stops."""
        return [(start, start + self.written.ticks) for start in self.written.starts]


def numbered(route: Route, melody: Melody, has_pickup: bool) -> list[SheetBar]:
    """Every bar counts but a pickup, the rest of a divided bar, and an upbeat that follows a full bar."""
    lengths = {start: stop - start for start, stop in pairwise(melody.bar_lines.tolist())}
    bars: list[SheetBar] = []
    number = 0
    for written, music in route:
        full = music.meter.bar_ticks
        is_upbeat = music.offset > 0 or 2 * lengths.get(music.start, full) < full
        is_counted = not (is_upbeat if bars else has_pickup and written.ticks < full)
        number += is_counted
        bars.append(SheetBar(written, music, number, is_counted))
    return bars


def writers_route(melody: Melody) -> Route:
    """The bars of the melody's page."""
    bars, markings = melody.written.bars, melody.written.markings
    edges = [start + ticks for bar in bars for start in bar.starts for ticks in (0, bar.ticks)]
    tiling = Tiling(melody, edges)
    lines = melody.bar_lines.tolist()
    meter_ticks = [meter.tick for meter in melody.meters]
    route = []
    for bar in bars:
        start = bar.starts[0]
        meter = Meter(*bar.meter) if bar.meter else melody.meters[max(bisect_right(meter_ticks, start) - 1, 0)]
        offset = (start - lines[max(bisect_right(lines, start) - 1, 0)]) % meter.bar_ticks
        if not bar.meter or offset + bar.ticks > meter.bar_ticks:
            offset = 0
        # A chord symbol that any playing has stands in the bar.
        chords = {c.tick: c for each in bar.starts[::-1] for c in chords_between(melody.chords, each, each + bar.ticks)}
        music = PlayedBar(
            meter,
            start,
            offset,
            tiling.at_playings(bar.starts, bar.ticks),
            chords=tuple(chords[tick] for tick in sorted(chords)),
            markings=markings_between(markings, start, start + bar.ticks),
        )
        route.append((bar, music))
    return route
