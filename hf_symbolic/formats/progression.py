"""Chords with no notes, however they are given: typed, in a file, or taken from a tune."""

import math
import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ..analysis.bars import Bars
from ..analysis.beats import beat_lines
from ..chord import Chord
from ..errors import ReadError, UserError
from ..key import Key
from ..melody import MAX_BARS, MAX_NOTES, QUARTER, Melody, Meter
from .abc.book import FIELD, split_tunes
from .abc.chords import chords_named
from .abc.reader import read_tune
from .chords.chart import ChordChart, Slots, read_chart
from .chords.chart_lines import MAX_CHART_CHARACTERS
from .chords.languages import english_names, with_english_chords
from .chords.names import share
from .discovery.file_names import readable_name, suffix_of
from .discovery.file_types import MIDI_START
from .discovery.loading import decode_text, load_file
from .inputs import outcomes_in
from .musicxml import read_musicxml
from .score.bars import Note, Score

_MUSICXML_SUFFIXES = (".xml", ".musicxml", ".mxl")
_LIKE_A_PATH = re.compile(r"[^|\n]*\.[A-Za-z]{2}[A-Za-z\d]{0,7}|[~.]*[/\\]\w[^|\n]*|[^\s|]*[/\\][\w-]{4,}")
_LONGEST_PATH = 4096
_ABC_KEY = re.compile(r"^\s*K:", re.MULTILINE)
_ANY_PITCH = 60
_MOST_HELD_BARS_AT_END = 3  # more than this are the empty bars that a notation program starts with
_NO_CHORDS = "it has no chord symbols"


@dataclass(frozen=True)
class Progression:
    """`meter` and `key` are None where the source does not say. `bars` counts a pickup, which is then bar 0.

    `meters` holds every meter of a source that changes meter, and is otherwise empty.

    >>> progression = read_progression("Em | Em D")
    >>> [(chord.tick // QUARTER, str(chord)) for chord in progression.chords_in(Meter(3, 4))]
    [(0, 'Em'), (3, 'Em'), (5, 'D')]
    """

    bars: int
    meter: Meter | None = None
    key: Key | None = None
    title: str = ""
    has_pickup: bool = False
    meters: tuple[Meter, ...] = ()
    timed: tuple[Chord, ...] = ()  # the chords, where the source gives their times
    slots: tuple[Slots, ...] = ()  # what shares each bar, where the source has bars

    @classmethod
    def of_chart(cls, chart: ChordChart) -> Self:
        return cls(len(chart.bars), chart.meter, chart.key, chart.title, slots=chart.bars)

    def chords_in(self, meter: Meter) -> tuple[Chord, ...]:
        """The chords, in ticks from the first bar line. In a meter not its own, each bar keeps its chords."""
        if self.timed and (self.meter is None or self.meter.signature == meter.signature):
            return self.timed
        return tuple(
            chord.at(number * meter.bar_ticks + start)
            for number, slots in enumerate(self.slots)
            for chord, start in zip(slots, _starts(slots, meter), strict=False)
            if chord
        )

    def bars_in(self, meter: Meter) -> int:
        """The same as `bars`, except for a list of onsets, which has no bar lines: `bars` counts that in 4/4."""
        return self.bars if self.slots else self.timed[-1].tick // meter.bar_ticks + 1


def _starts(slots: Slots, meter: Meter) -> Sequence[int]:
    """Where beats are marked and there is room, each slot is a beat. Otherwise they share the bar."""
    beats = beat_lines(meter.signature)[:-1]
    if None in slots and len(slots) <= len(beats):
        return beats
    if not slots:
        return ()
    # In "C // G //", two chords share the bar, and not six slots.
    step = math.gcd(len(slots), *(index for index, chord in enumerate(slots) if chord))
    return [start for start in share(meter.bar_ticks, len(slots) // step, meter) for _ in range(step)]


def read_progression(given: Any) -> Progression:
    """From typed text, the path of a text or music file, a `Melody`, or a list of `[onset, name]`."""
    if isinstance(given, Progression):
        return given
    if isinstance(given, Melody):
        if not given.chords:
            raise UserError(f"{given!r} has no chord symbols")
        return _from_melody(given)
    if isinstance(given, os.PathLike):
        return _from_file(Path(given))
    if isinstance(given, str):
        return _from_text_or_path(given)
    if isinstance(given, list | tuple):
        return _from_list(given)
    raise UserError(
        f'chords are text such as "Em | D", a file, a Melody or a list of [onset, name], not a {type(given).__name__}'
    )


def _from_text_or_path(given: str) -> Progression:
    try:
        return _from_text(given)
    except UserError:
        path = os.path.expanduser(given.replace("\x00", ""))  # noqa: PTH111  (Path.expanduser raises on ~tunes)
        if len(given) > _LONGEST_PATH or not (os.path.lexists(path) or _LIKE_A_PATH.fullmatch(given)):
            raise
    return _from_file(Path(path))


def _from_file(path: Path) -> Progression:
    try:
        if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
            raise ReadError("a folder, not a file of chords")
        data = load_file(path)
        if data.startswith(MIDI_START) or suffix_of(path.name) == ".krn":
            _, melody, reason, *_ = next(outcomes_in(data))
            if melody is None or not melody.chords:
                raise ReadError(reason or f"{_NO_CHORDS}: convert it with --find-chords first")
            progression = _from_melody(melody)
        elif suffix_of(path.name) in _MUSICXML_SUFFIXES:
            progression = _from_score(read_musicxml(data))
        else:
            progression = _from_text(decode_text(data))
    except UserError as error:
        raise ReadError(f"{readable_name(str(path))}: {error}") from error
    return replace(progression, title=progression.title or readable_name(path.stem))


def _from_text(text: str) -> Progression:
    if not _ABC_KEY.search(text.replace("\r", "\n")):
        return Progression.of_chart(read_chart(text))
    tunes = list(split_tunes(text))
    if len(tunes) != 1:
        raise ReadError(f"it holds {len(tunes):,} tunes: give the chords of one")
    header = [line for line in tunes[0] if FIELD.match(line)]
    music = "\n".join(line for line in with_english_chords(tunes[0]) if not FIELD.match(line))
    if len(music) > MAX_CHART_CHARACTERS or re.search(r"[A-Ga-gXZxz]", re.sub(r'"[^"]*"|![^!]*!', "", music)):
        return _from_score(read_tune(tunes[0]))
    # With neither notes nor rests, the bars have no lengths, so they are read as typed ones are.
    fields = read_tune([*header, "z"])
    chart = read_chart(re.sub(r'"([^"]*)"/?|![^!]*!|y\d*|\\', _as_typed, music))
    return Progression.of_chart(ChordChart(chart.bars, fields.bars[0].meter, fields.key, fields.title))


def _as_typed(symbol: re.Match[str]) -> str:
    """A slash under a chord is that chord's own beat."""
    return f" {' '.join(map(str, chords_named(symbol[1] or '')))} "


def _from_score(score: Score) -> Progression:
    if not any(bar.chords for bar in score.bars):
        raise ReadError(_NO_CHORDS)
    # A melody ends with its last note, so each bar is filled with one.
    filled = score._replace(bars=[replace(bar, notes=[Note(bar.ticks, _ANY_PITCH)]) for bar in score.bars]).perform()
    if not filled.chords:
        raise ReadError(_NO_CHORDS)
    bars = bisect_right(filled.bar_lines.tolist(), filled.chords[-1].tick)
    has_pickup = bool(filled.onsets[0])
    if any(note.pitch is not None for bar in score.bars for note in bar.notes):
        melody = score.perform()
        bars, has_pickup = max(bars, melody.bars), has_pickup or Bars(melody).has_pickup
    elif filled.bars - bars <= _MOST_HELD_BARS_AT_END:
        bars = filled.bars
    return replace(_from_melody(filled.cut(0, bars)), has_pickup=has_pickup)


def _from_melody(melody: Melody) -> Progression:
    lines = melody.bar_lines.tolist()
    slots: list[list[Chord | None]] = [[] for _ in range(melody.bars)]
    for chord in melody.chords:
        bar = bisect_right(lines, chord.tick) - 1
        if not slots[bar] and chord.tick > lines[bar]:
            slots[bar].append(None)
        slots[bar].append(chord)
    return Progression(
        melody.bars,
        melody.meter,
        melody.key,
        melody.title,
        has_pickup=Bars(melody).has_pickup,
        meters=melody.meters if len(melody.meters) > 1 else (),
        timed=melody.chords,
        slots=tuple(map(tuple, slots)),
    )


def _from_list(items: Sequence[Any]) -> Progression:
    """Onsets are in quarter notes. Plain names are a bar each, and a `Chord` keeps its tick."""
    if len(items) > MAX_NOTES:
        raise UserError(f"more chords than the limit of {MAX_NOTES:,}")
    if all(isinstance(item, str) for item in items):
        return Progression.of_chart(read_chart(f"|{'|'.join(item or ' ' for item in items)}|"))
    names: dict[int, str] = {}
    for number, item in enumerate(items, 1):
        try:
            onset, name = (item.tick / QUARTER, str(item)) if isinstance(item, Chord) else item
            tick = round(float(onset) * QUARTER)
        except (TypeError, ValueError, OverflowError) as error:
            raise UserError(f"chord {number} is not an onset and a name, such as [4, 'Am']") from error
        if not 0 <= tick < MAX_BARS * Meter().bar_ticks:
            raise UserError(f"chord {number} starts before the first bar line, or past the limit of {MAX_BARS:,} bars")
        if tick in names:
            raise UserError(f"chord {number} starts at the same time as an earlier one")
        names[tick] = str(name)
    english = english_names(names.values())
    chords = tuple(Chord.parse(english.get(name, name), tick) for tick, name in sorted(names.items()))
    return Progression(max(names) // Meter().bar_ticks + 1, timed=chords)
