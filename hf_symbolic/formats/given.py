"""Melodies from the shapes in which a program holds them: alone, as rows, or as a batch of columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from ..errors import UserError
from ..melody import Melody

# The column that marks each kind of row, and how deeply its numbers are nested in a single row.
_DEPTH_IN_A_ROW = {"meters": 2, "pitches": 1, "notes": 2}


def as_music(given: Any) -> Melody | list[Melody] | None:
    """One melody for a melody or a row, a list for several, and None for what is not music, such as text."""
    if isinstance(given, Melody):
        return given
    if isinstance(given, pa.Table):
        given = given.to_pydict()
    if isinstance(given, Mapping):
        return _from_columns(given)
    if isinstance(given, str) or not isinstance(given, Iterable):
        return None
    items = list(given)
    if not items:
        raise UserError("the batch is empty")
    if not any(isinstance(item, Melody | Mapping) for item in items):
        return None
    return [_one_melody(item) for item in items]


def _one_melody(item: Any) -> Melody:
    melody = as_music(item) if isinstance(item, Melody | Mapping) else None
    if not isinstance(melody, Melody):
        raise UserError(f"a batch of music holds melodies or single rows, not a {type(item).__name__} such as this")
    return melody


def _from_columns(given: Mapping[str, Any]) -> Melody | list[Melody]:
    marker = next((name for name in _DEPTH_IN_A_ROW if name in given), None)
    if marker is None:
        raise UserError("this is not a row of a corpus: give a melody, a row with its notes, or one split of a corpus")
    columns = {name: _plain(given[name]) for name in given}
    if _depth(columns[marker]) <= _DEPTH_IN_A_ROW[marker]:
        return _from_row(columns)
    size = len(columns[marker])
    if not all(isinstance(column, list) and len(column) == size for column in columns.values()):
        raise UserError("each column of a batch must be a list with one value for each melody")
    return [_from_row({name: column[row] for name, column in columns.items()}) for row in range(size)]


def _from_row(row: dict[str, Any]) -> Melody:
    # In arrays and tensors, `datasets` gives a missing tempo as NaN.
    if isinstance(row.get("tempo"), float) and row["tempo"] != row["tempo"]:
        row["tempo"] = None
    return Melody.from_dict(row)


def _plain(value: Any) -> Any:
    """Arrays and tensors as lists, whichever format the dataset was given."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple) and not (value and type(value[0]) is int):
        return [_plain(item) for item in value]
    return value


def _depth(value: Any) -> int:
    if not isinstance(value, list | tuple):
        return 0
    return 1 + max(map(_depth, value), default=0)
