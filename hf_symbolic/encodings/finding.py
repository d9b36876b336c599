"""From a name, an entry point or `module:Class` to the class of an encoding."""

import importlib
import inspect
import pkgutil
import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from ..errors import UserError
from .base import Encoding
from .registry import ENCODINGS, source_of

ENTRY_POINTS = "hf_symbolic.encodings"
_MODULE_AND_CLASS = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")


def find_encoding(name: str) -> type[Encoding[Any]]:
    """The class for a built-in or registered name, an installed entry point, or `module:Class`.

    The last imports the module, which may lie in the current folder. So pass only what the user gave:
    what a saved file says goes to `known_encoding`.
    """
    if not isinstance(name, str) or ":" not in name:
        return known_encoding(name)
    if not _MODULE_AND_CLASS.fullmatch(name) or ".py:" in name:
        raise UserError(f"{name!r} is not module:Class: for the class Mine in my_file.py, write my_file:Mine")
    # Last on the path, so that a file here hides no installed package.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    importlib.invalidate_caches()
    return _import(name)


def known_encoding(name: str) -> type[Encoding[Any]]:
    """The class for a name that is registered, or that an installed package offers. It never takes a module's name."""
    if not is_known(name):
        raise UserError(
            f"unknown encoding {name!r}: choose from {', '.join(encoding_names())}, "
            "or give your own as --encoding module:Class (in Python, import its class first)"
        )
    if name in ENCODINGS:
        return ENCODINGS[name]
    offers = sorted({f"{entry.module}:{entry.attr}" for entry in metadata.entry_points(group=ENTRY_POINTS, name=name)})
    if len(offers) > 1:
        raise UserError(f"{' and '.join(offers)} are both installed as {name!r}: give one as --encoding module:Class")
    encoding = _import(offers[0])
    if encoding.name != name:
        raise UserError(f"the entry point {name!r} must have the name of its encoding, {encoding.name!r}")
    return encoding


def is_known(name: object) -> bool:
    return isinstance(name, str) and (name in ENCODINGS or name in encoding_names())


def encoding_names() -> list[str]:
    """Those that are registered or installed. Listing them imports nothing."""
    return sorted(ENCODINGS.keys() | metadata.entry_points(group=ENTRY_POINTS).names)


def check_saved_encoding(name: object, source: object = None) -> None:
    """Refuse a saved encoding that is not at hand, and say how to supply it. `source` is only ever shown."""
    if is_known(name):
        return
    is_usable = isinstance(source, str) and _MODULE_AND_CLASS.fullmatch(source) and not source.startswith("__main__:")
    raise UserError(
        f"this was saved with the encoding {name!r}, which is neither built in nor installed: "
        f"if you trust its code, give --encoding {source if is_usable else 'module:Class'} "
        "(in Python, import that class first)"
    )


def _import(source: str) -> type[Encoding[Any]]:
    try:
        found = pkgutil.resolve_name(source)
    except UserError:
        raise
    except Exception as error:  # a user's module can raise anything
        raise UserError(f"cannot import the encoding {source}: {type(error).__name__}: {error}") from error
    if not isinstance(found, type) or not issubclass(found, Encoding):
        raise UserError(f"{source} is not a subclass of hf_symbolic.encodings.Encoding")
    if "name" not in vars(found):
        raise UserError(f'{source} needs a name of its own, such as name = "mine"')
    if inspect.isabstract(found):
        raise UserError(f"{source} must define {', '.join(sorted(found.__abstractmethods__))}")
    holder = ENCODINGS.setdefault(found.name, found)
    if holder is not found and vars(holder).get("replaces"):
        raise UserError(f"{source} has been replaced as {found.name!r} by {source_of(holder)}")
    return holder
