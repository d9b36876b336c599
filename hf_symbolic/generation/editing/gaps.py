"""Which stretches of a tune an edit may change, from the bars on its sheet.

A *gap* is a run of neighbouring bars that are always played together. New music is drawn for its first playing, and
put in at every playing, so the tune's repeats stay as they are written.
"""

import re
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from ...analysis.bars import Bars
from ...analysis.beats import beat_ticks
from ...analysis.keys import find_key
from ...errors import UserError, check_whole_number
from ...key import Key
from ...melody import MAX_BARS, Melody
from .splicing import Passage, spliced

Playings = list[tuple[int, int]]  # the ticks at which a bar starts and stops, each time that it is played
# The model is shown all of a tune with up to this many bars as played. Of a longer one, it sees those round the gap.
WHOLE_BARS, _BARS_AROUND = 65, 16
_BAR_RANGE = re.compile(r"(\d{1,20})(?:-(\d{1,20}))?", re.ASCII)


class Gap(NamedTuple):
    edges: tuple[int, ...]  # ticks in the first playing: the start, each bar line inside, and the stop
    offsets: tuple[int, ...]  # ticks from the first playing to each playing
    is_sung: bool  # it has words, so it keeps its rhythm
    key: Key  # the one in force there

    @property
    def start(self) -> int:
        return self.edges[0]

    @property
    def stop(self) -> int:
        return self.edges[-1]

    @property
    def playings(self) -> Playings:
        return [(self.start + offset, self.stop + offset) for offset in self.offsets]

    def filled(self, tune: Melody, passage: Passage) -> Melody:
        return spliced(tune, dict.fromkeys(self.playings, passage))

    def with_surroundings(self, tune: Melody) -> tuple[Melody, Self]:
        """As much of a tune as bears on the gap, and the gap within that."""
        first, stop = np.searchsorted(tune.bar_lines, [self.start, self.stop]).tolist()
        first, stop = max(first - _BARS_AROUND, 0), stop + _BARS_AROUND
        if tune.bars <= WHOLE_BARS or not len(near := tune.cut(first, stop)):
            return tune, self
        start, end = int(tune.bar_lines[first]), int(tune.bar_lines[min(stop, tune.bars)])
        offsets = tuple(offset for offset in self.offsets if not offset or self.stop + offset <= end)
        return near, self._replace(edges=tuple(edge - start for edge in self.edges), offsets=offsets)

    def is_new_in(self, edited: Melody, tune: Melody) -> bool:
        """Whether each of its bars has notes, and other notes than it had."""
        bars = [(Passage.of(edited, *bar), Passage.of(tune, *bar)) for bar in pairwise(self.edges)]
        return all(new.notes and new != old for new, old in bars)


def parse_bar_numbers(text: str) -> list[int]:
    """
    >>> parse_bar_numbers("12, 5 - 7")
    [5, 6, 7, 12]
    """
    words = re.split(r"[\s,;]+|and", re.sub(r"\s*(?:[-\N{EN DASH}]|to)\s*", "-", text))
    numbers: set[int] = set()
    for word in filter(None, words):
        if not (match := _BAR_RANGE.fullmatch(word)):
            raise UserError(f"{word!r} is not a bar's number, or a range such as 5-8")
        first, last = sorted((int(match[1]), int(match[2] or match[1])))
        numbers.update(range(first, min(last, MAX_BARS)), [last])
    return sorted(numbers)


def gaps_to_rewrite(bars: Bars, numbers: Iterable[int] | int | str) -> list[Gap]:
    """The gaps for some printed bar numbers. A bar in which nothing can change is refused."""
    if isinstance(numbers, str):
        numbers = parse_bar_numbers(numbers)
    chosen = list(numbers) if isinstance(numbers, Iterable) else [numbers]
    if not chosen:
        raise UserError("give the numbers of the bars to rewrite, such as 5-8")
    for number in chosen:
        check_whole_number("a bar on this tune's sheet", number, bars.first_number, bars.last_number)
    syllables, gaps = bars.melody.syllable_ticks, []
    for run in _runs(_Measure.of(bars.melody, syllables, bar.playings) for bar in bars.sheet if bar.number in chosen):
        if not (gap := _gap(bars, run)):
            number = bars.number_at(run[0].playings[0][0])
            raise UserError(f"bar {number} holds only notes that are tied to another bar: choose that bar too")
        gaps.append(gap)
    return gaps


def gaps_to_vary(bars: Bars, amount: float, rng: np.random.Generator) -> list[Gap]:
    """Gaps that make up about the share `amount` of the tune as played, and at least one bar."""
    candidates = _variable_measures(bars)
    if not candidates:
        raise UserError("the tune is too short to vary, since each part's last bar is kept: rewrite some bars instead")
    chosen: list[_Measure] = []
    wanted = amount * bars.melody.bars
    for index in rng.permutation(len(candidates)).tolist():
        if len(candidates[index].playings) < 2 * wanted or not chosen:
            chosen.append(candidates[index])
            wanted -= len(candidates[index].playings)
    return [gap for run in _runs(chosen) if (gap := _gap(bars, run))]


class _Measure(NamedTuple):
    """A bar on the sheet, or a piece of one that a repeat sign divides."""

    playings: Playings
    is_sung: bool

    @classmethod
    def of(cls, tune: Melody, syllable_ticks: list[int], playings: Playings) -> Self:
        """It is sung if a note that sounds in it has a syllable."""
        onsets = (tune.onsets[(tune.ends > start) & (tune.onsets < stop)] for start, stop in playings)
        return cls(sorted(playings), any(np.isin(each, syllable_ticks).any() for each in onsets))


def _variable_measures(bars: Bars) -> list[_Measure]:
    """All but the pickup, the last bar of each part, and rests. Bars with the same notes and chords count as one."""
    tune = bars.melody
    alike: dict[object, Playings] = {}
    for bar in bars.sheet:
        start, stop = bar.playings[0]
        if (notes := Passage.of(tune, start, stop)).notes:
            chords = [(chord.tick - start, chord) for chord in tune.chords if start < chord.tick < stop]
            names = tuple((tick, str(chord)) for tick, chord in [(0, tune.chord_at(start)), *chords])
            alike.setdefault((stop - start, notes, names), []).extend(bar.playings)
    kept = {part.start + part.bars - 1 for part in bars.form.parts} | ({0} if bars.has_pickup else set())
    free = (each for each in alike.values() if kept.isdisjoint(bars.index_at(start) for start, _ in each))
    measures = map(partial(_Measure.of, tune, tune.syllable_ticks), free)
    return [measure for measure in measures if _gap(bars, [measure])]


def _runs(chosen: Iterable[_Measure]) -> list[list[_Measure]]:
    """Join each bar to the one before, if it follows that one at every playing, and both have words or neither has."""
    runs: list[list[_Measure]] = []
    for measure in sorted(chosen):
        starts = [start for start, _ in measure.playings]
        if runs and runs[-1][-1].is_sung == measure.is_sung and starts == [stop for _, stop in runs[-1][-1].playings]:
            runs[-1].append(measure)
        else:
            runs.append([measure])
    return runs


def _gap(bars: Bars, run: list[_Measure]) -> Gap | None:
    """A run of bars, less any note that is tied into it or out of it. None if that leaves a bar with nothing.

    Without words, a tied note that fills its whole bar is shortened to a beat there, to make room.
    """
    first, last = run[0], run[-1]
    edges = [*(measure.playings[0][0] for measure in run), last.playings[0][1]]
    offsets = tuple(start - edges[0] for start, _ in first.playings)
    held_in = max(_held_over(bars.melody, start)[1] for start, _ in first.playings)
    held_out = max(_held_over(bars.melody, stop)[0] for _, stop in last.playings)
    if not first.is_sung:
        beat = beat_ticks(bars.meters[bars.index_at(edges[0])].signature)
        held_in, held_out = (
            held if held < length else min(beat, length // 2)
            for held, length in ((held_in, edges[1] - edges[0]), (held_out, edges[-1] - edges[-2]))
        )
    edges[0] += held_in
    edges[-1] -= held_out
    if any(start >= stop for start, stop in pairwise(edges)):
        return None
    return Gap(tuple(edges), offsets, first.is_sung, _key_at(bars.melody, edges[0]))


def _key_at(tune: Melody, tick: int) -> Key:
    changes = [marking.text for marking in tune.written.between(0, tick + 1) if marking.kind == "key"]
    return Key.parse(changes[-1]) if changes else find_key(tune)


def _held_over(tune: Melody, tick: int) -> tuple[int, int]:
    """For how long a note that is held over a tick sounds before it and after it, or zeros."""
    note = int(np.searchsorted(tune.ends, tick, "right"))
    if note == len(tune) or tune.onsets[note] >= tick:
        return 0, 0
    return tick - int(tune.onsets[note]), int(tune.ends[note]) - tick
