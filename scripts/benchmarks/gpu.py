"""On a GPU, in under ten minutes: the model tests, then training and sampling beside a stock Llama and the old
Transformer-XL. Each result is added to OUT/gpu.jsonl as it comes.

    python -m scripts.benchmarks.gpu OUT

The old Transformer-XL is timed if `peers --only xl-step` has put it in .peers/. Nothing is downloaded.
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

import hf_symbolic as hs

from . import models
from .training import llama_like

TESTS = ("tests/models/test_models.py", "tests/models/test_decoding.py", "tests/models/test_ecosystem.py")
TEST_SECONDS, SECONDS_EACH = 200, 10
SAMPLED_TOKENS = 512
Step = Callable[[], object]


def _ours(device: str) -> tuple[Any, Any]:
    tokenizer = hs.MelodyTokenizer("remi")
    model: Any = hs.TransformerXLForCausalLM(hs.TransformerXLConfig(vocab_size=len(tokenizer)))
    return model.to(device), tokenizer


def _training(model: Any, backward: Callable[[torch.Tensor], object], device: str, rows: int) -> tuple[Step, int]:
    optimizer = torch.optim.AdamW(model.to(device).train().parameters(), 8e-4, fused=True)
    ids = torch.randint(models.VOCABULARY, (rows, models.LENGTH), device=device)

    def step() -> None:
        with torch.autocast(device, torch.bfloat16):
            backward(ids)
        optimizer.step()
        optimizer.zero_grad()

    return step, ids.numel()


def our_training(device: str, rows: int) -> tuple[Step, int]:
    model = _ours(device)[0]
    return _training(model, lambda ids: model(ids, labels=ids).loss.backward(), device, rows)


def llama_training(device: str, rows: int) -> tuple[Step, int]:
    """With its default fused attention."""
    model = llama_like(_ours("cpu")[0])
    return _training(model, lambda ids: model(ids, labels=ids).loss.backward(), device, rows)


def old_transformer_xl_training(device: str, rows: int) -> tuple[Step, int]:
    if not models.OLD_TRANSFORMERS.exists():
        raise FileNotFoundError(models.OLD_TRANSFORMERS.name)
    return _training(*models.old_transformer_xl(), device, rows)


def our_sampling(device: str, rows: int) -> tuple[Step, int]:
    """With the grammar's mask."""
    both, count = _ours(device), 4 * rows
    return lambda: hs.sample(*both, count, max_tokens=SAMPLED_TOKENS, bars=1000, excerpt=True), count * SAMPLED_TOKENS


def llama_sampling(device: str, rows: int) -> tuple[Step, int]:
    model, prompts = (
        llama_like(_ours("cpu")[0]).to(device).eval(),
        torch.zeros(4 * rows, 1, dtype=torch.long).to(device),
    )
    drawing = {"max_new_tokens": SAMPLED_TOKENS, "do_sample": True, "top_k": 0}
    return lambda: model.generate(prompts, **drawing), len(prompts) * SAMPLED_TOKENS


CONTENDERS = (our_training, llama_training, our_sampling, llama_sampling, old_transformer_xl_training)


def tokens_a_second(contender: Callable[[str, int], tuple[Step, int]], device: str, rows: int, seconds: float) -> float:
    step, tokens = contender(device, rows)
    synchronize = torch.accelerator.synchronize if device != "cpu" else lambda: None
    step()
    synchronize()
    started, steps = time.perf_counter(), 0
    while not steps or time.perf_counter() - started < seconds:
        step()
        synchronize()
        steps += 1
    return steps * tokens / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--device", default="cuda", help="cpu tries the script itself")
    parser.add_argument("--rows", type=int, default=models.ROWS, help="in training; four times as many are sampled")
    parser.add_argument("--seconds", type=float, default=SECONDS_EACH, help="for each contender")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)

    def record(name: str, measure: Callable[[], object]) -> None:
        try:
            result = {"result": measure()}
        except Exception as error:  # one failure must not cost the other figures
            result = {"error": repr(error)}
        with (arguments.out / "gpu.jsonl").open("a") as file:
            for stream in (file, sys.stdout):
                print(json.dumps({"name": name} | result), file=stream, flush=True)

    record("device", lambda: torch.cuda.get_device_name() if arguments.device == "cuda" else arguments.device)
    command = [sys.executable, "-m", "pytest", "-q", *TESTS]
    record("tests", lambda: subprocess.run(command, capture_output=True, text=True, timeout=TEST_SECONDS).stdout[-500:])
    # Each has a process of its own, since one imports another version of transformers.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for contender in CONTENDERS:
            timing = pool.submit(tokens_a_second, contender, arguments.device, arguments.rows, arguments.seconds)
            record(f"{contender.__name__}, tokens a second", timing.result)


if __name__ == "__main__":
    main()
