"""A new model and tokenizer, as a recipe describes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from ..encodings import DEFAULT_ENCODING
from ..errors import UserError
from ..models.auto import register
from ..models.backend import Decoder, context_limit
from ..models.inference import TorchBackend, evaluating, is_causal
from ..models.lstm import LSTMConfig
from ..models.pairing import pair
from ..models.transformer_xl import TransformerXLConfig
from ..tokenizer import MelodyTokenizer
from .recipe import NEW_MODEL, Recipe

_OURS = {"transformer-xl": TransformerXLConfig.model_type, "lstm": LSTMConfig.model_type}
_SMALL = {
    "hidden_size": 64,
    "intermediate_size": 256,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "head_dim": 16,
}
# Some architectures have sizes under other names, which stay at those of a model with billions of parameters.
_MAX_UNASKED_PARAMETERS = 50_000_000
_SIZES = {"hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "embedding_size"}


def build(recipe: Recipe, chords: bool = False, styles: Sequence[str] = ()) -> tuple[PreTrainedModel, MelodyTokenizer]:
    """An untrained model, and its tokenizer, which has chord tokens and style tokens if they are asked for."""
    register()
    name = recipe.model or NEW_MODEL
    if name not in _OURS and name not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        choices = "base, a saved run, transformer-xl, lstm, or a causal architecture such as gpt2 or llama"
        raise UserError(f"unknown model {name!r}: choose {choices}")
    if recipe.lora:
        raise UserError("lora adapts a trained model: give base, a run folder or a Hub id as the model")
    tokenizer = new_tokenizer(recipe, chords, styles)
    model = _new_model(name, recipe, tokenizer)
    if name not in _OURS:
        check_works(model, name, recipe.max_length)
    pair(model, tokenizer)
    return model, tokenizer


def new_tokenizer(recipe: Recipe, chords: bool, styles: Sequence[str]) -> MelodyTokenizer:
    settings: dict[str, Any] = {"encoding": DEFAULT_ENCODING} | recipe.tokenizer_settings
    return MelodyTokenizer(**settings, chords=chords, styles=styles, default_style=default_style(styles))


def default_style(styles: Sequence[str]) -> str | None:
    """The style of a melody that names none. Among several, the model is left to predict it."""
    return styles[0] if len(styles) == 1 else None


def special_ids(tokenizer: MelodyTokenizer) -> dict[str, int]:
    return {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}


def _new_model(architecture: str, recipe: Recipe, tokenizer: MelodyTokenizer) -> PreTrainedModel:
    model_type = _OURS.get(architecture, architecture)
    defaults = AutoConfig.for_model(model_type)
    # A config accepts any name, so a misspelt one would be ignored.
    for name, value in recipe.model_config.items():
        if not hasattr(defaults, name):
            raise UserError(f"the config of {architecture} has no setting {name!r}")
        if name in _SIZES and isinstance(value, int) and value < 1:
            raise UserError(f"{name} must be at least 1, not {value}")
    stock = _SMALL | {"max_position_embeddings": recipe.max_length, "is_decoder": True}
    settings = {} if architecture in _OURS else stock
    settings = {name: value for name, value in settings.items() if _is_settable(defaults, name)} | recipe.model_config
    try:
        config = AutoConfig.for_model(model_type, **settings | special_ids(tokenizer) | {"vocab_size": len(tokenizer)})
        if tokenizer.settings.chords and isinstance(config, TransformerXLConfig):
            config.dropout = max(config.dropout, recipe.chord_dropout)
        if not recipe.model_config:
            _check_small(config)
        model: PreTrainedModel = AutoModelForCausalLM.from_config(config)
    except Exception as error:  # each architecture raises its own kinds
        raise UserError(f"cannot build {architecture} with these settings: {error}") from error
    return model


def _check_small(config: Any) -> None:
    with torch.random.fork_rng([]), torch.device("meta"):
        parameters = AutoModelForCausalLM.from_config(config).num_parameters()
    if parameters > _MAX_UNASKED_PARAMETERS:
        raise UserError(f"it would have {parameters:,} parameters, so give its sizes in model_config")


def check_works(model: PreTrainedModel, name: str, max_length: int) -> None:
    """Try a stock model at all that a run will ask of it, before any time is spent on it."""
    try:
        with torch.random.fork_rng([]):
            fault = _fault(model, min(max_length, context_limit(model) or max_length))
    except Exception as error:  # each architecture raises its own kinds
        fault = f"it fails on a window of {max_length} tokens or in sampling ({error})"
    if fault:
        raise UserError(f"{name} cannot be used as a melody model: {fault}")


def _fault(model: PreTrainedModel, length: int) -> str | None:
    if not is_causal(model):
        return "it sees the tokens that it should predict"
    ids = torch.arange(length)[None] % 100
    with evaluating(model):
        output = model(input_ids=ids, attention_mask=torch.ones_like(ids), labels=ids)
        if not torch.isclose(output.loss, F.cross_entropy(output.logits[0, :-1], ids[0, 1:]), rtol=1e-6, atol=1e-5):
            return "its loss is not that of predicting each next token"
        decoder = Decoder(TorchBackend(model), context_limit(model))
        for known in range(1, min(length, 4) + 1):
            if not np.allclose(decoder.next_logits(ids[:, :known].tolist()), output.logits[:, known - 1], atol=1e-4):
                return "it predicts otherwise when it is given a token at a time"
    return None


def _is_settable(config: Any, name: str) -> bool:
    return hasattr(config, name) and not isinstance(getattr(type(config), name, None), property)
