"""Keeping a page true to its melody when the notes or chords are replaced."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..chord import NO_CHORD, Chord
from ..key import Key
from ..page import Page, WrittenBar
from ..page.markings import GRACES, ON_NOTES, Marking, named_note, paired
from .timing import Meter


class Played(NamedTuple):
    """What a page is checked against: a melody's own values, as plain lists."""

    onsets: list[int]
    ends: list[int]
    pitches: list[int]
    bar_lines: list[int]
    meters: Sequence[Meter]
    chords: Sequence[Chord]
    key: Key | None

    def note_at(self, tick: int) -> tuple[int, int, int] | None:
        """The onset, end and pitch of the note that sounds at a tick."""
        index = bisect_right(self.onsets, tick) - 1
        is_sounding = index >= 0 and tick < self.ends[index]
        return (self.onsets[index], self.ends[index], self.pitches[index]) if is_sounding else None


def fitted(page: Page, music: Played) -> Page:
    """The page without whatever would now give wrong music.

    The bars go if their repeats and jumps no longer play the melody. A marking goes if its note has gone.
    """
    bars = _fitted_bars(page.bars, music)
    page = page._replace(bars=bars) if bars else page.written_out(music.key)
    stop = max(music.bar_lines[-1], *(bar.starts[-1] + bar.ticks for bar in page.bars), 0)
    kept = [each.tick < stop and _is_on_its_note(each, music) for each in page.markings]
    pairs = [pair for name in ("slur", "hairpin") for pair in paired(page.markings, name)]
    whole = {index for pair in pairs if all(kept[index] for index in pair) for index in pair}
    markings = (
        each
        for index, each in enumerate(page.markings)
        if (index in whole if each.kind.endswith(("-start", "-stop")) else kept[index])
    )
    return page._replace(markings=tuple(markings))


def moved_to_new_notes(page: Page, old: Played, new: Played) -> Page:
    """The page of `old`, for the notes of `new`. The markings of unchanged notes stay exactly as they are."""
    if not _fitted_bars(page.bars, new):
        page = page.written_out(old.key)
    lines = sorted({*new.bar_lines, *(bar.starts[0] for bar in page.bars)})
    moved = [_on_new_note(each, old, new, lines[bisect_right(lines, each.tick) - 1]) for each in page.markings]
    for first, last in paired(page.markings, "slur"):
        start, stop = moved[first], moved[last]
        if not start or not stop or (start.tick, start.number) == (stop.tick, stop.number):
            moved[first] = moved[last] = None
    return page._replace(markings=tuple(sorted(filter(None, moved), key=lambda each: each.tick)))


def _on_new_note(marking: Marking, old: Played, new: Played, bar_start: int) -> Marking | None:
    """Lyrics keep their time. Grace notes and spellings go, and so does an ornament if the rhythm has changed."""
    before, after = old.note_at(marking.tick), new.note_at(marking.tick)
    if before == after or marking.kind == "key":
        return marking
    if not after:
        return None if marking.kind in ON_NOTES else marking
    onset, end, pitch = after
    if before and (before[0], before[2]) == (onset, pitch) and onset < bar_start <= marking.tick:
        return marking  # the end of a held note
    if marking.kind in (*GRACES, "spelling") or (marking.kind.startswith("slur") and marking.number):
        return marking if before and (before[0], before[2]) == (onset, pitch) else None
    has_same_rhythm = before is not None and before[:2] == (onset, end)
    if marking.kind == "decoration" and marking.text != "fermata" and not has_same_rhythm:
        return None
    stays = has_same_rhythm or marking.kind == "syllable"
    return marking._replace(tick=marking.tick if stays else max(onset, bar_start), pitch=pitch)


def _is_on_its_note(marking: Marking, music: Played) -> bool:
    if marking.kind not in ON_NOTES:
        return True
    note = music.note_at(marking.tick)
    if marking.kind == "spelling" and sum(named_note(marking.text)[1:]) != marking.pitch:
        return False
    return marking.pitch == (note[2] if note else None)


def _fitted_bars(bars: Sequence[WrittenBar], music: Played) -> tuple[WrittenBar, ...]:
    """The bars, or none if they do not fit."""
    untied = _untied_bars(bars, music) if _bars_fit(bars, music) else None
    if untied is None:
        return ()
    return tuple(bar._replace(is_untied=index in untied) for index, bar in enumerate(bars))


def _untied_bars(bars: Sequence[WrittenBar], music: Played) -> set[int] | None:
    """A tie over a bar line is written once for every playing, so these bars must say that it does not reach them.

    They can only if it is drawn to the next bar on the page, as into a first ending. Otherwise this gives None.
    """
    playings = sorted((start, index) for index, bar in enumerate(bars) for start in bar.starts)
    # Pairs of bars with the same pitch on both sides of the bar line between them.
    held: set[tuple[int, int]] = set()
    struck: set[tuple[int, int]] = set()
    for (_, before), (start, after) in pairwise(playings):
        last, first = music.note_at(start - 1), music.note_at(start)
        if last and first and last[2] == first[2]:
            (held if last == first else struck).add((before, after))
    tied_out, tied_in = {before for before, _ in held}, {after for _, after in held}
    untied = {(before, after) for before, after in struck if before in tied_out}
    if all(
        (before, before + 1) in held and after not in tied_in and after - 1 not in tied_out for before, after in untied
    ):
        return {after for _, after in untied}
    return None


def _bars_fit(bars: Sequence[WrittenBar], music: Played) -> bool:
    """Whether the bars hold all the notes, one after another, and each holds the same at every playing."""
    playings = sorted((start, start + bar.ticks) for bar in bars for start in bar.starts)
    if not playings or not music.onsets or any(before[1] != after[0] for before, after in pairwise(playings)):
        return False
    if playings[0][0] > min([music.onsets[0], *(chord.tick for chord in music.chords[:1])]):
        return False
    if playings[-1][1] < max([music.ends[-1], *(chord.tick + 1 for chord in music.chords[-1:])]):
        return False
    lines = set(music.bar_lines)
    return all(
        bar.ticks > 0 and _keeps_meter(bar, music, lines) and _same_notes(bar, music) and _same_chords(bar, music)
        for bar in bars
    )


def _keeps_meter(bar: WrittenBar, music: Played, lines: set[int]) -> bool:
    """A full written bar is one of the melody's, in the same meter."""
    if not bar.meter or bar.ticks != Meter(*bar.meter).bar_ticks:
        return True
    for start in bar.starts:
        meter = music.meters[bisect_right(music.meters, start, key=lambda meter: meter.tick) - 1]
        if start < music.ends[-1] and (meter.signature != bar.meter or start not in lines):
            return False
    return True


def _same_notes(bar: WrittenBar, music: Played) -> bool:
    if len(bar.starts) == 1:
        return True
    contents = set()
    for start in bar.starts:
        stop = start + bar.ticks
        notes = range(bisect_right(music.ends, start), bisect_left(music.onsets, stop))
        clipped = ((max(music.onsets[n], start), min(music.ends[n], stop), music.pitches[n]) for n in notes)
        contents.add(tuple((onset - start, end - start, pitch) for onset, end, pitch in clipped))
    return len(contents) == 1


def _same_chords(bar: WrittenBar, music: Played) -> bool:
    """Wherever one playing has a symbol, that chord holds in all the others."""
    if len(bar.starts) == 1 or not music.chords:
        return True

    def count_to(tick: int) -> int:
        return bisect_right(music.chords, tick, key=lambda chord: chord.tick)

    for start in bar.starts:
        for chord in music.chords[count_to(start - 1) : count_to(start + bar.ticks - 1)]:
            # A melody keeps no chord after its last bar, so a silent playing there says nothing.
            ticks = [other + chord.tick - start for other in bar.starts if other < music.bar_lines[-1]]
            if not all(chord.sounds_like(music.chords[n - 1] if (n := count_to(tick)) else NO_CHORD) for tick in ticks):
                return False
    return True
