"""A loss that gives more weight to the chords that are predicted from their notes, as harmonising needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers.loss.loss_utils import ForCausalLMLoss

from ..tokenizer import MelodyTokenizer

# Chords that are named after their notes are few among a corpus's tokens, and would be learnt last.
HARMONIZING_WEIGHT = 6
_NO_LABEL = -100


class ChordLoss:
    """The library's loss, in which the token after each `back` counts more. It takes the same arguments."""

    def __init__(self, tokenizer: MelodyTokenizer) -> None:
        self.backs = torch.tensor([token for (token,) in tokenizer.grammar.vocabulary.spellings["steps back"].values()])

    def __call__(
        self,
        logits: Tensor,
        labels: Tensor,
        vocab_size: int,
        num_items_in_batch: Any = None,
        shift_labels: Tensor | None = None,
        **_: Any,
    ) -> Tensor:
        targets = F.pad(labels[:, 1:], (0, 1), value=_NO_LABEL) if shift_labels is None else shift_labels
        targets = targets.flatten().to(logits.device)
        count = (targets != _NO_LABEL).sum() if num_items_in_batch is None else num_items_in_batch
        loss: Tensor = ForCausalLMLoss(logits, labels, vocab_size, count, shift_labels=targets)
        chords = torch.isin(targets[:-1], self.backs.to(logits.device)).nonzero()[:, 0] + 1
        chord_logits = logits.flatten(0, -2).index_select(0, chords)
        chord_loss: Tensor = ForCausalLMLoss(chord_logits, labels, vocab_size, count, shift_labels=targets[chords])
        return loss + (HARMONIZING_WEIGHT - 1) * chord_loss


@contextmanager
def weighing_chords(model: PreTrainedModel, tokenizer: MelodyTokenizer) -> Iterator[None]:
    """While it lasts, a model that has chord tokens uses `ChordLoss`."""
    if not tokenizer.settings.chords:
        yield
        return
    usual, model.loss_function = model.loss_function, ChordLoss(tokenizer)
    try:
        yield
    finally:
        model.loss_function = usual
