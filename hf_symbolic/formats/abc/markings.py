"""How ABC writes a page's header fields, decorations, grace notes and jumps. The reader shares these tables."""

import re
from collections.abc import Callable, Sequence

from ...kind import kind_named
from ...page import PART_ORDER, Marking, Page
from ..score.bars import NoteMarking
from ..score.signs import DECORATIONS, DYNAMICS
from .fields import escaped

FIELD_NAMES = {
    "T": "subtitle",
    "C": "composer",
    "O": "origin",
    "A": "area",
    "S": "source",
    "B": "book",
    "D": "discography",
    "F": "file",
    "G": "group",
    "H": "history",
    "N": "notes",
    "Z": "transcription",
    "W": "words",
}
# What starts the line of each field that is written before the music. Any other field is written as a note.
_FIELD_STARTS = {name: f"{letter}:" for letter, name in FIELD_NAMES.items()} | {
    "lyricist": "C:Words: ",
    "arranger": "C:Arranged by ",
    "translator": "C:Translated by ",
    "rights": "N:",
    PART_ORDER: "P:",
}
_SHORT_SIGNS = {"staccato": ".", "roll": "~"}
_OTHER_NAMES = {
    **{".": "staccato", "~": "roll", "R": "roll", "T": "trill", "H": "fermata", "L": "accent", "J": "slide"},
    **{"M": "lowermordent", "P": "uppermordent", "u": "upbow", "v": "downbow", ">": "accent", "^": "marcato"},
    **{"emphasis": "accent", "mordent": "lowermordent", "pralltriller": "uppermordent", "+": "plus", "tr": "trill"},
    **{"trill(": "trill", "turnx": "invertedturn", "dot": "staccato"},
}
_HAIRPINS = {"<": "<", ">": ">", "crescendo": "<", "diminuendo": ">"}
# The marking for each name between two exclamation marks, or short sign.
SIGNS: dict[str, NoteMarking] = {
    **{name: ("decoration", name, 0) for name in DECORATIONS},
    **{other: ("decoration", name, 0) for other, name in _OTHER_NAMES.items()},
    **{name: ("dynamic", name, 0) for name in DYNAMICS},
    **{f"{name}(": ("hairpin-start", shape, 0) for name, shape in _HAIRPINS.items()},
    **{f"{name})": ("hairpin-stop", shape, 0) for name, shape in _HAIRPINS.items()},
}
_STANDARD_DYNAMIC = re.compile(r"p{1,4}|f{1,4}|m[pf]|sfz")
_STANDARD_JUMPS = {"segno": "segno", "coda": "coda", "Fine": "fine", "D.C.": "D.C.", "D.S.": "D.S."}

NoteText = Callable[[str], str]  # from a name such as "F#5" to ABC, with any accidental that it needs there


def kind_of_rhythm(text: str) -> str | None:
    """The kind of tune that an R: field names."""
    return kind_named(text) or text.lower() or None


def usual_grace_value(count: int) -> int:
    """One grace note is drawn as an eighth, and several as sixteenths."""
    return 8 if count == 1 else 16


def header_lines(page: Page, kind: str | None) -> list[str]:
    """The lines between the title and the meter, R: among them."""
    rhythms = page.texts("rhythm")
    if not rhythms or kind_of_rhythm(rhythms[0]) != kind:
        rhythms = [kind] if kind else []
    fields = sorted(page.fields, key=lambda field: field[0] != "subtitle")
    lines = [
        _FIELD_STARTS.get(name, f"N:{escaped(name)}: ") + escaped(line)
        for name, text in fields
        if name not in ("rhythm", "words")
        for line in text.splitlines()
    ]
    return [*lines, *(f"R:{escaped(text)}" for text in rhythms)]


def closing_lines(page: Page) -> list[str]:
    """The verses that stand under the music."""
    return [f"W:{escaped(line)}" for text in page.texts("words") for line in text.splitlines() or [""]]


def tempo_field(markings: Sequence[Marking], metronome: str = "") -> str:
    """The Q: field for a note's markings, or nothing. `metronome` is the opening mark, such as "3/8=110"."""
    words = " ".join(each.text for each in markings if each.kind == "tempo")
    metronome = next((f"1/4={each.number}" for each in markings if each.kind == "metronome"), metronome)
    value = " ".join(filter(None, [words and f'"{_inline(words)}"', metronome]))
    return value and f"Q:{value}"


def fields_before(markings: Sequence[Marking], is_first: bool) -> str:
    """What comes before a note's chord symbol and tuplet. The first note's tempo is in the header."""
    fields = [f"P:{_inline(each.text)}" for each in markings if each.kind == "part"]
    return "".join(f"[{field}]" for field in [*fields, "" if is_first else tempo_field(markings)] if field)


def before_note(markings: Sequence[Marking], note_text: NoteText) -> str:
    """What comes straight before a note or rest."""
    graces = [each for each in markings if each.kind in ("grace", "slashed-grace")]
    slurs = [each for each in markings if each.kind.startswith("slur")]
    text = _grace_group(graces, slurs, note_text)
    text += "(" * sum(each.kind == "slur-start" and not 0 < each.number <= len(graces) for each in slurs)
    return text + "".join(map(_sign, sorted(markings, key=lambda each: each.kind == "decoration")))


def after_note(markings: Sequence[Marking], note_text: NoteText) -> str:
    """What follows a note's length and tie, before any > or <."""
    stops = sum(each.kind == "slur-stop" and not each.number for each in markings)
    return ")" * stops + _grace_group([each for each in markings if each.kind == "after-grace"], [], note_text)


def sign_text(words: str) -> str:
    """One of a bar's landings or jumps."""
    return f"!{_STANDARD_JUMPS[words]}!" if words in _STANDARD_JUMPS else f'"^{_inline(words)}"'


def _grace_group(graces: Sequence[Marking], slurs: Sequence[Marking], note_text: NoteText) -> str:
    if not graces:
        return ""
    text = "/" if graces[0].kind == "slashed-grace" else ""
    usual = usual_grace_value(len(graces))
    for place, grace in enumerate(graces, 1):
        value = grace.number if grace.number > 0 else usual
        length = "" if value == usual else f"/{value // usual}" if value > usual else str(usual // value)
        ends = [each.kind for each in slurs if each.number == place]
        text += "(" * ends.count("slur-start") + note_text(grace.text) + length + ")" * ends.count("slur-stop")
    return f"{{{text}}}"


def _sign(marking: Marking) -> str:
    _, kind, text, number, _ = marking
    if kind == "decoration" and (text in DECORATIONS or text == "segno"):
        return _SHORT_SIGNS.get(text, f"!{text}!")
    if kind == "dynamic" and _STANDARD_DYNAMIC.fullmatch(text):
        return f"!{text}!"
    if kind in ("words", "dynamic"):
        return f'"{"_" if number or kind == "dynamic" else "^"}{_inline(text)}"'
    if kind.startswith("hairpin"):
        return f"!{'<' if text == '<' else '>'}{'(' if kind == 'hairpin-start' else ')'}!"
    return ""


def _inline(text: str) -> str:
    """Text within a line of music, where a quotation mark or a bracket would end it."""
    quoted = re.sub(r'(^|[\s(])"', r"\1“", escaped(text))
    return quoted.translate(str.maketrans('"[]', "”()"))
