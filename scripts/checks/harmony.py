"""Score a run on its corpus of lead sheets, in both directions.

python -m scripts.checks.harmony runs/chords nottingham
"""

import argparse
from collections.abc import Sequence

import numpy as np

import hf_symbolic as hs
from hf_symbolic.measures.harmony import chord_agreement, chord_tone_share, chord_variety
from hf_symbolic.melody import Melody
from scripts.checks.harmony_baseline import observe, tuned


def describe(name: str, tunes: Sequence[Melody]) -> None:
    share, variety = (np.nanmean(list(map(measure, tunes))) for measure in (chord_tone_share, chord_variety))
    print(f"{name}: {share:.1%} of the time on chord tones, and a chord variety of {variety:.2f} bits")


def errors(chosen: Sequence[Melody], written: Sequence[Melody]) -> None:
    print(f"  {1 - chord_agreement(chosen, written):.1%} of the half-bars wrong")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("corpus")
    parser.add_argument("--split", default="test", choices=("test", "validation"))
    arguments = parser.parse_args()
    model, tokenizer = hs.load_checkpoint(arguments.run)
    corpus = hs.load_corpus(arguments.corpus)
    train, validation, real = (
        [tune for tune in hs.to_melodies(corpus[split]) if tune.chords]
        for split in ("train", "validation", arguments.split)
    )
    real = tokenizer.encode_melodies(real).melodies
    describe(f"{len(real)} real tunes", real)

    baseline = tuned(train, validation)
    theirs = [baseline.harmonize(observe(tune)) for tune in real]
    describe(f"Hidden Markov model, {baseline.settings}", theirs)
    errors(theirs, real)
    ours = [hs.harmonize(model, tokenizer, tune.without_chords())[0] for tune in real]
    describe("hs.harmonize", ours)
    errors(ours, real)
    fewer = 1 - (1 - chord_agreement(ours, real)) / (1 - chord_agreement(theirs, real))
    print(f"  {fewer:.1%} fewer than the hidden Markov model")

    written = [hs.sample(model, tokenizer, chords=tune, seed=seed)[0] for seed, tune in enumerate(real)]
    describe("hs.sample over their chords", written)
    exact = sum(new.chords == old.trim().chords for new, old in zip(written, real, strict=True))
    print(f"  {exact} of {len(real)} carry exactly the chords asked for")


if __name__ == "__main__":
    main()
