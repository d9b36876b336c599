"""Making a run ready to train: a model and tokens that suit its melodies, their windows, and its sampling settings."""

import heapq
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from transformers import GenerationConfig, PreTrainedModel, TrainingArguments

from ..data.corpus import UNNAMED
from ..data.split import SPLITS
from ..data.windows import tokenize_with_counts
from ..encodings import DEFAULT_ENCODING, find_encoding
from ..encodings.controls import NO_STYLE
from ..errors import UserError
from ..generation.request.repertoire import Repertoire
from ..melody import Melody
from ..models.backend import context_limit
from ..tokenizer import MelodyTokenizer
from .architectures import build, special_ids
from .arguments import accumulate_gradients, suit_to_corpus
from .callbacks import pitch_token_ids
from .fine_tuning import StartingModel
from .fine_tuning.replay import with_own_lead_sheets
from .recipe import Recipe

_SHUFFLE_BUFFER = 10_000
_LEAST_SHARE_WITH_CHORDS = 0.2
_LONGEST_MEASURED = 20  # melodies, by their notes, of which one is taken to have the most tokens
_STYLE_OF_UNNAMED_CORPUS = "mine"
_NEW_MODEL_SAMPLING = {"temperature": 0.97, "min_p": 0.01}


class Setup(NamedTuple):
    model: PreTrainedModel
    tokenizer: MelodyTokenizer
    windows: Any
    counts: dict[str, int]  # as `tokenize_with_counts` gives them


def set_up(
    corpus: Any,
    training: list[Melody],
    validation: list[Melody],
    recipe: Recipe,
    arguments: TrainingArguments,
    start: StartingModel | None,
) -> Setup:
    """`training` and `validation` are samples of the corpus that fit in memory. `arguments` are suited to it."""
    with_chords = sum(bool(melody.chords) for melody in training)
    lead_sheets = recipe.chord_tokens and with_chords >= _LEAST_SHARE_WITH_CHORDS * len(training) > 0
    styles = _styles(training, corpus["train"].info.dataset_name or UNNAMED, recipe, start)
    model, tokenizer = start.adapted(lead_sheets, styles) if start else build(recipe, lead_sheets, styles)
    if with_chords and recipe.chord_tokens and not tokenizer.settings.chords:
        share = f"only {with_chords:,} of the {len(training):,} training melodies have them, and it takes a fifth"
        warnings.warn(f"chords are not learnt: {share}", stacklevel=1)
    if (context_limit(model) or recipe.max_length) < recipe.max_length:
        raise UserError(f"the model takes {context_limit(model)} tokens at most, so max_length must not be more")
    if recipe.freeze is not None:
        pitch_token_ids(tokenizer)  # raises if there are none

    windows, counts = _windows(corpus, tokenizer, recipe, arguments)
    lengths = [] if recipe.streaming else windows["train"]["length"][:]
    suit_to_corpus(arguments, recipe, lengths, lead_sheets, from_base=bool(start and start.comes_from_base))
    if start and start.comes_from_base and not lead_sheets and not recipe.streaming:
        windows["train"] = with_own_lead_sheets(windows["train"], start, tokenizer, recipe.max_length, arguments.seed)
    accumulate_gradients(arguments, recipe, model.config, lengths)
    Repertoire.record(model, [_with_written_style(melody, tokenizer) for melody in training])
    model.generation_config = _generation_config(recipe, tokenizer, training, validation, start)
    return Setup(model, tokenizer, windows, counts)


def _styles(melodies: list[Melody], corpus_name: str, recipe: Recipe, start: StartingModel | None) -> list[str]:
    """The melodies' own. If they have none and the starting model has some, the corpus is a style of its own."""
    styles = sorted({melody.style for melody in melodies if melody.style})
    if not styles and start and start.tokenizer.settings.styles:
        name = "_".join(Path(corpus_name).stem.split())
        return [_STYLE_OF_UNNAMED_CORPUS if name in ("", NO_STYLE) or corpus_name == UNNAMED else name]
    encoding = start.tokenizer.encoding if start else recipe.encoding or DEFAULT_ENCODING
    # With `style_by` they were asked for, and the tokenizer refuses.
    if styles and not recipe.style_by and not find_encoding(encoding).has_styles:
        warnings.warn(f"the melodies' styles are not learnt, since {encoding} has no tokens for them", stacklevel=1)
        return []
    return styles


def _with_written_style(melody: Melody, tokenizer: MelodyTokenizer) -> Melody:
    style = (melody.style or tokenizer.settings.default_style) if tokenizer.settings.styles else None
    return melody if style == melody.style else replace(melody, style=style)


def _windows(
    corpus: Any, tokenizer: MelodyTokenizer, recipe: Recipe, arguments: TrainingArguments
) -> tuple[Any, dict[str, int]]:
    with arguments.main_process_first():
        windows, counts = tokenize_with_counts(corpus, tokenizer, recipe.max_length, recipe.stride, recipe.transpose)
    for name in SPLITS:
        if name in windows and next(iter(windows[name]), None) is None:
            raise UserError(f"the {name} split has no melody that can be encoded with these settings")
    if recipe.streaming:
        windows["train"] = windows["train"].shuffle(seed=arguments.seed, buffer_size=_SHUFFLE_BUFFER)
    return windows, counts


def _generation_config(
    recipe: Recipe,
    tokenizer: MelodyTokenizer,
    training: list[Melody],
    validation: list[Melody],
    start: StartingModel | None,
) -> GenerationConfig:
    """Every choice is spelt out, because the library's default of top-k 50 truncates."""

    def most_tokens(melodies: list[Melody]) -> int:
        longest = heapq.nlargest(_LONGEST_MEASURED, melodies, key=len)
        return max(map(len, tokenizer.encode_melodies(longest, chords=True).sequences), default=0)

    before = start.model.generation_config if start else GenerationConfig(do_sample=True, **_NEW_MODEL_SAMPLING)
    # A model that is fine-tuned on short tunes can still write the long ones that it learnt before.
    limit = max(2 * most_tokens(validation), most_tokens(training), before.max_new_tokens or 0)
    return GenerationConfig(
        do_sample=True,
        temperature=float(recipe.temperature or before.temperature or 1),
        top_k=recipe.top_k,
        top_p=float(recipe.top_p),
        min_p=before.min_p if recipe.min_p is None else float(recipe.min_p) or None,
        max_new_tokens=recipe.max_tokens or limit,
        use_cache=True,
        **special_ids(tokenizer),
    )
