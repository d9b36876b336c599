"""`convert`: the melodies of a source as files, so that a user can check what was read."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ..errors import ReadError, UserError
from ..files import claim, write_whole
from ..formats import Reading, dumps, summarize_skipped
from ..report.tables import to_csv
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
    tracks: list[dict[str, str]] = field(default_factory=list)  # for each file that had a choice


def convert(source: str, out: Path, suffix: str, reading: Reading) -> Conversion:
    """Files keep their names and folders. The tracks that were chosen are listed in a form that `tracks` takes."""
    done = Conversion()
    taken: set[str] = set()
    with claim(out):
        for outcome in outcomes_of(source, reading):
            try:
                if outcome.melody is None:
                    raise ReadError(outcome.reason)
                content = dumps(outcome.melody, suffix)
            except UserError as error:
                done.skipped.append(f"{outcome.source}: {error}")
                continue
            file = out / f"{_free_name(outcome.source, taken)}.{suffix}"
            file.parent.mkdir(parents=True, exist_ok=True)
            write_whole(file, content)
            done.written += 1
            if not outcome.has_steady_beat:
                done.beatless.append(outcome.source)
            if label := outcome.melody.track:
                done.tracks.append({"file": outcome.source, "track": label.split()[0], "chosen": label})
        if not done.written:
            raise ReadError(summarize_skipped(done.skipped))
        if done.tracks:
            write_whole(out / TRACK_LIST, to_csv(done.tracks))
    return done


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
