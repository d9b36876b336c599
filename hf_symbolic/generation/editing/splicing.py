"""Putting new notes into some bars of a melody."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ...melody import Melody


class Passage(NamedTuple):
    """Notes as (onset, end, pitch), in ticks from the passage's start."""

    notes: tuple[tuple[int, int, int], ...]

    @classmethod
    def of(cls, melody: Melody, start: int, stop: int) -> Self:
        """What sounds between two ticks. Notes are clipped at both edges."""
        inside = (melody.ends > start) & (melody.onsets < stop)
        onsets, ends = (np.clip(times[inside], start, stop) - start for times in (melody.onsets, melody.ends))
        return cls(tuple(zip(onsets.tolist(), ends.tolist(), melody.pitches[inside].tolist(), strict=True)))


def spliced(melody: Melody, passages: Mapping[tuple[int, int], Passage]) -> Melody:
    """The melody with a passage in place of what lay between each pair of ticks. All else is as it was.

    >>> tune = Melody.from_dict({"notes": [[0, 6, 60], [6, 6, 62]]})
    >>> start, stop = tune.bar_lines[1:3].tolist()
    >>> spliced(tune, {(start, stop): Passage(((0, stop - start, 67),))}).to_dict()["notes"]
    [[0.0, 4.0, 60], [4.0, 4.0, 67], [8.0, 4.0, 62]]
    """
    notes: list[tuple[int, int, int]] = []

    def add(passage: Passage, start: int) -> None:
        notes.extend((onset + start, end + start, pitch) for onset, end, pitch in passage.notes)

    kept_from = 0
    for (start, stop), passage in sorted(passages.items()):
        if kept_from < start:
            add(Passage.of(melody, kept_from, start), kept_from)
        add(passage, start)
        kept_from = stop
    add(Passage.of(melody, kept_from, melody.end), kept_from)
    onsets, ends, pitches = np.array(notes, dtype=np.int64).reshape(-1, 3).T
    return replace(melody, onsets=onsets, ends=ends, pitches=pitches)
