"""Score the ready models. DATA and WORK are as for `scripts.reproduce.ready_models`.

Choose settings with `--split validation`. The ratings have no such split, so they are scored only when given.
"""

import argparse
import csv
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import hf_symbolic as hs
from hf_symbolic.measures.copying import longest_matches
from hf_symbolic.measures.traits import traits
from hf_symbolic.measures.two_sample import two_sample
from hf_symbolic.melody import Melody
from scripts.reproduce import ready_corpus
from scripts.reproduce.ready_corpus import BENCHMARKS, SOURCES, Corpus

MOST_TUNES_OF_A_STYLE = 400  # for the classifier to learn from


def print_bits(ready: tuple[Any, Any], corpus: Corpus, split: str) -> None:
    """The model is not told the style, as it would not be for a user's file."""
    for name, melodies in corpus[split].items():
        print(
            f"{name}: {hs.bits_per_note(*ready, [replace(melody, style=None) for melody in melodies]):.3f} bits a note"
        )


def print_realism(samples: dict[str, list[Melody]], corpus: Corpus, split: str) -> None:
    learnt = [melody for melodies in corpus["train"].values() for melody in melodies]
    for name in BENCHMARKS:
        real = corpus[split][name]
        ours = samples[SOURCES[name].style]
        result = two_sample(ours, real)
        print(f"{name}: two-sample {result.accuracy:.3f} (real tunes {result.floor:.3f}), {len(ours)} to {len(real)}")
        print(*(f"  {tell}" for tell in result.tells), sep="\n")
        matches = longest_matches([*ours, *real], learnt)
        print(
            f"  longest learnt passage: mean {matches[: len(ours)].mean():.1f}, real {matches[len(ours) :].mean():.1f}"
        )


def print_styles(samples: dict[str, list[Melody]], corpus: Corpus) -> None:
    """A forest learns the styles from real tunes' notes, and names those of other real tunes and of samples."""

    def features(melodies: list[Melody]) -> list[list[float]]:
        return [list(traits(melody.quantize(24).melody).values()) for melody in melodies]

    learnt, held_out = ready_corpus.pieces(corpus, "train"), ready_corpus.pieces(corpus, "validation")
    order = np.random.default_rng(0).permutation(len(learnt))
    by_style = [[learnt[row] for row in order if learnt[row].style == style] for style in samples]
    examples = [melody for melodies in by_style for melody in melodies[:MOST_TUNES_OF_A_STYLE]]
    forest = RandomForestClassifier(200, class_weight="balanced", random_state=0)
    forest.fit(features(examples), [melody.style for melody in examples])
    for style, ours in samples.items():
        real = [melody for melody in held_out if melody.style == style]
        of_ours, of_real = (np.mean(forest.predict(features(each)) == style) for each in (ours, real))
        print(f"{style}: {of_ours:.0%} of samples named, and {of_real:.0%} of real tunes: {of_ours / of_real:.0%}")


def print_ratings(listener: tuple[Any, Any], file: Path) -> None:
    """Pearson's r between listeners' ratings of a last note and how expected its pitch is."""
    pairs = defaultdict(list)
    for row in csv.DictReader(file.read_text(encoding="utf-8").splitlines()):
        notes = [*json.loads(row["context_notes"]), [float(row["probe_onset"]), 1, int(row["probe_pitch"])]]
        melody = Melody.from_dict({"notes": notes, "meter": row["meter"]})
        pairs[row["study"]].append((float(row["rating"]), -hs.surprisal(*listener, melody)["pitch_bits"][-1]))
    for study, values in pairs.items():
        print(f"{study}: r = {np.corrcoef(np.transpose(values))[0, 1]:.3f} over {len(values)} ratings")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default="base")
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    parser.add_argument("--samples", type=int, default=400, help="of the fiddle style; the others get half as many")
    parser.add_argument("--ratings", type=Path, help="a CSV file of listeners' ratings, to score in place of all else")
    arguments = parser.parse_args()
    ready = hs.load_checkpoint(arguments.model)
    if arguments.ratings:
        return print_ratings(ready, arguments.ratings)
    corpus = ready_corpus.load(arguments.data, arguments.work / "corpus.pickle")
    print_bits(ready, corpus, arguments.split)
    if arguments.samples and (styles := ready[1].settings.styles):
        counts = {style: arguments.samples // (1 if style == "fiddle" else 2) for style in styles}
        samples = {style: hs.sample(*ready, count, style=style, seed=0) for style, count in counts.items()}
        print_realism(samples, corpus, arguments.split)
        print_styles(samples, corpus)


if __name__ == "__main__":
    main()
