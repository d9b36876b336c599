"""Time everyday work on one tune, on many, and on an hour of music, each with and without chord symbols.

Each cell runs in a new process, and gives seconds by the clock and that process's peak memory, input included. A row
in Python is run on one tune first, so that it does not pay for imports; a command pays for everything. To see whether
a cost grows in line with the input, run again with other `--tunes` and `--minutes`.
"""

import argparse
import multiprocessing
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS, Settings, get_grammar
from hf_symbolic.formats import scan
from hf_symbolic.formats.progression import read_progression
from hf_symbolic.melody import QUARTER, Melody, Meter
from hf_symbolic.report.tables.table import NO_VALUE, Table
from scripts.checks.rhythm import STYLES, fits_midi, play

INPUTS = ("one", "one+chords", "many", "many+chords", "hour", "hour+chords")
QUARTERS_A_MINUTE = 120
REFERENCE_TUNES = 400  # the least that a set is compared with
RUN_VARIABLE = "BENCHMARK_RUN"  # takes --run to each process
FEW = 100  # of the many tunes, for what nobody does to thousands


class Given(NamedTuple):
    """An input, real tunes to compare it with, and an empty folder."""

    melodies: list[Melody]
    reference: list[Melody]
    folder: Path

    def book(self, name: str = "tunes") -> str:
        hs.write(self.reference if name == "reference" else self.melodies, self.folder / f"{name}.abc")
        return str(self.folder / f"{name}.abc")


Work = Callable[[], object]
Clock = Callable[[], float]


class Row(NamedTuple):
    """`prepare` is not timed, but the work that it returns is."""

    prepare: Callable[[Given], Work]
    needs_chords: bool = False
    most_tunes: int | None = None
    is_command: bool = False


def for_each(function: Callable[[Melody], object], given: Given) -> Work:
    def work() -> None:
        for melody in given.melodies:
            function(melody)

    return work


def writing(suffix: str, accompaniment: bool = False) -> Callable[[Given], Work]:
    return partial(for_each, partial(hs.dumps, format=suffix, accompaniment=accompaniment))


def reading(suffix: str, given: Given) -> Work:
    files = [hs.dumps(melody, suffix) for melody in given.melodies]
    return lambda: [hs.loads(file, suffix) for file in files]


def finding_rhythm(given: Given) -> Work:
    random = np.random.default_rng(0)
    files = [play(melody, STYLES["loose"], random).dumps_midi() for melody in given.melodies]
    return lambda: [hs.loads(file, "mid") for file in files]


def reading_progressions(given: Given) -> Work:
    charts = [" | ".join(map(str, melody.chords)) for melody in given.melodies]
    return lambda: [read_progression(chart) for chart in charts]


def encoding(name: str, decode: bool, given: Given) -> Work:
    grammar = get_grammar(name, Settings(chords=any(melody.chords for melody in given.melodies)))

    def encode() -> list[list[int]]:
        results = grammar.encoding.encode_each([melody.quantize(24).melody for melody in given.melodies])
        return [ids.tolist() for ids in results if isinstance(ids, np.ndarray)]

    sequences = encode() if decode else []
    return (lambda: [grammar.decode(ids) for ids in sequences]) if decode else encode


def engraving(given: Given) -> Work:
    from hf_symbolic.report.engraving import engrave

    return for_each(engrave, given)


def testing_two_samples(given: Given) -> Work:
    from hf_symbolic.measures.two_sample import two_sample

    two_sample(given.reference[:30], given.reference[30:60])  # one tune is too few to cause its imports
    return partial(two_sample, given.melodies, given.reference)


def comparing(given: Given) -> Work:
    testing_two_samples(given)
    return partial(hs.compare, given.melodies, given.reference)


def with_model(job: Callable[[Any, Any, Melody], object], given: Given) -> Work:
    return for_each(partial(job, *hs.load_checkpoint(os.environ[RUN_VARIABLE], "cpu")), given)


MODEL_JOBS: dict[str, Callable[[Any, Any, Melody], object]] = {
    "surprisal": lambda model, tokenizer, tune: hs.surprisal(model, tokenizer, tune),
    "harmonize": lambda model, tokenizer, tune: hs.harmonize(model, tokenizer, tune),
    "rewrite": lambda model, tokenizer, tune: hs.rewrite(model, tokenizer, tune, [tune.bars // 2], seed=0),
    "continue": lambda model, tokenizer, tune: hs.sample(model, tokenizer, prompt=tune, bars=tune.bars + 8, seed=0),
    "over-chords": lambda model, tokenizer, tune: hs.sample(model, tokenizer, chords=tune, seed=0),
}


def command(line: str) -> Row:
    """In `line`, TUNES and REFERENCE stand for ABC tunebooks. The cache starts empty."""

    def prepare(given: Given) -> Work:
        words = [given.book(word.lower()) if word.isupper() else word for word in line.split()]
        program = Path(sys.executable).with_name("hf-symbolic")
        environment = os.environ | {"HF_ASSETS_CACHE": str(given.folder / "cache")}
        return partial(
            subprocess.run, [program, *words], cwd=given.folder, env=environment, check=True, capture_output=True
        )

    return Row(prepare, is_command=True)


ROWS = {
    "rhythm": Row(finding_rhythm),
    **{f"read-{suffix}": Row(partial(reading, suffix)) for suffix in ("abc", "musicxml", "mid")},
    "progression": Row(reading_progressions, needs_chords=True),
    **{f"write-{suffix}": Row(writing(suffix)) for suffix in ("abc", "musicxml", "mid")},
    "write-mid-accompanied": Row(writing("mid", accompaniment=True), needs_chords=True),
    **{f"write-{suffix}": Row(writing(suffix), most_tunes=FEW) for suffix in ("wav", "svg", "png")},
    "write-wav-accompanied": Row(writing("wav", accompaniment=True), needs_chords=True, most_tunes=FEW),
    "engrave": Row(engraving, most_tunes=FEW),
    **{f"encode-{name}": Row(partial(encoding, name, False)) for name in ENCODINGS},
    **{f"decode-{name}": Row(partial(encoding, name, True)) for name in ENCODINGS},
    "two-sample": Row(testing_two_samples),
    "compare": Row(comparing),
    **{
        f"model-{name}": Row(partial(with_model, job), needs_chords=name == "over-chords", most_tunes=FEW)
        for name, job in MODEL_JOBS.items()
    },
    "cli-inspect": command("inspect TUNES"),
    "cli-convert": command("convert TUNES --out out"),
    "cli-prepare": command("prepare TUNES --out out"),
    "cli-evaluate": command("evaluate TUNES REFERENCE"),
    "cli-report": command("evaluate TUNES REFERENCE --report report.html"),
}


def joined(sheets: list[Melody], minutes: int) -> Melody:
    """Lead sheets in 4/4, one after another, each time round a semitone higher."""
    sheets = [sheet for sheet in sheets if sheet.meters == (Meter(),)]
    notes, chords = [], []
    start = 0
    for number, sheet in enumerate(cycle(sheets)):
        sheet = sheet.transpose(number // len(sheets))
        notes.append([sheet.onsets + start, sheet.ends + start, sheet.pitches])
        chords += [chord.at(chord.tick + start) for chord in sheet.chords]
        start += int(sheet.bar_lines[-1])
        if start >= minutes * QUARTERS_A_MINUTE * QUARTER:
            break
    onsets, ends, pitches = np.hstack(notes)
    return Melody(onsets, ends, pitches, title="Medley", chords=tuple(chords))


def save_inputs(arguments: argparse.Namespace, scratch: Path) -> None:
    def usable(path: Path, most: int) -> list[Melody]:
        melodies = (outcome.melody for outcome in scan(path))
        return [replace(melody, tempo=None) for melody in islice(filter(None, melodies), most) if fits_midi(melody)]

    def repeated(melodies: list[Melody], count: int) -> list[Melody]:
        return list(islice(cycle(melodies), count))

    references = max(arguments.tunes, REFERENCE_TUNES)
    tunes = [tune.without_chords() for tune in usable(arguments.corpus, 2 * references)]
    sheets = [sheet for sheet in usable(arguments.lead_sheets, references) if sheet.chords]
    hour = joined(sheets, arguments.minutes)
    inputs = {
        "one": [sheets[0].without_chords()],
        "one+chords": [sheets[0]],
        "many": repeated(tunes[::2], arguments.tunes),
        "many+chords": repeated(sheets, arguments.tunes),
        "hour": [hour.without_chords()],
        "hour+chords": [hour],
    }
    for name, melodies in inputs.items():
        reference = repeated(tunes[1::2], max(len(melodies), REFERENCE_TUNES))
        (scratch / name).write_bytes(pickle.dumps((melodies, reference)))
        print(f"{name}: {len(melodies):,} melodies, {sum(map(len, melodies)):,} notes")


def processor_seconds() -> float:
    """Of this process and the commands that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def prepared(name: str, input_file: Path, folder: Path) -> Work:
    warnings.simplefilter("ignore")
    row = ROWS[name]
    melodies, reference = pickle.loads(input_file.read_bytes())
    if not row.is_command:
        row.prepare(Given([melodies[0].cut(0, 8).transpose(1)], reference[:REFERENCE_TUNES], folder))()
    return row.prepare(Given(melodies[: row.most_tunes], reference, folder))


def timed(work: Work, clock: Clock, whose_memory: int) -> str:
    started = clock()
    work()
    seconds = clock() - started
    megabytes = resource.getrusage(whose_memory).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)
    return f"{seconds * 1000:.3g} ms, {megabytes:,} MB" if seconds < 0.9 else f"{seconds:.1f} s, {megabytes:,} MB"


def prepared_and_timed(name: str, input_file: Path, folder: Path, clock: Clock) -> str:
    return timed(prepared(name, input_file, folder), clock, resource.RUSAGE_SELF)


def measure(name: str, input_file: Path, clock: Clock, pool: ProcessPoolExecutor) -> str:
    with tempfile.TemporaryDirectory() as folder:
        if not ROWS[name].is_command:
            return pool.submit(prepared_and_timed, name, input_file, Path(folder), clock).result()
        # A command's peak is never below that of the process that starts it, so that must not hold the input.
        work = pool.submit(prepared, name, input_file, Path(folder)).result()
        return pool.submit(timed, work, clock, resource.RUSAGE_CHILDREN).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="many tunes, such as folk-rnn's data_v2.txt")
    parser.add_argument("lead_sheets", type=Path, help="tunes with chord symbols, such as the Nottingham collection")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="ROW", help=f"patterns for {', '.join(ROWS)}")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--tunes", type=int, default=10_000)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--processor-time", action="store_true", help="work on one core, for a machine that is busy")
    parser.add_argument("--run", default="base", help="a model that has learnt chords, for the model's rows")
    arguments = parser.parse_args()
    os.environ[RUN_VARIABLE] = arguments.run
    clock = processor_seconds if arguments.processor_time else time.perf_counter
    if arguments.processor_time:
        os.environ |= {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1"}
    names = [name for name in ROWS if any(fnmatch(name, pattern) for pattern in arguments.only)]
    if not names:
        parser.error("--only matches no row")
    rows = []
    # A forked server starts each process, which would otherwise count this one's memory as its own.
    context = multiprocessing.get_context("forkserver")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        pool.submit(save_inputs, arguments, Path(scratch)).result()
        for name in names:
            row = ROWS[name]
            cells = [name if row.most_tunes is None else f"{name} (of many, {row.most_tunes})"]
            for input_name in arguments.inputs:
                if row.needs_chords and "chords" not in input_name:
                    cells.append(NO_VALUE)
                else:
                    cells.append(measure(name, Path(scratch, input_name), clock, pool))
            print(*cells, sep=" | ", file=sys.stderr)
            rows.append(cells)
    print(Table.of("", ["work", *arguments.inputs], rows).to_markdown())


if __name__ == "__main__":
    main()
