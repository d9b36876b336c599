"""Finding the repeats and endings that write a run of bars most briefly."""

from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import NamedTuple

MAX_SECTION_BARS = 64
MAX_ENDING_BARS = 4


class TokenRepeat(NamedTuple):
    """`body` bars are played twice, with a first ending of `ending` bars between."""

    body: int
    ending: int

    @property
    def played_bars(self) -> int:
        return 2 * self.body + self.ending


def find_repeats(
    bars: Sequence[Hashable], costs: Sequence[int], tied: Sequence[bool], new_meter: Sequence[bool]
) -> dict[int, TokenRepeat]:
    """The repeats that save most tokens, by their first bar.

    No repeat sign may cut a tie (`tied[i]`: bar i is tied to the next), and the meter may not change inside.

    >>> find_repeats("abcabd", costs=[5] * 6, tied=[False] * 6, new_meter=[False] * 6)
    {0: TokenRepeat(body=2, ending=1)}
    """
    numbers: dict[Hashable, int] = {}
    ids = [numbers.setdefault(bar, len(numbers)) for bar in bars]
    cost_before = [0, *accumulate(costs)]
    changes_before = [0, *accumulate(new_meter)]
    saved = [0] * (len(ids) + 1)  # the most that can be saved from each bar on
    best: list[TokenRepeat | None] = [None] * len(ids)
    for start in reversed(range(len(ids))):
        saved[start] = saved[start + 1]
        if start and tied[start - 1]:
            continue
        for again in range(start + 1, min(start + MAX_SECTION_BARS + 1, len(ids))):
            if ids[again] != ids[start] or tied[again - 1]:
                continue
            period = again - start
            same = 1
            while same < period and again + same < len(ids) and ids[start + same] == ids[again + same]:
                same += 1
            shortest_body = max(period - MAX_ENDING_BARS, 1)
            for body in range(same, shortest_body - 1, -1):
                stop, ending = again + body, period - body
                if ending:
                    reach, signs = stop + 1, 2  # a second ending needs a bar of its own, and `|2` as well as `|:`
                else:
                    reach, signs = stop, 1
                if tied[start + body - 1] or reach > len(ids) or changes_before[reach] != changes_before[start + 1]:
                    continue
                total = cost_before[start + body] - cost_before[start] - signs + saved[stop]
                if total > saved[start]:
                    saved[start], best[start] = total, TokenRepeat(body, ending)
    return _from_the_start(best)


def _from_the_start(best: Sequence[TokenRepeat | None]) -> dict[int, TokenRepeat]:
    """The repeats that are met by taking the best choice at each bar."""
    repeats = {}
    start = 0
    while start < len(best):
        if repeat := best[start]:
            repeats[start] = repeat
            start += repeat.played_bars
        else:
            start += 1
    return repeats
