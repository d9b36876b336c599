"""The baseline that a model must beat: an interpolated Kneser-Ney n-gram over tokens."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..melody import Floats, Ints

MAX_ORDER = 16
DISCOUNTS = (0.5, 0.7, 0.8, 0.9, 0.95, 1.0)
STRENGTHS = (0.0, 0.5, 2.0, 6.0)


class NGramScore(NamedTuple):
    """Total bits on the held-out sequences, under the settings that were best on validation."""

    bits: float
    validation_bits: float
    order: int
    discount: float
    strength: float


class _Evidence(NamedTuple):
    """For each scored token: how often it followed its context, how often anything did, and how many kinds."""

    hits: Floats
    total: NDArray[Any]
    kinds: NDArray[Any]

    def smooth(self, shorter: Floats, discount: float, strength: float) -> Floats:
        mixed = np.maximum(self.hits - discount, 0) + (strength + discount * self.kinds) * shorter
        return np.asarray(np.divide(mixed, self.total + strength, out=shorter.copy(), where=self.total > 0))


def ngram_bits(
    train: Sequence[Ints], validation: Sequence[Ints], held_out: Sequence[Ints], vocabulary: int
) -> NGramScore:
    """Sequences begin with a start token, which is given and not scored. Shorter contexts always lend support.

    >>> tokens = np.array([0, 1, 2, 1, 2])
    >>> ngram_bits([tokens] * 10, [tokens], [tokens], vocabulary=3).bits < 0.1
    True
    """
    split = sum(len(sequence) - 1 for sequence in validation)
    settings = [(discount, strength) for discount in DISCOUNTS for strength in STRENGTHS]
    scored = split + sum(len(sequence) - 1 for sequence in held_out)
    shorter = dict.fromkeys(settings, np.full(scored, 1 / vocabulary))
    candidates = []
    for order, (as_top, as_support) in enumerate(_evidence(train, [*validation, *held_out], vocabulary), 1):
        for setting in settings:
            bits = -np.log2(as_top.smooth(shorter[setting], *setting))
            candidates.append(NGramScore(float(bits[split:].sum()), float(bits[:split].sum()), order, *setting))
            shorter[setting] = as_support.smooth(shorter[setting], *setting)
    return min(candidates, key=lambda candidate: candidate.validation_bits)


def _evidence(train: Sequence[Ints], others: Sequence[Ints], vocabulary: int) -> Iterator[tuple[_Evidence, _Evidence]]:
    """For each order, plain counts and Kneser-Ney's counts of distinct predecessors."""
    sequences = [*train, *others]
    tokens = np.concatenate(sequences).astype(np.int64)
    is_target = np.ones(len(tokens), dtype=bool)
    is_target[np.cumsum([0, *map(len, sequences[:-1])])] = False
    in_train = np.arange(len(tokens)) < sum(map(len, train))
    counted, scored = np.flatnonzero(is_target & in_train), np.flatnonzero(is_target & ~in_train)

    # The gram of each order that ends at each position, numbered. Start tokens see nothing before them.
    contexts, grams = np.zeros_like(tokens), tokens
    for _ in range(MAX_ORDER):
        next_contexts = np.where(is_target, np.roll(grams, 1) + 1, 0)
        longer = np.unique(next_contexts * vocabulary + tokens, return_inverse=True)[1]
        size = int(grams.max()) + 1
        context_of = np.zeros(size, dtype=np.int64)
        context_of[grams] = contexts
        suffix_of = np.full(int(longer.max()) + 1, size)
        suffix_of[longer[counted]] = grams[counted]

        def evidence(counts: Ints, grams: Ints = grams, context_of: Ints = context_of) -> _Evidence:
            context = context_of[grams[scored]]
            total, kinds = (np.bincount(context_of, weights)[context] for weights in (counts, counts > 0))
            return _Evidence(counts[grams[scored]].astype(float), total, kinds)

        plain = np.bincount(grams[counted], minlength=size)
        yield evidence(plain), evidence(np.bincount(suffix_of, minlength=size)[:size])
        contexts, grams = next_contexts, longer
