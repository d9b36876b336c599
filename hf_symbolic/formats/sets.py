"""A set of melodies, however it is given: paths, melodies, corpus rows, or any mix of them."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UserError
from ..melody import Melody
from .discovery.file_names import suffix_of
from .discovery.file_types import UNREAD_SUFFIXES
from .scanning import Outcome, scan

Melodies = str | os.PathLike[str] | Melody | Iterable[Any]


class Unreadable(NamedTuple):
    """Stands in a set for a file that was read earlier and gave no melody."""

    reason: str


def gather(melodies: Melodies, keep_failures: bool = False) -> tuple[list[Melody], list[str]]:
    """The melodies, each from the bar of its first note, and what could not be read.

    Leaving out what a generator got wrong would flatter it, so each failure can be kept as an empty melody.
    """
    failures: list[str] = []
    gathered = [melody.trim() for melody in each_melody(melodies, failures)]
    if keep_failures:
        gathered += [Melody.from_dict({"notes": []})] * len(failures)
    return gathered, failures


def each_melody(source: Any, failures: list[str]) -> Iterable[Melody]:
    if isinstance(source, Melody):
        yield source
    elif isinstance(source, Unreadable):
        failures.append(source.reason)
    elif isinstance(source, Mapping) and not hasattr(source, "with_format"):
        yield Melody.from_dict(source)
    elif isinstance(source, str | os.PathLike):
        yield from each_melody(scan(Path(source)), failures)
    elif isinstance(source, Outcome):
        if suffix_of(source.source) in UNREAD_SUFFIXES:  # no fault of the generator's
            warnings.warn(f"left out {source.source}: {source.reason}", stacklevel=1)
        elif source.melody is None:
            failures.append(f"{source.source}: {source.reason}")
        else:
            yield source.melody
    elif hasattr(source, "with_format"):
        from .rows import iterate_melodies

        yield from iterate_melodies(source)
    elif isinstance(source, Iterable):
        for item in source:
            yield from each_melody(item, failures)
    else:
        raise UserError(f"a {type(source).__name__} is not a melody, a path or a corpus split")
