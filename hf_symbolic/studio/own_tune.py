"""A musician's own tune, pasted or uploaded. Only text and bytes come in, so no file on this computer is ever read."""

import re
from contextlib import suppress
from functools import partial
from pathlib import PureWindowsPath
from typing import NamedTuple

from ..analysis.bars import Bars
from ..errors import ReadError, UserError
from ..formats import READ_SUFFIXES, Reading, dumps, scan_files
from ..formats.abc.book import split_tunes
from ..formats.abc.reader import parse_tune
from ..formats.discovery.file_names import suffix_of
from ..formats.discovery.file_types import MIDI_START
from ..formats.discovery.loading import check_size, decode_text, open_zip
from ..formats.discovery.search import File
from ..formats.doubts import beat_warning
from ..formats.midi.reader import parse_midi
from ..melody import QUARTER, Melody
from .limits import (
    MAX_RESULTS,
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
_PASSAGE_BARS = 32  # of a long tune, unless others are chosen


class Opened(NamedTuple):
    """One tune of an upload as ABC. `choices` name the file's tunes or tracks, and `chosen` counts from 1.

    Of a tune that is too long, it is the `passage` between two bars, counted as played, of its `bars`.
    """

    abc: str
    choices: list[str]
    chosen: int
    remark: str = ""
    passage: tuple[int, int] | None = None
    bars: int = 0


def read_pasted(text: str | None) -> Melody:
    if not text:
        raise UserError("paste a tune as ABC, or open a file")
    tunes = list(split_tunes(text))
    if not tunes:
        raise ReadError("ABC needs a line that names the key, such as K:D, before its notes")
    if len(tunes) > 1:
        raise ReadError(f"there are {len(tunes):,} tunes here: keep one, or open them as a file and choose")
    return _checked(parse_tune(tunes[0]))


def read_results(text: str) -> list[Melody]:
    """The tunes of one request, as the page sends them back."""
    tunes = list(split_tunes(text))
    if not 0 < len(tunes) <= MAX_RESULTS or len(text) > 2 * MAX_RESULTS * MAX_TEXT_CHARACTERS:
        raise ReadError(f"a PDF holds 1 to {MAX_RESULTS} of the studio's tunes")
    return [_checked(parse_tune(lines)) for lines in tunes]


def open_upload(name: str, data: bytes, choice: int | None = None, passage: tuple[int, int] | None = None) -> Opened:
    """With no `choice`, a tunebook's first tune, or the track that seems to be the melody."""
    check_size(len(data), MAX_UPLOAD_BYTES)
    name = PureWindowsPath(name[-MAX_SETTING_CHARACTERS:]).name
    is_midi = data.startswith(MIDI_START)
    if not is_midi and suffix_of(name) not in READ_SUFFIXES:
        raise ReadError(f"the studio opens only {', '.join(READ_SUFFIXES)} files")
    if not is_midi and suffix_of(name) in (".abc", ".txt"):
        return _open_book(decode_text(data), choice or 1, passage)
    if data.startswith(_ZIP_START):
        with open_zip(data) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), MAX_UNZIPPED_BYTES, "the unzipped file")

    (outcome,) = scan_files([File(name, partial(bytes, data))], Reading.of(choice))
    if outcome.melody is None:
        raise ReadError(f"the file cannot be read: {outcome.reason}")
    opened = Opened("", [], 1, "" if outcome.has_steady_beat else beat_warning([""]))
    if label := _CHOSEN_TRACK.match(outcome.melody.track):
        names = [track.name for track in parse_midi(data).tracks] if is_midi else [""] * int(label[2])
        opened = opened._replace(choices=_numbered(names, "Track" if is_midi else "Part"), chosen=int(label[1]))
    return _whole_or_passage(opened, outcome.melody, passage)


def _open_book(text: str, choice: int, passage: tuple[int, int] | None) -> Opened:
    tunes = list(split_tunes(text))
    if not tunes:
        raise ReadError("the file holds no ABC tune, which needs an X: or a K: line")
    if len(tunes) > MAX_TUNES_IN_A_BOOK:
        raise ReadError(f"the file holds more tunes than the limit of {MAX_TUNES_IN_A_BOOK:,}")
    if choice > len(tunes):
        raise ReadError(f"the file has no tune {choice}")
    titles = [next((line[2:] for line in lines if line.startswith("T:")), "") for lines in tunes]
    opened = Opened("\n".join(tunes[choice - 1]), _numbered(titles, "Tune") if len(tunes) > 1 else [], choice)
    try:
        return _whole_or_passage(opened, parse_tune(tunes[choice - 1]), passage)
    except UserError:
        if not opened.choices:
            raise
        return opened._replace(abc=opened.abc[: MAX_TEXT_CHARACTERS + 1])  # the text box then says what is wrong


def _whole_or_passage(opened: Opened, tune: Melody, passage: tuple[int, int] | None) -> Opened:
    """`opened` with the tune's ABC, unless it has its own, or with that of a passage if the tune is over a limit."""
    if not len(tune):
        raise ReadError("the tune has no notes")
    with suppress(UserError):
        whole = _checked(tune)
        if len(abc := opened.abc or dumps(whole, "abc")) <= MAX_TEXT_CHARACTERS:
            return opened._replace(abc=abc)
    tune = tune.trim()
    bars = Bars(tune)
    first, last = (min(bar, bars.count) for bar in sorted(passage or (1, _PASSAGE_BARS)))
    opened = opened._replace(passage=(first, last), bars=bars.count)
    start = 0 if first == 1 else first - 1 + bars.has_pickup
    try:
        return opened._replace(abc=dumps(_checked(tune.cut(start, last + bars.has_pickup)), "abc"))
    except UserError as error:
        return opened._replace(abc="", remark=f"choose other bars, since in these {error}")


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
    if tune.bars > MAX_TUNE_BARS + 1 or Bars(tune).count > MAX_TUNE_BARS:
        raise UserError(f"with its repeats, the tune is longer than the limit of {MAX_TUNE_BARS} bars")
    return tune
