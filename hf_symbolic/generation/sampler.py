"""Drawing tokens for a batch of rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import LogitsProcessor, MinPLogitsWarper, PreTrainedModel, TopKLogitsWarper, TopPLogitsWarper

from ..errors import UserError
from ..models.inference import Decoder, evaluating
from .row import Row
from .settings import Sampling
from .walk import Walk

DEFAULT_MAX_TOKENS = 2048
ROWS_PER_BATCH = 256
# With a number of bars to reach, this only stops a model that never lets time pass.
_MAX_TOKENS_PER_BAR = 2048
# Dropping rows copies the cache, so it waits until this share of them is idle.
_IDLE_SHARE = 0.15
_COLDEST = 1e-20
_FORBIDDEN = -1e9
_NEGLIGIBLE_SHARE = 1e-4  # of the likeliest allowed token's probability

OnToken = Callable[[Row, bool], None]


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

    def __init__(self, model: PreTrainedModel, sampling: Sampling, processors: Sequence[LogitsProcessor] = ()) -> None:
        self.model, self.sampling, self.processors = model, sampling, processors
        self.temperature = min(max(sampling.temperature or 1, _COLDEST), 1 / _COLDEST)
        self.warpers: list[Any] = []
        if sampling.top_k:
            self.warpers.append(TopKLogitsWarper(int(sampling.top_k)))
        if sampling.top_p and sampling.top_p < 1:
            self.warpers.append(TopPLogitsWarper(sampling.top_p))
        if sampling.min_p:
            self.warpers.append(MinPLogitsWarper(sampling.min_p))

    def run(self, rows: list[Row], on_token: OnToken | None = None) -> None:
        """Draw until every row has stopped. `on_token` is given a row that has grown, and whether it has stopped."""
        self._on_token = on_token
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
        if self.processors:
            logits = self._processed(logits, feeds)
        scores = logits.masked_fill(~grammatical, -math.inf) if self.sampling.masked else logits
        tokens = self._draw(scores, [feed.row.rng.random() if feed.is_drawing else 0.0 for feed in feeds])
        gone_back = 0
        for index, (feed, token) in enumerate(zip(feeds, tokens, strict=True)):
            row = feed.row
            if not feed.is_drawing:
                feed.ids.append(feed.ids[-1] if feed.is_idle else row.ids[len(feed.ids)])
                continue
            chosen = self._settle(row, token, scores, index)
            if chosen is None:
                feed.is_idle = True
                gone_back += 1
            else:
                is_valid = row.append(chosen)
                row.invalid += invalid_chances[index] if self.sampling.masked else not is_valid
                feed.is_idle = self._has_stopped(row)
                if self._on_token:
                    self._on_token(row, feed.is_idle)
            feed.ids.append(feed.ids[-1] if chosen is None else chosen)
        return gone_back

    def _processed(self, logits: Tensor, feeds: list[_Feed]) -> Tensor:
        """The caller's processors see rows padded on the left, as `generate()` would give them."""
        rows = [torch.tensor(feed.ids) for feed in feeds]
        ids = pad_sequence(rows, batch_first=True, padding_value=feeds[0].row.walk.grammar.pad, padding_side="left")
        processed: Any = logits
        for processor in self.processors:
            processed = processor(ids, processed)
        # What they forbid stays the last resort, so that the grammar is never left with no token.
        return torch.as_tensor(processed).clamp(min=_FORBIDDEN)

    def _settle(self, row: Row, token: int, scores: Tensor, index: int) -> int | None:
        """The drawn token, or another if a constraint refuses it. None if the row goes back instead."""
        walk = row.walk
        if walk.dictated:
            return walk.dictated[0]
        if row.goes_back_on(token):
            return None
        if not walk.constraints or token not in walk.grammar.menu(walk.cursor) or walk.allows(token):
            return token
        allowed = self._allowed(walk, scores[index])
        if not allowed:
            if not row.leaves_dead_end():
                raise UserError("no melody can meet all that was asked for: loosen the range, the form or the prompt")
            return None
        masked = torch.full_like(scores[index], -math.inf)
        masked[allowed] = scores[index, allowed]
        return self._draw(masked[None], [row.rng.random()])[0]

    def _allowed(self, walk: Walk, scores: Tensor) -> list[int]:
        """The tokens that the constraints take, likeliest first, until those left are too unlikely to matter."""
        ordered, tokens = scores.sort(descending=True)
        menu = walk.grammar.menu(walk.cursor)
        allowed: list[int] = []
        least = -math.inf
        for score, token in zip(ordered.tolist(), tokens.tolist(), strict=True):
            if score < least or score == -math.inf:
                break
            if token not in menu or walk.allows(token):
                least = least if allowed else score + self.temperature * math.log(_NEGLIGIBLE_SHARE)
                allowed.append(token)
        return allowed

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


def with_saved_defaults(sampling: Sampling, model: PreTrainedModel, bars: int | None) -> Sampling:
    """Fill in the checkpoint's own settings. With `bars` to reach, its limit on tokens does not apply."""
    saved = model.generation_config
    return sampling.with_defaults(
        max_tokens=(bars + 1) * _MAX_TOKENS_PER_BAR if bars else saved.max_new_tokens or DEFAULT_MAX_TOKENS,
        temperature=saved.temperature or 1.0,
        top_k=saved.top_k or 0,
        top_p=saved.top_p or 1.0,
        min_p=saved.min_p or 0.0,
    )
