"""Keys: a signature and a mode."""

from typing import NamedTuple, Self

from .errors import UserError

LETTERS_BY_FIFTHS = "FCGDAEB"
NATURAL_PITCH_CLASSES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
# How many fifths each mode's tonic lies above that of the major key with the same signature.
MODES = {"lydian": -1, "major": 0, "mixolydian": 1, "dorian": 2, "minor": 3, "phrygian": 4, "locrian": 5}


class Key(NamedTuple):
    """`fifths` counts the signature's sharps, or its flats when negative."""

    fifths: int
    mode: str = "major"

    @classmethod
    def parse(cls, name: str) -> Self:
        """Read a name such as "F# minor" or "Bb"."""
        tonic, _, mode = str(name).partition(" ")
        mode = mode or "major"
        if not tonic or tonic[0] not in LETTERS_BY_FIFTHS or tonic[1:].strip("#b") or mode not in MODES:
            raise UserError(f"{name!r} is not a key such as 'D major' or 'F# dorian'")
        accidental = tonic.count("#") - tonic.count("b")
        return cls(LETTERS_BY_FIFTHS.index(tonic[0]) - 1 + 7 * accidental - MODES[mode], mode)

    @property
    def tonic(self) -> str:
        accidental, letter = divmod(self.fifths + MODES[self.mode] + 1, 7)
        return LETTERS_BY_FIFTHS[letter] + "#" * accidental + "b" * -accidental

    @property
    def signature(self) -> dict[str, int]:
        """The semitones added to each letter."""
        return {letter: (self.fifths + 6 - index) // 7 for index, letter in enumerate(LETTERS_BY_FIFTHS)}

    def transpose(self, semitones: int) -> Self:
        if semitones % 12 == 0:
            return self
        return self._replace(fifths=(self.fifths + 7 * semitones + 5) % 12 - 5)

    def __str__(self) -> str:
        return f"{self.tonic} {self.mode}"
