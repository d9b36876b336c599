"""Ways of writing a melody as tokens. Each is a subclass of `Encoding`."""

from functools import cache
from typing import Any

from . import abc, event1, form, interval, remi, tstep1, tstep2  # noqa: F401  (importing registers them)
from .base import Encoding, Option, Settings
from .chords.tokens import WithChords
from .finding import encoding_names, find_encoding, known_encoding
from .grammar import Grammar
from .player import SILENCE, Event
from .registry import ENCODINGS

DEFAULT_ENCODING = "abc"

__all__ = [
    "DEFAULT_ENCODING",
    "ENCODINGS",
    "SILENCE",
    "Encoding",
    "Event",
    "Grammar",
    "Option",
    "Settings",
    "encoding_names",
    "find_encoding",
    "get_grammar",
]


def get_grammar(name: str, settings: Settings) -> Grammar:
    return _compile(known_encoding(name), settings)


@cache
def _compile(encoding: type[Encoding[Any]], settings: Settings) -> Grammar:
    """Kept by class, since a name passes to the new class when an encoding is defined again."""
    notes = encoding(settings)
    return Grammar(WithChords(notes) if settings.chords else notes)
