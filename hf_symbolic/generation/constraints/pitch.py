"""Constraints on pitches, and on the notes that parts and melodies end on."""

from collections.abc import Callable, Collection, Container, Sequence
from operator import itemgetter

from ...analysis.keys import find_key
from ...encodings.controls import KEY
from ...encodings.player import CADENCE, END, PLAN_DONE, Event, Player
from ...key import OCTAVE
from ...melody import REST
from .base import Constraint

Endings = Callable[[Player], Container[int]]
# A plan that has no more bars left than this is in its last parts.
_CLOSING_BARS = 16
_PITCH = itemgetter(1)


class Pitches(Constraint):
    """Only these pitches, but for the notes that start in one of the `exempt` ranges of steps."""

    def __init__(self, pitches: Collection[int], exempt: Sequence[range] = ()) -> None:
        self.pitches, self.exempt = frozenset(pitches), exempt
        self.classes = {pitch % OCTAVE for pitch in pitches}

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action == "note":
            return value in self.pitches or any(player.time in steps for steps in self.exempt)
        return action != "control" or value[0] != "goal" or value[1] in self.classes


class MaxSpan(Constraint):
    """No two notes are more than so many semitones apart."""

    def __init__(self, semitones: int) -> None:
        self.semitones = semitones

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action != "note":
            return True
        pitches = set(map(_PITCH, player.changes)) - {REST}
        return value in pitches or all(abs(value - pitch) <= self.semitones for pitch in pitches)


class InPlannedScale(Constraint):
    """Only the notes of whatever key the model plans."""

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action != "note":
            return True
        key = player.control(KEY.name)
        return (value - key.tonic_class) % OCTAVE in key.scale


class EndOn(Constraint):
    """The last note has this pitch class. `endings` gives the times after which it can no longer be changed."""

    def __init__(self, pitch_class: int, endings: Endings | None = None) -> None:
        self.pitch_class, self.endings = pitch_class, endings

    def allows(self, player: Player, event: Event) -> bool:
        action, value = event
        if action == "control" and value[0] == "goal":
            bars_left = player.latest_control("bars left")
            return value[1] == self.pitch_class or bars_left is None or bars_left > _CLOSING_BARS
        if not is_ending(player, event, self.endings):
            return True
        return player.last_pitch is not None and player.last_pitch % OCTAVE == self.pitch_class


class EndOnOwnTonic(Constraint):
    """The last note is the tonic of the key that the notes so far suggest."""

    def __init__(self, endings: Endings) -> None:
        self.endings = endings

    def allows(self, player: Player, event: Event) -> bool:
        if not is_ending(player, event, self.endings) or player.last_pitch is None:
            return True
        return player.last_pitch % OCTAVE == find_key(player.melody(), has_ended=False).tonic_class


class ReachGoals(Constraint):
    """After the step `start`, each part ends on the note that the model's own plan gave it as a goal."""

    judges_notes = False

    def __init__(self, start: int = 0) -> None:
        self.start = start

    def allows(self, player: Player, event: Event) -> bool:
        if event != CADENCE or player.time <= self.start or player.last_pitch is None:
            return True
        return bool(player.last_pitch % OCTAVE == player.latest_control("goal"))


def is_ending(player: Player, event: Event, endings: Endings | None) -> bool:
    action, value = event
    if action == "wait":
        return endings is not None and player.time + value in endings(player)
    return event in (END, PLAN_DONE)
