"""The music that a sample goes on from."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...analysis.bars import Bars
from ...analysis.keys import find_key
from ...errors import UserError
from ...key import Key
from ...melody import QUARTER, Melody, Meter
from ..constraints.parts import AskedPart, copied_length

_SIXTEENTH, _TRIPLET_EIGHTH, _EIGHTH = QUARTER // 4, QUARTER // 3, QUARTER // 2


class Copy(NamedTuple):
    """The ticks from `start` up to `stop` repeat those from `source` on."""

    source: int
    start: int
    stop: int


class Prompt(NamedTuple):
    """The bars that are used, exactly as they were given. New music starts at the tick `stop`.

    Unlike the melody's own, `meters` also holds the bar line at `stop` if that ends a short bar.
    """

    melody: Melody
    stop: int
    has_pickup: bool
    meters: tuple[Meter, ...]

    @classmethod
    def of(cls, given: Melody, bars: int | None, part_bars: int | None = None) -> Self:
        """The first full `bars` of a melody, or all of it. Rests that are written at its end belong to it.

        But where it ends with a part of `part_bars`, they give way to the next part's upbeat.
        """
        if not len(given):
            raise UserError("the prompt has no notes")
        melody = given.trim()
        counted, lines, meters = Bars(melody), melody.bar_lines.tolist(), list(melody.meters)
        if bars and bars <= counted.count:
            stop = line = lines[bars + counted.has_pickup]
            melody, meters = melody.cut(0, bars + counted.has_pickup), [each for each in meters if each.tick < stop]
            if (stop - meters[-1].tick) % meters[-1].bar_ticks:
                meters.append(meters[-1]._replace(tick=stop))
        else:
            bars, line = counted.count, lines[-1]
            stop = max(melody.end, *(bar.starts[-1] + bar.ticks for bar in melody.written.bars), 0)
            if stop % _SIXTEENTH and stop % _TRIPLET_EIGHTH:  # from there, new notes would all be off the beat
                stop += -stop % _EIGHTH
        upbeat = counted.pickup if part_bars and bars % part_bars == 0 else 0
        return cls(melody, min(stop, max(line - upbeat, melody.end)), counted.has_pickup, tuple(meters))

    def bars_before(self, tick: int) -> int:
        """How many full bars start before a tick, if the last meter goes on."""
        return Melody(np.array([0]), np.array([tick]), np.array([0]), self.meters).bars - self.has_pickup

    @property
    def bars_started(self) -> int:
        return self.bars_before(self.stop)

    @property
    def origin(self) -> int:
        """The tick at which a form's first part starts."""
        return int(self.melody.onsets[0]) if self.has_pickup else 0

    @property
    def closing_key(self) -> Key:
        changes = [marking.text for marking in self.melody.written_out.markings if marking.kind == "key"]
        return Key.parse(changes[-1]) if changes else find_key(self.melody, has_ended=False)

    def copies(self, parts: Sequence[AskedPart], bars: int) -> list[Copy]:
        """Where a form with parts of so many bars plays the prompt's notes again, after the prompt."""
        bar = self.meters[0].bar_ticks
        copies: list[Copy] = []
        given: list[int] = []  # for each part, how much of it the prompt decides
        for index, part in enumerate(parts):
            start = self.origin + index * bars * bar
            given.append(min(max(self.stop - start, 0), bars * bar))
            copied = min(given[part.source], copied_length(part.copied_bars, bars, bar, self.origin))
            if copied > given[index]:
                copies.append(Copy(self.origin + part.source * bars * bar, start, start + copied))
                given[index] = copied
        return copies
