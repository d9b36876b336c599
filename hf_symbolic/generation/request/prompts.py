"""The music that a sample goes on from."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...encodings.player import SILENCE, Player
from ...errors import UserError
from ...formats import read
from ...melody import REST, Melody, to_steps
from ..constraints.base import Constraint

Prompts = Melody | Sequence[Melody] | str | os.PathLike[str] | None


class Prompt(NamedTuple):
    """A melody on the tokenizer's grid, of which the first `bars` are used, or all. They last until the tick `stop`."""

    whole: Melody
    bars: int | None
    stop: int

    @property
    def used(self) -> Melody:
        return self.whole.cut(0, self.bars)

    @property
    def bars_started(self) -> int:
        return int(np.searchsorted(self.whole.bar_lines, self.stop))

    def suits(self, constraint: Constraint, resolution: int) -> bool:
        """Whether the constraint takes the prompt's notes, played in its opening meter."""
        player = Player(resolution, self.whole.meter)
        edges, sounds = self.used.spans()
        for steps, sound in zip(np.diff(to_steps(edges, resolution)).tolist(), sounds.tolist(), strict=True):
            if not player.play([SILENCE if sound == REST else ("note", sound), ("wait", steps)], constraint.allows):
                return False
        return True


def prompts_of(given: Prompts, bars: int | None, resolution: int) -> list[Prompt]:
    melodies: list[Any]
    if isinstance(given, str | os.PathLike):
        melodies = read(given)
    else:
        melodies = list(given) if isinstance(given, Sequence) else [given]
    if not melodies:
        raise UserError("the list of prompts is empty")
    prompts = []
    for melody in melodies:
        if not isinstance(melody, Melody):
            raise UserError(f"a prompt is a melody, a list of melodies or a file, not a {type(melody).__name__}")
        whole = melody.trim().quantize(resolution).melody
        if bars is not None and bars <= whole.bars:
            prompts.append(Prompt(whole, bars, int(whole.bar_lines[bars])))
        else:
            prompts.append(Prompt(whole, None, whole.end))
    return prompts
