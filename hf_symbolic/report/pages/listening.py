"""A set of tunes as a section of a page, within limits that keep the page small."""

from collections.abc import Sequence
from typing import NamedTuple

from ...melody import Melody
from ..score_view import score_browser
from .page import PageSection

MAX_SAMPLES = 512  # on the page of the run that drew them
MAX_TUNES = 128  # on any other page
MAX_REAL_TUNES = 6
# A set stops early once it holds this many notes for each tune that it may have.
_NOTES_PER_TUNE = 250
_FEWEST_NOTES = 4000


class Tunes(NamedTuple):
    """Melodies, and for each the file that it came from or another name that no other has."""

    melodies: Sequence[Melody]
    names: Sequence[str]


def count_shown(melodies: Sequence[Melody], most: int) -> int:
    """How many of the first melodies a page holds: always one, if there is one."""
    room = max(most * _NOTES_PER_TUNE, _FEWEST_NOTES)
    for count, melody in enumerate(melodies[:most]):
        room -= len(melody)
        if room < 0:
            return max(count, 1)
    return min(len(melodies), most)


def extent_note(shown: int, total: int) -> str:
    if shown < total:
        return f"The first {shown:,} of {total:,} {'is' if shown == 1 else 'are'} here, to keep the page small."
    return f"All {total:,} are here." if total > 1 else ""


def tunes_section(title: str, tunes: Tunes, most: int, is_folded: bool = True, prefix: str = "") -> PageSection:
    shown = count_shown(tunes.melodies, most)
    scores = score_browser(tunes.melodies[:shown], tunes.names[:shown], title, prefix=prefix) if shown else ""
    return PageSection(title, is_folded, extent_note(shown, len(tunes.melodies)), scores=scores)
