"""How much sooner `train` reaches, from nothing, the best bits a note that a user's own pipeline has in ten minutes.

That pipeline is MidiTok's REMI, a stock Llama and the Trainer, with sorted batches. Short trials choose its attention,
batch size and rate. Both sides are scored on the validation split of `folk`, and only the time in training counts.
"""

import argparse
import math
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import symusic
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import Trainer, TrainerCallback, TrainingArguments

import hf_symbolic as hs
from hf_symbolic.training.architectures import build
from hf_symbolic.training.arguments import training_arguments
from hf_symbolic.training.fitting import fit
from hf_symbolic.training.process import keep_freed_memory
from hf_symbolic.training.setting_up import set_up

from .training import LLAMA_PADDING_MULTIPLE, llama_like

CHOICES: dict[str, tuple[Any, ...]] = {"attention": ("sdpa", "eager"), "rows": (4, 2, 16), "rate": (3e-3, 1.5e-3, 6e-3)}
MAX_LENGTH = 1024
OUR_STEPS = (70, 100, 140, 200, 280, 400, 560, 800, 1100, 1600)
_WARM_UP_SHARE, _SCORED_FROM_SHARE, _SCORINGS = 0.03, 0.8, 2
_NO_LABEL = -100


def remi_rows(tokenizer: Any, melodies: list[hs.Melody]) -> list[list[int]]:
    scores = (symusic.Score.from_midi(hs.dumps(melody.without_page(), "mid")) for melody in melodies)
    return [[tokenizer["BOS_None"], *tokenizer.encode(score)[0].ids, tokenizer["EOS_None"]] for score in scores]


def sorted_batches(rows: list[list[int]], size: int) -> list[dict[str, torch.Tensor]]:
    """Padding on the right needs no mask."""
    tensors, batches = [torch.tensor(row) for row in sorted(rows, key=len)], []
    for first in range(0, len(tensors), size):
        labels = pad_sequence(tensors[first : first + size], batch_first=True, padding_value=_NO_LABEL)
        labels = torch.nn.functional.pad(labels, (0, -labels.shape[1] % LLAMA_PADDING_MULTIPLE), value=_NO_LABEL)
        batches.append({"input_ids": labels.clamp(min=0), "labels": labels})
    return batches


@torch.no_grad()
def bits_of(model: Any, batches: list[dict[str, torch.Tensor]]) -> float:
    return sum(float(model(**batch, num_items_in_batch=1).loss) for batch in batches) / math.log(2)


class ByTheClock(TrainerCallback):
    """Warms the rate up and lets it fall to nothing over so many seconds of training, and scores on the way."""

    def __init__(self, seconds: float, scorings: int, held_out: list[dict[str, torch.Tensor]]) -> None:
        self.seconds, self.held_out, self.spent = seconds, held_out, 0.0
        self.due = np.linspace(seconds, _SCORED_FROM_SHARE * seconds, scorings).tolist()
        self.bits: list[float] = []

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        share, self.started = self.spent / self.seconds, time.perf_counter()
        for group in kwargs["optimizer"].param_groups:
            group["lr"] = args.learning_rate * min(share / _WARM_UP_SHARE, 1 - share)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.spent += time.perf_counter() - self.started
        if self.spent >= self.due[-1]:
            self.bits.append(bits_of(kwargs["model"], self.held_out))
            self.due.pop()
            control.should_training_stop = not self.due or self.spent >= self.seconds


def peers_best(train: list[hs.Melody], validation: list[hs.Melody], seconds: float, scratch: Path) -> float:
    from miditok import REMI, TokenizerConfig

    # Twelve steps to a beat hold triplets and sixteenths, which its default grid would round.
    settings = {"use_velocities": False, "use_time_signatures": True, "use_pitchdrum_tokens": False}
    signatures = {2: [2, 3, 4], 4: [1, 2, 3, 4, 5, 6], 8: [3, 6, 9, 12]}
    tokenizer = REMI(TokenizerConfig(beat_res={(0, 8): 12}, time_signature_range=signatures, **settings))
    windows = [
        row[at : at + MAX_LENGTH] for row in remi_rows(tokenizer, train) for at in range(0, len(row), MAX_LENGTH)
    ]
    held_out, notes = sorted_batches(remi_rows(tokenizer, validation), 4), sum(map(len, validation))
    recipe = hs.Recipe.preset().from_nothing().updated(training={"use_cpu": True})
    ours, bf16 = build(recipe)[0], training_arguments(recipe, scratch).bf16

    @cache
    def best_after(seconds: float, attention: str, rows: int, rate: float, scorings: int = 1) -> float:
        model, clock = llama_like(ours, vocab_size=len(tokenizer)), ByTheClock(seconds, scorings, held_out)
        model.set_attn_implementation(attention)
        quiet: dict[str, Any] = {"save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True, "use_cpu": True}
        learning: dict[str, Any] = {"learning_rate": rate, "weight_decay": 0.1, "bf16": bf16, "num_train_epochs": 1000}
        arguments = TrainingArguments(str(scratch), per_device_train_batch_size=1, **quiet, **learning)
        dataset: Any = sorted_batches(windows, rows)
        Trainer(model, arguments, lambda one_batch: one_batch[0], dataset, callbacks=[clock]).train()
        bits = min(clock.bits) / notes
        print(f"Llama, {attention}, {rows} rows, rate {rate}, {seconds:.0f} s: {bits:.3f} bits a note", flush=True)
        return bits

    best = {name: values[0] for name, values in CHOICES.items()}
    for name, values in CHOICES.items():
        best = min((best | {name: value} for value in values), key=lambda trial: best_after(seconds / 30, **trial))
    return best_after(seconds, **best, scorings=_SCORINGS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="the peer's; each trial takes a thirtieth")
    parser.add_argument("--bits", type=float, help="skip the peer, and time our way to so many bits a note")
    arguments = parser.parse_args()
    seconds = arguments.seconds
    keep_freed_memory()
    corpus = hs.load_corpus("folk")
    train, validation = (hs.to_melodies(corpus[name]) for name in ("train", "validation"))
    with tempfile.TemporaryDirectory() as scratch:
        target = arguments.bits or peers_best(train, validation, seconds, Path(scratch))
        for steps in OUR_STEPS:
            model, tokenizer, spent = our_run(corpus, steps, Path(scratch))
            bits = hs.bits_per_note(model, tokenizer, validation)
            print(f"Ours, {steps} steps, {spent:.1f} s: {bits:.3f} bits a note", flush=True)
            if bits <= target:
                return print(f"{seconds / spent:.1f}x sooner")


def our_run(corpus: Any, steps: int, scratch: Path) -> tuple[Any, Any, float]:
    quiet = {"max_steps": steps, "use_cpu": True, "eval_strategy": "no", "save_strategy": "no", "disable_tqdm": True}
    recipe = hs.Recipe.preset().from_nothing().updated(training=quiet | {"logging_strategy": "no"})
    arguments = training_arguments(recipe, scratch)
    model, tokenizer, windows, _ = set_up(corpus, hs.to_melodies(corpus["train"]), [], recipe, arguments, None)
    fitted = fit(model, tokenizer, windows, recipe, arguments)
    return fitted.model, tokenizer, fitted.seconds or math.nan


if __name__ == "__main__":
    main()
