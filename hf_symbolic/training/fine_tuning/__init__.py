"""The saved model that a run starts from: what it knows, the tokens that it gains, and how far it is moved."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel
from transformers.utils.hub import cached_file

from ...assets import READY_MODELS, ready_name
from ...encodings.controls import style_token
from ...errors import UserError
from ...measures import fingerprints
from ...measures.fingerprints import Fingerprints
from ...melody import Melody
from ...models.loading import load_for_training
from ...models.pairing import pair
from ...scoring.likelihood import total_bits
from ...tokenizer import MelodyTokenizer
from ..architectures import check_works, default_style, new_tokenizer, special_ids
from ..recipe import Recipe

# The shares of fine-tuning's change to the weights that are tried, and the most melodies of a set that choose one.
SHARES = (0.25, 0.5, 0.75, 1.0)
_MOST_CHOOSING = 100
# The run's melodies are in its new styles, so those start out far likelier than the old. A few steps cannot learn that.
_NEW_STYLE_LOG_ODDS = 4.0


class StartingModel(NamedTuple):
    """It is never changed, so that the run can be compared with it."""

    name: str
    model: PreTrainedModel
    tokenizer: MelodyTokenizer
    learnt: Fingerprints | None  # `base` has them, and so has every run that comes from it

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        if recipe.model_config:
            raise UserError(f"{recipe.model} is already built, so model_config cannot change it")
        source = str(READY_MODELS.get(ready_name(str(recipe.model)) or "", recipe.model))
        model, tokenizer = load_for_training(source)
        tokenizer = tokenizer or _give_melody_tokens(model, recipe)
        for setting, value in recipe.tokenizer_settings.items():
            if (saved := tokenizer.identity[setting]) != value:
                raise UserError(f"{recipe.model} was trained with {setting} {saved}, so it cannot go on with {value}")
        file = cached_file(source, fingerprints.FILE, _raise_exceptions_for_missing_entries=False)
        name = Path(source).resolve().name if Path(source).exists() else source
        return cls(name, model, tokenizer, Fingerprints.load(file) if file else None)

    @property
    def comes_from_base(self) -> bool:
        """Then it knows many kinds of music, and learns one more in seconds."""
        return self.learnt is not None

    def knows(self, melodies: Sequence[Melody]) -> NDArray[np.bool_]:
        """Which of the melodies it has learnt a version of, as far as can be told."""
        return self.learnt.knows(melodies) if self.learnt and melodies else np.zeros(len(melodies), dtype=bool)

    def adapted(self, chords: bool, styles: Sequence[str]) -> tuple[PreTrainedModel, MelodyTokenizer]:
        """A copy to train. It keeps every token that it has, and gains any that the chords and styles need."""
        old = self.tokenizer
        settings: dict[str, Any] = old.identity | {"chords": chords or old.settings.chords}
        if styles:
            all_styles = list(dict.fromkeys([*old.settings.styles, *styles]))
            settings |= {"styles": all_styles, "default_style": default_style(styles)}
        model, tokenizer = copy.deepcopy(self.model), MelodyTokenizer(**settings)
        tokenizer.add_tokens(list(old.get_added_vocab()))  # a user's own
        if len(tokenizer) > len(old):
            _carry_rows_over(model, old, tokenizer)
        pair(model, tokenizer)
        return model, tokenizer


@torch.no_grad()
def keep_share(tuned: PreTrainedModel, untrained: PreTrainedModel, share: float) -> PreTrainedModel:
    """Move the tuned weights back towards the untrained ones, which undoes overfitting."""
    for weights, original in zip(tuned.parameters(), untrained.parameters(), strict=True):
        weights.lerp_(original.to(weights.device), 1 - share)
    return tuned


def bits_by_share(
    tuned: PreTrainedModel, untrained: PreTrainedModel, tokenizer: MelodyTokenizer, held_out: list[Melody]
) -> list[float]:
    """The bits that some held-out melodies, with their chords, would take if each of `SHARES` were kept."""
    sequences = tokenizer.encode_melodies(held_out[:: math.ceil(len(held_out) / _MOST_CHOOSING)], chords=True).sequences
    return [total_bits(keep_share(copy.deepcopy(tuned), untrained, share), sequences) for share in SHARES]


def _give_melody_tokens(model: PreTrainedModel, recipe: Recipe) -> MelodyTokenizer:
    """Make a text model into a melody model. It keeps its layers, and its first token rows get new meanings."""
    tokenizer = new_tokenizer(replace(recipe, encoding=recipe.encoding or Recipe.preset().encoding), False, ())
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    embeddings: Any = model.get_input_embeddings()
    embeddings.padding_idx = None  # that of the text would stop one row from learning
    model.config.update(special_ids(tokenizer))
    check_works(model, str(recipe.model), recipe.max_length)
    return tokenizer


@torch.no_grad()
def _carry_rows_over(model: PreTrainedModel, old: MelodyTokenizer, new: MelodyTokenizer) -> None:
    """Grow the model's token tables. New tokens shift the ids of others, so each row is found by its token's name.

    A new style starts as the style that the model gave to a melody without one. Other new rows start at random.
    """
    old_ids = old.get_vocab()
    if unnamed := old_ids.get(style_token(old.settings.written_style(None))):
        old_ids = dict.fromkeys(map(style_token, new.settings.styles), unnamed) | old_ids
    random_rows = iter(range(len(old), len(new)))
    tokens = new.convert_ids_to_tokens(list(range(len(new))))
    rows = [old_ids[token] if token in old_ids else next(random_rows) for token in tokens]
    model.resize_token_embeddings(len(new), mean_resizing=False)
    for table in {*model.get_input_embeddings().parameters(), *model.get_output_embeddings().parameters()}:
        table.copy_(table[rows])
    if unnamed and (bias := model.get_output_embeddings().bias) is not None:
        added = [style_token(style) for style in new.settings.styles if style not in old.settings.styles]
        bias[new.convert_tokens_to_ids(added)] += _NEW_STYLE_LOG_ODDS
    model.config.update(special_ids(new))
