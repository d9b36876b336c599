"""Where a command's new melodies go: numbered files in a folder, or one file such as a tunebook."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..errors import UserError
from ..files import claim
from ..formats import WRITE_FORMATS, write
from ..melody import Melody

Save = Callable[[Melody], None]


@contextmanager
def destination(out: Path, total: int, suffix: str) -> Iterator[Save]:
    """Gives a function that saves each of `total` melodies. `out` is a file if it has the suffix of a format."""
    if out.suffix.lower().removeprefix(".") in WRITE_FORMATS and not out.is_dir():
        with _one_file(out, total) as save:
            yield save
        return
    digits, numbers = max(3, len(str(total))), count()
    with claim(out):
        yield lambda melody: write(melody, out / f"{next(numbers):0{digits}}.{suffix}")


@contextmanager
def _one_file(out: Path, total: int) -> Iterator[Save]:
    if os.path.lexists(out):
        raise UserError(f"{out} already exists and is never overwritten: choose another name")
    if total > 1 and out.suffix.lower() != ".abc":
        raise UserError(f"{out.name} can hold one melody, not {total}: give -n 1, a folder, or an .abc tunebook")
    melodies: list[Melody] = []
    try:
        yield melodies.append
    finally:
        if melodies:  # an interrupted command keeps what it has made
            write(melodies if len(melodies) > 1 else melodies[0], out)
