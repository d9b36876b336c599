"""Suiting a run's length, learning rate and batches to the size of its corpus. What a recipe gives is kept."""

from collections.abc import Sequence
from statistics import fmean

from transformers import PreTrainedConfig, TrainingArguments

from ..models.transformer_xl import TransformerXLConfig
from .recipe import FINE_TUNING_RATE_SHARE, Recipe

MAX_BUDGET_EPOCHS = 60
# A CPU is fastest, and needs least memory, when the widest activations of a batch stay in its cache.
_CPU_ACTIVATIONS = 3 * 2**20


def suit_to_corpus(arguments: TrainingArguments, recipe: Recipe, lengths: Sequence[int], chords: bool) -> None:
    """`lengths` are those of the training windows, and a stream has none. With `chords` there is more to learn."""
    tokens = sum(lengths)
    if recipe.is_fine_tuning and recipe.auto_rate and not recipe.lora and "learning_rate" not in recipe.training:
        arguments.learning_rate *= FINE_TUNING_RATE_SHARE
    if tokens and recipe.token_budget and not recipe.training.keys() & {"num_train_epochs", "max_steps"}:
        budget = 2 * recipe.token_budget if chords else recipe.token_budget
        arguments.num_train_epochs = min(max(round(budget / tokens), 1), MAX_BUDGET_EPOCHS)


def accumulate_gradients(
    arguments: TrainingArguments, recipe: Recipe, config: PreTrainedConfig, lengths: Sequence[int]
) -> None:
    """On a CPU, take a large batch in equal parts. Each step's gradient is unchanged."""
    is_given = "gradient_accumulation_steps" in recipe.training
    if is_given or arguments.device.type != "cpu" or not isinstance(config, TransformerXLConfig):
        return
    size, length = arguments.per_device_train_batch_size, fmean(lengths or [recipe.max_length])
    most = min(int(_CPU_ACTIVATIONS / (length * config.intermediate_size)), size)
    rows = max((rows for rows in range(1, most + 1) if size % rows == 0), default=1)
    arguments.per_device_train_batch_size, arguments.gradient_accumulation_steps = rows, size // rows
