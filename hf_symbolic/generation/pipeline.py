"""From a checkpoint to melodies in one call."""

import os
from typing import Any

from transformers import Pipeline

from ..formats.inputs import Music
from ..melody import Melody
from ..models.loading import load_torch_model
from .sample import sample


class MelodyPipeline(Pipeline):
    """Called with the settings of `sample`, and perhaps a prompt: a melody, a file or ABC text.

    It gives a list of melodies, or for a list of prompts a list for each.
    """

    _load_tokenizer: Any = True
    tokenizer: Any

    def __call__(self, inputs: Any = None, *args: Any, prompt: Any = None, **settings: Any) -> Any:
        return super().__call__(prompt if inputs is None else inputs, *args, **settings)

    def _sanitize_parameters(self, **settings: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, settings, {}

    def preprocess(self, input_: Music | None, **_: Any) -> dict[str, Any]:
        return {"prompt": input_}

    def _forward(self, input_tensors: dict[str, Any], **settings: Any) -> Any:
        return {"melodies": sample(self.model, self.tokenizer, **input_tensors, **settings)}

    def postprocess(self, model_outputs: Any, **_: Any) -> list[Melody]:
        return list(model_outputs["melodies"])


def pipeline(model: str | os.PathLike[str], **loading: Any) -> MelodyPipeline:
    """A `MelodyPipeline` on a run folder or Hub id. Other arguments go to `load_checkpoint`."""
    tokenizer: Any
    network, tokenizer = load_torch_model(model, **loading)
    return MelodyPipeline(network, tokenizer, device=network.device)
