"""A melody's chords, at the steps where tokens name them."""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Any

from ...chord import NO_CHORD, Chord
from ...melody import QUARTER, Melody, Meter, to_steps
from ..base import Encoding
from ..player import Player


class ChordTimes:
    """A chord is named at each change, and again where each half of a bar starts. Times are in steps."""

    def __init__(self, encoding: Encoding[Any], melody: Melody) -> None:
        times = to_steps([chord.tick for chord in melody.chords], encoding.resolution).tolist()
        changes = dict(zip(times, melody.chords, strict=True))
        self._change_times, self._changes = list(changes), list(changes.values())
        self._halves = _half_bars(encoding, melody)
        self.times = sorted({*changes, *(half for half in self._halves if changes and half >= times[0])})

    def chord_at(self, time: int) -> Chord:
        count = bisect_right(self._change_times, time)
        return self._changes[count - 1] if count else NO_CHORD

    def between(self, start: int, stop: int) -> list[int]:
        """The times from `start` up to `stop` at which a chord is named."""
        return self.times[bisect_left(self.times, start) : bisect_left(self.times, stop)]

    def half_bar_before(self, time: int) -> int:
        """The start of the latest half-bar that is over by a time."""
        return self._halves[max(bisect_right(self._halves, time) - 2, 0)]

    def due(self, player: Player, start: int, stop: int) -> list[int]:
        """The times from `start` up to `stop` at which a player lacks the chord, or a repeat gave it a wrong one."""
        times = sorted({*self.between(start, stop), *(time for time in range(start, stop) if time in player.chords)})
        return [time for time in times if not self.chord_at(time).sounds_like(player.chords.get(time))]


def _half_bars(encoding: Encoding[Any], melody: Melody) -> list[int]:
    """Where two chords would start in each bar: in 3/4, on the first beat and the third."""
    meter_ticks = [meter.tick for meter in melody.meters]
    halves = [(0, _middle(meter)) for meter in melody.meters]
    ticks: list[int] = []
    for start, stop in pairwise(melody.bar_lines.tolist()):
        ticks += [start + half for half in halves[bisect_right(meter_ticks, start) - 1] if start + half < stop]
    return sorted(set(to_steps(ticks, encoding.resolution).tolist())) or [0]


def _middle(meter: Meter) -> int:
    """The first beat that starts no earlier than half-way through a bar. Saved tokenizers depend on this rule."""
    unit = meter.bar_ticks // meter.beats
    pulses = [3 * unit] if meter.is_compound else []
    pulses += [unit >> halvings for halvings in range(8) if unit >> halvings >= QUARTER // 32]
    for pulse in pulses:
        count, left_over = divmod(meter.bar_ticks, pulse)
        if count >= 2 and not left_over:
            return pulse * -(-count // 2)
    return meter.bar_ticks // 2
