"""Music as it was played. Times are ticks from the start of the file, at `QUARTER` to its quarter note."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..chord import Chord
from ..key import Key
from ..melody import MAX_TEMPO, MIN_TEMPO, Ints, Meter

DEFAULT_VOLUME, CENTRE_PAN = 100, 64
ACCOMPANIMENT = "Accompaniment"  # the track on which written MIDI plays the chord symbols
NO_TIMES = np.zeros(0, dtype=np.int64)


def _no_times() -> Ints:
    return NO_TIMES


class Line(NamedTuple):
    """One note at a time."""

    onsets: Ints
    ends: Ints
    pitches: Ints


@dataclass(frozen=True)
class PlayedTrack:
    """Notes in the order of their onsets. They may overlap. Each press of the sustain pedal has its release."""

    onsets: Ints
    ends: Ints
    pitches: Ints
    velocities: Ints
    name: str = ""
    program: int = 0
    pedal_presses: Ints = field(default_factory=_no_times)
    pedal_releases: Ints = field(default_factory=_no_times)
    volume: int = DEFAULT_VOLUME  # the mixer's settings, from 0 to 127, halfway through the notes
    pan: int = CENTRE_PAN


class Tempo(NamedTuple):
    tick: int
    quarters_a_minute: float


class Lyrics(NamedTuple):
    """The words of one track. A syllable ends in "-" if its word goes on."""

    ticks: Ints
    syllables: list[str]


@dataclass(frozen=True)
class Performance:
    """`meters` and `tempos` are the file's own, which may be wrong or missing."""

    tracks: list[PlayedTrack]  # the pitched ones, none of them empty
    drums: list[PlayedTrack]
    meters: tuple[Meter, ...]
    tempos: tuple[Tempo, ...]
    clock: int  # the file's own ticks to a quarter note, which is as exact as its times can be
    key: Key | None = None
    lyrics: tuple[Lyrics, ...] = ()
    is_written: bool = False  # the file says that its times are the written ones
    title: str = ""
    kind: str | None = None
    chords: tuple[Chord, ...] = ()
    keys: tuple[tuple[int, Key], ...] = ()  # the tick and the key of every signature
    fields: tuple[tuple[str, str], ...] = ()  # as a `Page` has them

    @cached_property
    def syllables(self) -> Ints:
        """When any lyrics are sung."""
        return np.unique(np.concatenate([each.ticks for each in self.lyrics])) if self.lyrics else NO_TIMES


def possible_tempo(quarters_a_minute: float | None) -> float | None:
    """A file's tempo without the error of MIDI's clock, or None if no music goes at that speed."""
    if quarters_a_minute is None:
        return None
    tempo = round(float(quarters_a_minute), 2)
    return tempo if MIN_TEMPO <= tempo <= MAX_TEMPO else None
