"""`convert`: the melodies of a source in another format or key, as a folder of files or as one file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path, PurePosixPath

from ..analysis.transposing import Transposition
from ..errors import ReadError, UserError
from ..files import claim, write_whole
from ..formats import Outcome, check_accompaniment, dumps, summarize_skipped
from ..formats.doubts import Doubts
from ..melody import Melody
from ..report.tables.table import to_csv
from .destination import destination, format_of, is_file_name
from .losses import Losses

TRACK_LIST = "tracks.csv"
_IN_A_BOOK = re.compile(r"(?P<file>.*), tune (?P<number>\d+)", re.DOTALL)
_UNSAFE = re.compile(r'[\x00-\x1f<>:"\\|?*]|^\.+')
_LONGEST_NAME_BYTES = 200


@dataclass
class Conversion:
    """Where and how to write, and then what `run` did. `suffix` is the format of a folder's files."""

    out: Path
    suffix: str = "mid"
    transposition: Transposition = field(default_factory=Transposition)
    accompaniment: bool = False

    written: int = 0
    skipped: list[str] = field(default_factory=list)
    doubts: Doubts = field(default_factory=Doubts)
    unaccompanied: list[str] = field(default_factory=list)  # for want of chords
    tracks: list[dict[str, str]] = field(default_factory=list)  # for each file that had a choice
    losses: Losses = field(default_factory=Losses)

    def run(self, outcomes: Iterable[Outcome]) -> None:
        self.suffix = format_of(self.out, self.suffix)
        check_accompaniment(self.accompaniment, self.suffix)
        tunes = self._transposed(_with_some_chords(outcomes) if self.accompaniment else outcomes)
        if is_file_name(self.out):
            self._write_file(list(tunes))
        else:
            self._write_folder(tunes)
        if not self.written:
            raise ReadError(summarize_skipped(self.skipped))

    def _transposed(self, outcomes: Iterable[Outcome]) -> Iterator[tuple[Outcome, Melody]]:
        for outcome in outcomes:
            try:
                if outcome.melody is None:
                    raise ReadError(outcome.reason)
                melody = self.transposition.apply(outcome.melody)
            except UserError as error:
                self.skipped.append(f"{outcome.source}: {error}")
            else:
                yield outcome, melody

    def _write_file(self, tunes: list[tuple[Outcome, Melody]]) -> None:
        with destination(self.out, len(tunes), self.suffix, self.accompaniment) as save:
            for outcome, melody in tunes:
                save(melody)
                self._count(outcome, melody)

    def _write_folder(self, tunes: Iterable[tuple[Outcome, Melody]]) -> None:
        """Files keep their names and folders. The tracks that were chosen are listed in a form that `tracks` takes."""
        taken = {TRACK_LIST: False}
        with claim(self.out):
            for outcome, melody in tunes:
                try:
                    content = dumps(melody, self.suffix, accompaniment=self.accompaniment and bool(melody.chords))
                except UserError as error:
                    self.skipped.append(f"{outcome.source}: {error}")
                    continue
                file = self.out / _free_path(outcome.source, self.suffix, taken)
                file.parent.mkdir(parents=True, exist_ok=True)
                write_whole(file, content)
                self._count(outcome, melody)
            if self.tracks:
                write_whole(self.out / TRACK_LIST, to_csv(self.tracks))

    def _count(self, outcome: Outcome, melody: Melody) -> None:
        self.written += 1
        self.losses.add(melody, self.suffix)
        if self.accompaniment and not melody.chords:
            self.unaccompanied.append(outcome.source)
        self.doubts.add(outcome)
        if label := melody.track:
            self.tracks.append({"file": outcome.source, "track": label.split()[0], "chosen": label})


def _with_some_chords(outcomes: Iterable[Outcome]) -> Iterable[Outcome]:
    """Look ahead for a tune with chords, so that nothing is written if there is none."""
    remaining = iter(outcomes)
    seen = []
    for outcome in remaining:
        seen.append(outcome)
        if outcome.melody is not None and outcome.melody.chords:
            return chain(seen, remaining)
    if any(outcome.melody is not None for outcome in seen):
        raise UserError("no tune has chords to make an accompaniment from: give --find-chords, or harmonize first")
    return seen


def _free_path(source: str, suffix: str, taken: dict[str, bool]) -> str:
    """A path inside the output folder that differs from all before it in more than case.

    `taken` says of each path in use whether it is a folder, which further files may share.
    """
    book = _IN_A_BOOK.fullmatch(source)
    file = PurePosixPath(book["file"] if book else source)
    stem = f"{file.stem}-{book['number']}" if book else file.stem or "tune"
    path = ""
    for name, ending in [*((folder, "") for folder in file.parent.parts if folder.strip("/")), (stem, f".{suffix}")]:
        safe = _UNSAFE.sub("_", name).encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
        is_folder = not ending
        for copy in count(1):
            candidate = f"{path}/{safe}{f' ({copy})' if copy > 1 else ''}{ending}".lstrip("/")
            if candidate.casefold() not in taken or (is_folder and taken[candidate.casefold()]):
                break
        path, taken[candidate.casefold()] = candidate, is_folder
    return path
