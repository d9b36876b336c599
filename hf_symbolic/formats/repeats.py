"""The order in which written bars are played: repeats, endings, D.C., D.S. and codas."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import ReadError
from .written import JUMPS, Bar, Sign

MAX_PASSES = 100
MAX_PLAYED_BARS = 50_000
_NO_ENDING = range(0)


class _Section(NamedTuple):
    body: range
    passes: int = 1
    endings: Sequence[range] = ()


def check_played_length(bars: int) -> None:
    if bars > MAX_PLAYED_BARS:
        raise ReadError(f"with its repeats, longer than the limit of {MAX_PLAYED_BARS:,} bars")


def unfold(bars: Sequence[Bar]) -> list[Bar]:
    """The bars as played. After a D.C. or D.S., sections are played once, with their last ending."""
    check_played_length(len(bars))
    order: list[int] = []
    once: list[int] = []  # the order after a jump
    for body, passes, endings in _sections(bars):
        if passes > MAX_PASSES:
            raise ReadError(f"a repeat is played more often than the limit of {MAX_PASSES} times")
        pass_endings = _ending_of_each_pass(bars, endings) if endings else [_NO_ENDING] * passes
        for ending in pass_endings:
            order += [*body, *ending]
            check_played_length(len(order))
        # Endings that no repeat leads to are written music all the same.
        order += [index for ending in endings[_reached(bars, endings) :] for index in ending]
        once += [*body, *_final_ending(bars, endings)]
    if any(bar.signs & JUMPS for bar in bars):
        order = _follow_jumps(bars, order, once)
    return [bars[index] for index in order]


def _final_ending(bars: Sequence[Bar], endings: Sequence[range]) -> range:
    """The ending that holds Fine, or else the last."""
    for ending in reversed(endings):
        if any(Sign.FINE in bars[index].signs for index in ending):
            return ending
    return endings[-1] if endings else _NO_ENDING


def _sections(bars: Sequence[Bar]) -> Iterator[_Section]:
    start = index = 0
    while index < len(bars):
        bar = bars[index]
        if bar.starts_repeat and index > start:
            yield _Section(range(start, index))
            start = index
        if bar.ending:
            endings = _endings(bars, index)
            yield _Section(range(start, index), endings=endings)
            start = index = endings[-1].stop
            continue
        index += 1
        if bar.plays:
            yield _Section(range(start, index), bar.plays)
            start = index
    yield _Section(range(start, index))


def _endings(bars: Sequence[Bar], start: int) -> list[range]:
    """The run of endings that begins at `start`. Brackets are often sloppy, so repeat signs decide."""
    endings: list[range] = []
    taken: set[int] = set()
    while True:
        taken |= bars[start].ending
        stop = start + 1
        while stop < len(bars) and not (bars[stop - 1].plays or bars[stop].ending or bars[stop].starts_repeat):
            stop += 1
        following = bars[stop].ending if stop < len(bars) else frozenset()
        if following and (bars[stop - 1].plays or not following & taken):
            endings.append(range(start, stop))
            start = stop
            continue
        if endings or not bars[stop - 1].plays:
            # The last ending runs to a double bar, or else as long as the first; a new section follows it.
            usual = start + (len(endings[0]) if endings else 1)
            closed = next((index + 1 for index in range(start, stop) if bars[index].closes_section), stop)
            stop = closed if closed <= usual + 1 else usual
        return [*endings, range(start, stop)]


def _reached(bars: Sequence[Bar], endings: Sequence[range]) -> int:
    """How many of the endings a repeat leads to. A first ending implies one even if its sign is missing."""
    sent_back = [number for number, ending in enumerate(endings, 1) if bars[ending[-1]].plays]
    return min(max(sent_back, default=1) + 1, len(endings))


def _ending_of_each_pass(bars: Sequence[Bar], endings: Sequence[range]) -> list[range]:
    endings = endings[: _reached(bars, endings)]
    numbered = {number: ending for ending in endings for number in bars[ending.start].ending}
    if 1 not in numbered or len(numbered) < sum(len(bars[ending.start].ending) for ending in endings):
        return list(endings)
    played: list[range] = []
    for number in range(1, max(numbered) + 1):
        played.append(numbered.get(number) or played[-1])
    # A lone first ending is skipped the second time.
    return [*played, _NO_ENDING] if len(endings) == 1 and bars[endings[0][-1]].plays else played


def _follow_jumps(bars: Sequence[Bar], order: list[int], once: list[int]) -> list[int]:
    def marked(sign: Sign) -> list[int]:
        return [index for index, bar in enumerate(bars) if sign in bar.signs]

    segnos, codas = marked(Sign.SEGNO), marked(Sign.CODA)
    last_visit = {index: place for place, index in enumerate(order)}
    played: list[int] = []
    place = 0
    while place < len(order):
        jump = order[place]
        played.append(jump)
        place += 1
        signs = bars[jump].signs
        if not signs & JUMPS or last_visit[jump] != place - 1:
            continue
        target = 0 if Sign.DA_CAPO in signs else max((index for index in segnos if index <= jump), default=None)
        if target is None:
            continue
        coda = next((index for index in codas if index > jump), jump + 1)
        for index in (index for index in once if index >= target):
            played.append(index)
            if Sign.FINE in bars[index].signs:
                return played
            if Sign.TO_CODA in bars[index].signs or index >= jump:
                resume = coda if Sign.TO_CODA in bars[index].signs else index + 1
                place = next((later for later in range(place, len(order)) if order[later] >= resume), len(order))
                break
        check_played_length(len(played))
    return played
