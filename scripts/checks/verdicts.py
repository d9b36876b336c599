"""How often a verdict finds fault with real melodies, which should be 5% at most, and with a model's samples.

Each comparison draws two sets of a corpus, of different sizes, and a training set from the rest. In every other one the
versions of a tune are drawn together, as they are in a split.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

import hf_symbolic as hs
from hf_symbolic.measures.comparison import comparison_of
from hf_symbolic.measures.versions import Sketches, group_tunes
from hf_symbolic.report.text.findings import verdict_of

TRAINING_MELODIES = 1000


def shortfalls(generated: Sequence[hs.Melody], real: Sequence[hs.Melody], training: Sequence[hs.Melody]) -> list[str]:
    return verdict_of(comparison_of(generated, real, 8, training, intervals=True, seed=0)).shortfalls


def real_against_real(melodies: list[hs.Melody], sizes: Sequence[int], count: int, seed: int) -> Iterator[list[str]]:
    """The shortfalls of each comparison. Sizes are spread evenly on a log scale."""
    rng = np.random.default_rng(seed)
    tunes = group_tunes(Sketches.of(melodies))
    for number in range(count):
        keys = rng.random(len(melodies))
        shuffled = [melodies[index] for index in np.argsort(keys[tunes] if number % 2 else keys)]
        first, second = np.exp(rng.uniform(np.log(sizes[0]), np.log(sizes[1]), 2)).round().astype(int).cumsum()
        yield shortfalls(shuffled[:first], shuffled[first:second], shuffled[second:][-TRAINING_MELODIES:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", default="folk")
    parser.add_argument("--comparisons", type=int, default=200)
    parser.add_argument("--sizes", type=int, nargs=2, default=[30, 400], metavar=("FEWEST", "MOST"))
    parser.add_argument("--model", help="also judge this checkpoint's samples against the test split")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    splits = {name: hs.to_melodies(split) for name, split in hs.load_corpus(arguments.corpus).items()}
    melodies = [melody for split in splits.values() for melody in split]

    found = list(real_against_real(melodies, arguments.sizes, arguments.comparisons, arguments.seed))
    print(f"A shortfall is claimed in {sum(map(bool, found))} of {len(found)} comparisons of real with real.")
    for claim, count in Counter(claim for claims in found for claim in claims).most_common():
        print(f"  {count}: {claim}")
    if arguments.model:
        fewest, most = arguments.sizes
        samples = hs.sample(*hs.load_checkpoint(arguments.model), most, seed=arguments.seed)
        for size in (fewest, round((fewest * most) ** 0.5), most):
            print(f"{size} samples:", *shortfalls(samples[:size], splits["test"], splits["train"]) or ["not spotted"])


if __name__ == "__main__":
    main()
