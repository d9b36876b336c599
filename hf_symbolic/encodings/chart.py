"""A melody's chords, at the steps where tokens name them."""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Any

from ..chord import NO_CHORD, Chord
from ..melody import Melody, to_steps
from .base import Encoding
from .form_writer import beat_steps
from .player import Player


class Chart:
    """A chord is named at each change, and again on each main beat. Times are in steps."""

    def __init__(self, encoding: Encoding[Any], melody: Melody) -> None:
        times = to_steps([chord.tick for chord in melody.chords], encoding.resolution).tolist()
        changes = dict(zip(times, melody.chords, strict=True))
        self._change_times, self._changes = list(changes), list(changes.values())
        self._beats = _main_beats(encoding, melody)
        self.times = sorted({*changes, *(beat for beat in self._beats if changes and beat >= times[0])})

    def chord_at(self, time: int) -> Chord:
        count = bisect_right(self._change_times, time)
        return self._changes[count - 1] if count else NO_CHORD

    def between(self, start: int, stop: int) -> list[int]:
        """The times from `start` up to `stop` at which a chord is named."""
        return self.times[bisect_left(self.times, start) : bisect_left(self.times, stop)]

    def beat_before(self, time: int, beats: int) -> int:
        """So many main beats before the latest at or before a time."""
        return self._beats[max(bisect_right(self._beats, time) - 1 - beats, 0)]

    def due(self, player: Player, start: int, stop: int) -> list[int]:
        """The times from `start` up to `stop` at which a player lacks the chord, or a repeat gave it a wrong one."""
        times = sorted({*self.between(start, stop), *(time for time in range(start, stop) if time in player.chords)})
        return [time for time in times if not self.chord_at(time).sounds_like(player.chords.get(time))]


def _main_beats(encoding: Encoding[Any], melody: Melody) -> list[int]:
    """The dotted beats, half bars or single beats of every bar."""
    meter_ticks = [meter.tick for meter in melody.meters]
    bar_lines = to_steps(melody.bar_lines, encoding.resolution).tolist()
    beats: list[int] = []
    for tick, (start, stop) in zip(melody.bar_lines.tolist(), pairwise(bar_lines), strict=False):
        meter = melody.meters[bisect_right(meter_ticks, tick) - 1]
        beats += range(start, stop, beat_steps(meter, encoding.bar_steps(meter)))
    return beats
