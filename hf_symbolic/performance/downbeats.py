"""How much each beat sounds like the first of a bar."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..key import OCTAVE
from ..melody import HIGHEST_PITCH, Floats, Ints
from .ensemble import Ensemble

# What each cue adds to the log odds that a beat is the first of its bar, and that it is the middle one, against its
# being a weak beat. `scripts/check_beats.py --fit` prints this table.
CUE_WEIGHTS = {
    "harmony changes, over 1 beat": (0.43, 0.26),
    "harmony changes, over 2 beats": (0.11, -0.38),
    "harmony changes, over 4 beats": (-0.08, -0.00),
    "the bass note changes": (0.09, 0.17),
    "the bass is lower than a beat before": (0.44, 0.45),
    "the bass is lower than a beat after": (0.36, 0.58),
    "the bass is lower than two beats away": (-0.35, -0.81),
    "long notes start": (0.50, 0.17),
    "notes are held across": (-0.25, -0.01),
    "the melody comes to rest": (-0.02, 0.03),
    "the melody was busy just before": (-0.01, 0.05),
    "the pedal is pressed": (0.30, 0.35),
    "kick drum": (1.23, 1.13),
    "snare drum": (-1.19, -1.24),
}
_WEIGHTS = np.array(list(CUE_WEIGHTS.values()))
_ON_THE_BEAT = 1 / 8  # beats either side
_LONGEST_NOTE = 4  # beats; a longer note counts as this long
_LARGEST_CUE = 3  # standard deviations


def downbeat_odds(ensemble: Ensemble, beat: int) -> Floats:
    """(beats, 2): the log odds of a first beat and of a middle one, for beats that are `beat` ticks apart from 0."""
    return cues(ensemble, beat) @ _WEIGHTS


def cues(ensemble: Ensemble, beat: int) -> Floats:
    """(beats, cues) in the order of `CUE_WEIGHTS`, each in standard deviations from its mean over the piece."""
    early = int(_ON_THE_BEAT * beat)
    count = int(ensemble.onsets.max() + early) // beat + 1

    def locate(times: Ints) -> tuple[Ints, Floats]:
        """The beat in which each time falls, and 1 if it is at the start of that beat or else 0."""
        index = (times + early) // beat
        return np.minimum(index, count), (times - index * beat <= early).astype(float)

    def total(index: Ints, weights: Floats | None = None) -> Floats:
        return np.bincount(index, weights, minlength=count)[:count].astype(float)

    starts, on_beat = locate(ensemble.onsets)
    lengths = np.minimum((ensemble.ends - ensemble.onsets) / beat, _LONGEST_NOTE)
    stops = np.clip((ensemble.ends - 2 * early) // beat + 1, starts + 1, count)
    classes = ensemble.pitches % OCTAVE
    size = (count + 1) * OCTAVE
    struck = np.bincount(starts * OCTAVE + classes, minlength=size).reshape(-1, OCTAVE)[:count]
    released = np.bincount(stops * OCTAVE + classes, minlength=size).reshape(-1, OCTAVE)[:count]
    sounding = np.cumsum(struck - released, axis=0)  # (beats, pitch classes)

    bass = np.full(count, HIGHEST_PITCH)
    np.minimum.at(bass, starts, ensemble.pitches)
    melody_starts, melody_on_beat = locate(ensemble.melody_onsets)
    melody_gaps = np.minimum(np.diff(ensemble.melody_onsets, append=ensemble.melody_onsets[-1]) / beat, 2)
    melody_notes = np.minimum(total(melody_starts), 4)

    def depth(distance: int) -> Floats:
        """By how many semitones, up to an octave, the bass is lower than `distance` beats earlier."""
        return np.clip(_delayed(bass, distance) - bass, -OCTAVE, OCTAVE).astype(float)

    is_low = (depth(1) > 0) | (depth(-1) > 0)
    columns = np.array(
        [
            *_harmony_changes(np.sqrt(sounding), spans=(1, 2, 4)),
            is_low & ((bass - _delayed(bass, 1)) % OCTAVE > 0) & ((bass - _delayed(bass, 2)) % OCTAVE > 0),
            depth(1),
            depth(-1),
            depth(2) + depth(-2),
            np.sqrt(total(starts, lengths * on_beat)),
            np.sqrt((sounding - struck).sum(axis=1)),
            total(melody_starts, melody_gaps * melody_on_beat),
            _delayed(melody_notes, 1) - melody_notes,
            total(locate(ensemble.pedal_presses + early)[0]) > 0,
            total(*locate(ensemble.kicks)) > 0,
            total(*locate(ensemble.snares)) > 0,
        ],
        dtype=float,
    )
    columns -= columns.mean(axis=1, keepdims=True)
    deviations = np.sqrt((columns**2).mean(axis=1, keepdims=True)) + 1e-9
    standard: Floats = np.clip(columns / deviations, -_LARGEST_CUE, _LARGEST_CUE)
    return standard.T


def _harmony_changes(sounding: Floats, spans: tuple[int, ...]) -> list[Floats]:
    """For each span, the cosine distance between the pitch classes of that many beats before and after each beat."""
    margin, count = max(spans), len(sounding)
    sums = np.cumsum(np.concatenate([np.zeros((margin + 1, OCTAVE)), sounding, np.zeros((margin, OCTAVE))]), axis=0)
    changes = []
    for span in spans:
        windows = sums[margin : margin + count + span] - sums[margin - span : margin + count]
        norms = np.sqrt(np.einsum("ij,ij->i", windows, windows))
        likeness = np.einsum("ij,ij->i", windows[:count], windows[span:])
        scale = norms[:count] * norms[span:]
        changes.append(np.sqrt(np.abs(scale - likeness) / (scale + 1e-9)))
    return changes


def _delayed(values: NDArray[Any], distance: int) -> NDArray[Any]:
    """Each place holds the value from `distance` places earlier, or else the nearest there is."""
    return values.take(np.arange(len(values)) - distance, mode="clip")
