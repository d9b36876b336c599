"""`export`: a folder with a model's cached step as ONNX, its tokenizer, and a page on how to call it."""

from pathlib import Path

import numpy as np
import torch
from transformers import PreTrainedModel

from ..errors import UserError
from ..files import claim, write_whole
from ..models.backend import context_limit
from ..models.exporting import export_step
from ..models.graph import GRAPH_FILE, Graph
from ..models.inference import TorchBackend, evaluating
from ..models.loading import load_torch_model
from ..models.pairing import pair
from ..report.text.cards import render

_PROBE_LENGTHS = (100, 37)
_TOLERANCE = 1e-3


def export_run(run: str, out: Path) -> None:
    with claim(out):
        model, tokenizer = load_torch_model(run, "cpu", dtype=torch.float32)
        source, graph = _checked_export(model, run)
        pair(model, tokenizer)
        vars(model.config).pop("auto_map", None)  # the model's code stays behind
        model.config.to_json_file(out / "config.json")
        model.generation_config.save_pretrained(out)
        tokenizer.save_pretrained(out)
        values = {"graph": graph, "tokenizer": tokenizer, "limit": context_limit(model)}
        write_whole(out / "README.md", render("exported.md", **values))
        write_whole(out / GRAPH_FILE, source)


def _checked_export(model: PreTrainedModel, name: str) -> tuple[bytes, Graph]:
    """Tracing follows one path through a model, so the graph is tried on rows of other shapes."""
    rng, limit = np.random.default_rng(0), context_limit(model)
    rows = [rng.integers(model.config.vocab_size, size=length)[:limit] for length in _PROBE_LENGTHS]
    try:
        source = export_step(model, with_weights=True)
        graph = Graph(source, {})
        with evaluating(model):
            pairs = zip(graph.logits_of(rows), TorchBackend(model).logits_of(rows), strict=True)
    except Exception as error:  # each architecture raises its own kinds
        raise UserError(f"{name} cannot be exported: {str(error)[:200]}") from error
    if not all(np.allclose(ours, theirs, rtol=_TOLERANCE, atol=_TOLERANCE) for ours, theirs in pairs):
        raise UserError(f"{name} cannot be exported: its graph predicts otherwise than it does")
    return source, graph
