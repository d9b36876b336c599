"""Attributes each token of a melody to a note, so that a model's loss per token becomes a loss per note.

The rules are read from the grammar's events, so they hold for any encoding. A *symbol* is one step of the grammar,
which is one token or a few.

- A symbol that starts a note belongs to that note. A repeat sign is shared equally by the notes that it plays.
- A symbol that holds a note, ends it or rests after it belongs to that note.
- A symbol that plays nothing, such as a bar line or a length, goes with whatever is played next.
- The plan goes with the next notes to start, and the end token with the last note.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..encodings import Grammar
from ..encodings.grammar import Cursor
from ..errors import EncodingError
from ..melody import REST, Floats, Ints

Mask = NDArray[np.bool_]

_REPEATS = frozenset({"copy", "repeat"})
_CONTINUES_A_NOTE = frozenset({"wait", "silence", "end"})
_PLAYS = _REPEATS | _CONTINUES_A_NOTE | {"note"}


class PitchChoice(NamedTuple):
    """The token at `position` chooses the pitch of `note`, or its class or octave, from among `candidates`."""

    position: int
    note: int
    candidates: Mask  # over the vocabulary


class Attribution(NamedTuple):
    """The token at `positions[i]` belongs to the note `notes[i]`. A token that notes share is listed for each."""

    positions: Ints
    notes: Ints
    is_plan: Mask  # for each token
    is_copied: Mask  # for each note
    pitch_choices: list[PitchChoice]

    def per_note(self, per_token: Floats) -> Floats:
        """Add up a value of each token, such as its bits, for each note."""
        shares = per_token[self.positions] / np.bincount(self.positions)[self.positions]
        return np.asarray(np.bincount(self.notes, shares, len(self.is_copied)), float)


class _Symbol(NamedTuple):
    positions: range  # of its tokens in the sequence
    tokens: tuple[int, ...]
    cursors: tuple[Cursor, ...]  # the grammar's state before each token
    plays: Sequence[str]  # the actions of its events that sound or take time
    is_plan: bool
    notes: range  # those that it starts

    @property
    def is_repeat(self) -> bool:
        return not _REPEATS.isdisjoint(self.plays)


class Attributor:
    """Attributes the tokens of melodies in one encoding."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self._spellings = {kind: set(spelt.values()) for kind, spelt in grammar.vocabulary.spellings.items()}
        self._kinds = {tokens: kind for kind, spellings in self._spellings.items() for tokens in spellings}
        self._masks: dict[tuple[str, tuple[int, ...], int], Mask] = {}

    def attribute(self, ids: Ints, note_count: int) -> Attribution:
        """`ids` are a whole melody, from the start token to the end token."""
        symbols = list(self._symbols(ids.tolist()))
        if (played := symbols[-1].notes.stop) != note_count:
            name = self.grammar.encoding.name
            raise EncodingError(f"its tokens in {name} play {played:,} notes, not {note_count:,}")
        pairs = [
            (position, note)
            for group, notes in _grouped_by_note(symbols)
            for symbol in group
            for position in symbol.positions
            for note in notes
        ]
        is_plan, is_copied = np.zeros(len(ids), dtype=bool), np.zeros(note_count, dtype=bool)
        is_plan[[position for symbol in symbols if symbol.is_plan for position in symbol.positions]] = True
        is_copied[[note for symbol in symbols if symbol.is_repeat for note in symbol.notes]] = True
        positions, notes = np.array(pairs).T
        return Attribution(positions, notes, is_plan, is_copied, list(self._pitch_choices(symbols)))

    def _symbols(self, ids: list[int]) -> Iterator[_Symbol]:
        cursor, player, note_count = self.grammar.start, self.grammar.player(), 0
        cursors: list[Cursor] = []
        for stop, token in enumerate(ids[1:], 2):
            cursors.append(cursor)
            if (move := self.grammar.step(cursor, token)) is None:
                raise EncodingError(f"{self.grammar.encoding.name} wrote a token that its own grammar refuses")
            cursor, events = move
            if cursor.spelt:  # the symbol has more tokens to come
                continue
            changes_before = len(player.changes)
            player.play(events)
            notes = range(note_count, note_count + sum(pitch != REST for _, pitch in player.changes[changes_before:]))
            plays = [action for action, _ in events if action in _PLAYS]
            is_plan = not plays and any(action == "control" for action, _ in events)
            start = stop - len(cursors)
            yield _Symbol(range(start, stop), tuple(ids[start:stop]), tuple(cursors), plays, is_plan, notes)
            note_count, cursors = notes.stop, []

    def _pitch_choices(self, symbols: list[_Symbol]) -> Iterator[PitchChoice]:
        """A pitch is chosen by the symbol that starts its note, unless the encoding names the pitch before that."""
        named: _Symbol | None = None
        last_pitch_token: int | None = None
        for symbol in symbols:
            if self._kinds[symbol.tokens] == "pitch":
                named = symbol
            if symbol.notes and not symbol.is_repeat:
                pitch = named or symbol
                for position, cursor in zip(pitch.positions, pitch.cursors, strict=True):
                    candidates = self._allowed_of_kind(self._kinds[pitch.tokens], cursor)
                    if pitch.notes and last_pitch_token is not None and self._only_holds(cursor, last_pitch_token):
                        candidates = candidates.copy()
                        candidates[last_pitch_token] = False
                    yield PitchChoice(position, symbol.notes.start, candidates)
                last_pitch_token = pitch.tokens[-1]
            if symbol.plays:
                named = None

    def _allowed_of_kind(self, kind: str, cursor: Cursor) -> Mask:
        """The tokens that may follow as part of a symbol of one kind."""
        key = kind, cursor.spelt, cursor.menu
        if key not in self._masks:
            spelt = len(cursor.spelt)
            mask = np.zeros(len(self.grammar.vocabulary), dtype=bool)
            mask[[tokens[spelt] for tokens in self._spellings[kind] if tokens[:spelt] == cursor.spelt]] = True
            self._masks[key] = mask & self.grammar.masks[cursor.menu]
        return self._masks[key]

    def _only_holds(self, cursor: Cursor, token: int) -> bool:
        """Whether a pitch token would hold the sounding note and start none, as in `tstep2`."""
        move = self.grammar.step(cursor, token)
        return move is not None and {action for action, _ in move[1]} == {"wait"}


def _grouped_by_note(symbols: list[_Symbol]) -> Iterator[tuple[list[_Symbol], range]]:
    """Every symbol once, in groups, each with the notes that it belongs to."""
    plan: list[_Symbol] = []  # waits for a note to start
    silent: list[_Symbol] = []  # waits for anything to be played
    for symbol in symbols:
        latest_note = range(symbol.notes.start)[-1:] or range(1)  # or the first, before any has started
        if not symbol.plays:
            (plan if symbol.is_plan else silent).append(symbol)
        elif not symbol.notes:
            yield [*silent, symbol], latest_note
            silent = []
        elif symbol.plays[0] in _CONTINUES_A_NOTE:  # it ends a note and starts the next, as a pitch does in `abc`
            yield silent, latest_note
            yield [*plan, symbol], symbol.notes
            plan, silent = [], []
        else:
            yield [*plan, *silent, symbol], symbol.notes
            plan, silent = [], []
    yield plan, range(symbols[-1].notes.stop)[-1:]
