"""What a tune's writer put on the page, apart from the notes and chords. It travels with a `Melody`."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple, Self

from ..key import Key
from .markings import GRACES, Marking, fifths_moved, transposed_name

__all__ = ["PART_ORDER", "Marking", "Page", "WrittenBar"]

# The name of the header field, such as "AABA", by which the bars are played part by part. Only ABC can say that.
PART_ORDER = "part order"
_HOLDING = ("key", "tempo", "metronome")  # each holds until the next


class WrittenBar(NamedTuple):
    """What stands between two bar lines. Its notes and chords are the melody's, from any of `starts` on."""

    starts: tuple[int, ...]  # the tick at which each playing starts
    ticks: int
    meter: tuple[int, int] | None  # beats and unit, or None in free time
    bar_line: str = ""  # "||" or "|]", if it ends with more than a plain one
    starts_line: bool = False
    starts_repeat: bool = False
    plays: int = 0  # at a closing repeat sign, how often the section is played
    ending: tuple[int, ...] = ()  # the numbers of an ending that starts here
    closes_ending: bool = False
    landings: tuple[str, ...] = ()  # "segno" or "coda", at its start
    jumps: tuple[str, ...] = ()  # words at its end, such as "Fine", "To Coda" or "D.S. al Coda"
    forces_downbeat: bool = False  # it follows a short bar, and would otherwise be taken to complete it
    is_untied: bool = False  # its first note is struck, though the note before is tied into another ending


class Page(NamedTuple):
    """`Melody.written` gives the part of a page that still fits the melody's notes.

    `fields` are the header's (name, text) pairs, such as ("composer", "Trad."). `bars` are in written order, and may
    run on in silence after the last note. A page with no bars leaves the layout to the engraver. `markings` are in
    order of time, and those of a repeated bar stand only at its first playing. `common_time` prints 4/4 as C and 2/2
    as a struck-through C. `left_out` counts what the file had and the melody has not, such as ("other parts", 3).
    """

    fields: tuple[tuple[str, str], ...] = ()
    bars: tuple[WrittenBar, ...] = ()
    markings: tuple[Marking, ...] = ()
    common_time: bool = False
    left_out: tuple[tuple[str, int], ...] = ()

    def texts(self, name: str) -> list[str]:
        """Every header field of one name."""
        return [text for field, text in self.fields if field == name]

    def between(self, start: int, stop: int) -> tuple[Marking, ...]:
        first, last = (bisect_left(self.markings, tick, key=attrgetter("tick")) for tick in (start, stop))
        return self.markings[first:last]

    def written_out(self, key: Key | None) -> Self:
        """With no bars, and the markings of a repeated bar at every playing. `key` is the one that it opens in."""
        fields = tuple(field for field in self.fields if field[0] != PART_ORDER)
        if not self.bars:
            return self._replace(fields=fields)
        contents = [self.between(bar.starts[0], bar.starts[0] + bar.ticks) for bar in self.bars]
        # A song with no more verses than passes sings the next verse each time through.
        by_pass = all(len(_verses(own)) <= len(bar.starts) for bar, own in zip(self.bars, contents, strict=True))
        sounding = written = str(key or Key(0))
        playings = []
        for bar, own in zip(self.bars, contents, strict=True):
            for number, start in enumerate(bar.starts):
                playings.append((start, start - bar.starts[0], written, _sung(own, number) if by_pass else own))
            written = next((each.text for each in reversed(own) if each.kind == "key"), written)
        markings = []
        for start, shift, opening, sung in sorted(playings, key=lambda playing: playing[0]):
            moved = [each._replace(tick=each.tick + shift) for each in sung]
            if not any(each.kind == "key" and each.tick == start for each in moved):
                moved.insert(0, Marking(start, "key", opening))  # a repeat or jump may lead back to another key
            markings += [each for each in moved if each.kind != "key" or sounding != (sounding := each.text)]
        return self._replace(fields=fields, bars=(), markings=tuple(markings))

    def transpose(self, semitones: int, key: Key | None) -> Self:
        return self._replace(markings=tuple(_transposed(self.markings, semitones, key)))

    def cut(self, start: int, stop: int | None, key: Key | None) -> Self:
        """From one tick up to another, or to the end. The bars are kept unless a repeat or jump is cut in two."""
        is_inside = [[start <= tick and (stop is None or tick < stop) for tick in bar.starts] for bar in self.bars]
        may_shorten = not self.texts(PART_ORDER)
        is_whole = all(all(playings) or (may_shorten and not any(playings)) for playings in is_inside)
        page = self if is_whole else self.written_out(key)
        holding = {each.kind: each._replace(tick=start) for each in page.between(0, start) if each.kind in _HOLDING}
        for each in page.between(start, start + 1):
            holding.pop(each.kind, None)
        kept = [each for each in page.markings if start <= each.tick and (stop is None or each.tick < stop)]
        bars = tuple(bar for bar, playings in zip(page.bars, is_inside, strict=False) if playings[0])
        return page._replace(bars=bars, markings=(*holding.values(), *kept)).retimed(lambda tick: tick - start)

    def retimed(self, move: Callable[[int], int]) -> Self:
        bars = tuple(
            bar._replace(starts=tuple(map(move, bar.starts)), ticks=move(first + bar.ticks) - move(first))
            for bar in self.bars
            for first in bar.starts[:1]
        )
        return self._replace(bars=bars, markings=tuple(each._replace(tick=move(each.tick)) for each in self.markings))


def _verses(markings: Sequence[Marking]) -> list[int]:
    return sorted({each.number for each in markings if each.kind == "syllable"})


def _sung(markings: Sequence[Marking], playing: int) -> Sequence[Marking]:
    """A bar's markings at one of its playings, counted from 0, with that playing's verse as the only one."""
    verse = _verses(markings)[: playing + 1][-1:]
    return [
        each._replace(number=1) if each.kind == "syllable" else each
        for each in markings
        if each.kind != "syllable" or each.number in verse
    ]


def _transposed(markings: Sequence[Marking], semitones: int, key: Key | None) -> Iterator[Marking]:
    changes = {each.tick: Key.parse(each.text) for each in markings if each.kind == "key"}
    for marking in markings:
        text, key = marking.text, changes.get(marking.tick, key)
        if marking.kind == "key":
            text = str(Key.parse(text).transpose(semitones))
        elif marking.kind == "spelling" or marking.kind in GRACES:
            text = transposed_name(text, semitones, fifths_moved(key, semitones))
        yield marking._replace(text=text, pitch=None if marking.pitch is None else marking.pitch + semitones)
