"""Making sure that a model and a tokenizer belong together."""

from pathlib import Path

from ..codec import MelodyCodec
from ..errors import UserError, check_format_version
from ..files import read_json
from .backend import Model

FORMAT_VERSION = 2


def pair(model: Model, tokenizer: MelodyCodec) -> None:
    """Record in the model's config which vocabulary it speaks."""
    model.config.melody_tokenizer = tokenizer.identity
    model.config.format_version = FORMAT_VERSION


def check_pairing(model: Model, tokenizer: MelodyCodec) -> None:
    if not hasattr(model, "config") or not isinstance(tokenizer, MelodyCodec):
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
