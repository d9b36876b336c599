"""Ways of writing a melody as tokens. Each is one file that subclasses `Encoding`."""

from functools import cache
from typing import Any

from ..errors import UserError
from . import abc, event1, form, interval, remi, tstep1, tstep2  # noqa: F401  (importing registers them)
from .base import ENCODINGS, Encoding, Option, Settings
from .grammar import Grammar
from .player import SILENCE, Event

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
    "get_grammar",
]


def get_grammar(name: str, settings: Settings) -> Grammar:
    if not isinstance(name, str) or name not in ENCODINGS:
        raise UserError(f"unknown encoding {name!r}: choose from {', '.join(sorted(ENCODINGS))}")
    return _compile(ENCODINGS[name], settings)


@cache
def _compile(encoding: type[Encoding[Any]], settings: Settings) -> Grammar:
    """Kept by class, since a name passes to the new class when an encoding is defined again."""
    return Grammar(encoding(settings))
