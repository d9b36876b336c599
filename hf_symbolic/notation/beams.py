"""Which notes share a beam."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from ..analysis.beats import beat_lines
from ..melody import QUARTER, Meter
from .sheet import Symbol

EIGHTH = QUARTER // 2


class BeamBeats(NamedTuple):
    lines: tuple[int, ...]  # the start of each beat, then the end of the bar
    is_simple: bool  # every beat divides in two
    middle: int  # of a bar that is felt in two halves of two beats, and otherwise 0

    def around(self, time: int) -> tuple[int, int]:
        """The start and end of the beat that holds a time."""
        index = bisect_right(self.lines, time)
        return self.lines[index - 1], self.lines[index]


@lru_cache(maxsize=256)
def beats_of(signature: tuple[int, int] | None, ticks: int) -> BeamBeats:
    """The beats that the eye looks for, for at least `ticks`. 2/2 is laid out as 4/4 is, and free time in quarters.

    >>> [line // EIGHTH for line in beats_of((7, 8), 8 * EIGHTH).lines]
    [0, 2, 4, 7, 9]
    """
    meter = Meter(4, 4) if signature == (2, 2) else Meter(*signature or (1, 4))
    lines = beat_lines(meter.signature)
    is_simple = (lines[-1] - lines[-2]) * meter.beats < 2.5 * meter.bar_ticks  # its longest beat has under three units
    middle = lines[2] if is_simple and len(lines) == 5 else 0
    extra = range(meter.bar_ticks + lines[1], ticks + lines[1], lines[1])  # of a bar that is too long
    return BeamBeats((*lines, *extra), is_simple, middle)


def beam(symbols: list[Symbol], offset: int, beats: BeamBeats) -> list[list[Symbol]]:
    """Group by the beat, or by the half bar where that holds four plain or dotted eighths."""
    times = accumulate((symbol.ticks for symbol in symbols), initial=offset)
    by_beat: dict[int, list[Symbol]] = {}
    beat = 0
    for time, symbol in zip(times, symbols, strict=False):
        if not symbol.tuplet or symbol.tuplet.position == 0:
            beat = beats.around(time)[0]
        by_beat.setdefault(beat, []).append(symbol)
    if beats.middle == 2 * QUARTER:
        for first in (0, beats.middle):
            if _is_pair(by_beat.get(first, [])) and _is_pair(by_beat.get(first + QUARTER, [])):
                by_beat[first] += by_beat.pop(first + QUARTER)

    groups: list[list[Symbol]] = []
    for on_beat in by_beat.values():
        for has_flags, run in groupby(on_beat, _has_flag):
            members = list(run)
            groups += _parted_between_tuplets(members) if has_flags else [[symbol] for symbol in members]
    return groups


def _has_flag(symbol: Symbol) -> bool:
    return symbol.pitch is not None and symbol.value < QUARTER


def _is_pair(symbols: list[Symbol]) -> bool:
    is_plain = all(_has_flag(symbol) and not symbol.tuplet for symbol in symbols)
    return len(symbols) == 2 and is_plain and sum(symbol.ticks for symbol in symbols) == QUARTER


def _parted_between_tuplets(notes: list[Symbol]) -> list[list[Symbol]]:
    groups = [[notes[0]]]
    for before, note in pairwise(notes):
        if before.tuplet and note.tuplet and note.tuplet.position == 0 and note.value >= EIGHTH:
            groups.append([])
        groups[-1].append(note)
    return groups
