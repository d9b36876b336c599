"""Kinds of tune, such as the reel."""

import re

_DUPLE = ("2/2", "4/4", "2/4")
# The kinds that have a token, with the meters that each is danced in. An air or a march may be in any.
KINDS: dict[str, tuple[str, ...]] = {
    "reel": _DUPLE,
    "jig": ("6/8",),
    "slip jig": ("9/8",),
    "slide": ("12/8", "6/8"),
    "hornpipe": _DUPLE,
    "clog": _DUPLE,
    "strathspey": _DUPLE,
    "fling": _DUPLE,
    "schottische": _DUPLE,
    "barndance": _DUPLE,
    "polka": ("2/4", "2/2"),
    "waltz": ("3/4", "3/8"),
    "mazurka": ("3/4",),
    "minuet": ("3/4", "3/8"),
    "polska": ("3/4",),
    "bourree": _DUPLE,
    "gavotte": _DUPLE,
    "three-two": ("3/2",),
    "march": (),
    "air": (),
}
_OTHER_NAMES = {
    "double jig": "jig",
    "single jig": "jig",
    "slipjig": "slip jig",
    "slip-jig": "slip jig",
    "hop jig": "slip jig",
    "highland fling": "fling",
    "barn dance": "barndance",
    "slow air": "air",
    "valse": "waltz",
    "menuet": "minuet",
    "bourrée": "bourree",
}
_NAMED = re.compile(rf"\b({'|'.join(sorted([*KINDS, *_OTHER_NAMES], key=len, reverse=True))})s?\b")


def kind_named(text: str) -> str | None:
    """The usual name of the last kind that some text mentions.

    >>> kind_named("Double Jig"), kind_named("The March Hare Reel"), kind_named("Reeling In")
    ('jig', 'reel', None)
    """
    names: list[str] = _NAMED.findall(" ".join(text.lower().split()))
    return _OTHER_NAMES.get(names[-1], names[-1]) if names else None
