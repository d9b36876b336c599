"""A musician's own tune, pasted or uploaded. Only text and bytes come in, so no file on this computer is ever read."""

import re
from functools import partial
from pathlib import PureWindowsPath
from typing import NamedTuple

from ..errors import ReadError, UserError
from ..formats import READ_SUFFIXES, Reading, beat_warning, dumps, scan_files
from ..formats.abc.book import split_tunes
from ..formats.abc.reader import read_tune
from ..formats.discovery.file_names import suffix_of
from ..formats.discovery.file_types import MIDI_START
from ..formats.discovery.loading import check_size, decode_text, open_zip
from ..formats.discovery.search import File
from ..formats.midi.reader import parse_midi
from ..melody import QUARTER, Melody
from ..notation.parts import first_bar_number
from .limits import (
    MAX_SETTING_CHARACTERS,
    MAX_TEXT_CHARACTERS,
    MAX_TUNE_BARS,
    MAX_TUNE_NOTES,
    MAX_TUNE_QUARTERS,
    MAX_TUNES_IN_A_BOOK,
    MAX_UNZIPPED_BYTES,
    MAX_UPLOAD_BYTES,
)

_ZIP_START = b"PK"
_CHOSEN_TRACK = re.compile(r"(\d+) of (\d+)")


class Opened(NamedTuple):
    """One tune of an upload as ABC. `choices` name the file's tunes or tracks, and `chosen` counts from 1."""

    abc: str
    choices: list[str]
    chosen: int
    remark: str = ""


def read_pasted(text: str | None) -> Melody:
    if not text:
        raise UserError("paste a tune as ABC, or open a file")
    tunes = list(split_tunes(text))
    if not tunes:
        raise ReadError("ABC needs a line that names the key, such as K:D, before its notes")
    if len(tunes) > 1:
        raise ReadError(f"there are {len(tunes):,} tunes here: keep one, or open them as a file and choose")
    return _checked(read_tune(tunes[0]).perform())


def open_upload(name: str, data: bytes, choice: int | None = None) -> Opened:
    """With no `choice`, a tunebook's first tune, or the track that seems to be the melody."""
    check_size(len(data), MAX_UPLOAD_BYTES)
    name = PureWindowsPath(name[-MAX_SETTING_CHARACTERS:]).name
    is_midi = data.startswith(MIDI_START)
    if not is_midi and suffix_of(name) not in READ_SUFFIXES:
        raise ReadError(f"the studio opens only {', '.join(READ_SUFFIXES)} files")
    if not is_midi and suffix_of(name) in (".abc", ".txt"):
        return _open_book(decode_text(data), choice or 1)
    if data.startswith(_ZIP_START):
        with open_zip(data) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), MAX_UNZIPPED_BYTES, "the unzipped file")

    (outcome,) = scan_files([File(name, partial(bytes, data))], Reading.of(choice))
    if outcome.melody is None:
        raise ReadError(f"the file cannot be read: {outcome.reason}")
    abc = dumps(_checked(outcome.melody), "abc")
    remark = "" if outcome.has_steady_beat else beat_warning([""])
    if not (label := _CHOSEN_TRACK.match(outcome.melody.track)):
        return Opened(abc, [], 1, remark)
    names = [track.name for track in parse_midi(data).tracks] if is_midi else [""] * int(label[2])
    return Opened(abc, _numbered(names, "Track" if is_midi else "Part"), int(label[1]), remark)


def _open_book(text: str, choice: int) -> Opened:
    tunes = list(split_tunes(text))
    if not tunes:
        raise ReadError("the file holds no ABC tune, which needs an X: or a K: line")
    if len(tunes) > MAX_TUNES_IN_A_BOOK:
        raise ReadError(f"the file holds more tunes than the limit of {MAX_TUNES_IN_A_BOOK:,}")
    if choice > len(tunes):
        raise ReadError(f"the file has no tune {choice}")
    titles = [next((line[2:] for line in lines if line.startswith("T:")), "") for lines in tunes]
    choices = _numbered(titles, "Tune") if len(tunes) > 1 else []
    abc = "\n".join(tunes[choice - 1])
    if len(abc) > MAX_TEXT_CHARACTERS:
        return Opened("", choices, choice, f"the tune is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters")
    return Opened(abc, choices, choice)


def _numbered(names: list[str], word: str) -> list[str]:
    names = [name.strip()[:MAX_SETTING_CHARACTERS] for name in names]
    return [f"{word} {number}: {name}" if name else f"{word} {number}" for number, name in enumerate(names, 1)]


def _checked(tune: Melody) -> Melody:
    if not len(tune):
        raise ReadError("the tune has no notes")
    if len(tune) > MAX_TUNE_NOTES:
        raise UserError(f"the tune has {len(tune):,} notes, and the limit is {MAX_TUNE_NOTES:,}")
    if len(tune.chords) > MAX_TUNE_NOTES:
        raise UserError(f"the tune has {len(tune.chords):,} chords, and the limit is {MAX_TUNE_NOTES:,}")
    tune = tune.trim()
    if tune.bar_lines[-1] > MAX_TUNE_QUARTERS * QUARTER:
        raise UserError(f"the tune is longer than the limit of {MAX_TUNE_QUARTERS:,} quarter notes")
    if tune.bars > MAX_TUNE_BARS + 1 or last_bar_number(tune) > MAX_TUNE_BARS:
        raise UserError(f"with its repeats, the tune is longer than the limit of {MAX_TUNE_BARS} bars")
    return tune


def last_bar_number(tune: Melody) -> int:
    return tune.bars - 1 + first_bar_number(tune)
