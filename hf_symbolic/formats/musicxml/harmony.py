"""MusicXML's <harmony> element and a `Chord`, each in the other's terms."""

import re
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ...chord import BASES, NO_CHORD, Chord, degrees_of, is_chord
from ...key import NATURAL_PITCH_CLASSES, fifths_of_name
from ..chords.names import chord_named

# The quality of each of the standard's kinds. The others are for classical analysis, or "none" and "other".
KINDS = {
    "major": "",
    "minor": "m",
    "augmented": "aug",
    "diminished": "dim",
    "dominant": "7",
    "major-seventh": "maj7",
    "minor-seventh": "m7",
    "diminished-seventh": "dim7",
    "augmented-seventh": "aug7",
    "half-diminished": "m7b5",
    "major-minor": "mmaj7",
    "major-sixth": "6",
    "minor-sixth": "m6",
    "dominant-ninth": "9",
    "major-ninth": "maj9",
    "minor-ninth": "m9",
    "dominant-11th": "11",
    "major-11th": "maj11",
    "minor-11th": "m11",
    "dominant-13th": "13",
    "major-13th": "maj13",
    "minor-13th": "m13",
    "suspended-second": "sus2",
    "suspended-fourth": "sus4",
    "power": "5",
}
_KIND_OF_QUALITY = {quality: kind for kind, quality in KINDS.items()}
# For each base that has no kind, the nearest that has.
_NEAREST_BASES = {"69": "6", "m69": "m6", "augmaj7": "maj7", "mmaj9": "mmaj7", "dim9": "dim7", "aug9": "aug7"}
# Kinds that programs write although the standard lacks them.
_UNOFFICIAL_KINDS = {"dominant-seventh": "7", "minor-major": "mmaj7", "augmented-ninth": "aug9"}
_SIGNS = {-2: "bb", -1: "b", 0: "", 1: "#", 2: "##"}
_FIFTH = (5, 0)

_Degrees = frozenset[tuple[int, int]]  # each a number, and its sharps or flats from a major scale


class Degree(NamedTuple):
    value: int
    alter: int
    action: str  # "add", "alter" or "subtract"


def read_harmony(harmony: Element) -> Chord | None:
    """The chord as written, or None for what is no chord symbol, such as a Roman numeral."""
    harmony = _first_chord(harmony)
    kind, text = _kind_of(harmony)
    root = _note_name(harmony, "root")
    if kind == "none":
        if not text:
            return NO_CHORD
        return chord_named(text) or (None if _hides_root(harmony) else _chord_on(root, text))
    printed = _chord_on(root, text) if text else None
    elements = harmony.findall("degree")
    plain = _chord_on(root, quality_of(kind)) if kind or not text else None
    own = frozenset(degrees_of(plain.quality)) if plain else frozenset({(1, 0)})
    chord = plain
    if elements and (plain or kind == "other"):
        degrees = _changed(own, elements)
        quality = _quality_with(degrees, has_plain_fifth=_FIFTH in own) if degrees else None
        chord = None if quality is None else _chord_on(root, quality)
    # One chord has many spellings, so the printed one is kept where it has the same notes, or stands for the degrees.
    stands_for_degrees = {degree.get("print-object") for degree in elements} == {"no"}
    if printed and (not chord or printed.intervals == chord.intervals or stands_for_degrees):
        chord = printed
    return _with_bass(chord, harmony, {number for number, _ in own}) if chord else None


def quality_of(kind: str) -> str:
    """A kind's quality. Any other text is left to be read as a quality itself."""
    return KINDS.get(kind, _UNOFFICIAL_KINDS.get(kind, kind))


def kind_and_degrees(chord: Chord) -> tuple[str, list[Degree]]:
    """A chord in the standard's terms.

    >>> kind_and_degrees(Chord.parse("G7b9"))
    ('dominant', [Degree(value=9, alter=-1, action='add')])
    """
    if chord.root is None:
        return "none", []
    if chord.quality in _KIND_OF_QUALITY:
        return _KIND_OF_QUALITY[chord.quality], []
    base = _NEAREST_BASES.get(chord.base, chord.base)
    own, wanted = degrees_of(base), degrees_of(chord.quality)
    extra = [degree for degree in wanted if degree not in own]
    degrees = []
    for number, sharps in (degree for degree in own if degree not in wanted):
        if altered := next((degree for degree in extra if degree[0] == number), None):
            extra.remove(altered)
        degrees.append(Degree(number, altered[1] - sharps, "alter") if altered else Degree(number, 0, "subtract"))
    # An added seventh counts from a minor one.
    return _KIND_OF_QUALITY[base], degrees + [Degree(number, sharps + (number == 7), "add") for number, sharps in extra]


def text_of(harmony: Element) -> str:
    """Enough for a user to find a symbol that was not read."""
    kind, text = _kind_of(harmony)
    root = "" if _hides_root(harmony) else _note_name(harmony, "root")
    start = root or harmony.findtext("function") or harmony.findtext("numeral/numeral-root") or ""
    return f"{start.strip()} {text or kind}".strip()


def _first_chord(harmony: Element) -> Element:
    """Chords may be stacked in one element, each with its own bass and degrees."""
    roots = [index for index, child in enumerate(harmony) if child.tag in ("root", "function", "numeral")]
    if len(roots) < 2:
        return harmony
    first = Element("harmony")
    first.extend(harmony[: roots[1]])
    return first


def _kind_of(harmony: Element) -> tuple[str, str]:
    kind = harmony.find("kind")
    return ("", "") if kind is None else ((kind.text or "").strip(), kind.get("text", "").strip())


def _hides_root(harmony: Element) -> bool:
    return harmony.find("root/root-step[@text='']") is not None


@lru_cache(maxsize=256)
def _whole_number(text: str | None) -> int | None:
    match = re.fullmatch(r"([+-]?\d{1,3})(?:\.0*)?", (text or "").strip() or "0")
    return int(match[1]) if match else None


def _note_name(harmony: Element, tag: str) -> str:
    """The name of the root or the bass, or nothing."""
    note = harmony.find(tag)
    if note is None:
        return ""
    step, alter = note.findtext(f"{tag}-step", "").strip().upper(), _whole_number(note.findtext(f"{tag}-alter"))
    return step + _SIGNS[alter] if step in NATURAL_PITCH_CLASSES and alter in _SIGNS else ""


def _chord_on(root: str, quality: str) -> Chord | None:
    # Without brackets, a quality such as "b5" would flatten the root.
    return chord_named(f"{root}({quality})" if quality.startswith(("b", "#")) else root + quality) if root else None


def _changed(own: _Degrees, elements: list[Element]) -> _Degrees | None:
    """A kind's degrees after some <degree> elements. An alteration counts from the kind's own degree."""
    added: set[tuple[int, int]] = set()
    removed: set[int] = set()
    sharps = dict(own)
    for element in elements:
        number, alter = (_whole_number(element.findtext(tag)) for tag in ("degree-value", "degree-alter"))
        action = element.findtext("degree-type", "").strip()
        if number is None or alter is None:
            return None
        if action == "subtract":
            removed |= {number} - {1}  # a chord's name cannot leave out its root
        elif action == "alter" and number in sharps:
            removed.add(number)
            # Some programs state the result, as b5 on a half-diminished chord. No chord has that fifth flat twice.
            is_restated = number != 7 and alter == sharps[number]
            added.add((number, alter if is_restated else sharps[number] + alter))
        elif number == 7:  # an added one counts from a dominant chord's, but some write that one with a flat
            added.add((7, -1 if alter == -1 and (5, -1) not in own else alter - 1))
        elif alter or number not in sharps:
            removed |= {number} if sharps.get(number) == 0 and number >= 5 else set()
            added.add((number, alter))
    return frozenset({degree for degree in own if degree[0] not in removed} | added)


@lru_cache(maxsize=1024)
def _quality_with(degrees: _Degrees, has_plain_fifth: bool) -> str | None:
    """The shortest name for some degrees, if they have one. An altered fifth of a plain kind stays an alteration.

    >>> _quality_with(frozenset({(1, 0), (3, 0), (5, 1), (7, -1), (9, -1)}), has_plain_fifth=True)
    '7#5b9'
    """
    names = []
    for base in BASES:
        own = frozenset(degrees_of(base))
        changes = _changes(own, degrees)
        chord = _chord_on("C", base + "".join(changes))
        if chord and frozenset(degrees_of(chord.quality)) == degrees:
            is_unusual = (has_plain_fifth and _FIFTH not in own) or any(change.endswith("7") for change in changes)
            is_unusual |= base == "5" and bool(changes)
            names.append((len(changes) + 1.5 * is_unusual, chord.quality))
    if not names and (7, -2) in degrees:  # a diminished seventh sounds as a sixth
        return _quality_with(degrees - {(7, -2)} | {(6, 0)}, has_plain_fifth)
    return min(names, key=lambda name: name[0])[1] if names else None


def _changes(base: _Degrees, degrees: _Degrees) -> list[str]:
    """What a chord's name would say to turn a base into some degrees."""
    numbers, extra = {number for number, _ in degrees}, sorted(degrees - base)
    changes = [f"no{number}" for number, _ in sorted(base) if number not in numbers]
    suspended = next((degree for degree in ((4, 0), (2, 0)) if degree in extra and "no3" in changes), None)
    if suspended:
        changes = [f"sus{suspended[0]}", *(change for change in changes if change != "no3")]
    has_seventh = 7 in dict(base)
    for number, sharps in (degree for degree in extra if degree != suspended):
        replaces = (number, 0) not in degrees and (number in dict(base) or number == 5 or (number > 7 and has_seventh))
        sign = _SIGNS.get(sharps + (number == 7), "?")
        changes.append(f"{sign}{number}" if sharps and replaces and number != 7 else f"add{sign}{number}")
    return changes


def _with_bass(chord: Chord, harmony: Element, own_numbers: set[int]) -> Chord:
    """An inversion counts the kind's own notes and the thirds above them, and not an added second or sixth."""
    name, inversion = _note_name(harmony, "bass"), _whole_number(harmony.findtext("inversion")) or 0
    if chord.root is None or not (name or inversion):
        return chord
    numbers = [number for number, _ in degrees_of(chord.quality)]
    counted = own_numbers if 3 in numbers else {2, 4, *own_numbers}
    notes = [note for number, note in zip(numbers, chord.notes, strict=True) if number % 2 or number in counted]
    if name:
        bass = fifths_of_name(name)
    elif 0 < inversion < len(notes):
        bass = notes[inversion]
    else:
        return chord
    inverted = chord._replace(bass=None if bass == chord.root else bass)
    return inverted if is_chord(inverted) else chord
