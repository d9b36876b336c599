"""Opening a checkpoint and running its model. Torch is imported only where it is needed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ..assets import READY_MODELS, ready_name
from ..codec import MelodyCodec
from ..errors import UserError
from ..files import read_json
from .backend import Backend, Model
from .graph import GRAPH_FILE, NO_FILE, WEIGHTS_FILE, Graph, is_exported
from .pairing import check_pairing

_NOT_SET = dict.fromkeys(("max_new_tokens", "temperature", "top_k", "top_p", "min_p"))


class ExportedModel:
    """A model that ONNX Runtime runs from its folder. `sample`, the edits and the scores take it as any other."""

    def __init__(self, folder: Path) -> None:
        self.name_or_path, self.config = str(folder), SimpleNamespace(**read_json(folder / "config.json"))
        saved = {} if is_exported(folder) else load_file(folder / WEIGHTS_FILE)
        weights = {name: each.astype(np.float32, copy=False) for name, each in saved.items()}
        source = (folder / GRAPH_FILE).read_bytes()
        if not weights and NO_FILE.encode() in source:
            raise UserError(f"cannot load {folder}: it has no {WEIGHTS_FILE}")
        self.graph = Graph(source, weights)
        if not self.graph.suits(self.config):
            raise UserError(f"{folder / 'config.json'} has been changed since {GRAPH_FILE} was made")
        self.generation_config = SimpleNamespace(**_NOT_SET | read_json(folder / "generation_config.json"))


def load_checkpoint(
    name: str | os.PathLike[str], device: Any = None, trust_remote_code: bool = False, **hub: Any
) -> tuple[Any, Any]:
    """The model and tokenizer of a run folder, a PEFT adapter or a Hub id, on a GPU if there is one.

    "base" and "listener" are the ready models in the package, unless there is a path of that name.
    Only safetensors weights are read, and no code of the checkpoint's runs unless it is trusted.
    Other arguments, such as `revision` and `token`, go to `from_pretrained`.

    A folder that `hf-symbolic export` made opens without torch or transformers, and runs on a CPU.
    """
    if not is_exported(name):
        from .loading import load_torch_model

        return load_torch_model(name, device, trust_remote_code, **hub)
    if hub or str(device or "cpu") != "cpu":
        raise UserError(f"{name} is exported, so it runs as it is and on a CPU")
    return _open_graph(Path(name))


def load_for_commands(name: str, is_small_job: bool = True) -> tuple[Model, MelodyCodec]:
    """As `load_checkpoint`, but without torch if the checkpoint has a graph, unless a GPU could repay its start."""
    folder = READY_MODELS[ready] if (ready := ready_name(name)) else Path(name)
    if (folder / GRAPH_FILE).is_file() and (is_small_job or not _has_gpu()):
        with suppress(UserError):  # torch may still open it, and otherwise says what is wrong
            return _open_graph(folder)
    return load_checkpoint(name)


@contextmanager
def running(model: Model) -> Iterator[Backend]:
    """The back end for a model as it is now."""
    if isinstance(model, ExportedModel):
        yield model.graph
        return
    from .choosing import backend_for
    from .inference import evaluating

    backend = backend_for(model)
    with evaluating(model):
        yield backend


def _open_graph(folder: Path) -> tuple[ExportedModel, MelodyCodec]:
    try:
        codec, model = MelodyCodec.from_folder(folder), ExportedModel(folder)
    except UserError:
        raise
    except Exception as error:  # the libraries raise many kinds on damaged files
        raise UserError(f"cannot load {folder}: {error}") from error
    check_pairing(model, codec)
    return model, codec


def _has_gpu() -> bool:
    with suppress(metadata.PackageNotFoundError):
        if not metadata.version("torch").endswith("+cpu"):
            import torch

            return torch.accelerator.is_available()
    return False
