"""A melody's bars: its pickup, its length, and the number that each bar has on the sheet."""

from bisect import bisect_right
from functools import cached_property

import numpy as np

from ..melody import Ints, Melody, Meter
from .beats import beat_lines
from .parts import Form, bar_contents, find_form, first_full_bars
from .route import find_route
from .sheet_bars import SheetBar, numbered, writers_route


class Bars:
    """The one count of a melody's bars. Each fact is worked out when it is first read.

    An *index* counts the bars as played, from 0, as `Melody.bar_lines` and `Melody.cut` do. A *number* is the one
    printed on the sheet: the first full bar is 1, a pickup is 0, and a repeated bar has one number.

    >>> notes = [[3, 1, 57], *([4 + 4 * bar, 4, pitch] for bar, pitch in enumerate([62, 66, 69, 62] * 2))]
    >>> bars = Bars(Melody.from_dict({"notes": notes}))
    >>> bars.has_pickup, bars.count, bars.numbers
    (True, 8, [0, 1, 2, 3, 4, 1, 2, 3, 4])
    >>> bars.playings(3)
    [3, 7]
    """

    def __init__(self, melody: Melody) -> None:
        self.melody = melody

    @cached_property
    def has_pickup(self) -> bool:
        """Whether the bar at index 0 is a pickup.

        Where the melody has its writer's bars, it is if the first of those is short. Otherwise it is if the first note
        comes in its second half. After a shorter rest, it is if the parts fall into more usual lengths without it.
        """
        return self.form.has_pickup if self._clear_pickup is None else self._clear_pickup

    @cached_property
    def _clear_pickup(self) -> bool | None:
        """None where only the form can tell."""
        melody = self.melody
        if written := melody.written.bars:
            first, first_line = written[0], int(melody.bar_lines[1])
            is_short = 0 < first.starts[0] < first_line or 2 * first_line <= melody.meter.bar_ticks
            return is_short and melody.bars > 1
        choices = first_full_bars(melody)
        return choices == [1] if len(choices) == 1 else None

    @property
    def pickup(self) -> int:
        """Ticks from the first note to the first full bar, or 0 with no pickup."""
        return max(int(self.melody.bar_lines[1] - self.melody.onsets[0]), 0) if self.has_pickup else 0

    @property
    def count(self) -> int:
        """The length in bars as played. A pickup is not counted."""
        return self.melody.bars - self.has_pickup

    @cached_property
    def meters(self) -> list[Meter]:
        """The meter of each bar as played."""
        meters = self.melody.meters
        counts = np.searchsorted([meter.tick for meter in meters], self.melody.bar_lines[:-1], "right")
        return [meters[count - 1] for count in counts.tolist()]

    @cached_property
    def beats(self) -> Ints:
        """The tick of every beat up to the last bar line."""
        lines = self.melody.bar_lines.tolist()
        ticks = [
            start + line
            for start, stop, meter in zip(lines, lines[1:], self.meters, strict=False)
            for line in beat_lines(meter.signature)[:-1]
            if start + line < stop
        ]
        return np.array(ticks, dtype=np.int64)

    @cached_property
    def contents(self) -> list[int]:
        """A label for each bar as played. Bars share one if they hold the same notes and rests in the same meter."""
        return bar_contents(self.melody)

    @cached_property
    def form(self) -> Form:
        return find_form(self.melody, self._clear_pickup)

    @cached_property
    def sheet(self) -> list[SheetBar]:
        """The bars as they stand on the sheet, where a repeat is written once. They are the writer's, if known."""
        if not len(self.melody):
            return []
        route = writers_route(self.melody) if self.melody.written.bars else find_route(self.melody, self.form)
        return numbered(route, self.melody, self.has_pickup)

    @cached_property
    def numbers(self) -> list[int]:
        """The printed number of each bar as played."""
        return [self.number_at(tick) for tick in self.melody.bar_lines[:-1].tolist()]

    @property
    def first_number(self) -> int:
        return self.sheet[0].number if self.melody.written.bars else int(not self.has_pickup)

    @property
    def last_number(self) -> int:
        """The highest printed number."""
        return self.sheet[-1].number if self.sheet else 0

    def index_at(self, tick: int) -> int:
        """The index of the bar that is played at a tick."""
        return int(np.searchsorted(self.melody.bar_lines[:-1], tick, "right")) - 1

    def number_at(self, tick: int) -> int:
        """The printed number of the bar that is played at a tick."""
        starts, numbers = self._playing_order
        return numbers[max(bisect_right(starts, tick) - 1, 0)]

    @cached_property
    def _playing_order(self) -> tuple[list[int], list[int]]:
        pairs = sorted((start, bar.number) for bar in self.sheet for start in bar.written.starts)
        return [start for start, _ in pairs], [number for _, number in pairs]

    def playings(self, number: int) -> list[int]:
        """The indices at which a printed bar is played. There are none if the sheet has no such number."""
        return [index for index, printed in enumerate(self.numbers) if printed == number]
