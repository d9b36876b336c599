"""Running any causal model, ours or stock, without training it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from .transformer_xl import TransformerXLConfig

_PADDING = -1
_WIDE = 256  # from this width, reading the cache is much of a step
_PROBE_TOKENS = 8
_LEAK_SHARE, _ROUNDING = 1e-3, 1e-5


@contextmanager
def evaluating(model: PreTrainedModel) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        with torch.inference_mode():
            yield
    finally:
        for module, training in modes.items():
            module.training = training


def context_limit(model: PreTrainedModel) -> int | None:
    """The most tokens that the model takes at once. Transformer-XL and the LSTM have no limit."""
    return getattr(model.config, "max_position_embeddings", None)


def is_causal(model: PreTrainedModel) -> bool:
    """Whether a prediction is blind to later tokens.

    Changing them must leave it as it is. Rounding is allowed for by measuring against what a changed past does.
    """
    length = min(context_limit(model) or _PROBE_TOKENS, _PROBE_TOKENS)
    past = length // 2
    ids = torch.arange(length, device=model.device).repeat(3, 1) + 1
    ids[1, past:] += length
    ids[2, : past - 1] += length
    with evaluating(model):
        logits = model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits[:, past - 1].float()
    by_future, by_past = (logits[1:] - logits[0]).abs().amax(dim=1).tolist()
    return not by_future > _LEAK_SHARE * by_past + _ROUNDING * float(logits.abs().max())


class Decoder:
    """Feeds rows as they grow. At its context limit, a model starts again from the later half."""

    def __init__(self, model: PreTrainedModel, may_round: bool = False) -> None:
        """If it `may_round`, a wide Transformer-XL on a CPU keeps its keys and values in 16 bits."""
        self.model = model
        is_wide = model.config.model_type == TransformerXLConfig.model_type and model.config.hidden_size >= _WIDE
        self.rounds_cache = may_round and is_wide and model.device.type == "cpu" and model.dtype == torch.float32
        self.limit = context_limit(model)
        # Padding does not move the positions in our own models. Any other is given rows of equal length.
        self.takes_ragged_rows = model.config.model_type.startswith("hf_symbolic")
        self.cache: Any = None
        self.held = 0
        self.lengths: list[int] = []

    def next_logits(self, rows: list[list[int]]) -> Tensor:
        """The logits after each row. Since the last call, all have grown by the same number of tokens."""
        fresh = len(rows[0]) - self.lengths[0] if self.lengths else 0
        self.lengths = list(map(len, rows))
        copies = None
        if self.cache is None or (self.limit and self.held + fresh > self.limit):
            self.cache, self.held = None, 0
            longest = max(map(len, rows))
            fresh = longest if not self.limit or longest <= self.limit else max(self.limit // 2, 1)
            # Many rows often start from one prompt, which is then read only once.
            distinct: dict[tuple[int, ...], int] = {}
            copies = torch.tensor([distinct.setdefault(tuple(row), len(distinct)) for row in rows])
            rows = list(map(list, distinct))
        ids = torch.tensor([[_PADDING] * (fresh - len(row)) + row[-fresh:] for row in rows], device=self.model.device)
        mask = {"attention_mask": ids != _PADDING} if fresh > min(map(len, rows)) else {}
        output = self.model(input_ids=ids.clamp(min=0), cache=self.cache, use_cache=True, **mask)
        self.cache, self.held = output.get("cache"), self.held + fresh
        if self.rounds_cache:
            self.cache.keys, self.cache.values = self.cache.keys.half(), self.cache.values.half()
        logits: Tensor = output.logits[:, -1]
        if copies is not None and self.cache is not None:
            self.cache.reorder_cache(copies)
        return logits if copies is None else logits[copies]

    def keep(self, rows: list[int]) -> None:
        self.lengths = [self.lengths[row] for row in rows]
        if self.cache is not None:
            self.cache.reorder_cache(torch.tensor(rows))
