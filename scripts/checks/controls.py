"""Measures what a model does with requests and edits, against held-out tunes of its corpus."""

import argparse
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import hf_symbolic as hs
from hf_symbolic.analysis.bars import Bars
from hf_symbolic.analysis.keys import find_key
from hf_symbolic.generation.editing.splicing import Passage, spliced
from hf_symbolic.measures.traits import traits
from hf_symbolic.measures.two_sample import two_sample

Checkpoint = tuple[Any, hs.MelodyTokenizer]
Description = tuple[dict[str, Any], Callable[[hs.Melody], bool]]

FEWEST_OF_A_KIND = 50  # in the training split
FREE_SAMPLES = 1200
HIDDEN_BARS = 2
EDITED_TUNES = 100


def is_aabb(tune: hs.Melody) -> bool:
    """Four parts of eight bars, with both repeats exact."""
    span, start = 8 * tune.meter.bar_ticks, int(tune.onsets[0])
    first, second, third, fourth = (Passage.of(tune, start + n * span, start + (n + 1) * span) for n in range(4))
    return Bars(tune).count == 32 and first == second != third and third == fourth


DESCRIPTIONS: list[Description] = [
    ({"kind": "reel"}, lambda tune: tune.kind == "reel"),
    ({"kind": "jig"}, lambda tune: tune.kind == "jig"),
    ({"key": "D major"}, lambda tune: str(find_key(tune)) == "D major"),
    ({"key": "G major", "meter": "6/8"}, lambda tune: (str(find_key(tune)), str(tune.meter)) == ("G major", "6/8")),
    ({"form": "AABB"}, is_aabb),
]


def check_realism(checkpoint: Checkpoint, _: list[hs.Melody], held_out: list[hs.Melody]) -> None:
    """The test grows stronger with more tunes and with a narrower kind, so free samples are matched in both."""
    rng, free = np.random.default_rng(0), hs.sample(*checkpoint, FREE_SAMPLES, seed=100)
    print("| Request | Tunes a side | Asked for | Free, and fitting it | Free, against any tune |")
    print("|---|---|---|---|---|")
    for seed, (request, fits) in enumerate(DESCRIPTIONS):
        real, fitting = ([tune for tune in tunes if fits(tune)] for tunes in (held_out, free))
        size = min(len(real), len(fitting))
        any_real = [held_out[index] for index in rng.permutation(len(held_out))]
        pairs = (hs.sample(*checkpoint, size, seed=seed, **request), real), (fitting, real), (free, any_real)
        scores = [f"{two_sample(ours[:size], theirs[:size]).accuracy:.3f}" for ours, theirs in pairs]
        print("|", " | ".join([", ".join(request.values()), str(size), *scores]), "|", flush=True)


def check_kinds(checkpoint: Checkpoint, train: list[hs.Melody], held_out: list[hs.Melody]) -> None:
    """The classifier sees the notes and the meter. Samples are asked for in the held-out tunes' proportions."""

    def features(tunes: list[hs.Melody]) -> list[list[float]]:
        return [[tune.meter.beats, tune.meter.unit, *traits(tune).values()] for tune in tunes]

    def labels(tunes: list[hs.Melody]) -> list[str]:
        return [str(tune.kind) for tune in tunes]

    counts = Counter(tune.kind for tune in train if tune.kind)
    kinds = [kind for kind, count in counts.most_common() if count >= FEWEST_OF_A_KIND]
    train, real = ([tune for tune in tunes if tune.kind in kinds] for tunes in (train, held_out))
    wanted = Counter(labels(real))
    asked = [tune for kind, count in wanted.items() for tune in hs.sample(*checkpoint, count, kind=kind, seed=0)]
    classifier = RandomForestClassifier(300, random_state=0).fit(features(train), labels(train))
    for name, tunes in (("held-out", real), ("asked-for", asked)):
        is_right = classifier.predict(features(tunes)) == labels(tunes)
        by_kind = [f"{kind} {is_right[np.equal(labels(tunes), kind)].mean():.0%}" for kind in kinds]
        print(f"{len(tunes)} {name} tunes: {is_right.mean():.1%} ({', '.join(by_kind)})")


def notes_of(tune: hs.Melody, first: int) -> set[tuple[int, int]]:
    bars = tune.cut(first, first + HIDDEN_BARS)
    return set(zip(bars.onsets.tolist(), bars.pitches.tolist(), strict=True))


def check_rewrite(checkpoint: Checkpoint, _: list[hs.Melody], held_out: list[hs.Melody]) -> None:
    """The bars are blanked before either method sees the tune. A note is brought back if its onset and pitch are."""
    rng = np.random.default_rng(0)
    tunes = [tune for tune in held_out if tune.bars >= 8 and len(tune.meters) == 1]
    shares = []
    for seed, index in enumerate(rng.permutation(len(tunes))[:EDITED_TUNES].tolist()):
        tune = tunes[index]
        first = int(rng.integers(2, tune.bars - HIDDEN_BARS))
        start, stop = tune.bar_lines[[first, first + HIDDEN_BARS]].tolist()
        blanked = spliced(tune.without_page(), {(start, stop): Passage(())})
        bars, played = Bars(blanked), first - Bars(tune).has_pickup
        numbers = set(bars.numbers[first : first + HIDDEN_BARS])
        (rewritten,) = hs.rewrite(*checkpoint, blanked, bars=numbers, seed=seed)
        (continued,) = hs.sample(
            *checkpoint, prompt=tune, prompt_bars=played, bars=played + HIDDEN_BARS, excerpt=True, seed=seed
        )
        true = notes_of(tune, first)
        shares.append([len(true & notes_of(new, first)) / max(len(true), 1) for new in (rewritten, continued)])
    by_rewrite, by_continuing = np.mean(shares, axis=0)
    print(f"True notes brought back in {len(shares)} tunes: rewrite {by_rewrite:.1%}, continuing {by_continuing:.1%}")


CHECKS = {"realism": check_realism, "kinds": check_kinds, "rewrite": check_rewrite}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run trained on the corpus")
    parser.add_argument("--corpus", default="folk")
    parser.add_argument("--splits", nargs="+", default=["validation", "test"], help="the held-out tunes")
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    arguments = parser.parse_args()
    corpus = hs.load_corpus(arguments.corpus)
    held_out = [tune for split in arguments.splits for tune in hs.to_melodies(corpus[split])]
    checkpoint = hs.load_checkpoint(arguments.run)
    for name in arguments.checks:
        CHECKS[name](checkpoint, hs.to_melodies(corpus["train"]), held_out)


if __name__ == "__main__":
    main()
