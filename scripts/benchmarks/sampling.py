"""One tune from a trained default model, in Python and as a whole command."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import hf_symbolic as hs

from .training import LLAMA_INNER_SIZE
from .worker import Work, warmed

TUNES = 20
REQUEST: dict[str, Any] = {"kind": "reel", "key": "D", "form": "AABB"}


def our_tune(scratch: Path) -> Work:
    model, tokenizer = hs.load_checkpoint(scratch / "run", "cpu")
    seeds = iter(range(sys.maxsize))  # new tunes each time, so that the grammar has not met them
    return warmed(lambda: sum(len(hs.sample(model, tokenizer, seed=next(seeds), **REQUEST)) for _ in range(TUNES)))


def llama_tune(scratch: Path) -> Work:
    """As many tokens as our tunes have. Those that we draw and take back are not counted."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    ours, tokenizer = hs.load_checkpoint(scratch / "run", "cpu")
    lengths = [len(tokenizer.encode_melody(tune)) - 1 for tune in hs.sample(ours, tokenizer, TUNES, seed=0, **REQUEST)]
    shared = "vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "tie_word_embeddings"
    config: dict[str, Any] = {name: getattr(ours.config, name) for name in shared}
    model: Any = LlamaForCausalLM(LlamaConfig(**config, intermediate_size=LLAMA_INNER_SIZE, eos_token_id=None)).eval()
    start, saved = torch.tensor([[tokenizer.bos_token_id]]), ours.generation_config
    drawing = {"do_sample": True, "top_k": 0, "temperature": saved.temperature, "min_p": saved.min_p}
    return warmed(lambda: len([model.generate(start, max_new_tokens=length, **drawing) for length in lengths]))


def our_command(scratch: Path) -> Work:
    program = Path(sys.executable).with_name("hf-symbolic")

    def sample() -> int:
        with tempfile.TemporaryDirectory() as folder:
            return _run(program, "sample", scratch / "run", "-n", "1", "--out", Path(folder, "tune.mid"))

    return warmed(sample)


def bare_imports(_: Path) -> Work:
    line = "import torch; from transformers import GenerationMixin, PreTrainedModel"
    return warmed(lambda: _run(sys.executable, "-c", line))


def _run(*command: str | Path) -> int:
    subprocess.run(command, check=True, capture_output=True)
    return 1
