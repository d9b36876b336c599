"""Drawing tokens for a batch of rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import LogitsProcessor, MinPLogitsWarper, PreTrainedModel, TopKLogitsWarper, TopPLogitsWarper

from ...errors import UserError
from ...models.inference import Decoder, evaluating
from ..request.settings import Sampling
from .row import Row
from .state import Walk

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
    def lag(self) -> int:
        """How many of the row's tokens the model has yet to be given."""
        return len(self.row.ids) - len(self.ids)


class Sampler:
    """Draws under the grammar's mask, which is cheap. Only if a constraint refuses the token is its own mask made.

    A token that is the only one allowed is not drawn. The model is not asked about it either, unless the sampler
    `weighs_invalid`: it then adds up the chances that the model gives to tokens that break the grammar.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        sampling: Sampling,
        processors: Sequence[LogitsProcessor] = (),
        weighs_invalid: bool = False,
    ) -> None:
        self.model, self.sampling, self.processors = model, sampling, processors
        self.weighs_invalid = weighs_invalid and sampling.masked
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
        decoder = Decoder(self.model, may_round=True)
        # For a model that needs rows of one length, a longer row goes in while the others are already drawing.
        known = None if decoder.takes_ragged_rows else min(len(row.ids) for row in rows)
        feeds = [_Feed(row, row.ids[:known]) for row in rows]
        gone_back = 0
        while True:
            logits = decoder.next_logits([feed.ids for feed in feeds]).float().cpu()
            gone_back += self._step(logits, feeds)
            live = [index for index, feed in enumerate(feeds) if not feed.is_idle]
            if not live or (decoder.takes_ragged_rows and gone_back > len(live)):
                return
            if len(live) <= (1 - _IDLE_SHARE) * len(feeds):
                feeds = [feeds[index] for index in live]
                decoder.keep(live)
            _catch_up(feeds)

    def _step(self, logits: Tensor, feeds: list[_Feed]) -> int:
        """Draw for each row that the model has heard whole, and count those that go back."""
        masks = feeds[0].row.walk.grammar.masks
        is_invalid = torch.from_numpy(~masks[[feed.row.walk.cursor.menu for feed in feeds]])
        if not logits.amax(1).isfinite().all():
            raise UserError("the model's output is not a number: its training has diverged")
        invalid_chances = (logits.softmax(1) * is_invalid).sum(1).tolist() if self.weighs_invalid else None
        if self.processors:
            logits = self._processed(logits, feeds)
        scores = logits.masked_fill(is_invalid, -math.inf) if self.sampling.masked else logits
        totals = self._running_totals(scores)
        gone_back = 0
        for index, feed in enumerate(feeds):
            if feed.is_idle or feed.lag:
                continue
            row = feed.row
            token = self._forced(row)
            if token is None:
                token = self._settle(row, _draw(totals[index], row), scores, index)
            if token is None:
                feed.is_idle = True
                gone_back += 1
                continue
            if invalid_chances:
                row.invalid += invalid_chances[index]
            feed.is_idle = self._append(row, token)
            while not feed.is_idle and not self.weighs_invalid and (token := self._forced(row)) is not None:
                feed.is_idle = self._append(row, token)
        return gone_back

    def _forced(self, row: Row) -> int | None:
        """The next token, if there is no choice."""
        token = row.walk.only_token() if self.sampling.masked or row.walk.dictated else None
        return token if token is not None and row.walk.pleases(token, row.task.cadences) else None

    def _append(self, row: Row, token: int) -> bool:
        """Add a token to a row, and say whether the row has stopped."""
        if not row.append(token):
            row.invalid += 1
        has_stopped = self._has_stopped(row)
        if self._on_token:
            self._on_token(row, has_stopped)
        return has_stopped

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
        if row.goes_back_on(token):
            return None
        walk = row.walk
        if not walk.constraints or token not in walk.grammar.menu(walk.cursor) or walk.allows(token):
            return token
        allowed = self._allowed(walk, scores[index])
        if not allowed:
            if not row.leaves_dead_end():
                raise UserError("no melody can meet all that was asked for: loosen the range, the form or the prompt")
            return None
        masked = torch.full_like(scores[index], -math.inf)
        masked[allowed] = scores[index, allowed]
        return _draw(self._running_totals(masked[None])[0], row)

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

    def _running_totals(self, scores: Tensor) -> NDArray[np.float32]:
        """For each row, the probabilities of the tokens added up in order."""
        # Measured from the likeliest token, no temperature can overflow the scores.
        scores = (scores - scores.amax(1, keepdim=True)).div_(self.temperature)
        for warper in self.warpers:
            scores = warper(None, scores)
        return scores.softmax(1).cumsum(1).numpy()


def _draw(totals: NDArray[np.float32], row: Row) -> int:
    # Draws lie in (0, 1], so a token with no probability is never the first to reach one.
    return int(totals.searchsorted(totals[-1] * (1 - row.rng.random())))


def _catch_up(feeds: list[_Feed]) -> None:
    """Give every feed as many more tokens as all the live ones have waiting. An idle one repeats its last."""
    count = min(feed.lag for feed in feeds if not feed.is_idle)
    for feed in feeds:
        given = len(feed.ids)
        feed.ids += feed.ids[-1:] * count if feed.is_idle else feed.row.ids[given : given + count]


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
