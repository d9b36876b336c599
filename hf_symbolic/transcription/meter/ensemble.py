"""All the notes of a performance together, as evidence of its beats and bar lines."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ...melody import QUARTER, Floats, Ints
from ..played import Performance

_KICKS = (35, 36)
_SNARES = (37, 40)  # from the side stick to the electric snare, with the hand clap
_HIGHEST_BASS_PITCH = 52  # the E below middle C
_LONGEST_ACCENT = 2 * QUARTER
_BASS_FACTOR = 3.0
_DRUM_ACCENT = 2.0


class Ensemble(NamedTuple):
    """The pitched notes, in no order, and the times of other events."""

    onsets: Ints
    ends: Ints
    pitches: Ints
    melody_onsets: Ints
    kicks: Ints
    snares: Ints
    pedal_presses: Ints

    @classmethod
    def of(cls, performance: Performance, melody_onsets: Ints) -> "Ensemble":
        tracks = performance.tracks
        hits = _joined(track.onsets for track in performance.drums)
        drums = _joined(track.pitches for track in performance.drums)
        return cls(
            onsets=_joined(track.onsets for track in tracks),
            ends=_joined(track.ends for track in tracks),
            pitches=_joined(track.pitches for track in tracks),
            melody_onsets=melody_onsets,
            kicks=hits[(drums >= _KICKS[0]) & (drums <= _KICKS[1])],
            snares=hits[(drums >= _SNARES[0]) & (drums <= _SNARES[1])],
            pedal_presses=_joined(track.pedal_presses for track in tracks),
        )

    def retimed(self, retime: Callable[[Ints], Ints]) -> "Ensemble":
        return Ensemble(
            retime(self.onsets),
            retime(self.ends),
            self.pitches,
            retime(self.melody_onsets),
            retime(self.kicks),
            retime(self.snares),
            retime(self.pedal_presses),
        )

    def accents(self) -> tuple[Ints, Floats]:
        """When each note or drum is struck, and how strongly it suggests a beat: long notes and bass notes most."""
        weights = np.clip(self.ends - self.onsets, QUARTER // 8, _LONGEST_ACCENT) / QUARTER
        weights[self.pitches <= _HIGHEST_BASS_PITCH] *= _BASS_FACTOR
        drums = np.full(len(self.kicks) + len(self.snares), _DRUM_ACCENT)
        return np.concatenate([self.onsets, self.kicks, self.snares]), np.concatenate([weights, drums])


def _joined(arrays: Iterable[Ints]) -> Ints:
    return np.concatenate([np.zeros(0, dtype=np.int64), *arrays])
