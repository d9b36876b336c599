"""The constraints that only edits need. Times are in steps of the tokenizer's grid."""

from collections.abc import Collection, Iterable, Mapping

from ...encodings.player import Change, Event, Player
from ...key import OCTAVE
from ...melody import REST
from ..constraints.base import Constraint


class PitchClassesAt(Constraint):
    """A note that starts at one of these times has one of that time's pitch classes."""

    def __init__(self, classes: Mapping[int, Collection[int]]) -> None:
        self.classes = classes

    def allows(self, player: Player, event: Event) -> bool:
        action, pitch = event
        return action != "note" or player.time not in self.classes or pitch % OCTAVE in self.classes[player.time]


class NotAsBefore(Constraint):
    """No bar gets the notes that it had, which are given as the time and pitch of each."""

    def __init__(self, bars: Iterable[list[Change]]) -> None:
        self._before_last = {notes[-1]: notes[:-1] for notes in bars if notes}

    def allows(self, player: Player, event: Event) -> bool:
        action, pitch = event
        if action != "note" or (old := self._before_last.get(Change(player.time, pitch))) is None:
            return True
        since = old[0].time if old else player.time
        return old != [note for note in player.changes if note.time >= since and note.pitch != REST]
