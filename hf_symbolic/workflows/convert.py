"""`convert`: the melodies of a source as files, so that a user can check what was read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePosixPath

from ..errors import ReadError, UserError
from ..files import claim, write_whole
from ..formats import Outcome, Reading, check_accompaniment, dumps, summarize_skipped
from ..report.tables.table import to_csv
from .outcomes import outcomes_of

TRACK_LIST = "tracks.csv"
_IN_A_BOOK = re.compile(r"(?P<file>.*), tune (?P<number>\d+)", re.DOTALL)
_UNSAFE = re.compile(r'[\x00-\x1f<>:"\\|?*]|^\.+')
_LONGEST_NAME_BYTES = 200


@dataclass
class Conversion:
    written: int = 0
    skipped: list[str] = field(default_factory=list)
    beatless: list[str] = field(default_factory=list)
    unaccompanied: list[str] = field(default_factory=list)  # for want of chords
    tracks: list[dict[str, str]] = field(default_factory=list)  # for each file that had a choice


def convert(source: str, out: Path, suffix: str, reading: Reading, accompaniment: bool = False) -> Conversion:
    """Files keep their names and folders. The tracks that were chosen are listed in a form that `tracks` takes."""
    check_accompaniment(accompaniment, suffix)
    done = Conversion()
    taken: set[str] = set()
    with claim(out):
        outcomes = outcomes_of(source, reading)
        for outcome in _with_some_chords(outcomes, source) if accompaniment else outcomes:
            try:
                if outcome.melody is None:
                    raise ReadError(outcome.reason)
                content = dumps(outcome.melody, suffix, accompaniment=accompaniment and bool(outcome.melody.chords))
            except UserError as error:
                done.skipped.append(f"{outcome.source}: {error}")
                continue
            file = out / f"{_free_name(outcome.source, taken)}.{suffix}"
            file.parent.mkdir(parents=True, exist_ok=True)
            write_whole(file, content)
            done.written += 1
            if accompaniment and not outcome.melody.chords:
                done.unaccompanied.append(outcome.source)
            if not outcome.has_steady_beat:
                done.beatless.append(outcome.source)
            if label := outcome.melody.track:
                done.tracks.append({"file": outcome.source, "track": label.split()[0], "chosen": label})
        if not done.written:
            raise ReadError(summarize_skipped(done.skipped))
        if done.tracks:
            write_whole(out / TRACK_LIST, to_csv(done.tracks))
    return done


def _with_some_chords(outcomes: Iterable[Outcome], source: str) -> Iterable[Outcome]:
    """Look ahead for a tune with chords, so that nothing is written if there is none."""
    remaining = iter(outcomes)
    seen = []
    for outcome in remaining:
        seen.append(outcome)
        if outcome.melody is not None and outcome.melody.chords:
            return chain(seen, remaining)
    if any(outcome.melody is not None for outcome in seen):
        raise UserError(f"no tune in {source} has chords to make an accompaniment from: harmonize them first")
    return seen


def _free_name(source: str, taken: set[str]) -> str:
    """A path inside the output folder, with no suffix, that differs from all before it in more than case."""
    book = _IN_A_BOOK.fullmatch(source)
    path = PurePosixPath(book["file"] if book else source)
    stem = f"{path.stem}-{book['number']}" if book else path.stem
    parts = [_UNSAFE.sub("_", part) for part in (*path.parent.parts, stem) if part.strip("/")]
    plain = "/".join(part.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore") for part in parts) or "tune"
    name, copy = plain, 1
    while name.casefold() in taken:
        copy += 1
        name = f"{plain} ({copy})"
    taken.add(name.casefold())
    return name
