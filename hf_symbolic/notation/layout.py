"""From a melody to its sheet."""

from itertools import pairwise

import numpy as np

from ..melody import Melody
from .bars import PlayedBar, played_bars
from .beats import beam, beats_of
from .lines import break_lines
from .parts import find_form
from .repeats import Place, Repeat, find_repeats
from .rhythm import write_rhythm
from .sheet import Bar, Clef, Sheet
from .spelling import spell_notes, written_key

_MIDDLE_LINES = {Clef.TREBLE: 71, Clef.BASS: 50}
_SHORTEST_MARKED_PART = 8  # bars between double bars
_PHRASE = 4  # bars


def notate(melody: Melody, ties_at_chords: bool = False) -> Sheet:
    """Settle how a melody looks. `ties_at_chords` divides any note or rest during which the chord changes.

    >>> notes = [[4 * bar, 4, pitch] for bar, pitch in enumerate([62, 66, 69, 62] * 2)]
    >>> sheet = notate(Melody.from_dict({"notes": notes}))
    >>> str(sheet.key), len(sheet.bars), sheet.bars[-1].ends_repeat
    ('D major', 4, True)
    """
    key = written_key(melody)
    sheet = Sheet(melody.title, melody.kind, melody.tempo, key, Clef.TREBLE, melody.meter, [])
    if not len(melody):
        return sheet
    # The fourth power makes a few notes on many ledger lines outweigh many notes on a few.
    sheet.clef = min(_MIDDLE_LINES, key=lambda clef: np.mean((melody.pitches - float(_MIDDLE_LINES[clef])) ** 4))
    form = find_form(melody)
    played = played_bars(melody, spell_notes(melody, key), form.has_pickup)
    parts = _Parts(played, {part.start for part in form.parts}, ties_at_chords).write()
    sheet.bars = [bar for part in parts for bar in part]
    for previous, bar in pairwise(sheet.bars):
        bar.shows_meter = bar.shows_meter or bar.meter.signature != previous.meter.signature
    break_lines(parts, key)
    return sheet


class _Parts:
    """Writes a tune part by part, repeated or not."""

    def __init__(self, played: list[PlayedBar], starts: set[int], ties_at_chords: bool) -> None:
        self.played, self.starts, self.ties_at_chords = played, starts, ties_at_chords
        self.pickup = played[0].ticks if played[0].offset else 0

    def write(self) -> list[list[Bar]]:
        parts = []
        place = Place(0)
        for repeat in find_repeats(self.played, self.starts, self.pickup):
            parts += self._plain_parts(place, repeat.start)
            parts.append(self._repeated_part(repeat))
            place = repeat.stop
        end = self._final_place()
        if place.bar < end.bar or not all(bar.is_blank for bar in self._pieces(place, Place(end.bar))):
            parts += self._plain_parts(place, end if place.bar < end.bar else Place(end.bar))
        return parts

    def _final_place(self) -> Place:
        """The last bar leaves room for the pickup, if it is silent there."""
        pieces = self.played[-1].split(self.pickup)
        is_silent = pieces and pieces[1].is_blank
        return Place(len(self.played), self.pickup if is_silent else 0)

    def _plain_parts(self, start: Place, stop: Place) -> list[list[Bar]]:
        places = [start]
        first_bar = max(start.bar, min(self.starts))  # a pickup is not counted
        for bar in range(first_bar + _SHORTEST_MARKED_PART, stop.bar - _SHORTEST_MARKED_PART + 1, _PHRASE):
            is_due = bar in self.starts and bar - places[-1].bar >= _SHORTEST_MARKED_PART
            if is_due and not self.played[bar].spans[0].ends_tie:
                pieces = self.played[bar - 1].split(self.pickup)
                has_upbeat = pieces and pieces[0].spans and any(span.pitch for span in pieces[1].spans)
                places.append(Place(bar, self.pickup if has_upbeat else 0))
        parts = [bars for first, last in pairwise([*places, stop]) if (bars := self._bars(first, last))]
        for part in parts:
            part[-1].ends_part = True
        return parts

    def _repeated_part(self, repeat: Repeat) -> list[Bar]:
        start, stop, length, ending_bars = repeat
        again = Place(start.bar + length, start.upbeat)
        if ending_bars:
            fork = Place(again.bar - ending_bars)
            endings = [self._bars(fork, again), self._bars(Place(fork.bar + length), stop)]
            for number, ending in enumerate(endings, 1):
                ending[0].starts_ending = ending[-1].ends_ending = number
            endings[0][-1].ends_repeat = True
            bars = self._bars(start, fork) + endings[0] + endings[1]
        else:
            bars = self._bars(start, again)
            bars[-1].ends_repeat = True
        bars[0].starts_repeat = bars[-1].ends_part = True
        if len({bar.meter.signature for bar in bars}) > 1:  # a player may arrive in another meter
            for bar in bars:
                bar.shows_meter = bar.starts_repeat or bar.starts_ending == 2
        return bars

    def _pieces(self, start: Place, stop: Place) -> list[PlayedBar]:
        pieces = self.played[start.bar : stop.bar]
        if stop.upbeat and pieces and (halves := pieces[-1].split(stop.upbeat)):
            pieces[-1] = halves[0]
        if start.upbeat and start != stop and (halves := self.played[start.bar - 1].split(start.upbeat)):
            pieces.insert(0, halves[1])
        return [piece for piece in pieces if piece.spans]

    def _bars(self, start: Place, stop: Place) -> list[Bar]:
        pieces = self._pieces(start, stop)
        return [_written(piece.tied_at_chords() if self.ties_at_chords and piece.chords else piece) for piece in pieces]


def _written(bar: PlayedBar) -> Bar:
    beats = beats_of(bar.meter.signature)
    groups = beam(write_rhythm(bar.spans, bar.offset, beats), bar.offset, beats)
    is_upbeat = bar.offset > 0 or 2 * bar.ticks < bar.meter.bar_ticks
    return Bar(bar.meter, bar.start, bar.offset, groups, is_upbeat, bar.forces_downbeat, bar.chords)
