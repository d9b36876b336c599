"""The choices that a user has in how music is read."""

import csv
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Self
from unicodedata import normalize

from ..errors import UserError, check_whole_number
from ..files import describe
from .discovery.loading import decode_text

Track = str | int | None
Tracks = Mapping[str, Track] | str | os.PathLike[str] | None
TRACK_LIST_HEADER = ("file", "track")
_DELIMITERS = "\t;,"


@dataclass(frozen=True)
class Reading:
    """`tracks` gives the track of each file that it names, and `track` that of all others."""

    track: Track = None
    tracks: Mapping[str, Track] = field(default_factory=dict)
    as_played: bool = False
    find_chords: bool = False
    with_lines: bool = False  # also give every track's top line, by which a corpus knows the arrangements of a song

    @classmethod
    def of(cls, track: Track = None, tracks: Tracks = None, as_played: bool = False, find_chords: bool = False) -> Self:
        """Check what a user gave. `tracks` may be the path of a list."""
        if isinstance(tracks, str | os.PathLike):
            tracks = read_track_list(Path(tracks))
        if tracks is not None and not isinstance(tracks, Mapping):
            raise UserError(f"tracks must map file names to tracks, or be a CSV file, not a {type(tracks).__name__}")
        for each in (track, *(tracks or {}).values()):
            if each is not None and not isinstance(each, str):
                check_whole_number("a track's number", each, 1)
        for name, switch in (("as_played", as_played), ("find_chords", find_chords)):
            if not isinstance(switch, bool):
                raise UserError(f"{name} must be True or False, not {switch!r}")
        return cls(track, {_plain(name): each for name, each in (tracks or {}).items()}, as_played, find_chords)

    def listed_as(self, file: str) -> str | None:
        """The entry of `tracks` for a file: its path within the source, or its bare name."""
        if not self.tracks:
            return None
        path = PurePosixPath(_plain(file))
        return next((name for name in (str(path), path.name, path.stem) if name in self.tracks), None)

    def for_file(self, file: str) -> Self:
        if not self.tracks:
            return self
        return replace(self, track=self.tracks.get(self.listed_as(file) or "") or self.track, tracks={})


def _plain(name: object) -> str:
    unescaped = re.sub(r"^'(?=[-=+@])", "", str(name))  # a CSV file guards such names against spreadsheets
    return normalize("NFC", unescaped).replace("\\", "/").removeprefix("./")


def read_track_list(file: Path) -> dict[str, Track]:
    """A CSV file whose rows give a file's name and then its track. Further columns are ignored."""
    try:
        lines = decode_text(file.read_bytes()).splitlines()
    except OSError as error:
        raise UserError(f"cannot read the list of tracks {file}: {describe(error)}") from error
    delimiter = max(_DELIMITERS, key=lambda sign: sum(sign in line for line in lines))
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
    headers = [index for index, row in enumerate(rows) if set(TRACK_LIST_HEADER) <= {cell.lower() for cell in row}]
    first, columns = 0, [0, 1]
    if headers:
        header = [cell.lower() for cell in rows[headers[0]]]
        first, columns = headers[0] + 1, [header.index(name) for name in TRACK_LIST_HEADER]
    tracks: dict[str, Track] = {}
    for number, row in enumerate(rows[first:], first + 1):
        if not any(row):
            continue
        if len(row) <= max(columns):
            raise UserError(f"{file}, line {number}: give a file's name and its track, such as song.mid,2")
        name, track = (row[column] for column in columns)
        if tracks.setdefault(name, track or None) != (track or None):
            raise UserError(f"{file}, line {number}: {name} is given two different tracks")
    return tracks
