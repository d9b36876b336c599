"""Written lengths for held ones. A note's span runs from its onset to the next; its gate is the share that is held."""

from typing import NamedTuple

import numpy as np

from ..melody import QUARTER, Floats, Ints
from .exactness import STEP, are_plain
from .played import Line, PlayedTrack
from .swing import middle

EIGHTH, SIXTEENTH, TRIPLET = QUARTER // 2, QUARTER // 4, QUARTER // 3

# A gate or a gap that a program applied to every note.
_STEADY_SHARE = 0.6
_LOWEST_STEADY_GATE = 0.45
_WIDEST_STEADY_GAP = QUARTER // 6
_FEWEST_FOR_CLEAR_GATE = 8
_GAPPED_SHARE = 0.9
_PLAIN_SHARE = 0.75

# A player's gates.
_USUAL_GATES = (0.8, 0.98)  # these always pass for a whole note
_GATE_LIMITS = (0.95, 1.25)  # the most that the ends of a player's range may be
_LONGEST_LIFT = 0.75 * QUARTER  # however detached the playing, a longer silence is more than articulation
_GATE_DOUBT = 0.007
_TIME_DOUBT = 0.025 * QUARTER

# The cost, as a negative log probability, of ending a note on a bar line, on a beat, or on a finer position.
_BAR_COST, _BEAT_COST = 0.0, 0.7
_FINER_COSTS = {EIGHTH: 2.2, SIXTEENTH: 5.0, TRIPLET: 4.0, TRIPLET // 2: 7.0}
_REST_COST = 1.5
_LIFT_COST = 4.0  # for a usual gate from a player who otherwise holds notes longer
_SHORT_REST_COST = 3.0  # more, for one shorter than an eighth
_TINY_NOTE_COST = 50.0
_TIED_LENGTH_COST = 1.0  # for a length that no plain or dotted note has
_PLAIN_LENGTHS = [round(QUARTER * length) for length in (1 / 6, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1, 1.5, 2, 3, 4)]
_IS_PLAIN = np.isin(np.arange(4 * 24 + 2) * STEP, _PLAIN_LENGTHS)  # by steps; the last stands for all longer ones


class MeterOfNotes(NamedTuple):
    """For each note, where its meter starts, and the lengths of a bar and a beat."""

    origins: Ints
    bars: Ints
    beats: Ints


def with_pedal(line: Line, track: PlayedTrack) -> Line:
    """A note whose key is let go under the pedal sounds until the pedal is lifted, or the next note starts."""
    order = np.argsort(track.pedal_presses)
    press = np.searchsorted(track.pedal_presses[order], line.ends, "left") - 1
    releases = np.where(press >= 0, track.pedal_releases[order][press], line.ends)
    releases[:-1] = np.minimum(releases[:-1], line.onsets[1:])
    return line._replace(ends=np.maximum(line.ends, releases))


def steady_lengths(line: Line, clock: int) -> Floats | None:
    """The lengths before a program shortened them all by one gap or to one gate, if it did."""
    held = (line.ends - line.onsets).astype(float)
    spans = np.diff(line.onsets).astype(float)
    if not len(spans):
        return None
    tick = QUARTER / clock
    gap, gate = middle(spans - held[:-1]), middle(held[:-1] / spans)
    candidates: list[Floats] = []
    if 0 < gap <= _WIDEST_STEADY_GAP:
        candidates.append(held + gap)
    if _LOWEST_STEADY_GATE <= gate < 1:
        candidates.append(held / gate)
    shares = [np.mean(np.abs(lengths[:-1] - spans) <= _tolerance(spans, tick)) for lengths in candidates]
    if not candidates or max(shares) < _STEADY_SHARE:
        return None
    return candidates[int(np.argmax(shares))]


def has_clear_gate(line: Line, clock: int) -> bool:
    """Whether silences that could be written rests are articulation: plain notes of several lengths all have one."""
    gaps = line.onsets[1:] - line.ends[:-1]
    if len(line.onsets) < _FEWEST_FOR_CLEAR_GATE or np.count_nonzero(gaps) < _GAPPED_SHARE * len(gaps):
        return False
    lengths = steady_lengths(line, clock)
    if lengths is None:
        return False
    spans = np.diff(line.onsets)
    excess = lengths[:-1] - spans
    # Longer silences are likely rests, so then a single note that is held for longer disproves the gate.
    if middle(gaps.astype(float)) > _WIDEST_STEADY_GAP and excess.max() >= STEP / 2:
        return False
    fits = np.abs(excess) < STEP / 2
    is_by_chance = fits.mean() < _GAPPED_SHARE and are_plain(line.onsets).mean() < _PLAIN_SHARE
    return not is_by_chance and len(np.unique(spans[fits])) > 1


def restored_ends(onsets: Ints, lengths: Floats, guesses: Ints, clock: int) -> Ints:
    """Ends for `steady_lengths`, which the clock has rounded. One that fits no position is taken from `guesses`."""
    tolerance = _tolerance(lengths, QUARTER / clock)
    rough = onsets + lengths
    ends = guesses
    for unit in (STEP, QUARTER // 12, QUARTER // 8, TRIPLET, SIXTEENTH):  # the simplest that fits wins
        nearest = np.rint(rough / unit).astype(np.int64) * unit
        close_enough = tolerance if unit >= SIXTEENTH else np.minimum(tolerance, STEP / 5)
        ends = np.where((np.abs(nearest - rough) <= close_enough) & (nearest > onsets), nearest, ends)
    following = onsets[1:]
    reaches_next = (rough[:-1] + tolerance[:-1] >= following) | (ends[:-1] > following)
    # No score has a tiny triplet rest between two straight notes.
    is_straight = (onsets[:-1] % SIXTEENTH == 0) & (following % SIXTEENTH == 0)
    leaves_sliver = is_straight & (following - ends[:-1] < SIXTEENTH) & (ends[:-1] % (QUARTER // 16) != 0)
    ends[:-1] = np.where(reaches_next | leaves_sliver, following, ends[:-1])
    return ends


def _tolerance(lengths: Floats, tick: float) -> Floats:
    return np.asarray(np.minimum(2.1 * tick, 0.7 * STEP) + 0.006 * lengths)


def likely_ends(onsets: Ints, held: Floats, meters: MeterOfNotes) -> Ints:
    """A note lasts until the next, unless it was held too briefly for this player: then a rest follows.

    For each such note, the cheapest end near its release is weighed against having no rest after all.
    """
    following = np.append(onsets[1:], onsets[-1] + 2 * int(held[-1]) + 4 * max(meters.bars[-1], QUARTER))
    gates = _gates(held[:-1] / np.diff(onsets))
    lenient_gates = min(gates[0], _USUAL_GATES[0]), gates[1]
    is_short = held < _shortest_hold(following - onsets, gates[0]) + _TIME_DOUBT
    is_short[-1] = True
    short = np.flatnonzero(is_short)
    ends = following.copy()
    onsets, held, following = onsets[short], held[short], following[short]

    usual_gate = (max(gates[0], _USUAL_GATES[0]) + gates[1]) / 2
    meters = MeterOfNotes(*(column[short] for column in meters))
    candidates, costs = _positions_around(onsets + held / usual_gate, onsets, following, meters)
    costs += _cost_of_rhythm(candidates - onsets, following - candidates)
    costs += _misfit(held, np.maximum(candidates - onsets, STEP), gates)
    best = candidates[costs.argmin(axis=0), np.arange(len(short))]

    spans = following - onsets
    cost_of_no_rest = np.minimum(_misfit(held, spans, gates), _misfit(held, spans, lenient_gates) + _LIFT_COST)
    has_rest = costs.min(axis=0) < cost_of_no_rest
    has_rest[-1] = True
    ends[short] = np.where(has_rest, best, following)
    return ends


def _positions_around(times: Floats, onsets: Ints, following: Ints, meters: MeterOfNotes) -> tuple[Ints, Floats]:
    """The bar line, beat and each finer position before and after each time, with the cost of ending a note there.

    Both are shaped (candidates, notes). Triplet positions are open only to a note that is next to a triplet.
    """
    finer = np.repeat(np.array(list(_FINER_COSTS))[:, None], len(times), 1)
    units = np.vstack([meters.bars, meters.beats, finer])
    costs = np.repeat(np.array([_BAR_COST, _BEAT_COST, *_FINER_COSTS.values()])[:, None], len(times), 1)
    is_straight = (np.stack([onsets, following]) - meters.origins) % (QUARTER // 8) == 0
    costs[-2:, is_straight.all(axis=0)] = np.inf
    before = meters.origins + (times - meters.origins).astype(np.int64) // units * units
    return np.vstack([before, before + units]), np.vstack([costs, costs])


def _cost_of_rhythm(lengths: Ints, rests: Ints) -> Floats:
    """The cost of writing notes of these lengths, each followed by such a rest."""
    costs = _REST_COST + np.where(rests < EIGHTH, _SHORT_REST_COST, 0.0)
    costs += np.where(_IS_PLAIN[np.clip(lengths // STEP, 0, len(_IS_PLAIN) - 1)], 0.0, _TIED_LENGTH_COST)
    costs[lengths < TRIPLET // 2] += _TINY_NOTE_COST
    costs[(lengths <= 0) | (rests < SIXTEENTH)] = np.inf
    return costs


def _gates(ratios: Floats) -> tuple[float, float]:
    """The player's range of gates, as if even: the quartiles, and as far again. Rests are left out."""
    if len(ratios) < 4:
        return _USUAL_GATES
    ratios = np.sort(ratios)
    ratios = ratios[np.searchsorted(ratios, 0.6 * min(ratios[3 * len(ratios) // 4], 1.0)) :]
    lower, upper = float(ratios[len(ratios) // 4]), float(ratios[3 * len(ratios) // 4])
    reach = (upper - lower) / 2
    return min(lower - reach, _GATE_LIMITS[0]), min(max(upper + reach, _USUAL_GATES[1]), _GATE_LIMITS[1])


def _shortest_hold(lengths: Ints, lowest_gate: float) -> Floats:
    most_detached = np.minimum(_USUAL_GATES[0] * lengths, lengths - _LONGEST_LIFT)
    return np.asarray(np.maximum(lowest_gate * lengths, most_detached))


def _misfit(held: Floats, lengths: Ints, gates: tuple[float, float]) -> Floats:
    """The cost of holding notes of these lengths for so long."""
    outside = np.maximum(_shortest_hold(lengths, gates[0]) - held, held - gates[1] * lengths).clip(min=0)
    sloppiness = max((gates[1] - gates[0]) / (_USUAL_GATES[1] - _USUAL_GATES[0]), 1.0)
    doubt = np.hypot(_TIME_DOUBT * sloppiness**0.5, _GATE_DOUBT * sloppiness * lengths)
    return np.asarray((outside / doubt) ** 2 / 2 + np.log(lengths / QUARTER))
