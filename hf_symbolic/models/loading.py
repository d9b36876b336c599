"""Loading a model with its tokenizer, and making sure that the two belong together."""

import os
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, PreTrainedModel
from transformers.utils.hub import cached_file

from ..assets import READY_MODELS, ready_name
from ..errors import UserError, check_format_version
from ..files import read_json
from ..tokenizer import MelodyTokenizer
from .auto import register
from .inference import is_causal

FORMAT_VERSION = 1
ADAPTER_CONFIG = "adapter_config.json"
_SETTINGS_FILES = (ADAPTER_CONFIG, "tokenizer_config.json", "config.json", "generation_config.json")
_LOCATING = {"revision", "token", "cache_dir", "subfolder", "local_files_only", "force_download", "proxies"}


def load_checkpoint(
    name: str | os.PathLike[str], device: str | torch.device | None = None, trust_remote_code: bool = False, **hub: Any
) -> tuple[PreTrainedModel, MelodyTokenizer]:
    """The model and tokenizer of a run folder, a PEFT adapter or a Hub id, on a GPU if there is one.

    "base" and "listener" are the ready models in the package, unless there is a path of that name.
    Only safetensors weights are read, and no code of the checkpoint's runs unless it is trusted.
    Other arguments, such as `revision` and `token`, go to `from_pretrained`.
    """
    register()
    if ready := ready_name(name):
        name, hub = READY_MODELS[ready], {"dtype": torch.float32} | hub  # they are stored in 16 bits
    name = os.fspath(name)
    if not Path(name).exists() and (name.count("/") != 1 or Path(name).parent.exists()):
        raise UserError(f"{name}: no such run folder, nor a Hub id such as owner/model, nor base or listener")
    try:
        settings = _read_settings(name, hub) if not Path(name).is_file() else {}
        if ADAPTER_CONFIG in settings:
            model, tokenizer = _load_adapted(name, settings[ADAPTER_CONFIG], trust_remote_code, hub)
        else:
            model, tokenizer = _load_whole(name, settings, trust_remote_code, hub)
    except UserError:
        raise
    except Exception as error:  # the libraries raise many kinds on damaged files
        raise UserError(f"cannot load {name}: {error}") from error
    try:
        return model.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu"), tokenizer
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"cannot use the device {device}: {error}") from error


def _load_whole(
    name: str, settings: dict[str, dict[str, Any]], trust_remote_code: bool, hub: dict[str, Any]
) -> tuple[PreTrainedModel, MelodyTokenizer]:
    if Path(name).exists() and "config.json" not in settings:
        raise UserError(f"{name} holds no saved model; if it is an unfinished run, train again with --resume")
    if "encoding" not in settings.get("tokenizer_config.json", {}):
        raise UserError(f"{name}: no such run folder or Hub model with a melody tokenizer")
    tokenizer = MelodyTokenizer.from_pretrained(name, **hub)
    loaded: Any = AutoModelForCausalLM.from_pretrained(
        name, use_safetensors=True, trust_remote_code=trust_remote_code, output_loading_info=True, **hub
    )
    model, loading = loaded
    check_pairing(model, tokenizer)
    if loading["missing_keys"]:
        raise UserError(f"cannot load {name}: its weights lack {min(loading['missing_keys'])}")
    if not is_causal(model):
        raise UserError(f"{name} sees the tokens that it should predict, so its scores and samples mean nothing")
    return model, tokenizer


def _load_adapted(
    name: str, adapter: dict[str, Any], trust_remote_code: bool, hub: dict[str, Any]
) -> tuple[PreTrainedModel, MelodyTokenizer]:
    """A PEFT adapter, merged into the checkpoint that it names."""
    from peft import PeftModel

    where = {key: hub[key] for key in _LOCATING & hub.keys()}
    cached_file(name, "adapter_model.safetensors", **where)  # without it, PEFT would unpickle other weights
    model, tokenizer = load_checkpoint(str(adapter["base_model_name_or_path"]), "cpu", trust_remote_code)
    merged: Any = PeftModel.from_pretrained(model, name, **where).merge_and_unload()
    return merged.requires_grad_(), tokenizer


def _read_settings(name: str, hub: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each settings file that the checkpoint has. `from_pretrained` would pass over a damaged one in silence."""
    where = {key: hub[key] for key in _LOCATING & hub.keys()}
    files = {
        file: cached_file(name, file, _raise_exceptions_for_missing_entries=False, **where) for file in _SETTINGS_FILES
    }
    return {file: read_json(Path(path)) for file, path in files.items() if path}


def save_checkpoint(model: PreTrainedModel, tokenizer: MelodyTokenizer, folder: Path) -> None:
    try:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    except Exception as error:  # on a full disk, each library raises its own kind
        raise UserError(f"cannot save the model in {folder}: {error}") from error


def pair(model: PreTrainedModel, tokenizer: MelodyTokenizer) -> None:
    """Record in the model's config which vocabulary it speaks."""
    model.config.melody_tokenizer = tokenizer.identity
    model.config.format_version = FORMAT_VERSION


def check_pairing(model: PreTrainedModel, tokenizer: MelodyTokenizer) -> None:
    if not hasattr(model, "config") or not isinstance(tokenizer, MelodyTokenizer):
        raise UserError("give a model and then its MelodyTokenizer, as load_checkpoint returns them")
    check_format_version(getattr(model.config, "format_version", 0), FORMAT_VERSION, "the checkpoint")
    trained_with = getattr(model.config, "melody_tokenizer", None)
    # The stock Trainer leaves no such record, but it saves the tokenizer beside the model.
    beside = Path(model.name_or_path or "", "tokenizer_config.json")
    if trained_with is None and model.name_or_path and beside.is_file():
        saved = read_json(beside)
        trained_with = {name: saved.get(name) for name in tokenizer.identity}
    for name, value in tokenizer.identity.items():
        if trained_with and (theirs := trained_with.get(name)) != value:
            raise UserError(f"the model was trained with {name} {theirs}, but the tokenizer has {value}")
    if model.config.vocab_size != len(tokenizer):
        raise UserError(f"the model has {model.config.vocab_size} tokens, but the tokenizer has {len(tokenizer)}")
