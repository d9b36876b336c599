"""How much each beat sounds like the first of a bar."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...key import OCTAVE
from ...melody import HIGHEST_PITCH, Floats, Ints
from .ensemble import Ensemble

# What each cue adds to the log odds that a beat is the first of its bar, and that it is the middle one, against its
# being a weak beat. `scripts/checks/beats.py --fit` prints this table.
CUE_WEIGHTS = {
    "the harmony changes": (0.43, 0.17),
    "the harmony changed two beats before": (0.00, 0.70),
    "the harmony changes two beats after": (0.10, 0.66),
    "the harmony changes, over two beats": (0.03, -0.33),
    "the chord changes": (0.02, -0.19),
    "the chord changes two beats after": (-0.27, 0.06),
    "the bass is lower than a beat before": (0.46, 0.37),
    "the bass is lower than a beat after": (0.38, 0.44),
    "the bass is lower than two beats away": (-0.34, -0.51),
    "long notes start": (0.40, 0.11),
    "notes are held across": (-0.29, -0.07),
    "the melody was busier just before": (-0.03, 0.05),
    "the pedal is pressed": (0.29, 0.27),
    "kick drum": (1.18, 0.95),
    "snare drum": (-1.16, -1.18),
}
_WEIGHTS = np.array(list(CUE_WEIGHTS.values()))
_TRIADS = np.array(
    [np.isin((np.arange(OCTAVE) - root) % OCTAVE, (0, third, 7)) for third in (4, 3) for root in range(OCTAVE)], float
)
_ON_THE_BEAT = 1 / 8  # beats either side
_LONGEST_NOTE = 4  # beats; a longer note counts as this long
_CHORD_NOTE_LENGTHS = (0.2, 2)  # beats; the least and the most that a note counts towards a chord
_LARGEST_CUE = 3  # standard deviations


def downbeat_odds(ensemble: Ensemble, beat: int) -> Floats:
    """(beats, 2): the log odds of a first beat and of a middle one, for beats that are `beat` ticks apart from 0."""
    return np.asarray(cues(ensemble, beat) @ _WEIGHTS)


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
    melody_notes = np.minimum(total(locate(ensemble.melody_onsets)[0]), 4)
    change, slow_change = _harmony_changes(np.sqrt(sounding), spans=(1, 2))
    durations = np.bincount(starts * OCTAVE + classes, np.clip(lengths, *_CHORD_NOTE_LENGTHS), size).reshape(-1, OCTAVE)
    chords = _chords((durations[:-1] + durations[1:]).astype(float), np.minimum(bass, _delayed(bass, -1)))

    def depth(distance: int) -> Floats:
        """By how many semitones, up to an octave, the bass is lower than `distance` beats earlier."""
        return np.asarray(np.clip(_delayed(bass, distance) - bass, -OCTAVE, OCTAVE), dtype=float)

    columns = np.array(
        [
            change,
            _delayed(change, 2),
            _delayed(change, -2),
            slow_change,
            chords != _delayed(chords, 2),
            chords != _delayed(chords, -2),
            depth(1),
            depth(-1),
            depth(2) + depth(-2),
            np.sqrt(total(starts, lengths * on_beat)),
            np.sqrt((sounding - struck).sum(axis=1)),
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


def _chords(durations: Floats, bass: Ints) -> Ints:
    """For each row of pitch classes' durations, the index of the triad that covers most. The bass counts extra."""
    coverage = durations @ _TRIADS.T + _TRIADS.T[bass % OCTAVE]
    return np.asarray(coverage.argmax(axis=1), dtype=np.int64)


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
