"""Dividing a corpus so that every version of a tune is on one side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..measures.versions import SCRAMBLER, Sketches
from ..melody import Ints

SPLITS = ("train", "validation", "test")
HELD_OUT = ("test", "validation")  # in the order in which they are filled
HELD_OUT_SHARE = 0.1
# A held-out split has collapsed if it is this many times smaller or larger than its share.
_COLLAPSE_FACTOR = 3


class Division(NamedTuple):
    """The rows of each split, those that belong in none, and warnings about the split."""

    indices: dict[str, Ints]
    left_out: Ints
    notes: list[str]


def divide(sketches: Sketches, groups: Ints, given: Sequence[str | None], sources: Sequence[str]) -> Division:
    """Keep the split that each melody was `given`, and carve any missing one from the rest."""
    labels = np.array([name or "" for name in given])
    loose = labels == ""  # given no split
    in_train = labels == "train"
    held_out = ~loose & ~in_train
    # A stray copy of a held-out tune, as in all.abc beside test.abc, must not be trained on.
    left_out = loose & np.isin(groups, groups[held_out])
    loose &= ~left_out
    # Where train is a small part of the music it is left whole. Otherwise it is the stray files that stay in train.
    movable = loose if loose.sum() > in_train.sum() else in_train

    pool = np.flatnonzero(loose | in_train)
    missing = [name for name in HELD_OUT if name not in labels]
    carved = carve(sketches.take(pool), groups[pool], missing, movable[pool])
    indices = {name: np.flatnonzero(labels == name) for name in SPLITS}
    indices |= {name: pool[rows] for name, rows in carved.items()}

    notes = collapse_notes(groups[pool], carved, [sources[row] for row in pool.tolist()])
    notes += crossing_notes(groups, indices, sources)
    if loose.any() and not loose.all():
        kept = ", ".join(f"{np.sum(labels == name):,} in {name}" for name in SPLITS if name in labels)
        filled = ["train", *missing] if movable is loose else ["train"]
        notes.append(
            f"the corpus's own split is kept ({kept}), and the {loose.sum():,} melodies outside it, "
            f"such as {sources[int(loose.argmax())]}, go to {' and '.join(filled)}"
        )
    return Division(indices, np.flatnonzero(left_out), notes)


def carve(sketches: Sketches, groups: Ints, names: Sequence[str], movable: NDArray[np.bool_]) -> dict[str, Ints]:
    """The rows of each split: a tenth of the melodies for each one that is named, and the rest for train.

    Tunes are taken in the order of a hash, so file names play no part. One with a version that is not `movable` stays.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    quota = _quota(len(groups))
    is_too_large = sizes > quota
    order = np.lexsort((tune_hashes(sketches, groups), is_too_large))  # by hash, with the too large last
    order = order[~np.isin(order, groups[~movable])]

    in_train = np.ones(len(groups), dtype=bool)
    carved = {}
    for position, name in enumerate(names):
        tunes_to_leave = len(names) - position  # one for train, and one for each split to come
        tunes_to_spare = max(len(order) - tunes_to_leave, 0)
        tunes_for_quota = int(np.searchsorted(np.cumsum(sizes[order]), quota)) + 1
        count = min(tunes_for_quota, tunes_to_spare)
        taken, order = order[:count], order[count:]
        carved[name] = np.flatnonzero(np.isin(groups, taken))
        in_train[carved[name]] = False
    return {"train": np.flatnonzero(in_train)} | carved


def tune_hashes(sketches: Sketches, groups: Ints) -> NDArray[np.uint64]:
    """A hash for each tune, whatever the order of its versions."""
    least = np.full(groups.max(initial=-1) + 1, np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(least, groups, sketches.openings[:, 0])
    # The least of many hashes is small, which unscrambled would send the most copied tunes to test.
    return least * SCRAMBLER


def _quota(melodies: int) -> int:
    return max(round(HELD_OUT_SHARE * melodies), 1)


def collapse_notes(groups: Ints, carved: dict[str, Ints], sources: Sequence[str]) -> list[str]:
    """A warning, if one tune has so many versions that validation or test is far from a tenth of the corpus."""
    quota = _quota(len(groups))
    sizes = {name: len(carved[name]) for name in SPLITS if name in carved}
    held_out = [size for name, size in sizes.items() if name != "train"]
    near_their_share = all(quota / _COLLAPSE_FACTOR <= size <= quota * _COLLAPSE_FACTOR for size in held_out)
    too_few_to_divide = len(groups) < len(sizes)
    if near_their_share or too_few_to_divide:
        return []
    versions = np.flatnonzero(groups == np.bincount(groups).argmax())
    if len(versions) <= quota:
        return []
    return [
        f"the split has collapsed to {', '.join(f'{size:,} {name}' for name, size in sizes.items())}, because "
        f"{len(versions):,} of the {len(groups):,} melodies are versions or near-copies of one tune "
        f"({sources[int(versions[0])]}) and must stay together: remove the copies, or give train and test folders"
    ]


def crossing_notes(groups: Ints, indices: dict[str, Ints], sources: Sequence[str]) -> list[str]:
    """Warnings of leaks: validation melodies with a version in train, and test melodies with one in either."""
    notes = []
    for name, earlier in (("validation", "train"), ("test", "train"), ("test", "validation")):
        crossing = indices[name][np.isin(groups[indices[name]], groups[indices[earlier]])]
        if len(crossing):
            twin = indices[earlier][groups[indices[earlier]] == groups[crossing[0]]][0]
            notes.append(
                f"{len(crossing):,} of the {len(indices[name]):,} {name} melodies have a version in {earlier}, "
                f"which flatters their scores: {sources[crossing[0]]} and {sources[twin]}, for one"
            )
    return notes
