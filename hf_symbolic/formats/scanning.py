"""Parsing many files, each by its suffix, so that one bad tune never stops the others."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import NamedTuple

from ..errors import ReadError, UserError
from ..melody import Ints, Melody
from ..transcription.interpretation import interpret
from ..transcription.played import Performance
from ..transcription.tracks.top_line import top_line
from .abc.book import split_tunes
from .abc.reader import read_tune
from .discovery.file_names import readable_name, suffix_of
from .discovery.file_types import MIDI_START, UNREAD_SUFFIXES
from .discovery.loading import decode_text
from .discovery.search import File, find_files, unread_format
from .kern import read_kern
from .midi.reader import parse_midi
from .musicxml import read_musicxml, read_mxl
from .reading import Reading, Track
from .score.bars import Score

_MIDI_SUFFIXES = (".mid", ".midi", ".kar", ".rmi")
_SCORE_PARSERS: dict[str, Callable[[bytes, Track, bool], Score]] = {
    ".xml": read_musicxml,
    ".musicxml": read_musicxml,
    ".mxl": read_mxl,
    ".krn": read_kern,
}
_TEXT_SUFFIXES = (".abc", ".txt")
READ_SUFFIXES = (*_MIDI_SUFFIXES, *_SCORE_PARSERS, *_TEXT_SUFFIXES)
_DEFAULT_READING = Reading()

# Rough seconds to parse a byte, and how much work repays starting other processes.
_SECONDS_PER_BYTE = {".mxl": 8e-7, ".xml": 3e-8, ".musicxml": 3e-8, ".krn": 5e-7, ".abc": 8e-7, ".txt": 5e-7, "": 5e-7}
_SECONDS_PER_MIDI_BYTE = 7e-8
_SECONDS_PER_FILE = 3e-5
_SECONDS_PER_BATCH = 0.25
_BATCHES_WORTH_SHARING = 8


class Outcome(NamedTuple):
    """What came of one tune or file: a melody, or the reason that there is none."""

    source: str
    melody: Melody | None
    reason: str = ""
    remarks: tuple[str, ...] = ()  # what was done to the timing of MIDI
    has_steady_beat: bool = True
    lines: tuple[Ints, ...] = ()  # the pitches of each track, where `Reading.with_lines` asks for them
    unread: tuple[str, ...] = ()  # text that stood where a chord would, but is none


class _Job(NamedTuple):
    source: str
    parse: Callable[[], Outcome]
    seconds: float = 0.0


def scan(path: Path, reading: Reading = _DEFAULT_READING) -> Iterator[Outcome]:
    """Try every tune under `path`, in a fixed order. One bad tune never stops the others."""
    found = False
    try:
        for outcome in scan_files(find_files(path, READ_SUFFIXES), reading):
            found = True
            yield outcome
    except ReadError as error:
        raise ReadError(f"{readable_name(str(path))}: {error}") from error
    if not found:
        raise ReadError(f"{readable_name(str(path))}: no music files ({', '.join(READ_SUFFIXES)})")


def scan_files(files: Iterable[File], reading: Reading = _DEFAULT_READING) -> Iterator[Outcome]:
    """Parse on every core when there is enough work to repay it."""
    if reading.tracks:
        files = _checked_against_list(files, reading)
    batches = _batches(job for file in files for job in _jobs(file, reading))
    first = list(islice(batches, _BATCHES_WORTH_SHARING))
    if len(first) < _BATCHES_WORTH_SHARING:
        return chain.from_iterable(map(_run, first))
    from joblib import Parallel, delayed

    return chain.from_iterable(Parallel(-1, return_as="generator")(map(delayed(_run), chain(first, batches))))


def _checked_against_list(files: Iterable[File], reading: Reading) -> Iterator[File]:
    """A misspelt name in the list of tracks would leave its file to the rule without a word."""
    unused = set(reading.tracks)
    for file in files:
        unused.discard(reading.listed_as(file.name) or "")
        yield file
    if unused:
        message = f"the list of tracks names {len(unused)} files that are not there, such as {min(unused)}"
        warnings.warn(message, stacklevel=1)


def _jobs(file: File, reading: Reading) -> list[_Job]:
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
        if suffix in _MIDI_SUFFIXES or suffix in _SCORE_PARSERS:
            read = _read_midi if suffix in _MIDI_SUFFIXES else _read_score
            return [_Job(file.name, partial(read, file.name, data, reading.for_file(file.name)), seconds)]
        tunes = list(split_tunes(decode_text(data)))
        if not tunes:
            raise ReadError("no tune (no X: or K: line)")
    except ReadError as error:
        return [_Job(file.name, partial(_refuse, str(error)))]
    labels = [f"{file.name}, tune {n + 1}" for n in range(len(tunes))] if len(tunes) > 1 else [file.name]
    return [
        _Job(name, partial(_read_abc, name, tune, reading.find_chords), seconds / len(tunes))
        for name, tune in zip(labels, tunes, strict=True)
    ]


def outcome_of(name: str, performance: Performance, reading: Reading) -> Outcome:
    melody, remarks, has_steady_beat = interpret(performance, reading.track, reading.as_played, reading.find_chords)
    lines: tuple[Ints, ...] = ()
    if reading.with_lines and len(performance.tracks) > 1:
        lines = tuple(top_line(track).pitches for track in performance.tracks)
    return Outcome(name, _titled(melody, name), "", remarks, has_steady_beat, lines)


def _read_midi(name: str, data: bytes, reading: Reading) -> Outcome:
    return outcome_of(readable_name(name), parse_midi(data), reading)


def _read_score(name: str, data: bytes, reading: Reading) -> Outcome:
    score = _SCORE_PARSERS[suffix_of(name)](data, reading.track, reading.find_chords)
    return Outcome(readable_name(name), _titled(score.perform(), name), unread=score.unread)


def _read_abc(name: str, lines: list[str], find_chords: bool) -> Outcome:
    score = read_tune(lines, find_chords)
    return Outcome(readable_name(name), score.perform(), unread=score.unread)


def _titled(melody: Melody, name: str) -> Melody:
    return melody if melody.title else melody.titled(readable_name(PurePath(name).stem))


def _refuse(reason: str) -> Outcome:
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
            outcomes.append(job.parse())
        except UserError as error:
            outcomes.append(Outcome(readable_name(job.source), None, str(error)))
    return outcomes
