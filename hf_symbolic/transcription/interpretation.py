"""The one step from a `Performance` to a `Melody`."""

from typing import NamedTuple

from ..errors import ReadError
from ..melody import Melody
from .grid import find_grid
from .played import Performance, possible_tempo
from .rhythm import written_line
from .tracks.melody_track import choose_melody_track
from .tracks.top_line import top_line


class Interpretation(NamedTuple):
    """A melody, and what was done to its timing, in words. Without a steady beat, its rhythm cannot be trusted."""

    melody: Melody
    remarks: tuple[str, ...] = ()
    has_steady_beat: bool = True


def interpret(performance: Performance, wanted: str | int | None = None, as_played: bool = False) -> Interpretation:
    """`wanted` names the melody's track, or numbers it from 1. `as_played` leaves all timing as it is."""
    if not performance.tracks:
        raise ReadError("no pitched notes")
    index, label = choose_melody_track(performance, wanted)
    track = performance.tracks[index]
    tempo = _tempo_at(int(track.onsets[0]), performance)
    remarks: list[str]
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
    melody = Melody(*line, meters, performance.key, performance.title, label, performance.kind, tempo)
    return Interpretation(melody, tuple(remarks), has_steady_beat)


def _tempo_at(tick: int, performance: Performance) -> float | None:
    earlier = [tempo.quarters_a_minute for tempo in performance.tempos if tempo.tick <= tick]
    return possible_tempo(earlier[-1]) if earlier else None
