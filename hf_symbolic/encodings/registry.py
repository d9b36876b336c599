"""Which class each encoding's name stands for."""

from __future__ import annotations

import sys
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UserError

if TYPE_CHECKING:
    from .base import Encoding

ENCODINGS: dict[str, type[Encoding[Any]]] = {}


def register(encoding: type[Encoding[Any]]) -> None:
    """Give a class its name. A name that is taken passes only to a new definition of the same class, or on request."""
    name = encoding.name
    if not isinstance(name, str) or not name or ":" in name or "/" in name:
        raise UserError(f"the name of {encoding.__name__} must be text with no ':' or '/', not {name!r}")
    holder = ENCODINGS.get(name)
    if holder and not vars(encoding).get("replaces") and _definition(holder) != _definition(encoding):
        raise UserError(
            f"the encoding name {name!r} is taken by {source_of(holder)}: "
            f"give {encoding.__name__} another name, or set replaces = True in it"
        )
    ENCODINGS[name] = encoding


def is_built_in(encoding: type[Encoding[Any]]) -> bool:
    return encoding.__module__.startswith(f"{__package__}.")


def source_of(encoding: type[Encoding[Any]]) -> str:
    """The class as `module:Class`."""
    return f"{encoding.__module__}:{encoding.__qualname__}"


class PickledEncoding:
    """Takes a user's class to other processes, along with the tokenizer that holds this.

    `datasets.map` keys its cache on the pickle. The user's code may have changed, so no two pickles are alike.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def __getstate__(self) -> tuple[type[Encoding[Any]], str]:
        return ENCODINGS[self.name], uuid.uuid4().hex

    def __setstate__(self, state: tuple[type[Encoding[Any]], str]) -> None:
        encoding, _ = state
        self.name = encoding.name
        ENCODINGS.setdefault(self.name, encoding)


def _definition(encoding: type[Encoding[Any]]) -> tuple[Path | str, str]:
    """Where a class is written. A script that is both run and imported has two module names, but one file."""
    file = getattr(sys.modules.get(encoding.__module__), "__file__", None)
    return Path(file).resolve() if file else encoding.__module__, encoding.__name__
