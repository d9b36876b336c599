"""Ways of writing a melody as tokens. Each is one file that subclasses `Encoding`."""

from functools import cache

from ..errors import UserError
from . import abc, event1, interval, remi, tstep1, tstep2  # noqa: F401  (importing registers them)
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


@cache
def get_grammar(name: str, settings: Settings) -> Grammar:
    if name not in ENCODINGS:
        raise UserError(f"unknown encoding {name!r}: choose from {', '.join(sorted(ENCODINGS))}")
    return Grammar(ENCODINGS[name](settings))
