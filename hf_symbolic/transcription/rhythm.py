"""Written onsets and lengths for notes that were played."""

import numpy as np

from ..analysis.beats import pulse_ticks
from ..melody import QUARTER, Floats, Ints, Meter
from .exactness import EXACT_SHARE, STEP, are_exact, are_plain, is_on_steps, is_written
from .lengths import (
    EIGHTH,
    SIXTEENTH,
    MeterOfNotes,
    has_clear_gate,
    likely_ends,
    restored_ends,
    steady_lengths,
    with_pedal,
)
from .onsets import find_timing, written_onsets
from .played import Line, PlayedTrack
from .swing import Swing, find_swing, straightened
from .tracks.top_line import played_top_line, top_line

_SEQUENCED_DEVIATION = 0.004  # in quarters; no hand is this steady
_WRITTEN_PAIRS = (3 / 5, 4 / 7)  # exact pairs of 3:2 and 4:3 are tuplets, and any others are a sequencer's swing
_MOST_NEAR_MISSES = 0.03  # the share of onsets that may miss an eighth by a step or less


def written_line(track: PlayedTrack, meters: tuple[Meter, ...], clock: int) -> tuple[Line, list[str]]:
    """The track's top line as it would be written, and what was changed, in words."""
    line = top_line(track)
    remarks: list[str] = []
    if not len(line.onsets):
        return line, remarks
    has_pedal = len(track.pedal_presses) > 0
    if not _needs_no_change(line, meters, clock):
        played = played_top_line(track)
        if has_pedal:
            played = with_pedal(played, track)
        return _interpreted(played, meters, clock)
    if has_pedal:
        sustained = with_pedal(line, track)
        remarks = _counted(np.count_nonzero(sustained.ends != line.ends), "note", "held by the pedal")
        # A foot is seldom exact, even where the notes are.
        ends = np.where(sustained.ends % STEP == 0, sustained.ends, _likely_ends(sustained, meters))
        line = line._replace(ends=np.where(sustained.ends == line.ends, line.ends, np.maximum(ends, line.ends)))
    return line, remarks


def _needs_no_change(line: Line, meters: tuple[Meter, ...], clock: int) -> bool:
    if is_on_steps(line):
        return not has_clear_gate(line, clock)
    if not is_written(line, clock) or has_clear_gate(line, clock):
        return False
    # Fifths of a quarter are exact, but a line full of pauses there was gated.
    pauses_between_steps = (line.ends[:-1] % STEP != 0) & (line.ends[:-1] != line.onsets[1:])
    if 2 * pauses_between_steps.sum() > len(pauses_between_steps):
        return False
    swing = _swing(line.onsets / QUARTER, meters)
    return swing is None or any(abs(swing.place - place) * swing.pair * clock < 1 for place in _WRITTEN_PAIRS)


def _interpreted(played: Line, meters: tuple[Meter, ...], clock: int) -> tuple[Line, list[str]]:
    remarks = []
    timing = find_timing(played.onsets / QUARTER)
    starts, stops = played.onsets / QUARTER - timing.lag, played.ends / QUARTER - timing.lag
    swing = _swing(starts, meters)
    if swing:
        starts, stops = straightened(starts, starts, swing), straightened(stops, starts, swing)
        remarks.append(f"swing of {swing.place:.0%} straightened")

    straight = Line(_to_ticks(starts), _to_ticks(stops), played.pitches)
    onsets = _onsets(straight, timing.deviation, meters, clock)
    held = Line(onsets, onsets + np.maximum(straight.ends - straight.onsets, 1), played.pitches)
    ends = _likely_ends(held, meters)
    tick = QUARTER // clock
    if np.mean(np.abs(onsets - straight.onsets) <= tick) >= EXACT_SHARE:
        ends = _sequenced_ends(held, ends, clock)

    moved = np.count_nonzero(onsets != played.onsets)
    changed = np.count_nonzero(ends - onsets != played.ends - played.onsets)
    remarks += _counted(moved, "onset", "moved to the beat's subdivisions")
    remarks += _counted(changed, "note", "given a written length")
    return Line(onsets, ends, played.pitches), remarks


def _to_ticks(quarters: Floats) -> Ints:
    return np.rint(quarters * QUARTER).astype(np.int64)


def _swing(onsets: Floats, meters: tuple[Meter, ...]) -> Swing | None:
    """Only meters that count in whole quarters swing."""
    if any(meter.bar_ticks % QUARTER or meter.tick % QUARTER or meter.unit > 4 for meter in meters):
        return None
    return find_swing(onsets)


def _onsets(played: Line, deviation: float, meters: tuple[Meter, ...], clock: int) -> Ints:
    """Onsets that a program placed stay where they are."""
    ticks = played.onsets
    is_exact = are_exact(ticks, clock)
    # Any playing is exact on a coarse clock, so a program must show itself in its beats or in its gate.
    is_sequenced = is_exact.mean() >= EXACT_SHARE and (
        (deviation < _SEQUENCED_DEVIATION and not _often_misses_eighths(ticks))
        or steady_lengths(played, clock) is not None
    )
    if is_sequenced and is_exact.all() and _is_rising(ticks):
        return _unrounded(ticks, clock)
    onsets = written_onsets(ticks / QUARTER, _meter_of_notes(ticks, meters).origins % QUARTER, deviation)
    if is_sequenced:
        mended = np.where((ticks % (QUARTER // 16) == 0) | (ticks % (QUARTER // 12) == 0), ticks, onsets)
        if _is_rising(mended):
            return mended
    return onsets


def _often_misses_eighths(onsets: Ints) -> bool:
    distances = np.minimum(onsets % EIGHTH, -onsets % EIGHTH)
    return bool(np.mean((distances > 0) & (distances <= STEP)) > _MOST_NEAR_MISSES)


def _is_rising(onsets: Ints) -> bool:
    return bool(onsets[0] >= 0 and (onsets[1:] > onsets[:-1]).all())


def _unrounded(ticks: Ints, clock: int) -> Ints:
    """Put back on their steps the onsets that the clock cannot hit, such as triplets at 220 ticks a quarter."""
    nearest = (ticks + STEP // 2) // STEP * STEP
    unrounded = np.where(np.abs(nearest - ticks) < QUARTER // clock - 1, nearest, ticks)
    return unrounded if _is_rising(unrounded) else ticks


def _sequenced_ends(line: Line, guesses: Ints, clock: int) -> Ints:
    """A program's lengths say more than a player's: they may have one gate, or be mostly as written."""
    lengths = steady_lengths(line, clock)
    if lengths is not None:
        return restored_ends(line.onsets, lengths, guesses, clock)
    is_plain = are_plain(line.ends)
    if is_plain.mean() <= 0.5:
        return guesses
    is_plain[:-1] &= line.ends[:-1] + SIXTEENTH <= line.onsets[1:]
    return np.where(is_plain, line.ends, guesses)


def _likely_ends(line: Line, meters: tuple[Meter, ...]) -> Ints:
    return likely_ends(line.onsets, (line.ends - line.onsets).astype(float), _meter_of_notes(line.onsets, meters))


def _meter_of_notes(onsets: Ints, meters: tuple[Meter, ...]) -> MeterOfNotes:
    rows = [(meter.tick, meter.bar_ticks, pulse_ticks(meter.signature)) for meter in (Meter(), *meters)]
    table = np.array(sorted(rows, key=lambda row: row[0]))
    in_force = np.maximum(np.searchsorted(table[:, 0], onsets, "right") - 1, 0)
    return MeterOfNotes(*table[in_force].T)


def _counted(count: int | np.integer, noun: str, what: str) -> list[str]:
    if not count:
        return []
    return [f"{count:,} {noun if count == 1 else noun + 's'} {what}"]
