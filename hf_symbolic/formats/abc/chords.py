"""The chord symbols of one ABC voice: which quoted text is a chord, and when each starts."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from ...chord import Chord
from ...melody import Meter
from ..chords.names import chord_named, share
from ..score.bars import HALF_TICK, ScoreBar
from .fields import parse_text

ANNOTATION_SIGNS = ("^", "_", "<", ">", "@")
_LONGEST_TEXT = 200
_NEXT_LINE = re.compile(r";|\\n")

_Place = tuple[int, int]  # the number of a bar, and of a note in it


@lru_cache(maxsize=4096)
def chords_named(text: str) -> tuple[Chord, ...]:
    """The chords in the text between two quotation marks. Any on a second line are alternatives.

    >>> [[str(chord) for chord in chords_named(text)] for text in ("G;Em", "Am D7", "^A", "Dolce")]
    [['G'], ['Am', 'D7'], [], []]
    """
    if text.startswith(ANNOTATION_SIGNS) or len(text) > _LONGEST_TEXT:
        return ()
    first_line = _NEXT_LINE.split(parse_text(re.sub(r"\\([#b])", r"\1", text)))[0]
    if chord := chord_named(first_line):
        return (chord,)
    chords = [chord_named(word) for word in first_line.split()]
    return () if None in chords else tuple(filter(None, chords))


class ChordLine:
    """Gathers chords as the notes are read. Their times wait until the notes' lengths are final."""

    def __init__(self) -> None:
        self.is_waiting = False  # for the note that a chord belongs to
        self._next: list[Chord] = []
        self._on_spacers: list[Chord] = []
        self._before_spacers: _Place | None = None
        # The chords that share each note. None leaves the first share to the chord that already holds.
        self._on_notes: dict[_Place, list[Chord | None]] = {}
        self._timed: list[tuple[int, Chord]] = []  # each with the number of its bar

    def __bool__(self) -> bool:
        return bool(self._on_notes or self._timed)

    def write(self, chords: Sequence[Chord]) -> None:
        """Of two symbols before one note, the second is an alternative."""
        self._next = self._next or list(chords)
        self.is_waiting = True

    def write_in_bar(self, bar: int, chord: Chord) -> None:
        """A chord whose tick already counts from the start of its bar."""
        self._timed.append((bar, chord))

    def pass_spacer(self, bar: int, notes_before: int) -> None:
        if self._next and not self._on_spacers:
            self._before_spacers = (bar, notes_before - 1) if notes_before else None
        self._on_spacers += self._next
        self._next = []

    def reach_note(self, bar: int, note: int) -> None:
        """Chords on spacers go to this note, unless it has its own: then they change during the note before."""
        if self._next and self._before_spacers:
            self._join_note_before()
        self._on_notes[bar, note] = [*self._on_spacers, *self._next]
        self._next, self._on_spacers, self._before_spacers = [], [], None
        self.is_waiting = False

    def _join_note_before(self) -> None:
        if self._before_spacers:
            self._on_notes.setdefault(self._before_spacers, [None]).extend(self._on_spacers)
        self._on_spacers, self._before_spacers = [], None

    def add_to(self, bars: list[ScoreBar]) -> None:
        self._join_note_before()
        by_bar: dict[int, list[Chord]] = {}
        starts: dict[int, list[float]] = {}
        for (number, note), chords in self._on_notes.items():
            bar = bars[number]
            if number not in starts:
                starts[number] = list(accumulate((each.ticks for each in bar.notes), initial=0.0))
            offsets = share(round(bar.notes[note].ticks), len(chords), bar.meter or Meter()) if chords[1:] else [0]
            for chord, offset in zip(chords, offsets, strict=True):
                if chord:
                    by_bar.setdefault(number, []).append(chord.at(round(starts[number][note]) + offset))
        for number, chord in self._timed:
            if number < len(bars):
                by_bar.setdefault(number, []).insert(0, chord)  # it gives way to a chord on a note
        for number, found in by_bar.items():
            bars[number].chords = tuple(found)


def copy_chords(source: list[ScoreBar], target: list[ScoreBar]) -> None:
    """Give one voice the chords of another, by written time, since a rest may stand for many bars."""
    source_starts = accumulate((bar.ticks for bar in source), initial=0.0)
    starts = list(accumulate((bar.ticks for bar in target), initial=0.0))
    by_bar: dict[int, list[Chord]] = {}
    for bar, start in zip(source, source_starts, strict=False):
        for chord in bar.chords:
            number = bisect_right(starts, start + chord.tick + HALF_TICK) - 1
            by_bar.setdefault(number, []).append(chord.at(round(start + chord.tick - starts[number])))
    for number, bar in enumerate(target):
        bar.chords = tuple(by_bar.get(number, ()))
