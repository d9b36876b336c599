"""Check that fine-tuning `base` on a small collection gives a good model soon, and that its scores are honest.

    python -m scripts.checks.own_tunes DATA runs/own-tunes

DATA holds nottingham/, openewld/ and collections/, in which each folder has a mine.abc to learn and an others.abc to
score on. The models that are trained from nothing do not depend on `base`, so the work folder keeps them for next time.
"""

import argparse
import os
import shutil
import subprocess
import sys
import warnings
from importlib.util import find_spec
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

import hf_symbolic as hs
from hf_symbolic.assets import READY_MODELS
from hf_symbolic.measures import fingerprints
from hf_symbolic.measures.copying import longest_matches
from hf_symbolic.measures.harmony import chord_agreement, chord_tone_share
from hf_symbolic.melody import Melody
from hf_symbolic.training.process import keep_freed_memory
from hf_symbolic.training.results import RunResults
from hf_symbolic.training.run_folder import read_results

MOST_BITS, MOST_SECONDS = 2.9, 60
MOST_AGREEMENT_LOST, MOST_CHORD_TONES_OFF = 0.03, 0.08
WIDE_SPAN = 19  # semitones
SIZES = (5, 50, 500, 5000)
# Essen's German songs. The Chinese and the children's songs are among the collections.
ESSEN_BOOKS = ("altdeu", "ballad", "boehme", "dva", "erk", "fink", "lot", "lux", "zuccal")
SCORES_ONLY = {"samples": 1, "training": {"disable_tqdm": True, "logging_strategy": "no"}}
COMMAND: list[Any] = [sys.executable, "-c", "import sys; from hf_symbolic.cli import main; sys.exit(main())"]


def say(holds: bool | np.bool_, claim: str) -> bool:
    print("ok  " if holds else "FAIL", claim, flush=True)
    return bool(holds)


def trained(melodies: list[Melody], out: Path, **changes: Any) -> tuple[Any, Any]:
    hs.train(melodies, out, hs.Recipe.preset().updated(**SCORES_ONLY | changes), resume=True, report=False)
    return hs.load_checkpoint(out)


def not_in_base(melodies: list[Melody]) -> list[Melody]:
    return list(
        compress(melodies, ~fingerprints.Fingerprints.load(READY_MODELS["base"] / fingerprints.FILE).knows(melodies))
    )


def results_of(run: Path) -> RunResults:
    results = read_results(run)
    assert results
    return results


def collections(data: Path, work: Path) -> list[bool]:
    """The README's command on each collection: its time, its bits a note, and its samples."""
    base, checks, all_bits = hs.load_checkpoint("base"), [], []
    from_base = hs.sample(*base, n=128, seed=0)
    for folder in sorted((data / "collections").glob("*/")):
        run, before = work / folder.name, os.times()
        subprocess.run([*COMMAND, "train", folder / "mine.abc", "--out", run], check=True, capture_output=True)
        *_, user, system, seconds = np.subtract(os.times(), before)
        results = results_of(run)
        claim = f"{folder.name}: {seconds:.0f} s with its report, and {user + system:.0f} s of processor time"
        checks.append(say(seconds <= MOST_SECONDS, claim))

        mine, others, samples = (
            hs.read(path) for path in (folder / "mine.abc", folder / "others.abc", run / "samples")
        )
        tuned, unknown = hs.load_checkpoint(run), not_in_base(others)
        all_bits.append(hs.bits_per_note(*tuned, others))
        print(
            f"     {all_bits[-1]:.2f} bits a note on others.abc, against base's {hs.bits_per_note(*base, others):.2f}; "
            f"{hs.bits_per_note(*tuned, unknown):.2f} on the {len(unknown)} of {len(others)} that base does not know; "
            f"{results.bits_per_note:.2f} by {results.folds} folds of mine.abc"
        )
        ours, theirs = (hs.compare(s, others, intervals=False)["two_sample"]["accuracy"] for s in (samples, from_base))
        checks.append(say(ours < theirs, f"two-sample accuracy {ours:.2f}, against base's {theirs:.2f}"))
        ours, theirs = (longest_matches(tunes, mine) for tunes in (samples, others))
        checks.append(
            say(
                ours.mean() <= theirs.mean(),
                f"samples share {ours.mean():.1f} notes with mine.abc (at most {ours.max()}), "
                f"and others.abc {theirs.mean():.1f} (at most {theirs.max()})",
            )
        )
        wide = [f"{sum(np.ptp(t.pitches) > WIDE_SPAN for t in tunes)} of {len(tunes)}" for tunes in (samples, mine)]
        print(f"     {wide[0]} samples span over {WIDE_SPAN} semitones, and {wide[1]} tunes of mine.abc")
    return [*checks, say(np.mean(all_bits) <= MOST_BITS, f"the mean is {np.mean(all_bits):.3f} bits a note")]


def essen_songs() -> tuple[list[Melody], list[Melody]]:
    """Songs to learn, in a seeded order, and others to score on, which neither they nor `base` have versions of."""
    spec = find_spec("music21")
    assert spec and spec.origin
    books = sorted(Path(spec.origin).parent.glob("corpus/essenFolksong/*.abc"))
    corpus = hs.load_corpus([book for book in books if book.name.startswith(ESSEN_BOOKS)])
    songs = hs.to_melodies(corpus["train"]) + hs.to_melodies(corpus["validation"])
    order = np.random.default_rng(0).permutation(len(songs))
    return [songs[index] for index in order], not_in_base(hs.to_melodies(corpus["test"]))


def sizes(data: Path, work: Path, counts: list[int]) -> list[bool]:
    """At every size the default is at least as good as a new model, and as `base` itself."""
    songs, held_out = essen_songs()
    base, checks = hs.bits_per_note(*hs.load_checkpoint("base"), held_out), []
    for count in counts:
        ours = hs.bits_per_note(*trained(songs[:count], work / f"essen-{count}"), held_out)
        new = trained(songs[:count], work.parent / f"from-nothing-{count}", model="transformer-xl")
        theirs = hs.bits_per_note(*new, held_out)
        beside = f"against {theirs:.2f} from nothing and base's {base:.2f}"
        claim = f"{len(songs[:count]):,} songs: {ours:.2f} bits a note, {beside}"
        checks.append(say(ours <= min(theirs, base), claim))
    return [*checks, still_harmonizes(data, work / f"essen-{max(counts)}")]


def still_harmonizes(data: Path, run: Path) -> bool:
    """Whether a run that learnt no chords harmonises Nottingham's test tunes nearly as well as `base`."""
    sheets = [tune for tune in hs.to_melodies(hs.load_corpus(data / "nottingham")["test"]) if tune.chords][::2]
    before, after = (
        chord_agreement([hs.harmonize(model, tokenizer, tune.without_chords())[0] for tune in sheets], sheets)
        for model, tokenizer in map(hs.load_checkpoint, ("base", str(run)))
    )
    claim = f"after {run.name}, harmonize agrees with {len(sheets)} tunes {after:.1%} of the time, and did {before:.1%}"
    return say(after >= before - MOST_AGREEMENT_LOST, claim)


def chords(data: Path, work: Path) -> list[bool]:
    """Harmonising outlasts fine-tuning on bare melodies, and fifty lead sheets teach their chords."""
    run = work / "chinese"  # the collection that is least like Nottingham
    if not run.exists():
        trained(hs.read(data / "collections/chinese/mine.abc"), run)
    checks = [still_harmonizes(data, run)]

    corpus = hs.load_corpus(data / "openewld")
    tuned = trained(hs.to_melodies(corpus["validation"])[:50], work / "openewld")
    real = tuned[1].encode_melodies([tune for tune in hs.to_melodies(corpus["test"]) if tune.chords]).melodies
    over = [hs.sample(*tuned, chords=tune, seed=seed)[0] for seed, tune in enumerate(real[::2])]
    free = [tune for tune in hs.sample(*tuned, n=32, seed=0) if tune.chords]
    for name, ours, theirs in (("over test tunes' chords", over, real[::2]), ("with their own chords", free, real)):
        share, target = (np.nanmean([chord_tone_share(tune) for tune in tunes]) for tunes in (ours, theirs))
        claim = f"{len(ours)} samples {name} are {share:.0%} chord tones, and real tunes {target:.0%}"
        checks.append(say(abs(share - target) <= MOST_CHORD_TONES_OFF, claim))
    return checks


def known(work: Path) -> list[bool]:
    """A copy of music that `base` has learnt is recognised. One step of training is enough to show that."""
    hs.write(hs.to_melodies(hs.load_corpus("folk")["train"]), work / "copy.abc")
    command = [*COMMAND, "train", f"{work}/copy.abc", "--out", f"{work}/copy", "--max_steps", "1", "--samples", "8"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    lines = [line for line in printed.splitlines() if "already knows" in line]
    return [say(bool(lines), f"a copy of folk's training split: {' '.join(lines) or 'nothing is said'}")]


def main() -> None:
    parts = ("collections", "sizes", "chords", "known")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    arguments = parser.parse_args()
    work = arguments.work / "from-base"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    keep_freed_memory()
    warnings.simplefilter("ignore")
    checks = collections(arguments.data, work) if "collections" in arguments.only else []
    checks += chords(arguments.data, work) if "chords" in arguments.only else []
    checks += known(work) if "known" in arguments.only else []
    checks += sizes(arguments.data, work, arguments.sizes) if "sizes" in arguments.only else []
    sys.exit(not all(checks))


if __name__ == "__main__":
    main()
