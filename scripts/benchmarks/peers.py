"""Time this package and its peers side by side, in turns, and print median speeds, ratios and peak memory.

The peers need `pip install -e '.[benchmark]'`. The old Transformer-XL is installed into .peers/ on first use.
"""

import argparse
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from hf_symbolic.report.tables.table import Table
from scripts.benchmarks import data, models, sampling, training, worker

# For each kind of work: its unit, then ours, then the peers.
WORK: dict[str, tuple[str, list[worker.Contender]]] = {
    "default-model": ("tokens", [training.our_default, training.llama_fused_attention, training.llama_eager_attention]),
    "busy": ("tokens", [training.quiet, training.busy, training.quiet_in_python, training.busy_in_python]),
    "xl-step": ("tokens", [models.our_step, models.transfo_xl_step]),
    "epoch": ("tokens", [models.our_epoch, models.gpt2_epoch, models.gpt2_epoch_grouped]),
    "sampling": ("tokens", [models.our_sampling, models.gpt2_generate, models.gpt2_generate_static_cache]),
    "one-tune": ("tunes", [sampling.our_tune, sampling.llama_tune]),
    "start-up": ("commands", [sampling.our_command, sampling.bare_imports]),
    "lstm-abc": ("tokens", [models.our_lstm_abc, models.one_hot_loop_abc]),
    "lstm-event1": ("tokens", [models.our_lstm_event1, models.one_hot_loop_event1]),
    "midi": ("files", [data.our_midi, data.miditok_remi]),
    "midi-track": ("files", [data.our_midi, data.miditok_chosen_track]),
    "abc": ("tunes", [data.our_abc, data.music21_abc]),
    "musicxml": ("files", [data.our_musicxml, data.music21_musicxml]),
    "comparison": ("comparisons", [data.our_comparison, data.kde_with_quad]),
}


def measure(name: str, rounds: int, scratch: Path) -> list[list[str]]:
    """Each contender has a process of its own, so memory and library versions are kept apart."""
    unit, contenders = WORK[name]
    with ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        pools = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in contenders]
        for pool, contender in zip(pools, contenders, strict=True):
            pool.submit(worker.set_up, contender, scratch).result()
        speeds = list(zip(*([pool.submit(worker.run).result() for pool in pools] for _ in range(rounds)), strict=True))
        peaks = [pool.submit(worker.peak_megabytes).result() for pool in pools]
    rows = []
    for contender, theirs, peak in zip(contenders, speeds, peaks, strict=True):
        ratios = sorted(ours / other for ours, other in zip(speeds[0], theirs, strict=True))
        ratio = f"{statistics.median(ratios):.1f}x ({ratios[0]:.1f} to {ratios[-1]:.1f})" * (theirs is not speeds[0])
        speed = statistics.median(theirs)
        rows.append(
            [name, contender.__name__, f"{speed:,.{3 * (speed < 1) + (speed < 100)}f} {unit}/s", ratio, f"{peak:,} MB"]
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--midi", type=Path, help="a folder of MIDI files; by default, folk tunes are written out")
    parser.add_argument("--musicxml", type=Path, help="a folder of .mxl files; by default, music21's Bach chorales")
    parser.add_argument("--run", type=Path, default=Path("runs/demo"), help="the demo's run, for one-tune and start-up")
    arguments = parser.parse_args()
    if {"one-tune", "start-up"} & set(arguments.only) and not arguments.run.is_dir():
        parser.error(f"there is no run at {arguments.run}: make demo first, or give --run")
    if "xl-step" in arguments.only and not models.OLD_TRANSFORMERS.exists():
        install = "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(models.OLD_TRANSFORMERS)
        subprocess.run([sys.executable, *install, *models.OLD_REQUIREMENTS], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("midi", "musicxml", "run"):
            if folder := getattr(arguments, kind):
                Path(scratch, kind).symlink_to(folder.resolve())
        for name in arguments.only:
            rows = measure(name, arguments.rounds, Path(scratch))
            print(
                Table.of(name, ["work", "contender", "median speed", "our lead", "peak memory"], rows).to_text(),
                flush=True,
            )


if __name__ == "__main__":
    main()
