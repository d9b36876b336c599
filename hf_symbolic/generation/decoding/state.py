"""Where one sequence of tokens stands, under the grammar and a stack of constraints."""

import copy
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...encodings import Grammar
from ...encodings.grammar import Cursor
from ...encodings.player import Event, Player
from ...errors import EncodingError
from ..constraints.base import Constraint
from ..constraints.chords import KeepChords

_MAX_TOKENS_PER_NOTE = 10  # that the lookahead tries between one note and the next
_FEW_TOKENS = 3
_NOTE_ACTIONS = frozenset({"note", "silence", "wait", "next wait", "bar"})


class DecodingState:
    """Says which tokens may come next. `hs.sample` and the logits processor both ask one for each melody."""

    def __init__(self, grammar: Grammar, constraints: Sequence[Constraint] = (), opening: Iterable[int] = ()) -> None:
        self.grammar, self.constraints = grammar, constraints
        self._judges_notes = any(constraint.judges_notes for constraint in constraints)
        self._keeps_meter = any(constraint.refuses_later_meters for constraint in constraints)
        self.player = grammar.player()
        self.forced: list[int] = []  # the tokens of given chords, which must come next
        self._last_viable = grammar.pad
        self._chord_tokens = grammar.encoding.chord_token_ids
        self._kept_chords = next((each for each in constraints if isinstance(each, KeepChords)), None)
        if not self._kept_chords:
            self.cursor = grammar.walk(opening, self.player)
            return
        self.cursor, self.forced = grammar.start, self._kept_chords.opening_tokens()
        for token in grammar.content(opening):
            if self.forced[:1] not in ([], [token]) or not self.step(token):
                raise EncodingError("these tokens do not lead to the chords that were asked for: start from <s> alone")

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.player = self.player.copy()
        return twin

    @property
    def is_finished(self) -> bool:
        return self.cursor == self.grammar.ended or self._is_cut_off()

    def step(self, token: int) -> bool:
        """Play a token, unless it breaks the grammar."""
        move = self.grammar.step(self.cursor, token)
        if move is None:
            return False
        self.cursor, events = move
        since = self.player.time
        self.player.play(events)
        if len(self.forced) > 1:
            self.forced = self.forced[1:]
        elif self._kept_chords:
            self.forced = self._kept_chords.due_tokens(self.cursor, self.player, since)
        return True

    def end(self) -> None:
        self.cursor = self.grammar.ended

    def allows(self, token: int) -> bool:
        if self.forced:
            return token == self.forced[0]
        move = self.grammar.step(self.cursor, token)
        if move is None:
            return False
        if token in self._chord_tokens:
            are_given = self._kept_chords is not None and self._kept_chords.holds_at(self.player.time)
            return not are_given and self._starts_allowed_chord(self.cursor, token)
        if not self._judges_notes and _plays_only_notes(move[1]):
            return True
        return self._is_viable(self.cursor, token, self.grammar.encoding.committed_notes, _MAX_TOKENS_PER_NOTE, set())

    def only_token(self) -> int | None:
        """The next token, if it is plain that no other is allowed."""
        if self.forced:
            return self.forced[0]
        menu = self.grammar.menu(self.cursor)
        if self._keeps_meter and self.player.time:
            menu = self.grammar.menu_without_meters(self.cursor.menu)
        if len(menu) > _FEW_TOKENS:
            return None
        allowed = [token for token in menu if self.allows(token)]
        return allowed[0] if len(allowed) == 1 else None

    def satisfies(self, token: int, others: Sequence[Constraint]) -> bool:
        """Whether some other constraints allow what this one token plays."""
        move = self.grammar.step(self.cursor, token)
        if move is None or not move[1] or not others:
            return True
        if not any(other.judges_notes for other in others) and _plays_only_notes(move[1]):
            return True
        mark = self.player.mark()
        try:
            return self.player.play(move[1], lambda player, event: all(other.allows(player, event) for other in others))
        finally:
            self.player.rewind(mark)

    def mask(self) -> NDArray[np.bool_]:
        """Whether each token is allowed."""
        if not self.constraints:
            return np.asarray(self.grammar.masks[self.cursor.menu])
        mask = np.zeros(self.grammar.masks.shape[1], dtype=bool)
        if not self.is_finished:
            mask[[token for token in self.grammar.menu(self.cursor) if self.allows(token)]] = True
        return mask

    def _is_cut_off(self) -> bool:
        for constraint in self.constraints:  # noqa: SIM110  (as below)
            if constraint.is_finished(self.player):
                return True
        return False

    def _all_allow(self, player: Player, event: Event) -> bool:
        for constraint in self.constraints:  # noqa: SIM110  (a loop is twice as fast as `all`, and this is the hot spot)
            if not constraint.allows(player, event):
                return False
        return True

    def _starts_allowed_chord(self, cursor: Cursor, token: int) -> bool:
        """A chord is judged once its quality is known, so its root is allowed if any quality is."""
        cursor, events = self.grammar.step(cursor, token) or (cursor, ())
        if cursor.spelt:
            return any(self._starts_allowed_chord(cursor, quality) for quality in self.grammar.menu(cursor))
        return all(self._all_allow(self.player, event) for event in events)

    def _is_viable(self, cursor: Cursor, token: int, notes: int, tokens: int, seen: set[object]) -> bool:
        """Whether the constraints allow a token, and it leads to no dead end. The player is left as it was.

        A token can commit what follows it: a length needs a pitch, and a triplet sign three notes. So this is a
        depth-first search for any way to play so many more `notes`, with at most `tokens` more before the next one.
        """
        cursor, events = self.grammar.step(cursor, token) or (cursor, ())
        player, mark = self.player, self.player.mark()
        try:
            if not player.play(events, self._all_allow):
                return False
            if player.time > mark.time:
                notes, tokens = notes - 1, _MAX_TOKENS_PER_NOTE
            if notes < 0 or not self._needs_lookahead(cursor):
                return True
            return tokens > 0 and self._has_viable_token(cursor, notes, tokens - 1, seen)
        finally:
            player.rewind(mark)

    def _has_viable_token(self, cursor: Cursor, notes: int, tokens: int, seen: set[object]) -> bool:
        """`seen` holds the places that the search has reached, so that none is searched twice."""
        place = (cursor, self.player.time, self.player.changes[-1], self.player.meters[-1])
        if place in seen:
            return False
        seen.add(place)
        menu = self.grammar.menu(cursor)
        # Within a range, most of a menu's pitches fail. The token that last led on is likely to do so again.
        for token in chain([self._last_viable] if self._last_viable in menu else [], menu):
            if token not in self._chord_tokens and self._is_viable(cursor, token, notes, tokens, seen):
                self._last_viable = token
                return True
        return False

    def _needs_lookahead(self, cursor: Cursor) -> bool:
        encoding = self.grammar.encoding
        if cursor == self.grammar.ended or self._is_cut_off():
            return False
        if cursor.spelt or encoding.is_committed(cursor.state):
            return True
        if encoding.has_plan and not self.player.bar_count:
            return False  # constraints judge the opening plan by its controls alone
        return any(constraint.is_near(self.player) for constraint in self.constraints)


def _plays_only_notes(events: Sequence[Event]) -> bool:
    return bool(events) and _NOTE_ACTIONS.issuperset([action for action, _ in events])
