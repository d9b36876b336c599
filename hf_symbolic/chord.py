"""Chord symbols: a root, a quality and a bass, read as people spell them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self

from .errors import UserError
from .key import FIFTH, OCTAVE, fifths_of, fifths_of_name, name_of

# A quality is one of these bases, then any changes such as "b9" or "sus4". Each base lists its degrees.
BASES = {
    "": "1 3 5",
    "m": "1 b3 5",
    "dim": "1 b3 b5",
    "aug": "1 3 #5",
    "5": "1 5",
    "6": "1 3 5 6",
    "m6": "1 b3 5 6",
    "69": "1 3 5 6 9",
    "m69": "1 b3 5 6 9",
    "7": "1 3 5 b7",
    "maj7": "1 3 5 7",
    "m7": "1 b3 5 b7",
    "mmaj7": "1 b3 5 7",
    "dim7": "1 b3 b5 bb7",
    "aug7": "1 3 #5 b7",
    "augmaj7": "1 3 #5 7",
    "9": "1 3 5 b7 9",
    "maj9": "1 3 5 7 9",
    "m9": "1 b3 5 b7 9",
    "mmaj9": "1 b3 5 7 9",
    "dim9": "1 b3 b5 bb7 9",
    "aug9": "1 3 #5 b7 9",
    "11": "1 3 5 b7 9 11",
    "maj11": "1 3 5 7 9 11",
    "m11": "1 b3 5 b7 9 11",
    "13": "1 3 5 b7 9 13",
    "maj13": "1 3 5 7 9 13",
    "m13": "1 b3 5 b7 9 13",
}
MAX_NAME_LENGTH = 40
_SEMITONES = {1: 0, 2: 2, 3: 4, 4: 5, 5: 7, 6: 9, 7: 11, 9: 14, 11: 17, 13: 21}  # up a major scale

_SIGNS = str.maketrans({"♯": "#", "♭": "b", "♮": "", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "∆": "Δ", "△": "Δ"})
_NO_CHORD = re.compile(r"n\.?c\.?|nochord|tacet", re.IGNORECASE)
# Nottingham writes a bass in lower case, with + for a sharp and - for a flat.
_NAME = re.compile(r"(?P<root>[A-G](?:##|bb|#|b)?)(?P<quality>.*?)(?:/(?P<bass>[A-Ga-g](?:##|bb|[#b+-])?))?")
_ALTERNATIVE = re.compile(r"\((?!(?i:add|aug|alt|dim))[A-G][^()]*\)$")  # as in "A(F#m)"
_MAJOR = r"(?>[Mm]ajor|MAJOR|[Mm]aj|MAJ|MA(?!DD)|[Mm]a(?!dd)|M|Δ|\^|j)"
# Other spellings of a quality, each with ours. They are replaced in this order.
_SPELLINGS = [
    (r"SUS|Sus", "sus"),
    (r"ADD|Add", "add"),
    (r"^-5$", "b5"),
    (r"^7(?:M|[Mm]aj)$", "maj7"),
    (r"^(?:[Mm]inor|[Mm]in|MIN?|[Mm]i|-)", "m"),
    (r"[Δ^](?!\d)", "maj7"),
    (rf"^{_MAJOR}(?!7|9|11|13)", ""),
    (rf"^(m|aug|\+)?/?{_MAJOR}(?=7|9|11|13)", r"\1maj"),
    (r"^[øØ]9", "m9b5"),
    (r"^(?:[øØ]|half-?dim|h(?=7))7?", "m7b5"),
    (r"^(?:[Dd]iminished|[Dd]im|DIM|[o°º˚]|[d0](?=7?$))", "dim"),
    (rf"^dim{_MAJOR}7", "dimadd#7"),
    (r"^(?:[Aa]ugmented|[Aa]ug5?|AUG|\+5?|5\+|a(?=7?$))", "aug"),
    (r"^dom(?=\d)", ""),
    (r"^(7|9|maj7)(?:\+|aug)$", r"aug\1"),
    (r"(?<=[m\d])(?:aug5?|/?5[+#]|\+)$", "#5"),
    (r"(?<=\d)(?:dim5|/?5[-b])$", "b5"),
    (r"^(m?)(?:6(?:/|add)9|9/6)", r"\g<1>69"),
    (r"^(m|maj|)7/(9|11|13)$", r"\1\2"),
    (r"(?<=\d)/(?=[-+b#]\d|sus)", ""),
    (r"^2$", "add2"),
    (r"^m([24])$", r"madd\1"),
    (r"^4$", "sus4"),
    (r"^sus4?(7|9|13)$", r"\1sus4"),
    (r"sus(?![24])", "sus4"),
    (r"\+(?=\d)", "#"),
    (r"-(?=\d)", "b"),
    (r"(?<!add)#4", "#11"),
    (r"b10", "#9"),
    (r"omit", "no"),
    (r"(?<=no3)rd|(?<=no5)th|(?<=7)th$", ""),
    (r"^alt$", "7alt"),
    (r"alt$", "#5#9"),
]
CHANGES = (
    *("sus2", "sus4", "no3", "no5"),
    *(f"{sign}{degree}" for sign in "b#" for degree in (5, 6, 9, 11, 13)),
    *(f"add{sign}{degree}" for sign in ("", "b", "#") for degree in (2, 4, 6, 7, 9, 11, 13)),
)
_CHANGE = "|".join(CHANGES)
_QUALITY = re.compile(rf"({'|'.join(sorted(BASES, key=len, reverse=True))})((?:{_CHANGE})*)")


class Chord(NamedTuple):
    """A chord symbol, which holds from `tick` until the next. With no root it is "N.C.".

    The root and the bass are places on the line of fifths, with C at 0, so they keep their spelling.

    >>> chord = Chord.parse("F#-7(b5)/a")
    >>> str(chord), str(chord.transpose(-2)), chord.triad, sorted(chord.pitch_classes)
    ('F#m7b5/A', 'Em7b5/G', 'dim', [0, 4, 6, 9])
    """

    root: int | None
    quality: str = ""
    bass: int | None = None
    tick: int = 0

    @classmethod
    def parse(cls, text: str, tick: int = 0) -> Self:
        parts = _read_name(text) if isinstance(text, str) and len(text) <= MAX_NAME_LENGTH else None
        if parts is None:
            raise UserError(f"{str(text)[:MAX_NAME_LENGTH]!r} is not a chord such as Am7, Bb/D or N.C.")
        return cls(*parts, tick)

    def at(self, tick: int) -> Self:
        return self._replace(tick=tick)

    @property
    def root_class(self) -> int | None:
        """The root's pitch class, with C as 0."""
        return None if self.root is None else FIFTH * self.root % OCTAVE

    @property
    def bass_class(self) -> int | None:
        """The pitch class of the lowest note, which is the root unless a bass is named."""
        return self.root_class if self.bass is None else FIFTH * self.bass % OCTAVE

    @property
    def base(self) -> str:
        """The quality without its changes: a key of `BASES`."""
        return _split_quality(self.quality)[0]

    @property
    def changes(self) -> list[str]:
        """What the quality changes in its base, such as "b9", "add9", "sus4" or "no5"."""
        return _split_quality(self.quality)[1]

    @property
    def suffix(self) -> str:
        """The quality as it is printed after the root."""
        # Without brackets, "C(b5)" would be read as a chord on C flat.
        quality = f"({self.quality})" if self.quality.startswith(("b", "#")) else self.quality
        return quality.replace("mmaj7", "m(maj7)").replace("mmaj9", "m(maj9)").replace("dimadd#7", "dim(maj7)")

    @property
    def intervals(self) -> tuple[int, ...]:
        """The semitones from the root up to each note, without the bass."""
        return () if self.root is None else _intervals(self.quality)

    @property
    def notes(self) -> tuple[int, ...]:
        """Each note from the root up, without the bass, as a place on the line of fifths.

        >>> [name_of(note) for note in Chord.parse("E7b9").notes]
        ['E', 'G#', 'B', 'D', 'F']
        """
        if self.root is None:
            return ()
        return tuple(
            self.root + fifths_of(_SEMITONES[number], fifths_of_name("F")) + sharps * fifths_of_name("C#")
            for number, sharps in degrees_of(self.quality)
        )

    @property
    def pitch_classes(self) -> frozenset[int]:
        """Those of every note, the bass too."""
        if self.root_class is None or self.bass_class is None:
            return frozenset()
        return frozenset({self.bass_class, *((self.root_class + interval) % OCTAVE for interval in self.intervals)})

    @property
    def triad(self) -> str | None:
        """One of "major", "minor", "dim" and "aug", or "sus" where there is no third."""
        if self.root is None:
            return None
        has_fifth = FIFTH in self.intervals
        if _SEMITONES[3] in self.intervals:
            return "aug" if not has_fifth and FIFTH + 1 in self.intervals else "major"
        if _SEMITONES[3] - 1 in self.intervals:
            return "dim" if not has_fifth and FIFTH - 1 in self.intervals else "minor"
        return "sus"

    def sounds_like(self, other: Self | None) -> bool:
        """Whether the two are the same chord, however each is spelt and wherever it stands."""
        if other is None or self.quality != other.quality:
            return False
        return self.root_class == other.root_class and self.bass_class == other.bass_class

    def simply_spelt(self) -> Self:
        """With no double sharp or flat."""
        root, bass = (None if note is None else _with_one_sign(note) for note in (self.root, self.bass))
        return self._replace(root=root, bass=bass)

    def transpose(self, semitones: int, fifths: int | None = None) -> Self:
        """Move the root and the bass. `fifths` is how far the key moves, so that they are spelt to suit it."""
        if self.root is None or (semitones % OCTAVE == 0 and not fifths):
            return self
        if fifths is None:
            root = fifths_of(FIFTH * self.root + semitones, _FLATTEST_ROOT)
        else:
            root = _with_one_sign(self.root + fifths)
        bass = None if self.bass is None else _with_one_sign(self.bass + root - self.root)
        return self._replace(root=root, bass=bass)

    def __str__(self) -> str:
        if self.root is None:
            return "N.C."
        bass = "" if self.bass is None else f"/{name_of(self.bass)}"
        return f"{name_of(self.root)}{self.suffix}{bass}"


NO_CHORD = Chord(None)
_FLATTEST_ROOT = fifths_of_name("Db")
_FLATTEST_WITH_ONE_SIGN, _SHARPEST_WITH_ONE_SIGN = fifths_of_name("Fb"), fifths_of_name("B#")
_FLATTEST, _SHARPEST = fifths_of_name("Fbb"), fifths_of_name("B##")


def chord_changes(chords: Iterable[Chord]) -> tuple[Chord, ...]:
    """Leave out each chord that only says again what holds."""
    changes: list[Chord] = []
    for chord in chords:
        if not chord.sounds_like(changes[-1] if changes else NO_CHORD):
            changes.append(chord)
    return tuple(changes)


def is_chord(chord: object) -> bool:
    """Whether a value is a `Chord` that could have been read from its name."""
    if not isinstance(chord, Chord) or type(chord.tick) is not int or not isinstance(chord.quality, str):
        return False
    if chord.root is None:
        return not chord.quality and chord.bass is None
    notes = [chord.root] if chord.bass is None else [chord.root, chord.bass]
    are_notes = all(type(note) is int and _FLATTEST <= note <= _SHARPEST for note in notes)
    return are_notes and _QUALITY.fullmatch(chord.quality) is not None


def _with_one_sign(fifths: int) -> int:
    """Respell a note that would need a double sharp or flat."""
    while fifths > _SHARPEST_WITH_ONE_SIGN:
        fifths -= OCTAVE
    while fifths < _FLATTEST_WITH_ONE_SIGN:
        fifths += OCTAVE
    return fifths


@lru_cache(maxsize=4096)
def _read_name(text: str) -> tuple[int | None, str, int | None] | None:
    """The root, quality and bass, or None for text that is not a chord."""
    text = "".join(text.translate(_SIGNS).split())
    if re.fullmatch(r"\(.*\)|\[.*\]", text):  # a chord that may be left out
        text = text[1:-1]
    if _NO_CHORD.fullmatch(text):
        return None, "", None
    match = _NAME.fullmatch(_ALTERNATIVE.sub("", text))
    if not match:
        return None
    quality = re.sub(r"[(),]", "", re.sub(r"\((9|11|13)\)", r"add\1", match["quality"]))
    for spelling, ours in _SPELLINGS:
        quality = re.sub(spelling, ours, quality)
    if not _QUALITY.fullmatch(quality):
        return None
    root = fifths_of_name(match["root"])
    bass = fifths_of_name(match["bass"].capitalize().replace("+", "#").replace("-", "b")) if match["bass"] else root
    return root, quality, None if bass == root else bass


def _split_quality(quality: str) -> tuple[str, list[str]]:
    match = _QUALITY.fullmatch(quality)
    if not match:
        raise UserError(f"{quality!r} is not a chord's quality such as m7 or 7b9")
    return match[1], re.findall(_CHANGE, match[2])


@lru_cache(maxsize=1024)
def _intervals(quality: str) -> tuple[int, ...]:
    return tuple(sorted({_SEMITONES[number] + sharps for number, sharps in degrees_of(quality)}))


@lru_cache(maxsize=1024)
def degrees_of(quality: str) -> tuple[tuple[int, int], ...]:
    """The number of each degree in rising order, with its sharps, or its flats when negative."""
    base, changes = _split_quality(quality)
    degrees = set(BASES[base].split())
    for change in changes:
        degree = re.sub("sus|no|add", "", change)
        if change.startswith("sus"):
            degrees = degrees - {"3", "b3"} | {degree}
        elif change.startswith("no"):
            degrees -= {degree, f"b{degree}", f"#{degree}"}
        elif change.startswith("add"):
            degrees.add({"7": "b7", "#7": "7"}.get(degree, degree))  # a plain seventh is a minor one
        else:
            degrees = degrees - {degree[1:]} | {degree}
    return tuple(sorted((int(degree.lstrip("b#")), degree.count("#") - degree.count("b")) for degree in degrees))
