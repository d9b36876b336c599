"""Chord tokens, for any encoding.

    with_chords beats_6 unit_8 ... chord_C is_plain ... do6 re6 mi6 chord_G is_7 bass_B beat_2 re6 do6 ti5

A lead sheet opens with `with_chords`. Without it there are no chords, and the tokens are the encoding's own.
A chord stands as soon as the music has reached it, so before the notes that it goes with. One that starts during a
note comes after that note, with `back` saying how many steps ago. The chord that holds is named again for each
half-bar, and a repeat plays its chords again. Where a plan has given the key, roots move with it, as pitches do.

For harmonising, a lead sheet opens with `chords_after`, and each chord is named a little after its notes.
"""

import copy
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...chord import BASES, CHANGES, NO_CHORD, Chord
from ...key import OCTAVE, Key, fifths_of, fifths_of_name, name_of
from ...melody import Ints, Melody
from ..base import Encoding, Option
from ..controls import KEY
from ..grammar import Grammar
from ..player import Event, Player
from .timing import ChordTimes

# Qualities with a token of their own. Any other is one of these, and then its changes. Of those that
# share a triad, the plainest comes first.
QUALITIES = (*BASES, "m7b5", "sus2", "sus4", "7sus4", "7b9")
# For each triad, its sign in a token, and the flattest of the twelve roots as it is spelt on the white keys.
_TRIADS = {"major": ("", "Db"), "minor": ("m", "Eb"), "dim": ("dim", "F"), "aug": ("aug", "Db"), "sus": ("sus", "Db")}
_FIFTHS_TO_FLATTEST_BASS = 5
_MAX_CHANGES = 6
_NO_KEY = Key(0)
_PLAYS_AGAIN = frozenset({"copy", "repeat"})
_LETS_TIME_PASS = _PLAYS_AGAIN | {"wait"}
_KINDS = frozenset({"with chords", "chords after", "steps back", "chord", "no chord", "chord change", "bass"})


class _Next(Enum):
    START = auto()
    NOTES_ALONE = auto()  # this is no lead sheet
    NOTES = auto()
    NOTES_OR_CHORD = auto()
    CHORD = auto()  # after `back`


class ChordState(NamedTuple):
    expects: _Next
    inner: Any  # the encoding's own state
    key: Key = _NO_KEY
    back: int = 0  # steps since the latest chord started
    chord: Chord | None = None  # the latest, while it may still get changes or a bass


class _Run(NamedTuple):
    """Some of the encoding's own tokens, and what they play."""

    tokens: list[int]
    events: list[Event]
    has_room: bool  # for a chord after them

    @property
    def plays_again(self) -> bool:
        return any(action in _PLAYS_AGAIN for action, _ in self.events)


class WithChords(Encoding[ChordState]):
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
        self.add("chords after", "chords_after")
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
        timing = ChordTimes(self, melody)
        tokens = list(self.vocabulary.ids("with chords"))
        player = self._inner_grammar.player()
        for run in self._runs(notes):
            since = player.time
            player.play(run.events)
            tokens += run.tokens
            if run.has_room:
                tokens += self._name_chords(timing, player, timing.due(player, since, player.time + 1))
        return np.array(tokens)

    def encode_for_harmonizing(self, melody: Melody) -> Ints:
        """A lead sheet in which each chord comes after its notes and those of the next half-bar."""
        melody = melody.quantize(self.resolution).melody
        start, *notes, end = self.inner.encode(melody).tolist()
        timing = ChordTimes(self, melody)
        tokens = [start, *self.vocabulary.ids("chords after")]
        player, named = self._inner_grammar.player(), 0
        runs = self._runs(np.array(notes))
        for run, next_run in pairwise(runs):
            player.play(run.events)
            # A repeat can only play the chords that have been named.
            is_urgent = next_run.plays_again or not next_run.has_room
            stop = player.time if is_urgent else timing.half_bar_before(player.time)
            tokens += run.tokens + self._name_chords(timing, player, timing.due(player, named, stop))
            named = max(named, stop)
        return np.array([*tokens, *runs[-1].tokens, end])

    def _runs(self, notes: Ints) -> list[_Run]:
        """The encoding's own tokens, split wherever a chord may stand. The last run, perhaps empty, is the rest."""
        runs = [_Run([], [], has_room=True)] if self._starts_with_chord() else []
        cursor, run = self._inner_grammar.start, _Run([], [], has_room=True)
        for token in notes.tolist():
            cursor, events = self._inner_grammar.step(cursor, token) or (cursor, ())
            run.tokens.append(token)
            run.events.extend(events)
            if self._makes_room_for_chord(events):
                runs.append(run)
                run = _Run([], [], has_room=True)
        return [*runs, run._replace(has_room=False)]

    def _name_chords(self, timing: ChordTimes, player: Player, times: list[int]) -> list[int]:
        """Give a player the chords of some times, and return their tokens."""
        player.play(("chord", (player.time - time, timing.chord_at(time))) for time in times)
        return self.spell_chords(timing, player, times)

    def spell_chords(self, timing: ChordTimes, player: Player, times: list[int]) -> list[int]:
        key = player.control(KEY.name) if times else None
        return [token for time in times for token in self._spell(timing.chord_at(time), player.time - time, key)]

    def _spell(self, chord: Chord, back: int, key: Key | None) -> list[int]:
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

    def triads(self, key: Key | None) -> dict[int, Chord]:
        """The first token of each chord, with the plainest chord that starts so."""
        triads: dict[int, Chord] = {}
        for (root, quality), (token, _) in self.vocabulary.spellings["chord"].items():
            triads.setdefault(token, _spelt(root, quality, key or _NO_KEY))
        return triads

    def as_lead_sheet(self, opening: list[int]) -> list[int]:
        """The first tokens of a melody, such that chords may follow."""
        (sign,) = self.vocabulary.ids("with chords")
        return opening if sign in opening else [opening[0], sign, *opening[1:]]

    def initial_state(self) -> ChordState:
        return ChordState(_Next.START, self.inner.initial_state())

    def allowed(self, state: ChordState) -> tuple[Option, ...]:
        chord: tuple[Option, ...] = ("chord", "no chord", "steps back")
        if state.expects is _Next.CHORD:
            return chord
        options = self.inner.allowed(state.inner)
        if state.expects is _Next.START:
            return *options, "with chords", "chords after"
        if state.expects is _Next.NOTES_OR_CHORD:
            options += chord
        if state.chord:
            options += ("chord change", "bass") if len(state.chord.changes) < _MAX_CHANGES else ("bass",)
        return options

    def has_room_for_chord(self, state: ChordState | None) -> bool:
        return state is not None and state.expects is _Next.NOTES_OR_CHORD

    def is_committed(self, state: ChordState) -> bool:
        return self.inner.is_committed(state.inner)

    def advance(self, state: ChordState, kind: str, value: Any) -> tuple[ChordState, Sequence[Event]]:
        if kind in _KINDS:
            return self._advance_in_chord(state, kind, value)
        inner, events = self.inner.advance(state.inner, kind, value)
        if state.expects in (_Next.START, _Next.NOTES_ALONE):
            return ChordState(_Next.NOTES_ALONE, inner), events
        expects = _Next.NOTES_OR_CHORD if self._makes_room_for_chord(events) else _Next.NOTES
        return ChordState(expects, inner, _key_in(events) or state.key), events

    def _advance_in_chord(self, state: ChordState, kind: str, value: Any) -> tuple[ChordState, Sequence[Event]]:
        if kind in ("with chords", "chords after"):
            return state._replace(expects=_Next.NOTES_OR_CHORD if self._starts_with_chord() else _Next.NOTES), []
        if kind in ("steps back", "chord", "no chord") and state.expects is not _Next.CHORD:
            state = state._replace(back=0, chord=None)
        if kind == "steps back":
            return state._replace(expects=_Next.CHORD, back=state.back + value), []
        chord = state.chord or NO_CHORD
        if kind == "chord":
            root, quality = value
            chord = _spelt(root, quality, state.key)
        elif kind == "chord change":
            chord = chord._replace(quality=chord.quality + value)
        elif kind == "bass":
            pitch_class = value - state.key.shift_to_white_keys
            bass = fifths_of(pitch_class, (chord.root or 0) - _FIFTHS_TO_FLATTEST_BASS)
            chord = chord._replace(bass=None if bass == chord.root else bass).simply_spelt()
        expects = _Next.NOTES_OR_CHORD if state.back else _Next.NOTES
        is_whole = kind in ("no chord", "bass")
        return state._replace(expects=expects, chord=None if is_whole else chord), [("chord", (state.back, chord))]

    def _starts_with_chord(self) -> bool:
        """Otherwise the first chord waits for the key or the meter."""
        return bool(self.settings.meter) and not self.has_plan

    def _makes_room_for_chord(self, events: Sequence[Event]) -> bool:
        for action, _ in events:
            if action in _LETS_TIME_PASS or (action == "meter" and not self.has_plan):
                return True
        return _key_in(events) is not None


def _spelt(root: int, quality: str, key: Key) -> Chord:
    """The chord of a token, whose `root` is a pitch class on the white keys."""
    _, flattest = _TRIADS[str(Chord(0, quality).triad)]
    return Chord(fifths_of(root, fifths_of_name(flattest)) + key.fifths, quality).simply_spelt()


def _key_in(events: Sequence[Event]) -> Key | None:
    return next((value[1] for action, value in events if action == "control" and value[0] == KEY.name), None)
