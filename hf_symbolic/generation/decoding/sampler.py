"""Drawing tokens for a batch of rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import UserError
from ...models.backend import Backend, Decoder, Logits, Model, context_limit, softmax
from ...models.opening import running
from ..request.settings import Sampling
from .row import Row

DEFAULT_MAX_TOKENS = 2048
ROWS_PER_BATCH = 256
# With a number of bars to reach, this only stops a model that never lets time pass.
_MAX_TOKENS_PER_BAR = 2048
_COLDEST = 1e-20
_FORBIDDEN = -1e9
_AVOIDED_NATS = 20
_NEGLIGIBLE_SHARE = 1e-4  # of the likeliest allowed token's probability

OnToken = Callable[[Row, bool], None]
LogitsProcessor = Callable[[Any, Any], Any]  # as transformers defines it, on torch tensors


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
    """Draws under the grammar's mask, which is cheap. The constraints' mask is made only if they refuse the token.

    A token that is the only one allowed is not drawn. The model is not asked about it either, unless the sampler
    `weighs_invalid`: it then adds up the chances that the model gives to tokens that break the grammar.
    """

    def __init__(
        self,
        model: Model,
        sampling: Sampling,
        processors: Sequence[LogitsProcessor] = (),
        weighs_invalid: bool = False,
    ) -> None:
        self.model, self.sampling, self.processors = model, sampling, processors
        self.weighs_invalid = weighs_invalid and sampling.masked
        self.temperature = min(max(sampling.temperature or 1, _COLDEST), 1 / _COLDEST)

    def run(self, rows: list[Row], on_token: OnToken | None = None) -> None:
        """Draw until every row has stopped. `on_token` is given a row that has grown, and whether it has stopped."""
        self._on_token = on_token
        with running(self.model) as backend:
            while rows := [row for row in rows if not self._has_stopped(row)]:
                self._run_round(rows, backend)

    def _has_stopped(self, row: Row) -> bool:
        return row.state.is_finished or row.new_tokens == self.sampling.max_tokens

    def _run_round(self, rows: list[Row], backend: Backend) -> None:
        """Draw until each row has stopped or waits to be read afresh, or those that wait outnumber the rest."""
        decoder = Decoder(backend, context_limit(self.model))
        # For a model that needs rows of one length, a longer row goes in while the others are already drawing.
        known = None if backend.takes_ragged_rows else min(len(row.ids) for row in rows)
        feeds = [_Feed(row, row.ids[:known]) for row in rows]
        gone_back = 0
        while True:
            logits = decoder.next_logits([feed.ids for feed in feeds])
            gone_back += self._step(logits, feeds, decoder)
            live = [index for index, feed in enumerate(feeds) if not feed.is_idle]
            if not live or (backend.takes_ragged_rows and gone_back > len(live)):
                return
            if len(live) < len(feeds):
                live = _with_fewest_moves(live)
                feeds = [feeds[index] for index in live]
                decoder.keep(live)
            _catch_up(feeds)

    def _step(self, logits: Logits, feeds: list[_Feed], decoder: Decoder) -> int:
        """Extend each row whose tokens the model has all been given. Count those that go back and must wait."""
        scores, invalid_chances = self._scores(logits, feeds)
        totals, gone_back = self._running_totals(scores), 0
        for index, (feed, row_scores) in enumerate(zip(feeds, scores, strict=True)):
            if feed.lag:
                continue
            token = self._choose(feed.row, totals[index], row_scores)
            if token is None:
                feed.ids = feed.row.ids[:-1]  # the last token is read again, for the logits after it
                feed.is_idle = not decoder.go_back(index, len(feed.ids))
                gone_back += feed.is_idle
            else:
                feed.row.invalid += invalid_chances[index]
                feed.is_idle = self._extend(feed.row, token)
        return gone_back

    def _scores(self, logits: Logits, feeds: list[_Feed]) -> tuple[Logits, list[float]]:
        """The logits after the caller's processors and the grammar's mask, and each row's chance of breaking it."""
        if not np.isfinite(logits.max(1)).all():
            raise UserError("the model's output is not a number: its training has diverged")
        masks = feeds[0].row.grammar.masks
        is_invalid = np.ones(logits.shape, dtype=bool)  # as are tokens that a user has added
        is_invalid[:, : masks.shape[1]] = ~masks[[feed.row.state.cursor.menu for feed in feeds]]
        chances = (softmax(logits) * is_invalid).sum(1).tolist() if self.weighs_invalid else [0.0] * len(feeds)
        if self.processors:
            logits = self._processed(logits, feeds)
        return np.where(is_invalid, -math.inf, logits) if self.sampling.masked else logits, chances

    def _choose(self, row: Row, totals: Logits, scores: Logits) -> int | None:
        """A row's next token, or None if the row has gone back to draw its last bars again."""
        if (token := self._only_token(row)) is not None:
            return token
        token = _draw(totals, row)
        if row.task.cadences and row.redraws_cadence(token):
            return None
        if token not in row.task.avoided and _is_allowed(row, token):
            return token
        if (scores := self._constrained(row, scores)).max() == -math.inf:
            row.leave_dead_end()
            return None
        return _draw(self._running_totals(scores[None])[0], row)

    def _only_token(self, row: Row) -> int | None:
        """The next token, if there is no choice."""
        token = row.state.only_token() if self.sampling.masked or row.state.forced else None
        return token if token is not None and row.state.satisfies(token, row.task.cadences) else None

    def _extend(self, row: Row, token: int | None) -> bool:
        """Add a token to a row, and then any that must follow it. Say whether the row has stopped."""
        while token is not None:
            row.invalid += not row.append(token)
            has_stopped = self._has_stopped(row)
            if self._on_token:
                self._on_token(row, has_stopped)
            token = None if has_stopped or self.weighs_invalid else self._only_token(row)
        return has_stopped

    def _processed(self, logits: Logits, feeds: list[_Feed]) -> Logits:
        """The caller's processors see rows padded on the left, as `generate()` would give them."""
        import torch

        rows, pad = [torch.tensor(feed.ids) for feed in feeds], feeds[0].row.grammar.pad
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=pad, padding_side="left")
        processed: Any = torch.tensor(logits)
        for processor in self.processors:
            processed = processor(ids, processed)
        # What they forbid stays the last resort, so that the grammar is never left with no token.
        return np.maximum(np.asarray(processed, dtype=np.float32), _FORBIDDEN)

    def _constrained(self, row: Row, scores: Logits) -> Logits:
        """The scores under the constraints' mask. Tokens are tried likeliest first, until the rest cannot matter."""
        scores = scores.copy()
        scores[list(row.task.avoided)] -= _AVOIDED_NATS
        masked, least = np.full_like(scores, -math.inf), -math.inf
        order = np.argsort(-scores)
        for token, score in zip(order.tolist(), scores[order].tolist(), strict=True):
            if score < least or score == -math.inf:
                break
            if _is_allowed(row, token):
                least = max(least, score + self.temperature * math.log(_NEGLIGIBLE_SHARE))
                masked[token] = score
        return masked

    def _running_totals(self, scores: Logits) -> Logits:
        """For each row, the probabilities of the tokens added up in order."""
        # Measured from the likeliest token, no temperature can overflow the scores.
        weights = np.exp((scores - scores.max(1, keepdims=True)) / self.temperature)
        return truncated(weights, self.sampling).cumsum(1)


def truncated(weights: Logits, sampling: Sampling) -> Logits:
    """Top-k, top-p and min-p, in the order of transformers. Each row's likeliest token has a weight of 1."""
    if sampling.top_k and sampling.top_k < weights.shape[1]:
        weights = weights * (weights >= np.sort(weights)[:, -int(sampling.top_k), None])
    if sampling.top_p and sampling.top_p < 1:
        rising = np.sort(weights)
        totals = rising.cumsum(1)
        dropped = (totals[:, :-1] <= (1 - sampling.top_p) * totals[:, -1:]).sum(1, keepdims=True)
        weights = weights * (weights >= np.take_along_axis(rising, dropped, 1))
    return weights * (weights >= sampling.min_p) if sampling.min_p else weights


def _is_allowed(row: Row, token: int) -> bool:
    """A token that breaks the grammar is drawn only with no mask. It plays nothing, so no constraint refuses it."""
    state = row.state
    return not state.constraints or token not in row.grammar.menu(state.cursor) or state.allows(token)


def _draw(totals: Logits, row: Row) -> int:
    # Draws lie in (0, 1], so a token with no probability is never the first to reach one.
    return int(totals.searchsorted(totals[-1] * (1 - row.rng.random())))


def _with_fewest_moves(kept: list[int]) -> list[int]:
    """The last rows take the places of those that go, so that little of the cache is copied.

    >>> _with_fewest_moves([0, 2, 3, 5])
    [0, 5, 2, 3]
    """
    staying = set(kept)
    last = (row for row in kept if row >= len(kept))
    return [place if place in staying else next(last) for place in range(len(kept))]


def _catch_up(feeds: list[_Feed]) -> None:
    """Give every feed as many more tokens as all of them have waiting."""
    count = min(feed.lag for feed in feeds)
    for feed in feeds:
        feed.ids += feed.row.ids[len(feed.ids) : len(feed.ids) + count]


def with_saved_defaults(sampling: Sampling, model: Model, bars: int | None, has_prompt: bool = False) -> Sampling:
    """Fill in the checkpoint's own settings.

    Its limit on tokens suits the melodies that it learnt. So it does not apply with `bars` to reach, and is raised
    for a prompt, which may be of much longer music.
    """
    saved = model.generation_config
    limit = max(saved.max_new_tokens or DEFAULT_MAX_TOKENS, DEFAULT_MAX_TOKENS if has_prompt else 0)
    return sampling.with_defaults(
        max_tokens=(bars + 1) * _MAX_TOKENS_PER_BAR if bars else limit,
        temperature=saved.temperature or 1.0,
        top_k=saved.top_k or 0,
        top_p=saved.top_p or 1.0,
        min_p=saved.min_p or 0.0,
    )
