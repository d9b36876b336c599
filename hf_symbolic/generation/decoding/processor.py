"""The grammar and the constraints for the stock `generate()`."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor

from ...errors import UserError
from ...melody import Ints
from ...tokenizer import MelodyTokenizer
from ..request.compiling import tasks_for
from ..request.prompts import Prompts
from ..request.settings import Sampling, split_settings
from .state import Walk


class GrammarLogitsProcessor(LogitsProcessor):
    """Allows only the tokens that the encoding's grammar does, so whatever `generate()` gives will decode.

    It takes the same requests as `sample`, such as `meter` and `bars`, and one melody as a `prompt`. It works with
    padding, beams and any causal model, and can be used again for another call.
    """

    def __init__(self, tokenizer: MelodyTokenizer, prompt: Prompts = None, **request: Any) -> None:
        asked, sampling = split_settings(**request)
        if sampling != Sampling():
            raise UserError("give settings such as temperature to generate() itself")
        task, *others = tasks_for(tokenizer, prompt, asked)
        if others:
            raise UserError("the logits processor takes one melody as its prompt")
        self.grammar, self.constraints = tokenizer.grammar, task.constraints
        self._walks: dict[bytes, Walk] = {}

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        tokens = self.grammar.masks.shape[1]
        if scores.shape[1] != tokens:
            raise UserError(f"the model has {scores.shape[1]} tokens, but the tokenizer has {tokens}")
        rows = input_ids.cpu().numpy()
        walks = [self._follow(row) for row in rows]
        # Beams change places, so a row is known by its tokens.
        self._walks = {row.tobytes(): walk for row, walk in zip(rows, walks, strict=True)}
        allowed = np.stack([walk.mask() for walk in walks])
        allowed[~allowed.any(axis=1), self.grammar.eos] = True  # a constraint has finished the melody
        return scores.masked_fill(~torch.from_numpy(allowed).to(scores.device), -math.inf)

    def _follow(self, row: Ints) -> Walk:
        before = self._walks.get(row[:-1].tobytes())
        if before is None:
            return Walk(self.grammar, self.constraints, row.tolist())
        walk = before.copy()
        # Beam search fills spare beams with forbidden tokens. Those beams are dead, and may only end.
        if not walk.step(int(row[-1])):
            walk.end()
        return walk
