"""Written onsets for loosely played ones. Played times are in quarters.

Each quarter of the music is tried in every subdivision, and takes the cheapest. A cost is a negative log
probability: it grows with how far the notes must move and with how unusual the rhythm is, in general and in this piece.
"""

from typing import NamedTuple

import numpy as np

from ..melody import QUARTER, Floats, Ints
from .exactness import STEP
from .swing import middle

# Equal parts of a quarter, and the cost of using each.
_SUBDIVISION_COSTS = {2: 0.0, 4: 1.0, 3: 3.0, 6: 5.0, 8: 4.5, 12: 9.0, 5: 9.0, 24: 16.0}
_PARTS = np.array(list(_SUBDIVISION_COSTS))[:, None]
_COSTS = np.array(list(_SUBDIVISION_COSTS.values()))[:, None]

# A note at a fine position usually has a neighbour close by, as a 32nd does in a run.
# By the denominator of the position: the farthest that the neighbour may be, and the cost if it is farther.
_NEIGHBOURS = {3: (2 / 3, 2.0), 4: (1 / 4, 1.0), 5: (1 / 5, 9.0), 6: (1 / 6, 4.0), 8: (1 / 8, 4.0), 12: (1 / 12, 4.0)}
_REACH, _LONE_COST = np.array([_NEIGHBOURS.get(denominator, (1.0, 0.0)) for denominator in range(25)]).T
_FINE = 120  # every subdivision lies on this many steps a quarter
_DENOMINATORS = np.minimum(_FINE // np.gcd(np.arange(_FINE), _FINE), 24)
# A number for each position, such that the sum over a beat's notes names its rhythm.
_POSITION_CODES = np.random.default_rng(0).integers(1, 2**40, _FINE)

_COLLISION_COST = 50.0  # two notes at one position
_LOOSE_BEAT_COST = 6.0
_FARTHEST_MOVE = 0.1
_FAR_MOVE_COST = 1.5
_GENERAL_WEIGHT = 12.0  # what is usual in general counts for as much as this many beats of the piece
_FINEST_HABIT = 8  # finer subdivisions fit any playing, so using them often proves nothing
_ANTICIPATION = 1 / 16  # a note this early is judged with the next quarter
_NEAR = 0.125  # a note this near an eighth tells the player's lag and deviation
_DEVIATIONS = (0.01, 0.055)
_DEVIATION_OF_MEDIAN = 1.48  # a normal distribution's deviation, over its median distance from the centre
_FEWEST_FOR_LAG = 6
_LARGE_LAG = 0.04


class Timing(NamedTuple):
    """How late a player is on the whole, and the deviation around that."""

    lag: float
    deviation: float


def find_timing(onsets: Floats) -> Timing:
    """Judged on the beats, since notes between them may be swung. With few notes there, on the eighths."""
    for unit in (1.0, 0.5):
        errors = (onsets + unit / 2) % unit - unit / 2
        near = errors[np.abs(errors) < _NEAR]
        if len(near) >= max(_FEWEST_FOR_LAG, len(onsets) // 8):
            # Around a large lag the window is lopsided, so it is moved there.
            centre = middle(near) if abs(middle(near)) > _LARGE_LAG else 0.0
            errors = errors[np.abs(errors - centre) < _NEAR]
            lag = middle(errors)
            deviation = _DEVIATION_OF_MEDIAN * middle(np.abs(errors - lag))
            is_clear = abs(lag) * len(errors) ** 0.5 > 3 * deviation
            return Timing(lag if is_clear else 0.0, deviation)
    return Timing(0.0, sum(_DEVIATIONS) / 2)


def written_onsets(onsets: Floats, origins: Ints, deviation: float) -> Ints:
    """Ticks, strictly rising. Each note's quarters are counted from its tick in `origins`."""
    times = onsets - origins / QUARTER
    steps = _nearest_steps(times)  # (subdivisions, notes)
    fine = steps * (_FINE // _PARTS)
    ticks = fine * (QUARTER // _FINE) + origins
    moves = np.abs(steps / _PARTS - times)

    is_first = np.diff(np.floor(times + _ANTICIPATION), prepend=-np.inf) != 0
    firsts, beat_of_note = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    positions = fine % _FINE
    rhythms = np.add.reduceat(_POSITION_CODES[positions], firsts, axis=1)  # (subdivisions, beats)
    squares = np.add.reduceat(moves**2, firsts, axis=1)
    oddness, faults = _note_costs(ticks, positions, moves)
    oddness = _COSTS + np.add.reduceat(oddness, firsts, axis=1)
    faults = np.add.reduceat(faults, firsts, axis=1)

    # The first choice tells the deviation better, and which rhythms this piece likes.
    beats = np.arange(len(firsts))
    chosen = (_misfit(squares, deviation) + faults + oddness).argmin(axis=0)
    for _ in range(2):
        deviation = float(squares[chosen, beats].sum() / len(times)) ** 0.5
        habits = np.where(_PARTS > _FINEST_HABIT, 0, _uses_elsewhere(rhythms, rhythms[chosen, beats]))
        likelihood = habits + _GENERAL_WEIGHT * np.exp(-oddness)
        chosen = (_misfit(squares, deviation) + faults - np.log(likelihood + 1e-300)).argmin(axis=0)
    return _rising(ticks[chosen[beat_of_note], np.arange(len(times))])


def _misfit(squares: Floats, deviation: float) -> Floats:
    """Even a steady player has a loose beat now and then, which is no reason to write a strange rhythm."""
    steadiest, loosest = _DEVIATIONS
    as_usual = squares / (2 * min(max(deviation, steadiest), loosest) ** 2)
    return np.minimum(as_usual, squares / (2 * loosest**2) + _LOOSE_BEAT_COST)


def _nearest_steps(times: Floats) -> Ints:
    """Each note's step in each subdivision. Of two notes on one step, the farther moves to the next."""
    exact = times * _PARTS
    steps = np.rint(exact).astype(np.int64)
    errors = exact - steps
    collide = steps[:, 1:] == steps[:, :-1]
    are_late = errors[:, 1:] + errors[:, :-1] > 0
    steps[:, 1:] += collide & are_late
    steps[:, :-1] -= collide & ~are_late
    return np.asarray(steps)


def _note_costs(ticks: Ints, positions: Ints, moves: Floats) -> tuple[Floats, Floats]:
    """The costs that a piece's habits can outweigh, and those that they cannot."""
    intervals = np.full((len(ticks), ticks.shape[1] + 1), np.inf)
    intervals[:, 1:-1] = (ticks[:, 1:] - ticks[:, :-1]) / QUARTER
    nearest = np.minimum(intervals[:, 1:], intervals[:, :-1])
    denominators = _DENOMINATORS[positions]
    oddness = np.where(nearest > _REACH[denominators] + 1e-6, _LONE_COST[denominators], 0.0)
    faults = np.where(nearest <= 0, _COLLISION_COST, 0.0) + np.where(moves > _FARTHEST_MOVE, _FAR_MOVE_COST, 0.0)
    return oddness, faults


def _uses_elsewhere(rhythms: Ints, chosen: Ints) -> Ints:
    """How many of the other beats have each rhythm."""
    used = np.sort(chosen)
    uses = np.searchsorted(used, rhythms, "right") - np.searchsorted(used, rhythms, "left")
    return np.asarray(uses - (rhythms == chosen))


def _rising(ticks: Ints) -> Ints:
    """Push notes that still share a position apart, a step each."""
    room = STEP * np.arange(len(ticks))
    return np.asarray(np.maximum.accumulate(np.maximum(ticks, 0) - room) + room)
