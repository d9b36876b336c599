"""Melodies as the rows of a dataset."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset, Features, IterableDataset, List, Value
from numpy.typing import NDArray

from ..errors import UserError, check_format_version
from ..key import Key
from ..melody import Melody, Meter

FORMAT_VERSION = 1
BATCH_ROWS = 1000
FEATURES = Features(
    title=Value("string"),
    source=Value("string"),
    track=Value("string"),
    key=Value("string"),
    meters=List(List(Value("int64"))),  # beats, unit and tick
    onsets=List(Value("uint32")),
    ends=List(Value("uint32")),
    pitches=List(Value("uint8")),
    format_version=Value("uint8"),
)
_NOTE_COLUMNS = ("onsets", "ends", "pitches")


def to_list_array(rows: Sequence[NDArray[Any]], kind: pa.DataType) -> pa.Array:
    values = np.concatenate(rows) if rows else np.zeros(0, dtype=int)
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, rows)], dtype=np.int32), pa.array(values).cast(kind))


def from_list_array(column: pa.ChunkedArray) -> list[NDArray[Any]]:
    lists = column.combine_chunks()
    values, edges = lists.values.to_numpy(), lists.offsets.to_pylist()
    return [values[edges[row] : edges[row + 1]] for row in range(len(lists))]


def to_table(melodies: Sequence[Melody], sources: Sequence[str]) -> pa.Table:
    schema = FEATURES.arrow_schema
    columns = {
        name: to_list_array([getattr(melody, name) for melody in melodies], schema.field(name).type.value_type)
        for name in _NOTE_COLUMNS
    }
    columns |= {name: [getattr(melody, name) for melody in melodies] for name in ("title", "track", "meters")}
    columns |= {"key": [melody.key and str(melody.key) for melody in melodies], "source": sources}
    return pa.table(columns | {"format_version": [FORMAT_VERSION] * len(melodies)}, schema=schema)


def from_table(table: pa.Table) -> list[Melody]:
    if not len(table):
        return []
    check_columns(
        table.column_names, max(table["format_version"].to_pylist()) if "format_version" in table.schema.names else 0
    )
    if gaps := [name for name in (*_NOTE_COLUMNS, "meters") if table[name].null_count]:
        raise UserError(f"a row of the corpus has no {gaps[0]}")
    notes = (from_list_array(table[name]) for name in _NOTE_COLUMNS)
    labels = (table[name].to_pylist() for name in ("meters", "key", "title", "track"))
    return [
        Melody(onsets, ends, pitches, tuple(Meter(*meter) for meter in meters), key and Key.parse(key), title, track)
        for onsets, ends, pitches, meters, key, title, track in zip(*notes, *labels, strict=True)
    ]


def check_columns(names: Sequence[str], format_version: int) -> None:
    check_format_version(format_version, FORMAT_VERSION, "the corpus")
    if missing := set(FEATURES) - set(names):
        raise UserError(f"not a corpus from load_corpus: it has no column {min(missing)!r}")


def iterate_tables(split: Any) -> Iterator[pa.Table]:
    if not isinstance(split, Dataset | IterableDataset):
        raise UserError(f'give one split of a corpus, such as corpus["test"], not a {type(split).__name__}')
    yield from split.with_format("arrow").iter(BATCH_ROWS)


def iterate_melodies(split: Any) -> Iterator[Melody]:
    for table in iterate_tables(split):
        yield from from_table(table)


def to_melodies(split: Any) -> list[Melody]:
    """The melodies of one split of a corpus."""
    return list(iterate_melodies(split))


def content_digest(split: Any) -> str:
    """A hash of all that the rows hold, for cache keys: tokens depend on a melody's key too."""
    digest = hashlib.sha256(fingerprint(split).encode())
    for table in iterate_tables(split):
        labels = table.select(["title", "source", "track", "key", "format_version"])
        digest.update(ascii(labels.to_pydict()).encode())
    return digest.hexdigest()


def fingerprint(split: Any) -> str:
    """A hash of the notes and meters in order, whatever files or machine they came from."""
    digest = hashlib.sha256()
    for table in iterate_tables(split):
        check_columns(table.column_names, 0)
        digest.update(str(table["meters"].to_pylist()).encode())
        for name in _NOTE_COLUMNS:
            lists = table[name].combine_chunks()
            digest.update(lists.value_lengths().to_numpy().astype("<u4"))
            digest.update(lists.flatten().to_numpy().astype("<u4", copy=False))
    return digest.hexdigest()[:16]
