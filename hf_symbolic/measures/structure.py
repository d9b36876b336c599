"""Structure and rhythm: what listeners hear and the distance features miss. Each is 0 for too short a melody."""

from collections.abc import Sequence

import numpy as np

from ..errors import check_whole_number
from ..melody import QUARTER, Floats, Melody

_PITCHES = 128


def repetition(melody: Melody, run: int = 4) -> float:
    """The share of runs of `run` pitches that have already occurred in the melody.

    >>> tune = Melody.from_dict({"notes": [[time, 1, pitch] for time, pitch in enumerate([60, 62, 64, 60, 62])]})
    >>> repetition(tune, run=2), repetition(tune, run=4)
    (0.25, 0.0)
    """
    check_whole_number("run", run, 1)
    if len(melody) < run:
        return 0.0
    pitches = melody.pitches.astype(np.uint8).tobytes()
    runs = [pitches[start : start + run] for start in range(len(pitches) - run + 1)]
    return 1 - len(set(runs)) / len(runs)


def bar_similarity(melody: Melody, resolution: int = 24, max_bars: int = 256) -> float:
    """The mean, over bars, of the best Jaccard similarity to an earlier bar, as sets of (position, pitch).

    Positions are rounded to `resolution` steps a quarter. Only the first `max_bars` bars with an onset count.

    >>> bar_similarity(Melody.from_dict({"notes": [[0, 2, 60], [2, 2, 62], [4, 4, 60]]}))
    0.5
    """
    bars = np.searchsorted(melody.bar_lines, melody.onsets, "right") - 1
    positions = ((melody.onsets - melody.bar_lines[bars]) * resolution / QUARTER).round()
    notes = _PITCHES * positions + melody.pitches  # one number for each pair
    rows = np.cumsum(np.diff(bars, prepend=bars[:1]) > 0)  # each note's bar, not counting the empty ones
    rows, notes = rows[rows < max_bars], notes[rows < max_bars]
    if not rows.any():
        return 0.0
    distinct, columns = np.unique(notes, return_inverse=True)
    has = np.zeros((rows[-1] + 1, len(distinct)), dtype=np.float32)
    has[rows, columns] = 1
    shared, sizes = has @ has.T, has.sum(axis=1)
    jaccard = shared / (sizes + sizes[:, None] - shared)  # (bars, bars)
    best_earlier = np.tril(jaccard, -1).max(axis=1)
    return float(best_earlier[1:].mean())


def syncopation(melody: Melody, resolution: int = 24) -> float:
    """The share of notes that start off the beat and are held across the next one.

    The beat is a dotted note in compound meters, and otherwise a quarter. A time that is less than
    a step from a beat, at `resolution` steps a quarter, is on it.

    >>> syncopation(Melody.from_dict({"notes": [[0, 0.5, 60], [0.5, 1, 62]]}))
    0.5
    """
    if not len(melody):
        return 0.0
    in_force = np.searchsorted([meter.tick for meter in melody.meters], melody.onsets, "right") - 1
    beats = np.array([3 * m.bar_ticks // m.beats if m.is_compound else QUARTER for m in melody.meters])[in_force]
    bar_starts = melody.bar_lines[np.searchsorted(melody.bar_lines, melody.onsets, "right") - 1]
    past_beat = (melody.onsets - bar_starts) % beats
    slack = QUARTER // resolution
    off_beat = (past_beat >= slack) & (past_beat <= beats - slack)
    held_across = past_beat + melody.durations >= beats + slack
    return float((off_beat & held_across).mean())


def structure_features(melodies: Sequence[Melody]) -> dict[str, Floats]:
    measures = repetition, bar_similarity, syncopation
    return {measure.__name__: np.array([measure(melody) for melody in melodies]) for measure in measures}
