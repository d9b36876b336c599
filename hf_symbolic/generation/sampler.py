"""Sampling melodies under an encoding's grammar."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor, PreTrainedModel, TopKLogitsWarper, TopPLogitsWarper

from ..encodings import Grammar
from ..encodings.grammar import Cursor
from ..errors import EncodingError, UserError, check_whole_number
from ..formats import read
from ..melody import Melody, Meter
from ..models.inference import Decoder, evaluating
from ..models.loading import check_pairing
from ..tokenizer import MelodyTokenizer
from .settings import Sampling

DEFAULT_MAX_TOKENS = 2048
# With a number of bars to reach, this only stops a model that never lets time pass.
_MAX_TOKENS_PER_BAR = 2048
_ROWS_PER_BATCH = 256
_COLDEST = 1e-20
# Dropping finished rows copies the cache, so it waits until this share of them has finished.
_FINISHED_SHARE = 0.15

Prompt = Melody | Sequence[Melody] | str | os.PathLike[str] | None


class GrammarLogitsProcessor(LogitsProcessor):
    """Allows only the tokens that the encoding's grammar does, so whatever `generate()` gives will decode.

    It works with padding, beams and any causal model, and can be used again for another call.
    """

    def __init__(self, tokenizer: MelodyTokenizer) -> None:
        self.grammar = tokenizer.grammar
        self._cursors: dict[bytes, Cursor] = {}

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if scores.shape[1] != len(self.grammar.vocabulary):
            raise UserError(
                f"the model has {scores.shape[1]} tokens, but the tokenizer has {len(self.grammar.vocabulary)}"
            )
        rows = input_ids.cpu().numpy().astype(np.int32)
        cursors = [self._follow(row) for row in rows]
        # Beams change places, so a row is known by its tokens.
        self._cursors = {row.tobytes(): cursor for row, cursor in zip(rows, cursors, strict=True)}
        allowed = torch.from_numpy(self.grammar.masks[[cursor[2] for cursor in cursors]])
        return scores.masked_fill(~allowed.to(scores.device), -math.inf)

    def _follow(self, row: Any) -> Cursor:
        if (before := self._cursors.get(row[:-1].tobytes())) is None:
            return self.grammar.walk(row.tolist())
        # Beam search fills spare beams with forbidden tokens. Those beams are dead, and may only end.
        return (self.grammar.step(before, int(row[-1])) or (self.grammar.ended,))[0]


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
        temperature, top_k, top_p: by default the checkpoint's own, or else no truncation.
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
    sampling = _with_saved_defaults(Sampling(**settings), model)
    grammar = tokenizer.grammar
    openings = _openings(grammar, prompt, sampling)
    rng = np.random.default_rng(int(torch.randint(2**62, ())) if seed is None else seed)

    def start(opening: list[int]) -> _Row:
        player = grammar.player()
        return _Row(list(opening), len(opening), grammar.walk(opening, player), player)

    if sampling.bars and any(start(opening).player.bars >= sampling.bars for opening in openings):
        raise UserError(f"the prompt already fills {sampling.bars} bars: ask for more, or use fewer of its bars")
    waiting = (start(opening) for opening in openings for _ in range(n))
    while rows := list(islice(waiting, _ROWS_PER_BATCH)):
        sampler = _Sampler(grammar, sampling, rng, model.device)
        with evaluating(model):
            sampler.run(Decoder(model), rows)
        yield Samples(
            melodies=[row.player.melody(sampling.bars) for row in rows],
            token_ids=[row.ids for row in rows],
            tokens=sum(len(row.ids) - row.given for row in rows),
            invalid=sampler.invalid,
            unfinished=sum(not row.complete for row in rows),
        )


def _with_saved_defaults(sampling: Sampling, model: PreTrainedModel) -> Sampling:
    saved = model.generation_config
    longest = sampling.bars * _MAX_TOKENS_PER_BAR if sampling.bars else saved.max_new_tokens or DEFAULT_MAX_TOKENS
    return sampling.with_defaults(
        max_tokens=longest, temperature=saved.temperature or 1.0, top_k=saved.top_k or 0, top_p=saved.top_p or 1.0
    )


def _openings(grammar: Grammar, prompt: Prompt, sampling: Sampling) -> list[list[int]]:
    meter = Meter.parse(sampling.meter) if sampling.meter else None
    if prompt is None:
        if sampling.prompt_bars:
            raise UserError("prompt_bars needs a prompt")
        return [grammar.opening(meter)]
    if isinstance(prompt, str | os.PathLike):
        prompt = read(prompt)
    melodies = [prompt] if isinstance(prompt, Melody) else prompt
    if not melodies:
        raise UserError("the list of prompts is empty")
    openings = []
    for melody in melodies:
        if not isinstance(melody, Melody):
            raise UserError(f"a prompt is a melody, a list of melodies or a file, not a {type(melody).__name__}")
        if meter and melody.meter != meter:
            raise UserError(f"the prompt is in {melody.meter}, not {meter}")
        try:
            openings.append(grammar.prompt(melody.trim(), sampling.prompt_bars))
        except EncodingError as error:
            raise EncodingError(f"the prompt cannot be encoded: {error}") from error
    return openings


@dataclass(slots=True)
class _Row:
    ids: list[int]
    given: int
    cursor: Cursor
    player: Any
    complete: bool = False
    stopped: bool = False


class _Sampler:
    def __init__(self, grammar: Grammar, sampling: Sampling, rng: np.random.Generator, device: torch.device) -> None:
        self.grammar, self.sampling, self.rng = grammar, sampling, rng
        self.invalid = 0.0
        self.warpers: list[Any] = [TopKLogitsWarper(sampling.top_k)] if sampling.top_k else []
        self.warpers += [TopPLogitsWarper(sampling.top_p)] if sampling.top_p and sampling.top_p < 1 else []
        self.unwanted = torch.zeros(len(grammar.vocabulary), dtype=torch.bool, device=device)
        self.unwanted[grammar.eos] = bool(sampling.bars)
        self.unwanted[grammar.meter_tokens if sampling.meter else []] = True

    def run(self, decoder: Decoder, rows: list[_Row]) -> None:
        """Rows stay equally long: a longer prompt is fed while the other rows are already sampling."""
        fed = [row.ids[: min(row.given for row in rows)] for row in rows]
        while rows:
            tokens, invalid = self._choose(decoder.next_logits(fed), rows)
            for row, history, token, chance in zip(rows, fed, tokens, invalid, strict=True):
                if len(history) < row.given:
                    token = row.ids[len(history)]
                elif not row.stopped:
                    self._extend(row, int(token), chance)
                history.append(int(token))
            live = [index for index, row in enumerate(rows) if not row.stopped]
            if len(live) <= (1 - _FINISHED_SHARE) * len(rows):
                rows, fed = [rows[index] for index in live], [fed[index] for index in live]
                if live:
                    decoder.keep(live)

    def _choose(self, logits: Tensor, rows: list[_Row]) -> tuple[list[float], list[float]]:
        """A token for each row, and the chance that the model gave to invalid ones."""
        scores = logits.float()
        forbidden = torch.from_numpy(~self.grammar.masks[[row.cursor[2] for row in rows]]).to(scores.device)
        invalid = (scores.softmax(1) * forbidden).sum(1)
        scores = scores.masked_fill(self.unwanted | (forbidden & self.sampling.masked), -math.inf)
        # Measured from the likeliest token, no temperature can overflow the scores.
        temperature = min(max(self.sampling.temperature or 1, _COLDEST), 1 / _COLDEST)
        scores = (scores - scores.amax(1, keepdim=True)) / temperature
        for warper in self.warpers:
            scores = warper(None, scores)
        totals = scores.softmax(1).cumsum(1)
        # Draws lie in (0, 1], so a token with no chance is never the first to reach one.
        draws = torch.from_numpy(1 - self.rng.random((len(rows), 1), dtype=np.float32)).to(scores.device)
        tokens = torch.searchsorted(totals, draws * totals[:, -1:])
        chosen, chances = torch.stack([tokens[:, 0], invalid]).tolist()
        return chosen, chances

    def _extend(self, row: _Row, token: int, invalid_chance: float) -> None:
        if math.isnan(invalid_chance):
            raise UserError("the model's output is not a number: its training has diverged")
        row.ids.append(token)
        move = self.grammar.step(row.cursor, token)
        self.invalid += invalid_chance if self.sampling.masked else move is None
        if move:
            row.cursor, events = move
            row.player.play(events)
            row.complete = row.player.bars >= self.sampling.bars if self.sampling.bars else token == self.grammar.eos
        row.stopped = row.complete or len(row.ids) - row.given == self.sampling.max_tokens
