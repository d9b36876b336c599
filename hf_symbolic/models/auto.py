"""Making the Auto classes know this package's tokenizer and models."""

from functools import cache
from typing import Any

from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from ..tokenizer import MelodyTokenizer
from .lstm import LSTMConfig, LSTMForCausalLM, LSTMForSequenceClassification, LSTMModel
from .transformer_xl import (
    TransformerXLConfig,
    TransformerXLForCausalLM,
    TransformerXLForSequenceClassification,
    TransformerXLModel,
)

_AUTO_CLASSES = AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification
_MODELS: dict[Any, tuple[Any, ...]] = {
    TransformerXLConfig: (TransformerXLModel, TransformerXLForCausalLM, TransformerXLForSequenceClassification),
    LSTMConfig: (LSTMModel, LSTMForCausalLM, LSTMForSequenceClassification),
}


@cache
def register() -> None:
    """Register our classes. Saved models then carry their one source file, for users without this package."""
    for config, models in _MODELS.items():
        AutoConfig.register(config.model_type, config, exist_ok=True)
        AutoTokenizer.register(config, MelodyTokenizer, exist_ok=True)
        config.register_for_auto_class()
        for auto, model in zip(_AUTO_CLASSES, models, strict=True):
            auto.register(config, model, exist_ok=True)
            model.register_for_auto_class(auto.__name__)
        # Under label smoothing, Trainer shifts the labels only for the classes named here.
        MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[config.model_type] = models[1].__name__
        # PEFT renames an adapter's weights by this. Those of format 1 name the body's without `model.`.
        models[1]._checkpoint_conversion_mapping = {r"^(?!model\.|lm_head\.)": "model."}
