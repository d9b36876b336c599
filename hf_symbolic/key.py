"""Keys, and the names of notes."""

import re
import unicodedata
from functools import lru_cache
from numbers import Integral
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
_HIGHEST_MIDI_PITCH = 127
_NOTE = "[A-Ga-g](?:#+|b*)"
_SIGNS = str.maketrans("♯♭\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}", "#b---", "♮\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}")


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


def parse_pitch(pitch: int | str, what: str = "a pitch") -> int:
    """The MIDI number of a pitch given by number or by name, with middle C as C4. Errors call it `what`.

    >>> [parse_pitch(pitch) for pitch in ("A2", "F#3", "b flat 4", "60", 60)]
    [45, 54, 70, 60, 60]
    """
    number = pitch
    if isinstance(pitch, str):
        text = _with_plain_signs(pitch)
        if match := re.fullmatch(rf"({_NOTE}) ?(-1|[0-9])", text):
            name = match[1].capitalize()
            sharps = name.count("#") - name.count("b")
            number = OCTAVE * (int(match[2]) + 1) + NATURAL_PITCH_CLASSES[name[0]] + sharps
        else:
            number = int(text) if re.fullmatch("[0-9]{1,3}", text) else text
    if not isinstance(number, Integral) or isinstance(number, bool) or not 0 <= number <= _HIGHEST_MIDI_PITCH:
        raise UserError(
            f"{what} must be a note with its octave, such as A2 or F#4 (middle C is C4), "
            f"or a MIDI number from 0 to {_HIGHEST_MIDI_PITCH}, not {pitch!r:.40}"
        )
    return int(number)


def pitch_name(pitch: int) -> str:
    """The inverse of `parse_pitch`.

    >>> pitch_name(45), pitch_name(70)
    ('A2', 'Bb4')
    """
    return f"{name_of(fifths_of(pitch, fifths_of_name('Eb')))}{pitch // OCTAVE - 1}"


@lru_cache
def _with_plain_signs(text: str) -> str:
    """Typed text with single spaces, and with # and b for a note's sharp or flat however that was written."""
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_SIGNS).split())
    text = re.sub(r"(?i)(?<=^[A-G])(?:[ _-]?sharp| #)", "#", text)
    return re.sub(r"(?i)(?<=^[A-G])(?:[ _-]?flat| b\b)", "b", text)


@lru_cache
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
        """Read a name such as "F# minor", "Bb", "Am", "E dor", "B flat" or "D-major"."""
        match = re.fullmatch(rf"({_NOTE})(?: ?[ _:-] ?(?=.))?([A-Za-z]*)", _with_plain_signs(str(name)))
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
