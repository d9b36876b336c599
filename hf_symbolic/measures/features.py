"""Per-melody features: the entropies of Li et al., the twelve features of Yang and Lerch, and three of structure.

Whatever a melody is too short to have (a bar, a step between notes, any note at all) counts as zero.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..analysis.bars import Bars
from ..errors import check_whole_number
from ..melody import QUARTER, Floats, Ints, Melody

LENGTH_CLASSES = np.rint(QUARTER * np.array([4, 2, 1, 1 / 2, 1 / 4, 3, 3 / 2, 3 / 4, 3 / 8, 4 / 3, 2 / 3, 1 / 3]))
_SECONDS_PER_TICK = 0.5 / QUARTER  # at 120 quarters a minute
_PITCHES = 128

_CLASSES = 12  # of pitch, and of length


class _Notes(NamedTuple):
    """Every note of a set of `size` melodies, end to end."""

    size: int
    owner: Ints
    onsets: Ints
    ends: Ints
    pitches: Ints

    @classmethod
    def of(cls, melodies: Sequence[Melody]) -> Self:
        owner = np.repeat(np.arange(len(melodies)), [len(melody) for melody in melodies])
        columns = zip(*((melody.onsets, melody.ends, melody.pitches) for melody in melodies), strict=True)
        return cls(len(melodies), owner, *map(np.concatenate, columns))

    @property
    def has_next(self) -> NDArray[np.bool_]:
        return np.asarray(np.diff(self.owner, append=-1) == 0)

    def where(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(self.size, *(column[kept] for column in self[1:]))

    def tally(self, columns: ArrayLike, width: int, weights: ArrayLike | None = None) -> Floats:
        """A table of (melodies, width), to which each note adds its weight in its column."""
        table = np.bincount(self.owner * width + np.asarray(columns), weights, self.size * width)
        return table.reshape(self.size, width).astype(float)

    def transitions(self, classes: Ints) -> Floats:
        return self.tally(_CLASSES * classes + np.roll(classes, -1), _CLASSES**2, self.has_next)

    def mean_step(self, values: Ints) -> Floats:
        steps = np.where(self.has_next, np.abs(np.roll(values, -1) - values), 0)
        total = self.tally(0, 1, steps)
        return total / np.maximum(self.tally(0, 1, self.has_next), 1)


def _shares(table: Floats) -> Floats:
    return np.asarray(table / np.maximum(table.sum(axis=-1, keepdims=True), 1))


def entropies(melodies: Sequence[Melody]) -> dict[str, Floats]:
    """Shannon entropy in bits, with one count for each note.

    >>> octave = Melody.from_dict({"notes": [[0, 1, 60], [1, 1, 72]]})
    >>> entropies([octave])
    {'pitch_entropy': array([1.]), 'pitch_class_entropy': array([0.])}
    """
    notes = _Notes.of(melodies)

    def entropy(counts: Floats) -> Floats:
        shares = _shares(counts)
        return np.asarray((shares * np.log2(1 / np.where(shares > 0, shares, 1))).sum(axis=1))

    return {
        "pitch_entropy": entropy(notes.tally(notes.pitches, _PITCHES)),
        "pitch_class_entropy": entropy(notes.tally(notes.pitches % 12, _CLASSES)),
    }


def yang_lerch_features(melodies: Sequence[Melody], bars: int) -> dict[str, Floats]:
    """Per-bar features cover the first `bars` bars, and the others the whole melody.

    >>> tune = Melody.from_dict({"notes": [[0, 2, 60], [2, 2, 67], [4, 4, 64]]})
    >>> features = yang_lerch_features([tune], bars=2)
    >>> features["pitch_range"], features["note_count_per_bar"]
    (array([[7.]]), array([[2., 1.]]))
    """
    notes = _Notes.of(melodies)
    classes, durations = notes.pitches % 12, notes.ends - notes.onsets
    distinct, which = np.unique(durations, return_inverse=True)
    lengths = np.abs(distinct[:, None] - LENGTH_CLASSES).argmin(axis=1)[which]
    used = notes.tally(notes.pitches, _PITCHES) > 0
    lowest = used.argmax(axis=1)
    highest = _PITCHES - 1 - used[:, ::-1].argmax(axis=1)
    pitch_range = np.where(used.any(axis=1), highest - lowest, 0)

    bar_lines = np.array([melody.bar_lines.take(np.arange(bars + 1), mode="clip") for melody in melodies])
    pitch_counts, note_counts, class_times = [], [], []
    early = notes.where(notes.onsets < bar_lines[notes.owner, -1])
    onsets, ends, pitches = early.onsets, early.ends, early.pitches
    for bar in range(bars):
        start, stop = bar_lines[early.owner, bar], bar_lines[early.owner, bar + 1]
        struck = early.tally(pitches, _PITCHES, (onsets >= start) & (onsets < stop))
        pitch_counts.append(np.count_nonzero(struck, axis=1))
        note_counts.append(struck.sum(axis=1))
        sounding = np.maximum(np.minimum(ends, stop) - np.maximum(onsets, start), 0)
        class_times.append(_shares(early.tally(pitches % 12, _CLASSES, sounding)))

    return {
        "pitch_count": used.sum(axis=1, keepdims=True).astype(float),
        "pitch_count_per_bar": np.column_stack(pitch_counts).astype(float),
        "note_count": notes.tally(0, 1),
        "note_count_per_bar": np.column_stack(note_counts),
        "pitch_class_histogram": _shares(notes.tally(classes, _CLASSES, durations)),
        "pitch_class_histogram_per_bar": np.hstack(class_times),
        "pitch_class_transitions": notes.transitions(classes),
        "pitch_range": pitch_range[:, None].astype(float),
        "mean_pitch_shift": notes.mean_step(notes.pitches),
        "mean_onset_interval": notes.mean_step(notes.onsets) * _SECONDS_PER_TICK,
        "note_length_histogram": _shares(notes.tally(lengths, _CLASSES)),
        "note_length_transitions": notes.transitions(lengths),
    }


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

    A time that is less than a step from a beat, at `resolution` steps a quarter, is on it.

    >>> syncopation(Melody.from_dict({"notes": [[0, 0.5, 60], [0.5, 1, 62]]}))
    0.5
    """
    if not len(melody):
        return 0.0
    beats = np.append(Bars(melody).beats, melody.bar_lines[-1])
    following = np.searchsorted(beats, melody.onsets, "right")
    slack = QUARTER // resolution
    off_beat = (melody.onsets >= beats[following - 1] + slack) & (melody.onsets <= beats[following] - slack)
    return float((off_beat & (melody.ends >= beats[following] + slack)).mean())


def structure_features(melodies: Sequence[Melody]) -> dict[str, Floats]:
    measures = repetition, bar_similarity, syncopation
    return {measure.__name__: np.array([measure(melody) for melody in melodies]) for measure in measures}
