"""A recipe's `TrainingArguments`."""

import difflib
import math
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments
from transformers.integrations.integration_utils import get_reporting_integration_callbacks

from ..errors import UserError, check_whole_number
from .recipe import Recipe

MAX_SEED = 2**32 - 1
CHECKPOINTS_KEPT = 2
# With auto_rate, a new model's rate: the first of these that the optimiser's name holds, or else Adam's.
_RATES = {"muon": 1.5e-2, "sgd": 0.5, "adagrad": 3e-2, "lion": 5e-4}
_ADAM_RATE = 3e-3
_BATCH_SIZE = 16
# The Trainer never sees these. It would upload its arguments, paths and token included, and delete others' folders.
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
            reporter()  # it says now if its package is missing
    except (ValueError, TypeError, ImportError, RuntimeError) as error:
        raise UserError(f"these TrainingArguments cannot work: {error}") from error
    counts = arguments.num_train_epochs, arguments.per_device_train_batch_size, arguments.gradient_accumulation_steps
    amounts = *counts, arguments.per_device_eval_batch_size, arguments.learning_rate
    if not all(isinstance(amount, int | float) and 0 < amount < math.inf for amount in amounts):
        raise UserError("the epochs, batch sizes, accumulation steps and learning rate must be numbers above 0")
    return arguments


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
    """Emulated bf16 is slower than full precision."""
    if on_cpu:
        return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
