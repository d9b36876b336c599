"""Fitting a model to its windows on the stock Trainer."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import (
    EarlyStoppingCallback,
    PreTrainedModel,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)
from transformers.trainer_pt_utils import LengthGroupedSampler

from ..data.collator import MelodyCollator
from ..errors import UserError
from ..tokenizer import MelodyTokenizer
from .arguments import checkpoint_limit
from .callbacks import FreezePitchCallback, SLDCallback, StopOnNaNCallback, connect_callbacks
from .checkpoints import STATE, RotateCheckpointsCallback, checkpoint_at, last_whole_checkpoint
from .chord_loss import weighing_chords
from .lora import load_adapter_weights, save_and_merge, with_adapter
from .optimizer import MuonWithAdamW
from .recipe import Recipe


class CannotStartError(UserError):
    """Arguments that the Trainer refuses only as it begins."""


class Fitted(NamedTuple):
    """`seconds` is None if an earlier attempt did part of the work."""

    model: PreTrainedModel
    state: TrainerState
    kept_step: int
    seconds: float | None
    kept_share: float | None = None  # as in `RunResults`


class SeedLengthGroupsCallback(TrainerCallback):
    """Seeds each epoch's `group_by_length` order. It would use the global generator, and so differ after resuming."""

    def on_epoch_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        batches = kwargs["train_dataloader"].batch_sampler
        # With several processes, accelerate wraps the batches once more.
        sampler = getattr(getattr(batches, "batch_sampler", batches), "sampler", None)
        if isinstance(sampler, LengthGroupedSampler):
            seed = args.seed if args.data_seed is None else args.data_seed
            sampler.generator = torch.Generator().manual_seed(hash((seed, int(state.epoch or 0))))


def _standard_callbacks(
    recipe: Recipe, tokenizer: MelodyTokenizer, arguments: TrainingArguments
) -> list[TrainerCallback]:
    callbacks: list[TrainerCallback] = [StopOnNaNCallback(), SeedLengthGroupsCallback()]
    if tokenizer.pitch_token_ids:
        callbacks.append(SLDCallback())
    if recipe.freeze is not None:
        callbacks.append(FreezePitchCallback(recipe.freeze))
    if recipe.patience and arguments.metric_for_best_model:
        # With chords a run is twice as long, and its loss is noisier while the rate is high.
        callbacks.append(EarlyStoppingCallback(recipe.patience * (2 if tokenizer.settings.chords else 1)))
    if limit := checkpoint_limit(recipe):
        callbacks.append(RotateCheckpointsCallback(limit))
    return callbacks


def fit(
    model: PreTrainedModel,
    tokenizer: MelodyTokenizer,
    windows: Any,
    recipe: Recipe,
    arguments: TrainingArguments,
    callbacks: Sequence[TrainerCallback] = (),
) -> Fitted:
    """Train from the last whole checkpoint in the run's folder, if there is one, and give the model to keep."""
    run = Path(str(arguments.output_dir))
    trained = with_adapter(model, recipe.lora_rank) if recipe.lora else model
    trained.to(arguments.device)
    trainer = Trainer(
        trained,
        arguments,
        data_collator=MelodyCollator(tokenizer.pad_token_id),
        train_dataset=windows["train"],
        eval_dataset=windows.get("validation"),
        processing_class=tokenizer,
        callbacks=[*_standard_callbacks(recipe, tokenizer, arguments), *callbacks],
        optimizers=(MuonWithAdamW(model, arguments) if recipe.optimizer == "muon" else None, None),
    )
    connect_callbacks(trainer)
    if arguments.disable_tqdm and arguments.logging_strategy == "no":
        trainer.remove_callback(PrinterCallback)  # it would still print a closing summary
    last = last_whole_checkpoint(run, arguments.world_size)
    trainer.accelerator.wait_for_everyone()

    started = time.perf_counter()
    state = TrainerState.load_from_json(str(last / STATE)) if last else None
    # The Trainer would resume past an early stop.
    if state is None or not state.stateful_callbacks["TrainerControl"]["args"]["should_training_stop"]:
        with weighing_chords(model, tokenizer):
            _train(trainer, last)
        state = trainer.state
    seconds = None if last else time.perf_counter() - started

    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False, keep_torch_compile=False)
    vars(model).pop("forward", None)  # unwrapping leaves one behind, which would keep the model off its graph
    model.config.use_cache = True  # the Trainer turns it off
    kept_step = state.global_step
    if arguments.load_best_model_at_end and state.best_global_step:
        kept_step = state.best_global_step
    if last and (kept_step != state.global_step or state is not trainer.state):
        # The Trainer knows its best checkpoint by a path, which is wrong once a run has been moved or copied.
        kept = checkpoint_at(run, kept_step)
        if recipe.lora:
            load_adapter_weights(model, kept)
        else:
            model.load_state_dict(load_file(kept / "model.safetensors"), strict=False)
    if recipe.lora and arguments.should_save:
        model = save_and_merge(model, run, tokenizer)
    return Fitted(model, state, kept_step, seconds)


def _train(trainer: Trainer, checkpoint: Path | None) -> None:
    try:
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
    except (ValueError, ImportError) as error:
        if checkpoint or trainer.state.global_step:
            raise
        raise CannotStartError(f"training cannot start: {error}") from error
    except (OSError, RuntimeError, SafetensorError) as error:
        if not trainer.control.should_save:
            raise
        free = shutil.disk_usage(str(trainer.args.output_dir)).free // 2**20
        raise UserError(
            f"the checkpoint of step {trainer.state.global_step} could not be saved, with {free:,} MB of disk space "
            f"free: make room, and go on with --resume ({error})"
        ) from error
