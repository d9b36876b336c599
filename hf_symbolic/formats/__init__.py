"""Reading and writing music files, by suffix."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import ReadError, UserError
from ..files import describe, write_whole
from ..melody import Melody
from .abc.writer import to_abc
from .audio import to_wav
from .finding import File
from .midi import from_object, to_midi
from .scanning import READ_SUFFIXES, Outcome, Track, scan, scan_files

__all__ = [
    "READ_SUFFIXES",
    "Outcome",
    "Track",
    "read",
    "read_abc",
    "scan",
    "scan_files",
    "summarize_skipped",
    "write",
    "write_numbered",
]

_WRITERS: dict[str, Callable[[Melody], bytes]] = {
    ".mid": to_midi,
    ".midi": to_midi,
    ".abc": lambda melody: to_abc(melody).encode(),
    ".wav": to_wav,
    ".png": Melody._repr_png_,
}


def read(source: str | os.PathLike[str] | Any, track: Track = None) -> list[Melody]:
    """The melodies in a file, folder or zip archive, or in a symusic or miditoolkit object.

    `track` picks a MIDI track or part by name, or by number from 1. Raises `ReadError` when
    nothing can be read, and warns when only some of it can.
    """
    if not isinstance(source, str | os.PathLike):
        return [from_object(source, track)]
    if source == "":
        raise ReadError("the path is empty")
    return _melodies(list(scan(Path(source), track)))


def read_abc(text: str) -> list[Melody]:
    """The melodies in ABC text."""
    if not isinstance(text, str):
        raise UserError(f"read_abc takes text, not a {type(text).__name__}")
    return _melodies(list(scan_files([File("text.abc", partial(text.encode, errors="replace"))])))


def _melodies(outcomes: list[Outcome]) -> list[Melody]:
    skipped = [f"{outcome.source}: {outcome.reason}" for outcome in outcomes if outcome.melody is None]
    if len(skipped) == len(outcomes):
        raise ReadError(summarize_skipped(skipped))
    if skipped:
        warnings.warn(f"skipped {len(skipped)} of {len(outcomes)}: {summarize_skipped(skipped)}", stacklevel=3)
    return [outcome.melody for outcome in outcomes if outcome.melody is not None]


def write(melody: Melody, path: str | os.PathLike[str]) -> None:
    """Save as MIDI, ABC, WAV or a piano-roll PNG, according to the suffix."""
    if not isinstance(melody, Melody):
        raise UserError(f"write takes one Melody, not a {type(melody).__name__}")
    if not isinstance(path, str | os.PathLike):
        raise UserError(f"write takes a path to save to, not a {type(path).__name__}")
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"{path.name}: can write only {', '.join(_WRITERS)}")
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"cannot write {path}: it is a folder, a pipe or a device")
    except OSError as error:
        raise UserError(f"cannot write {path}: {describe(error)}") from error
    write_whole(path, _WRITERS[path.suffix.lower()](melody))


def write_numbered(melodies: list[Melody], folder: Path, suffix: str = "mid") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    digits = max(3, len(str(len(melodies))))
    for index, melody in enumerate(melodies):
        write(melody, folder / f"{index:0{digits}}.{suffix}")


def summarize_skipped(skipped: list[str], most: int = 3) -> str:
    return "; ".join(skipped[:most]) + (f"; and {len(skipped) - most} more" if len(skipped) > most else "")
