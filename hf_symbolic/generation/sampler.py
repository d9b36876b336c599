"""Drawing tokens for a batch of walks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel, TopKLogitsWarper, TopPLogitsWarper

from ..errors import UserError
from ..models.inference import Decoder, evaluating
from .settings import Sampling
from .walk import Walk

# Dropping finished rows copies the cache, so it waits until this share of them has finished.
_FINISHED_SHARE = 0.15
_COLDEST = 1e-20


@dataclass(slots=True)
class Row:
    """A melody being drawn. The first `given` of its ids are its opening."""

    walk: Walk
    ids: list[int]
    given: int
    invalid: float = 0.0  # tokens that broke the grammar; with the mask, the sum of the chances that they would
    stopped: bool = False


class Sampler:
    """Draws under the grammar's mask, which is cheap. Only if a constraint refuses the token is its own mask made."""

    def __init__(self, model: PreTrainedModel, sampling: Sampling, rng: np.random.Generator) -> None:
        self.model, self.sampling, self.rng = model, sampling, rng
        self.temperature = min(max(sampling.temperature or 1, _COLDEST), 1 / _COLDEST)
        self.warpers: list[Any] = []
        if sampling.top_k:
            self.warpers.append(TopKLogitsWarper(int(sampling.top_k)))
        if sampling.top_p and sampling.top_p < 1:
            self.warpers.append(TopPLogitsWarper(sampling.top_p))

    def run(self, rows: list[Row]) -> None:
        """Draw until every row has stopped."""
        decoder = Decoder(self.model)
        # What the model is fed stays equally long: a longer opening goes in while other rows are already drawing.
        shortest = min(row.given for row in rows)
        fed = [row.ids[:shortest] for row in rows]
        with evaluating(self.model):
            while rows:
                self._step(decoder.next_logits(fed).float(), rows, fed)
                live = [index for index, row in enumerate(rows) if not row.stopped]
                if len(live) <= (1 - _FINISHED_SHARE) * len(rows):
                    rows, fed = [rows[index] for index in live], [fed[index] for index in live]
                    if live:
                        decoder.keep(live)

    def _step(self, logits: Tensor, rows: list[Row], fed: list[list[int]]) -> None:
        logits = logits.cpu()  # (rows, tokens)
        grammatical = torch.from_numpy(rows[0].walk.grammar.masks[[row.walk.cursor.menu for row in rows]])
        invalid_chances = (logits.softmax(1) * ~grammatical).sum(1).tolist()
        if any(map(math.isnan, invalid_chances)):
            raise UserError("the model's output is not a number: its training has diverged")
        tokens = self._draw(logits.masked_fill(~grammatical, -math.inf) if self.sampling.masked else logits)
        for index, (row, history, token) in enumerate(zip(rows, fed, tokens, strict=True)):
            if len(history) < row.given:
                token = row.ids[len(history)]
            elif not row.stopped:
                if row.walk.constraints and not row.walk.allows(token) and grammatical[index, token]:
                    token = self._draw_again(row.walk, logits[index], grammatical[index])
                self._extend(row, token, invalid_chances[index])
            history.append(token)

    def _draw(self, scores: Tensor) -> list[int]:
        # Measured from the likeliest token, no temperature can overflow the scores.
        scores = (scores - scores.amax(1, keepdim=True)) / self.temperature
        for warper in self.warpers:
            scores = warper(None, scores)
        totals = scores.softmax(1).cumsum(1)
        # Draws lie in (0, 1], so a token with no chance is never the first to reach one.
        draws = torch.from_numpy(1 - self.rng.random((len(scores), 1), dtype=np.float32))
        return list(torch.searchsorted(totals, draws * totals[:, -1:])[:, 0].tolist())

    def _draw_again(self, walk: Walk, logits: Tensor, grammatical: Tensor) -> int:
        allowed = torch.from_numpy(walk.mask())
        if not allowed.any():
            raise UserError("no token can meet all that was asked for")
        if not self.sampling.masked:
            allowed |= ~grammatical
        return self._draw(logits.masked_fill(~allowed, -math.inf)[None])[0]

    def _extend(self, row: Row, token: int, invalid_chance: float) -> None:
        row.ids.append(token)
        is_valid = row.walk.step(token)
        if self.sampling.masked:
            row.invalid += invalid_chance
        elif not is_valid:
            row.invalid += 1
        row.stopped = row.walk.is_finished or len(row.ids) - row.given == self.sampling.max_tokens
