"""An LSTM language model."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import GenerationMixin, PreTrainedConfig, PreTrainedModel, initialization
from transformers.modeling_outputs import CausalLMOutputWithPast

# On a CPU, rows go through the head and the loss in groups whose logits stay in cache.
_CPU_LOGITS_PER_GROUP = 2**19


class LSTMConfig(PreTrainedConfig):
    """The defaults are the model of Plitsis et al. (2020). With no `embedding_size` the input is one-hot."""

    model_type = "hf_symbolic_lstm"
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["cache"]

    vocab_size: int = 130
    embedding_size: int | None = None
    hidden_size: int = 32
    num_hidden_layers: int = 1
    dropout: float = 0.2
    tie_word_embeddings: bool = False
    use_cache: bool = True
    pad_token_id: int | None = None
    bos_token_id: int | None = None
    eos_token_id: int | None = None


@dataclass
class LSTMCache:
    """`state` is (layers, 2, rows, hidden size): each layer's output and cell."""

    state: Tensor
    columns_seen: int = 0
    is_compileable = is_croppable = False
    is_linear = (False,)  # transformers 5.24 asks

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.columns_seen

    def reorder_cache(self, beam_idx: Tensor) -> None:
        self.state = self.state.index_select(2, beam_idx.to(self.state.device))


class _Recurrence(torch.autograd.Function):
    """An LSTM layer over gate inputs that are already computed, as (time, rows, 4 x hidden size).

    `nn.LSTM` insists on its own input product, which for one-hot input is only a lookup.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, state: Tensor, real: Tensor | None) -> tuple[Tensor, Tensor]:
        time, rows, _ = inputs.shape
        size = weight.shape[1]
        gates = inputs.new_empty(time, 4, rows, size)
        outputs, cells, squashed = inputs.new_empty(3, time + 1, rows, size)
        outputs[0], cells[0] = state
        by_gate = weight.view(4, size, size).mT
        given = inputs.view(time, rows, 4, size).transpose(1, 2)
        for step in range(time):
            gate = torch.baddbmm(given[step], outputs[step].expand(4, -1, -1), by_gate, out=gates[step])
            gate[:3].sigmoid_()
            enter, keep, show, candidate = gate.unbind()
            cell = torch.mul(keep, cells[step], out=cells[step + 1]).addcmul_(enter, candidate.tanh_())
            output = torch.mul(torch.tanh(cell, out=squashed[step]), show, out=outputs[step + 1])
            if real is not None:
                torch.where(real[step], cell, cells[step], out=cell)
                torch.where(real[step], output, outputs[step], out=output)
        ctx.save_for_backward(weight, gates, outputs, cells, squashed, real)
        last = torch.stack([outputs[-1], cells[-1]])
        ctx.mark_non_differentiable(last)
        return outputs[1:].clone(), last

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        weight, gates, outputs, cells, all_squashed, real = ctx.saved_tensors
        time, _, rows, size = gates.shape
        by_input = gates.new_empty(time, rows, 4 * size)
        by_gate = gates.new_empty(4, rows, size)
        by_output, by_cell = gates.new_zeros(2, rows, size)
        for step in reversed(range(time)):
            enter, keep, show, candidate = gates[step].unbind()
            squashed = all_squashed[step]
            by_output = by_output + gradients[0][step]
            total = torch.ops.aten.tanh_backward(by_output * show, squashed).add_(by_cell)
            torch.mul(total, candidate, out=by_gate[0])
            torch.mul(total, cells[step], out=by_gate[1])
            torch.mul(by_output, squashed, out=by_gate[2])
            before = by_input[step].view(rows, 4, size).transpose(0, 1)
            torch.ops.aten.sigmoid_backward(by_gate[:3], gates[step, :3], grad_input=before[:3])
            torch.ops.aten.tanh_backward(total * enter, candidate, grad_input=before[3])
            if real is None:
                by_output, by_cell = by_input[step] @ weight, total.mul_(keep)
            else:
                by_output = torch.where(real[step], by_input[step].mul_(real[step]) @ weight, by_output)
                by_cell = torch.where(real[step], total.mul_(keep), by_cell)
        return by_input, by_input.flatten(0, 1).T @ outputs[:-1].flatten(0, 1), None, None


def _dropout(inputs: Tensor, rate: float) -> Tensor:
    """On a CPU, torch spends a whole random word on each element. Here four share one."""
    words = inputs.new_empty(inputs.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    kept = words.view(torch.int16)[: inputs.numel()].view_as(inputs) >= round((rate - 0.5) * 2**16)
    return inputs * kept.to(inputs.dtype).div_(1 - rate)


class LSTMLayer(nn.Module):
    """Gates are in the order input, forget, output, candidate. With no `input_size`, the input is the gates' own."""

    def __init__(self, input_size: int | None, size: int) -> None:
        super().__init__()
        self.input = nn.Linear(input_size, 4 * size, bias=False) if input_size else nn.Identity()
        self.recurrent = nn.Parameter(torch.empty(4 * size, size))
        self.bias = nn.Parameter(torch.empty(4 * size))


class LSTMForCausalLM(PreTrainedModel, GenerationMixin):
    """Holds its state over padding, so a token's logits do not depend on it.

    With one-hot input, `embedding` is the first layer's input weights: a row for each token.
    """

    config: LSTMConfig
    _is_stateful = True

    def __init__(self, config: LSTMConfig) -> None:
        super().__init__(config)
        if not 0 <= config.dropout < 1:
            raise ValueError("dropout must be from 0 to 1")
        size = config.hidden_size
        self.embedding = nn.Embedding(config.vocab_size, config.embedding_size or 4 * size)
        input_sizes = [config.embedding_size] + [size] * (config.num_hidden_layers - 1)
        self.layers = nn.ModuleList(LSTMLayer(input_size, size) for input_size in input_sizes)
        self.lm_head = nn.Linear(size, config.vocab_size)
        self.post_init()
        self.generation_config.update(do_sample=True, top_k=0)  # the library's top-k of 50 would truncate

    def _init_weights(self, module: nn.Module) -> None:
        """As Keras does, in which the paper's model was written."""
        if isinstance(module, nn.Linear | nn.Embedding):
            initialization.xavier_uniform_(module.weight)
        if isinstance(module, nn.Linear) and module.bias is not None:
            initialization.zeros_(module.bias)
        if isinstance(module, LSTMLayer):
            initialization.orthogonal_(module.recurrent)
            initialization.copy_(module.bias, torch.tensor([0.0, 1, 0, 0]).repeat_interleave(self.config.hidden_size))

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embedding

    def set_input_embeddings(self, value: Any) -> None:
        self.embedding = value

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        cache: LSTMCache | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        if any(kwargs.get(name) is not None for name in ("past_key_values", "mems", "state")):
            raise TypeError("pass the state of an earlier call as `cache`")
        rows, columns = input_ids.shape
        if use_cache is None:
            use_cache = self.config.use_cache and labels is None and not self.training
        real = None if attention_mask is None else attention_mask[:, -columns:].bool().T[:, :, None]
        # Padding on the right matters only to the state that is handed on.
        if real is not None and (real.all() or not (use_cache or (real[1:] > real[:-1]).any())):
            real = None

        state = (
            cache.state
            if cache
            else self.embedding.weight.new_zeros(len(self.layers), 2, rows, self.config.hidden_size)
        )
        activations, states = [], []
        hidden: Any = None
        layer: Any
        for layer, previous in zip(self.layers, state, strict=True):
            if hidden is None:
                gates = F.embedding(input_ids.T, layer.input(self.embedding.weight) + layer.bias)
            else:
                gates = layer.input(hidden) + layer.bias
            with torch.autocast(gates.device.type, enabled=False):
                hidden, last = _Recurrence.apply(gates.to(state.dtype), layer.recurrent, previous, real)
            activations.append(hidden.transpose(0, 1))
            states.append(last)
            hidden = _dropout(hidden, self.config.dropout) if self.training else hidden

        logits, loss = self._predict(hidden.transpose(0, 1).contiguous(), labels, **kwargs)
        return CausalLMOutputWithPast(
            loss=loss,
            logits=logits,
            cache=LSTMCache(torch.stack(states), (cache.columns_seen if cache else 0) + columns) if use_cache else None,  # type: ignore[arg-type]
            hidden_states=tuple(activations) if output_hidden_states else None,
        )

    def _predict(
        self, hidden: Tensor, labels: Tensor | None, num_items_in_batch: Tensor | int | None = None, **_: Any
    ) -> tuple[Any, Any]:
        """The logits, and the loss if there are labels."""
        if labels is None:
            return self.lm_head(hidden), None
        count = (labels[:, 1:] != -100).sum() if num_items_in_batch is None else num_items_in_batch
        size = self.config.vocab_size
        rows = max(_CPU_LOGITS_PER_GROUP // (hidden.shape[1] * size), 1) if hidden.is_cpu else len(hidden)
        logits, losses = [], []
        for group, targets in zip(hidden.split(rows), labels.split(rows), strict=True):
            logits.append(self.lm_head(group))
            losses.append(self.loss_function(logits[-1], targets, size, num_items_in_batch=count))
        return torch.cat(logits), sum(losses)
