"""One melody while it is drawn."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np

from ...encodings import Grammar
from ...melody import Melody
from ...notation.parts import with_chord_at_each_part
from ..request.compiling import Task
from .state import Walk

# A cadence that is missed is drawn again from so many bars back. A forced last note would be a leap out of nowhere.
REDRAWN_BARS = 2
MAX_REDRAWS = 8
MAX_DEAD_ENDS = 20


class Row:
    """Its draws come from a generator of its own, so they do not depend on the other rows."""

    def __init__(self, grammar: Grammar, task: Task, rng: np.random.Generator) -> None:
        self.task, self.rng = task, rng
        self.ids = list(task.opening)
        self.walk = Walk(grammar, task.constraints, self.ids)
        self.drawn = 0  # tokens, those that were taken back included
        self.invalid = 0.0  # those that broke the grammar; with the mask, the sum of the chances that they would
        self._bars_after: list[float] = []  # for each new token, the bars played so far
        self._settled = 0  # the new tokens that are never taken back
        self._missed_bar = -REDRAWN_BARS - 1
        self._redraws = self._dead_ends = 0

    @property
    def new_tokens(self) -> int:
        return len(self._bars_after)

    @property
    def settled_bars(self) -> int:
        return int(self._bars_after[self._settled - 1]) if self._settled else 0

    def melody(self) -> Melody:
        played, task = self.walk.player.melody(), self.task
        if not task.chords:
            played = with_chord_at_each_part(played)
        own_chords = (chord for chord in played.chords if chord.tick >= task.chords_stop)
        return replace(played, chords=(*task.chords, *own_chords), **task.labels)

    def append(self, token: int) -> bool:
        """Add a token, and say whether the grammar took it."""
        self.ids.append(token)
        is_valid = self.walk.step(token)
        bars = self.walk.player.bars
        self._bars_after.append(bars)
        self._settled = max(self._settled, bisect_right(self._bars_after, int(bars) - REDRAWN_BARS))
        self.drawn += 1
        return is_valid

    def goes_back_on(self, token: int) -> bool:
        """If the token would miss a cadence that has tries left, take the last bars back."""
        if not self.task.cadences or self.walk.pleases(token, self.task.cadences):
            return False
        bar = int(self.walk.player.bars)
        if bar > self._missed_bar + REDRAWN_BARS:
            self._missed_bar, self._redraws = bar, 0
        if self._redraws == MAX_REDRAWS:
            return False
        self._redraws += 1
        # The opening plan, which takes no time, stays.
        self._go_back_to(bisect_right(self._bars_after, max(bar + 1 - REDRAWN_BARS, 0)))
        return True

    def leaves_dead_end(self) -> bool:
        """Take back all that can be, unless that has failed too often."""
        self._dead_ends += 1
        self._go_back_to(0)
        return self._dead_ends <= MAX_DEAD_ENDS

    def _go_back_to(self, new_tokens: int) -> None:
        kept, given = max(new_tokens, self._settled), len(self.task.opening)
        del self.ids[given + kept :], self._bars_after[kept:]
        self.walk = Walk(self.walk.grammar, self.task.constraints, self.task.opening)
        for token in self.ids[given:]:
            self.walk.step(token)
