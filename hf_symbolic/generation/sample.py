"""Sampling melodies from a model."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import LogitsProcessor, PreTrainedModel

from ..errors import UserError, check_whole_number
from ..melody import Melody
from ..models.loading import check_pairing
from ..tokenizer import MelodyTokenizer
from .decoding.row import Row
from .decoding.sampler import ROWS_PER_BATCH, Sampler, with_saved_defaults
from .request.compiling import tasks_for
from .request.prompts import Prompts
from .request.repertoire import Repertoire
from .request.settings import Request, split_settings

Seed = int | Sequence[int] | None
OnBar = Callable[[int, Melody], object]


class Samples(NamedTuple):
    """`invalid` counts the `tokens` that broke the grammar; with the mask, `draw` sums the chances they would."""

    melodies: list[Melody]
    token_ids: list[list[int]]
    tokens: int
    invalid: float
    unfinished: int

    @property
    def invalid_share(self) -> float:
        return self.invalid / max(self.tokens, 1)


def sample(model: PreTrainedModel, tokenizer: MelodyTokenizer, n: int = 1, **settings: Any) -> list[Melody]:
    """Draw `n` melodies, or `n` for each prompt. What is asked for holds of every one, or the request is refused.

    Args:
        prompt: a melody, a list of them or a file, to be continued. Its key, title and tempo are kept.
        prompt_bars: use only this many bars of it. A pickup counts as a bar.
        key: such as "E dorian". The melody ends on its tonic.
        meter: such as "6/8".
        kind: a type of tune that the model has learnt, such as "jig".
        form, part_bars: parts such as "AABB", of 8 bars unless told, with any pickup outside the count.
        bars: end in exactly this many bars, the prompt's and a pickup included. With `excerpt`, cut off there.
        chords: typed text such as "Em | D | Em D | Em", a file or a melody. They go round to fill `bars` or a `form`.
        lowest, highest, in_scale: keep new notes within these MIDI pitches, and to the key's seven notes.
        max_tokens: cut off a melody that has not ended after this many new tokens.
        temperature, top_k, top_p, min_p: by default the checkpoint's own, or else no truncation.
        seed: a melody depends only on this and its index. A list gives one melody for each of its seeds.
        logits_processor: your own processors, applied before the grammar's mask.
        on_bar: called with a melody's index and each of its bars, in order, as soon as that bar is settled.
        masked: with False, tokens that break the grammar can be drawn. They are not played.
    """
    return [melody for batch in draw_batches(model, tokenizer, n, **settings) for melody in batch.melodies]


def draw(model: PreTrainedModel, tokenizer: MelodyTokenizer, *what: Any, **settings: Any) -> Samples:
    """`sample`, with the tokens and the counts."""
    settings["weighs_invalid"] = True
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
    prompt: Prompts = None,
    seed: Seed = None,
    logits_processor: Sequence[LogitsProcessor] = (),
    on_bar: OnBar | None = None,
    weighs_invalid: bool = False,
    **settings: Any,
) -> Iterator[Samples]:
    """`draw`, a batch at a time, so that any number of melodies fits in memory."""
    check_pairing(model, tokenizer)
    request, sampling = split_settings(**settings)
    tasks = tasks_for(tokenizer, prompt, request, Repertoire.of_model(model))
    seeds = _seeds(seed, n)
    waiting = (
        Row(tokenizer.grammar, task, np.random.default_rng([each, index, number]))
        for number, task in enumerate(tasks)
        for each in seeds
        for index in range(n if len(seeds) == 1 else 1)
    )
    sampler = Sampler(model, with_saved_defaults(sampling, model, tasks[0].bars), logits_processor, weighs_invalid)
    done = 0
    while rows := list(islice(waiting, ROWS_PER_BATCH)):
        bars = _BarsHandedOver(rows, done, request, on_bar) if on_bar else None
        sampler.run(rows, bars.hand_over if bars else None)
        melodies = [_finished(row, done + index, request) for index, row in enumerate(rows)]
        done += len(rows)
        yield Samples(
            melodies=melodies,
            token_ids=[row.ids for row in rows],
            tokens=sum(row.drawn for row in rows),
            invalid=sum(row.invalid for row in rows),
            unfinished=sum(not row.walk.is_finished for row in rows),
        )


def one_seed(seed: int | None) -> int:
    """With none given, it comes from torch's generator, so that `set_seed` works."""
    if seed is None:
        return int(torch.randint(2**62, ()))
    check_whole_number("the seed", seed, 0)
    return int(seed)


def _seeds(seed: Any, n: int) -> list[int]:
    check_whole_number("the number of melodies", n, 1)
    if isinstance(seed, str) or np.ndim(seed) == 0:
        return [one_seed(seed)]
    if not len(seed) or n not in (1, len(seed)):
        raise UserError(f"a list of seeds gives one melody for each, but there are {len(seed)} for n={n}")
    return [one_seed(each) for each in seed]


def _finished(row: Row, index: int, request: Request) -> Melody:
    melody = row.melody()
    if request.excerpt:
        melody = melody.cut(0, request.bars)
    return melody if melody.title else melody.titled(f"{(melody.kind or 'tune').capitalize()} no. {index + 1}")


class _BarsHandedOver:
    def __init__(self, rows: list[Row], first_index: int, request: Request, on_bar: OnBar) -> None:
        self.indices = {row: first_index + index for index, row in enumerate(rows)}
        self.counts = dict.fromkeys(rows, 0)
        self.request, self.on_bar = request, on_bar

    def hand_over(self, row: Row, has_stopped: bool) -> None:
        if not has_stopped and row.settled_bars <= self.counts[row]:
            return
        melody = _finished(row, self.indices[row], self.request)
        ready = melody.bars if has_stopped else min(row.settled_bars, melody.bars)
        for bar in range(self.counts[row], ready):
            self.on_bar(self.indices[row], melody.cut(bar, bar + 1))
        self.counts[row] = max(ready, self.counts[row])
