"""Melodies from the rows of an Arrow table, as a corpus holds them."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from ..errors import UserError, check_format_version
from ..key import Key
from ..melody import Melody, Meter

FORMAT_VERSION = 1
BATCH_ROWS = 1000
NOTE_COLUMNS = ("onsets", "ends", "pitches")
_COLUMNS = ("title", "source", "track", "key", "meters", *NOTE_COLUMNS, "format_version")


def from_list_array(column: pa.ChunkedArray) -> list[NDArray[Any]]:
    lists = column.combine_chunks()
    values, edges = lists.values.to_numpy(), lists.offsets.to_pylist()
    return [values[edges[row] : edges[row + 1]] for row in range(len(lists))]


def from_table(table: pa.Table) -> list[Melody]:
    if not len(table):
        return []
    check_columns(
        table.column_names, max(table["format_version"].to_pylist()) if "format_version" in table.schema.names else 0
    )
    if gaps := [name for name in (*NOTE_COLUMNS, "meters") if table[name].null_count]:
        raise UserError(f"a row of the corpus has no {gaps[0]}")
    notes = (from_list_array(table[name]) for name in NOTE_COLUMNS)
    labels = (table[name].to_pylist() for name in ("meters", "key", "title", "track"))
    return [
        Melody(onsets, ends, pitches, tuple(Meter(*meter) for meter in meters), key and Key.parse(key), title, track)
        for onsets, ends, pitches, meters, key, title, track in zip(*notes, *labels, strict=True)
    ]


def check_columns(names: Sequence[str], format_version: int) -> None:
    check_format_version(format_version, FORMAT_VERSION, "the corpus")
    if missing := set(_COLUMNS) - set(names):
        raise UserError(f"not a corpus from load_corpus: it has no column {min(missing)!r}")


def iterate_tables(split: Any) -> Iterator[pa.Table]:
    """The rows of a `Dataset` or an `IterableDataset`, a batch at a time."""
    if not hasattr(split, "iter"):
        raise UserError(f'give one split of a corpus, such as corpus["test"], not a {type(split).__name__}')
    yield from split.with_format("arrow").iter(BATCH_ROWS)


def iterate_melodies(split: Any) -> Iterator[Melody]:
    for table in iterate_tables(split):
        yield from from_table(table)
