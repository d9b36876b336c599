"""Controls: facts about a whole melody that open it as tokens, so that a model predicts them or is given them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..key import MAX_SIGNATURE, MODES, Key
from ..kind import KINDS, kind_named
from ..melody import Melody

NO_KIND = NO_STYLE = "unknown"
STYLE = "style"  # the control whose values are a tokenizer's own `styles`
_SIGNATURES = range(-MAX_SIGNATURE, MAX_SIGNATURE + 1)


@dataclass(frozen=True)
class Control:
    """`read` takes a melody whose key has been found, and `tokens` spells each value."""

    name: str
    read: Callable[[Melody], Any]
    tokens: Mapping[Any, str]


def style_token(style: str) -> str:
    return "_".join([STYLE, *style.split()])


def _kind(melody: Melody) -> str:
    """A title counts where the file names no kind, if the meter agrees with it."""
    if melody.kind:
        return kind_named(melody.kind) or NO_KIND
    kind = kind_named(melody.title)
    return kind if kind and str(melody.meter) in KINDS[kind] else NO_KIND


_KEYS = [Key(fifths, mode) for mode in MODES for fifths in _SIGNATURES]

KIND = Control("kind", _kind, {kind: f"kind_{kind.replace(' ', '_')}" for kind in (NO_KIND, *KINDS)})
KEY = Control("key", lambda melody: melody.key, {key: f"mode_{key.mode} key_{key.tonic}" for key in _KEYS})
# In the order in which they are written. Changing it, or their tokens, makes a new encoding.
CONTROLS = (KIND, KEY)
