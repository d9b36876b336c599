"""Measures of a melody's chords."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ..key import OCTAVE
from ..melody import Floats, Ints, Melody
from .results import Harmony

Triad = tuple[int, str]  # the root's pitch class, and "major", "minor", "dim", "aug" or "sus"


def chord_tone_share(melody: Melody) -> float:
    """Of the time in which a note and a chord both sound, the share in which the note is one of the chord's.

    NaN if there is no such time.

    >>> chord_tone_share(Melody.from_dict({"notes": [[0, 3, 64], [3, 1, 62]], "chords": [[0, "C"], [2, "G"]]}))
    0.75
    """
    if not melody.chords:
        return math.nan
    edges = np.array([*(chord.tick for chord in melody.chords), melody.bar_lines[-1]])
    times = pitch_class_shares(melody, edges) * np.diff(edges)[:, None]  # (chords, 12)
    holds = np.zeros(times.shape, dtype=bool)
    for index, chord in enumerate(melody.chords):
        holds[index, list(chord.pitch_classes)] = True
    total = times[holds.any(axis=1)].sum()
    return float(times[holds].sum() / total) if total else math.nan


def chord_variety(melody: Melody) -> float:
    """The entropy, in bits, of the time spent on each root and triad. NaN if there are no chords.

    >>> chord_variety(Melody.from_dict({"notes": [[0, 4, 60]], "chords": [[0, "C"], [1, "C7"], [2, "Am"]]}))
    1.0
    """
    lengths = np.diff([*(chord.tick for chord in melody.chords), melody.bar_lines[-1]]).tolist()
    times: Counter[tuple[int | None, str | None]] = Counter()
    for chord, length in zip(melody.chords, lengths, strict=True):
        if chord.root is not None:
            times[chord.root_class, chord.triad] += length
    total = times.total()
    return sum(time / total * math.log2(total / time) for time in times.values()) if total else math.nan


def pitch_class_shares(melody: Melody, edges: Ints) -> Floats:
    """For each span between two `edges`, the share of its time on each pitch class. (spans, 12)"""
    ticks, _ = melody.spans(edges)
    notes = np.searchsorted(melody.ends, ticks[:-1], "right")
    spans = np.searchsorted(edges, ticks[:-1], "right") - 1
    counts = (melody.onsets[notes] <= ticks[:-1]) & (spans >= 0) & (spans < len(edges) - 1)
    times = np.zeros((len(edges) - 1, OCTAVE))
    np.add.at(times, (spans[counts], melody.pitches[notes[counts]] % OCTAVE), np.diff(ticks)[counts])
    return np.asarray(times / np.maximum(np.diff(edges), 1)[:, None])


def half_bar_edges(melody: Melody) -> Ints:
    """The start of each half of each bar, then the end of the last."""
    lines = melody.bar_lines
    return np.sort(np.concatenate([lines, (lines[:-1] + lines[1:]) // 2]))


def half_bar_triads(melody: Melody) -> list[Triad | None]:
    """The root and triad in the middle of each half-bar."""
    edges = half_bar_edges(melody)
    chords = map(melody.chord_at, ((edges[:-1] + edges[1:]) // 2).tolist())
    return [(c.root_class, c.triad) if c and c.root_class is not None and c.triad else None for c in chords]


def chord_agreement(chosen: Iterable[Melody], written: Iterable[Melody]) -> float:
    """Of the half-bars that have a written chord, the share whose chosen chord has the same root and triad.

    The two give the same tunes in the same order. NaN if no chord is written.

    >>> first, second = ({"notes": [[0, 4, 60]], "chords": [[0, "C"], [2, name]]} for name in ("G7", "Gm"))
    >>> chord_agreement([Melody.from_dict(first)], [Melody.from_dict(second)])
    0.5
    """
    agreed = [
        ours == theirs
        for tunes in zip(chosen, written, strict=True)
        for ours, theirs in zip(*map(half_bar_triads, tunes), strict=True)
        if theirs
    ]
    return sum(agreed) / len(agreed) if agreed else math.nan


def compare_harmony(generated: Sequence[Melody], reference: Sequence[Melody]) -> Harmony | None:
    ours, theirs = ([melody for melody in melodies if melody.chords] for melodies in (generated, reference))
    if not ours:
        return None
    written = {melody.without_chords(): melody for melody in theirs}
    harmonized = [melody for melody in ours if melody.without_chords() in written]
    originals = [written[melody.without_chords()] for melody in harmonized]
    return Harmony(
        chord_tone_share=_mean(map(chord_tone_share, ours)),
        reference_chord_tone_share=_mean(map(chord_tone_share, theirs)),
        variety=_mean(map(chord_variety, ours)),
        reference_variety=_mean(map(chord_variety, theirs)),
        agreement=_mean([chord_agreement(harmonized, originals)]),
        harmonized=len(harmonized),
    )


def _mean(values: Iterable[float]) -> float | None:
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else None
