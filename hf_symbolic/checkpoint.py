"""Loading a model with its tokenizer, and making sure that the two belong together."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, PreTrainedModel
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from .auto import register
from .errors import UserError, check_format_version
from .tokenizer import MelodyTokenizer

FORMAT_VERSION = 1
_IDENTITY = ("encoding", "pitch", "resolution", "positions", "meter")


def load_checkpoint(
    name: str | os.PathLike[str], device: str | torch.device | None = None, trust_remote_code: bool = False, **hub: Any
) -> tuple[PreTrainedModel, MelodyTokenizer]:
    """The model and tokenizer of a run folder or Hub id, on a GPU if there is one.

    Only safetensors weights are read, and no code of the checkpoint's runs unless it is trusted.
    Other arguments, such as `revision` and `token`, go to `from_pretrained`.
    """
    register()
    name = os.fspath(name)
    if Path(name).exists() and not Path(name, "config.json").is_file():
        raise UserError(f"{name} holds no saved model; if it is an unfinished run, train again with --resume")
    if not Path(name).exists() and (name.count("/") != 1 or Path(name).parent.exists()):
        raise UserError(f"{name}: no such run folder, nor a Hub id such as owner/model")
    try:
        if "encoding" not in get_tokenizer_config(name, **hub):
            raise UserError(f"{name}: no such run folder or Hub model with a melody tokenizer")
        tokenizer = MelodyTokenizer.from_pretrained(name, **hub)
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            name, use_safetensors=True, trust_remote_code=trust_remote_code, output_loading_info=True, **hub
        )
    except UserError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UserError(f"cannot load {name}: {error}") from error
    model, loading = loaded
    check_pairing(model, tokenizer)
    if loading["missing_keys"]:
        raise UserError(f"cannot load {name}: its weights lack {min(loading['missing_keys'])}")
    return model.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu"), tokenizer


def identity(tokenizer: MelodyTokenizer) -> dict[str, Any]:
    return {"encoding": tokenizer.encoding, **vars(tokenizer.settings)}


def pair(model: PreTrainedModel, tokenizer: MelodyTokenizer) -> None:
    """Record in the model's config which vocabulary it speaks."""
    model.config.melody_tokenizer = identity(tokenizer)
    model.config.format_version = FORMAT_VERSION


def check_pairing(model: PreTrainedModel, tokenizer: MelodyTokenizer) -> None:
    check_format_version(getattr(model.config, "format_version", 0), FORMAT_VERSION, "the checkpoint")
    trained_with = getattr(model.config, "melody_tokenizer", None)
    # The stock Trainer leaves no such record, but it saves the tokenizer beside the model.
    beside = Path(model.name_or_path or "", "tokenizer_config.json")
    if trained_with is None and model.name_or_path and beside.is_file():
        saved = json.loads(beside.read_bytes())
        trained_with = {name: saved.get(name) for name in _IDENTITY}
    for name, value in identity(tokenizer).items():
        if trained_with and trained_with[name] != value:
            raise UserError(f"the model was trained with {name} {trained_with[name]}, but the tokenizer has {value}")
    if model.config.vocab_size != len(tokenizer):
        raise UserError(f"the model has {model.config.vocab_size} tokens, but the tokenizer has {len(tokenizer)}")
