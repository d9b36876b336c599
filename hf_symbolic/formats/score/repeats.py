"""The order in which written bars are played: repeats, endings, D.C., D.S. and codas."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ...errors import ReadError
from .bars import HALF_TICK, JUMPS, RouteMark, ScoreBar, Sign, fills_bars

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


def unfold(bars: Sequence[ScoreBar]) -> list[ScoreBar]:
    """The bars as played. After a D.C. or D.S., sections are played once unless the score says otherwise."""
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
        times = passes if body and bars[body[-1]].repeats_after_jump else 1
        once += [*body] * times + [*_final_ending(bars, endings)]
    if any(bar.marks for bar in bars):
        order = _Player(bars, order, once).play()
    return [bars[index] for index in order]


def complete_repeats(bars: Sequence[ScoreBar], opens_tune: bool = True) -> None:
    """Make repeat signs, brackets and their numbers say what `unfold` takes as meant, so that any program plays it."""
    for body, passes, endings in list(_sections(bars)):
        is_repeated = passes > 1 or len(endings) > 1 or (endings and bars[endings[0][-1]].plays)
        if body and is_repeated and (body.start or not opens_tune):
            bars[body.start].starts_repeat = True
        played = _ending_of_each_pass(bars, endings) if endings and is_repeated else []
        for ending in filter(None, played):
            bars[ending.start].ending = frozenset(number for number, each in enumerate(played, 1) if each == ending)
        for number, ending in enumerate(endings, 1):
            for index in ending:
                bars[index].closes_ending = index == ending[-1]
            if number < _reached(bars, endings):
                bars[ending[-1]].plays = bars[ending[-1]].plays or 2


def _final_ending(bars: Sequence[ScoreBar], endings: Sequence[range]) -> range:
    """The ending that holds Fine, or else the last."""
    for ending in reversed(endings):
        if any(mark.sign is Sign.FINE for index in ending for mark in bars[index].marks):
            return ending
    return endings[-1] if endings else _NO_ENDING


def _sections(bars: Sequence[ScoreBar]) -> Iterator[_Section]:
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


def _endings(bars: Sequence[ScoreBar], start: int) -> list[range]:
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
            stop = _end_of_last_ending(bars, range(start, stop), usual_bars=len(endings[0]) if endings else 1)
        return [*endings, range(start, stop)]


def _end_of_last_ending(bars: Sequence[ScoreBar], run: range, usual_bars: int) -> int:
    """It runs to the end of its bracket, or to a double bar nearby, or else as long as the first ending."""
    usual = run.start + usual_bars
    for index in run:
        if bars[index].closes_ending or (bars[index].closes_section and index <= usual):
            return index + 1
    return run.stop if run.stop <= usual + 1 else usual


def _reached(bars: Sequence[ScoreBar], endings: Sequence[range]) -> int:
    """How many of the endings a repeat leads to. A first ending implies one even if its sign is missing."""
    sent_back = [number for number, ending in enumerate(endings, 1) if bars[ending[-1]].plays]
    return min(max(sent_back, default=1) + 1, len(endings))


def _ending_of_each_pass(bars: Sequence[ScoreBar], endings: Sequence[range]) -> list[range]:
    endings = endings[: _reached(bars, endings)]
    numbered = {number: ending for ending in endings for number in bars[ending.start].ending}
    if 1 not in numbered or len(numbered) < sum(len(bars[ending.start].ending) for ending in endings):
        return list(endings)
    played: list[range] = []
    for number in range(1, max(numbered) + 1):
        played.append(numbered.get(number) or played[-1])
    # A lone first ending is skipped the second time.
    return [*played, _NO_ENDING] if len(endings) == 1 and bars[endings[0][-1]].plays else played


def _holds_pickup(last: ScoreBar, pickup: ScoreBar) -> bool:
    """Whether a full bar ends with its own notes in place of the short bar that it sends a player to."""
    if not last.meter or not pickup.meter or pickup.ticks_cut_off or pickup.ticks >= pickup.meter.bar_ticks - HALF_TICK:
        return False
    notes = last.notes[::-1]
    from_end = zip(notes, accumulate(note.ticks for note in notes), strict=True)
    has_upbeat = any(note.pitch is not None and ticks < pickup.ticks + HALF_TICK for note, ticks in from_end)
    return has_upbeat and fills_bars(last.ticks, last.meter)


class _Route:
    """An order of bars that can be joined in the middle."""

    def __init__(self, order: list[int]) -> None:
        self.order = order
        self.last_visit = {index: place for place, index in enumerate(order)}
        self._furthest = list(accumulate(order, max))

    def place_of(self, index: int) -> int:
        """Where the route first gets as far as a bar."""
        return bisect_left(self._furthest, index)


class _Player:
    """Follows jumps. `order` has all the repeats, and `once` those that are taken after a jump."""

    def __init__(self, bars: Sequence[ScoreBar], order: list[int], once: list[int]) -> None:
        self.bars = bars
        self.route, self.short_route = _Route(order), _Route(once)
        self.played: list[int] = []
        self.visits: Counter[int] = Counter()
        self.exits_taken: set[int] = set()
        # The bars that bear each sign, under its name and under "".
        self.marked: defaultdict[tuple[Sign, str], list[int]] = defaultdict(list)
        for index, bar in enumerate(bars):
            for key in {(mark.sign, name) for mark in bar.marks for name in (mark.name, "")}:
                self.marked[key].append(index)
        self.has_jumps = any(self.marked[sign, ""] for sign in JUMPS)

    def play(self) -> list[int]:
        place = 0
        while place < len(self.route.order):
            index = self.route.order[place]
            due = self._visit(self.route, place)
            jump = due.get(Sign.DAL_SEGNO) or due.get(Sign.DA_CAPO)
            to_coda = due.get(Sign.TO_CODA)
            resume = None
            if jump:
                resume = self._go_back(index, jump)
            elif to_coda and (to_coda.passes or (not self.has_jumps and self.visits[index] > 1)):
                resume = self._coda_after(index, to_coda)  # the way out of a repeat
            place += 1
            if resume is not None:
                place = max(place, self.route.place_of(resume))
        return self.played

    def _visit(self, route: _Route, place: int) -> dict[Sign, RouteMark]:
        """Play a bar, and give its marks that count now: on the passes that they name, or else on the last."""
        index = route.order[place]
        self.played.append(index)
        check_played_length(len(self.played))
        self.visits[index] += 1
        is_last = route.last_visit[index] == place
        marks = self.bars[index].marks
        return {mark.sign: mark for mark in marks if self.visits[index] in mark.passes or (is_last and not mark.passes)}

    def _go_back(self, origin: int, jump: RouteMark) -> int | None:
        """Play from the jump's target. Gives the bar to go on from, or None for the one that was next anyway."""
        target = 0 if jump.sign is Sign.DA_CAPO else self._segno_before(origin, jump)
        if target is None:
            return None
        if _holds_pickup(self.bars[origin], self.bars[target]):
            target += 1
        route = self.route if jump.with_repeats else self.short_route
        # "Al Fine" passes the way to the coda, and "al Coda" passes a Fine.
        exits = {jump.until} if jump.until and self.marked[jump.until, ""] else {Sign.FINE, Sign.TO_CODA}
        place = route.place_of(target)
        while place < len(route.order):
            index = route.order[place]
            due = self._visit(route, place)
            if Sign.FINE in due and Sign.FINE in exits:
                return len(self.bars)
            if Sign.TO_CODA in due and Sign.TO_CODA in exits and index not in self.exits_taken:
                self.exits_taken.add(index)
                return self._coda_after(origin, due[Sign.TO_CODA]) or origin + 1
            if index == origin and self.visits[index] in jump.passes:
                place = route.place_of(target)
            elif index >= origin and route.last_visit[index] == place:
                return None if jump.passes else index + 1
            else:
                place += 1
        return None

    def _bars_marked(self, sign: Sign, name: str) -> list[int]:
        return self.marked[sign, name] or self.marked[sign, ""]

    def _segno_before(self, index: int, jump: RouteMark) -> int | None:
        segnos = self._bars_marked(Sign.SEGNO, jump.name)
        earlier = bisect_right(segnos, index)
        return segnos[earlier - 1] if earlier else None

    def _coda_after(self, index: int, to_coda: RouteMark) -> int | None:
        codas = self._bars_marked(Sign.CODA, to_coda.name)
        earlier = bisect_right(codas, index)
        return codas[earlier] if earlier < len(codas) else None
