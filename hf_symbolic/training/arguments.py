"""A recipe's `TrainingArguments`, and how those that it leaves open are suited to the corpus."""

import difflib
import math
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from transformers import PreTrainedConfig, TrainingArguments
from transformers.integrations.integration_utils import get_reporting_integration_callbacks

from ..errors import UserError, check_whole_number
from ..models.transformer_xl import TransformerXLConfig
from .recipe import FINE_TUNING_RATE_SHARE, Recipe

MAX_SEED = 2**32 - 1
CHECKPOINTS_KEPT = 2
# With auto_rate, a new model's rate: the first of these that the optimiser's name holds, or else Adam's.
_RATES = {"muon": 1.5e-2, "sgd": 0.5, "adagrad": 3e-2, "lion": 5e-4}
_ADAM_RATE = 3e-3
_BATCH_SIZE = 16
MAX_BUDGET_EPOCHS = 60
# `base` has learnt a collection in a few epochs, and from then on learns it by heart. A lead sheet is seen three times
# in each. A token costs `base` about four times what it costs the default new model.
BASE_EPOCHS, BASE_EPOCHS_ON_LEAD_SHEETS, BASE_BUDGET_SHARE = 5, 3, 0.25
# Its share of a new model's rate grows with the root of the corpus's tokens, from that of fifty short tunes.
_BASE_RATE_SHARES, _SMALL_CORPUS_TOKENS = (0.08, 0.2), 5000
_FEW_WINDOWS, _BATCH_SIZE_FOR_FEW = 256, 8
# A CPU is fastest, and needs least memory, when the widest activations of a batch stay in its cache.
_CPU_ACTIVATIONS = 3 * 2**20
# A run acts on these itself. Given them, the Trainer would upload its arguments, with their paths and access token,
# and would delete any folder named checkpoint-*.
_WITHHELD = ("hub_", "push_to_hub", "save_total_limit")
_DEFAULTS = {
    "eval_strategy": "epoch",
    "save_strategy": "epoch",
    "logging_strategy": "epoch",
    "load_best_model_at_end": True,
    "metric_for_best_model": "loss",
    "restore_callback_states_from_checkpoint": True,
    "logging_nan_inf_filter": False,
    "prediction_loss_only": True,
    "per_device_eval_batch_size": 32,
    "ddp_find_unused_parameters": False,
}
# A stream has no epochs, so it is evaluated after each tenth of its steps.
_STREAM_INTERVAL = 0.1
_STEPWISE = {"eval_steps": "eval_strategy", "save_steps": "save_strategy", "logging_steps": "logging_strategy"}


def training_arguments(recipe: Recipe, out: Path) -> TrainingArguments:
    known = [setting.name for setting in fields(TrainingArguments) if setting.init]
    for name in recipe.training.keys() - known:
        hint = "".join(f": did you mean {match}?" for match in difflib.get_close_matches(str(name), known, 1))
        raise UserError(f"TrainingArguments has no setting {name!r}{hint}")
    if recipe.training.keys() & {"output_dir", "resume_from_checkpoint"}:
        raise UserError("the run folder is given by --out, and resuming by --resume")
    given = {name: value for name, value in recipe.training.items() if not name.startswith(_WITHHELD)}
    _check_choices(given)
    if recipe.streaming and given.get("max_steps", 0) < 1:
        raise UserError("a stream has no length, so give max_steps")
    if recipe.auto_rate:
        rate = next((rate for name, rate in _RATES.items() if name in recipe.optimizer), _ADAM_RATE)
        given = {"learning_rate": rate, "per_device_train_batch_size": _BATCH_SIZE} | given

    # The best checkpoint can be kept only if saving and evaluating go together.
    if interval := given.get("eval_steps") or given.get("save_steps") or (recipe.streaming and _STREAM_INTERVAL):
        given = dict.fromkeys(_STEPWISE, interval) | given
    settings: dict[str, Any] = _DEFAULTS | {strategy: "steps" for name, strategy in _STEPWISE.items() if name in given}
    on_cpu = given.get("use_cpu", not torch.accelerator.is_available())
    settings |= {"use_cpu": on_cpu, "dataloader_pin_memory": not on_cpu and torch.cuda.is_available()}
    settings |= {"bf16": recipe.auto_bf16 and not given.get("fp16") and _has_bf16(on_cpu)} | given
    if "no" in (settings["eval_strategy"], settings["save_strategy"]):
        settings |= {"load_best_model_at_end": False, "metric_for_best_model": None} | given
    try:
        arguments = TrainingArguments(str(out), **settings)
        for reporter in get_reporting_integration_callbacks(arguments.report_to):
            reporter()  # raises now, and not after the data is read, if its package is missing
    except (ValueError, TypeError, ImportError, RuntimeError) as error:
        raise UserError(f"these TrainingArguments cannot work: {error}") from error
    counts = arguments.num_train_epochs, arguments.per_device_train_batch_size, arguments.gradient_accumulation_steps
    amounts = *counts, arguments.per_device_eval_batch_size, arguments.learning_rate
    if not all(isinstance(amount, int | float) and 0 < amount < math.inf for amount in amounts):
        raise UserError("the epochs, batch sizes, accumulation steps and learning rate must be numbers above 0")
    return arguments


def suit_to_corpus(
    arguments: TrainingArguments, recipe: Recipe, lengths: Sequence[int], lead_sheets: bool, from_base: bool
) -> None:
    """`lengths` are those of the training windows, and a stream has none."""
    tokens, given = sum(lengths), recipe.training.keys()
    if recipe.auto_rate and recipe.is_fine_tuning and not recipe.lora and "learning_rate" not in given:
        least, most = _BASE_RATE_SHARES
        share = min(least * math.sqrt(max(tokens / _SMALL_CORPUS_TOKENS, 1)), most)
        arguments.learning_rate *= share if from_base else FINE_TUNING_RATE_SHARE
    is_small = from_base and 0 < len(lengths) < _FEW_WINDOWS
    if recipe.auto_rate and is_small and "per_device_train_batch_size" not in given:
        arguments.per_device_train_batch_size = _BATCH_SIZE_FOR_FEW
    if tokens and recipe.token_budget and not given & {"num_train_epochs", "max_steps"}:
        budget, epochs = recipe.token_budget * (2.0 if lead_sheets else 1.0), MAX_BUDGET_EPOCHS
        if from_base:
            budget, epochs = budget * BASE_BUDGET_SHARE, BASE_EPOCHS_ON_LEAD_SHEETS if lead_sheets else BASE_EPOCHS
        arguments.num_train_epochs = min(max(round(budget / tokens), 1), epochs)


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


def checkpoint_limit(recipe: Recipe) -> int | None:
    limit: int = recipe.training.get("save_total_limit", CHECKPOINTS_KEPT) or 0
    check_whole_number("save_total_limit", limit, 0)
    return limit or None


def _check_choices(given: dict[str, Any]) -> None:
    """The Trainer finds these mistakes late, some of them only after an epoch."""
    for name in ("seed", "data_seed"):
        check_whole_number(name, given.get(name) or 0, 0, MAX_SEED)
    if (metric := given.get("metric_for_best_model")) not in (None, "loss", "eval_loss"):
        raise UserError(f"metric_for_best_model cannot be {metric!r}: a run evaluates only its loss")
    check_whole_number("max_steps", given.get("max_steps", -1), -1)


def _has_bf16(on_cpu: bool) -> bool:
    """Whether the hardware computes in bf16 itself. Emulating it is slower than full precision."""
    if on_cpu:
        return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
