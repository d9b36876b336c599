"""From what was asked for to constraints, and to the tokens that a melody opens with."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..encodings.controls import KEY, KIND, NO_KIND
from ..encodings.form_writer import MAX_BARS_LEFT, writable_key
from ..errors import EncodingError, UserError
from ..formats import read
from ..melody import Melody, Meter
from ..notation.parts import opens_with_pickup
from ..tokenizer import MelodyTokenizer
from .constraints import Constraint, Excerpt, FixedMeter, Keep, ReachGoals, Told
from .settings import Request

Prompt = Melody | Sequence[Melody] | str | os.PathLike[str] | None


class Task(NamedTuple):
    """The constraints alone would lead to the prompt. Giving its tokens as the `opening` saves drawing them.

    `cadences` judge how a part or a melody ends. The sampler meets them by drawing the last bars again.
    """

    opening: list[int]
    constraints: list[Constraint]
    cadences: list[Constraint]


def tasks_for(tokenizer: MelodyTokenizer, prompt: Prompt, request: Request) -> list[Task]:
    """A task for each melody of the prompt, or one if there is none."""
    meter = Meter.parse(request.meter) if request.meter else None
    constraints: list[Constraint] = []
    if meter:
        constraints.append(FixedMeter(meter))
    if request.bars:
        constraints.append(Excerpt(request.bars))
        if tokenizer.has_plan:
            constraints.append(_planning_at_least(request.bars))
    if prompt is None:
        if request.prompt_bars:
            raise UserError("prompt_bars needs a prompt")
        return [Task(tokenizer.encode_opening(meter), constraints, [ReachGoals()] if tokenizer.has_plan else [])]
    return [_continuation(tokenizer, melody, request, constraints) for melody in _melodies_of(prompt)]


def _melodies_of(prompt: Prompt) -> Sequence[Melody]:
    if isinstance(prompt, str | os.PathLike):
        return read(prompt)
    melodies: list[Any] = list(prompt) if isinstance(prompt, Sequence) else [prompt]
    if not melodies:
        raise UserError("the list of prompts is empty")
    for melody in melodies:
        if not isinstance(melody, Melody):
            raise UserError(f"a prompt is a melody, a list of melodies or a file, not a {type(melody).__name__}")
    return melodies


def _continuation(tokenizer: MelodyTokenizer, melody: Melody, request: Request, others: list[Constraint]) -> Task:
    if request.meter and melody.meter != Meter.parse(request.meter):
        raise UserError(f"the prompt is in {melody.meter}, not {request.meter}")
    resolution = tokenizer.settings.resolution
    melody = melody.trim().quantize(resolution).melody
    is_cut = request.prompt_bars is not None and request.prompt_bars <= melody.bars
    stop = int(melody.bar_lines[request.prompt_bars]) if is_cut else melody.end
    if request.bars and request.bars <= melody.bars and stop >= melody.bar_lines[request.bars]:
        raise UserError(f"the prompt already fills {request.bars} bars: ask for more, or use fewer of its bars")
    try:
        opening = tokenizer.encode_prompt(melody, request.prompt_bars)
    except EncodingError as error:
        raise EncodingError(f"the prompt cannot be encoded: {error}") from error
    keep = Keep(melody, stop, resolution)
    if not tokenizer.has_plan:
        return Task(opening, [*others, keep], [])
    return Task(opening, [*others, keep, *_plan_for(melody.cut(0, request.prompt_bars))], [ReachGoals(keep.stop)])


def _planning_at_least(bars: int) -> Constraint:
    return Told("bars left", [*range(bars, MAX_BARS_LEFT + 1), None])


def _plan_for(prompt: Melody) -> list[Constraint]:
    """A plan that has room for more than the prompt, in its key, and of its kind if that is known."""
    has_pickup = len(prompt) > 0 and opens_with_pickup(prompt)
    constraints = [
        _planning_at_least(prompt.bars + 1),
        Told("pickup", [has_pickup]),
        Told(KEY.name, [writable_key(prompt, has_ended=False)]),
    ]
    if (kind := KIND.read(prompt)) != NO_KIND:
        constraints.append(Told(KIND.name, [kind]))
    return constraints
