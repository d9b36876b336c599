"""Filling a gap in a melody with music that fits both sides.

Candidates are drawn from the left, and each is weighed by the likelihood of the whole melody that it makes, over the
chance that it had of being drawn. A choice by those weights is a draw from the model, given all the other bars.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from transformers import PreTrainedModel

from ...encodings.chords.tokens import WithChords
from ...key import OCTAVE
from ...melody import Melody
from ...notation.keys import find_key
from ...scoring.likelihood import sequence_bits
from ...tokenizer import MelodyTokenizer
from ..constraints.base import Constraint
from ..constraints.chords import KeepChords
from ..constraints.keep import KeepMeters
from ..constraints.pitch import EndOnOwnTonic, ReachGoals
from ..constraints.time import Excerpt, Length
from ..decoding.row import Row
from ..decoding.sampler import ROWS_PER_BATCH, Sampler, with_saved_defaults
from ..request.compiling import Task
from ..request.settings import Sampling
from .splicing import Passage, spliced


@dataclass
class Gap:
    """Bars `first` up to `stop` of a melody. `fill` gives the melody with a passage there, or None to refuse it."""

    melody: Melody
    first: int
    stop: int
    fill: Callable[[Passage], Melody | None]
    ready_made: Sequence[Passage] = ()  # candidates beside those that are drawn

    @cached_property
    def ticks(self) -> tuple[int, int]:
        return int(self.melody.bar_lines[self.first]), int(self.melody.bar_lines[self.stop])


class Filler:
    def __init__(self, model: PreTrainedModel, tokenizer: MelodyTokenizer, sampling: Sampling, seed: int) -> None:
        self.model, self.tokenizer, self.sampling = model, tokenizer, sampling
        self.rng = np.random.default_rng(seed)

    def ranked(self, gaps: Sequence[Gap], draws: int, warmth: float = 1.0) -> list[list[Melody]]:
        """For each gap, different fillings in an order drawn by their weights. `warmth` scales the temperature."""
        tasks = [self._task(gap) for gap in gaps]
        rows = [Row(self.tokenizer.grammar, task, rng) for task in tasks for rng in self.rng.spawn(draws)]
        longest = max(gap.stop - gap.first for gap in gaps)
        sampling = with_saved_defaults(self.sampling, self.model, longest)
        sampler = Sampler(self.model, replace(sampling, temperature=(sampling.temperature or 1) * warmth))
        for first in range(0, len(rows), ROWS_PER_BATCH):
            sampler.run(rows[first : first + ROWS_PER_BATCH])
        return [self._rank(gap, rows[index * draws : (index + 1) * draws]) for index, gap in enumerate(gaps)]

    def _task(self, gap: Gap) -> Task:
        resolution = self.tokenizer.settings.resolution
        melody = _with_gap_hidden(gap, resolution)
        constraints: list[Constraint] = [KeepMeters(melody, int(melody.bar_lines[gap.stop]), resolution)]
        cadences: list[Constraint] = []
        encoding = self.tokenizer.grammar.encoding
        if isinstance(encoding, WithChords):
            constraints.append(KeepChords(encoding, melody))
        if gap.stop < gap.melody.bars:
            constraints.append(Excerpt(gap.stop))
        else:
            constraints.append(length := Length(gap.stop))
            cadences.append(ReachGoals() if self.tokenizer.has_plan else EndOnOwnTonic(length.endings))
        return Task(self.tokenizer.encode_start(melody, gap.first), constraints, cadences)

    def _rank(self, gap: Gap, rows: list[Row]) -> list[Melody]:
        ids_of: dict[Passage, list[int]] = {}
        times_drawn: Counter[Passage] = Counter()
        for row in rows:
            passage = Passage.of(row.melody(), *gap.ticks)
            ids_of.setdefault(passage, row.ids)
            times_drawn[passage] += 1
        filled = {passage: gap.fill(passage) for passage in dict.fromkeys([*ids_of, *gap.ready_made])}
        melodies = {passage: melody for passage, melody in filled.items() if melody is not None}
        if not melodies:
            return []

        # Weights are in bits. A ready-made candidate is certain to be among them, so its weight is its likelihood.
        drawn = [passage for passage in melodies if passage not in gap.ready_made]
        sequences = [np.array(ids) for ids in (rows[0].task.opening, *(ids_of[passage] for passage in drawn))]
        opening_bits, *drawn_bits = sequence_bits(self.model, sequences).tolist()
        whole_bits = sequence_bits(self.model, [self.tokenizer.encode_to_array(each) for each in melodies.values()])
        weights = dict(zip(melodies, (-whole_bits).tolist(), strict=True))
        for passage, bits in zip(drawn, drawn_bits, strict=True):
            weights[passage] += bits - opening_bits + math.log2(times_drawn[passage] / len(rows))
        # Sorting with Gumbel noise is drawing by weight, without replacement.
        order = sorted(melodies, key=lambda passage: -(weights[passage] * math.log(2) + self.rng.gumbel()))
        return [melodies[passage] for passage in order]


def _with_gap_hidden(gap: Gap, resolution: int) -> Melody:
    """The melody on the grid, with its gap filled by bars that tell nothing: a note unlike the rest, then the tonic."""
    melody = gap.melody.quantize(resolution).melody
    key = find_key(melody)
    middle = int(np.median(melody.pitches))
    tonic = middle - (middle - key.tonic_class) % OCTAVE if middle >= OCTAVE else key.tonic_class
    unused = np.argsort(np.bincount(melody.pitches, minlength=128)[OCTAVE:-OCTAVE], kind="stable") + OCTAVE
    passages = {}
    for bar in range(gap.first, gap.stop):
        start, stop = gap.melody.bar_lines[bar : bar + 2].tolist()
        silent = int(melody.onsets[0]) if bar == 0 and melody.onsets[0] < stop else 0  # a pickup stays one
        half = (silent + stop - start) // 2
        odd = int(unused[(bar - gap.first) % len(unused)])
        passages[start, stop] = Passage(((silent, half, odd), (half, stop - start, tonic)))
    return replace(spliced(melody, passages), key=key).quantize(resolution).melody
