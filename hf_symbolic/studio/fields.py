"""The studio's inputs, and what is typed in them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum, auto

from ..errors import UserError
from ..key import NATURAL_PITCH_CLASSES, OCTAVE
from ..melody import HIGHEST_PITCH
from .limits import MAX_SETTING_CHARACTERS, MAX_TEXT_CHARACTERS, Overloaded

ANY = "Any"
_ACCIDENTALS = {"": 0, "#": 1, "♯": 1, "b": -1, "♭": -1}
_NOTE_NAME = re.compile(r"([A-Ga-g])([#♯b♭]?)(\d)(?: \(.*\))?")
_BAR_SPAN = re.compile(r"(\d+)(?:-(\d+))?", re.ASCII)


class Field(StrEnum):
    KIND = auto()
    KEY = auto()
    METER = auto()
    FORM = auto()
    PART_BARS = auto()
    LOWEST = auto()
    HIGHEST = auto()
    CHORDS = auto()
    FILE = auto()
    TUNE = auto()
    KEPT_BARS = auto()
    TOTAL_BARS = auto()
    BARS = auto()
    AMOUNT = auto()
    COUNT = auto()
    TEMPERATURE = auto()
    SEED = auto()


class Mistake(UserError):
    """What is wrong with one input."""

    def __init__(self, field: Field, message: str) -> None:
        super().__init__(message)
        self.field = field


@contextmanager
def blaming(field: Field) -> Iterator[None]:
    """Any error of the user's that names no input yet is laid to this one."""
    try:
        yield
    except (Mistake, Overloaded):
        raise
    except UserError as error:
        raise Mistake(field, str(error)) from error


class Answers:
    """What stands in the inputs. It comes from a browser, so it may be anything. Blank and "Any" give None."""

    def __init__(self, given: Mapping[Field, object]) -> None:
        self._given = given

    def text(self, field: Field) -> str | None:
        given = self._given.get(field)
        text = "" if given is None else str(given)
        most = MAX_TEXT_CHARACTERS if field in (Field.TUNE, Field.CHORDS) else MAX_SETTING_CHARACTERS
        if len(text) > most:
            raise Mistake(field, f"this is longer than the limit of {most:,} characters")
        text = text.encode(errors="replace").decode().strip()
        return None if text.casefold() in ("", ANY.casefold()) else text

    def whole_number(self, field: Field, least: int, most: int) -> int | None:
        if (text := self.text(field)) is None:
            return None
        if not text.isdecimal() or not least <= int(text) <= most:
            raise Mistake(field, f"give a whole number from {least} to {most:,}")
        return int(text)

    def number(self, field: Field, least: float, most: float) -> float | None:
        if (text := self.text(field)) is None:
            return None
        if not re.fullmatch(r"\d*\.?\d+", text) or not least <= float(text) <= most:
            raise Mistake(field, f"give a number from {least:g} to {most:g}")
        return float(text)

    def pitch(self, field: Field) -> int | None:
        """
        >>> Answers({Field.LOWEST: "f♯4"}).pitch(Field.LOWEST)
        66
        """
        if (text := self.text(field)) is None:
            return None
        if name := _NOTE_NAME.fullmatch(text):
            pitch = NATURAL_PITCH_CLASSES[name[1].upper()] + _ACCIDENTALS[name[2]] + OCTAVE * (int(name[3]) + 1)
            if pitch <= HIGHEST_PITCH:
                return pitch
        raise Mistake(field, f"{text!r} is not a note such as G3 or F#5, where middle C is C4")

    def bars(self, field: Field, first: int, last: int) -> list[int]:
        """
        >>> Answers({Field.BARS: "12, 5 - 7"}).bars(Field.BARS, 1, 16)
        [5, 6, 7, 12]
        """
        text = re.sub(r"\s*(?:[-\N{EN DASH}]|to)\s*", "-", self.text(field) or "")
        spans = [_BAR_SPAN.fullmatch(word) for word in re.split(r"[\s,;]+|and", text) if word]
        if not spans or not all(spans):
            raise Mistake(field, "click the bars in your tune, or give their numbers, such as 5-8 or 3, 7")
        chosen: set[int] = set()
        for span in filter(None, spans):
            start, stop = sorted((int(span[1]), int(span[2] or span[1])))
            if start < first or stop > last:
                raise Mistake(field, f"your tune has bars {first} to {last}, and no {start if start < first else stop}")
            chosen.update(range(start, stop + 1))
        return sorted(chosen)
