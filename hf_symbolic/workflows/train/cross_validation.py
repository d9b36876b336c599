"""Cross-validating a small collection, and choosing how much of a fine-tuning to keep.

The run's model learns the whole collection. It is judged by copies that each leave out one fold.
"""

import copy
import os
import tempfile
from typing import Any

import numpy as np
from datasets import Dataset, concatenate_datasets
from tqdm.auto import tqdm
from transformers import IntervalStrategy, PreTrainedModel, TrainingArguments
from transformers.trainer_utils import SaveStrategy

from ...data.folds import assign_folds
from ...data.prepared import GIVEN, SPLITS, regroup, saved_groups, sketch
from ...data.sources import is_plain_path
from ...data.split import HELD_OUT_SHARE
from ...formats.rows import iterate_melodies
from ...measures.results import MIN_TWO_SAMPLE
from ...tokenizer import MelodyTokenizer
from ...training.fine_tuning import SHARES, bits_by_share, keep_share
from ...training.fitting import Fitted, fit
from ...training.recipe import Recipe
from .scoring import Trial

# From here on, a test split is large enough for every score.
MAX_MELODIES = round(MIN_TWO_SAMPLE / HELD_OUT_SHARE)
# More folds learn more of the collection each, and so come nearer to the model that is kept. They also take longer.
FEWEST_FOLDS, MOST_FOLDS = 2, 4
_TOKENS_FOR_ALL_FOLDS = 110_000
_EVALUATING = {"eval_strategy", "eval_steps", "eval_on_start", "load_best_model_at_end", "metric_for_best_model"}


def is_cross_validated(source: Any, corpus: Any, recipe: Recipe) -> bool:
    """Only where nothing relies on the split: the user has not made it or seen it, and no setting needs it."""
    if not recipe.cross_validate or recipe.folds or recipe.streaming or recipe.prompt_bars or recipe.log_oa:
        return False
    if recipe.score_on == "validation" or recipe.training.keys() & _EVALUATING:
        return False
    if isinstance(source, dict) or (isinstance(source, str | os.PathLike) and not is_plain_path(os.fspath(source))):
        return False
    is_given = any(corpus[name].info.description == GIVEN for name in SPLITS)
    return not is_given and sum(corpus.num_rows.values()) < MAX_MELODIES


def pooled(corpus: Any) -> Dataset:
    return concatenate_datasets([corpus[name] for name in SPLITS])


def stop_evaluating(arguments: TrainingArguments) -> None:
    """With no validation split, the last weights are the ones to keep."""
    arguments.eval_strategy, arguments.do_eval = IntervalStrategy.NO, False
    arguments.load_best_model_at_end, arguments.metric_for_best_model = False, None


def fit_folds(
    untrained: PreTrainedModel,
    tokenizer: MelodyTokenizer,
    collection: Dataset,
    windows: Dataset,
    recipe: Recipe,
    arguments: TrainingArguments,
) -> list[Trial]:
    """For each fold, a copy of the model that has learnt the other folds just as the run's model learnt them all."""
    sketches = sketch(collection)
    tunes = regroup(collection, sketches, saved_groups(collection))
    affordable = 1 + int(_TOKENS_FOR_ALL_FOLDS / (arguments.num_train_epochs * sum(windows["length"][:])))
    count = min(max(affordable, FEWEST_FOLDS), MOST_FOLDS, len(set(tunes)))
    folds = assign_folds(sketches, tunes, count)

    quiet = copy.copy(arguments)
    quiet.save_strategy, quiet.logging_strategy = SaveStrategy.NO, IntervalStrategy.NO
    quiet.disable_tqdm, quiet.report_to = True, []
    trials = []
    for fold in tqdm(range(count), "Cross-validating", disable=arguments.disable_tqdm or not arguments.should_save):
        held_out = np.flatnonzero(folds == fold)
        learnt = windows.select(np.flatnonzero(~np.isin(windows["row"][:], held_out)), keep_in_memory=True)
        with tempfile.TemporaryDirectory() as quiet.output_dir:
            model = fit(copy.deepcopy(untrained), tokenizer, {"train": learnt}, recipe, quiet).model
        melodies = list(iterate_melodies(collection.select(held_out, keep_in_memory=True)))
        # With no validation melodies, the n-gram chooses its settings on the fold itself, which can only favour it.
        trials.append(
            Trial(model, collection.select(np.flatnonzero(folds != fold), keep_in_memory=True), melodies, melodies)
        )
    return trials


def chooses_share(recipe: Recipe) -> bool:
    """Not if the user has set how far to train. An adapter and frozen rows must also stay as they were trained."""
    is_set = recipe.training.keys() & {"learning_rate", "num_train_epochs", "max_steps"}
    return recipe.auto_rate and not is_set and not recipe.lora and recipe.freeze is None


def keep_best_share(
    fitted: Fitted, untrained: PreTrainedModel, tokenizer: MelodyTokenizer, trials: list[Trial]
) -> Fitted:
    """Keep the share of each model's change that is best on validation melodies. No fold chooses for itself."""
    bits = np.array([bits_by_share(trial.model, untrained, tokenizer, trial.validation) for trial in trials])
    for trial, own_bits in zip(trials, bits, strict=True):
        if trial.model is not fitted.model:
            keep_share(trial.model, untrained, SHARES[(bits.sum(0) - own_bits).argmin()])
    share = SHARES[bits.sum(0).argmin()]
    return fitted._replace(model=keep_share(fitted.model, untrained, share), kept_share=share)
