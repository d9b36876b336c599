"""Where a command's new melodies go: numbered files in a folder, or one file such as a tunebook."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..errors import UserError
from ..files import claim, describe
from ..formats import READ_SUFFIXES, TUNEBOOK_FORMATS, WRITE_FORMATS, check_accompaniment, write
from ..formats.discovery.file_types import UNREAD_SUFFIXES
from ..melody import Melody

Save = Callable[[Melody], None]
# Nobody who gives one of these means a folder.
_UNWRITTEN_SUFFIXES = (*READ_SUFFIXES, *UNREAD_SUFFIXES, ".zip", ".mp3", ".ogg", ".flac", ".m4a", ".jpg", ".jpeg")


def is_file_name(out: Path) -> bool:
    """Whether `out` names a file, by having the suffix of a format, and not a folder."""
    suffix = out.suffix.lower()
    if suffix[1:] not in WRITE_FORMATS and suffix in _UNWRITTEN_SUFFIXES and not out.is_dir():
        raise UserError(f"cannot write {out.name}: the formats are {', '.join(WRITE_FORMATS)}")
    return suffix[1:] in WRITE_FORMATS and not out.is_dir()


def format_of(out: Path, suffix: str) -> str:
    """The format that is written: a file's own, or `suffix` for the files of a folder."""
    return out.suffix.lower()[1:] if is_file_name(out) else suffix


def holds_one_melody(out: Path) -> bool:
    return is_file_name(out) and format_of(out, "") not in TUNEBOOK_FORMATS


@contextmanager
def destination(out: Path, total: int, suffix: str, accompaniment: bool = False) -> Iterator[Save]:
    """Gives a function that saves each of `total` melodies.

    With `accompaniment`, a melody that has no chords is saved alone, and it is an error if none has any.
    """
    is_file = is_file_name(out)
    check_accompaniment(accompaniment, format_of(out, suffix))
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
    if total > 1 and holds_one_melody(out):
        tunebooks = " or ".join(f"{out.stem}.{suffix}" for suffix in TUNEBOOK_FORMATS)
        raise UserError(f"{out.name} can hold one melody, not {total:,}: name a folder, or a tunebook: {tunebooks}")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {out}: {describe(error)}") from error
    melodies: list[Melody] = []
    try:
        yield melodies.append
    finally:
        # An interrupted command keeps what it has made.
        if len(melodies) > 1:
            write(melodies, out)
        elif melodies:
            _write(melodies[0], out, accompaniment)
