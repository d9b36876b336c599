"""Drawing tokens for a batch of rows."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import MinPLogitsWarper, PreTrainedModel, TopKLogitsWarper, TopPLogitsWarper

from ..errors import UserError
from ..models.inference import Decoder, evaluating
from .row import Row
from .settings import Sampling

# Dropping rows copies the cache, so it waits until this share of them is idle.
_IDLE_SHARE = 0.15
_COLDEST = 1e-20


@dataclass(slots=True)
class _Feed:
    """What the model has been given of a row. An idle row has stopped, or waits for the next round."""

    row: Row
    ids: list[int]
    is_idle: bool = False

    @property
    def is_drawing(self) -> bool:
        return not self.is_idle and len(self.ids) == len(self.row.ids)


class Sampler:
    """Draws under the grammar's mask, which is cheap. Only if a constraint refuses the token is its own mask made."""

    def __init__(self, model: PreTrainedModel, sampling: Sampling) -> None:
        self.model, self.sampling = model, sampling
        self.temperature = min(max(sampling.temperature or 1, _COLDEST), 1 / _COLDEST)
        self.warpers: list[Any] = []
        if sampling.top_k:
            self.warpers.append(TopKLogitsWarper(int(sampling.top_k)))
        if sampling.top_p and sampling.top_p < 1:
            self.warpers.append(TopPLogitsWarper(sampling.top_p))
        if sampling.min_p:
            self.warpers.append(MinPLogitsWarper(sampling.min_p))

    def run(self, rows: list[Row]) -> None:
        """Draw until every row has stopped."""
        with evaluating(self.model):
            while rows := [row for row in rows if not self._has_stopped(row)]:
                self._run_round(rows)

    def _has_stopped(self, row: Row) -> bool:
        return row.walk.is_finished or row.new_tokens == self.sampling.max_tokens

    def _run_round(self, rows: list[Row]) -> None:
        """Draw until each row has stopped or gone back, or those that have gone back outnumber the rest."""
        decoder = Decoder(self.model)
        # For a model that needs rows of one length, a longer row goes in while the others are already drawing.
        known = None if decoder.takes_ragged_rows else min(len(row.ids) for row in rows)
        feeds = [_Feed(row, row.ids[:known]) for row in rows]
        gone_back = 0
        while True:
            gone_back += self._step(decoder.next_logits([feed.ids for feed in feeds]).float().cpu(), feeds)
            live = [index for index, feed in enumerate(feeds) if not feed.is_idle]
            if not live or (decoder.takes_ragged_rows and gone_back > len(live)):
                return
            if len(live) <= (1 - _IDLE_SHARE) * len(feeds):
                feeds = [feeds[index] for index in live]
                decoder.keep(live)

    def _step(self, logits: Tensor, feeds: list[_Feed]) -> int:
        """Give each feed one more token, and count the rows that go back. `logits` is (rows, tokens)."""
        masks = feeds[0].row.walk.grammar.masks
        grammatical = torch.from_numpy(masks[[feed.row.walk.cursor.menu for feed in feeds]])
        invalid_chances = (logits.softmax(1) * ~grammatical).sum(1).tolist()
        if any(map(math.isnan, invalid_chances)):
            raise UserError("the model's output is not a number: its training has diverged")
        scores = logits.masked_fill(~grammatical, -math.inf) if self.sampling.masked else logits
        tokens = self._draw(scores, [feed.row.rng.random() if feed.is_drawing else 0.0 for feed in feeds])
        gone_back = 0
        for index, (feed, token) in enumerate(zip(feeds, tokens, strict=True)):
            row = feed.row
            if not feed.is_drawing:
                token = token if feed.is_idle else row.ids[len(feed.ids)]
            elif row.goes_back_on(token):
                feed.is_idle = True
                gone_back += 1
            else:
                if row.walk.constraints and not row.walk.allows(token) and grammatical[index, token]:
                    token = self._draw_again(row, logits[index], grammatical[index])
                is_valid = row.append(token)
                row.invalid += invalid_chances[index] if self.sampling.masked else not is_valid
                feed.is_idle = self._has_stopped(row)
            feed.ids.append(token)
        return gone_back

    def _draw(self, scores: Tensor, chances: list[float]) -> list[int]:
        """For each row, the token at which the probabilities add up to its chance, from 0 to 1."""
        # Measured from the likeliest token, no temperature can overflow the scores.
        scores = (scores - scores.amax(1, keepdim=True)) / self.temperature
        for warper in self.warpers:
            scores = warper(None, scores)
        totals = scores.softmax(1).cumsum(1)
        # Draws lie in (0, 1], so a token with no probability is never the first to reach one.
        draws = torch.tensor([[1 - chance] for chance in chances])
        return list(torch.searchsorted(totals, draws * totals[:, -1:])[:, 0].tolist())

    def _draw_again(self, row: Row, logits: Tensor, grammatical: Tensor) -> int:
        allowed = torch.from_numpy(row.walk.mask())
        if not allowed.any():
            raise UserError("no token can meet all that was asked for")
        if not self.sampling.masked:
            allowed |= ~grammatical
        return self._draw(logits.masked_fill(~allowed, -math.inf)[None], [row.rng.random()])[0]
