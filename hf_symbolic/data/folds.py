"""Cross-validation: a corpus divided afresh, so that over its folds every tune is tested exactly once."""

import heapq
from pathlib import Path

import numpy as np
from datasets import DatasetDict

from ..errors import UserError, check_whole_number
from ..formats.rows import iterate_tables
from ..measures.versions import Sketches
from ..melody import Ints
from .cache import cache_key, cached
from .prepared import (
    GIVEN,
    Manifest,
    digest_of,
    features_of,
    info_of,
    regroup,
    rows_at,
    save_groups,
    save_splits,
    saved_groups,
    sketch,
    spool,
    write_manifest,
)
from .selection import Selection
from .split import SPLITS, carve, tune_hashes

# A fold is worth a warning if it is this many times larger than its share.
_UNEVEN_FACTOR = 2


def check_folds(folds: int | None, fold: int | None) -> None:
    if folds is None:
        if fold is not None:
            raise UserError("fold needs folds, the number of folds that there are")
        return
    check_whole_number("folds", folds, 2)
    if fold is None:
        raise UserError(f"folds needs fold, the one to test on, from 0 to {folds - 1}")
    check_whole_number("fold", fold, 0, folds - 1)


def assign_folds(sketches: Sketches, groups: Ints, folds: int) -> Ints:
    """The fold of each melody. Each tune, from the one with most versions down, joins the smallest fold so far.

    Tunes with as many versions are taken in the order of a hash, so file names play no part.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    if len(sizes) < folds:
        raise UserError(f"{folds:,} folds need as many different tunes, and the corpus has {len(sizes):,}")
    smallest_first = [(0, fold) for fold in range(folds)]
    fold_of_tune = np.zeros(len(sizes), dtype=np.int64)
    for tune in np.lexsort((tune_hashes(sketches, groups), -sizes)):
        size, fold = smallest_first[0]
        fold_of_tune[tune] = fold
        heapq.heapreplace(smallest_first, (size + int(sizes[tune]), fold))
    return fold_of_tune[groups]


def take_fold(corpus: DatasetDict, folds: int, fold: int) -> Path:
    """A prepared folder that tests on one fold. A tenth of the other folds is for validation."""
    info, features, known = info_of(corpus), features_of(corpus), saved_groups(corpus["train"])
    has_own_split = any(corpus[name].info.description == GIVEN for name in SPLITS)

    def build(folder: Path) -> None:
        tables = (Selection().apply(table) for name in SPLITS for table in iterate_tables(corpus[name]))
        with spool(folder, {"all": tables}, features) as pooled:
            if not len(pooled["all"]):
                raise UserError("the corpus has no melodies to divide into folds")
            sketches = sketch(pooled["all"])
            groups = regroup(pooled["all"], sketches, known)
            assigned = assign_folds(sketches, groups, folds)
            rest = np.flatnonzero(assigned != fold)
            carved = carve(sketches.take(rest), groups[rest], ["validation"], np.ones(len(rest), dtype=bool))
            indices = {name: rest[rows] for name, rows in carved.items()} | {"test": np.flatnonzero(assigned == fold)}
            splits = {name: rows_at(pooled["all"], indices[name]) for name in SPLITS}
            # As a given split, the test fold is never filled from train when a selection leaves it empty.
            save_splits(folder, splits, features, info, given=["test"])
        save_groups(folder, known)
        notes = _uneven_notes(np.bincount(assigned))
        if has_own_split:
            notes.append("the folds are drawn from the whole corpus, so the split that it came with is not kept")
        write_manifest(folder, Manifest([], notes))

    key = cache_key("folds", folds, fold, info.dataset_name, info.license, has_own_split, digest_of(corpus), known)
    return cached("corpora", key, build)


def _uneven_notes(sizes: Ints) -> list[str]:
    if sizes.max() <= _UNEVEN_FACTOR * max(sizes.min(), 1):
        return []
    return [f"the folds have from {sizes.min():,} to {sizes.max():,} melodies, since a tune's versions stay together"]
