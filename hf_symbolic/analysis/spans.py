"""A melody's bars as runs of notes and rests, before it is settled how their lengths look."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from ..chord import Chord
from ..melody import HOLD, QUARTER, REST, Melody, Meter

SHORTEST = QUARTER // 32  # a 128th note


class NoteOrRest(NamedTuple):
    """A note, or a rest when `pitch` is None."""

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
    """A bar or a piece of one. `start`, `offset`, `forces_downbeat` and `chords` are as in the sheet's `Bar`."""

    meter: Meter
    start: int
    offset: int
    spans: tuple[NoteOrRest, ...]
    forces_downbeat: bool = False
    follows_short_bar: bool = False
    chords: tuple[Chord, ...] = ()

    @property
    def ticks(self) -> int:
        return sum(span.ticks for span in self.spans)

    @property
    def is_blank(self) -> bool:
        return not self.chords and not any(span.pitch is not None for span in self.spans)

    @property
    def content(self) -> tuple[object, ...]:
        """Equal for bars that can be written once and played twice."""
        return self.meter.signature, self.spans, self.forces_downbeat, self.chords

    def split(self, upbeat: int) -> tuple["PlayedBar", "PlayedBar"] | None:
        """The bar up to its last `upbeat` ticks, and those ticks. None if that would cut a note or blur a bar line."""
        ticks = self.ticks
        head_ticks = ticks - upbeat
        is_regular = self.offset == 0 and ticks == self.meter.bar_ticks and not self.follows_short_bar
        if upbeat and head_ticks and (head_ticks < 0 or head_ticks % SHORTEST or not is_regular or not self.start):
            return None
        head, tail = split_spans(self.spans, head_ticks)
        if tail and tail[0].ends_tie:
            return None
        rest_of_bar = self._replace(start=self.start + head_ticks, offset=self.offset + head_ticks, spans=tail)
        if not self.chords:
            return self._replace(spans=head), rest_of_bar
        early, late = _between(self.chords, 0, head_ticks), _between(self.chords, head_ticks, ticks)
        return self._replace(spans=head, chords=early), rest_of_bar._replace(chords=late)

    def tied_at_chords(self) -> "PlayedBar":
        """With a note or rest starting at every chord."""
        spans: list[NoteOrRest] = []
        remaining, time = self.spans, 0
        for chord in self.chords:
            head, remaining = split_spans(remaining, chord.tick - time)
            spans += head
            time = chord.tick
        return self._replace(spans=(*spans, *remaining))


def _between(chords: tuple[Chord, ...], start: int, stop: int) -> tuple[Chord, ...]:
    """The chords from `start` up to `stop`, with ticks counted from `start`."""
    first, last = (bisect_left(chords, tick, key=lambda chord: chord.tick) for tick in (start, stop))
    return tuple(chord.at(chord.tick - start) for chord in chords[first:last])


def split_spans(spans: tuple[NoteOrRest, ...], ticks: int) -> tuple[tuple[NoteOrRest, ...], tuple[NoteOrRest, ...]]:
    """The spans before and after a time."""
    for index, span in enumerate(spans):
        if ticks == 0:
            return spans[:index], spans[index:]
        if ticks < span.ticks:
            before, after = span.split(ticks)
            return (*spans[:index], before), (after, *spans[index + 1 :])
        ticks -= span.ticks
    return spans, ()


def played_bars(melody: Melody, has_pickup: bool) -> list[PlayedBar]:
    """Every bar in playing order. The last is filled with a rest, and a pickup loses the rest before it."""
    edges, sounds = melody.spans(melody.bar_lines)
    notes = np.searchsorted(melody.ends, edges[:-1], "right")
    sounding = zip(sounds.tolist(), melody.pitches[notes].tolist(), strict=True)
    pitches = [None if sound == REST else pitch for sound, pitch in sounding]
    is_held = (sounds == HOLD).tolist()
    spans = list(map(NoteOrRest, np.diff(edges).tolist(), pitches, [*is_held[1:], False], is_held))
    lines = melody.bar_lines.tolist()
    if melody.end < lines[-1]:
        spans.append(NoteOrRest(lines[-1] - melody.end, None))
    firsts = [*np.searchsorted(edges, lines[:-1]).tolist(), len(spans)]
    changes = {meter.tick: meter for meter in melody.meters}

    bars = []
    meter, missing = melody.meter, 0  # how many ticks the bar before lacks
    for index, start in enumerate(lines[:-1]):
        meter = changes.get(start, meter)
        lacks = meter.bar_ticks - (lines[index + 1] - start)
        # A full bar shows where the count starts again, unless what precedes it looks like a pickup or a full bar.
        is_unclear = index == 1 or lacks > 0 or missing < SHORTEST or start - lines[index - 1] < SHORTEST
        own = tuple(spans[firsts[index] : firsts[index + 1]])
        chords = _between(melody.chords, start, lines[index + 1]) if melody.chords else ()
        bars.append(PlayedBar(meter, start, 0, own, missing > 0 and is_unclear, missing > 0, chords))
        missing = lacks
    if has_pickup and lines[1] == melody.meter.bar_ticks and lines[1] % SHORTEST == 0:
        silence = min([int(melody.onsets[0]), *(chord.tick for chord in melody.chords[:1])])
        if silence % SHORTEST:
            silence -= silence % QUARTER  # a tuplet needs its opening rest
        notes_on, chords = split_spans(bars[0].spans, silence)[1], _between(melody.chords, silence, lines[1])
        bars[0] = PlayedBar(melody.meter, silence, silence, notes_on, chords=chords)
    return bars
