"""Where the beats and the bar lines are."""

from dataclasses import dataclass, replace

from ..melody import Meter
from .played import Performance, PlayedTrack


@dataclass(frozen=True)
class Grid:
    meters: tuple[Meter, ...]
    shift: int = 0
    remarks: tuple[str, ...] = ()
    has_steady_beat: bool = True

    def retimed(self, track: PlayedTrack) -> PlayedTrack:
        """The track with its times counted on this grid, from its first bar line."""
        return replace(track, onsets=track.onsets + self.shift, ends=track.ends + self.shift)


def find_grid(performance: Performance, melody_track: PlayedTrack) -> Grid:
    """Notation programs export a pickup as one bar in a tiny meter, such as 1/4 before 4/4."""
    if len(performance.meters) < 2:
        return Grid(performance.meters)
    first, second = performance.meters[:2]
    most_beats = 3 if first.unit > 4 else 1  # up to 3/8, but only 1/4
    is_tiny = first.beats <= most_beats and first.bar_ticks <= second.bar_ticks // 2
    if not is_tiny or second.tick != first.bar_ticks:
        return Grid(performance.meters)
    gap = second.bar_ticks - second.tick
    later = (meter._replace(tick=meter.tick + gap) for meter in performance.meters[1:])
    return Grid((second._replace(tick=0), *later), gap)
