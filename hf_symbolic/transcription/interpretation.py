"""The one step from a `Performance` to a `Melody`."""

from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ..analysis.bars import Bars
from ..analysis.beats import pulse_ticks
from ..analysis.harmony import Notes, find_harmony
from ..chord import chord_changes
from ..errors import ReadError
from ..melody import Melody
from .meter.grid import Grid, find_grid
from .page import page_of
from .played import Performance, PlayedTrack, possible_tempo
from .rhythm import written_line
from .tracks.melody_track import choose_melody_track
from .tracks.top_line import top_line


class Interpretation(NamedTuple):
    """A melody, and what was done to its timing, in words. Without a steady beat, its rhythm cannot be trusted."""

    melody: Melody
    remarks: tuple[str, ...] = ()
    has_steady_beat: bool = True


def interpret(
    performance: Performance, wanted: str | int | None = None, as_played: bool = False, find_chords: bool = False
) -> Interpretation:
    """`wanted` names the melody's track, or numbers it from 1. `as_played` leaves all timing as it is."""
    if not performance.tracks:
        raise ReadError("no pitched notes")
    index, label = choose_melody_track(performance, wanted)
    track = performance.tracks[index]
    tempo = _main_tempo(performance, int(track.onsets[0]), int(track.ends.max()))
    remarks: list[str]
    grid = Grid(performance.meters)
    if as_played or performance.is_written:
        line, meters, remarks, has_steady_beat = top_line(track), performance.meters, [], True
    else:
        grid = find_grid(performance, track)
        track = grid.retimed(track)
        if grid.beats is not None:  # the file's tempo counts other beats than these
            tempo = None
        if grid.has_steady_beat:
            line, remarks = written_line(track, grid.meters, performance.clock)
        else:
            line, remarks = top_line(track), []
        meters, remarks, has_steady_beat = grid.meters, [*grid.remarks, *remarks], grid.has_steady_beat
    if not len(line.pitches):
        raise ReadError("no pitched notes")
    melody = Melody(
        *line, meters, performance.key, performance.title, label, performance.kind, tempo, performance.chords
    )
    if page := page_of(performance, performance.tracks[index], grid, melody):
        melody = replace(melody, page=page)
    if find_chords and not melody.chords:
        melody = _with_found_chords(melody, [grid.retimed(each) for each in performance.tracks])
    return Interpretation(melody, tuple(remarks), has_steady_beat)


def _with_found_chords(melody: Melody, tracks: list[PlayedTrack]) -> Melody:
    """Chords start in the bar of the first note, since an introduction is no part of the melody."""
    notes = Notes(*(np.concatenate([getattr(track, name) for track in tracks]) for name in Notes._fields))
    bars = [
        range(start, end, pulse_ticks(meter.signature))
        for (start, end), meter in zip(pairwise(melody.bar_lines.tolist()), Bars(melody).meters, strict=True)
        if end > melody.onsets[0]
    ]
    found = find_harmony(notes, bars, int(melody.bar_lines[-1]), melody.key)
    return replace(melody, chords=chord_changes(chain.from_iterable(found)))


def _main_tempo(performance: Performance, start: int, stop: int) -> float | None:
    """The median tempo between two ticks, so that neither a slow opening nor a closing ritardando decides it."""
    if len(performance.tempos) < 2 or performance.is_written:  # a written file's changes go on its page
        return next((possible_tempo(speed) for tick, speed in performance.tempos if tick < stop), None)
    ticks, speeds = np.array(performance.tempos).T
    if ticks[0] >= stop:
        return None
    order = np.argsort(speeds)
    lengths = np.diff(np.clip(np.append(ticks, stop), start, stop))[order].cumsum()
    return possible_tempo(speeds[order][np.searchsorted(lengths, lengths[-1] / 2)])
