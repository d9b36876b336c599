"""Parsing many files, each by its suffix, so that one bad tune never stops the others."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import NamedTuple

from ..errors import ReadError, UserError
from ..melody import Melody
from .abc.book import split_tunes
from .abc.reader import parse_tune
from .finding import File, find_files, unread_format
from .kern import parse_kern
from .loading import decode_text
from .midi import parse_midi
from .musicxml import parse_musicxml, parse_mxl
from .names import readable_name, suffix_of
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

# Rough seconds to parse a byte, and how much work repays starting other processes.
_SECONDS_PER_BYTE = {".mxl": 8e-7, ".xml": 3e-8, ".musicxml": 3e-8, ".krn": 5e-7, ".abc": 8e-7, ".txt": 5e-7, "": 5e-7}
_SECONDS_PER_MIDI_BYTE = 1e-8
_SECONDS_PER_FILE = 1e-4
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
        seconds = len(data) * _SECONDS_PER_BYTE.get(suffix, _SECONDS_PER_MIDI_BYTE) + _SECONDS_PER_FILE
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
