"""Choosing the melody among a file's tracks or parts."""

import re
from collections.abc import Callable, Sequence

from ..errors import ReadError

# Best first. "Lead" is last because it also names synthesiser sounds.
_MELODY_NAMES = (r"m[eé]lod|\btune\b", r"vocal|voice|\bvox\b|soprano|gesang|\bchant\b", r"\blead\b")
_ACCOMPANIMENT = r"counter|back|harmon|\bsub|\bbass"


def choose_track(names: Sequence[str], wanted: str | int | None, fallback: Callable[[], int]) -> tuple[int, str]:
    """The index of the melody among the pitched tracks, and a label that says which it is and why."""
    index, reason = _choose([name.strip().casefold() for name in names], wanted, fallback)
    name = f" {names[index].strip()!r}" if names[index].strip() else ""
    return index, f"{index + 1} of {len(names)}{name}, {reason}" if len(names) > 1 else ""


def _choose(names: list[str], wanted: str | int | None, fallback: Callable[[], int]) -> tuple[int, str]:
    if wanted is not None:
        for labels in (names, [str(index + 1) for index in range(len(names))]):
            if str(wanted).casefold() in labels:
                return labels.index(str(wanted).casefold()), "as asked"
        known = ", ".join(f"{index + 1} {name!r}" for index, name in enumerate(names[:16]))
        raise ReadError(f"no pitched track {wanted!r}; it has {known}")
    if len(names) == 1:
        return 0, ""
    for pattern in _MELODY_NAMES:
        for index, name in enumerate(names):
            if re.search(pattern, name) and not re.search(_ACCOMPANIMENT, name):
                return index, "by name"
    return fallback(), "by rule"
