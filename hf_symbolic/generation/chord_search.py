"""Choosing the chord tokens of a lead sheet whose other tokens are kept.

As in filling a gap, candidates grow from the left and are weighed by the likelihood of all that is kept, so a chord
is judged by the notes that follow it. Candidates that end in the same chords are merged, and the likeliest of them
goes on with their joint weight. That keeps their number small, however long the tune is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from transformers import PreTrainedModel

from ..melody import Floats, Ints
from ..models.inference import Decoder, evaluating

CANDIDATES = 48
CHORDS_TOLD_APART = 2  # candidates are merged if they agree in so many of their latest chords
_NEGLIGIBLE = 1e-4  # of the likeliest candidate's weight


class Slot(NamedTuple):
    """The candidates for one chord, once the notes up to the next have been weighed."""

    chords: Ints  # (candidates, 2): the tokens of the triad and of the quality
    parents: Ints  # each one's group at the slot before
    groups: Ints  # the group that each is merged into
    shares: Floats  # each one's share of its group's weight


class Lattice(NamedTuple):
    slots: list[Slot]

    def likeliest(self) -> Ints:
        """For each slot the likeliest triad given all the notes, in its likeliest quality. (slots, 2)"""
        chosen = []
        group_chances = np.ones(1)
        for slot in reversed(self.slots):
            chances = group_chances[slot.groups] * slot.shares
            triads, qualities = slot.chords.T
            triad = np.bincount(triads, chances).argmax()
            chosen.append((triad, np.bincount(qualities, chances * (triads == triad)).argmax()))
            group_chances = np.bincount(slot.parents, chances, CANDIDATES)
        return np.array(chosen[::-1])

    def draw(self, rng: np.random.Generator) -> Ints:
        """A chord for each slot, drawn together by their chance given all the notes. (slots, 2)"""
        chosen = []
        group = 0
        for slot in reversed(self.slots):
            members = np.flatnonzero(slot.groups == group)
            member = rng.choice(members, p=slot.shares[members])
            chosen.append(slot.chords[member])
            group = slot.parents[member]
        return np.array(chosen[::-1])


class ChordSearch:
    """`chords` holds the two tokens of each chord that may be chosen."""

    def __init__(self, model: PreTrainedModel, chords: Sequence[tuple[int, ...]]) -> None:
        self.model = model
        triads, qualities = np.array(chords).T
        self.may_start = np.isin(np.arange(model.config.vocab_size), triads)
        self.may_follow = np.zeros((model.config.vocab_size,) * 2, dtype=bool)
        self.may_follow[triads, qualities] = True

    def run(self, ids: list[int], positions: list[int]) -> Lattice:
        """Choose anew the chords that start at `positions` of `ids`."""
        self._decoder = Decoder(self.model)
        self._rows, self._weights = [ids[: positions[0]]], np.zeros(1)  # the weights are logarithms
        self._sources: Ints | None = None  # for each row, its row in the decoder, if they differ
        slots = []
        with evaluating(self.model):
            for start, stop in zip(positions, [*positions[1:], len(ids)], strict=True):
                parents = self._branch(self.may_start)
                parents = parents[self._branch(self.may_follow[[row[-1] for row in self._rows]])]
                chords = np.array([row[-2:] for row in self._rows])
                for token in ids[start + 2 : stop]:
                    self._keep(token)
                told_apart = [] if stop == len(ids) else positions[: len(slots) + 1][-CHORDS_TOLD_APART:]
                slots.append(Slot(chords, parents, *self._merge(told_apart)))
        return Lattice(slots)

    def _log_chances(self) -> Floats:
        """Of each next token. (candidates, vocabulary)"""
        if self._sources is not None:
            self._decoder.keep(self._sources.tolist())
        self._sources = None
        return np.asarray(self._decoder.next_logits(self._rows).double().log_softmax(1).cpu().numpy())

    def _keep(self, token: int) -> None:
        self._weights = self._weights + self._log_chances()[:, token]
        for row in self._rows:
            row.append(token)

    def _branch(self, is_allowed: NDArray[np.bool_]) -> Ints:
        """Go on with the likeliest of the allowed tokens, and return the candidate that each new one grew from."""
        weights = np.where(is_allowed, self._weights[:, None] + self._log_chances(), -np.inf)
        flat = weights.ravel()
        best = np.argpartition(-flat, CANDIDATES)[:CANDIDATES]
        best = best[flat[best] >= flat.max() + np.log(_NEGLIGIBLE)]
        parents, tokens = np.unravel_index(best, weights.shape)
        self._rows = [[*self._rows[parent], token] for parent, token in zip(parents, tokens.tolist(), strict=True)]
        self._weights, self._sources = flat[best] - flat.max(), parents
        return parents

    def _merge(self, positions: list[int]) -> tuple[Ints, Floats]:
        """Merge the candidates whose triads agree at these positions. Returns each one's group, and its share of it."""
        numbers: dict[tuple[int, ...], int] = {}
        triads = (tuple(row[position] for position in positions) for row in self._rows)
        groups = np.array([numbers.setdefault(latest, len(numbers)) for latest in triads])
        members = groups == np.arange(len(numbers))[:, None]  # (groups, candidates)
        weights = np.where(members, self._weights, -np.inf)
        leaders, totals = weights.argmax(1), np.logaddexp.reduce(weights, axis=1)
        shares = np.exp(self._weights - totals[groups])
        self._rows, self._weights = [self._rows[leader] for leader in leaders], totals
        self._sources = leaders if self._sources is None else self._sources[leaders]
        return groups, shares
