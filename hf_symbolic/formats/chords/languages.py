"""Chord names as other countries write them: Do, Lam and Sol7, or H7, Fism and Es.

Some names mean two things. "Do" is also D diminished, and where there is an H, "B" is B flat. So the language is
decided from all the chords of a piece together.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from ...errors import UserError
from ...key import Key
from .names import chord_named

_SYLLABLES = {"do": "C", "ut": "C", "re": "D", "mi": "E", "fa": "F", "sol": "G", "la": "A", "si": "B"}
_WITHOUT_ACCENTS = str.maketrans("óéáÓÉÁ", "oeaOEA")
# A root or a bass. What may not follow it keeps words such as "Solo" and "Red" from being chords.
_LATIN_NOTE = re.compile(rf"(?:^(?=[A-Z])|(?<=/))({'|'.join(_SYLLABLES)})(?![ohj]|d(?!im)|a(?!dd|ug|lt))", re.I)
_GERMAN_NOTE = re.compile(r"(?:^(?=[A-Z])|(?<=/))(?i:(?!bis)([A-H])(iss?|ess?|(?<=[AE])ss?)(?!us)|H(?![oad]$))")
_GERMAN_B = re.compile(r"(?:^|(?<=/))B(?![b#♭♯♮]|es)")
# Nearly all ABC has none of these, and is passed over quickly.
_MAY_BE_FOREIGN = re.compile(r'["/](?:[HLMRSU]|[DF][oaóáOA]|[A-Ga-g][ie]s|[AE]s(?!us)|B["/])')
_QUOTED = re.compile(r'"([^"\n]*)"')
_ABC_KEY = re.compile(r"(?:^|\[)K:\s*([A-G][#b]?\s*(?i:m(?:aj|in|ix)?|dor|phr|lyd|aeo|loc|ion)?)?", re.MULTILINE)
# Keys with more flats are left out: German there shows itself by "Es", and English writes B for C flat.
_FLAT_SIGNATURES = (-1, -2)


def english_names(names: Iterable[str], keys: Sequence[Key | None] = ()) -> dict[str, str]:
    """The English for each of a piece's chord names that is in another language.

    If all its `keys` have a flat or two, a B major chord in a piece with no B flat is the German B.

    >>> english_names(["Do", "Sol7/Si"]), english_names(["C", "Do"]), english_names(["B", "Hm"])
    ({'Do': 'C', 'Sol7/Si': 'G7/B'}, {}, {'B': 'Bb', 'Hm': 'Bm'})
    """
    names = list(dict.fromkeys(names))
    english = {name for name in names if (chord := chord_named(name)) and chord.root is not None}
    latin = _translated(names, _from_latin)
    if latin and (latin.keys() - english or english <= latin.keys()):
        return latin

    german = _translated(names, _from_german)
    notes = {
        note.lower()
        for name in (*german, *english)
        for note in re.findall(r"(?:^|/)([A-Ha-h](?:e?s(?!us)|[b♭])?)", name)
    }
    is_b_flat = "bes" not in notes and any(note == "h" or note.endswith("s") for note in notes)  # Dutch has Bes
    has_flats = bool(keys) and all(key and key.fifths in _FLAT_SIGNATURES for key in keys)
    if is_b_flat or (has_flats and "B" in names and not notes & {"bb", "b♭", "bes"}):
        return _translated(names, lambda name: _from_german(_GERMAN_B.sub("Bb", name)))
    return german


def with_english_chords(lines: list[str]) -> list[str]:
    """The lines of an ABC tune, with its quoted chord names in English."""
    text = "\n".join(lines)
    if '"' not in text or not _MAY_BE_FOREIGN.search(text):
        return lines
    is_music = [not re.match(r"[A-Za-z+]:(?![|:])|%", line) for line in lines]
    music = "\n".join(line for line, keep in zip(lines, is_music, strict=True) if keep)
    symbols = {symbol: re.split(r"([\s;()]+)", symbol) for symbol in _QUOTED.findall(music)}
    symbols = {symbol: words for symbol, words in symbols.items() if all(map(_may_be_in_a_symbol, words))}
    names = {word for words in symbols.values() for word in words}
    english = english_names(names, list(map(_key_named, _ABC_KEY.findall(text))))
    if len(english) == 1 and not any(map(chord_named, names)):
        return lines  # one such word alone is no chord: old dance tunes mark the heel with "H"

    def translate(quoted: re.Match[str]) -> str:
        return f'"{"".join(english.get(word, word) for word in symbols.get(quoted[1], [quoted[1]]))}"'

    return [_QUOTED.sub(translate, line) if keep else line for line, keep in zip(lines, is_music, strict=True)]


def _key_named(name: str) -> Key | None:
    try:
        return Key.parse(name)
    except UserError:
        return None


@lru_cache(maxsize=4096)
def _may_be_in_a_symbol(word: str) -> bool:
    """False for a word of prose, such as the second of "La Bastringue"."""
    return not word[:1].isalpha() or any(map(chord_named, (word, _from_latin(word), _from_german(word), f"C{word}")))


def _translated(names: list[str], translate: Callable[[str], str]) -> dict[str, str]:
    return {name: english for name in names if (english := translate(name)) != name and chord_named(english)}


def _from_latin(name: str) -> str:
    plain = name.translate(_WITHOUT_ACCENTS)
    if not _LATIN_NOTE.match(plain):
        return name
    # In Italy, "7+" is a major seventh.
    return _LATIN_NOTE.sub(lambda note: _SYLLABLES[note[1].lower()], plain).replace("7+", "maj7")


def _from_german(name: str) -> str:
    def note(match: re.Match[str]) -> str:
        sign = "" if not match[2] else "#" if match[2].lower().startswith("i") else "b"
        return match[0][0].upper().replace("H", "B") + sign

    return _GERMAN_NOTE.sub(note, re.sub(r"(?i)-?dur\b", "", re.sub(r"(?i)-?moll", "m", name)))
