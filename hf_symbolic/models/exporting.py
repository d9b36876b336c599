"""Tracing a model's own cached step into an ONNX graph. `graph.py` runs it."""

import copy
import io
import json
import threading
import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedModel

from .backend import context_limit
from .graph import LENGTHS, NEXT, NO_FILE, SLOTS
from .inference import evaluating
from .lstm import LSTMCache, LSTMForCausalLM
from .transformer_xl import COLUMNS_PER_STEP, TransformerXLCache, TransformerXLForCausalLM

_OPSET = 18
_SPARE_SLOTS = 2 * COLUMNS_PER_STEP  # for a step's new tokens, and for those that a sampler takes back
_UNLIMITED = 2**31
_LARGE_CONSTANT_BYTES = 1000
_EXAMPLE_ROWS, _EXAMPLE_COLUMNS, _EXAMPLE_SLOTS = 2, 3, 7
_tracing = threading.Lock()  # the exporter keeps its state in globals


class _Step(nn.Module):
    """`forward` takes ids, their mask and each tensor of the state. It returns the logits and the next state."""

    columns_per_step = COLUMNS_PER_STEP
    reach = 0  # how many of the latest tokens a transformer sees
    settings: tuple[str, ...] = ()  # those of the config that the weights' shapes do not tell

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def example_state(self) -> dict[str, Tensor]:
        raise NotImplementedError


def _example_rings(shapes: list[tuple[int, int]]) -> dict[str, Tensor]:
    """The state of a transformer, given the heads and the head size of each layer."""
    return {LENGTHS: torch.zeros(_EXAMPLE_ROWS, dtype=torch.long)} | {
        f"{half}_{layer}": torch.zeros(_EXAMPLE_ROWS, heads, _EXAMPLE_SLOTS, size)
        for half in ("keys", "values")
        for layer, (heads, size) in enumerate(shapes)
    }


class _TransformerXLStep(_Step):
    settings = ("segment_length", "memory_length", "pre_norm")

    def __init__(self, network: Any) -> None:
        super().__init__(network)
        self.reach = network.config.segment_length + network.config.memory_length

    def example_state(self) -> dict[str, Tensor]:
        return _example_rings([layer.content_bias.shape for layer in self.network.model.layers])

    def forward(self, ids: Tensor, mask: Tensor, lengths: Tensor, *rings: Tensor) -> tuple[Tensor, ...]:
        body, half, copies = self.network.model, len(rings) // 2, [ring.clone() for ring in rings]
        embeds = body.embedding(ids)
        cache = TransformerXLCache(lengths, copies[:half], copies[half:], body.position_keys(embeds))
        return self.network.lm_head(body.step(embeds, mask.bool(), cache)[-1]), cache.lengths, *copies


class _LSTMStep(_Step):
    columns_per_step = 1

    def example_state(self) -> dict[str, Tensor]:
        config = self.network.config
        return {"state": torch.zeros(_EXAMPLE_ROWS, config.num_hidden_layers, 2, config.hidden_size)}

    def forward(self, ids: Tensor, mask: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        output = self.network(ids, mask, LSTMCache(state.permute(1, 2, 0, 3)), use_cache=True)
        return output.logits, output.cache.state.permute(2, 0, 1, 3)


class _StockStep(_Step):
    """For a transformer that takes positions and a whole mask. Its slots never come round again."""

    def __init__(self, network: Any) -> None:
        super().__init__(copy.deepcopy(network))
        self.network.set_attn_implementation("eager")
        self.reach = context_limit(network) or _UNLIMITED
        if (getattr(network.config, "sliding_window", None) or self.reach) < self.reach:
            raise ValueError("it attends through a sliding window")

    def example_state(self) -> dict[str, Tensor]:
        cache = self.network(torch.zeros(1, 1, dtype=torch.long), use_cache=True).cache
        return _example_rings([(layer.keys.shape[1], layer.keys.shape[3]) for layer in cache.layers])

    def forward(self, ids: Tensor, mask: Tensor, lengths: Tensor, *rings: Tensor) -> tuple[Tensor, ...]:
        counts = mask.cumsum(1)
        slots = lengths[:, None] + torch.where(mask.bool(), counts - 1, counts[:, -1:])
        is_later = torch.arange(rings[0].shape[2]) > slots[:, None, :, None]
        cache = _SlotCache([ring.clone() for ring in rings], slots)
        hidden = torch.where(is_later, torch.finfo(torch.float32).min, 0.0)
        output = self.network(input_ids=ids, attention_mask=hidden, position_ids=slots * mask, cache=cache)
        return output.logits, lengths + counts[:, -1], *cache.rings


class _SlotCache(DynamicCache):
    """Writes each new key and value to a given slot of its row."""

    def __init__(self, rings: list[Tensor], slots: Tensor) -> None:
        super().__init__()
        self.rings, (rows, heads) = rings, rings[0].shape[:2]
        self.places = torch.arange(rows)[:, None, None], torch.arange(heads)[:, None], slots[:, None]

    def update(self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any) -> Any:
        keys, values = self.rings[layer_idx :: len(self.rings) // 2]
        return keys.index_put_(self.places, key_states), values.index_put_(self.places, value_states)


def weights_of(model: PreTrainedModel) -> dict[str, NDArray[np.float32]]:
    """Views, by the names that a checkpoint gives them."""
    return {name: weights.detach().numpy() for name, weights in model.named_parameters()}


def export_step(model: PreTrainedModel, with_weights: bool) -> bytes:
    """The ONNX file, for a model on a CPU in full precision.

    Without its weights, the graph only names them, and serves any model of the same sizes.
    """
    import onnx  # which takes a while

    ours: dict[type, type[_Step]] = {TransformerXLForCausalLM: _TransformerXLStep, LSTMForCausalLM: _LSTMStep}
    with _tracing, evaluating(model), torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        step = ours.get(type(model), _StockStep)(model).eval()
        graph = onnx.load_from_string(_trace(step, with_weights))
    _share_constants(graph.graph)
    if not with_weights:
        _name_weights(graph.graph, {name: each.shape for name, each in model.named_parameters()})
    facts = {
        "columns_per_step": step.columns_per_step,
        "reach": step.reach,
        "most_slots": step.reach and step.reach + _SPARE_SLOTS,
        "vocabulary": model.config.vocab_size,
        "config": {name: getattr(model.config, name) for name in ("model_type", *step.settings)},
        "modules": repr(model),
    }
    onnx.helper.set_model_props(graph, {name: json.dumps(value) for name, value in facts.items()})
    return bytes(graph.SerializeToString())


def _trace(step: _Step, with_weights: bool) -> bytes:
    """Tracing takes half a second, where the exporter that is built on `torch.export` takes seven."""
    state, columns = step.example_state(), min(step.columns_per_step, _EXAMPLE_COLUMNS)
    ids = torch.ones(_EXAMPLE_ROWS, columns, dtype=torch.long)
    axes = {name: {0: "rows"} for name in ("input_ids", "attention_mask", "logits", *state)}
    for name in ("input_ids", "attention_mask", "logits") if columns > 1 else ():
        axes[name][1] = "time"
    for name in filter(lambda name: name.startswith(("keys", "values")), state):
        axes[name][2] = SLOTS
    file: Any = io.BytesIO()
    torch.onnx.export(
        step,
        (ids, ids.clone(), *state.values()),
        file,
        input_names=["input_ids", "attention_mask", *state],
        output_names=["logits", *(NEXT + name for name in state)],
        dynamic_axes=axes | {NEXT + name: axes[name] for name in state},
        opset_version=_OPSET,
        dynamo=False,
        export_params=with_weights,
        do_constant_folding=False,
    )
    return bytes(file.getvalue())


def _share_constants(graph: Any) -> None:
    """The exporter writes a constant out again for each use, and each layer uses the table of sinusoids."""
    first_outputs: dict[bytes, str] = {}
    for node in (node for node in graph.node if node.op_type == "Constant" and node.ByteSize() > _LARGE_CONSTANT_BYTES):
        if (first := first_outputs.setdefault(node.attribute[0].SerializeToString(), node.output[0])) != node.output[0]:
            node.op_type, node.input[:] = "Identity", [first]
            del node.attribute[:]


def _name_weights(graph: Any, shapes: dict[str, torch.Size]) -> None:
    """Turn the weights from inputs into constants whose values are given on loading."""
    from onnx import TensorProto

    for given in [each for each in graph.input if each.name.startswith("network.")]:
        graph.input.remove(given)
    for node in graph.node:
        node.input[:] = [name.removeprefix("network.") for name in node.input]
    for name, shape in shapes.items():
        tensor = graph.initializer.add(name=name, dims=shape, data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=NO_FILE)
