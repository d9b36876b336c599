"""The model and tokenizer that a recipe names."""

from typing import Any

import torch
from torch.nn import functional as F
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from ..encodings import DEFAULT_ENCODING
from ..errors import UserError
from ..models.auto import register
from ..models.inference import Decoder, context_limit, evaluating, is_causal
from ..models.loading import load_checkpoint, pair
from ..models.lstm import LSTMConfig
from ..models.transformer_xl import TransformerXLConfig
from ..tokenizer import MelodyTokenizer
from .recipe import Recipe, is_saved_model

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


def is_architecture(name: str) -> bool:
    """A saved run that is named like an architecture wins, as a path does everywhere."""
    return not is_saved_model(name) and (name in _OURS or name in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)


def build(recipe: Recipe, chords: bool = False) -> tuple[PreTrainedModel, MelodyTokenizer]:
    """A new model, or a saved one to fine-tune with its own tokenizer. `chords` adds chord tokens to either."""
    register()
    wanted = recipe.tokenizer_settings
    if is_architecture(recipe.model):
        if recipe.lora:
            raise UserError("lora adapts a trained model: give its run folder or Hub id as the model")
        tokenizer = MelodyTokenizer(wanted.pop("encoding", DEFAULT_ENCODING), **wanted, chords=chords)
        model = _new_model(recipe, tokenizer)
        _check_works(model, recipe)
        if chords and isinstance(model.config, TransformerXLConfig):
            model.config.dropout = max(model.config.dropout, recipe.chord_dropout)
    elif is_saved_model(recipe.model):
        model, tokenizer = load_checkpoint(recipe.model, "cpu")
        _check_fine_tuning(recipe, wanted, tokenizer.identity)
        if chords and not tokenizer.settings.chords and not recipe.lora:  # an adapter cannot learn new tokens
            tokenizer = MelodyTokenizer(**tokenizer.identity, chords=True)
            model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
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
    for name, value in recipe.model_config.items():
        if not hasattr(defaults, name):
            raise UserError(f"the config of {recipe.model} has no setting {name!r}")
        if name in _SIZES and isinstance(value, int) and value < 1:
            raise UserError(f"{name} must be at least 1, not {value}")
    stock = _SMALL | {"max_position_embeddings": recipe.max_length, "is_decoder": True}
    settings = {} if recipe.model in _OURS else stock
    settings = {name: value for name, value in settings.items() if _is_settable(defaults, name)} | recipe.model_config
    settings |= {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    try:
        config = AutoConfig.for_model(model_type, **settings | {"vocab_size": len(tokenizer)})
        if not recipe.model_config:
            _check_small(config)
        model: PreTrainedModel = AutoModelForCausalLM.from_config(config)
    except Exception as error:  # each architecture raises its own kinds
        raise UserError(f"cannot build {recipe.model} with these settings: {error}") from error
    return model


def _check_small(config: Any) -> None:
    with torch.random.fork_rng([]), torch.device("meta"):
        parameters = AutoModelForCausalLM.from_config(config).num_parameters()
    if parameters > _MAX_UNASKED_PARAMETERS:
        raise UserError(f"it would have {parameters:,} parameters, so give its sizes in model_config")


def _check_works(model: PreTrainedModel, recipe: Recipe) -> None:
    """Try a stock model at all that a run will ask of it, before any time is spent on it."""
    if recipe.model in _OURS:
        return
    try:
        with torch.random.fork_rng([]):
            fault = _fault(model, min(recipe.max_length, context_limit(model) or recipe.max_length))
    except Exception as error:  # each architecture raises its own kinds
        fault = f"it fails on a window of {recipe.max_length} tokens or in sampling ({error})"
    if fault:
        raise UserError(f"{recipe.model} cannot be used as a melody model: {fault}")


def _fault(model: PreTrainedModel, length: int) -> str | None:
    if not is_causal(model):
        return "it sees the tokens that it should predict"
    ids = torch.arange(length)[None] % 100
    with evaluating(model):
        output = model(input_ids=ids, attention_mask=torch.ones_like(ids), labels=ids)
        if not torch.isclose(output.loss, F.cross_entropy(output.logits[0, :-1], ids[0, 1:]), rtol=1e-6, atol=1e-5):
            return "its loss is not that of predicting each next token"
        decoder = Decoder(model)
        for known in range(1, min(length, 4) + 1):
            if not torch.allclose(decoder.next_logits(ids[:, :known].tolist()), output.logits[:, known - 1], atol=1e-4):
                return "it predicts otherwise when it is given a token at a time"
    return None


def _is_settable(config: Any, name: str) -> bool:
    return hasattr(config, name) and not isinstance(getattr(type(config), name, None), property)


def _check_fine_tuning(recipe: Recipe, wanted: dict[str, Any], saved: dict[str, Any]) -> None:
    for name, value in wanted.items():
        if saved[name] != value:
            raise UserError(f"{recipe.model} was trained with {name} {saved[name]}, so it cannot go on with {value}")
    if recipe.model_config:
        raise UserError(f"{recipe.model} is already built, so model_config cannot change it")
