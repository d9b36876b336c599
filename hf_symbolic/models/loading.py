"""Loading and saving a torch model with its tokenizer."""

import hashlib
import os
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, GenerationConfig, PreTrainedModel
from transformers.utils.hub import cached_file

from ..assets import READY_MODELS, ready_name
from ..errors import UserError, check_format_version
from ..files import read_json
from ..tokenizer import MelodyTokenizer
from .auto import register
from .graph import is_exported
from .inference import is_causal
from .pairing import FORMAT_VERSION, check_pairing, pair

ADAPTER_CONFIG = "adapter_config.json"
# The config of an adapter's model. Were it named config.json, transformers would look for whole weights beside it.
ADAPTED_CONFIG = "adapted_config.json"
_TOKENIZER_CONFIG, _GENERATION_CONFIG = "tokenizer_config.json", "generation_config.json"
_SETTINGS_FILES = (ADAPTER_CONFIG, ADAPTED_CONFIG, _TOKENIZER_CONFIG, "config.json", _GENERATION_CONFIG)
_LOCATING = {"revision", "token", "cache_dir", "subfolder", "local_files_only", "force_download", "proxies"}
_Loaded = tuple[PreTrainedModel, MelodyTokenizer | None]


def load_torch_model(
    name: str | os.PathLike[str], device: str | torch.device | None = None, trust_remote_code: bool = False, **hub: Any
) -> tuple[PreTrainedModel, MelodyTokenizer]:
    """`load_checkpoint`, for anything but an exported folder."""
    model, tokenizer = _load(name, hub | {"trust_remote_code": trust_remote_code}, may_be_text=False)
    assert tokenizer is not None
    try:
        return model.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu"), tokenizer
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"cannot use the device {device}: {error}") from error


def load_for_training(name: str | os.PathLike[str], **options: Any) -> _Loaded:
    """As `load_torch_model`, on the CPU and in full precision. It also opens a text model, whose tokenizer is None."""
    return _load(name, {"dtype": torch.float32, "trust_remote_code": False} | options, may_be_text=True)


def _load(name: str | os.PathLike[str], options: dict[str, Any], may_be_text: bool) -> _Loaded:
    register()
    if ready := ready_name(name):
        name, options = READY_MODELS[ready], {"dtype": torch.float32} | options  # they are stored in 16 bits
    name = os.fspath(name)
    if not Path(name).exists() and (name.count("/") != 1 or Path(name).parent.exists()):
        raise UserError(f"{name}: no such run folder, nor a Hub id such as owner/model, nor base or listener")
    where = {key: options[key] for key in _LOCATING & options.keys()}
    try:
        settings = _read_settings(name, where) if not Path(name).is_file() else {}
        if is_exported(name):
            raise UserError(f"{name} is exported, and can only generate and score: give the run that it came from")
        if not settings.keys() & {"config.json", ADAPTER_CONFIG}:
            if Path(name).exists():
                raise UserError(f"{name} holds no saved model; if it is an unfinished run, train again with --resume")
            raise UserError(f"{name}: no such run folder or Hub model")
        has_tokenizer = "encoding" in settings.get(_TOKENIZER_CONFIG, {})
        tokenizer = MelodyTokenizer.from_pretrained(name, **where) if has_tokenizer else None
        if ADAPTER_CONFIG in settings:
            model, tokenizer = _load_adapted(name, settings, tokenizer, options, where)
        elif tokenizer is not None or may_be_text:
            model = _load_whole(name, options)
    except UserError:
        raise
    except Exception as error:  # the libraries raise many kinds on damaged files
        raise UserError(f"cannot load {name}: {error}") from error
    if tokenizer is not None:
        check_pairing(model, tokenizer)
    elif not may_be_text:
        raise UserError(f"{name} has no melody tokenizer; a text model learns melodies with `train --model`")
    return model, tokenizer


def _load_whole(name: str, options: dict[str, Any]) -> PreTrainedModel:
    loaded: Any = AutoModelForCausalLM.from_pretrained(name, use_safetensors=True, output_loading_info=True, **options)
    model: PreTrainedModel = loaded[0]
    check_format_version(getattr(model.config, "format_version", 0), FORMAT_VERSION, "the checkpoint")
    if missing := loaded[1]["missing_keys"]:
        raise UserError(f"cannot load {name}: its weights lack {min(missing)}")
    if not is_causal(model):
        raise UserError(f"{name} sees the tokens that it should predict, so its scores and samples mean nothing")
    return model


def _load_adapted(
    name: str, settings: dict[str, Any], own: MelodyTokenizer | None, options: dict[str, Any], where: dict[str, Any]
) -> _Loaded:
    """A PEFT adapter, merged into the checkpoint that it names. Its `own` tokenizer may have more tokens."""
    from peft import PeftModel

    cached_file(name, "adapter_model.safetensors", **where)  # without it, PEFT would unpickle other weights
    base = str(settings[ADAPTER_CONFIG]["base_model_name_or_path"])
    for_base = {key: value for key, value in options.items() if key not in where}
    model, tokenizer = _load(READY_MODELS.get(base, base), for_base, may_be_text=True)
    config = settings.get(ADAPTED_CONFIG, {})
    if "base_fingerprint" in config and config.pop("base_fingerprint") != fingerprint(model):
        raise UserError(f"{base} has changed since {name} was trained on it: use the run, which has the merged model")
    if own is not None:
        tokenizer = own
        model.resize_token_embeddings(len(own), mean_resizing=False)
        pair(model, own)
    model.config.update({key: value for key, value in config.items() if key not in for_base})
    if _GENERATION_CONFIG in settings:
        model.generation_config = GenerationConfig.from_dict(settings[_GENERATION_CONFIG])
    merged: Any = PeftModel.from_pretrained(model, name, **where).merge_and_unload()
    return merged.requires_grad_(), tokenizer


def fingerprint(model: PreTrainedModel) -> str:
    """A digest of the weights. It is taken of them in bfloat16, so that loading them in that precision keeps it."""
    digest = hashlib.sha256()
    for weights in model.parameters():
        digest.update(weights.detach().cpu().bfloat16().view(torch.int16).numpy().tobytes())
    return digest.hexdigest()[:16]


def _read_settings(name: str, where: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each settings file that the checkpoint has. `from_pretrained` would pass over a damaged one in silence."""
    files = {
        file: cached_file(name, file, _raise_exceptions_for_missing_entries=False, **where) for file in _SETTINGS_FILES
    }
    return {file: read_json(Path(path)) for file, path in files.items() if path}


def save_checkpoint(model: PreTrainedModel, tokenizer: MelodyTokenizer, folder: Path) -> None:
    try:
        pair(model, tokenizer)  # a model that was loaded from an older format is saved in this one
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    except Exception as error:  # on a full disk, each library raises its own kind
        raise UserError(f"cannot save the model in {folder}: {error}") from error
