"""What stands on a sheet of music. The writers only put this into their own syntax."""

from dataclasses import dataclass
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from ..chord import Chord
from ..key import Key
from ..melody import Meter
from ..page import Marking, Page, WrittenBar
from .spelling import Spelling


class Clef(Enum):
    TREBLE = "treble"
    BASS = "bass"


class Tuplet(NamedTuple):
    """`actual` notes in the time of `normal`. The bracket holds `size` symbols, of which this is number `position`."""

    actual: int
    normal: int
    size: int
    position: int


class Symbol(NamedTuple):
    """A note, or a rest when `pitch` is None.

    It lasts `ticks`, and looks like a note of `value` ticks with `dots`. Played timing can have no exact look: then
    the value is the nearest, and `is_exact` is false.
    """

    ticks: int
    pitch: Spelling | None
    value: int
    dots: int = 0
    starts_tie: bool = False
    ends_tie: bool = False
    tuplet: Tuplet | None = None
    is_exact: bool = True
    markings: tuple[Marking, ...] = ()
    key: Key | None = None  # a new one that starts here


@dataclass
class StaffBar:
    """What stands between two bar lines. A part that starts on an upbeat divides a bar of the melody into two."""

    written: WrittenBar  # its playings, bar lines, repeat signs, endings and jumps
    meter: Meter
    groups: list[list[Symbol]]  # the notes of a group share a beam
    number: int = 1  # as printed
    is_upbeat: bool = False  # it is not counted
    chords: tuple[Chord, ...] = ()  # with ticks from its first symbol
    starts_line: bool = False
    shows_meter: bool = False

    @property
    def starts(self) -> tuple[int, ...]:
        """The melody's tick at each of its playings."""
        return self.written.starts

    @property
    def ticks(self) -> int:
        return self.written.ticks

    @property
    def symbols(self) -> list[Symbol]:
        return [symbol for group in self.groups for symbol in group]

    @property
    def is_silent(self) -> bool:
        """Whether one whole-bar rest can stand for it."""
        first, *others = self.symbols
        is_blank = not first.pitch and not any(symbol.pitch or symbol.markings for symbol in others)
        return is_blank and self.ticks == self.meter.bar_ticks


@dataclass
class Sheet:
    title: str
    kind: str | None
    tempo: float | None
    key: Key
    clef: Clef
    meter: Meter
    bars: list[StaffBar]
    page: Page  # for its header fields

    @property
    def lines(self) -> list[list[StaffBar]]:
        starts = [index for index, bar in enumerate(self.bars) if bar.starts_line or not index]
        return [self.bars[start:stop] for start, stop in pairwise([*starts, len(self.bars)])]

    @property
    def parts(self) -> list[list[StaffBar]]:
        """The runs of bars between double bars and closing repeat signs. A first ending does not close one."""
        parts: list[list[StaffBar]] = []
        for previous, bar in zip([None, *self.bars], self.bars, strict=False):
            if not previous or ((previous.written.bar_line or previous.written.plays) and not bar.written.ending):
                parts.append([])
            parts[-1].append(bar)
        return parts
