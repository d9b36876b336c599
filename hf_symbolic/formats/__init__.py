"""Reading and writing music files, by suffix."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from ..errors import ReadError, UserError
from ..files import describe, write_whole
from ..melody import Melody
from .abc.book import split_tunes
from .abc.reader import parse_tune
from .abc.writer import to_abc
from .audio import to_wav
from .finding import File, decode_text, find_files, readable_name, suffix_of, unread_format
from .kern import parse_kern
from .midi import from_object, parse_midi, to_midi
from .musicxml import parse_musicxml, parse_mxl
from .sniffing import MIDI_START, UNREAD_SUFFIXES

Track = str | int | None

_PARSERS: dict[str, Callable[[bytes, Track], Melody]] = {
    **dict.fromkeys((".mid", ".midi", ".kar", ".rmi"), parse_midi),
    **dict.fromkeys((".xml", ".musicxml"), parse_musicxml),
    ".mxl": parse_mxl,
    ".krn": parse_kern,
}
_TEXT_SUFFIXES = (".abc", ".txt")
READ_SUFFIXES = (*_PARSERS, *_TEXT_SUFFIXES)

_WRITERS: dict[str, Callable[[Melody], bytes]] = {
    ".mid": to_midi,
    ".midi": to_midi,
    ".abc": lambda melody: to_abc(melody).encode(),
    ".wav": to_wav,
    ".png": Melody._repr_png_,
}

# Rough seconds to parse a byte, and how much work repays starting other processes.
_SECONDS_PER_BYTE = {".mxl": 8e-7, ".xml": 3e-8, ".musicxml": 3e-8, ".krn": 5e-7, ".abc": 8e-7, ".txt": 5e-7, "": 5e-7}
_SECONDS_PER_BATCH = 0.25
_BATCHES_WORTH_SHARING = 8


class Outcome(NamedTuple):
    """What came of one tune or file: a melody, or the reason that there is none."""

    source: str
    melody: Melody | None
    reason: str = ""


class _Job(NamedTuple):
    source: str
    parse: Callable[[], Melody]
    seconds: float = 0.0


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
    for index, melody in enumerate(melodies):
        write(melody, folder / f"{index:0{max(3, len(str(len(melodies))))}}.{suffix}")


def summarize_skipped(skipped: list[str], most: int = 3) -> str:
    return "; ".join(skipped[:most]) + (f"; and {len(skipped) - most} more" if len(skipped) > most else "")


def scan(path: Path, track: Track = None) -> Iterator[Outcome]:
    """Try every tune under `path`, in a fixed order. One bad tune never stops the others."""
    found = False
    try:
        for outcome in scan_files(find_files(path, READ_SUFFIXES), track):
            found = True
            yield outcome
    except ReadError as error:
        raise ReadError(f"{readable_name(str(path))}: {error}") from error
    if not found:
        raise ReadError(f"{readable_name(str(path))}: no music files ({', '.join(READ_SUFFIXES)})")


def scan_files(files: Iterable[File], track: Track = None) -> Iterator[Outcome]:
    """Parse on every core when there is enough work to repay it."""
    batches = _batches(job for file in files for job in _jobs(file, track))
    first = list(islice(batches, _BATCHES_WORTH_SHARING))
    if len(first) < _BATCHES_WORTH_SHARING:
        return chain.from_iterable(map(_run, first))
    from joblib import Parallel, delayed

    return chain.from_iterable(Parallel(-1, return_as="generator")(map(delayed(_run), chain(first, batches))))


def _jobs(file: File, track: Track) -> list[_Job]:
    suffix = suffix_of(file.name)
    try:
        data = file.load()
        if suffix in UNREAD_SUFFIXES:
            raise ReadError(unread_format(suffix))
        if suffix and suffix not in READ_SUFFIXES:
            raise ReadError(f"can read only {', '.join(READ_SUFFIXES)}")
        if data.startswith(MIDI_START):
            suffix = ".mid"
        if not data:
            raise ReadError("the file is empty")
        seconds = len(data) * _SECONDS_PER_BYTE.get(suffix, 1e-8) + 1e-4
        if suffix in _PARSERS:
            return [_Job(file.name, partial(_parse_titled, _PARSERS[suffix], data, track, file.name), seconds)]
        tunes = list(split_tunes(decode_text(data)))
        if not tunes:
            raise ReadError("no tune (no X: or K: line)")
    except ReadError as error:
        return [_Job(file.name, partial(_refuse, str(error)))]
    labels = [f"{file.name}, tune {n + 1}" for n in range(len(tunes))] if len(tunes) > 1 else [file.name]
    return [_Job(name, partial(parse_tune, t), seconds / len(tunes)) for name, t in zip(labels, tunes, strict=True)]


def _parse_titled(parse: Callable[[bytes, Track], Melody], data: bytes, track: Track, name: str) -> Melody:
    melody = parse(data, track)
    return melody if melody.title else melody.titled(readable_name(PurePath(name).stem))


def _refuse(reason: str) -> Melody:
    raise ReadError(reason)


def _batches(jobs: Iterable[_Job]) -> Iterator[list[_Job]]:
    batch: list[_Job] = []
    seconds = 0.0
    for job in jobs:
        batch.append(job)
        seconds += job.seconds
        if seconds > _SECONDS_PER_BATCH:
            yield batch
            batch, seconds = [], 0.0
    if batch:
        yield batch


def _run(jobs: list[_Job]) -> list[Outcome]:
    outcomes = []
    for job in jobs:
        try:
            outcomes.append(Outcome(readable_name(job.source), job.parse()))
        except UserError as error:
            outcomes.append(Outcome(readable_name(job.source), None, str(error)))
    return outcomes
