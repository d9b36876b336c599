"""The grammar and the constraints for the stock `generate()`."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor

from ...encodings.controls import NO_STYLE, STYLE
from ...errors import UserError
from ...formats.inputs import Music, as_melody
from ...melody import Ints
from ...tokenizer import MelodyTokenizer
from ..request.compiling import task_for
from ..request.outline import outline_of
from ..request.repertoire import UNKNOWN
from ..request.settings import Sampling, split_settings
from .state import DecodingState


class GrammarLogitsProcessor(LogitsProcessor):
    """Allows only the tokens that the encoding's grammar does, so whatever `generate()` gives will decode.

    It takes the same requests as `sample`, such as `meter` and `bars`, and one melody as a `prompt`. It works with
    padding, beams and any causal model, and can be used again for another call. It only masks: unlike `sample`, it
    cannot draw in the model's own register and meter and then move the result.
    """

    def __init__(self, tokenizer: MelodyTokenizer, prompt: Music | None = None, **request: Any) -> None:
        asked, sampling = split_settings(**request)
        if sampling != Sampling():
            raise UserError("give settings such as temperature to generate() itself")
        given = None if prompt is None else as_melody(prompt)
        outline = outline_of(asked, given, tokenizer, UNKNOWN, asked.style)
        self.grammar, self.constraints = tokenizer.grammar, task_for(outline, tokenizer, UNKNOWN).constraints
        self.tokens = len(tokenizer)
        default = outline.style or tokenizer.settings.default_style
        styles = self.grammar.vocabulary.spellings.get(STYLE, {})
        self._unwanted = [token for name, (token,) in styles.items() if name == NO_STYLE or default not in (None, name)]
        self._states: dict[bytes, DecodingState] = {}

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if scores.shape[1] < self.tokens:
            raise UserError(f"the model has {scores.shape[1]} tokens, but the tokenizer has {self.tokens}")
        width = self.grammar.masks.shape[1]  # tokens that a user has added come after, and are passed over
        rows = [row[row < width] for row in input_ids.cpu().numpy()]
        states = [self._state_after(row) for row in rows]
        # Beams change places, so a row is known by its tokens.
        self._states = {row.tobytes(): state for row, state in zip(rows, states, strict=True)}
        allowed = np.zeros(scores.shape, dtype=bool)
        allowed[:, :width] = [state.mask() for state in states]
        allowed[:, self._unwanted] = False
        allowed[~allowed.any(axis=1), self.grammar.eos] = True  # a constraint has finished the melody
        return scores.masked_fill(~torch.from_numpy(allowed).to(scores.device), -math.inf)

    def _state_after(self, row: Ints) -> DecodingState:
        before = self._states.get(row[:-1].tobytes())
        if before is None:
            return DecodingState(self.grammar, self.constraints, row.tolist())
        state = before.copy()
        # Beam search fills spare beams with forbidden tokens. Those beams are dead, and may only end.
        if not state.step(int(row[-1])):
            state.end()
        return state
