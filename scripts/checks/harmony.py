"""Score a model on corpora of lead sheets, in both directions, and count the tunes that it ends on the tonic's chord.

python -m scripts.checks.harmony base nottingham path/to/openewld --modes folk
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from transformers import PreTrainedModel

import hf_symbolic as hs
from hf_symbolic.analysis.keys import find_key
from hf_symbolic.key import OCTAVE
from hf_symbolic.measures.harmony import chord_agreement, chord_tone_share, chord_variety
from hf_symbolic.melody import Melody
from scripts.checks.harmony_baseline import observe, tuned

Checkpoint = tuple[PreTrainedModel, hs.MelodyTokenizer]


def describe(name: str, tunes: Sequence[Melody]) -> None:
    share, variety = (np.nanmean(list(map(measure, tunes))) for measure in (chord_tone_share, chord_variety))
    print(f"{name}: {share:.1%} of the time on chord tones, and a chord variety of {variety:.2f} bits", flush=True)


def by_mode(tunes: Sequence[Melody]) -> dict[str, list[Melody]]:
    modes = defaultdict(list)
    for tune in tunes:
        modes[find_key(tune).mode].append(tune)
    return modes


def describe_endings(sheets: Sequence[Melody]) -> None:
    for mode, tunes in by_mode(sheets).items():
        tonics = np.array([find_key(tune).tonic_class for tune in tunes])
        last_notes = np.array([tune.pitches[-1] % OCTAVE for tune in tunes])
        last_roots = [[chord.root_class for chord in tune.chords if chord.root is not None][-1:] for tune in tunes]
        on_chord = sum(root == [tonic] for root, tonic in zip(last_roots, tonics.tolist(), strict=True))
        on_note = np.count_nonzero(last_notes == tonics)
        print(f"  {mode}: of {len(tunes)} tunes, {on_chord} end on the tonic's chord, and {on_note} on the tonic")


def check_corpus(checkpoint: Checkpoint, name: str, split: str, most: int | None) -> None:
    corpus = hs.load_corpus(name)
    train, validation, real = (
        [tune for tune in hs.to_melodies(corpus[each]) if tune.chords] for each in ("train", "validation", split)
    )
    real = checkpoint[1].encode_melodies(real[:most]).melodies
    describe(f"{name}, {len(real)} real tunes", real)
    describe_endings(real)

    baseline = tuned(train, validation)
    theirs = [baseline.harmonize(observe(tune)) for tune in real]
    describe(f"Hidden Markov model, {baseline.settings}", theirs)
    their_errors = 1 - chord_agreement(theirs, real)
    print(f"  {their_errors:.1%} of the half-bars wrong")

    ours = [hs.harmonize(*checkpoint, tune.without_chords())[0] for tune in real]
    describe("hs.harmonize", ours)
    errors = 1 - chord_agreement(ours, real)
    print(f"  {errors:.1%} of the half-bars wrong, which is {1 - errors / their_errors:.1%} fewer")
    describe_endings(ours)

    written = [hs.sample(*checkpoint, chords=tune, seed=seed)[0] for seed, tune in enumerate(real)]
    describe("hs.sample over their chords", written)
    exact = sum(new.chords == old.trim().chords for new, old in zip(written, real, strict=True))
    print(f"  {exact} of {len(real)} carry exactly the chords asked for")


def check_modes(checkpoint: Checkpoint, name: str, split: str, most: int) -> None:
    """Lead sheets are seldom modal, so this takes tunes of each mode from a corpus that need have no chords."""
    tunes = [tune for tunes in by_mode(hs.to_melodies(hs.load_corpus(name)[split])).values() for tune in tunes[:most]]
    print(f"hs.harmonize on {name}")
    describe_endings([hs.harmonize(*checkpoint, tune)[0] for tune in checkpoint[1].encode_melodies(tunes).melodies])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("corpora", nargs="*")
    parser.add_argument("--modes", metavar="CORPUS", help="also harmonise 20 tunes of each mode from this corpus")
    parser.add_argument("--split", default="test", choices=("test", "validation"))
    parser.add_argument("--tunes", type=int, help="use at most this many of each corpus, or of each mode")
    arguments = parser.parse_args()
    checkpoint = hs.load_checkpoint(arguments.run)
    for name in arguments.corpora:
        check_corpus(checkpoint, name, arguments.split, arguments.tunes)
    if arguments.modes:
        check_modes(checkpoint, arguments.modes, arguments.split, arguments.tunes or 20)


if __name__ == "__main__":
    main()
