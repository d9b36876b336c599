"""Keys: a signature and a mode."""

import re
from typing import NamedTuple, Self

from .errors import UserError

# In semitones.
OCTAVE = 12
FIFTH = 7
TRITONE = 6

# The line of fifths repeats these letters, with one more sharp each time round. C is at 0.
LETTERS_BY_FIFTHS = "FCGDAEB"
_LETTERS = len(LETTERS_BY_FIFTHS)
_INDEX_OF_C = LETTERS_BY_FIFTHS.index("C")
MAX_SIGNATURE = 7  # the most sharps or flats that a written signature has
_FLATTEST_TRANSPOSED = -5  # a transposed key is spelt with from five flats to six sharps
NATURAL_PITCH_CLASSES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
# How many fifths each mode's tonic lies above that of the major key with the same signature.
MODES = {"lydian": -1, "major": 0, "mixolydian": 1, "dorian": 2, "minor": 3, "phrygian": 4, "locrian": 5}


def spell(fifths: int) -> tuple[str, int]:
    """The letter that lies `fifths` above C, and its sharps, or its flats when negative.

    >>> spell(6), spell(-2)
    (('F', 1), ('B', -1))
    """
    accidental, index = divmod(fifths + _INDEX_OF_C, _LETTERS)
    return LETTERS_BY_FIFTHS[index], accidental


def name_of(fifths: int) -> str:
    """The note that lies `fifths` above C, such as "F#"."""
    letter, accidental = spell(fifths)
    sign = "#" if accidental > 0 else "b"
    return letter + sign * abs(accidental)


def fifths_of_name(name: str) -> int:
    """The inverse of `name_of`."""
    accidental = name.count("#") - name.count("b")
    return LETTERS_BY_FIFTHS.index(name[0]) - _INDEX_OF_C + _LETTERS * accidental


def fifths_of(pitch: int, flattest: int) -> int:
    """Where a pitch lies on the line of fifths, among the twelve places from `flattest` up."""
    # Seven fifths up is a semitone up, octaves aside.
    return flattest + (FIFTH * pitch - flattest) % OCTAVE


def _mode_named(word: str) -> str | None:
    if word in ("", "M", "m"):
        return "minor" if word == "m" else "major"
    names = {mode: mode for mode in MODES} | {"ionian": "major", "aeolian": "minor"}
    return next((mode for name, mode in names.items() if len(word) >= 3 and name.startswith(word.lower())), None)


class Key(NamedTuple):
    """`fifths` counts the signature's sharps, or its flats when negative.

    >>> key = Key.parse("E dorian")
    >>> key.fifths, key.signature["F"], str(key.transpose(-2))
    (2, 1, 'D dorian')
    """

    fifths: int
    mode: str = "major"

    @classmethod
    def parse(cls, name: str) -> Self:
        """Read a name such as "F# minor", "Bb", "Am" or "E dor"."""
        text = str(name).strip().replace("♯", "#").replace("♭", "b")
        match = re.fullmatch(r"([A-Ga-g](?:#+|b*)) *([A-Za-z]*)", text)
        mode = _mode_named(match[2]) if match else None
        if not match or not mode:
            raise UserError(f"{name!r} is not a key such as 'D major' or 'F# dorian'")
        return cls(fifths_of_name(match[1].capitalize()) - MODES[mode], mode)

    @property
    def tonic(self) -> str:
        return name_of(self.fifths + MODES[self.mode])

    @property
    def tonic_class(self) -> int:
        """The tonic's pitch class, with C as 0."""
        return FIFTH * (self.fifths + MODES[self.mode]) % OCTAVE

    @property
    def scale(self) -> list[int]:
        """The semitones from the tonic up to each of the seven degrees."""
        flattest = -_INDEX_OF_C - MODES[self.mode]
        return sorted(FIFTH * fifths % OCTAVE for fifths in range(flattest, flattest + _LETTERS))

    @property
    def signature(self) -> dict[str, int]:
        """The semitones added to each letter."""
        # A scale is seven neighbours on the line of fifths: F to B when there are no sharps or flats.
        flattest = self.fifths - _INDEX_OF_C
        return dict(map(spell, range(flattest, flattest + _LETTERS)))

    @property
    def shift_to_white_keys(self) -> int:
        """The semitones, from -6 to 5, that lead to the signature with no sharps or flats."""
        upwards = -FIFTH * self.fifths % OCTAVE
        return upwards if upwards < TRITONE else upwards - OCTAVE

    def transpose(self, semitones: int) -> Self:
        if semitones % OCTAVE == 0:
            return self
        major_tonic = FIFTH * self.fifths + semitones
        return self._replace(fifths=fifths_of(major_tonic, _FLATTEST_TRANSPOSED))

    def __str__(self) -> str:
        return f"{self.tonic} {self.mode}"
