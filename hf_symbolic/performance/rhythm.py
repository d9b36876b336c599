"""Written onsets and lengths for notes that were played."""

from ..melody import Meter
from .played import Line, PlayedTrack
from .top_line import top_line


def written_line(track: PlayedTrack, meters: tuple[Meter, ...], clock: int) -> tuple[Line, list[str]]:
    """The track's top line as it would be written, and what was changed, in words."""
    return top_line(track), []
