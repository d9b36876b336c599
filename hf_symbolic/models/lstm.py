"""An LSTM language model.

The model comes first, with the recurrence as it is defined (`LSTMLayer.step_by_step`). Then come two faster ways to
the same numbers: `nn.LSTM` for a GPU, and `_Recurrence` for a CPU.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import (
    DynamicCache,
    GenerationMixin,
    GradientCheckpointingLayer,
    PreTrainedConfig,
    PreTrainedModel,
    initialization,
)
from transformers.modeling_outputs import BaseModelOutputWithPast, CausalLMOutputWithPast, SequenceClassifierOutput
from transformers.utils.generic import can_return_tuple

_NO_LABEL = -100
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


class LSTMLayer(GradientCheckpointingLayer):
    """Gates are in the order input, forget, output, candidate. With no `input_size`, the input is the gates' own."""

    def __init__(self, input_size: int | None, size: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.empty(4 * size))
        self.recurrent = nn.utils.skip_init(nn.Linear, size, 4 * size, bias=False, device=self.bias.device)
        self.input = nn.Linear(input_size, 4 * size, bias=False) if input_size else nn.Identity()
        self.register_load_state_dict_pre_hook(_accept_bare_recurrent_name)

    def forward(self, hidden: Tensor, state: Tensor, real: Tensor | None) -> tuple[Tensor, Tensor]:
        """The outputs, (rows, time, size), and the new state, (2, rows, size). `real` is false at padding."""
        inputs = self.input(hidden).to(state.dtype)  # (rows, time, 4 x size)
        with torch.autocast(inputs.device.type, enabled=False):
            if torch.compiler.is_exporting() or inputs.shape[1] == 1:
                return self.step_by_step(inputs, state, real)
            # The fast ways need the matrix. Calling the layer for it takes in any adapter or quantisation.
            weight = self.recurrent(torch.eye(state.shape[2], dtype=state.dtype, device=state.device)).T.contiguous()
            run = _run_torch_lstm if _prefers_torch_lstm(inputs) else _Recurrence.apply
            outputs, state = run(inputs, weight, self.bias, state, real)
            return outputs, state

    def step_by_step(self, inputs: Tensor, state: Tensor, real: Tensor | None) -> tuple[Tensor, Tensor]:
        output, cell = state.unbind()  # (rows, size)
        outputs = []
        for step, given in enumerate((inputs + self.bias).unbind(1)):
            enter, keep, show, candidate = (given + self.recurrent(output)).chunk(4, dim=1)
            new_cell = keep.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
            new_output = show.sigmoid() * new_cell.tanh()
            if real is None:
                output, cell = new_output, new_cell
            else:
                output = torch.where(real[:, step, None], new_output, output)
                cell = torch.where(real[:, step, None], new_cell, cell)
            outputs.append(output)
        return torch.stack(outputs, dim=1), torch.stack([output, cell]).detach()


def _accept_bare_recurrent_name(layer: nn.Module, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Checkpoints may call a layer's `recurrent.weight` just `recurrent`."""
    if f"{prefix}recurrent" in weights:
        weights[f"{prefix}recurrent.weight"] = weights.pop(f"{prefix}recurrent")


class LSTMPreTrainedModel(PreTrainedModel):
    config: LSTMConfig
    base_model_prefix = "model"
    supports_gradient_checkpointing = True
    _input_embed_layer = "embedding"

    def _init_weights(self, module: nn.Module) -> None:
        """As Keras does, in which the paper's model was written."""
        is_recurrent = any(isinstance(layer, LSTMLayer) and module is layer.recurrent for layer in self.modules())
        if isinstance(module, nn.Linear | nn.Embedding) and not is_recurrent:
            initialization.xavier_uniform_(module.weight)
        if isinstance(module, nn.Linear) and module.bias is not None:
            initialization.zeros_(module.bias)
        if isinstance(module, LSTMLayer):
            initialization.orthogonal_(module.recurrent.weight)
            initialization.copy_(module.bias, torch.tensor([0.0, 1, 0, 0]).repeat_interleave(self.config.hidden_size))

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """As the library's, which does not run `_accept_bare_recurrent_name`."""
        renamed = {r"\.recurrent(?!\.)": ".recurrent.weight"} | (kwargs.pop("key_mapping", None) or {})
        return super().from_pretrained(*args, key_mapping=renamed, **kwargs)

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        """Name the body and both heads in the saved `auto_map`, where the library names only this class."""
        if self.is_remote_code():
            heads = "", "ForCausalLM", "ForSequenceClassification"
            self.config.auto_map = {f"AutoModel{head}": f"lstm.LSTM{head or 'Model'}" for head in heads}
        super().save_pretrained(*args, **kwargs)


class LSTMModel(LSTMPreTrainedModel):
    """The body. It holds its state over padding, so a token's output does not depend on it.

    With one-hot input, `embedding` is the first layer's input weights: a row for each token.
    `hidden_states` holds the embeddings, and then each layer's output.
    """

    _keys_to_ignore_on_load_unexpected = ["lm_head"]  # noqa: RUF012

    def __init__(self, config: LSTMConfig) -> None:
        super().__init__(config)
        if not 0 <= config.dropout < 1:
            raise ValueError("dropout must be from 0 to 1")
        size = config.hidden_size
        self.embedding = nn.Embedding(config.vocab_size, config.embedding_size or 4 * size)
        input_sizes = [config.embedding_size] + [size] * (config.num_hidden_layers - 1)
        self.layers = nn.ModuleList(LSTMLayer(input_size, size) for input_size in input_sizes)
        self.dropout = nn.Dropout(config.dropout)
        self.post_init()

    @can_return_tuple  # type: ignore[untyped-decorator]
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        cache: Any = None,
        use_cache: bool | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> BaseModelOutputWithPast:
        if any(kwargs.get(name) is not None for name in ("past_key_values", "mems", "state")):
            raise TypeError("pass the state of an earlier call as `cache`")
        if (input_ids is None) == (inputs_embeds is None):
            raise ValueError("pass either input_ids or inputs_embeds")
        all_states = kwargs.get("output_hidden_states", self.config.output_hidden_states)
        use_cache = self.config.use_cache and not self.training if use_cache is None else use_cache
        # An exported program and a replica under nn.DataParallel can return only tensors.
        use_cache = use_cache and not torch.compiler.is_exporting() and not getattr(self, "_is_replica", False)

        hidden = self.embedding(input_ids) if inputs_embeds is None else inputs_embeds  # (rows, columns, size)
        rows, columns, _ = hidden.shape
        real = _real_tokens(attention_mask, columns, use_cache)
        if cache is None or isinstance(cache, DynamicCache):  # `generate` starts with an empty one of its own
            cache = LSTMCache(hidden.new_zeros(len(self.layers), 2, rows, self.config.hidden_size))
        activations, states = [hidden], []
        for layer, previous in zip(self.layers, cache.state, strict=True):
            hidden, state = layer(hidden, previous, real)
            activations.append(hidden)
            states.append(state)
            hidden = self.dropout(hidden)
        cache = LSTMCache(torch.stack(states), cache.columns_seen + columns) if use_cache else None
        return BaseModelOutputWithPast(hidden, cache, tuple(activations) if all_states else None)


class LSTMForCausalLM(LSTMPreTrainedModel, GenerationMixin):
    """Predicts each next token."""

    def __init__(self, config: LSTMConfig) -> None:
        super().__init__(config)
        self.model = LSTMModel(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self.register_load_state_dict_pre_hook(_rename_format_1_weights)
        self.post_init()
        self.generation_config.update(do_sample=True, top_k=0)  # the library's top-k of 50 would truncate

    @can_return_tuple  # type: ignore[untyped-decorator]
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        cache: Any = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        use_cache = use_cache if labels is None else bool(use_cache)
        body = self.model(input_ids, attention_mask, cache, use_cache, inputs_embeds, return_dict=True, **kwargs)
        logits, loss = self._predict(body.last_hidden_state, labels, kwargs.get("num_items_in_batch"))
        return CausalLMOutputWithPast(loss, logits, body.cache, body.hidden_states)

    def _predict(self, hidden: Tensor, labels: Tensor | None, count: Tensor | int | None) -> tuple[Any, Any]:
        """The logits and the loss. On a CPU, rows go in groups whose logits stay in the processor's cache."""
        if labels is None:
            return self.lm_head(hidden), None
        count = (labels[:, 1:] != _NO_LABEL).sum() if count is None else count
        size = self.config.vocab_size
        rows = max(_CPU_LOGITS_PER_GROUP // (hidden.shape[1] * size), 1) if hidden.is_cpu else len(hidden)
        logits, losses = [], []
        for group, targets in zip(hidden.split(rows), labels.split(rows), strict=True):
            logits.append(self.lm_head(group))
            losses.append(self.loss_function(logits[-1], targets, size, num_items_in_batch=count))
        return torch.cat(logits), sum(losses)


class LSTMForSequenceClassification(LSTMPreTrainedModel):
    """Labels or scores a whole row, from the mean of its tokens' states."""

    def __init__(self, config: LSTMConfig) -> None:
        super().__init__(config)
        self.model = LSTMModel(config)
        self.score = nn.Linear(config.hidden_size, config.num_labels or 0)
        self.accepts_loss_kwargs = False  # the loss is a mean over rows, so the Trainer scales it when accumulating
        self.post_init()

    @can_return_tuple  # type: ignore[untyped-decorator]
    def forward(
        self, input_ids: Tensor | None = None, attention_mask: Tensor | None = None, labels: Any = None, **kwargs: Any
    ) -> SequenceClassifierOutput:
        body = self.model(input_ids, attention_mask, **kwargs | {"use_cache": False, "return_dict": True})
        hidden = body.last_hidden_state
        real = torch.ones_like(hidden[:, :, :1]) if attention_mask is None else attention_mask[:, :, None]
        logits = self.score((hidden * real).sum(1) / real.sum(1).clamp(min=1))
        loss = None if labels is None else self.loss_function(labels=labels, pooled_logits=logits, config=self.config)
        return SequenceClassifierOutput(loss, logits, body.hidden_states)


def _rename_format_1_weights(_: nn.Module, weights: dict[str, Tensor], prefix: str, *__: Any) -> None:
    """Checkpoints of format 1 name the body's weights without `model.`."""
    for name in [name.removeprefix(prefix) for name in weights if name.startswith(prefix)]:
        if not name.startswith(("model.", "lm_head.")):
            weights[f"{prefix}model.{name}"] = weights.pop(prefix + name)


def _real_tokens(attention_mask: Tensor | None, columns: int, use_cache: bool) -> Tensor | None:
    """Which of the last columns are not padding, or None if the layers may ignore the padding."""
    if attention_mask is None:
        return None
    real = attention_mask[:, -columns:].bool()  # while decoding, the mask covers the past too
    if torch.compiler.is_exporting() or torch.onnx.is_in_onnx_export():
        return real
    # Padding on the right matters only to the state that is handed on.
    matters = ~real if use_cache else real[:, 1:] & ~real[:, :-1]
    return real if matters.any() else None


# The recurrence on a GPU


def _prefers_torch_lstm(inputs: Tensor) -> bool:
    return not inputs.is_cpu


def _run_torch_lstm(
    inputs: Tensor, weight: Tensor, bias: Tensor, state: Tensor, real: Tensor | None
) -> tuple[Tensor, Tensor]:
    """`LSTMLayer.step_by_step` by `nn.LSTM`, which runs cuDNN."""
    size = weight.shape[1]
    # Torch has the candidate before the output gate. The inputs are the gates' own, so they need only that order.
    enter, keep, show, candidate = torch.arange(4 * size, device=inputs.device).chunk(4)
    order = torch.cat([enter, keep, candidate, show])
    weights = {
        "weight_ih_l0": torch.eye(4 * size, dtype=inputs.dtype, device=inputs.device)[order],
        "weight_hh_l0": weight[order],
        "bias_ih_l0": bias[order],
        "bias_hh_l0": torch.zeros_like(bias),
    }
    lstm = nn.LSTM(4 * size, size, batch_first=True, device="meta")
    start = state[:1].contiguous(), state[1:].contiguous()
    if real is None:
        outputs, last = torch.func.functional_call(lstm, weights, (inputs, start))
        return outputs, torch.cat(last).detach()

    # nn.LSTM can skip padding only at the end of a row, so the real tokens move to the front.
    lengths = real.sum(1)
    real_first = (~real).to(torch.uint8).argsort(dim=1, stable=True)
    packed = nn.utils.rnn.pack_padded_sequence(
        inputs.take_along_dim(real_first[:, :, None], dim=1),
        lengths.clamp(min=1).cpu(),
        batch_first=True,
        enforce_sorted=False,
    )
    packed, last = torch.func.functional_call(lstm, weights, (packed, start))
    outputs, _ = nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)
    # Each column gets the output after as many tokens as are real up to there.
    outputs = torch.cat([state[0, :, None], outputs], dim=1).take_along_dim(real.cumsum(1)[:, :, None], dim=1)
    return outputs, torch.where(lengths[:, None] > 0, torch.cat(last).detach(), state)


# The recurrence on a CPU


class _Recurrence(torch.autograd.Function):
    """`LSTMLayer.step_by_step` for a CPU, in place and with its backward pass written out.

    `nn.LSTM` is slower there, because it insists on its own input product, which for one-hot input is only a lookup.
    """

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, state: Tensor, real: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        rows, time, _ = inputs.shape
        size = weight.shape[1]
        gates = inputs.new_empty(time, 4, rows, size)
        outputs, cells, squashed = inputs.new_empty(3, time + 1, rows, size)
        outputs[0], cells[0] = state
        by_gate = weight.view(4, size, size).mT
        given = inputs.unflatten(2, (4, size)).permute(1, 2, 0, 3)  # (time, 4, rows, size)
        bias = bias.view(4, 1, size)
        real = None if real is None else real.T[:, :, None]
        for step in range(time):
            gate = torch.add(given[step], bias, out=gates[step]).baddbmm_(outputs[step].expand(4, -1, -1), by_gate)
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
        return outputs[1:].transpose(0, 1).clone(memory_format=torch.contiguous_format), last

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        """Each `by_x` is the gradient of the loss by x."""
        weight, gates, outputs, cells, all_squashed, real = ctx.saved_tensors
        time, _, rows, size = gates.shape
        by_input = gates.new_empty(rows, time, 4 * size)
        by_gate = gates.new_empty(4, rows, size)
        by_output, by_cell = gates.new_zeros(2, rows, size)
        for step in reversed(range(time)):
            enter, keep, show, candidate = gates[step].unbind()
            squashed = all_squashed[step]
            by_output = by_output + gradients[0][:, step]
            total = torch.ops.aten.tanh_backward(by_output * show, squashed).add_(by_cell)
            torch.mul(total, candidate, out=by_gate[0])
            torch.mul(total, cells[step], out=by_gate[1])
            torch.mul(by_output, squashed, out=by_gate[2])
            before = by_input[:, step].view(rows, 4, size).transpose(0, 1)
            torch.ops.aten.sigmoid_backward(by_gate[:3], gates[step, :3], grad_input=before[:3])
            torch.ops.aten.tanh_backward(total * enter, candidate, grad_input=before[3])
            if real is None:
                by_output, by_cell = by_input[:, step] @ weight, total.mul_(keep)
            else:
                by_output = torch.where(real[step], by_input[:, step].masked_fill_(~real[step], 0) @ weight, by_output)
                by_cell = torch.where(real[step], total.mul_(keep), by_cell)
        by_weight = by_input.flatten(0, 1).T @ outputs[:-1].transpose(0, 1).flatten(0, 1)
        return by_input, by_weight, by_input.sum((0, 1)), None, None
