"""A page's markings and jumps as MusicXML elements, for the writer."""

from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element

from ...page import Marking
from ..score.bars import Sign
from ..score.directions import printable
from ..score.jumps import read_words
from ..score.signs import DECORATIONS, DYNAMICS
from .values import TYPE_TICKS, WHOLE, add

ROLL_ID = "roll"  # a roll is drawn as a turn, and known again by how the id of its <ornaments> starts
_GRACE_TYPES = {round(WHOLE / ticks): name for name, ticks in TYPE_TICKS.items() if ticks < WHOLE}
_EIGHTH = 8
_SYLLABIC = {(False, False): "single", (False, True): "begin", (True, True): "middle", (True, False): "end"}
_SOUNDS = {
    Sign.SEGNO: {"segno": "segno"},
    Sign.CODA: {"coda": "coda"},
    Sign.TO_CODA: {"tocoda": "coda"},
    Sign.FINE: {"fine": "yes"},
    Sign.DA_CAPO: {"dacapo": "yes"},
    Sign.DAL_SEGNO: {"dalsegno": "segno"},
}
_MAX_SLURS = 6  # open at once


class MarkingWriter:
    """Writes one part's markings in order. It remembers which slurs and words are still open.

    `add_pitched` fills a grace note's <note> from a name such as "F#5" and a <type>, with any accidental to be shown.
    """

    def __init__(self, add_pitched: Callable[[Element, str, str], None]) -> None:
        self.add_pitched = add_pitched
        self.open_slurs = 0
        self.open_words: set[int] = set()  # the verses
        self.rolls = 0

    def add_before(self, measure: Element, markings: Sequence[Marking]) -> None:
        """The directions and grace notes that come before a note or rest, and before its chord symbols."""
        for marking in markings:
            _add_direction(measure, marking)
        self._add_graces(measure, [each for each in markings if each.kind in ("grace", "slashed-grace")], markings)

    def add_to_note(self, note: Element, markings: Sequence[Marking]) -> None:
        """Slurs, decorations and lyrics. These come last in a <note>."""
        self._add_slurs(note, markings, 0)
        for marking in markings:
            if marking.kind == "decoration" and marking.text in DECORATIONS:
                self._add_decoration(_notations(note), marking.text)
        for marking in sorted(markings, key=lambda each: each.number):
            if marking.kind == "syllable":
                self._add_syllable(note, marking.text, marking.number)

    def add_after(self, measure: Element, markings: Sequence[Marking]) -> None:
        self._add_graces(measure, [each for each in markings if each.kind == "after-grace"], ())
        if any(each.kind == "hairpin-stop" for each in markings):
            add(_direction(measure, "below"), "wedge", type="stop")

    def _add_graces(self, measure: Element, graces: Sequence[Marking], markings: Sequence[Marking]) -> None:
        for place, grace in enumerate(graces, 1):
            note = add(measure, "note")
            add(note, "grace", **{"slash": "yes"} if grace.kind == "slashed-grace" else {})
            self.add_pitched(note, grace.text, _GRACE_TYPES.get(grace.number, "eighth"))
            if len(graces) > 1 and all(each.number >= _EIGHTH for each in graces):
                shape = "begin" if place == 1 else "end" if place == len(graces) else "continue"
                for level in range(1, min(each.number // _EIGHTH for each in graces).bit_length() + 1):
                    add(note, "beam", shape, number=str(level))
            self._add_slurs(note, markings, place)

    def _add_slurs(self, note: Element, markings: Sequence[Marking], place: int) -> None:
        ends = [each.kind for each in markings if each.number == place]
        for _ in range(min(ends.count("slur-stop"), self.open_slurs)):
            add(_notations(note), "slur", type="stop", number=str(min(self.open_slurs, _MAX_SLURS)))
            self.open_slurs -= 1
        for _ in range(ends.count("slur-start")):
            self.open_slurs += 1
            add(_notations(note), "slur", type="start", number=str(min(self.open_slurs, _MAX_SLURS)))

    def _add_decoration(self, notations: Element, name: str) -> None:
        group, _, tag = DECORATIONS[name].rpartition("/")
        parent = add(notations, group) if group else notations
        element = add(parent, tag, name if name.isdigit() else None)
        if name == "invertedfermata":
            element.set("type", "inverted")
        elif name == "roll":
            self.rolls += 1
            parent.set("id", f"{ROLL_ID}{self.rolls}")

    def _add_syllable(self, note: Element, text: str, verse: int) -> None:
        lyric = add(note, "lyric", number=str(verse))
        goes_on = text.endswith("-")
        add(lyric, "syllabic", _SYLLABIC[verse in self.open_words, goes_on])
        add(lyric, "text", printable(text[:-1] if text.endswith(("-", "_")) else text))
        if text.endswith("_"):
            add(lyric, "extend")
        self.open_words = self.open_words | {verse} if goes_on else self.open_words - {verse}


def add_sign(measure: Element, words: str) -> None:
    """One of a bar's landings or jumps, both as it is printed and as it is played."""
    mark = read_words(words)
    direction = add(measure, "direction", placement="above")
    shown = add(direction, "direction-type")
    if mark and mark.sign in (Sign.SEGNO, Sign.CODA):
        add(shown, mark.sign.name.lower())
    else:
        add(shown, "words", printable(words), justify="right")
    if mark:
        add(direction, "sound", **_SOUNDS[mark.sign])


def _notations(note: Element) -> Element:
    found = note.find("notations")
    return add(note, "notations") if found is None else found


def _direction(measure: Element, placement: str = "above") -> Element:
    return add(add(measure, "direction", placement=placement), "direction-type")


def _add_direction(measure: Element, marking: Marking) -> None:
    text = printable(marking.text)
    match marking.kind:
        case "dynamic" if text in DYNAMICS:
            add(add(_direction(measure, "below"), "dynamics"), text)
        case "hairpin-start":
            add(_direction(measure, "below"), "wedge", type="crescendo" if text == "<" else "diminuendo")
        case "words":
            add(_direction(measure, "below" if marking.number else "above"), "words", text)
        case "tempo":
            add(_direction(measure), "words", text).set("font-weight", "bold")
        case "part":
            add(_direction(measure), "rehearsal", text)
        case "decoration" if text == "segno":
            add(_direction(measure), "segno")
        case "metronome" if marking.number > 0:
            metronome = add(_direction(measure), "metronome")
            add(metronome, "beat-unit", "quarter")
            add(metronome, "per-minute", marking.number)
            add(measure[-1], "sound", tempo=str(marking.number))
