"""Trainer callbacks: log SLD and OA, freeze the pitch embeddings, and stop on NaN.

What they need to remember goes into `state.log_history`, so a resumed run carries on exactly.
"""

import math
import warnings
from typing import Any, Literal

import torch
from transformers import PreTrainedModel, Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.integrations.integration_utils import INTEGRATION_TO_CALLBACK

from ..errors import UserError
from ..formats.inputs import Music
from ..generation.sample import sample
from ..measures.comparison import are_enough, gather
from ..measures.features import entropies
from ..measures.overlap import overlapping_area
from ..measures.results import MIN_MELODIES
from ..measures.sld import pitch_vectors, sld
from ..melody import Floats
from ..tokenizer import MelodyTokenizer

_ROUNDING = 1e-9


def pitch_token_ids(tokenizer: Any) -> list[int]:
    if not isinstance(tokenizer, MelodyTokenizer):
        raise UserError("give the Trainer its MelodyTokenizer as processing_class")
    if not tokenizer.pitch_token_ids:
        raise UserError(f"{tokenizer.encoding} has no tokens for pitches, so no pitch embedding to measure or freeze")
    return tokenizer.pitch_token_ids


def pitch_embeddings(model: PreTrainedModel, tokenizer: MelodyTokenizer) -> Floats:
    """The vector of each of the 128 pitches. For class-octave, its class row plus its octave row."""
    rows: Floats = _table(model).detach()[pitch_token_ids(tokenizer)].cpu().double().numpy()
    return pitch_vectors(rows[:12], rows[12:]) if tokenizer.settings.pitch == "class-octave" else rows


def _table(model: PreTrainedModel) -> torch.Tensor:
    return model.get_input_embeddings().get_parameter("weight")


def _current_sld(model: PreTrainedModel, processing_class: MelodyTokenizer, **_: Any) -> float:
    vectors = pitch_embeddings(model, processing_class)
    return sld(vectors) if math.isfinite(vectors.sum()) else math.nan


def frozen_step(log_history: list[dict[str, float]]) -> int | None:
    return next((int(entry["step"]) for entry in log_history if entry.get("pitch_frozen")), None)


class _LoggingCallback(TrainerCallback):
    """Logs values of its own. A Trainer calls its `report_to` integrations first, so they must be sent the values."""

    trainer: Trainer | None = None

    def _log(
        self, values: dict[str, float], args: TrainingArguments, state: TrainerState, control: TrainerControl
    ) -> None:
        state.log_history.append(values | {"epoch": state.epoch or 0.0, "step": state.global_step})
        self._report(values, args, state, control)

    def _report(
        self, values: dict[str, float], args: TrainingArguments, state: TrainerState, control: TrainerControl
    ) -> None:
        if self.trainer is None:
            if args.report_to:
                warnings.warn(
                    "to send our callbacks' logs to report_to, call hs.connect_callbacks(trainer)", stacklevel=1
                )
            return
        integrations: tuple[Any, ...] = tuple(INTEGRATION_TO_CALLBACK.values())
        for callback in self.trainer.callback_handler.callbacks:
            if isinstance(callback, integrations):
                callback.on_log(args, state, control, logs=dict(values), model=self.trainer.model)


def connect_callbacks(trainer: Trainer) -> None:
    """Let this package's callbacks on a Trainer send what they log to its `report_to` integrations."""
    for callback in trainer.callback_handler.callbacks:
        if isinstance(callback, _LoggingCallback):
            callback.trainer = trainer


class SLDCallback(_LoggingCallback):
    """Adds `sld`, the unevenness of the pitch embeddings, to every log, and logs it before the first step."""

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if not state.global_step:
            self._log({"sld": _current_sld(**kwargs)}, args, state, control)

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        # The closing summary may come after an earlier, better model has been loaded.
        if "train_runtime" not in kwargs["logs"]:
            kwargs["logs"]["sld"] = state.log_history[-1]["sld"] = _current_sld(**kwargs)
            self._report({"sld": kwargs["logs"]["sld"]}, args, state, control)


class FreezePitchCallback(_LoggingCallback):
    """Holds the pitch (and octave) rows of the input embedding bit for bit constant, and logs `pitch_frozen`.

    Zeroing their gradients would not: momentum, weight decay and a tied head all move them. So they are
    put back after each optimiser step.

    Args:
        epoch: freeze after this many epochs, or with "auto" once SLD stops falling.
        patience: with "auto", the epochs that may pass with no new lowest SLD.
    """

    def __init__(self, epoch: float | Literal["auto"] = "auto", patience: int = 1) -> None:
        if not (epoch == "auto" or (isinstance(epoch, int | float) and epoch >= 0)) or patience < 1:
            raise UserError(f'freeze at an epoch from 0 up or "auto", with a patience of 1 or more, not at {epoch!r}')
        self.epoch, self.patience = epoch, patience
        self._frozen: tuple[torch.Tensor, torch.Tensor] | None = None

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        pitch_token_ids(kwargs["processing_class"])
        self._frozen = None
        self._epochs_seen = int((state.epoch or 0) + _ROUNDING)
        if frozen_step(state.log_history) is None:
            self.on_step_end(args, state, control, **kwargs)
        else:
            self._freeze(**kwargs)

    def on_optimizer_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if self._frozen:
            _table(kwargs["model"]).detach().index_copy_(0, *self._frozen)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if self._frozen:
            return
        epoch = (state.epoch or 0) + _ROUNDING
        if self.epoch != "auto":
            due = epoch >= self.epoch
        elif due := int(epoch) > self._epochs_seen:
            self._epochs_seen = int(epoch)
            self._log({"epoch_sld": _current_sld(**kwargs)}, args, state, control)
            trace = [entry["epoch_sld"] for entry in state.log_history if "epoch_sld" in entry]
            due = trace.index(min(trace)) < len(trace) - self.patience
        if due:
            self._freeze(**kwargs)
            self._log({"pitch_frozen": 1}, args, state, control)

    def _freeze(self, model: PreTrainedModel, processing_class: MelodyTokenizer, **_: Any) -> None:
        table = _table(model).detach()
        ids = torch.tensor(pitch_token_ids(processing_class), device=table.device)
        self._frozen = ids, table[ids]


class OverlapCallback(_LoggingCallback):
    """After each epoch, samples `n` melodies and logs their two entropy OAs against `reference`.

    Other arguments go to `sample`. It draws from a seed of its own, so training is unchanged.
    """

    def __init__(self, reference: Music, n: int = 128, seed: int = 0, **sampling: Any) -> None:
        real = gather(reference)[0]
        self.has_enough = are_enough(real, range(n))
        if not self.has_enough:
            warnings.warn(f"too few melodies to log an OA: each set needs {MIN_MELODIES}", stacklevel=2)
        self.reference = entropies(real) if self.has_enough else {}
        self.sampling = {"n": n, "seed": seed, **sampling}

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if state.is_world_process_zero and self.has_enough:
            generated = entropies(sample(kwargs["model"], kwargs["processing_class"], **self.sampling))
            scores = {
                f"{name}_oa": overlapping_area(values, self.reference[name]) for name, values in generated.items()
            }
            self._log(scores, args, state, control)


class StopOnNaNCallback(TrainerCallback):
    """Raises before a diverged model can be saved over a good one. It needs `logging_nan_inf_filter=False`."""

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if not all(math.isfinite(kwargs["logs"].get(name, 0)) for name in ("loss", "eval_loss")):
            self._stop(state)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if control.should_save and not all(weights.isfinite().all() for weights in kwargs["model"].parameters()):
            self._stop(state)

    on_epoch_end = on_step_end

    @staticmethod
    def _stop(state: TrainerState) -> None:
        raise UserError(
            f"the loss was no longer a number by step {state.global_step}, so training stopped with its earlier "
            "checkpoints kept: try a lower learning rate"
        )
