"""The music that a sample goes on from."""

from collections.abc import Sequence
from typing import NamedTuple, Self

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
    def of(cls, given: Melody, bars: int | None, leaves_upbeat: bool = False) -> Self:
        """The first full `bars` of a melody, or all of it.

        Rests that are written at its end belong to it. But if it `leaves_upbeat`, as a form needs, it stops in time
        for an upbeat as long as its pickup.
        """
        if not len(given):
            raise UserError("the prompt has no notes")
        whole = given.trim()
        counted, lines = Bars(whole), whole.bar_lines.tolist()
        if not bars or bars > counted.count:
            written_stop = max((bar.starts[-1] + bar.ticks for bar in whole.written.bars), default=0)
            stop = max(whole.end, min(written_stop, lines[-1] - counted.pickup * leaves_upbeat))
            if stop % _SIXTEENTH and stop % _TRIPLET_EIGHTH:  # from there, new notes would all be off the beat
                stop = min(stop + -stop % _EIGHTH, lines[-1])
            return cls(whole, stop, counted.has_pickup, whole.meters)
        index = bars + counted.has_pickup
        stop, meters = lines[index], [meter for meter in whole.meters if meter.tick < lines[index]]
        if (stop - meters[-1].tick) % meters[-1].bar_ticks:
            meters.append(meters[-1]._replace(tick=stop))
        return cls(whole.cut(0, index), stop, counted.has_pickup, tuple(meters))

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
