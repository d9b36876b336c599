"""Bar lines from the odds that each beat is a downbeat, with as few odd bars as the evidence allows."""

from typing import NamedTuple

import numpy as np

from ...melody import Floats

_ODD_BAR_COST = 9.0  # in log odds
_HALF_BAR_COST = 7.0  # half a bar is the commonest odd bar


class Barring(NamedTuple):
    """`restarts` are the beats at which bars start afresh: the first is 0 or less, and each other ends a short bar."""

    beats_in_bar: int
    restarts: list[int]
    score: float


def bar_scores(odds: Floats, beats_in_bar: int) -> Floats:
    """For each beat, the evidence for a full bar that starts there."""
    scores = odds[:, 0].copy()
    if beats_in_bar % 2 == 0 and beats_in_bar > 2:
        middle = beats_in_bar // 2
        scores[:-middle] += odds[middle:, 1]
    return scores


def find_barring(odds: Floats, beats_in_bar: int) -> Barring:
    """The best run of full and short bars. A bar that is too long comes out as a full one and a short one."""
    count = len(odds)
    full, short = bar_scores(odds, beats_in_bar).tolist(), odds[:, 0].tolist()
    costs = [(n, _HALF_BAR_COST if 2 * n == beats_in_bar else _ODD_BAR_COST) for n in range(1, beats_in_bar)]
    # From the end backwards: the best score of all that follows a bar line at each beat, and that bar's length.
    best = [0.0] * (count + beats_in_bar)
    lengths = [beats_in_bar] * count
    for start in reversed(range(count)):
        best[start] = full[start] + best[start + beats_in_bar]
        for length, cost in costs:
            # A short bar gains nothing from its own downbeat, or every strong beat would pay for one.
            score = min(short[start], cost / 2) - cost + best[start + length]
            if score > best[start]:
                best[start], lengths[start] = score, length
    start = first = int(np.argmax(best[:beats_in_bar]))
    restarts = [first - beats_in_bar if first else 0]
    while start < count:
        is_short = lengths[start] < beats_in_bar
        start += lengths[start]
        if is_short and start < count:
            restarts.append(start)
    return Barring(beats_in_bar, restarts, best[first])
