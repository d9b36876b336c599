"""The markings of one MusicXML part: lyrics, slurs, grace notes, decorations and directions."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate
from xml.etree.ElementTree import Element

from ...melody import QUARTER
from ...page.markings import GRACES, MarkingKind
from ..score.bars import HALF_TICK, MAX_MARKINGS, Note, NoteMarking, RouteMark
from ..score.jumps import read_words
from ..score.signs import DECORATIONS, DYNAMICS, MAX_VERSES, STRAY_SYLLABLES, UNKNOWN_SIGNS
from .markings import ROLL_ID
from .values import TYPE_TICKS, WHOLE

DECIMAL = re.compile(r"\d{1,9}(?:\.\d+)?")
_GROUPS = ("articulations", "ornaments", "technical")
_NAMES = {path.rpartition("/")[2]: (name,) for name, path in reversed(DECORATIONS.items())} | {
    "detached-legato": ("tenuto", "staccato"),
    "spiccato": ("wedge",),
    "delayed-turn": ("turn",),
    "delayed-inverted-turn": ("invertedturn",),
    "shake": ("uppermordent",),
}
_NO_MARKINGS = ("tied", "tuplet", "footnote", "level", "accidental-mark")
_REPEATABLE = ("slur-start", "slur-stop", *GRACES)
_WEDGES = {"crescendo": "<", "diminuendo": ">"}
_PRIVATE_GLYPHS = re.compile("[\ue000-\uf8ff]")  # symbols of a music font
_NO_WORDS = re.compile(rf"{_PRIVATE_GLYPHS.pattern}|</?(?:font|sym|[biu])\b[^<>]*>")  # MuseScore leaves such tags in

# A note or rest of a voice: its onset in the bar, its element, and the grace notes before it.
Entry = tuple[float, Element, Sequence[Element]]


def worded_mark(element: Element) -> RouteMark | None:
    """The jump or landing that a direction's words stand for."""
    texts = [words.text or "" for words in element.iter("words")]
    return next(filter(None, map(read_words, [" ".join(texts), *"\n".join(texts).splitlines()])), None)


def metronome_tempo(mark: Element) -> float | None:
    """In quarter notes a minute."""
    beat = TYPE_TICKS.get(mark.findtext("beat-unit", "").strip())
    if not beat or not (count := DECIMAL.search(mark.findtext("per-minute", ""))):
        return None
    dotting: float = 2 - 0.5 ** len(mark.findall("beat-unit-dot"))
    return float(count[0]) * dotting * float(beat) / QUARTER


class PartAnnotations:
    """Gathers a bar's markings by time, and then puts each on the note or rest that stands there.

    `name_of` gives the sounding name of a <pitch>.
    """

    def __init__(self, name_of: Callable[[Element], str]) -> None:
        self.name_of = name_of
        self.timed: list[tuple[float, NoteMarking]] = []
        self.left_out: Counter[str] = Counter()
        self.open_slurs: set[str] = set()  # their numbers
        self.hairpin = "<"
        self.verses: dict[str, int] = {}
        self.last: Note | None = None

    def read_direction(self, direction: Element, time: float) -> None:
        shown = (element for group in direction.findall("direction-type") for element in group)
        markings = [marking for element in shown for marking in self._shown(element)]
        pieces = [each for each in direction.iter("words") if each.get("print-object") != "no"]
        words = " ".join(_NO_WORDS.sub("", " ".join(each.text or "" for each in pieces)).split())
        if words.strip("()=") and not worded_mark(direction):
            has_tempo = any(each.get("tempo") for each in direction.iter("sound"))
            if has_tempo or pieces[0].get("font-weight") == "bold" or any(each[0] == "metronome" for each in markings):
                markings.insert(0, ("tempo", words, 0))
            else:
                markings.append(("words", words, int(direction.get("placement") == "below")))
        # A hairpin ends with the note before its stop.
        self.timed += [(time - 2 * (marking[0] == "hairpin-stop"), marking) for marking in markings]

    def _shown(self, element: Element) -> Iterator[NoteMarking]:
        if element.tag == "dynamics":
            for sign in element:
                if sign.tag in DYNAMICS:
                    yield "dynamic", sign.tag, 0
                elif text := (sign.text or "").strip() if sign.tag == "other-dynamics" else sign.tag:
                    yield "words", text, 1
        elif element.tag == "wedge" and element.get("type") in _WEDGES:
            self.hairpin = _WEDGES[element.get("type", "")]
            yield "hairpin-start", self.hairpin, 0
        elif element.tag == "wedge" and element.get("type") == "stop":
            yield "hairpin-stop", self.hairpin, 0
        elif element.tag == "rehearsal" and (text := (element.text or "").strip()):
            yield "part", text, 0
        elif element.tag == "metronome" and (tempo := round(metronome_tempo(element) or 0)):
            yield "metronome", "", tempo
        elif element.tag not in ("words", "segno", "coda", "other-direction", "wedge", "metronome"):
            self.left_out[UNKNOWN_SIGNS] += element.get("type") not in ("stop", "continue")

    def read_voice(self, entries: Sequence[Entry], trailing: Sequence[Element], others: Sequence[Entry]) -> None:
        """The melody's voice, with the grace notes that end its bar. Other voices may carry some of its words."""
        sung: set[tuple[float, int]] = set()  # onsets and verses
        for onset, element, graces in entries:
            markings = self._graces(graces, "grace") if graces else []
            for notations in element.findall("notations"):
                markings += self._notations(notations, 0)
            for note in (*graces, element):  # a syllable under a grace note goes to the main note
                for lyric in note.findall("lyric"):
                    if (marking := self._syllable(lyric)) and (onset, marking[2]) not in sung:
                        sung.add((onset, marking[2]))
                        markings.append(marking)
            for marking in markings:
                self.timed.append((onset, marking))
        if trailing and entries:
            self.timed += [(entries[-1][0], marking) for marking in self._graces(trailing, "after-grace")]
        onsets = {entry[0] for entry in entries} if others else ()
        for onset, element, _ in others:
            for marking in filter(None, map(self._syllable, element.findall("lyric"))):
                if (onset, marking[2]) not in sung and onset in onsets:
                    sung.add((onset, marking[2]))
                    self.timed.append((onset, marking))
                else:
                    self.left_out[STRAY_SYLLABLES] += 1

    def put_on(self, notes: list[Note], rest_onsets: Collection[float]) -> None:
        """A rest is divided again where a written one has a marking."""
        starts = list(accumulate([note.ticks for note in notes[:-1]], initial=0.0)) if self.timed else []
        for time, marking in self.timed if notes else ():
            index = bisect_right(starts, time + HALF_TICK) - 1
            note = notes[index] if index >= 0 or not self.last else self.last
            if note.pitch is None and time in rest_onsets and HALF_TICK < time - starts[index] < note.ticks - HALF_TICK:
                notes.insert(index + 1, Note(starts[index] + note.ticks - time))
                starts.insert(index + 1, time)
                note.ticks, note = time - starts[index], notes[index + 1]
            if marking[0] == "syllable" and note.pitch is None:
                self.left_out[STRAY_SYLLABLES] += 1
            elif len(note.markings) < MAX_MARKINGS and (marking[0] in _REPEATABLE or marking not in note.markings):
                note.markings += (marking,)
        self.last = notes[-1] if notes else self.last
        self.timed = []

    def _graces(self, graces: Sequence[Element], kind: MarkingKind) -> list[NoteMarking]:
        markings: list[NoteMarking] = []
        place = 0
        for grace in graces:
            if (pitch := grace.find("pitch")) is not None and grace.find("chord") is None:
                is_slashed = kind == "grace" and grace.find("grace[@slash='yes']") is not None
                value = round(WHOLE / TYPE_TICKS.get(grace.findtext("type", "").strip(), QUARTER / 2))
                markings.append(("slashed-grace" if is_slashed else kind, self.name_of(pitch), max(value, 2)))
                place += 1
            for notations in grace.findall("notations"):
                own = list(self._notations(notations, place if kind == "grace" else 0))
                markings += [each for each in own if each[0] != "decoration"]
                self.left_out[UNKNOWN_SIGNS] += sum(each[0] == "decoration" for each in own)
        return markings

    def _notations(self, notations: Element, place: int) -> Iterator[NoteMarking]:
        """`place` is that of a grace note, or 0."""
        for child in sorted(notations, key=lambda child: child.get("type") == "start"):
            if child.tag == "slur":
                name = child.get("number", "1")
                if child.get("type") == "start":
                    self.open_slurs.add(name)
                    yield "slur-start", "", place
                elif child.get("type") == "stop" and name in self.open_slurs:
                    self.open_slurs.remove(name)
                    yield "slur-stop", "", place
            elif child.tag == "dynamics":
                yield from self._shown(child)
            elif child.tag not in _NO_MARKINGS:
                for sign in child if child.tag in _GROUPS else [child]:
                    yield from (("decoration", name, 0) for name in self._decorations(sign, child))

    def _decorations(self, sign: Element, group: Element) -> Sequence[str]:
        if sign.tag == "fingering" and (finger := (sign.text or "").strip()).isdigit() and finger in DECORATIONS:
            return [finger]
        if sign.tag == "fermata" and sign.get("type") == "inverted":
            return ["invertedfermata"]
        if sign.tag == "turn" and group.get("id", "").startswith(ROLL_ID):
            return ["roll"]
        if sign.tag in _NAMES and sign.tag != "fingering":
            return _NAMES[sign.tag]
        self.left_out[UNKNOWN_SIGNS] += sign.get("type") not in ("stop", "continue")
        return []

    def _syllable(self, lyric: Element) -> NoteMarking | None:
        text = ending = ""
        for child in lyric:
            if child.tag == "text":
                text += child.text or ""
            elif child.tag == "syllabic":
                ending = "-" if child.text in ("begin", "middle") else ""
            elif child.tag == "elision":
                text += child.text or "‿"
            elif child.tag == "extend" and child.get("type") != "stop":
                ending = ending or "_"
        if not text.isalpha():
            text = " ".join(_PRIVATE_GLYPHS.sub("‿", text).split())
        name = lyric.get("number") or lyric.get("name") or "1"
        return ("syllable", text + ending, self.verses.get(name) or self._new_verse(name)) if text else None

    def _new_verse(self, name: str) -> int:
        """From a name such as "2" or "part1verse2". Any other takes the next free number."""
        digits = re.search(r"(?<!\d)[1-9]\d?$", name)
        self.verses[name] = int(digits[0]) if digits else min(max(self.verses.values(), default=0) + 1, MAX_VERSES)
        return self.verses[name]
