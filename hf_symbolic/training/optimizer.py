"""Torch's Muon and AdamW as the one optimiser that a Trainer takes."""

from typing import Any

import torch
from transformers import PreTrainedModel, TrainingArguments


class MuonWithAdamW(torch.optim.Optimizer):
    """Muon for the hidden weight matrices, and AdamW for the embeddings, the head and all the rest."""

    def __init__(self, model: PreTrainedModel, arguments: TrainingArguments) -> None:
        tables = {model.get_input_embeddings().get_parameter("weight"), model.get_output_embeddings().weight}
        matrices: list[torch.Tensor] = []
        vectors: list[torch.Tensor] = []
        for name, weights in model.named_parameters():
            is_matrix = weights.ndim == 2 and not name.endswith("bias") and weights not in tables
            (matrices if is_matrix else vectors).append(weights)
        rate, betas = arguments.learning_rate, (arguments.adam_beta1, arguments.adam_beta2)
        self._parts = (
            # This scaling lets both share one learning rate.
            torch.optim.Muon(matrices, rate, arguments.weight_decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(vectors, rate, betas, arguments.adam_epsilon, weight_decay=0, fused=True),
        )
        super().__init__([part.param_groups[0] for part in self._parts], {})

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        # Loading a checkpoint replaces the groups and the state, so they are handed over each time.
        for part, group in zip(self._parts, self.param_groups, strict=True):
            part.param_groups, part.state = [group], self.state
            part.step()
