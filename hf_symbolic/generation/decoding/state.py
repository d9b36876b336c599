"""One sequence of tokens as it grows under the grammar and a stack of constraints."""

import copy
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...encodings import Grammar
from ...encodings.grammar import Cursor
from ...encodings.player import Event, Player
from ...errors import EncodingError
from ..constraints.base import Constraint
from ..constraints.chords import KeepChords

# A token can commit the notes that follow it, as a triplet sign does. So near a constraint, a token is allowed only
# if those notes can be played after it, with at most this many tokens from one note to the next.
_TOKENS_BETWEEN_WAITS = 10
_FEW_TOKENS = 3


class Walk:
    """`hs.sample` and the logits processor both ask a walk which tokens may come next."""

    def __init__(self, grammar: Grammar, constraints: Sequence[Constraint] = (), opening: Iterable[int] = ()) -> None:
        self.grammar, self.constraints = grammar, constraints
        self._tries_every_token = not all(constraint.refuses_only_the_end for constraint in constraints)
        self._keeps_meter = any(constraint.refuses_later_meters for constraint in constraints)
        self.player = grammar.player()
        self.dictated: list[int] = []  # the tokens of given chords, which must come next
        self._chord_tokens = grammar.encoding.chord_token_ids
        self._kept_chords = next((each for each in constraints if isinstance(each, KeepChords)), None)
        if not self._kept_chords:
            self.cursor = grammar.walk(opening, self.player)
            return
        self.cursor, self.dictated = grammar.start, self._kept_chords.opening_tokens()
        for token in grammar.content(opening):
            if self.dictated[:1] not in ([], [token]) or not self.step(token):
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
        if len(self.dictated) > 1:
            self.dictated = self.dictated[1:]
        elif self._kept_chords:
            self.dictated = self._kept_chords.due_tokens(self.cursor, self.player, since)
        return True

    def end(self) -> None:
        self.cursor = self.grammar.ended

    def allows(self, token: int) -> bool:
        if self.dictated:
            return token == self.dictated[0]
        if token in self._chord_tokens:
            are_given = self._kept_chords is not None and self._kept_chords.holds_at(self.player.time)
            return not are_given and token in self.grammar.menu(self.cursor)
        if not self._tries_every_token and token != self.grammar.eos:
            return token in self.grammar.menu(self.cursor)
        return self._leads_on(self.cursor, token, self.grammar.encoding.committed_notes, _TOKENS_BETWEEN_WAITS, set())

    def only_token(self) -> int | None:
        """The next token, if it is plain that no other is allowed."""
        if self.dictated:
            return self.dictated[0]
        menu = self.grammar.menu(self.cursor)
        if self._keeps_meter and self.player.time:
            menu = self.grammar.menu_without_meters(self.cursor.menu)
        if len(menu) > _FEW_TOKENS:
            return None
        allowed = [token for token in menu if self.allows(token)]
        return allowed[0] if len(allowed) == 1 else None

    def pleases(self, token: int, wishes: Sequence[Constraint]) -> bool:
        """Whether some further constraints take what this one token plays."""
        move = self.grammar.step(self.cursor, token)
        if move is None or not move[1] or not wishes:
            return True
        mark = self.player.mark()
        try:
            return self.player.play(move[1], lambda player, event: all(wish.allows(player, event) for wish in wishes))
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

    def _leads_on(self, cursor: Cursor, token: int, waits: int, tokens: int, tried: set[object]) -> bool:
        """Whether the token is allowed, and so many more `waits` can follow. The player is left as it was."""
        move = self.grammar.step(cursor, token)
        if move is None:
            return False
        cursor, events = move
        player, mark = self.player, self.player.mark()
        try:
            if not player.play(events, self._all_allow):
                return False
            if player.time > mark.time:
                waits, tokens = waits - 1, _TOKENS_BETWEEN_WAITS
            if waits < 0 or cursor == self.grammar.ended or self._is_cut_off():
                return True
            if not self._must_look_further(cursor):
                return True
            place = (cursor, player.time, player.changes[-1], player.meters[-1])
            if not tokens or place in tried:
                return False
            tried.add(place)
            notes = (then for then in self.grammar.menu(cursor) if then not in self._chord_tokens)
            return any(self._leads_on(cursor, then, waits, tokens - 1, tried) for then in notes)
        finally:
            player.rewind(mark)

    def _must_look_further(self, cursor: Cursor) -> bool:
        encoding = self.grammar.encoding
        if cursor.spelt or encoding.is_committed(cursor.state):
            return True
        if encoding.has_plan and not self.player.bar_count:
            return False  # constraints judge the opening plan by its controls alone
        return any(constraint.is_near(self.player) for constraint in self.constraints)
