"""A plain accompaniment from a melody's chord symbols: a bass, and a close chord on every beat."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

import numpy as np

from ...analysis.bars import Bars
from ...analysis.beats import beat_lines
from ...chord import Chord
from ...key import FIFTH, OCTAVE
from ...melody import QUARTER, Melody

MOST_VOICES = 4  # above the bass
# The chord lies in the octave under the melody, or under the nearer of these pitches.
_LOWEST_CEILING, _HIGHEST_CEILING = 53, 68
_HIGHEST_BASS = 50
_SHORTEST_STROKE = QUARTER // 2


def accompany(melody: Melody) -> list[tuple[int, int, int]]:
    """The onset, end and pitch of each note, in ticks and in order. Nothing sounds under "N.C.".

    >>> tune = Melody.from_dict({"meter": "2/4", "notes": [[0, 2, 72]], "chords": [[0, "C"]]})
    >>> [(onset // QUARTER, end // QUARTER, pitch) for onset, end, pitch in accompany(tune)]
    [(0, 1, 60), (0, 1, 64), (0, 1, 67), (0, 2, 48), (1, 2, 60), (1, 2, 64), (1, 2, 67)]
    """
    if not melody.chords:
        return []
    beats, strong_beats = _beats(melody)
    last = melody.chords[-1].tick
    end = melody.end if melody.end > last else beats[bisect_right(beats, last)]
    notes = []
    for chord, stop in zip(melody.chords, [*(chord.tick for chord in melody.chords[1:]), end], strict=True):
        if chord.root_class is None or chord.bass_class is None:
            continue
        ceiling = _ceiling(melody, chord.tick, stop)
        pitches = [_below(ceiling, chord.root_class + interval) for interval in _voices(chord)]
        bass = _below(min(*pitches, _HIGHEST_BASS + 1), chord.bass_class)
        notes += [(*stroke, bass) for stroke in _strokes(strong_beats, chord.tick, stop)]
        notes += [(*stroke, pitch) for stroke in _strokes(beats, chord.tick, stop) for pitch in pitches]
    return sorted(notes)


def _beats(melody: Melody) -> tuple[list[int], list[int]]:
    """Every beat and then the end of the last bar; and the first beat of each bar, with the third of four."""
    beats, strong_beats = [], []
    for (start, stop), meter in zip(pairwise(melody.bar_lines.tolist()), Bars(melody).meters, strict=True):
        lines = beat_lines(meter.signature)[:-1]
        is_too_quick = len(lines) * _SHORTEST_STROKE > meter.bar_ticks
        beats += [start + line for line in (lines[:1] if is_too_quick else lines) if start + line < stop]
        strong_beats += [start + line for line in (lines[::2] if len(lines) == 4 else lines[:1]) if start + line < stop]
    return [*beats, int(melody.bar_lines[-1])], strong_beats


def _strokes(beats: list[int], start: int, stop: int) -> list[tuple[int, int]]:
    """A chord is struck where it starts, and again on each beat that is not just after."""
    again = beats[bisect_left(beats, start + _SHORTEST_STROKE) : bisect_left(beats, stop)]
    return list(pairwise([start, *again, stop]))


def _ceiling(melody: Melody, start: int, stop: int) -> int:
    above = melody.pitches[np.searchsorted(melody.ends, start, "right") : np.searchsorted(melody.onsets, stop)]
    return max(int(above.min(initial=_HIGHEST_CEILING)), _LOWEST_CEILING)


def _voices(chord: Chord) -> list[int]:
    """Intervals from the root. A large chord loses its fifth, then its root, then its inner extensions."""
    intervals = list({interval % OCTAVE: interval for interval in chord.intervals}.values())
    for spare in (FIFTH, 0):
        if len(intervals) > MOST_VOICES and spare in intervals:
            intervals.remove(spare)
    return intervals if len(intervals) <= MOST_VOICES else [*intervals[: MOST_VOICES - 1], intervals[-1]]


def _below(ceiling: int, pitch_class: int) -> int:
    """The highest pitch of a class that is under the ceiling."""
    return ceiling - 1 - (ceiling - 1 - pitch_class) % OCTAVE
