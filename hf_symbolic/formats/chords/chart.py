"""Chords as people type them, such as "Em | D | Em D | Em"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...chord import MAX_NAME_LENGTH, Chord
from ...errors import ReadError
from ...key import Key
from ...melody import MAX_BARS, Meter
from ..abc.fields import parse_ending
from ..score.bars import Bar
from ..score.repeats import unfold
from .names import chord_named

MAX_CHART_CHARACTERS = 200_000
MAX_CHORDS_IN_A_BAR = 32

Slots = tuple[Chord | None, ...]  # what shares a bar: chords, and None for a beat on which one is held

_SIGNS = str.maketrans(
    dict.fromkeys("\N{FULLWIDTH VERTICAL LINE}│¦\N{MUSICAL SYMBOL SINGLE BARLINE}", "|")
    | dict.fromkeys("\N{EN DASH}\N{EM DASH}→", "-")
    | dict.fromkeys('"“”\ufeff\u200b\x00\x1a', " ")
    | {"‖": "||", "𝄆": "|:", "𝄇": ":|", "𝄎": "%", "…": "..."}
)
_HEADING = re.compile(r"(title|key|meter|metre|time(?: signature)?) *: *(.*)", re.IGNORECASE)
_SECTION = r"(?:intro|verse|pre-?chorus|chorus|refrain|bridge|solo|outro|coda|part)(?: ?\w)?"
_LABEL = re.compile(rf"^(?:\[{_SECTION}\]|{_SECTION}(?::(?!\|)|$)|[A-Z]:(?![|:]))", re.IGNORECASE)
_METER = re.compile(r"[|: ]*(\d{1,3}/\d{1,3})(?![^\s|])")
_BAR_LINE = re.compile(
    r"(?P<close>:)?(?:\[?\|+\]?|(?<=:)(?=:))(?P<open>:(?!\|))?"
    r"(?: *\(?(?:[x\u00d7](?P<times>\d{1,3})|(?P<times_first>\d{1,3})[x\u00d7])\)?)?"
    r"(?: *\[?(?P<ending>\d(?:[,-]\d)*)\.?(?![^\sA-G]))?"
)
_WORD = re.compile(r"(?:[^\s,;(]|\([^()]{0,30}\)|\()+")
_HOLDS = "/.-"
_AS_BEFORE = ("%", "./.")


class Chart(NamedTuple):
    """`bars` are in playing order."""

    bars: tuple[Slots, ...]
    meter: Meter | None = None
    key: Key | None = None
    title: str = ""


def read_chart(text: str) -> Chart:
    """
    >>> [[chord and str(chord) for chord in bar] for bar in read_chart("|: em / / D :| G").bars]
    [['Em', None, None, 'D'], ['Em', None, None, 'D'], ['G']]
    """
    if len(text) > MAX_CHART_CHARACTERS:
        raise ReadError(f"the chords are longer than the limit of {MAX_CHART_CHARACTERS:,} characters")
    headings: dict[str, str] = {}
    lines: list[str] = []
    for written in text.translate(_SIGNS).splitlines():
        line = " ".join(written.split())
        if heading := _HEADING.fullmatch(line):
            name = heading[1].lower()
            headings.setdefault(name if name in ("title", "key") else "meter", heading[2])
        elif not line.startswith(("#", "```")) and (line := _LABEL.sub("", line).strip()):
            if not lines and (meter := _METER.match(line)):
                headings["meter"] = meter[1]
                line = line.replace(meter[1], "", 1)
            lines.append(line)

    bars = _Bars()
    if any("|" in line for line in lines):
        for line in lines:
            bars.read_line(line)
    else:
        bars.read_one_chord_a_bar(" ".join(lines))
    played = bars.as_played()
    if len(played) > MAX_BARS:
        raise ReadError(f"the chords are longer than the limit of {MAX_BARS:,} bars")
    if not any(chord for bar in played for chord in bar):
        raise ReadError('there are no chords: give some such as "Em | D | Em D | Em"')
    return Chart(
        played,
        Meter.parse(headings["meter"]) if headings.get("meter") else None,
        Key.parse(headings["key"]) if headings.get("key") else None,
        headings.get("title", ""),
    )


class _Bars:
    """The bars as written: what each holds, and the signs that steer a player through them."""

    def __init__(self) -> None:
        self.slots: list[Slots] = []
        self.signs: list[Bar] = []
        self.next_signs = Bar(None)

    def read_one_chord_a_bar(self, text: str) -> None:
        """Here dashes only part the chords, as in "Am - F - C"."""
        for word in _words(text):
            if word in ("/", "."):
                raise ReadError(
                    f'bar {max(len(self.slots), 1)}: {word!r} holds a beat, so it needs bar lines, as in "C / G / | C"'
                )
            if word != "-":
                self._add([word])

    def read_line(self, line: str) -> None:
        """A line's end is a bar line too. Only between two bar lines is a gap a bar."""
        start = 0
        for bar_line in _BAR_LINE.finditer(line):
            inside = line[start : bar_line.start()]
            words = list(_words(inside))
            if words or (start and inside and self.slots and not bar_line["open"]):
                self._add(words)
            self._read_bar_line(bar_line)
            start = bar_line.end()
        if words := list(_words(line[start:])):
            self._add(words)

    def as_played(self) -> tuple[Slots, ...]:
        slots = {id(signs): slots for signs, slots in zip(self.signs, self.slots, strict=True)}
        return tuple(slots[id(signs)] for signs in unfold(self.signs))

    def _read_bar_line(self, bar_line: re.Match[str]) -> None:
        times = bar_line["times"] or bar_line["times_first"]
        if self.signs and bar_line["close"]:
            self.signs[-1].plays = max(int(times or 2), 1)
        elif times:
            raise ReadError(f"bar {max(len(self.slots), 1)}: 'x{times}' needs repeat signs, as in \"|: C | G :| x3\"")
        if self.signs and re.search(r"\|[|\]]", bar_line[0]):
            self.signs[-1].closes_section = True
        if bar_line["open"]:
            self.next_signs.starts_repeat = True
        if bar_line["ending"]:
            self.next_signs.ending = parse_ending(bar_line["ending"])

    def _add(self, words: list[str]) -> None:
        number = len(self.slots) + 1
        if len(words) > MAX_CHORDS_IN_A_BAR:
            raise ReadError(f"bar {number} has more chords and beats than the limit of {MAX_CHORDS_IN_A_BAR}")
        if len(words) == 1 and words[0] in _AS_BEFORE:
            if not self.slots:
                raise ReadError(f"bar 1: {words[0]!r} repeats the bar before, and there is none")
            self.slots.append(self.slots[-1])
        else:
            self.slots.append(tuple(_slot(word, number) for word in words))
        self.signs.append(self.next_signs)
        self.next_signs = Bar(None)


def _chord(word: str) -> Chord | None:
    return chord_named(word[:1].upper() + word[1:])


def _words(text: str) -> Iterator[str]:
    """Chords and signs, parted also where they are run together, as in "C///" and "Am-F"."""
    for word in _WORD.findall(text):
        if word in _AS_BEFORE or _chord(word):
            yield word
            continue
        for piece in re.split(r"(?<=-)(?=[A-Ga-g])|(?<=[/.]{2})(?=[A-G])", word):
            name = piece.rstrip(_HOLDS)
            # The dash of "Am-F" parts two chords and holds no beat.
            holds = "" if name and piece == f"{name}-" else piece[len(name) :]
            yield from filter(None, [name, *holds])


def _slot(word: str, bar: int) -> Chord | None:
    if word in (*_HOLDS, *_AS_BEFORE):
        return None
    if chord := _chord(word):
        return chord
    raise ReadError(f"bar {bar}: {word[:MAX_NAME_LENGTH]!r} is not a chord such as Am7, Bb/D or N.C.")
