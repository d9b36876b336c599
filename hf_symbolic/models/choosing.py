"""Which back end runs a torch model: its graph where that is sure to give the same numbers, and otherwise torch."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from transformers import PreTrainedModel

from . import lstm, transformer_xl
from .backend import Backend
from .exporting import export_step, weights_of
from .graph import GRAPH_FILE, Graph
from .inference import TorchBackend

_PLAIN_TORCH_MODULES = (nn.Dropout, nn.Embedding, nn.Identity, nn.LayerNorm, nn.Linear, nn.ModuleList)
_OUR_FILES = (lstm.__name__, transformer_xl.__name__)


_graphs: WeakKeyDictionary[PreTrainedModel, Graph] = WeakKeyDictionary()
_sources: dict[str, bytes] = {}  # the latest ONNX file that was traced for each tree of modules


def backend_for(model: PreTrainedModel) -> Backend:
    return _graph_of(model) if is_plain(model) else TorchBackend(model)


def save_graph(model: PreTrainedModel, folder: Path) -> None:
    """Beside a checkpoint's weights, so that commands can run it without torch."""
    if is_plain(model):
        (folder / GRAPH_FILE).write_bytes(_graph_of(model).source)


def is_plain(model: PreTrainedModel) -> bool:
    """One of our models, on a CPU in full precision, with no adapter, hook or replaced part."""
    is_ours = type(model) in (transformer_xl.TransformerXLForCausalLM, lstm.LSTMForCausalLM)
    if not is_ours or torch.is_autocast_enabled("cpu"):
        return False
    for module in model.modules():
        is_known = type(module) in _PLAIN_TORCH_MODULES or type(module).__module__ in _OUR_FILES
        if not is_known or module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
            return False
    return all(
        type(each) is nn.Parameter and each.is_cpu and each.dtype == torch.float32 for each in model.parameters()
    )


def _graph_of(model: PreTrainedModel) -> Graph:
    """The weights are compared at every use, since torch keeps no record of a change made through `.data`."""
    weights, last = weights_of(model), _graphs.get(model)
    if not (last and _suits(last, model) and _are_equal(last.weights, weights)):
        _graphs[model] = _with_weights(model, {name: each.copy() for name, each in weights.items()})
    return _graphs[model]


def _with_weights(model: PreTrainedModel, weights: dict[str, NDArray[np.float32]]) -> Graph:
    """The model is traced only if no earlier graph suits it, nor the one that was saved with it."""
    modules, saved = repr(model), Path(model.name_or_path or "", GRAPH_FILE)
    with suppress(Exception):  # there is none, or it is damaged or has other sizes
        source = _sources.get(modules) or saved.read_bytes()
        if _suits(graph := Graph(source, weights, torch.get_num_threads()), model):
            return graph
    source = _sources[modules] = export_step(model, with_weights=False)
    return Graph(source, weights, torch.get_num_threads())


def _suits(graph: Graph, model: PreTrainedModel) -> bool:
    return graph.suits(model.config) and graph.facts["modules"] == repr(model)


def _are_equal(first: Mapping[str, NDArray[np.float32]], second: Mapping[str, NDArray[np.float32]]) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)
