"""Chord symbols for a score that has none, found from the notes of all its parts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from ...analysis.beats import pulse_ticks
from ...analysis.harmony import Notes, find_harmony
from ...errors import ReadError
from ...key import Key
from ...melody import HIGHEST_PITCH, MAX_QUARTERS, QUARTER, Meter
from .bars import ScoreBar

TimedNote = tuple[float, float, int]  # its onset and end in ticks from the start of the page, and its pitch


def timed_notes(bars: Iterable[ScoreBar]) -> Iterator[TimedNote]:
    """Every note of a voice's written bars, those under the top of a chord too."""
    time = 0.0
    for note in (note for bar in bars for note in bar.notes):
        if note.pitch is not None:
            yield from ((time, time + note.ticks, pitch) for pitch in (note.pitch, *note.lower_pitches))
        time += note.ticks


def add_found_chords(bars: Sequence[ScoreBar], notes: Iterable[TimedNote], key: Key | None) -> None:
    """Give written bars the chords of the notes. Each bar states its own, since a repeat or jump may lead to it."""
    lines = [round(line) for line in accumulate((bar.ticks for bar in bars), initial=0.0)]
    if lines[-1] > MAX_QUARTERS * QUARTER:
        raise ReadError(f"longer than the limit of {MAX_QUARTERS:,} quarter notes")
    beats: list[Sequence[int]] = []
    for bar, (start, end) in zip(bars, pairwise(lines), strict=True):
        beat = pulse_ticks((bar.meter or Meter()).signature)
        # A pickup's beats are counted back from its bar line.
        beats.append(range(start, end, beat) if start else sorted({0, *range(end - beat, 0, -beat)}))
    within = [note for note in notes if note[1] <= 2 * lines[-1] and 0 <= note[2] <= HIGHEST_PITCH]
    columns = np.rint(within).astype(np.int64).reshape(-1, 3).T
    for bar, start, chords in zip(bars, lines, find_harmony(Notes(*columns), beats, lines[-1], key), strict=False):
        bar.chords = tuple(chord.at(chord.tick - start) for chord in chords)
