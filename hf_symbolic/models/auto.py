"""Making the Auto classes know this package's tokenizer and models."""

from functools import cache

from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from ..tokenizer import MelodyTokenizer
from .lstm import LSTMConfig, LSTMForCausalLM, LSTMModel
from .transformer_xl import TransformerXLConfig, TransformerXLForCausalLM, TransformerXLModel

_CLASSES = (
    (TransformerXLConfig, TransformerXLModel, TransformerXLForCausalLM),
    (LSTMConfig, LSTMModel, LSTMForCausalLM),
)


@cache
def register() -> None:
    """Register our classes. Saved models then carry their one source file, for users without this package."""
    for config, base, model in _CLASSES:
        AutoConfig.register(config.model_type, config, exist_ok=True)
        AutoModel.register(config, base, exist_ok=True)
        AutoModelForCausalLM.register(config, model, exist_ok=True)
        AutoTokenizer.register(config, MelodyTokenizer, exist_ok=True)
        # Under label smoothing, Trainer shifts the labels only for the classes named here.
        MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[config.model_type] = model.__name__
        config.register_for_auto_class()
        base.register_for_auto_class("AutoModel")
        model.register_for_auto_class("AutoModelForCausalLM")
