"""Muon and AdamW as the one optimiser that a Trainer takes."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, TrainingArguments

# Scaled to this root mean square, an orthogonal update can share AdamW's learning rate.
_ADAMW_UPDATE_SIZE = 0.2


class MuonWithAdamW(torch.optim.Optimizer):
    """Muon for the hidden weight matrices, and AdamW for the embeddings, the head and all the rest.

    Muon has the settings, state and steps of `torch.optim.Muon`, which is slower: it takes the matrices one by one.
    """

    def __init__(self, model: PreTrainedModel, arguments: TrainingArguments) -> None:
        tables = [module for module in model.modules() if isinstance(module, nn.Embedding)]
        tables.append(model.get_output_embeddings())
        table_weights = {weights for table in tables for weights in table.parameters()}
        matrices: list[Tensor] = []
        vectors: list[Tensor] = []
        for name, weights in model.named_parameters():
            is_matrix = weights.ndim == 2 and not name.endswith("bias") and weights not in table_weights
            (matrices if is_matrix else vectors).append(weights)
        rate, betas = arguments.learning_rate, (arguments.adam_beta1, arguments.adam_beta2)
        muon = torch.optim.Muon(matrices, rate, arguments.weight_decay, adjust_lr_fn="match_rms_adamw")
        self._adamw = torch.optim.AdamW(vectors, rate, betas, arguments.adam_epsilon, weight_decay=0, fused=True)
        super().__init__([*muon.param_groups, *self._adamw.param_groups], {})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        muon, adamw = self.param_groups
        alike = defaultdict(list)
        for matrix in muon["params"]:
            if matrix.grad is not None:
                alike[matrix.device, *sorted(matrix.shape)].append(matrix)
        for matrices in alike.values():
            self._step_alike(matrices, muon)
        # Loading a checkpoint replaces the groups and the state, so they are handed over each time.
        self._adamw.param_groups, self._adamw.state = [adamw], self.state
        self._adamw.step()

    def _step_alike(self, matrices: list[Any], settings: dict[str, Any]) -> None:
        """Muon's step for matrices that have one shape, once the tall ones are transposed."""
        for matrix in matrices:
            if not self.state[matrix]:
                self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
        gradients = [matrix.grad for matrix in matrices]
        momenta = [self.state[matrix]["momentum_buffer"] for matrix in matrices]
        torch._foreach_lerp_(momenta, gradients, 1 - settings["momentum"])
        looking_ahead = torch._foreach_lerp(gradients, momenta, settings["momentum"])

        updates = _orthogonalized(torch.stack([_wide(update) for update in looking_ahead]), settings)
        rate = settings["lr"] * _ADAMW_UPDATE_SIZE * updates.shape[2] ** 0.5
        torch._foreach_mul_(matrices, 1 - settings["lr"] * settings["weight_decay"])
        torch._foreach_add_([_wide(matrix) for matrix in matrices], updates.unbind(), alpha=-rate)


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def _orthogonalized(matrices: Tensor, settings: dict[str, Any]) -> Tensor:
    """Newton-Schulz steps, which bring the singular values of each of (count, short side, long side) near 1."""
    linear, cubic, quintic = settings["ns_coefficients"]
    result: Tensor = matrices.bfloat16()
    result = result / result.norm(dim=(1, 2), keepdim=True).clamp(min=settings["eps"])
    for _ in range(settings["ns_steps"]):
        gram = result.bmm(result.mT)
        result = result.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), result, beta=linear)
    return result.to(matrices.dtype)
