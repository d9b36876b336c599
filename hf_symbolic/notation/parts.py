"""Moved to `analysis`."""

from ..analysis.bars import Bars
from ..analysis.parts import (
    MAX_PART_BARS,
    FormPart,
    bar_contents,
    find_form,
    opens_with_pickup,
    shared_bars,
    with_chord_at_each_part,
)
from ..melody import Melody

__all__ = [
    "MAX_PART_BARS",
    "find_form",
    "opens_with_pickup",
    "shared_bars",
    "with_chord_at_each_part",
]
Part, bar_numbers = FormPart, bar_contents


def first_bar_number(melody: Melody) -> int:
    return Bars(melody).first_number
