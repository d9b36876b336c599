"""Deciding which melodies of a corpus must stay together, and which are copies."""

import hashlib
from collections.abc import Hashable, Sequence

import numpy as np

from ..formats import Outcome
from ..measures.versions import Sketches, group_tunes
from ..melody import Ints, Melody
from .arrangements import Riffs, riffs_of, same_song_pairs
from .labels import found_by_pattern

_NO_RIFFS = np.zeros(0, dtype=np.uint32)


class Catalogue:
    """What is kept of each melody while a corpus is read: enough to tell its copies, versions and arrangements."""

    def __init__(self) -> None:
        self.sources: list[str] = []
        self.titles: list[str] = []
        self.shapes: list[str] = []
        self._digests: list[bytes] = []
        self._has_chords: list[bool] = []
        self._riffs: list[Riffs] = []
        self._sketches: list[Sketches] = []

    def add(self, outcomes: Sequence[Outcome], melodies: Sequence[Melody]) -> None:
        self.sources += [outcome.source for outcome in outcomes]
        self.titles += [melody.title for melody in melodies]
        self.shapes += map(shape_of, melodies)
        self._digests += map(_digest, melodies)
        self._has_chords += [bool(melody.chords) for melody in melodies]
        self._riffs += [riffs_of(outcome.lines) if outcome.lines else _NO_RIFFS for outcome in outcomes]
        self._sketches.append(Sketches.of(melodies))

    def sketches(self) -> Sketches:
        return Sketches.join(self._sketches)

    def originals(self, given: Sequence[str | None]) -> Ints:
        """For each melody, the first with the same notes in the same given split. One with chords comes first."""
        firsts = first_of_each(list(zip(self._digests, given, strict=True)))
        originals = np.arange(len(firsts))
        for row in np.flatnonzero(self._has_chords)[::-1]:
            originals[firsts[row]] = row
        return originals[firsts]

    def groups(self, sketches: Sketches, names: Sequence[Hashable | None] | None) -> Ints:
        """A number for each melody, shared by versions, arrangements, and those that the user gave one name."""
        links = [same_song_pairs(self._riffs)]
        if names is not None:
            links.append(np.stack([np.arange(len(names)), first_of_each(names)]))
        return group_tunes(sketches, links=np.concatenate(links, axis=1))


def first_of_each(names: Sequence[Hashable | None]) -> Ints:
    """Where each name first stands. None is equal to nothing.

    >>> first_of_each(["a", None, "a", None]).tolist()
    [0, 1, 0, 3]
    """
    first: dict[Hashable, int] = {}
    return np.array([row if name is None else first.setdefault(name, row) for row, name in enumerate(names)])


def names_by(group_by: str, catalogue: Catalogue) -> list[str | None]:
    """Each melody's title, or what a pattern's first group matches in its file's name or else its path."""
    if group_by == "title":
        return [title.strip().casefold() or None for title in catalogue.titles]
    return found_by_pattern("group_by", group_by, catalogue.sources)


def shape_of(melody: Melody) -> str:
    """A hash of the onsets and intervals, by which a melody is known again in any key and under any name."""
    intervals = np.diff(melody.pitches.astype("<i8"))
    return hashlib.blake2b(melody.onsets.astype("<i8").tobytes() + intervals.tobytes(), digest_size=8).hexdigest()


def _digest(melody: Melody) -> bytes:
    notes = melody.onsets.tobytes() + melody.ends.tobytes() + melody.pitches.tobytes()
    return hashlib.blake2b(notes + np.array(melody.meters).tobytes(), digest_size=16).digest()
