"""MusicXML's <harmony> element and a `Chord`, each in the other's terms."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ...chord import BASES, NO_CHORD, Chord, is_chord
from ...key import fifths_of_name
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
# Each as a base that has a kind, and a change to it.
_BASES_WITHOUT_KIND = {
    "69": ["6", "add9"],
    "m69": ["m6", "add9"],
    "augmaj7": ["maj7", "#5"],
    "mmaj9": ["mmaj7", "add9"],
    "dim9": ["dim7", "add9"],
    "aug9": ["aug7", "add9"],
}
# Kinds that programs write although the standard lacks them.
_UNOFFICIAL_KINDS = {"dominant-seventh": "7", "minor-major": "mmaj7", "augmented-ninth": "aug9"}
_WITH_SEVENTH = {"": "7", "m": "m7", "aug": "aug7", "dim": "m7b5"}
_WITH_MAJOR_SEVENTH = {"": "maj7", "m": "mmaj7", "aug": "augmaj7"}
_WITH_NINTH = {"7": "9", "maj7": "maj9", "m7": "m9", "mmaj7": "mmaj9", "aug7": "aug9", "6": "69", "m6": "m69"}
_SIGNS = {-2: "bb", -1: "b", 0: "", 1: "#", 2: "##"}


class Degree(NamedTuple):
    value: int
    alter: int
    action: str  # "add", "alter" or "subtract"


def read_harmony(harmony: Element) -> Chord | None:
    """The chord as written, or None for what is no chord symbol, such as a Roman numeral."""
    kind, text = _kind_of(harmony)
    root = _note_name(harmony, "root")
    if kind == "none":
        if not text:
            return NO_CHORD
        return chord_named(text) or (None if _hides_root(harmony) else _chord_on(root, text))
    printed = _chord_on(root, text) if text else None
    quality = KINDS.get(kind, _UNOFFICIAL_KINDS.get(kind, kind))
    plain = _chord_on(root, quality) if kind or not text else None
    degrees = harmony.findall("degree")
    chord = _with_degrees(plain, degrees) if plain else None
    # One chord has many spellings, so the printed one is kept where it has the same notes, or stands for the degrees.
    stands_for_degrees = {degree.get("print-object") for degree in degrees} == {"no"}
    if printed and (not chord or printed.intervals == chord.intervals or stands_for_degrees):
        chord = printed
    return _with_bass(chord, harmony) if chord else None


def kind_and_degrees(chord: Chord) -> tuple[str, list[Degree]]:
    """A chord in the standard's terms.

    >>> kind_and_degrees(Chord.parse("G7b9"))
    ('dominant', [Degree(value=9, alter=-1, action='add')])
    """
    if chord.root is None:
        return "none", []
    if chord.quality in _KIND_OF_QUALITY:
        return _KIND_OF_QUALITY[chord.quality], []
    base, *changes = *_BASES_WITHOUT_KIND.get(chord.base, [chord.base]), *chord.changes
    degrees = []
    for change in changes:
        value, alter = int(change.lstrip("adnosub#")), change.count("#") - change.count("b")
        if change.startswith("sus"):
            degrees += [Degree(3, 0, "subtract"), Degree(value, 0, "add")]
        elif change.startswith("no"):
            degrees.append(Degree(value, 0, "subtract"))
        elif change.startswith("add") or str(value) not in BASES[base].split():
            degrees.append(Degree(value, 0 if change == "addb7" else alter, "add"))
        else:
            degrees.append(Degree(value, alter, "alter"))
    return _KIND_OF_QUALITY[base], degrees


def text_of(harmony: Element) -> str:
    """Enough for a user to find a symbol that was not read."""
    kind, text = _kind_of(harmony)
    root = "" if _hides_root(harmony) else _note_name(harmony, "root")
    start = root or harmony.findtext("function") or harmony.findtext("numeral/numeral-root") or ""
    return f"{start.strip()} {text or kind}".strip()


def _kind_of(harmony: Element) -> tuple[str, str]:
    kind = harmony.find("kind")
    return ("", "") if kind is None else ((kind.text or "").strip(), kind.get("text", "").strip())


def _hides_root(harmony: Element) -> bool:
    return harmony.find("root/root-step[@text='']") is not None


def _whole_number(text: str | None) -> int | None:
    match = re.fullmatch(r"([+-]?\d{1,3})(?:\.0*)?", (text or "").strip() or "0")
    return int(match[1]) if match else None


def _note_name(harmony: Element, tag: str) -> str:
    """The name of the root or the bass, or nothing."""
    step = harmony.findtext(f"{tag}/{tag}-step", "").strip().upper()
    alter = _whole_number(harmony.findtext(f"{tag}/{tag}-alter"))
    return step + _SIGNS[alter] if re.fullmatch("[A-G]", step) and alter in _SIGNS else ""


def _chord_on(root: str, quality: str) -> Chord | None:
    # Without brackets, a quality such as "b5" would flatten the root.
    return chord_named(f"{root}({quality})" if quality.startswith(("b", "#")) else root + quality) if root else None


def _with_degrees(chord: Chord, degrees: list[Element]) -> Chord | None:
    """An added degree counts from a dominant chord's, so a plain added 7 is a minor seventh."""
    if not degrees:
        return chord
    base, changes = chord.base, chord.changes
    for degree in sorted(degrees, key=lambda degree: _whole_number(degree.findtext("degree-value")) or 0):
        value, alter = (_whole_number(degree.findtext(tag)) for tag in ("degree-value", "degree-alter"))
        action = degree.findtext("degree-type", "").strip()
        if value is None or alter not in _SIGNS:
            return None
        name = f"{_SIGNS[alter]}{value}"
        has_seventh = "7" in BASES[base]
        if action == "subtract":
            if value in (3, 5):
                changes.append(f"no{value}")
        elif action == "alter" or (alter and value == 5) or (alter and value > 7 and has_seventh):
            if alter:
                changes.append(name)
        elif name in ("7", "b7") and base in _WITH_SEVENTH:
            base = _WITH_SEVENTH[base]
        elif name == "#7" and base in _WITH_MAJOR_SEVENTH:
            base = _WITH_MAJOR_SEVENTH[base]
        elif name == "9" and base in _WITH_NINTH:
            base = _WITH_NINTH[base]
        elif name not in ("1", "3", "5"):
            changes.append(f"add{name}")
        if base == "m7b5":
            base, changes = "m7", ["b5", *changes]
    for value in (2, 4):
        if {"no3", f"add{value}"} <= set(changes):
            changes = [f"sus{value}", *(change for change in changes if change not in ("no3", f"add{value}"))]
    changed = _chord_on("C", base + "".join(changes))
    return changed._replace(root=chord.root) if changed else None


def _with_bass(chord: Chord, harmony: Element) -> Chord:
    if chord.root is None:
        return chord
    inversion = _whole_number(harmony.findtext("inversion")) or 0
    if name := _note_name(harmony, "bass"):
        bass = fifths_of_name(name)
    elif 0 < inversion < len(chord.notes):
        bass = chord.notes[inversion]
    else:
        return chord
    inverted = chord._replace(bass=None if bass == chord.root else bass)
    return inverted if is_chord(inverted) else chord
