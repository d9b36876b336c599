"""Choosing the melody among a file's tracks or parts."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from ...errors import ReadError

_LONGEST_NAME = 200
# Patterns for names in lower case and without accents. "Lead" alone is as often a guitar or a synthesiser.
_MELODY = re.compile(r"melod(?!ic|eon|ion)|\btune\b|\bmel\b|мелоди|旋律|メロディ|멜로디")
_SINGER = re.compile(
    r"vocal|voice|vokal|\b(voc|vox|voix|voz|voce|singer|sopran[oe]?|gesang|singstimme|zang|chant|canto|cantus)\b"
    r"|вокал|голос|ボーカル|ヴォーカル|人声|主唱|보컬"
)
_LEAD = re.compile(r"\b(lead|main|solo)\b")
_ACCOMPANIMENT = re.compile(
    r"counter|contre|contra|gegen|back|\b(bk|bg|bgv)\b|harm(?!onica)|\bsub|\bbass|accomp|begleit|echo|副旋律|対旋律"
)
# Sounds and instruments that are named after singers.
_SOUND = re.compile(
    r"\b(oo+h|aa+h|doo)|\bsyn|space ?voice|^lead \d\W*voice|solo vox"
    r"|sopran\w* (sax|rec|blockfl)|sax\w* sopran"
)


def choose_track(
    names: Sequence[str], wanted: str | int | None, rule: Callable[[list[int]], int] = min
) -> tuple[int, str]:
    """The index of the melody among the pitched tracks, and a label that says which it is and why.

    `rule` picks one of the indices that the names cannot decide between. By default it takes the first.
    """
    if wanted is not None:
        index, reason = _find(names, wanted), "as asked"
    elif len(names) == 1:
        return 0, ""
    else:
        candidates = _named_as_melody(names)
        if len(candidates) == 1:
            index, reason = candidates[0], "by name"
        elif candidates:
            index, reason = rule(candidates), "by name and rule"
        else:
            index, reason = rule(list(range(len(names)))), "by rule"
    name = f" {names[index].strip()!r}" if names[index].strip() else ""
    return index, f"{index + 1} of {len(names)}{name}, {reason}" if len(names) > 1 else ""


def _find(names: Sequence[str], wanted: str | int) -> int:
    names = [name.strip().casefold() for name in names]
    for labels in (names, [str(index + 1) for index in range(len(names))]):
        if str(wanted).casefold() in labels:
            return labels.index(str(wanted).casefold())
    known = ", ".join(f"{index + 1} {name!r}" for index, name in enumerate(names[:16]))
    raise ReadError(f"no pitched track {wanted!r}; it has {known}")


def _named_as_melody(names: Sequence[str]) -> list[int]:
    """The tracks that share the best kind of name, if any has one."""
    words = {index: _plain(name) for index, name in enumerate(names)}
    words = {index: name for index, name in words.items() if not _ACCOMPANIMENT.search(name)}
    if melodies := [index for index, name in words.items() if _MELODY.search(name)]:
        return melodies
    singers = [index for index, name in words.items() if _SINGER.search(name) and not _SOUND.search(name)]
    lead_singers = [index for index in singers if _LEAD.search(words[index])]
    return lead_singers or singers


def _plain(name: str) -> str:
    """In lower case, without Latin accents, and with digits and underscores parted from words."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name[:_LONGEST_NAME].casefold()))
    return " ".join(re.sub(r"(\d+)", r" \1 ", unicodedata.normalize("NFC", unaccented)).replace("_", " ").split())
