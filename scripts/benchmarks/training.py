"""The demo's recipe, in the precision that it chooses for this processor."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import hf_symbolic as hs
from hf_symbolic.cli import shorten_spinning

from .models import trainer_epoch
from .worker import SelfTimed, Work, warmed

EPOCH_TUNES, BUSY_TUNES = 1600, 320
LLAMA_PADDING_MULTIPLE = 8  # a CPU compiles a product for each new size


def llama_like(ours: Any, **changes: Any) -> Any:
    """A Llama with the width, depth and heads of one of our models, and about as many parameters."""
    from transformers import LlamaConfig, LlamaForCausalLM

    shared = "vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "tie_word_embeddings"
    config: dict[str, Any] = {name: getattr(ours.config, name) for name in shared} | changes
    width, layers = ours.config.hidden_size, ours.config.num_hidden_layers
    in_a_layer = ours.num_parameters(exclude_embeddings=True) / layers
    inner_size = round((in_a_layer - 4 * width**2) / (3 * width) / 32) * 32
    return LlamaForCausalLM(LlamaConfig(**config, intermediate_size=inner_size, eos_token_id=None))


def _default_parts(tunes: int, scratch: Path) -> tuple[Any, Any, Any, dict[str, Any]]:
    """The default model, its tokenizer, its windows and the Trainer's settings."""
    from hf_symbolic.training.architectures import build
    from hf_symbolic.training.arguments import training_arguments
    from hf_symbolic.training.process import keep_freed_memory

    keep_freed_memory()
    recipe = hs.Recipe.preset().from_nothing().updated(training={"use_cpu": True})
    model, tokenizer = build(recipe, chords=False)
    corpus = hs.load_corpus("folk")["train"].shuffle(seed=0, keep_in_memory=True).take(tunes)
    arguments = training_arguments(recipe, scratch)
    settings = {"bf16": arguments.bf16, "per_device_train_batch_size": arguments.per_device_train_batch_size}
    return model, tokenizer, hs.tokenize_corpus(corpus, tokenizer, recipe.max_length), settings


def _default_epoch(tunes: int, scratch: Path) -> Work:
    """As the recipe trains: with Muon, on random batches."""
    from hf_symbolic.data.collator import MelodyCollator

    model, tokenizer, windows, settings = _default_parts(tunes, scratch)
    return warmed(trainer_epoch(model, windows, MelodyCollator(tokenizer.pad_token_id), scratch, muon=True, **settings))


def our_default(scratch: Path) -> Work:
    shorten_spinning()
    return _default_epoch(EPOCH_TUNES, scratch)


def _llama_epoch(attention: str, scratch: Path) -> Work:
    """With the cheaper AdamW, on sorted batches, and with no mask, which padding on the right does not need."""
    from torch.nn import functional as F

    from hf_symbolic.data.collator import MelodyCollator

    ours, tokenizer, windows, settings = _default_parts(EPOCH_TUNES, scratch)
    model = llama_like(ours)
    model.set_attn_implementation(attention)

    def collate(rows: list[dict[str, Any]]) -> dict[str, Any]:
        batch = MelodyCollator(tokenizer.pad_token_id)(rows)
        spare = 0, -batch["labels"].shape[1] % LLAMA_PADDING_MULTIPLE
        return {"input_ids": F.pad(batch["input_ids"], spare), "labels": F.pad(batch["labels"], spare, value=-100)}

    windows = windows.sort("length")
    return warmed(trainer_epoch(model, windows, collate, scratch, train_sampling_strategy="sequential", **settings))


def llama_fused_attention(scratch: Path) -> Work:
    """The library's default."""
    return _llama_epoch("sdpa", scratch)


def llama_eager_attention(scratch: Path) -> Work:
    """In bf16 on a CPU, this is the faster."""
    return _llama_epoch("eager", scratch)


def _beside_a_busy_process(work: Work) -> Work:
    def crowded() -> float | SelfTimed:
        program = f"import os\nwhile os.getppid() == {os.getpid()}: pass"  # it never outlives this process
        with subprocess.Popen([sys.executable, "-c", program]) as neighbour:
            try:
                return work()
            finally:
                neighbour.kill()

    return crowded


def quiet_in_python(scratch: Path) -> Work:
    """With OpenMP's own setting, under which waiting threads spin."""
    return _default_epoch(BUSY_TUNES, scratch)


def busy_in_python(scratch: Path) -> Work:
    return _beside_a_busy_process(quiet_in_python(scratch))


def quiet(scratch: Path) -> Work:
    """As the command line runs."""
    shorten_spinning()
    return _default_epoch(BUSY_TUNES, scratch)


def busy(scratch: Path) -> Work:
    return _beside_a_busy_process(quiet(scratch))
