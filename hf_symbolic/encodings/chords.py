"""Chord tokens, for any encoding.

    with_chords beats_6 unit_8 ... chord_C is_plain ... do6 re6 mi6 chord_G is_7 bass_B beat_2 re6 do6 ti5

A lead sheet opens with `with_chords`. Without it there are no chords, and the tokens are the encoding's own.
A chord stands as soon as the music has reached it, so before the notes that it goes with. One that starts during a
note comes after that note, with `back` saying how many steps ago. The chord that holds is named again on each main
beat, and a repeat plays its chords again. Where a plan has told the key, roots move with it, as pitches do.
"""

import copy
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..chord import BASES, CHANGES, NO_CHORD, Chord
from ..key import OCTAVE, Key, fifths_of, fifths_of_name, name_of
from ..melody import Ints, Melody, to_steps
from .base import Encoding, Option
from .controls import KEY
from .form_writer import beat_steps
from .grammar import Grammar
from .player import Event, Player

# Qualities with a token of their own. Any other is one of these, and then its changes.
QUALITIES = (*BASES, "m7b5", "sus2", "sus4", "7sus4", "7b9")
# For each triad, its sign in a token, and the flattest of the twelve roots as it is spelt on the white keys.
_TRIADS = {"major": ("", "Db"), "minor": ("m", "Eb"), "dim": ("dim", "F"), "aug": ("aug", "Db"), "sus": ("sus", "Db")}
_FIFTHS_TO_FLATTEST_BASS = 5
_MAX_CHANGES = 6
_NO_KEY = Key(0)
_LETS_TIME_PASS = frozenset({"wait", "copy", "repeat"})
_KINDS = frozenset({"with chords", "steps back", "chord", "no chord", "chord change", "bass"})


class Expects(Enum):
    START = auto()
    NOTES_ALONE = auto()  # this is no lead sheet
    NOTES = auto()
    NOTES_OR_CHORD = auto()
    CHORD = auto()  # after `back`


class Place(NamedTuple):
    expects: Expects
    inner: Any  # the encoding's own state
    key: Key = _NO_KEY
    back: int = 0  # steps since the latest chord started
    chord: Chord | None = None  # the latest, while it may still get changes or a bass


class WithChords(Encoding[Place]):
    """An encoding, with chord tokens after its own. Those keep their ids."""

    def __init__(self, inner: Encoding[Any]) -> None:
        self.inner, self._inner_grammar = inner, Grammar(inner)
        self.name, self.has_plan, self.committed_notes = inner.name, inner.has_plan, inner.committed_notes
        self.settings, self.resolution, self.meter = inner.settings, inner.resolution, inner.meter
        self.vocabulary = copy.deepcopy(inner.vocabulary)
        self.declare()
        self.chord_token_ids = range(len(inner.vocabulary), len(self.vocabulary))

    def declare(self) -> None:
        self.add("with chords", "with_chords")
        chords = {}
        for quality in QUALITIES:
            for root in range(OCTAVE):
                chord = _spelt(root, quality, _NO_KEY)
                sign, _ = _TRIADS[str(chord.triad)]
                chords[root, quality] = f"chord_{name_of(chord.root or 0)}{sign} is_{quality or 'plain'}"
        self.add("chord", chords)
        self.add("no chord", "no_chord")
        self.add("chord change", {change: f"with_{change}" for change in CHANGES})
        flattest = fifths_of_name("Eb")
        self.add("bass", {bass: f"bass_{name_of(fifths_of(bass, flattest))}" for bass in range(OCTAVE)})
        self.add("steps back", {steps: f"back_{steps}" for steps in range(1, 4 * self.resolution + 1)})

    def write(self, melody: Melody) -> Ints:
        notes = self.inner.write(melody)
        if not melody.chords:
            return notes
        chart = Chart(self, melody)
        cursor, player = self._inner_grammar.start, self._inner_grammar.player()
        tokens = list(self.vocabulary.ids("with chords"))
        if self._starts_with_chord():
            tokens += chart.state_due(player, 0)
        for token in notes.tolist():
            cursor, events = self._inner_grammar.step(cursor, token) or (cursor, ())
            tokens.append(token)
            since = player.time
            player.play(events)
            if self._makes_room_for_chord(events):
                tokens += chart.state_due(player, since)
        return np.array(tokens)

    def spell_chord(self, chord: Chord, back: int, key: Key | None) -> list[int]:
        """The tokens of a chord that started `back` steps ago."""
        ids, whole = self.vocabulary.ids, 4 * self.resolution
        tokens = list(ids("steps back", whole) * (back // whole))
        if back % whole:
            tokens += ids("steps back", back % whole)
        if chord.root_class is None or chord.bass_class is None:
            return [*tokens, *ids("no chord")]
        shift = (key or _NO_KEY).shift_to_white_keys
        quality, changes = chord.base, chord.changes[:_MAX_CHANGES]
        if changes and quality + changes[0] in QUALITIES:
            quality += changes.pop(0)
        tokens += ids("chord", ((chord.root_class + shift) % OCTAVE, quality))
        for change in changes:
            tokens += ids("chord change", change)
        if chord.bass_class != chord.root_class:
            tokens += ids("bass", (chord.bass_class + shift) % OCTAVE)
        return tokens

    def as_lead_sheet(self, opening: list[int]) -> list[int]:
        """The first tokens of a melody, such that chords may follow."""
        (sign,) = self.vocabulary.ids("with chords")
        return opening if sign in opening else [opening[0], sign, *opening[1:]]

    def initial_state(self) -> Place:
        return Place(Expects.START, self.inner.initial_state())

    def allowed(self, state: Place) -> tuple[Option, ...]:
        chord: tuple[Option, ...] = ("chord", "no chord", "steps back")
        if state.expects is Expects.CHORD:
            return chord
        options = self.inner.allowed(state.inner)
        if state.expects is Expects.START:
            return *options, "with chords"
        if state.expects is Expects.NOTES_OR_CHORD:
            options += chord
        if state.chord:
            options += ("chord change", "bass") if len(state.chord.changes) < _MAX_CHANGES else ("bass",)
        return options

    def has_room_for_chord(self, state: Place | None) -> bool:
        return state is not None and state.expects is Expects.NOTES_OR_CHORD

    def is_committed(self, state: Place) -> bool:
        return self.inner.is_committed(state.inner)

    def advance(self, state: Place, kind: str, value: Any) -> tuple[Place, Sequence[Event]]:
        if kind in _KINDS:
            return self._advance_in_chord(state, kind, value)
        inner, events = self.inner.advance(state.inner, kind, value)
        if state.expects in (Expects.START, Expects.NOTES_ALONE):
            return Place(Expects.NOTES_ALONE, inner), events
        expects = Expects.NOTES_OR_CHORD if self._makes_room_for_chord(events) else Expects.NOTES
        return Place(expects, inner, _key_told(events) or state.key), events

    def _advance_in_chord(self, state: Place, kind: str, value: Any) -> tuple[Place, Sequence[Event]]:
        if kind == "with chords":
            return state._replace(expects=Expects.NOTES_OR_CHORD if self._starts_with_chord() else Expects.NOTES), []
        if kind in ("steps back", "chord", "no chord") and state.expects is not Expects.CHORD:
            state = state._replace(back=0, chord=None)
        if kind == "steps back":
            return state._replace(expects=Expects.CHORD, back=state.back + value), []
        chord = state.chord or NO_CHORD
        if kind == "chord":
            chord = _spelt(*value, state.key)
        elif kind == "chord change":
            chord = chord._replace(quality=chord.quality + value)
        elif kind == "bass":
            pitch_class = value - state.key.shift_to_white_keys
            bass = fifths_of(pitch_class, (chord.root or 0) - _FIFTHS_TO_FLATTEST_BASS)
            chord = chord._replace(bass=None if bass == chord.root else bass).simply_spelt()
        expects = Expects.NOTES_OR_CHORD if state.back else Expects.NOTES
        is_whole = kind in ("no chord", "bass")
        return state._replace(expects=expects, chord=None if is_whole else chord), [("chord", (state.back, chord))]

    def _starts_with_chord(self) -> bool:
        """Otherwise the first chord waits for the key or the meter."""
        return bool(self.settings.meter) and not self.has_plan

    def _makes_room_for_chord(self, events: Sequence[Event]) -> bool:
        for action, _ in events:
            if action in _LETS_TIME_PASS or (action == "meter" and not self.has_plan):
                return True
        return _key_told(events) is not None


class Chart:
    """The chords of a melody at the steps where tokens name them: each change, and each main beat."""

    def __init__(self, encoding: WithChords, melody: Melody) -> None:
        self.encoding = encoding
        changes = {int(to_steps(chord.tick, encoding.resolution)): chord.at(0) for chord in melody.chords}
        self._change_times, self._changes = list(changes), list(changes.values())
        beats = [beat for beat in main_beats(encoding, melody) if changes and beat >= self._change_times[0]]
        self.times = sorted({*changes, *beats})

    def chord_at(self, time: int) -> Chord:
        count = bisect_right(self._change_times, time)
        return self._changes[count - 1] if count else NO_CHORD

    def between(self, start: int, stop: int) -> list[int]:
        """The times from `start` up to `stop` at which a chord is named."""
        return self.times[bisect_left(self.times, start) : bisect_left(self.times, stop)]

    def due(self, player: Player, since: int) -> list[int]:
        """The times, from `since` until now, for which a player lacks the right chord."""
        replayed = [time for time in range(since, player.time) if time in player.chords]
        times = sorted({*replayed, *self.between(since, player.time + 1)})
        return [time for time in times if not self.chord_at(time).sounds_like(player.chords.get(time))]

    def tokens(self, player: Player, times: list[int]) -> list[int]:
        key = player.control(KEY.name)
        chords = [self.encoding.spell_chord(self.chord_at(time), player.time - time, key) for time in times]
        return [token for tokens in chords for token in tokens]

    def state_due(self, player: Player, since: int) -> list[int]:
        """Give a player the chords that are due, and return their tokens."""
        times = self.due(player, since)
        player.play(("chord", (player.time - time, self.chord_at(time))) for time in times)
        return self.tokens(player, times) if times else []


def main_beats(encoding: Encoding[Any], melody: Melody) -> list[int]:
    """In steps: the dotted beats, half bars or single beats of every bar."""
    meter_ticks = [meter.tick for meter in melody.meters]
    bar_lines = to_steps(melody.bar_lines, encoding.resolution).tolist()
    beats: list[int] = []
    for tick, (start, stop) in zip(melody.bar_lines.tolist(), pairwise(bar_lines), strict=False):
        meter = melody.meters[bisect_right(meter_ticks, tick) - 1]
        beats += range(start, stop, beat_steps(meter, encoding.bar_steps(meter)))
    return beats


def _spelt(root: int, quality: str, key: Key) -> Chord:
    """The chord of a token, whose `root` is a pitch class on the white keys."""
    _, flattest = _TRIADS[str(Chord(0, quality).triad)]
    return Chord(fifths_of(root, fifths_of_name(flattest)) + key.fifths, quality).simply_spelt()


def _key_told(events: Sequence[Event]) -> Key | None:
    return next((value[1] for action, value in events if action == "control" and value[0] == KEY.name), None)
