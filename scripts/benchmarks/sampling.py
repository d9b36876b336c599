"""One tune from `base`, in Python and as a whole command; and editing with it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import hf_symbolic as hs

from .training import llama_like
from .wide import joined
from .worker import SelfTimed, Work, warmed

TUNES, EDITED_TUNES = 20, 12
REQUEST: dict[str, Any] = {"kind": "reel", "key": "D", "form": "AABB"}
EDITS = {"rewrite": "hs.rewrite(*both, tune, [3, 4], seed=0)", "harmonize": "hs.harmonize(*both, tune)"}
# Runs under either release. The first tune pays for what is done once.
_EDITING = """
import sys, time, hf_symbolic as hs
both, tunes = hs.load_checkpoint(sys.argv[1], "cpu"), hs.read(sys.argv[2])
for index, tune in enumerate(tunes):
    started = time.perf_counter() if index <= 1 else started
    {edit}
print(time.perf_counter() - started)
"""


def our_tune(_: Path) -> Work:
    model, tokenizer = hs.load_checkpoint("base", "cpu")
    seeds = iter(range(sys.maxsize))  # new tunes each time, so that the grammar has not met them
    return warmed(lambda: sum(len(hs.sample(model, tokenizer, seed=next(seeds), **REQUEST)) for _ in range(TUNES)))


def llama_tune(_: Path) -> Work:
    """As many tokens as our tunes have. Those that we draw and take back are not counted."""
    import torch

    ours, tokenizer = hs.load_checkpoint("base", "cpu")
    lengths = [len(tokenizer.encode_melody(tune)) - 1 for tune in hs.sample(ours, tokenizer, TUNES, seed=0, **REQUEST)]
    model, start, saved = llama_like(ours).eval(), torch.tensor([[tokenizer.bos_token_id]]), ours.generation_config
    drawing = {"do_sample": True, "top_k": 0, "temperature": saved.temperature, "min_p": saved.min_p}
    model.generate(start, max_new_tokens=lengths[0], **drawing)
    return lambda: len([model.generate(start, max_new_tokens=length, **drawing) for length in lengths])


def our_command(_: Path) -> Work:
    program = Path(sys.executable).with_name("hf-symbolic")

    def sample() -> int:
        with tempfile.TemporaryDirectory() as folder:
            return _run(program, "sample", "-n", "1", "--out", Path(folder, "tune.mid"))

    return warmed(sample)


def importing_llama(_: Path) -> Work:
    return warmed(lambda: _run(sys.executable, "-c", "from transformers import LlamaForCausalLM"))


def _run(*command: str | Path) -> int:
    subprocess.run(command, check=True, capture_output=True)
    return 1


def _lead_sheets(scratch: Path) -> list[hs.Melody]:
    return [tune for tune in hs.read(scratch / "lead_sheets") if tune.chords and tune.bars >= 8]


def _editing(edit: str, scratch: Path, is_last_release: bool) -> Work:
    sheets = _lead_sheets(scratch)
    hs.write(sheets[:: len(sheets) // (EDITED_TUNES + 1)][: EDITED_TUNES + 1], file := scratch / f"{os.getpid()}.abc")
    model = scratch / "release_run" if is_last_release else "base"
    command: list[Any] = [sys.executable, "-c", _EDITING.format(edit=EDITS[edit]), model, file]
    folder = scratch / "release" if is_last_release else scratch  # Python looks there first for the package
    return lambda: SelfTimed(
        EDITED_TUNES, float(subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL))
    )


def our_rewrite(scratch: Path) -> Work:
    return _editing("rewrite", scratch, is_last_release=False)


def last_releases_rewrite(scratch: Path) -> Work:
    return _editing("rewrite", scratch, is_last_release=True)


def our_harmonize(scratch: Path) -> Work:
    return _editing("harmonize", scratch, is_last_release=False)


def last_releases_harmonize(scratch: Path) -> Work:
    return _editing("harmonize", scratch, is_last_release=True)


def _rewriting(jobs: list[tuple[hs.Melody, int]]) -> Work:
    both = hs.load_checkpoint("base", "cpu")
    return warmed(lambda: len([hs.rewrite(*both, tune, [bar, bar + 1], seed=0) for tune, bar in jobs]))


def rewrite_in_short_tunes(scratch: Path) -> Work:
    return _rewriting([(sheet, 5) for sheet in _lead_sheets(scratch)[:5]])


def rewrite_in_an_hour(scratch: Path) -> Work:
    hour = joined(_lead_sheets(scratch), minutes=60)
    return _rewriting([(hour, bar) for bar in range(100, 1000, 200)])
