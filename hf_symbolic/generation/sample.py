"""Sampling melodies from a model.

A request goes through four steps, each a module of `request`: `outline`, `moving`, `compiling`, and once the sampler
has drawn the tokens, `finishing`.
"""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..codec import MelodyCodec
from ..errors import UserError, check_whole_number
from ..formats.inputs import Music, as_melodies, as_melody
from ..formats.progression import read_progression
from ..key import Key
from ..melody import Melody, Meter
from ..models.backend import Model
from ..models.pairing import check_pairing
from .decoding.row import Row, Task
from .decoding.sampler import ROWS_PER_BATCH, LogitsProcessor, Sampler, with_saved_defaults
from .probing import learnt_by
from .request.compiling import task_for
from .request.finishing import finished
from .request.moving import Move
from .request.outline import Outline, outline_of
from .request.prompts import Prompt
from .request.repertoire import UNKNOWN, Repertoire
from .request.settings import ALL_PITCHES, Request, split_settings
from .styles import style_chances

Seed = int | Sequence[int] | None
OnBar = Callable[[int, Melody], object]


def sample(
    model: Model,
    tokenizer: MelodyCodec,
    n: int = 1,
    *,
    prompt: Music | None = None,
    prompt_bars: int | None = None,
    style: str | None = None,
    key: str | Key | None = None,
    meter: str | Meter | None = None,
    kind: str | None = None,
    form: str | None = None,
    part_bars: int | None = None,
    bars: int | None = None,
    excerpt: bool = False,
    chords: Any = None,
    rhythm: Music | None = None,
    lowest: str | int | None = None,
    highest: str | int | None = None,
    in_scale: bool = False,
    tempo: float | None = None,
    seed: Seed = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    max_tokens: int | None = None,
    masked: bool = True,
    logits_processor: Sequence[LogitsProcessor] = (),
    on_bar: OnBar | None = None,
) -> list[Melody]:
    """Draw `n` melodies, or `n` for each prompt. What is asked for holds of every one, or the request is refused.

    Lengths are in full bars as played. A pickup is never counted.

    Args:
        prompt: music to continue, such as a melody, a list of them, a file or ABC text. It comes back unchanged.
        prompt_bars: use only this many bars of it.
        style: one of the tokenizer's styles, such as "hymn". By default, one that suits the rest of the request.
        key: such as "E dorian". The melody ends on its tonic.
        meter: such as "6/8".
        kind: a type of tune that the model has learnt, such as "jig".
        form, part_bars: parts such as "AABB", of 8 bars by default. In "AA'B", A' is A with a new ending.
        bars: end in exactly this many bars, the prompt's included. With `excerpt`, cut off there.
        chords: typed text such as "Em | D | Em D | Em", a file or a melody. They go round to fill `bars` or a `form`.
        rhythm: one tune. Its rhythm, bars and words are kept, and its pitches are new.
        lowest, highest: the range of new notes, by name such as "A2" or by MIDI number.
        in_scale: use only the key's seven notes.
        tempo: quarter notes a minute.
        seed: a melody depends only on this and its index. A list gives one melody for each of its seeds.
        temperature, top_k, top_p, min_p: by default the checkpoint's own, or else no truncation.
        max_tokens: cut off a melody that has not ended after this many new tokens.
        masked: with False, tokens that break the grammar can be drawn. They are not played.
        logits_processor: your own processors, applied before the grammar's mask.
        on_bar: called with a melody's index and each of its bars, in order, as soon as that bar is settled.
    """
    arguments = dict(locals())
    return [melody for batch in draw_batches(**arguments) for melody in batch.melodies]


class Samples(NamedTuple):
    """`invalid` counts the `tokens` that broke the grammar; with the mask, `draw` sums the chances they would.

    `token_ids` are as the model wrote them, before any move back to the register and meter that were asked for.
    """

    melodies: list[Melody]
    token_ids: list[list[int]]
    tokens: int
    invalid: float
    unfinished: int

    @property
    def invalid_share(self) -> float:
        return self.invalid / max(self.tokens, 1)


def draw(model: Model, tokenizer: MelodyCodec, *what: Any, **settings: Any) -> Samples:
    """`sample`, with the tokens and the counts. It takes the arguments of `draw_batches`."""
    settings["weighs_invalid"] = True
    batches = list(draw_batches(model, tokenizer, *what, **settings))
    return Samples(
        melodies=[melody for batch in batches for melody in batch.melodies],
        token_ids=[ids for batch in batches for ids in batch.token_ids],
        tokens=sum(batch.tokens for batch in batches),
        invalid=sum(batch.invalid for batch in batches),
        unfinished=sum(batch.unfinished for batch in batches),
    )


def check_request(model: Model, tokenizer: MelodyCodec, prompt: Music | None = None, **asked: Any) -> None:
    """Raise the `UserError` that `sample` would raise before it draws."""
    _jobs(model, tokenizer, split_settings(**asked)[0], prompt, adapts=False)


class _Job(NamedTuple):
    """A request, compiled for one prompt, one style and one span."""

    outline: Outline
    move: Move
    task: Task
    chance: float  # of its style and span

    def melody(self, row: Row, index: int) -> Melody:
        melody = finished(row.melody(), self.outline, self.move)
        return melody if melody.title else melody.titled(f"{(melody.kind or 'tune').capitalize()} no. {index + 1}")


def draw_batches(
    model: Model,
    tokenizer: MelodyCodec,
    n: int = 1,
    prompt: Music | None = None,
    seed: Seed = None,
    logits_processor: Sequence[LogitsProcessor] = (),
    on_bar: OnBar | None = None,
    weighs_invalid: bool = False,
    adapts: bool = True,
    **settings: Any,
) -> Iterator[Samples]:
    """`sample`, a batch at a time, so that any number of melodies fits in memory.

    Unless it `adapts`, music is drawn in the very register, key and meter that it is given in, as a study may need.
    """
    check_pairing(model, tokenizer)
    request, sampling = split_settings(**settings)
    jobs, seeds = _jobs(model, tokenizer, request, prompt, adapts), _seeds(seed, n)
    waiting = (
        _start(of_prompt, tokenizer, np.random.default_rng([each, index, number]))
        for number, of_prompt in enumerate(jobs)
        for each in seeds
        for index in range(n if len(seeds) == 1 else 1)
    )
    most_bars = max(job.outline.bars or 0 for of_prompt in jobs for job in of_prompt)
    sampling = with_saved_defaults(sampling, model, most_bars, has_prompt=prompt is not None)
    sampler, done = Sampler(model, sampling, logits_processor, weighs_invalid), 0
    while batch := dict(islice(waiting, ROWS_PER_BATCH)):
        sampler.run(list(batch), _BarCallback(batch, done, on_bar) if on_bar else None)
        yield Samples(
            melodies=[job.melody(row, index) for index, (row, job) in enumerate(batch.items(), done)],
            token_ids=[row.ids for row in batch],
            tokens=sum(row.drawn for row in batch),
            invalid=sum(row.invalid for row in batch),
            unfinished=sum(not row.state.is_finished for row in batch),
        )
        done += len(batch)


def _jobs(
    model: Model, tokenizer: MelodyCodec, request: Request, prompt: Music | None, adapts: bool
) -> list[list[_Job]]:
    """For each melody of the prompt, or once if there is none, a job for each style and span that may be drawn."""
    recorded = Repertoire.of_model(model)
    if request.meter and recorded and request.meter not in recorded.meters:
        warnings.warn(f"the model learnt no {request.meter}, so it borrows from a related meter", stacklevel=1)
    request = replace(
        request,
        chords=None if request.chords is None else read_progression(request.chords),
        rhythm=None if request.rhythm is None else as_melody(request.rhythm),
    )
    may_move = prompt is not None or request.key or request.meter or request.chords or request.rhythm
    adapts = adapts and bool(may_move or request.pitches != ALL_PITCHES)
    repertoire = learnt_by(model, tokenizer) if adapts else recorded or UNKNOWN

    def jobs(given: Melody | None, style: str | None, chance: float) -> Iterator[_Job]:
        outline = outline_of(request, given, tokenizer, repertoire, style)
        move = Move.of_outline(outline, repertoire, tokenizer.settings.resolution) if adapts else Move()
        profile = repertoire.profile(style)
        spans: Sequence[int | None] = (profile and not given and profile.spans_of_long_melodies) or [None]
        for span in spans:
            task = task_for(outline, tokenizer, repertoire, move, span)
            yield _Job(outline, move, task if adapts else replace(task, avoided=()), chance / len(spans))

    def styles(given: Melody | None) -> dict[str | None, float]:
        used = Prompt.of(given, request.prompt_bars).melody if given and tokenizer.settings.styles else request.rhythm
        return style_chances(model, tokenizer, request, used)

    prompts: Sequence[Melody | None] = [None] if prompt is None else as_melodies(prompt)
    return [[job for each in styles(given).items() for job in jobs(given, *each)] for given in prompts]


def _start(jobs: list[_Job], tokenizer: MelodyCodec, rng: np.random.Generator) -> tuple[Row, _Job]:
    """A new row, for a job that is drawn by its chance."""
    chances = np.array([job.chance for job in jobs])
    job = jobs[rng.choice(len(jobs), p=chances / chances.sum()) if len(jobs) > 1 else 0]
    return Row(tokenizer.grammar, job.task, rng), job


def one_seed(seed: int | None) -> int:
    """With none given, it comes from torch's generator, or without torch from NumPy's, so that `set_seed` works."""
    if seed is None:
        torch = sys.modules.get("torch")
        return int(torch.randint(2**62, ()) if torch else np.random.randint(2**31))
    check_whole_number("the seed", seed, 0)
    return int(seed)


def _seeds(seed: Any, n: int) -> list[int]:
    check_whole_number("the number of melodies", n, 1)
    if isinstance(seed, str) or np.ndim(seed) == 0:
        return [one_seed(seed)]
    if not len(seed) or n not in (1, len(seed)):
        raise UserError(f"a list of seeds gives one melody for each, but there are {len(seed)} for n={n}")
    return [one_seed(each) for each in seed]


class _BarCallback:
    """Called by the sampler after each token, it gives `on_bar` the bars that can no longer be drawn again."""

    def __init__(self, batch: dict[Row, _Job], first_index: int, on_bar: OnBar) -> None:
        self.batch, self.on_bar = batch, on_bar
        self.indices = {row: index for index, row in enumerate(batch, first_index)}
        self.counts = dict.fromkeys(batch, 0)

    def __call__(self, row: Row, has_stopped: bool) -> None:
        if not has_stopped and row.settled_bars <= self.counts[row]:
            return
        melody = self.batch[row].melody(row, self.indices[row])
        ready = melody.bars if has_stopped else min(row.settled_bars, melody.bars)
        for bar in range(self.counts[row], ready):
            self.on_bar(self.indices[row], melody.cut(bar, bar + 1))
        self.counts[row] = max(ready, self.counts[row])
