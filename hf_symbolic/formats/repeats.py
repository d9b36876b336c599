"""The order in which written measures are played: repeats, endings, D.C., D.S. and codas."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import ReadError
from .written import Measure

MAX_PASSES = 100
MAX_PLAYED_MEASURES = 50_000
_JUMPS = {"da capo", "dal segno"}


class _Section(NamedTuple):
    body: range
    passes: int = 1
    endings: Sequence[range] = ()


def check_played_length(measures: int) -> None:
    if measures > MAX_PLAYED_MEASURES:
        raise ReadError(f"with its repeats, longer than the limit of {MAX_PLAYED_MEASURES:,} measures")


def unfold(measures: Sequence[Measure]) -> list[Measure]:
    """The measures as played. After a D.C. or D.S., sections are played once, with their last ending."""
    check_played_length(len(measures))
    order: list[int] = []
    once: list[int] = []
    for body, passes, endings in _sections(measures):
        if passes > MAX_PASSES:
            raise ReadError(f"a repeat is played more often than the limit of {MAX_PASSES} times")
        for ending in _ending_of_each_pass(measures, endings) if endings else [range(0)] * passes:
            order += [*body, *ending]
            check_played_length(len(order))
        # Endings that no repeat leads to are written music all the same.
        order += [index for ending in endings[_reached(measures, endings) :] for index in ending]
        final = [ending for ending in endings if any("fine" in measures[index].signs for index in ending)]
        once += [*body, *(final or endings or [range(0)])[-1]]
    if any(measure.signs & _JUMPS for measure in measures):
        order = _follow_jumps(measures, order, once)
    return [measures[index] for index in order]


def _sections(measures: Sequence[Measure]) -> Iterator[_Section]:
    start = index = 0
    while index < len(measures):
        measure = measures[index]
        if measure.starts_repeat and index > start:
            yield _Section(range(start, index))
            start = index
        if measure.ending:
            endings = _endings(measures, index)
            yield _Section(range(start, index), endings=endings)
            start = index = endings[-1].stop
            continue
        index += 1
        if measure.plays:
            yield _Section(range(start, index), measure.plays)
            start = index
    yield _Section(range(start, index))


def _endings(measures: Sequence[Measure], start: int) -> list[range]:
    """The run of endings that begins at `start`. Brackets are often sloppy, so repeat signs decide."""
    endings: list[range] = []
    taken: set[int] = set()
    while True:
        taken |= measures[start].ending
        stop = start + 1
        while stop < len(measures) and not (
            measures[stop - 1].plays or measures[stop].ending or measures[stop].starts_repeat
        ):
            stop += 1
        following = measures[stop].ending if stop < len(measures) else frozenset()
        if following and (measures[stop - 1].plays or not following & taken):
            endings.append(range(start, stop))
            start = stop
            continue
        if endings or not measures[stop - 1].plays:
            # The last ending runs to a double bar, or else as long as the first; a new section follows it.
            usual = start + (len(endings[0]) if endings else 1)
            closed = next((index + 1 for index in range(start, stop) if measures[index].closes_section), stop)
            stop = closed if closed <= usual + 1 else usual
        return [*endings, range(start, stop)]


def _reached(measures: Sequence[Measure], endings: Sequence[range]) -> int:
    """How many of the endings a repeat leads to. A first ending implies one even if its sign is missing."""
    return min(max((n + 2 for n, ending in enumerate(endings) if measures[ending[-1]].plays), default=2), len(endings))


def _ending_of_each_pass(measures: Sequence[Measure], endings: Sequence[range]) -> list[range]:
    endings = endings[: _reached(measures, endings)]
    numbered = {number: ending for ending in endings for number in measures[ending.start].ending}
    if 1 not in numbered or len(numbered) < sum(len(measures[ending.start].ending) for ending in endings):
        return list(endings)
    played: list[range] = []
    for number in range(1, max(numbered) + 1):
        played.append(numbered.get(number) or played[-1])
    # A lone first ending is skipped the second time.
    return [*played, range(0)] if len(endings) == 1 and measures[endings[0][-1]].plays else played


def _follow_jumps(measures: Sequence[Measure], order: list[int], once: list[int]) -> list[int]:
    def marked(sign: str) -> list[int]:
        return [index for index, measure in enumerate(measures) if sign in measure.signs]

    segnos, codas = marked("segno"), marked("coda")
    last_visit = {index: place for place, index in enumerate(order)}
    played: list[int] = []
    place = 0
    while place < len(order):
        jump = order[place]
        played.append(jump)
        place += 1
        signs = measures[jump].signs
        if not signs & _JUMPS or last_visit[jump] != place - 1:
            continue
        target = 0 if "da capo" in signs else max((index for index in segnos if index <= jump), default=None)
        if target is None:
            continue
        coda = next((index for index in codas if index > jump), jump + 1)
        for index in (index for index in once if index >= target):
            played.append(index)
            if "fine" in measures[index].signs:
                return played
            if "to coda" in measures[index].signs or index >= jump:
                resume = coda if "to coda" in measures[index].signs else index + 1
                place = next((later for later in range(place, len(order)) if order[later] >= resume), len(order))
                break
        check_played_length(len(played))
    return played
