"""Choosing the melody among the tracks of a performance."""

from .played import Performance
from .top_line import top_line
from .track_names import choose_track

# The rule that picks a melody among tracks whose names do not tell.
_BUSY_FACTOR = 3  # a busy track sounds for at least a third as long as the busiest
_SINGLE_LINE_SHARE = 0.9  # of its notes, a single line keeps this many as its top line
_LOWEST_MELODY_PITCH = 55  # the G below middle C; a line whose mean is lower is a bass


def choose_melody_track(performance: Performance, wanted: str | int | None) -> tuple[int, str]:
    """The index of the melody among the pitched tracks, and a label that says which it is and why."""
    tracks = performance.tracks

    def highest_busy_line() -> int:
        """Prefer a busy track, then a single line that is no bass, then the highest."""
        lines = [top_line(track) for track in tracks]
        busiest = max(int((ends - onsets).sum()) for onsets, ends, _ in lines)

        def rank(index: int) -> tuple[bool, bool, float]:
            onsets, ends, pitches = lines[index]
            height = float(pitches.mean()) if len(pitches) else 0.0
            is_busy = _BUSY_FACTOR * (ends - onsets).sum() >= busiest
            is_single_line = len(pitches) >= _SINGLE_LINE_SHARE * len(tracks[index].pitches)
            return is_busy, is_single_line and height >= _LOWEST_MELODY_PITCH, height

        return max(range(len(tracks)), key=rank)

    return choose_track([track.name for track in tracks], wanted, highest_busy_line)
