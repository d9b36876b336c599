"""The constraints that only edits need. Times are in steps of the tokenizer's grid."""

from collections.abc import Collection, Iterable, Mapping

from ...encodings.player import Change, Event, Player
from ...key import OCTAVE
from ...melody import REST
from ..constraints.base import Constraint


class ChordTonesAt(Constraint):
    """A note that starts at one of these times has one of that time's pitch classes, moved by some semitones."""

    def __init__(self, tones: Mapping[int, Collection[int]], semitones: int) -> None:
        self.tones, self.semitones = tones, semitones

    def allows(self, player: Player, event: Event) -> bool:
        action, pitch = event
        tones = self.tones.get(player.time)
        return action != "note" or tones is None or (pitch - self.semitones) % OCTAVE in tones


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
