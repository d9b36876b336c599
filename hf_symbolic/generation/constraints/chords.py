"""Constraints on chords: keeping given ones, drawing learnt ones, and ending on their notes."""

from collections.abc import Callable
from functools import cache

from ...chord import Chord
from ...encodings.chords.timing import ChordTimes
from ...encodings.chords.tokens import WithChords
from ...encodings.controls import KEY
from ...encodings.grammar import Cursor
from ...encodings.player import CADENCE, Event, Player
from ...key import OCTAVE, Key
from ...melody import Melody, to_steps
from .base import Constraint
from .pitch import Endings, is_ending


class KeepChords(Constraint):
    """The chords of `melody` stand up to the tick `stop`, or for good. If it has none, there are none.

    Their tokens are not drawn but forced, as soon as they are due. Bars are copied only where the chords recur too.
    """

    def __init__(self, encoding: WithChords, melody: Melody, stop: int | None = None) -> None:
        self.encoding, self.chart = encoding, ChordTimes(encoding, melody)
        self.stop = None if stop is None else int(to_steps(stop, encoding.resolution))
        self.judges_notes = bool(melody.chords)

    def holds_at(self, time: int) -> bool:
        return self.stop is None or time < self.stop

    def opening_tokens(self) -> list[int]:
        return list(self.encoding.vocabulary.ids("with chords")) if self.chart.times else []

    def due_tokens(self, cursor: Cursor, player: Player, since: int) -> list[int]:
        """The chords that must be named now, after a token that was played from the step `since`."""
        if cursor.spelt or not self.encoding.has_room_for_chord(cursor.state):
            return []
        times = [time for time in self.chart.due(player, since, player.time + 1) if self.holds_at(time)]
        return self.encoding.spell_chords(self.chart, player, times)

    def allows(self, player: Player, event: Event) -> bool:
        if event[0] != "chords again":
            return True
        source, steps = event[1]
        start = player.time - steps
        moments = [time - source for time in self.chart.between(source, source + steps)]
        moments += [time - start for time in self.chart.between(start, start + steps)]
        chord_at = self.chart.chord_at
        kept = (moment for moment in moments if self.holds_at(start + moment))
        return all(chord_at(start + moment).sounds_like(chord_at(source + moment)) for moment in kept)


class ChordsAmong(Constraint):
    """Only chords that pass a test, which is given each with the plan's key if there is one."""

    judges_notes = False

    def __init__(self, is_wanted: Callable[[Chord, Key | None], bool]) -> None:
        self.is_wanted = cache(is_wanted)

    def allows(self, player: Player, event: Event) -> bool:
        return event[0] != "chord" or self.is_wanted(event[1][1], player.control(KEY.name))


class EndOnChordTones(Constraint):
    """After the step `start`, each part and the melody end on a note of the chord that sounds there."""

    def __init__(self, chart: ChordTimes, endings: Endings | None, start: int = 0) -> None:
        self.chart, self.endings, self.start = chart, endings, start

    def allows(self, player: Player, event: Event) -> bool:
        if player.time <= self.start or player.last_pitch is None:
            return True
        if event != CADENCE and not is_ending(player, event, self.endings):
            return True
        last_step = player.time if event[0] == "wait" else player.last_note_end - 1
        notes = self.chart.chord_at(last_step).pitch_classes
        return not notes or player.last_pitch % OCTAVE in notes
