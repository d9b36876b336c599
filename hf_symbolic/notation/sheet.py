"""What stands on a sheet of music. The writers only put this into their own syntax."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from ..chord import Chord
from ..key import Key
from ..melody import Meter
from .spelling import Spelling


class Clef(Enum):
    TREBLE = "treble"
    BASS = "bass"


class Tuplet(NamedTuple):
    """`actual` notes in the time of `normal`. The bracket holds `size` symbols, of which this is number `place`."""

    actual: int
    normal: int
    size: int
    place: int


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


@dataclass
class Bar:
    """What stands between two bar lines. A part that starts on an upbeat divides a bar of the melody into two."""

    meter: Meter
    start: int  # the melody's tick at which it is first played
    offset: int  # ticks from the first beat to its first symbol
    groups: list[list[Symbol]]  # the notes of a group share a beam
    is_upbeat: bool = False  # it is not counted
    forces_downbeat: bool = False  # it follows a short bar, and would otherwise be taken to complete it
    chords: tuple[Chord, ...] = ()  # with ticks from its first symbol
    shows_meter: bool = False
    starts_line: bool = False
    starts_repeat: bool = False
    ends_repeat: bool = False
    starts_ending: int = 0  # the ending's number
    ends_ending: int = 0
    ends_part: bool = False
    number: int = 0  # as printed
    starts: tuple[int, ...] = ()  # the tick of every playing

    @property
    def symbols(self) -> list[Symbol]:
        return [symbol for group in self.groups for symbol in group]

    @property
    def ticks(self) -> int:
        return sum(symbol.ticks for symbol in self.symbols)

    @property
    def is_silent(self) -> bool:
        """Whether it is a whole bar's rest."""
        return all(symbol.pitch is None for symbol in self.symbols) and self.ticks == self.meter.bar_ticks


@dataclass
class Sheet:
    title: str
    kind: str | None
    tempo: float | None
    key: Key
    clef: Clef
    meter: Meter
    bars: list[Bar]
