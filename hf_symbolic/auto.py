"""Making the Auto classes know this package's tokenizer and models."""

from functools import cache

from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from .models.lstm import LSTMConfig, LSTMForCausalLM
from .models.transformer_xl import TransformerXLConfig, TransformerXLForCausalLM
from .tokenizer import MelodyTokenizer


@cache
def register() -> None:
    """Register our classes. Saved models then carry their one source file, for users without this package."""
    for config, model in ((TransformerXLConfig, TransformerXLForCausalLM), (LSTMConfig, LSTMForCausalLM)):
        AutoConfig.register(config.model_type, config, exist_ok=True)
        AutoModelForCausalLM.register(config, model, exist_ok=True)
        AutoTokenizer.register(config, MelodyTokenizer, exist_ok=True)
        config.register_for_auto_class()
        model.register_for_auto_class("AutoModelForCausalLM")
