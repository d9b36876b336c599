"""Keeping music that is given."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...analysis.bars import Bars
from ...encodings.player import Event, Player
from ...melody import REST, Melody, to_steps
from .base import Constraint
from .parts import sounding_at

_WAITS = ("wait", "next wait")


class _Sound(NamedTuple):
    """Up to `stop`, a note that began at `onset` sounds, or a rest."""

    stop: int
    pitch: int
    onset: int


class KeepNotes(Constraint):
    """The notes and rests of `melody` stand up to the tick `stop`, and at least one new note follows.

    A closing rest may run on. A closing note keeps its length, unless it `may_tie`.
    """

    def __init__(self, melody: Melody, stop: int, resolution: int, may_tie: bool = False) -> None:
        self.stop, self.may_tie = int(to_steps(stop, resolution)), may_tie
        edges, pitches = melody.spans()
        steps = to_steps(edges, resolution).tolist()
        sounds = [*map(_Sound, steps[1:], pitches.tolist(), steps), _Sound(self.stop, REST, steps[-1])]
        self.sounds = [sound._replace(stop=min(sound.stop, self.stop)) for sound in sounds if sound.onset < self.stop]
        self._stops = [sound.stop for sound in self.sounds]

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        now = player.changes[-1]
        if player.time >= self.stop:
            if action == "end":
                return player.last_note_end > self.stop
            return self.may_tie or action != "wait" or now.pitch == REST or now.time >= self.stop
        sound = self.sounds[bisect_right(self._stops, player.time)]
        if action == "note":
            return player.time == sound.onset and sound.pitch != REST and self._takes_pitch(player, sound, value)
        if action == "silence":
            return sound.pitch == REST or player.time == sound.onset
        if action not in _WAITS:
            return action != "end"
        is_sounding = now.pitch == REST if sound.pitch == REST else now.pitch != REST and now.time == sound.onset
        if action == "wait" and not is_sounding:
            return False
        may_run_on = sound.stop == self.stop and (sound.pitch == REST or self.may_tie)
        return may_run_on or player.time + value <= sound.stop

    def _takes_pitch(self, player: Player, sound: _Sound, pitch: int) -> bool:
        return pitch == sound.pitch

    def is_near(self, player: Player) -> bool:
        return player.time <= self.stop


class KeepRhythm(KeepNotes):
    """The onsets and lengths of `melody` stand, with any pitches, and the melody ends where it does.

    `repeats` maps the step of each note that is played again to that of its first playing, whose pitch it has.
    """

    def __init__(self, melody: Melody, resolution: int, repeats: Mapping[int, int] | None = None) -> None:
        super().__init__(melody, melody.end, resolution)
        self.repeats = repeats or {}
        last = self.sounds[-1]
        first_playing = self.sounds[bisect_right(self._stops, self.repeats.get(last.onset, last.onset))]
        self._endings = {time for note in (first_playing, last) for time in range(note.onset + 1, note.stop + 1)}

    def endings(self, player: Player) -> set[int]:
        """The times by which the melody's last note has been chosen."""
        return self._endings

    def allows(self, player: Player, event: Event) -> bool:
        return super().allows(player, event) if player.time < self.stop else event[0] not in ("note", *_WAITS)

    def _takes_pitch(self, player: Player, sound: _Sound, pitch: int) -> bool:
        return sound.onset not in self.repeats or pitch == sounding_at(player, self.repeats[sound.onset])[0].pitch


class WholeNotes(Constraint):
    """Up to the tick `stop`, the notes of `melody` are split only where the encoding's writer would split them.

    A model that is led through given notes would otherwise guess a short length and tie on to it. It has never seen
    music spelt that way, and goes on in the same style.
    """

    def __init__(self, melody: Melody, stop: int, resolution: int) -> None:
        self.stop = int(to_steps(stop, resolution))
        ticks = np.concatenate([melody.onsets, melody.ends, melody.bar_lines, melody.bar_lines - Bars(melody).pickup])
        self.edges = frozenset(to_steps(ticks, resolution).tolist())

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action not in _WAITS or player.time + value >= self.stop:
            return True
        is_longest = value == 4 * player.resolution
        return is_longest or player.time + value in self.edges


class KeepMeters(Constraint):
    """The meters and bar lines of `melody` stand up to the tick `stop`. With None, its last meter holds for good."""

    def __init__(self, melody: Melody, stop: int | None, resolution: int) -> None:
        self.stop = None if stop is None else int(to_steps(stop, resolution))
        self.meters = [meter for meter in melody.meters if stop is None or meter.tick < max(stop, 1)]
        self.starts: list[int] = to_steps(np.array([meter.tick for meter in self.meters]), resolution).tolist()

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action not in ("meter", *_WAITS) or (self.stop is not None and player.time >= self.stop):
            return True
        index = bisect_right(self.starts, player.time) - 1
        wanted, start, now = self.meters[index].signature, self.starts[index], player.meters[-1]
        if action == "meter":
            # A bar that is cut short restates its own meter before the next is given.
            return player.time == start and (value == wanted or (start > 0 and value == (now.beats, now.unit)))
        if (now.beats, now.unit) != wanted or (start - now.time) % player.bar_steps:
            return False
        return index + 1 == len(self.starts) or bool(player.time + value <= self.starts[index + 1])

    def is_near(self, player: Player) -> bool:
        return len(self.starts) > 1 and player.time <= self.starts[-1]
