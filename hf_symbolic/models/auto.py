"""Making the Auto classes know this package's tokenizer and models."""

from functools import cache

from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from ..tokenizer import MelodyTokenizer
from .lstm import LSTMConfig, LSTMForCausalLM
from .transformer_xl import TransformerXLConfig, TransformerXLForCausalLM


@cache
def register() -> None:
    """Register our classes. Saved models then carry their one source file, for users without this package."""
    for config, model in ((TransformerXLConfig, TransformerXLForCausalLM), (LSTMConfig, LSTMForCausalLM)):
        AutoConfig.register(config.model_type, config, exist_ok=True)
        AutoModelForCausalLM.register(config, model, exist_ok=True)
        AutoTokenizer.register(config, MelodyTokenizer, exist_ok=True)
        # Under label smoothing, Trainer shifts the labels only for the classes named here.
        MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[config.model_type] = model.__name__
        config.register_for_auto_class()
        model.register_for_auto_class("AutoModelForCausalLM")
