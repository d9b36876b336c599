"""One melody while it is drawn: a row of the batch."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...encodings import Grammar
from ...errors import UserError
from ...melody import Melody
from ..constraints.base import Constraint
from .state import DecodingState

# A cadence that is missed is drawn again from so many bars back. A forced last note would be a leap out of nowhere.
REDRAWN_BARS = 2
MAX_REDRAWS = 8
MAX_DEAD_ENDS = 20


@dataclass
class Task:
    """All that is needed to draw a melody for a request."""

    opening: list[int]  # the constraints alone would lead to these tokens, but giving them saves drawing them
    constraints: Sequence[Constraint] = ()
    # Soft constraints on how a part ends. The sampler tries to meet them by drawing the last bars again.
    cadences: Sequence[Constraint] = ()
    avoided: Collection[int] = ()  # tokens that are drawn only where nothing else is allowed
    start: int = 0  # the step at which new music starts
    causes: Mapping[Constraint, Sequence[str]] = field(default_factory=dict)  # the settings behind each constraint


class Row:
    """Its draws come from a generator of its own, so they do not depend on the other rows."""

    def __init__(self, grammar: Grammar, task: Task, rng: np.random.Generator) -> None:
        self.grammar, self.task, self.rng = grammar, task, rng
        self.ids = list(task.opening)
        self.state = DecodingState(grammar, task.constraints, self.ids)
        self.drawn = 0  # tokens, those that were taken back included
        self.invalid = 0.0  # those that broke the grammar; with the mask, the sum of the chances that they would
        self._bars_after: list[float] = []  # for each token after the opening, the bars played so far
        self._prompt_tokens = 0  # how many of those only spell the prompt
        self._settled = 0  # how many of them are never taken back
        self._missed_bar = -REDRAWN_BARS - 1
        self._redraws = self._dead_ends = 0

    @property
    def new_tokens(self) -> int:
        return len(self._bars_after) - self._prompt_tokens

    @property
    def settled_bars(self) -> int:
        return int(self._bars_after[self._settled - 1]) if self._settled else 0

    def melody(self) -> Melody:
        return self.state.player.melody()

    def append(self, token: int) -> bool:
        """Add a token, and say whether the grammar took it."""
        self._prompt_tokens += self.state.player.time < self.task.start
        self.ids.append(token)
        is_valid = self.state.step(token)
        bars = self.state.player.bars
        self._bars_after.append(bars)
        self._settled = max(self._settled, bisect_right(self._bars_after, int(bars) - REDRAWN_BARS))
        self.drawn += 1
        return is_valid

    def redraws_cadence(self, token: int) -> bool:
        """If the token would miss a cadence that has tries left, take the last bars back and say so."""
        if self.state.satisfies(token, self.task.cadences):
            return False
        bar = int(self.state.player.bars)
        if bar > self._missed_bar + REDRAWN_BARS:
            self._missed_bar, self._redraws = bar, 0
        if self._redraws == MAX_REDRAWS:
            return False
        self._redraws += 1
        # The opening plan, which takes no time, stays.
        self._go_back_to(bisect_right(self._bars_after, max(bar + 1 - REDRAWN_BARS, 0)))
        return True

    def leave_dead_end(self) -> None:
        """Take back all that can be. If that has failed too often, the request is refused."""
        self._dead_ends += 1
        if self._dead_ends > MAX_DEAD_ENDS:
            settings = dict.fromkeys(name for each in self._conflict() for name in self.task.causes.get(each, ()))
            raise UserError(f"no melody can meet all that was asked for: loosen {' or '.join(settings) or 'a setting'}")
        self._go_back_to(0)

    def _conflict(self) -> list[Constraint]:
        """At a dead end, some constraints that leave no token, and of which none can be spared."""
        needed, trial = list(self.task.constraints), self.state.copy()
        for constraint in self.task.constraints:
            trial.constraints = [other for other in needed if other is not constraint]
            if not any(map(trial.allows, self.grammar.menu(trial.cursor))):
                needed.remove(constraint)
        return needed

    def _go_back_to(self, tokens: int) -> None:
        kept, given = max(tokens, self._settled), len(self.task.opening)
        del self.ids[given + kept :], self._bars_after[kept:]
        self._prompt_tokens = min(self._prompt_tokens, kept)
        self.state = DecodingState(self.grammar, self.task.constraints, self.task.opening)
        for token in self.ids[given:]:
            self.state.step(token)
