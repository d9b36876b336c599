"""Structure and rhythm: what listeners hear and the distance features miss. Each is 0 for too short a melody."""

from collections.abc import Sequence

import numpy as np

from ..melody import QUARTER, Floats, Melody

_GRAM = 4
_MAX_BARS = 256
_GRID = 24


def repetition(melody: Melody) -> float:
    """The share of four-pitch runs that have already occurred in the melody."""
    if len(melody) < _GRAM:
        return 0.0
    grams = np.convolve(melody.pitches, 128 ** np.arange(_GRAM), "valid")
    return 1 - len(set(grams.tolist())) / len(grams)


def bar_similarity(melody: Melody) -> float:
    """The mean, over bars, of the best Jaccard similarity to an earlier bar, as sets of (position, pitch)."""
    bars = np.searchsorted(melody.bar_lines, melody.onsets, "right") - 1
    notes = 128 * ((melody.onsets - melody.bar_lines[bars]) * _GRID / QUARTER).round() + melody.pitches
    rows = np.cumsum(np.diff(bars, prepend=bars[:1]) > 0)
    rows, notes = rows[rows < _MAX_BARS], notes[rows < _MAX_BARS]
    if not rows.any():
        return 0.0
    distinct, columns = np.unique(notes, return_inverse=True)
    has = np.zeros((rows[-1] + 1, len(distinct)), dtype=np.float32)
    has[rows, columns] = 1
    shared, sizes = has @ has.T, has.sum(axis=1)
    return float(np.tril(shared / (sizes + sizes[:, None] - shared), -1).max(axis=1)[1:].mean())


def syncopation(melody: Melody) -> float:
    """The share of notes that start off the beat and are held across the next one.

    The beat is a dotted note in compound meters, and otherwise a quarter.
    """
    if not len(melody):
        return 0.0
    in_force = np.searchsorted([meter.tick for meter in melody.meters], melody.onsets, "right") - 1
    beats = np.array([3 * m.bar_ticks // m.beats if m.is_compound else QUARTER for m in melody.meters])[in_force]
    bar_starts = melody.bar_lines[np.searchsorted(melody.bar_lines, melody.onsets, "right") - 1]
    past_beat = (melody.onsets - bar_starts) % beats
    slack = QUARTER // _GRID
    off_beat = (past_beat >= slack) & (past_beat <= beats - slack)
    return float((off_beat & (past_beat + melody.durations >= beats + slack)).mean())


def structure_features(melodies: Sequence[Melody]) -> dict[str, Floats]:
    measures = repetition, bar_similarity, syncopation
    return {measure.__name__: np.array([measure(melody) for melody in melodies]) for measure in measures}
