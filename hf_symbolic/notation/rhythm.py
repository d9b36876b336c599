"""Lengths as note values: dots, ties and tuplets."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ..analysis.spans import SHORTEST, NoteOrRest
from ..melody import QUARTER
from .beams import BeamBeats, beam
from .sheet import Symbol, Tuplet
from .spelling import Spelling

WHOLE = 4 * QUARTER
_PLAIN_VALUES = [SHORTEST * 2**doublings for doublings in range(9)]  # up to the breve
# The value and dots of every length that one symbol can show, longest first.
_LOOKS = {
    ticks: (value, dots)
    for value in reversed(_PLAIN_VALUES)
    for dots, ticks in ((2, value * 7 // 4), (1, value * 3 // 2), (0, value))
    if ticks % SHORTEST == 0 and (dots < 2 or value <= QUARTER) and ticks <= 2 * WHOLE
}
_RATIOS = ((3, 2), (5, 4), (5, 3), (5, 6), (7, 4), (7, 6), (9, 8), (9, 6))
_UNSPELT = Spelling("C", 0, 0)
_FINEST_TUPLET_GRID = 48  # steps to a quarter


def write_rhythm(spans: tuple[NoteOrRest, ...], offset: int, beats: BeamBeats) -> list[list[Symbol]]:
    """The symbols for spans that start `offset` ticks into a bar, by beam. Notes are left to be spelt."""
    rhythm = tuple([(ticks, None if pitch is None else 0, starts, ends) for ticks, pitch, starts, ends in spans])
    return _beamed_symbols(rhythm, offset, beats)


@lru_cache(maxsize=4096)  # most bars share their rhythm with others
def _beamed_symbols(rhythm: tuple[tuple[Any, ...], ...], offset: int, beats: BeamBeats) -> list[list[Symbol]]:
    return beam(list(_symbols([NoteOrRest(*span) for span in rhythm], offset, beats)), offset, beats)


def _symbols(spans: list[NoteOrRest], time: int, beats: BeamBeats, grid: int | None = None) -> Iterator[Symbol]:
    """A run that is no tuplet as it stands is tied across the lines of `grid`, and then of ever finer ones."""
    for start, run in _runs(spans, time):
        if len(run) == 1 and run[0].ticks % SHORTEST == 0 and start % SHORTEST == 0:
            yield from _tied_values(run[0], start, beats)
        elif tuplet := _as_tuplet(run):
            yield from tuplet
        elif not _is_on_tuplet_grid(run) or (grid and grid <= SHORTEST):
            yield from map(_nearest, run)
        elif grid:
            yield from _symbols(_cut_at_grid(run, start, grid), start, beats, grid // 2)
        else:
            yield from min(_tied_tuplets(run, start, beats), key=len)


def _tied_tuplets(run: list[NoteOrRest], start: int, beats: BeamBeats) -> Iterator[list[Symbol]]:
    """The ways to write a run as tuplets of one, two or four beats, which may start on any beat."""
    beat = QUARTER if beats.is_simple else QUARTER // 2
    for grid in (beat, 2 * beat, 4 * beat):
        for shift in range(0, grid, beat):
            yield list(_symbols(_cut_at_grid(run, start + shift, grid), start, beats, grid // 2))


def _runs(spans: list[NoteOrRest], time: int) -> Iterator[tuple[int, list[NoteOrRest]]]:
    """The spans between each two edges that plain note values can reach, with the time of the first."""
    start, run = time, []
    for span in spans:
        run.append(span)
        time += span.ticks
        if time % SHORTEST == 0:
            yield start, run
            start, run = time, []
    if run:
        yield start, run


def _symbol(span: NoteOrRest, look: int) -> Symbol:
    return Symbol(span.ticks, None if span.pitch is None else _UNSPELT, *_LOOKS[look], span.starts_tie, span.ends_tie)


def _nearest(span: NoteOrRest) -> Symbol:
    look = min(_PLAIN_VALUES, key=lambda value: abs(math.log(value / span.ticks)))
    return _symbol(span, look)._replace(is_exact=False)


def _as_tuplet(run: list[NoteOrRest]) -> list[Symbol]:
    """One symbol for each span under one bracket, or nothing if they do not fit under one."""
    total = sum(span.ticks for span in run)
    steps = total // math.gcd(*(span.ticks for span in run))
    for actual, normal in _RATIOS:
        if total / normal not in _PLAIN_VALUES or steps % actual or (total > QUARTER and steps > actual):
            continue
        if all(span.ticks * actual / normal in _LOOKS for span in run):
            return [
                _symbol(span, span.ticks * actual // normal)._replace(tuplet=Tuplet(actual, normal, len(run), index))
                for index, span in enumerate(run)
            ]
    return []


def _is_on_tuplet_grid(run: list[NoteOrRest]) -> bool:
    return all(math.gcd(span.ticks, QUARTER) * _FINEST_TUPLET_GRID >= QUARTER for span in run)


def _cut_at_grid(run: list[NoteOrRest], time: int, grid: int) -> list[NoteOrRest]:
    """Cut at the grid lines on each side of every edge that lies in a tuplet."""
    pieces = []
    for span in run:
        start, end = time, time + span.ticks
        after_start = start + -start % grid if start % SHORTEST else start
        before_end = end - end % grid if end % SHORTEST else end
        for cut in (after_start, before_end):
            if time < cut < end:
                piece, span = span.split(cut - time)
                pieces.append(piece)
                time = cut
        pieces.append(span)
        time = end
    return pieces


def _tied_values(span: NoteOrRest, time: int, beats: BeamBeats) -> Iterator[Symbol]:
    """The longest values, one after another, that leave the beat in sight."""
    while True:
        ticks = _longest_value(span.ticks, span.pitch is None, time, beats)
        if ticks == span.ticks:
            yield _symbol(span, ticks)
            return
        first, span = span.split(ticks)
        yield _symbol(first, ticks)
        time += ticks


@lru_cache(maxsize=4096)
def _longest_value(length: int, is_rest: bool, start: int, beats: BeamBeats) -> int:
    fitting = (ticks for ticks in _LOOKS if ticks <= length and _reads_well(length, is_rest, start, ticks, beats))
    return next(fitting, SHORTEST)


def _reads_well(length: int, is_rest: bool, start: int, ticks: int, beats: BeamBeats) -> bool:
    """Whether the first `ticks` of a note or rest of this length may be one symbol."""
    end = start + ticks
    beat, next_beat = beats.around(start)
    value, dots = _LOOKS[ticks]
    is_on_beats = start == beat and (end == beats.lines[-1] or beats.around(end)[0] == end)
    if is_rest:
        if ticks == beats.lines[-1]:
            return True
        if ticks == WHOLE:  # a whole rest stands for a full bar
            return False
        if beats.is_simple:
            return start % ticks == 0 if dots == 0 else dots == 1 and start == beat and end < next_beat
        return is_on_beats or (end <= next_beat and (start - beat) % value == 0 and dots == 0)
    if end <= next_beat:
        return True
    if not beats.is_simple or (ticks < length and not is_on_beats):
        return is_on_beats
    if start < beats.middle < end:
        return start == 0 or is_on_beats
    half_beat = (next_beat - beat) / 2
    return start == beat or (start - beat == half_beat and ticks in (2 * half_beat, 3 * half_beat))
