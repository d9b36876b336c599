"""Where a command's new melodies go: numbered files in a folder, or one file such as a tunebook."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..errors import UserError
from ..files import claim
from ..formats import WRITE_FORMATS, check_accompaniment, write
from ..melody import Melody

Save = Callable[[Melody], None]


@contextmanager
def destination(out: Path, total: int, suffix: str, accompaniment: bool = False) -> Iterator[Save]:
    """Gives a function that saves each of `total` melodies. `out` is a file if it has the suffix of a format.

    With `accompaniment`, a melody that has no chords is saved alone, and it is an error if none has any.
    """
    is_file = out.suffix.lower().removeprefix(".") in WRITE_FORMATS and not out.is_dir()
    check_accompaniment(accompaniment, out.suffix if is_file else suffix)
    have_chords: set[bool] = set()
    with _one_file(out, total, accompaniment) if is_file else _folder(out, total, suffix, accompaniment) as save:

        def save_and_note(melody: Melody) -> None:
            have_chords.add(bool(melody.chords))
            save(melody)

        yield save_and_note
    if accompaniment and have_chords == {False}:
        raise UserError(f"no melody has chords, so {out} was written with no accompaniment")


@contextmanager
def _folder(out: Path, total: int, suffix: str, accompaniment: bool) -> Iterator[Save]:
    digits, numbers = max(3, len(str(total))), count()
    with claim(out):
        yield lambda melody: _write(melody, out / f"{next(numbers):0{digits}}.{suffix}", accompaniment)


def _write(melody: Melody, file: Path, accompaniment: bool) -> None:
    write(melody, file, accompaniment=accompaniment and bool(melody.chords))


@contextmanager
def _one_file(out: Path, total: int, accompaniment: bool) -> Iterator[Save]:
    if os.path.lexists(out):
        raise UserError(f"{out} already exists and is never overwritten: choose another name")
    if total > 1 and out.suffix.lower() != ".abc":
        raise UserError(f"{out.name} can hold one melody, not {total}: give -n 1, a folder, or an .abc tunebook")
    melodies: list[Melody] = []
    try:
        yield melodies.append
    finally:
        # An interrupted command keeps what it has made.
        if len(melodies) > 1:
            write(melodies, out)
        elif melodies:
            _write(melodies[0], out, accompaniment)
