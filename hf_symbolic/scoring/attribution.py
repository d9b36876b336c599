"""Which notes pay for each token of a melody. It is read from the grammar, so it holds for any encoding.

- A symbol that starts a note is paid for by that note, and one that plays notes again is shared equally by them.
- A symbol that holds a note, ends it or rests after it is paid for by that note.
- A symbol that plays nothing, such as a bar line or a length, goes with what is played next.
- A plan goes with the next notes to start, and the last note pays for the ending.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..encodings import Grammar
from ..encodings.grammar import Cursor
from ..encodings.player import Event
from ..errors import EncodingError
from ..melody import REST, Floats, Ints

Mask = NDArray[np.bool_]

_PITCH = "pitch"
_REPLAYS = frozenset({"copy", "repeat"})
_CARRIES_ON = frozenset({"wait", "silence", "end"})
_PLAYS = _REPLAYS | _CARRIES_ON | {"note"}


class Choice(NamedTuple):
    """The token at `position` picks the pitch of `note`, or part of it, from among the tokens in `candidates`."""

    position: int
    note: int
    candidates: Mask


class Charges(NamedTuple):
    """The token at index i is paid for by `payers[i]` notes, from note `first_payer[i]` on."""

    first_payer: Ints
    payers: Ints
    is_plan: Mask  # for each token
    is_copied: Mask  # for each note
    choices: list[Choice]

    def shared_out(self, amounts: Floats) -> Floats:
        """An amount for each token, as an amount for each note."""
        tokens = np.repeat(np.arange(len(amounts)), self.payers)
        places_in_run = np.arange(len(tokens)) - np.searchsorted(tokens, tokens)
        shares = amounts[tokens] / self.payers[tokens]
        return np.asarray(np.bincount(self.first_payer[tokens] + places_in_run, shares, len(self.is_copied)), float)


class _Symbol(NamedTuple):
    start: int  # the index of its first token
    tokens: tuple[int, ...]
    cursors: tuple[Cursor, ...]  # before each token
    events: Sequence[Event]
    notes: range  # those that it starts

    @property
    def positions(self) -> slice:
        return slice(self.start, self.start + len(self.tokens))


class Accountant:
    """Works out the charges of melodies in one encoding."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self._spellings = {kind: set(spelt.values()) for kind, spelt in grammar.vocabulary.spellings.items()}
        self._kinds = {tokens: kind for kind, spellings in self._spellings.items() for tokens in spellings}
        self._candidates: dict[tuple[str, tuple[int, ...], int], Mask] = {}

    def charges(self, ids: Ints, notes: int) -> Charges:
        """`ids` are a whole melody of so many `notes`, from the start token to the end token."""
        symbols = list(self._symbols(ids))
        if (played := symbols[-1].notes.stop) != notes:
            raise EncodingError(f"its tokens in {self.grammar.encoding.name} play {played:,} notes, not {notes:,}")
        first_payer, payers = np.zeros((2, len(ids)), dtype=np.int64)
        charges = Charges(first_payer, payers, np.zeros(len(ids), dtype=bool), np.zeros(notes, dtype=bool), [])

        plan: list[_Symbol] = []
        silent: list[_Symbol] = []  # those since the last that played
        last_pitch: _Symbol | None = None
        for symbol in symbols:
            actions = [action for action, _ in symbol.events if action in _PLAYS]
            if not actions:
                tells_plan = any(action == "control" for action, _ in symbol.events)
                (plan if tells_plan else silent).append(symbol)
                charges.is_plan[symbol.positions] = tells_plan
                continue

            latest = max(symbol.notes.start - 1, 0)
            if not symbol.notes:
                _charge(charges, [*silent, symbol], range(latest, latest + 1))
                silent = []
                continue
            if actions[0] in _CARRIES_ON:  # it first closes the note before, as in ABC after a note with no length
                _charge(charges, silent, range(latest, latest + 1))
                silent = []
            _charge(charges, [*plan, *silent, symbol], symbol.notes)
            if _REPLAYS.intersection(actions):
                charges.is_copied[symbol.notes.start : symbol.notes.stop] = True
            else:
                pitch = self._pitch_symbol(symbol, silent)
                charges.choices.extend(self._choices(pitch, symbol.notes.start, last_pitch))
                last_pitch = pitch
            plan, silent = [], []
        _charge(charges, plan, range(notes - 1, notes))
        return charges

    def _symbols(self, ids: Ints) -> Iterator[_Symbol]:
        tokens: list[int] = ids.tolist()
        cursor, player, notes = self.grammar.start, self.grammar.player(), 0
        cursors: list[Cursor] = []
        for stop, token in enumerate(tokens[1:], 2):
            cursors.append(cursor)
            if (move := self.grammar.step(cursor, token)) is None:
                raise EncodingError(f"{self.grammar.encoding.name} wrote a token that its own grammar refuses")
            cursor, events = move
            if cursor.spelt:
                continue
            heard = len(player.changes)
            player.play(events)
            started = sum(change.pitch != REST for change in player.changes[heard:])
            start = stop - len(cursors)
            yield _Symbol(start, tuple(tokens[start:stop]), tuple(cursors), events, range(notes, notes + started))
            notes += started
            cursors = []

    def _pitch_symbol(self, starter: _Symbol, before: list[_Symbol]) -> _Symbol:
        """The symbol that starts a note, unless the encoding names the pitch ahead of it."""
        named = [symbol for symbol in (*before, starter) if self._kinds[symbol.tokens] == _PITCH]
        return named[-1] if named else starter

    def _choices(self, pitch: _Symbol, note: int, last_pitch: _Symbol | None) -> Iterator[Choice]:
        for index, cursor in enumerate(pitch.cursors):
            candidates = self._tokens_of_kind(self._kinds[pitch.tokens], cursor)
            if pitch.notes and last_pitch and self._only_holds(cursor, last_pitch.tokens[-1]):
                candidates = candidates.copy()
                candidates[last_pitch.tokens[-1]] = False
            yield Choice(pitch.start + index, note, candidates)

    def _tokens_of_kind(self, kind: str, cursor: Cursor) -> Mask:
        """The tokens that may follow as part of a symbol of one kind."""
        key = kind, cursor.spelt, cursor.menu
        if key not in self._candidates:
            spelt = len(cursor.spelt)
            mask = np.zeros(len(self.grammar.vocabulary), dtype=bool)
            mask[[tokens[spelt] for tokens in self._spellings[kind] if tokens[:spelt] == cursor.spelt]] = True
            self._candidates[key] = mask & self.grammar.masks[cursor.menu]
        return self._candidates[key]

    def _only_holds(self, cursor: Cursor, token: int) -> bool:
        """Whether a pitch token would hold the sounding note and start none, as in `tstep2`."""
        move = self.grammar.step(cursor, token)
        return move is not None and {action for action, _ in move[1]} == {"wait"}


def _charge(charges: Charges, symbols: list[_Symbol], notes: range) -> None:
    for symbol in symbols:
        charges.first_payer[symbol.positions] = notes.start
        charges.payers[symbol.positions] = len(notes)
