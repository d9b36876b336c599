"""Chords as people type them, such as "Em | D | Em D | Em"."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ...analysis.beats import beat_lines
from ...chord import MAX_NAME_LENGTH, Chord
from ...errors import ReadError
from ...key import OCTAVE, Key
from ...melody import MAX_BARS, Meter
from ..abc.fields import parse_ending
from ..score.bars import ScoreBar
from ..score.repeats import unfold
from .chart_lines import TIMES, chart_lines
from .languages import english_names
from .names import as_sounding, chord_named

MAX_CHORDS_IN_A_BAR = 32

Slots = tuple[Chord | None, ...]  # what shares a bar: chords, and None for a beat on which one is held

_BAR_LINE = re.compile(
    rf"(?P<close>:)?(?:\[?\|+\]?|(?<=:)(?=:))(?P<open>:(?!\|))?(?: *{TIMES})?"
    r"(?: *\[?(?P<ending>\d(?:[,-]\d)*)\.?(?![^\sA-G]))?"
)
_WORD = re.compile(r"(?:[^\s,;(]|\([^()]{0,30}\)|\()+")
_HOLDS = ("/", ".", "-")
_AS_BEFORE = ("%", "./.")


class ChordChart(NamedTuple):
    """`bars` are in playing order, and at sounding pitch."""

    bars: tuple[Slots, ...]
    meter: Meter | None = None
    key: Key | None = None
    title: str = ""


def read_chart(text: str) -> ChordChart:
    """
    >>> [[chord and str(chord) for chord in bar] for bar in read_chart("|: em / / D :| G").bars]
    [['Em', None, None, 'D'], ['Em', None, None, 'D'], ['G']]
    """
    headings, lines, capo = chart_lines(text)
    meter = Meter.parse(headings["meter"]) if headings.get("meter") else None
    key = Key.parse(headings["key"]) if headings.get("key") else None
    written = _WrittenBars()
    if any("|" in line for line in lines):
        for line in lines:
            written.read_line(line)
    else:
        for words in (bar for line in lines for bar in _bars_without_lines(line, meter)):
            written.add(words)

    chords = _chords_of_words(written.words, key)
    _check_case(lines)
    bars = [tuple(map(chords.get, words)) for words in written.as_played()]
    if len(bars) > MAX_BARS:
        raise ReadError(f"the chords are longer than the limit of {MAX_BARS:,} bars")
    if not any(map(any, bars)):
        raise ReadError('there are no chords: give some such as "Em | D | Em D | Em"')
    chart = ChordChart(tuple(bars), meter, key, headings.get("title", ""))
    return _with_capo(chart, capo) if capo else chart


class _WrittenBars:
    """The words in each bar, and its repeat signs."""

    def __init__(self) -> None:
        self.words: list[list[str]] = []
        self.signs: list[ScoreBar] = []
        self.next_signs = ScoreBar(None)

    def read_line(self, line: str) -> None:
        """A line's end is a bar line too. Only between two bar lines is a gap a bar."""
        start = 0
        for bar_line in _BAR_LINE.finditer(line):
            inside = line[start : bar_line.start()]
            words = list(_words(inside))
            if words or (start and inside and self.words and not bar_line["open"]):
                self.add(_without_separators(words, "-"))
            self._read_bar_line(bar_line)
            start = bar_line.end()
        if words := list(_words(line[start:])):
            self.add(_without_separators(words, "-"))

    def add(self, words: list[str]) -> None:
        if len(words) > MAX_CHORDS_IN_A_BAR:
            number = len(self.words) + 1
            raise ReadError(f"bar {number} has more chords and beats than the limit of {MAX_CHORDS_IN_A_BAR}")
        repeats_bar = len(words) == 1 and words[0] in _AS_BEFORE
        if repeats_bar and not self.words:
            raise ReadError(f"bar 1: {words[0]!r} repeats the bar before, and there is none")
        self.words.append(self.words[-1] if repeats_bar else words)
        self.signs.append(self.next_signs)
        self.next_signs = ScoreBar(None)

    def as_played(self) -> list[list[str]]:
        words = {id(signs): words for signs, words in zip(self.signs, self.words, strict=True)}
        return [words[id(signs)] for signs in unfold(self.signs)]

    def _read_bar_line(self, bar_line: re.Match[str]) -> None:
        times = bar_line["times"] or bar_line["times_first"]
        if self.signs and bar_line["close"]:
            self.signs[-1].plays = max(int(times or 2), 1)
        elif times:
            raise ReadError(f"bar {max(len(self.words), 1)}: 'x{times}' needs repeat signs, or must end a line")
        if self.signs and re.search(r"\|[|\]]", bar_line[0]):
            self.signs[-1].closes_section = True
        if bar_line["open"]:
            self.next_signs.starts_repeat = True
        if bar_line["ending"]:
            self.next_signs.ending = parse_ending(bar_line["ending"])


def _words(text: str) -> Iterator[str]:
    """Chords and signs, parted also where they are run together, as in "C///" and "Am-F"."""
    for word in _WORD.findall(text):
        if word in _AS_BEFORE or _is_chord(word):
            yield word
            continue
        for piece in re.split(r"(?<=-)(?=[A-Za-z])|(?<=[/.]{2})(?=[A-Z])", word):
            name = piece.rstrip("".join(_HOLDS))
            # The dash of "Am-F" parts two chords and holds no beat.
            holds = "" if name and piece == f"{name}-" else piece[len(name) :]
            yield from filter(None, [name, *holds])


def _capitalised(word: str) -> str:
    return word[:1].upper() + word[1:]


def _is_chord(word: str) -> bool:
    return bool(chord_named(_capitalised(word)) or english_names([_capitalised(word)]))


def _without_separators(words: list[str], sign: str) -> list[str]:
    """A sign that stands once between every two chords, and not after the last, holds no beat: "Am - F - C"."""
    is_separator = len(words) % 2 and set(words[1::2]) == {sign} and not set(words[::2]) & set(_HOLDS)
    return words[::2] if is_separator else words


def _bars_without_lines(line: str, meter: Meter | None) -> list[list[str]]:
    """Each chord has a bar, unless slashes or dots count the beats, as in "C/// F/ G/"."""
    words = _without_separators([word for word in _words(line) if word != "-"], "/")
    starts = [index for index, word in enumerate(words) if word not in _HOLDS]
    if len(starts) == len(words):
        return [[word] for word in words]
    lengths = [stop - start for start, stop in pairwise([*starts, len(words)])]
    if len(set(lengths)) == 1 and lengths[0] > 2 and not starts[0] and meter is None:
        return [[words[start]] for start in starts]  # "C// G//" or "C//// G////"
    beats = max(len(beat_lines(meter.signature)) - 1, 2) if meter else 4
    if (meter is None or meter.beats == 3) and all(length % 3 == 0 for length in lengths):
        beats = 3
    if set(lengths) == {beats + 1}:  # the first slash is the chord's own beat
        return [[words[start]] for start in starts]
    for start, length in zip(starts, lengths, strict=True):
        bar_line = start - start % beats
        bar = words[bar_line : bar_line + beats]
        is_whole = len(bar) == beats and set(bar) & set(_HOLDS)
        if start % beats and (not is_whole or start % beats + length > beats):
            raise ReadError(f"{line[:MAX_NAME_LENGTH]!r} is unclear, so it needs bar lines, as in 'C / G / | C'")
    return [words[start : start + beats] for start in range(0, len(words), beats)]


def _check_case(lines: list[str]) -> None:
    """In central Europe, "C a d G" means C Am Dm G. A capital that starts a line may be only a keyboard's doing."""
    names = [list(filter(_is_chord, _words(_BAR_LINE.sub(" ", line)))) for line in dict.fromkeys(lines)]
    if any(name[0].isupper() and name[0] != "N" for line in names for name in line[1:]):
        for name in (name for line in names for name in line):
            if re.fullmatch(r"(?:[a-h](?:[#b]|is|e?s)?|do|re|mi|fa|sol|la|si)[67]?", name):
                raise ReadError(
                    f"{name!r} among capitals may be major or minor: "
                    f"start each chord with a capital, and add m to the minor ones"
                )


def _chords_of_words(bars: list[list[str]], key: Key | None) -> dict[str, Chord]:
    """The chord of each word that is not a sign."""
    first_bars: dict[str, int] = {}
    for number, words in enumerate(bars, 1):
        for word in words:
            if word not in (*_HOLDS, *_AS_BEFORE):
                first_bars.setdefault(word, number)
    english = english_names(map(_capitalised, first_bars), [key])
    chords = {}
    for word, number in first_bars.items():
        chord = chord_named(english.get(_capitalised(word), _capitalised(word)))
        if chord is None:
            raise ReadError(f"bar {number}: {word[:MAX_NAME_LENGTH]!r} is not a chord such as Am7, Bb/D or N.C.")
        chords[word] = chord
    return chords


def _with_capo(chart: ChordChart, capo: int) -> ChordChart:
    """The chords as they sound. A stated key may be that of the shapes or of the sound, so the chords decide."""
    notes = [note + capo for bar in chart.bars for chord in bar if chord for note in chord.pitch_classes]

    def notes_in(key: Key) -> int:
        scale = set(key.scale)
        return sum((note - key.tonic_class) % OCTAVE in scale for note in notes)

    key = chart.key and max(chart.key, chart.key.transpose(capo), key=notes_in)
    first = next(chord for bar in chart.bars for chord in bar if chord)
    key_of_shapes = key.transpose(-capo) if key else Key((first.root or 0) - 3 * (first.triad == "minor"))
    bars = tuple(tuple(chord and as_sounding(chord, capo, key_of_shapes) for chord in bar) for bar in chart.bars)
    return chart._replace(bars=bars, key=key)
