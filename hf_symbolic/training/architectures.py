"""The model and tokenizer that a recipe names."""

from typing import Any

from huggingface_hub.errors import StrictDataclassError
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from ..auto import register
from ..checkpoint import identity, load_checkpoint, pair
from ..encodings import DEFAULT_ENCODING
from ..errors import UserError
from ..inference import context_limit
from ..models.lstm import LSTMConfig
from ..models.transformer_xl import TransformerXLConfig
from ..recipe import Recipe, is_saved_model
from ..tokenizer import MelodyTokenizer

_OURS = {"transformer-xl": TransformerXLConfig.model_type, "lstm": LSTMConfig.model_type}
_SMALL = {
    "hidden_size": 64,
    "intermediate_size": 256,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "head_dim": 16,
}


def is_architecture(name: str) -> bool:
    """A saved run that is named like an architecture wins, as a path does everywhere."""
    return not is_saved_model(name) and (name in _OURS or name in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)


def build(recipe: Recipe) -> tuple[PreTrainedModel, MelodyTokenizer]:
    """A new model, or a saved one to fine-tune with its own tokenizer."""
    register()
    wanted = {name: getattr(recipe, name) for name in ("encoding", "pitch", "resolution", "positions")}
    wanted["meter"] = None if recipe.meter_tokens else recipe.meter
    wanted = {name: value for name, value in wanted.items() if value is not None}
    if is_architecture(recipe.model):
        tokenizer = MelodyTokenizer(wanted.pop("encoding", DEFAULT_ENCODING), **wanted)
        model = _new_model(recipe, tokenizer)
    elif is_saved_model(recipe.model):
        model, tokenizer = load_checkpoint(recipe.model, "cpu")
        _check_fine_tuning(recipe, wanted, identity(tokenizer))
    else:
        choices = "transformer-xl, lstm, a causal architecture such as gpt2 or llama, or a saved run"
        raise UserError(f"unknown model {recipe.model!r}: choose {choices}")
    if (context_limit(model) or recipe.max_length) < recipe.max_length:
        raise UserError(f"the model takes {context_limit(model)} tokens at most, so max_length must not be more")
    pair(model, tokenizer)
    return model, tokenizer


def _new_model(recipe: Recipe, tokenizer: MelodyTokenizer) -> PreTrainedModel:
    model_type = _OURS.get(recipe.model, recipe.model)
    defaults = AutoConfig.for_model(model_type)
    # A config accepts any name, so a misspelt one would be ignored.
    for name in recipe.model_config:
        if not hasattr(defaults, name):
            raise UserError(f"the config of {recipe.model} has no setting {name!r}")
    settings = {} if recipe.model in _OURS else _SMALL | {"max_position_embeddings": recipe.max_length}
    settings = {name: value for name, value in settings.items() if _is_settable(defaults, name)} | recipe.model_config
    settings |= {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    try:
        config = AutoConfig.for_model(model_type, **settings | {"vocab_size": len(tokenizer)})
        model: PreTrainedModel = AutoModelForCausalLM.from_config(config)
    except (StrictDataclassError, ValueError, TypeError, RuntimeError, ZeroDivisionError) as error:
        raise UserError(f"cannot build {recipe.model} with these settings: {error}") from error
    return model


def _is_settable(config: Any, name: str) -> bool:
    return hasattr(config, name) and not isinstance(getattr(type(config), name, None), property)


def _check_fine_tuning(recipe: Recipe, wanted: dict[str, Any], saved: dict[str, Any]) -> None:
    for name, value in wanted.items():
        if saved[name] != value:
            raise UserError(f"{recipe.model} was trained with {name} {saved[name]}, so it cannot go on with {value}")
    if recipe.model_config:
        raise UserError(f"{recipe.model} is already built, so model_config cannot change it")
