"""Sampling melodies from a model."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import PreTrainedModel

from ..errors import check_whole_number
from ..melody import Melody
from ..models.loading import check_pairing
from ..tokenizer import MelodyTokenizer
from .requests import Prompt, tasks_for
from .row import Row
from .sampler import Sampler
from .settings import Request, Sampling, split_settings

DEFAULT_MAX_TOKENS = 2048
# With a number of bars to reach, this only stops a model that never lets time pass.
_MAX_TOKENS_PER_BAR = 2048
_ROWS_PER_BATCH = 256


class Samples(NamedTuple):
    """`invalid` counts the `tokens` that broke the grammar; with the mask, it sums the chances that they would."""

    melodies: list[Melody]
    token_ids: list[list[int]]
    tokens: int
    invalid: float
    unfinished: int

    @property
    def invalid_share(self) -> float:
        return self.invalid / self.tokens


def sample(model: PreTrainedModel, tokenizer: MelodyTokenizer, n: int = 1, **settings: Any) -> list[Melody]:
    """Draw `n` melodies, or `n` for each prompt. Every one decodes.

    Args:
        prompt: a melody, a list of them or a file, to be continued.
        prompt_bars: use only this many bars of it. A pickup counts as a bar.
        bars: stop at exactly this many bars, the prompt's included.
        meter: write in this meter throughout, such as "6/8".
        max_tokens: cut off a melody that has not ended after this many new tokens.
        temperature, top_k, top_p, min_p: by default the checkpoint's own, or else no truncation.
        seed: the same seed gives the same melodies.
        masked: with False, tokens that break the grammar can be drawn. They are not played.
    """
    return draw(model, tokenizer, n, **settings).melodies


def draw(model: PreTrainedModel, tokenizer: MelodyTokenizer, *what: Any, **settings: Any) -> Samples:
    """`sample`, with the tokens and the counts."""
    batches = list(draw_batches(model, tokenizer, *what, **settings))
    return Samples(
        melodies=[melody for batch in batches for melody in batch.melodies],
        token_ids=[ids for batch in batches for ids in batch.token_ids],
        tokens=sum(batch.tokens for batch in batches),
        invalid=sum(batch.invalid for batch in batches),
        unfinished=sum(batch.unfinished for batch in batches),
    )


def draw_batches(
    model: PreTrainedModel,
    tokenizer: MelodyTokenizer,
    n: int = 1,
    prompt: Prompt = None,
    seed: int | None = None,
    **settings: Any,
) -> Iterator[Samples]:
    """`draw`, a batch at a time, so that any number of melodies fits in memory."""
    check_pairing(model, tokenizer)
    check_whole_number("the number of melodies", n, 1)
    check_whole_number("the seed", seed or 0, 0)
    request, sampling = split_settings(**settings)
    tasks = tasks_for(tokenizer, prompt, request)
    seed = int(torch.randint(2**62, ())) if seed is None else seed
    sampler = Sampler(model, _with_saved_defaults(sampling, request, model))
    waiting = (
        Row(tokenizer.grammar, task, np.random.default_rng([seed, index, number]))
        for number, task in enumerate(tasks)
        for index in range(n)
    )
    while rows := list(islice(waiting, _ROWS_PER_BATCH)):
        sampler.run(rows)
        melodies = [row.walk.player.melody() for row in rows]
        yield Samples(
            melodies=[melody.cut(0, request.bars) for melody in melodies] if request.bars else melodies,
            token_ids=[row.ids for row in rows],
            tokens=sum(row.drawn for row in rows),
            invalid=sum(row.invalid for row in rows),
            unfinished=sum(not row.walk.is_finished for row in rows),
        )


def _with_saved_defaults(sampling: Sampling, request: Request, model: PreTrainedModel) -> Sampling:
    saved = model.generation_config
    longest = request.bars * _MAX_TOKENS_PER_BAR if request.bars else saved.max_new_tokens or DEFAULT_MAX_TOKENS
    return sampling.with_defaults(
        max_tokens=longest,
        temperature=saved.temperature or 1.0,
        top_k=saved.top_k or 0,
        top_p=saved.top_p or 1.0,
        min_p=saved.min_p or 0.0,
    )
