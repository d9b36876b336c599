"""The studio's inputs, and what is typed in them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import Any

from ..errors import UserError
from ..key import parse_pitch, pitch_name
from .limits import MAX_SETTING_CHARACTERS, MAX_TEXT_CHARACTERS, Overloaded

ANY = "Any"


class Field(StrEnum):
    STYLE = auto()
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
    JOB = auto()
    KEPT_BARS = auto()
    TOTAL_BARS = auto()
    BARS = auto()
    AMOUNT = auto()
    NEW_KEY = auto()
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
    """A `UserError` that names no input yet is shown beside this one."""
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
        text = self.text(field)
        with blaming(field):
            return None if text is None else parse_pitch(text, f"the {field} note")

    def pitch_range(self) -> dict[str, Any]:
        """As the settings `lowest` and `highest`."""
        lowest, highest = self.pitch(Field.LOWEST), self.pitch(Field.HIGHEST)
        if lowest is not None and highest is not None and lowest > highest:
            low, high = pitch_name(lowest), pitch_name(highest)
            raise Mistake(Field.HIGHEST, f"the highest note, {high}, is below the lowest, {low}")
        return {"lowest": lowest, "highest": highest}
