"""What is written on and around the notes: lyrics, slurs, grace notes, ornaments, dynamics and changes of key."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from ..key import NATURAL_PITCH_CLASSES, OCTAVE, Key, fifths_of, fifths_of_name, name_of, spell

# Each kind, with what its `text` and `number` hold.
MarkingKind = Literal[
    "syllable",  # it ends in "-" if the word goes on, or in "_" if a line extends it; the verse, from 1
    "slur-start",  # no text; which of the note's grace notes it is on, from 1, or 0 for the note itself
    "slur-stop",  # the same
    "grace",  # a note name such as "F#5"; its value, such as 8 or 16
    "slashed-grace",  # the same
    "after-grace",  # the same, for one that follows the last note of a bar
    "decoration",  # a name such as "trill", "staccato" or "fermata"
    "spelling",  # the note's name, where it is outside the key
    "dynamic",  # such as "mf"
    "hairpin-start",  # "<" or ">"
    "hairpin-stop",  # the same; it runs to the end of the note
    "words",  # any text; 1 if it stands below the staff
    "tempo",  # words such as "Andante"
    "metronome",  # no text; a new tempo in quarter notes a minute
    "part",  # a name such as "A" or "Trio"
    "key",  # a new key such as "Ab major"
]
GRACES = ("grace", "slashed-grace", "after-grace")
# These belong to a note and go with it. The others belong to a time.
ON_NOTES = frozenset({"syllable", "slur-start", "slur-stop", "decoration", "spelling", *GRACES})
NOTE_NAME = re.compile(r"([A-G])(##|#|bb|b|)(-?\d+)")
_FLATTEST, _SHARPEST = fifths_of_name("Fbb"), fifths_of_name("B##")
_FLATTEST_SIGNATURE = -5  # of a melody with no key, as in `Key.transpose`


class Marking(NamedTuple):
    """One thing that is written at a note head or a rest, which may be the second of two tied notes.

    `pitch` is that of the note that it was written on, or None on a rest.
    """

    tick: int
    kind: MarkingKind
    text: str = ""
    number: int = 0
    pitch: int | None = None


@lru_cache(maxsize=1024)
def note_name(natural: int, pitch: int) -> str:
    """The name of a pitch that is written on a given white key.

    >>> note_name(62, 63), note_name(64, 63)
    ('D#4', 'Eb4')
    """
    letter, _ = spell(fifths_of(natural, fifths_of_name("F")))
    return f"{letter}{'#' * (pitch - natural)}{'b' * (natural - pitch)}{natural // OCTAVE - 1}"


def named_note(name: str) -> tuple[str, int, int]:
    """The letter, the pitch of its white key, and the semitones added to that.

    >>> named_note("Eb4")
    ('E', 64, -1)
    """
    letter, signs, octave = NOTE_NAME.findall(name)[0]
    return letter, NATURAL_PITCH_CLASSES[letter] + OCTAVE * (int(octave) + 1), signs.count("#") - signs.count("b")


def fifths_moved(key: Key | None, semitones: int) -> int:
    """How far along the line of fifths a transposition moves the notes of a key."""
    return key.transpose(semitones).fifths - key.fifths if key else fifths_of(semitones, _FLATTEST_SIGNATURE)


def transposed_name(name: str, semitones: int, fifths: int) -> str:
    """A note name after its key has moved by `fifths`.

    >>> transposed_name("B#4", 2, 2), transposed_name("Eb4", -2, -2)
    ('C##5', 'Db4')
    """
    letter, natural, accidental = named_note(name)
    place = fifths_of_name(letter) + accidental * fifths_of_name("C#") + fifths
    while not _FLATTEST <= place <= _SHARPEST:
        place += OCTAVE if place < 0 else -OCTAVE
    return f"{name_of(place)}{(natural + accidental + semitones - spell(place)[1]) // OCTAVE - 1}"


def paired(markings: Sequence[Marking], name: str) -> Iterator[tuple[int, int]]:
    """The indices of the start and the stop of each "slur" or "hairpin". An end with no partner is left out."""
    ends = [index for index, marking in enumerate(markings) if marking.kind.startswith(name)]
    started: list[int] = []
    for index in sorted(ends, key=lambda index: _order_of_end(markings[index])):
        if markings[index].kind.endswith("start"):
            started = [*started, index] if name == "slur" else [index]  # only slurs nest
        elif started:
            yield started.pop(), index


def _order_of_end(end: Marking) -> tuple[int, bool, int, bool]:
    """Grace notes come before their note. On one note a slur stops before the next starts, and a hairpin after."""
    return end.tick, not end.number, end.number, end.kind in ("slur-start", "hairpin-stop")
