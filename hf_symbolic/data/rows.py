"""Melodies as the rows of a dataset."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Features, List, Value
from numpy.typing import NDArray

from ..formats.rows import (
    CHORD_COLUMNS,
    FORMAT_VERSION,
    LABELS,
    NOTE_COLUMNS,
    cells,
    check_columns,
    iterate_melodies,
    iterate_tables,
)
from ..melody import Melody
from ..page.saving import LazyPage

FEATURES = Features(
    title=Value("string"),
    source=Value("string"),
    track=Value("string"),
    key=Value("string"),
    kind=Value("string"),
    tempo=Value("float64"),
    meters=List(List(Value("int64"))),  # beats, unit and tick
    onsets=List(Value("uint32")),
    ends=List(Value("uint32")),
    pitches=List(Value("uint8")),
    chord_onsets=List(Value("uint32")),
    chords=List(Value("string")),
    style=Value("string"),
    page=Value("string"),  # JSON
    format_version=Value("uint8"),
)


def to_list_array(rows: Sequence[NDArray[Any]], kind: pa.DataType) -> pa.Array:
    values = np.concatenate(rows) if rows else np.zeros(0, dtype=int)
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, rows)], dtype=np.int32), pa.array(values).cast(kind))


def to_table(melodies: Sequence[Melody], sources: Sequence[str]) -> pa.Table:
    schema = FEATURES.arrow_schema
    columns = {
        name: to_list_array([getattr(melody, name) for melody in melodies], schema.field(name).type.value_type)
        for name in NOTE_COLUMNS
    }
    columns |= {name: [getattr(melody, name) for melody in melodies] for name in (*LABELS, "meters", "style")}
    columns |= {"key": [melody.key and str(melody.key) for melody in melodies], "source": sources}
    columns["chord_onsets"] = [[chord.tick for chord in melody.chords] for melody in melodies]
    columns["chords"] = [[str(chord) for chord in melody.chords] for melody in melodies]
    columns["page"] = [LazyPage.text_of(melody) for melody in melodies]
    return pa.table(columns | {"format_version": [FORMAT_VERSION] * len(melodies)}, schema=schema)


def to_melodies(split: Any) -> list[Melody]:
    """The melodies of one split of a corpus."""
    return list(iterate_melodies(split, with_pages=True))


def content_digest(split: Any) -> str:
    """A hash of all that the rows hold, for cache keys."""
    digest = hashlib.sha256(fingerprint(split).encode())
    for table in iterate_tables(split):
        labels = [
            cells(table, name) for name in (*LABELS, *CHORD_COLUMNS, "source", "key", "style", "page", "format_version")
        ]
        digest.update(ascii(labels).encode())
    return digest.hexdigest()


def fingerprint(split: Any) -> str:
    """A hash of the notes and meters in order, whatever files or machine they came from."""
    digest = hashlib.sha256()
    for table in iterate_tables(split):
        check_columns(table.column_names, 0)
        digest.update(str(table["meters"].to_pylist()).encode())
        for name in NOTE_COLUMNS:
            lists = table[name].combine_chunks()
            digest.update(lists.value_lengths().to_numpy().astype("<u4"))
            digest.update(lists.flatten().to_numpy().astype("<u4", copy=False))
    return digest.hexdigest()[:16]
