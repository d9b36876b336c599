"""Symbolic melody generation for the Hugging Face ecosystem.

Names are imported on first use, so torch and transformers are loaded only for what needs them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import EncodingError, ReadError, UserError
from .version import __version__

if TYPE_CHECKING:
    from .assets import metric_path as metric_path
    from .chord import Chord as Chord
    from .data.corpus import load_corpus as load_corpus
    from .data.rows import to_melodies as to_melodies
    from .data.windows import tokenize_corpus as tokenize_corpus
    from .formats import dumps as dumps
    from .formats import loads as loads
    from .formats import read as read
    from .formats import write as write
    from .generation.decoding.processor import GrammarLogitsProcessor as GrammarLogitsProcessor
    from .generation.editing.harmonizing import harmonize as harmonize
    from .generation.editing.rewriting import rewrite as rewrite
    from .generation.editing.rewriting import vary as vary
    from .generation.pipeline import MelodyPipeline as MelodyPipeline
    from .generation.pipeline import pipeline as pipeline
    from .generation.sample import sample as sample
    from .key import Key as Key
    from .measures.comparison import compare as compare
    from .melody import Melody as Melody
    from .melody import Meter as Meter
    from .models.auto import register as register
    from .models.embedding import embed as embed
    from .models.lstm import LSTMConfig as LSTMConfig
    from .models.lstm import LSTMForCausalLM as LSTMForCausalLM
    from .models.lstm import LSTMForSequenceClassification as LSTMForSequenceClassification
    from .models.lstm import LSTMModel as LSTMModel
    from .models.opening import load_checkpoint as load_checkpoint
    from .models.transformer_xl import TransformerXLConfig as TransformerXLConfig
    from .models.transformer_xl import TransformerXLForCausalLM as TransformerXLForCausalLM
    from .models.transformer_xl import TransformerXLForSequenceClassification as TransformerXLForSequenceClassification
    from .models.transformer_xl import TransformerXLModel as TransformerXLModel
    from .scoring.likelihood import bits_per_note as bits_per_note
    from .scoring.surprisal import surprisal as surprisal
    from .tokenizer import MelodyTokenizer as MelodyTokenizer
    from .training.callbacks import FreezePitchCallback as FreezePitchCallback
    from .training.callbacks import OverlapCallback as OverlapCallback
    from .training.callbacks import SLDCallback as SLDCallback
    from .training.callbacks import connect_callbacks as connect_callbacks
    from .training.recipe import Recipe as Recipe
    from .workflows.train import train as train

_LIGHT = {
    "assets": ["metric_path"],
    "chord": ["Chord"],
    "data.corpus": ["load_corpus"],
    "data.rows": ["to_melodies"],
    "data.windows": ["tokenize_corpus"],
    "formats": ["dumps", "loads", "read", "write"],
    "key": ["Key"],
    "measures.comparison": ["compare"],
    "melody": ["Melody", "Meter"],
    "models.opening": ["load_checkpoint"],
    "generation.sample": ["sample"],
    "generation.editing.rewriting": ["rewrite", "vary"],
    "generation.editing.harmonizing": ["harmonize"],
    "scoring.likelihood": ["bits_per_note"],
    "scoring.surprisal": ["surprisal"],
    "training.recipe": ["Recipe"],
}
# Using any of these also registers our classes with the Auto classes.
_WITH_TRANSFORMERS = {
    "models.auto": ["register"],
    "training.callbacks": ["FreezePitchCallback", "OverlapCallback", "SLDCallback", "connect_callbacks"],
    "models.embedding": ["embed"],
    "generation.decoding.processor": ["GrammarLogitsProcessor"],
    "models.lstm": ["LSTMConfig", "LSTMForCausalLM", "LSTMForSequenceClassification", "LSTMModel"],
    "models.transformer_xl": [
        "TransformerXLConfig",
        "TransformerXLForCausalLM",
        "TransformerXLForSequenceClassification",
        "TransformerXLModel",
    ],
    "generation.pipeline": ["MelodyPipeline", "pipeline"],
    "tokenizer": ["MelodyTokenizer"],
    "workflows.train": ["train"],
}
_MODULES = {name: module for module, names in (_LIGHT | _WITH_TRANSFORMERS).items() for name in names}

__all__ = ["EncodingError", "ReadError", "UserError", "__version__"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _MODULES[name] in _WITH_TRANSFORMERS:
        import_module(".models.auto", __name__).register()
    globals()[name] = getattr(import_module(f".{_MODULES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
