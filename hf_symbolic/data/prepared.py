"""A prepared corpus on disk: what `DatasetDict.save_to_disk` writes, and a list of what was skipped."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset, DatasetDict, DatasetInfo, load_from_disk
from tqdm.auto import tqdm

from ..errors import ReadError, UserError, check_format_version
from ..formats import Outcome, summarize_skipped
from ..melody import Ints
from .rows import BATCH_ROWS, FEATURES, FORMAT_VERSION, to_table
from .split import Sketches, split_indices

SPLITS = ("train", "validation", "test")
MANIFEST = "corpus.json"


def open_prepared(folder: Path) -> DatasetDict:
    try:
        check_format_version(read_manifest(folder)["format_version"], FORMAT_VERSION, f"the corpus {folder}")
        return load_from_disk(folder)
    except (OSError, json.JSONDecodeError, pa.ArrowInvalid) as error:
        raise ReadError(f"{folder}: the prepared corpus is damaged, so prepare it again ({error})") from error


def read_manifest(folder: Path) -> dict[str, Any]:
    """A corpus saved with the stock `save_to_disk` has none, and its rows alone give its version."""
    file = folder / MANIFEST
    return dict(json.loads(file.read_bytes())) if file.exists() else {"format_version": 0, "skipped": []}


def write_manifest(folder: Path, skipped: list[str]) -> None:
    (folder / MANIFEST).write_text(json.dumps({"format_version": FORMAT_VERSION, "skipped": skipped}, indent=1))


def save_splits(folder: Path, splits: dict[str, Iterable[pa.Table]], info: DatasetInfo, skipped: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        corpus = {name: _spool(Path(scratch, name), tables, info) for name, tables in splits.items()}
        # An empty split must still have a file, or it does not load.
        DatasetDict(corpus).save_to_disk(
            folder, num_shards={name: 1 + rows.data.nbytes // 2**29 for name, rows in corpus.items()}
        )
        del corpus  # Windows cannot delete files that are still mapped
    write_manifest(folder, skipped)


def save_outcomes(folder: Path, outcomes: Iterable[Outcome], info: DatasetInfo) -> None:
    """Split and save what was read, holding only a batch of melodies at a time."""
    skipped: list[str] = []
    sketches: list[Sketches] = []

    def tables() -> Iterator[pa.Table]:
        remaining = iter(tqdm(outcomes, desc="Reading", unit=" tunes", delay=1, leave=False, disable=None))
        while batch := list(islice(remaining, BATCH_ROWS)):
            skipped.extend(f"{outcome.source}: {outcome.reason}" for outcome in batch if outcome.melody is None)
            if melodies := [outcome.melody for outcome in batch if outcome.melody is not None]:
                sketches.append(Sketches.of(melodies))
                yield to_table(melodies, [outcome.source for outcome in batch if outcome.melody is not None])

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        everything = Path(scratch, "everything")
        _write(everything, tables())
        if not sketches:
            raise UserError(f"no melody could be read: {summarize_skipped(skipped) or 'there are no music files'}")
        chosen = split_indices(Sketches.join(sketches))
        save_splits(folder, {name: _rows_at(everything, chosen[name]) for name in SPLITS}, info, skipped)


def _write(file: Path, tables: Iterable[pa.Table]) -> None:
    with pa.ipc.new_stream(str(file), FEATURES.arrow_schema) as writer:
        for table in tables:
            writer.write(table)


def _spool(file: Path, tables: Iterable[pa.Table], info: DatasetInfo) -> Dataset:
    _write(file, tables)
    return Dataset.from_file(str(file), info)


def _rows_at(file: Path, indices: Ints) -> Iterator[pa.Table]:
    start = 0
    with pa.OSFile(str(file)) as source:
        for batch in pa.ipc.open_stream(source):
            first, last = np.searchsorted(indices, [start, start + len(batch)])
            yield pa.table(batch.take(indices[first:last] - start))
            start += len(batch)
