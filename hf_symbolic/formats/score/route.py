"""The written route through a score, in the plain signs that a page keeps."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from ...analysis.bars import Bars
from ...melody import Melody, Meter
from ...page import WrittenBar
from .bars import HALF_TICK, RouteMark, ScoreBar, Sign, fills_bars
from .jumps import words_for
from .repeats import complete_repeats, unfold


def settle_route(written: Sequence[ScoreBar], played: Sequence[ScoreBar]) -> bool:
    """Give the bars the signs for their page, and say whether those alone lead a player through `played`.

    They do not if the route depends on more, such as which of two segnos is meant, or on a bar that is never played.
    """
    complete_repeats(written)
    if not any(bar.marks or bar.repeats_after_jump for bar in written) and len(set(map(id, played))) == len(written):
        return True
    visited = set(map(id, played))
    plain = {id(bar): _with_plain_marks(bar) for bar in written if id(bar) in visited}
    return list(map(id, unfold(list(plain.values())))) == [id(plain[id(bar)]) for bar in played]


def _with_plain_marks(bar: ScoreBar) -> ScoreBar:
    """Put a bar's marks into words, and give a copy that knows no more than those words say."""
    if not bar.marks and not bar.repeats_after_jump:
        return bar
    for mark in bar.marks:
        if mark.sign is Sign.SEGNO and 0 < mark.position < 1:  # no jump leads to it, or it would start a bar
            starts = accumulate((note.ticks for note in bar.notes), initial=0.0)
            note = bar.notes[sum(start < mark.position * bar.ticks + HALF_TICK for start in list(starts)[1:-1])]
            note.markings += (("decoration", "segno", 0),)
        elif mark.sign is Sign.CODA or (mark.sign is Sign.SEGNO and not mark.position):
            bar.landings += (words_for(mark),)
        else:
            bar.jumps += (words_for(mark),)
    marks = tuple(RouteMark(mark.sign, until=mark.until, with_repeats=mark.with_repeats) for mark in bar.marks)
    return replace(bar, marks=marks, repeats_after_jump=False)


def odd_bars(melody: Melody) -> list[int]:
    """The printed numbers of the written bars that are too long or too short for their meter.

    A short bar is in order at the start or the end of a section, and where the next bar completes it.
    """
    written = melody.page.bars if melody.page else ()
    may_be_short = {0, len(written) - 1}
    for index, (bar, following) in enumerate(pairwise(written)):
        is_completed = bar.meter and bar.ticks + following.ticks == Meter(*bar.meter).bar_ticks
        if is_completed or _ends_section(bar, following):
            may_be_short |= {index, index + 1}
    ticks = [bar.starts[0] for index, bar in enumerate(written) if _is_odd(bar, index in may_be_short)]
    return sorted(set(map(Bars(melody).number_at, ticks)))


def _is_odd(bar: WrittenBar, may_be_short: bool) -> bool:
    if not bar.meter:
        return False
    meter = Meter(*bar.meter)
    is_full = fills_bars(bar.ticks, meter) and round(bar.ticks / meter.bar_ticks) == 1
    return not is_full and (bar.ticks > meter.bar_ticks or not may_be_short)


def _ends_section(bar: WrittenBar, following: WrittenBar) -> bool:
    opens = following.starts_repeat or following.landings or following.forces_downbeat or following.meter != bar.meter
    return bool(bar.bar_line or bar.plays or bar.jumps or bar.closes_ending or opens)
