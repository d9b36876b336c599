"""Reading and writing music files, by suffix."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..files import describe, write_whole
from ..melody import Melody
from .abc.writer import to_abc, to_tunebook
from .doubts import beat_warning, summarize_skipped
from .inputs import Music, as_melodies, outcomes_in_content
from .midi.writer import to_midi
from .musicxml.writer import to_musicxml, to_mxl
from .reading import Reading, Track, Tracks
from .render.audio import to_wav
from .render.pdf import to_pdf
from .render.svg import to_svg
from .scanning import READ_SUFFIXES, Outcome, scan, scan_files

__all__ = [
    "READ_SUFFIXES",
    "TUNEBOOK_FORMATS",
    "WRITE_FORMATS",
    "Outcome",
    "Reading",
    "Track",
    "Tracks",
    "beat_warning",
    "check_accompaniment",
    "dumps",
    "loads",
    "numbered_files",
    "read",
    "scan",
    "scan_files",
    "summarize_skipped",
    "write",
    "write_numbered",
]


def _to_png(melody: Melody) -> bytes:
    from .render.piano_roll import piano_roll, to_png

    return to_png(piano_roll(melody))


_WRITERS: dict[str, Callable[[Melody], str | bytes]] = {
    "mid": to_midi,
    "midi": to_midi,
    "abc": to_abc,
    "musicxml": to_musicxml,
    "xml": to_musicxml,
    "mxl": to_mxl,
    "svg": to_svg,
    "pdf": lambda melody: to_pdf([melody]),
    "wav": to_wav,
    "png": _to_png,
}
WRITE_FORMATS = tuple(_WRITERS)
_SOUND_WRITERS = {"mid": to_midi, "midi": to_midi, "wav": to_wav}
_TUNEBOOK_WRITERS: dict[str, Callable[[list[Melody]], str | bytes]] = {"abc": to_tunebook, "pdf": to_pdf}
TUNEBOOK_FORMATS = tuple(_TUNEBOOK_WRITERS)


def read(
    source: Music | Any,
    track: Track = None,
    *,
    tracks: Tracks = None,
    as_played: bool = False,
    find_chords: bool = False,
) -> list[Melody]:
    """The melodies in a file, folder or zip archive, in ABC text, or in a symusic or miditoolkit object.

    Raises `ReadError` when nothing can be read, and warns when only some of it can.

    Args:
        track: the MIDI track or the part, by name or by number from 1.
        tracks: a track for each file, as a dictionary or a CSV file of names and tracks.
        as_played: leave the timing of MIDI exactly as it is, rather than finding its beat and written rhythm.
        find_chords: where no chord symbols are written, find them from the other tracks, parts or voices.
    """
    return as_melodies(source, Reading.of(track, tracks, as_played, find_chords))


def loads(
    data: str | bytes, format: str, track: Track = None, *, as_played: bool = False, find_chords: bool = False
) -> list[Melody]:
    """The melodies in text or bytes, as `read` would give them from a file with that suffix.

    >>> loads("X:1\\nT:Scale\\nL:1/4\\nK:D\\nDEFG|", "abc")
    [Melody('Scale', 4 notes, 1 bars of 4/4)]
    """
    suffix = f".{_format(format, [suffix[1:] for suffix in READ_SUFFIXES], 'read')}"
    if not isinstance(data, str | bytes | bytearray | memoryview):
        raise UserError(f"loads takes text or bytes, not a {type(data).__name__}")
    return as_melodies(outcomes_in_content(data, suffix, Reading.of(track, None, as_played, find_chords)))


def dumps(melody: Melody | Sequence[Melody], format: str, *, accompaniment: bool = False) -> Any:
    """What `write` would save: text for ABC, MusicXML and SVG, and otherwise bytes."""
    format = _format(format, WRITE_FORMATS, "write")
    check_accompaniment(accompaniment, format)
    if isinstance(melody, Melody) and accompaniment:
        if not melody.chords:
            raise UserError(f"{melody!r} has no chords to make an accompaniment from: harmonize it first")
        return _SOUND_WRITERS[format](melody, accompaniment=True)
    if isinstance(melody, Melody):
        return _WRITERS[format](melody)
    if not isinstance(melody, list | tuple) or not all(isinstance(each, Melody) for each in melody):
        raise UserError(f"only a Melody or a list of them can be written, and this {type(melody).__name__} is neither")
    if not melody:
        raise UserError("there are no melodies to write")
    if format not in TUNEBOOK_FORMATS:
        raise UserError(
            f"a .{format} file holds one Melody, not a list: write each in turn, or all as an .abc or .pdf tunebook"
        )
    titles = (each.title or f"{(each.kind or 'tune').capitalize()} {number}" for number, each in enumerate(melody, 1))
    return _TUNEBOOK_WRITERS[format](list(map(Melody.titled, melody, titles)))


def check_accompaniment(accompaniment: bool, format: str) -> None:
    if accompaniment not in (True, False):
        raise UserError(f"accompaniment must be True or False, not {accompaniment!r}")
    if accompaniment and (plain := _format(format, WRITE_FORMATS, "write")) not in _SOUND_WRITERS:
        raise UserError(f"an accompaniment can be added only to MIDI and WAV, not to .{plain}")


def _format(name: str, known: Sequence[str], verb: str) -> str:
    plain = str(name).lower().removeprefix(".")
    if plain not in known:
        raise UserError(f"can {verb} only {', '.join(known)}, not {name!r}")
    return plain


def write(melody: Melody | Sequence[Melody], path: str | os.PathLike[str], *, accompaniment: bool = False) -> None:
    """Save as MIDI, ABC, MusicXML, SVG, PDF, WAV or a piano-roll PNG, by the suffix. A list makes a tunebook.

    With `accompaniment`, MIDI and WAV also play the melody's chords.
    """
    if not isinstance(path, str | os.PathLike):
        raise UserError(f"write takes a path to save to, not a {type(path).__name__}")
    path = Path(path)
    content = dumps(melody, path.suffix, accompaniment=accompaniment)
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"cannot write {path}: it is a folder, a pipe or a device")
    except OSError as error:
        raise UserError(f"cannot write {path}: {describe(error)}") from error
    write_whole(path, content)


def write_numbered(melodies: list[Melody], folder: Path, suffix: str = "mid") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for melody, name in zip(melodies, numbered_files(len(melodies), suffix), strict=True):
        write(melody, folder / name)


def numbered_files(count: int, suffix: str = "mid") -> list[str]:
    digits = max(3, len(str(count)))
    return [f"{index:0{digits}}.{suffix}" for index in range(count)]
