"""Melodies from the rows of an Arrow table, as a corpus holds them."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from ..chord import Chord
from ..errors import UserError, check_format_version
from ..key import Key
from ..melody import Melody, Meter

FORMAT_VERSION = 3
BATCH_ROWS = 1000
NOTE_COLUMNS = ("onsets", "ends", "pitches")
LABELS = ("title", "track", "kind", "tempo")  # in the order of a Melody's fields
CHORD_COLUMNS = ("chord_onsets", "chords")
# Those that every format version has.
_COLUMNS = ("title", "source", "track", "key", "meters", *NOTE_COLUMNS, "format_version")


def from_list_array(column: pa.ChunkedArray) -> list[NDArray[Any]]:
    lists = column.combine_chunks()
    values, edges = lists.values.to_numpy(), lists.offsets.to_pylist()
    return [values[edges[row] : edges[row + 1]] for row in range(len(lists))]


def from_table(table: pa.Table, with_pages: bool = False) -> list[Melody]:
    """Pages slow down `transpose` and `cut`, and only what writes or shows the music needs them."""
    if not len(table):
        return []
    check_columns(
        table.column_names, max(table["format_version"].to_pylist()) if "format_version" in table.schema.names else 0
    )
    if gaps := [name for name in (*NOTE_COLUMNS, "meters") if table[name].null_count]:
        raise UserError(f"a row of the corpus has no {gaps[0]}")
    notes = (from_list_array(table[name]) for name in NOTE_COLUMNS)
    meters = (tuple(Meter(*meter) for meter in row) for row in table["meters"].to_pylist())
    keys = (key and Key.parse(key) for key in table["key"].to_pylist())
    labels = (cells(table, name) for name in LABELS)
    chords = map(_chords_of_row, *(cells(table, name) for name in CHORD_COLUMNS))
    pages = cells(table, "page") if with_pages else [None] * len(table)
    rows = zip(*notes, meters, keys, *labels, chords, cells(table, "style"), pages, strict=True)
    return [Melody(*fields) for fields in rows]


def _chords_of_row(onsets: list[int] | None, names: list[str] | None) -> tuple[Chord, ...]:
    if len(onsets or ()) != len(names or ()):
        raise UserError("a row of the corpus has chords and chord_onsets of different lengths")
    return tuple(map(Chord.parse, names or (), onsets or ()))


def cells(table: pa.Table, column: str) -> list[Any]:
    """A column that an earlier format version lacks is empty."""
    return list(table[column].to_pylist()) if column in table.column_names else [None] * len(table)


def check_columns(names: Sequence[str], format_version: int) -> None:
    check_format_version(format_version, FORMAT_VERSION, "the corpus")
    if missing := set(_COLUMNS) - set(names):
        raise UserError(f"not a corpus from load_corpus: it has no column {min(missing)!r}")


def iterate_tables(split: Any) -> Iterator[pa.Table]:
    """The rows of a `Dataset` or an `IterableDataset`, a batch at a time."""
    if not hasattr(split, "iter"):
        raise UserError(f'give one split of a corpus, such as corpus["test"], not a {type(split).__name__}')
    yield from split.with_format("arrow").iter(BATCH_ROWS)


def iterate_melodies(split: Any, with_pages: bool = False) -> Iterator[Melody]:
    for table in iterate_tables(split):
        yield from from_table(table, with_pages)
