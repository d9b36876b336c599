"""Anything that a user may pass as music, turned into melodies.

`outcomes_in` is the only function that looks at the type of an input. The others decide what to do about a tune that
cannot be read.
"""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import ReadError, UserError
from ..melody import Melody
from .discovery.file_names import suffix_of
from .discovery.file_types import UNREAD_SUFFIXES, suffix_of_content
from .discovery.search import File
from .doubts import Doubts, summarize_skipped
from .midi.scores import from_object, is_midi_object
from .reading import Reading
from .scanning import Outcome, outcome_of, scan, scan_files

# Also a symusic.Score or a miditoolkit.MidiFile. An iterable is a split of a corpus, or any mix of all these.
Music = Melody | str | bytes | os.PathLike[str] | Mapping[str, Any] | Iterable[Any]

_DEFAULT_READING = Reading()
_UNNAMED = "the data"
# The column that marks each kind of row, and how deeply its numbers are nested in a single row.
_DEPTH_IN_A_ROW = {"meters": 2, "pitches": 1, "notes": 2}


def as_melodies(music: Music, reading: Reading = _DEFAULT_READING) -> list[Melody]:
    """All the melodies. Raises `ReadError` when none can be read, and warns when only some can.

    >>> as_melodies(["X:1\\nT:Scale\\nL:1/4\\nK:D\\nDEFG|", {"title": "Note", "notes": [[0, 4, 60]]}])
    [Melody('Scale', 4 notes, 1 bars of 4/4), Melody('Note', 1 notes, 1 bars of 4/4)]
    """
    outcomes = list(outcomes_in(music, reading))
    skipped = [_failure(outcome) for outcome in outcomes if outcome.melody is None]
    if len(skipped) == len(outcomes):
        raise ReadError(summarize_skipped(skipped) or "there are no melodies: the list is empty")
    if skipped:
        warnings.warn(f"skipped {len(skipped)} of {len(outcomes)}: {summarize_skipped(skipped)}", stacklevel=3)
    doubts = Doubts()
    for outcome in outcomes:
        doubts.add(outcome)
    doubts.warn(stacklevel=3)
    return [outcome.melody for outcome in outcomes if outcome.melody is not None]


def as_melody(music: Music, reading: Reading = _DEFAULT_READING) -> Melody:
    """The one melody, for a function that takes a single tune."""
    outcomes = list(outcomes_in(music, reading))
    if len(outcomes) > 1 and any(outcome.melody is not None for outcome in outcomes):
        raise UserError(f"this takes one tune, not {len(outcomes):,}: call it for each, such as hs.read(file)[0]")
    return as_melodies(outcomes)[0]


def each_melody(music: Music, failures: list[str]) -> Iterator[Melody]:
    """The melodies one at a time, for a set that may be large or empty. What cannot be read is added to `failures`.

    A file in a format that has no reader is only warned of, so that it never counts against a generator.
    """
    for outcome in outcomes_in(music, with_pages=False):
        if outcome.melody is not None:
            yield outcome.melody
        elif suffix_of(outcome.source) in UNREAD_SUFFIXES:
            warnings.warn(f"left out {_failure(outcome)}", stacklevel=1)
        else:
            failures.append(_failure(outcome))


def outcomes_in(music: Music, reading: Reading = _DEFAULT_READING, with_pages: bool = True) -> Iterator[Outcome]:
    """Each tune in turn: where it is from, and its melody or the reason that it has none.

    A corpus is read more quickly without its pages, which only writing the music needs.
    """
    if isinstance(music, Melody):
        yield Outcome("", music)
    elif isinstance(music, Outcome):
        yield music
    elif isinstance(music, bytes | bytearray | memoryview) or _is_notation(music):
        yield from outcomes_in_content(music, None, reading)  # type: ignore[arg-type]
    elif isinstance(music, str | os.PathLike):
        if music == "":
            raise ReadError("the path is empty")
        yield from scan(Path(music), reading)
    elif is_midi_object(music):
        yield outcome_of("", from_object(music), reading)
    elif hasattr(music, "with_format"):
        from .rows import from_table, iterate_tables  # importing pyarrow would slow the reading of files

        for table in iterate_tables(music):
            melodies = from_table(table, with_pages)
            yield from map(Outcome, table["source"].to_pylist(), melodies)
    elif hasattr(music, "to_pydict"):
        yield from outcomes_in(music.to_pydict())
    elif hasattr(music, "keys"):
        yield from (Outcome(row.get("source") or "", _from_row(row)) for row in _rows(music))
    elif isinstance(music, Iterable):
        item: Any
        for item in music:
            yield from outcomes_in(item, reading, with_pages)
    else:
        raise UserError(f"a {type(music).__name__} is not a melody, a path, ABC text or a split of a corpus")


def outcomes_in_content(content: str | bytes, suffix: str | None, reading: Reading) -> Iterator[Outcome]:
    """The tunes in a file's content. With no `suffix`, the content shows its format."""
    # The byte order mark outweighs any encoding that the text declares.
    data = content.encode("utf-8-sig", errors="replace") if isinstance(content, str) else bytes(content)
    for outcome in scan_files([File(_UNNAMED + (suffix or suffix_of_content(data)), partial(bytes, data))], reading):
        if outcome.melody is not None and outcome.melody.title == _UNNAMED:
            yield outcome._replace(melody=outcome.melody.titled(""))
        else:
            yield outcome


def is_single(music: Music) -> bool:
    """Whether this is one melody or one row, as opposed to a batch, which may hold just one."""
    return isinstance(music, Melody) or (isinstance(music, Mapping) and _is_one_row(music))


def _failure(outcome: Outcome) -> str:
    return f"{outcome.source}: {outcome.reason}" if outcome.source else outcome.reason


def _is_notation(music: Music) -> bool:
    """Whether a string is the music itself, and not the path of a file."""
    return isinstance(music, str) and any(sign in music.strip() for sign in "\n\r|<") and not os.path.lexists(music)


def _rows(columns: Any) -> list[dict[str, Any]]:
    """The rows of a batch of columns, or the single row that was given."""
    plain = {name: _as_lists(columns[name]) for name in columns.keys()}  # noqa: SIM118  (a pandas row)
    if _is_one_row(plain):
        return [plain]
    if len({len(column) if isinstance(column, list) else None for column in plain.values()}) > 1:
        raise UserError("each column of a batch must be a list with one value for each melody")
    return [dict(zip(plain, values, strict=True)) for values in zip(*plain.values(), strict=True)]


def _is_one_row(columns: Mapping[str, Any]) -> bool:
    marker = next((name for name in _DEPTH_IN_A_ROW if name in columns), None)
    if marker is None:
        raise UserError("this is not a row of a corpus: give a melody, a row with its notes, or one split of a corpus")
    return _depth(_as_lists(columns[marker])) <= _DEPTH_IN_A_ROW[marker]


def _from_row(row: dict[str, Any]) -> Melody:
    # In arrays and tensors, `datasets` gives a missing tempo as NaN.
    if isinstance(row.get("tempo"), float) and row["tempo"] != row["tempo"]:
        row["tempo"] = None
    return Melody.from_dict(row)


def _as_lists(value: Any) -> Any:
    """Arrays and tensors as lists, whichever format the dataset was given."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple) and not (value and type(value[0]) is int):
        return [_as_lists(item) for item in value]
    return value


def _depth(value: Any) -> int:
    if not isinstance(value, list | tuple):
        return 0
    return 1 + max(map(_depth, value), default=0)
