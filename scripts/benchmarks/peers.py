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
    "start-up": ("commands", [sampling.our_command, sampling.importing_llama]),
    "rewrite": ("tunes", [sampling.our_rewrite, sampling.last_releases_rewrite]),
    "harmonize": ("tunes", [sampling.our_harmonize, sampling.last_releases_harmonize]),
    "long-rewrite": ("edits", [sampling.rewrite_in_short_tunes, sampling.rewrite_in_an_hour]),
    "lstm-abc": ("tokens", [models.our_lstm_abc, models.one_hot_loop_abc]),
    "lstm-event1": ("tokens", [models.our_lstm_event1, models.one_hot_loop_event1]),
    "midi": ("files", [data.our_midi, data.miditok_remi]),
    "midi-track": ("files", [data.our_midi, data.miditok_chosen_track]),
    "abc": ("tunes", [data.our_abc, data.music21_abc]),
    "musicxml": ("files", [data.our_musicxml, data.music21_musicxml]),
    "comparison": ("comparisons", [data.our_comparison, data.kde_with_quad]),
}
_TWO_RELEASES = ("lead_sheets", "release", "release_run")
NEEDS = {"rewrite": _TWO_RELEASES, "harmonize": _TWO_RELEASES, "long-rewrite": ("lead_sheets",)}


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
    parser.add_argument("--lead-sheets", type=Path, help="tunes with chords to edit, such as the Nottingham collection")
    parser.add_argument("--release", type=Path, help="a checkout of the last release")
    parser.add_argument("--release-run", type=Path, help="a default model with chords that it has trained")
    arguments = parser.parse_args()
    for name, needed in NEEDS.items():
        if name in arguments.only and not all(getattr(arguments, each) for each in needed):
            arguments.only.remove(name)
            print(f"{name} is left out: it needs {', '.join('--' + each.replace('_', '-') for each in needed)}")
    if "xl-step" in arguments.only and not models.OLD_TRANSFORMERS.exists():
        install = "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(models.OLD_TRANSFORMERS)
        subprocess.run([sys.executable, *install, *models.OLD_REQUIREMENTS], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("midi", "musicxml", "lead_sheets", "release", "release_run"):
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
