"""A melody's bars as runs of notes and rests, before it is settled how their lengths look."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..chord import Chord
from ..melody import HOLD, QUARTER, REST, Melody, Meter
from ..page import Marking

SHORTEST = QUARTER // 32  # a 128th note
_TICK = attrgetter("tick")


class NoteOrRest(NamedTuple):
    """A rest has no `pitch`."""

    ticks: int
    pitch: int | None
    starts_tie: bool = False
    ends_tie: bool = False

    def split(self, ticks: int) -> tuple["NoteOrRest", "NoteOrRest"]:
        """The first `ticks`, tied to what is left."""
        is_note = self.pitch is not None
        return (
            self._replace(ticks=ticks, starts_tie=is_note),
            self._replace(ticks=self.ticks - ticks, ends_tie=is_note),
        )


class PlayedBar(NamedTuple):
    """A bar or a piece of one. The ticks of its `chords` and `markings` count from its own start."""

    meter: Meter
    start: int
    offset: int  # ticks from the first beat to its start
    spans: tuple[NoteOrRest, ...]
    forces_downbeat: bool = False  # it follows a short bar, and would otherwise be taken to complete it
    follows_short_bar: bool = False
    chords: tuple[Chord, ...] = ()
    markings: tuple[Marking, ...] = ()

    @property
    def ticks(self) -> int:
        return sum([span.ticks for span in self.spans])

    @property
    def is_blank(self) -> bool:
        return not self.chords and not self.markings and all(span.pitch is None for span in self.spans)

    @property
    def content(self) -> tuple[object, ...]:
        """Equal for bars that can be written once and played twice."""
        return self.meter.signature, self.spans, self.forces_downbeat, self.chords, self.markings

    def split(self, upbeat: int) -> tuple["PlayedBar", "PlayedBar"] | None:
        """The bar up to its last `upbeat` ticks, and those ticks. None if that would cut a note or blur a bar line."""
        ticks = self.ticks
        head_ticks = ticks - upbeat
        is_regular = self.offset == 0 and ticks == self.meter.bar_ticks and not self.follows_short_bar
        if upbeat and head_ticks and (head_ticks < 0 or head_ticks % SHORTEST or not is_regular or not self.start):
            return None
        head, tail = _split_spans(self.spans, head_ticks)
        if tail and tail[0].ends_tie:
            return None
        return self.piece(0, head_ticks, head), self.piece(head_ticks, ticks, tail)

    def piece(self, start: int, stop: int, spans: tuple[NoteOrRest, ...]) -> "PlayedBar":
        """What lies between two ticks of the bar, given its notes and rests."""
        chords, markings = chords_between(self.chords, start, stop), markings_between(self.markings, start, stop)
        flags = self.forces_downbeat, self.follows_short_bar
        return PlayedBar(self.meter, self.start + start, self.offset + start, spans, *flags, chords, markings)

    def spans_split_at(self, ticks: Iterable[int]) -> tuple[NoteOrRest, ...]:
        """With a note or rest starting at each tick, by a tie if need be."""
        spans: list[NoteOrRest] = []
        remaining, time = self.spans, 0
        for tick in sorted(set(ticks)):
            head, remaining = _split_spans(remaining, tick - time)
            spans += head
            time = tick
        return (*spans, *remaining)


def chords_between(chords: Sequence[Chord], start: int, stop: int) -> tuple[Chord, ...]:
    """Those from `start` up to `stop`, with ticks counted from `start`."""
    if not chords:
        return ()
    inside = chords[bisect_left(chords, start, key=_TICK) : bisect_left(chords, stop, key=_TICK)]
    return tuple(chord.at(chord.tick - start) for chord in inside)


def markings_between(markings: Sequence[Marking], start: int, stop: int) -> tuple[Marking, ...]:
    """Those from `start` up to `stop`, with ticks counted from `start`."""
    if not markings:
        return ()
    inside = markings[bisect_left(markings, start, key=_TICK) : bisect_left(markings, stop, key=_TICK)]
    return tuple(marking._replace(tick=marking.tick - start) for marking in inside)


def _split_spans(spans: tuple[NoteOrRest, ...], ticks: int) -> tuple[tuple[NoteOrRest, ...], tuple[NoteOrRest, ...]]:
    """The spans before and after a time."""
    for index, span in enumerate(spans):
        if ticks == 0:
            return spans[:index], spans[index:]
        if ticks < span.ticks:
            before, after = span.split(ticks)
            return (*spans[:index], before), (after, *spans[index + 1 :])
        ticks -= span.ticks
    return spans, ()


class Tiling:
    """A melody as notes and rests with no gaps, divided at some ticks. Rests go on to the last of those."""

    def __init__(self, melody: Melody, cuts: Sequence[int]) -> None:
        edges, sounds = melody.spans(cuts)
        notes = np.searchsorted(melody.ends, edges[:-1], "right")
        sounding = zip(sounds.tolist(), melody.pitches[notes].tolist(), strict=True)
        pitches = [None if sound == REST else pitch for sound, pitch in sounding]
        is_held = (sounds == HOLD).tolist()
        self._spans = list(map(NoteOrRest, np.diff(edges).tolist(), pitches, [*is_held[1:], False], is_held))
        self._edges: list[int] = edges.tolist()
        for cut in sorted(cut for cut in set(cuts) if cut > melody.end):
            self._spans.append(NoteOrRest(cut - self._edges[-1], None))
            self._edges.append(cut)

    def between(self, start: int, stop: int) -> tuple[NoteOrRest, ...]:
        return tuple(self._spans[bisect_left(self._edges, start) : bisect_left(self._edges, stop)])

    def at_playings(self, starts: Sequence[int], ticks: int) -> tuple[NoteOrRest, ...]:
        """A bar that is played several times. It has a tie at either end if any playing has."""
        playings = [self.between(start, start + ticks) for start in starts]
        spans = list(playings[0])
        if len(playings) > 1:
            spans[0] = spans[0]._replace(ends_tie=any(playing[0].ends_tie for playing in playings))
            spans[-1] = spans[-1]._replace(starts_tie=any(playing[-1].starts_tie for playing in playings))
        return tuple(spans)


def played_bars(melody: Melody, has_pickup: bool) -> list[PlayedBar]:
    """Every bar in playing order. The last is filled with a rest, and a pickup loses the rest before it."""
    lines = melody.bar_lines.tolist()
    tiling, markings = Tiling(melody, lines), melody.written.markings
    changes = {meter.tick: meter for meter in melody.meters}

    bars = []
    meter, missing = melody.meter, 0  # how many ticks the bar before lacks
    for index, start in enumerate(lines[:-1]):
        meter, stop = changes.get(start, meter), lines[index + 1]
        lacks = meter.bar_ticks - (stop - start)
        # A full bar shows where the count starts again, unless what precedes it looks like a pickup or a full bar.
        is_unclear = index == 1 or lacks > 0 or missing < SHORTEST or start - lines[index - 1] < SHORTEST
        own = chords_between(melody.chords, start, stop), markings_between(markings, start, stop)
        bars.append(
            PlayedBar(meter, start, 0, tiling.between(start, stop), missing > 0 and is_unclear, missing > 0, *own)
        )
        missing = lacks
    if has_pickup and lines[1] == melody.meter.bar_ticks and lines[1] % SHORTEST == 0:
        silence = min([int(melody.onsets[0]), *(chord.tick for chord in melody.chords[:1])])
        if silence % SHORTEST:
            silence -= silence % QUARTER  # a tuplet needs its opening rest
        first = bars[0]._replace(markings=tuple(m._replace(tick=max(m.tick, silence)) for m in bars[0].markings))
        bars[0] = first.piece(silence, lines[1], _split_spans(first.spans, silence)[1])
    return bars
