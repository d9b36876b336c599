"""Running any causal model, ours or stock, in torch and without training it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import PreTrainedModel

from ..melody import Ints
from .backend import PADDING, Logits, context_limit, padded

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


class TorchBackend:
    """It is used while the model is `evaluating`."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        # Padding does not move the positions in our own models.
        self.takes_ragged_rows = model.config.model_type.startswith("hf_symbolic")

    def new_cache(self) -> "_TorchCache":
        return _TorchCache(self.model)

    def logits_of(self, rows: Sequence[Ints]) -> list[Logits]:
        ids = torch.from_numpy(padded(rows)).to(self.model.device)
        output = self.model(input_ids=ids.clamp(min=0), attention_mask=ids != PADDING, use_cache=False)
        return [logits[: len(row)] for row, logits in zip(rows, output.logits.float().cpu().numpy(), strict=True)]


class _TorchCache:
    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        self.held: Any = None
        self.is_empty = True

    def read(self, ids: Ints) -> Logits:
        given = torch.from_numpy(ids).to(self.model.device)
        mask = {"attention_mask": given != PADDING} if ids.min() == PADDING else {}
        output = self.model(input_ids=given.clamp(min=0), cache=self.held, use_cache=True, **mask)
        self.held = output.get("cache")
        self.is_empty = self.held is None
        logits: Logits = output.logits[:, -1].float().cpu().numpy()
        return logits

    def keep(self, rows: Sequence[int]) -> None:
        if self.held is not None:
            self.held.reorder_cache(torch.tensor(rows))

    def forget(self, row: int, count: int) -> bool:
        return False
