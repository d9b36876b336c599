"""What an ABC or MusicXML file has on its page, counted without the package's readers."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_ORNAMENTS = {
    "turn": ("~", "R", "roll", "turn", "delayed-turn"),  # MusicXML draws a roll as a turn
    "inverted turn": ("invertedturn", "inverted-turn"),
    "trill": ("T", "trill", "trill-mark"),
    "mordent": ("M", "lowermordent", "mordent"),
    "upper mordent": ("P", "uppermordent", "pralltriller", "inverted-mordent"),
    "staccato": (".", "staccato"),
    "accent": ("L", ">", "accent", "emphasis"),
    "tenuto": ("tenuto",),
    "fermata": ("H", "fermata", "invertedfermata"),
}
_ORNAMENT_OF = {sign: name for name, signs in _ORNAMENTS.items() for sign in signs}
_ABC_NOTE = r"[_^=]*([A-Ga-g][,']*)"
_ABC_SYMBOL = re.compile(
    r'"[^"]*"|![^!\s|]+!|\[[A-Za-z]:[^]]*\]|\{[^}]*\}|\([\d:]+|[:|\]]*\|[:|\]]*\d*|::|\[\d|\.[-(]?|Z\d*'
    rf"|\[(?:[-\d/ ]*{_ABC_NOTE})+[-\d/ ]*\]|[A-Ga-g][,']*|[-()~&zxH-W]"
)
_MODE_FIFTHS = {"m": -3, "min": -3, "aeo": -3, "dor": -2, "mix": -1, "phr": -4, "lyd": 1, "loc": -5}


@dataclass
class Marks:
    """Each marking stands under the number of its note, counted in written order with tied notes as one."""

    found: defaultdict[str, Counter[object]] = field(default_factory=lambda: defaultdict(Counter))
    bars: list[tuple[int, bool]] = field(default_factory=list)  # the notes up to each bar's end, and if it repeats
    header: list[str] = field(default_factory=list)
    notes: int = 0
    fifths: int | None = None

    def add(self, kind: str, *what: object) -> None:
        self.found[kind][what] += 1

    def change_key(self, fifths: int) -> None:
        if self.notes and fifths != self.fifths:
            self.add("key changes", self.notes + 1, fifths)
        self.fifths = fifths


def letters(text: str) -> str:
    """Text without its spaces, signs and accents, which the two formats write differently."""
    plain = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), text).replace("&amp;", "&")
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", plain).casefold()))


def marks_of_musicxml(data: bytes, part_name: str = "") -> Marks:
    """The first voice of the top staff of the named part, or else of the first."""
    root = ElementTree.fromstring(data)
    marks = Marks()
    paths = ("work/*", "movement-title", "identification/creator", "identification/rights", "identification/source")
    marks.header = [
        each.text or "" for path in (*paths, ".//miscellaneous-field", ".//encoder") for each in root.findall(path)
    ]
    names = [part.findtext("part-name", "").strip() for part in root.iter("score-part")]
    part = root.findall("part")[names.index(part_name) if part_name in names else 0]
    slurs: dict[str | None, int] = {}
    held = None
    for measure in part.findall("measure"):
        notes = [note for note in measure.findall("note") if note.findtext("staff", "1") == "1"]
        voice = min((note.findtext("voice", "1") for note in notes if note.get("print-object") != "no"), default="1")
        for child in measure:
            if (fifths := child.findtext("key/fifths")) is not None:
                marks.change_key(int(fifths))
            if child in notes and child.findtext("voice", "1") == voice and child.find("cue") is None:
                held = _read_xml_note(child, marks, slurs, held)
        marks.bars.append((marks.notes, measure.find("barline/repeat[@direction='backward']") is not None))
    return marks


def _read_xml_note(note: Element, marks: Marks, slurs: dict[str | None, int], held: str | None) -> str | None:
    """Gives the pitch that is tied over to the next note."""
    pitch = "".join("".join(each.itertext()).replace("0", "").strip() for each in note.findall("pitch/*"))
    is_grace = note.find("grace") is not None
    if note.find("chord") is None and is_grace:
        marks.add("grace notes", marks.notes + 1, pitch[:1])
    elif note.find("chord") is None:
        marks.notes += bool(pitch) and pitch != held
        held = pitch if note.find("tie[@type='start']") is not None else None
    place = marks.notes + is_grace
    for lyric in note.findall("lyric"):
        if text := letters("".join(each.text or "" for each in lyric.findall("text"))):
            marks.add("syllables", place, int(re.sub(r".*\D", "", lyric.get("number", "1")) or 1), text)
    for sign in sorted(note.iterfind("notations//*"), key=lambda sign: sign.get("type") == "start"):
        if sign.tag in _ORNAMENT_OF and note.find("chord") is None:
            marks.add("ornaments", place, _ORNAMENT_OF[sign.tag])
        elif sign.tag == "slur" and sign.get("type") == "start":
            slurs[sign.get("number", "1")] = place
        elif sign.tag == "slur" and sign.get("type") == "stop" and sign.get("number", "1") in slurs:
            _add_slur(marks, slurs.pop(sign.get("number", "1")), place)
    return held


def _add_slur(marks: Marks, start: int, stop: int) -> None:
    """Its two ends count apart, since ABC cannot say which start belongs to which stop."""
    if start != stop:
        marks.add("slurs", start, "start")
        marks.add("slurs", stop, "stop")


def marks_of_abc(text: str) -> Marks:
    """The first voice of one tune."""
    reader = _AbcMarks()
    for line in text.splitlines():
        reader.read(re.sub(r"(?<!\\)%.*", "", line).strip())
    reader.close_bar("|")
    return reader.marks


class _AbcMarks:
    def __init__(self) -> None:
        self.marks = Marks()
        self.voices: list[str] = []
        self.is_own = True
        self.heads: list[tuple[int, int]] = []  # the note and the bar of each head in the latest line
        self.verse = 0
        self.goes_on = self.is_in_bar = self.is_overlaid = self.is_tied = False
        self.last = ""
        self.slurs: list[int] = []
        self.starting = 0  # slurs that start on the next note
        self.waiting: list[str] = []

    def read(self, line: str) -> None:
        if re.match(r"[A-Za-z]:(?![|:])", line):
            self._field(line[0], line[2:].strip())
        elif self.marks.fifths is not None and line:
            heads = self.heads if self.goes_on else []
            before, self.heads = self.heads, heads
            for symbol in _ABC_SYMBOL.finditer(line):
                if re.match(r"\[[A-Za-z]:", symbol[0]):
                    self._field(symbol[0][1], symbol[0][3:-1].strip())
                elif self.is_own and not (self.is_overlaid and "|" not in symbol[0]):
                    self._symbol(symbol[0])
            self.verse, self.heads = (0, heads) if heads else (self.verse, before)
            self.goes_on = line.endswith("\\") if self.is_own else self.goes_on

    def _field(self, name: str, value: str) -> None:
        if name == "V":
            self.voices.append(value.split()[0])
            self.is_own = self.voices[-1] == self.voices[0] or self.marks.fifths is None
        elif name in "TCOASBDFGHNZRW":
            self.marks.header.append(value)
        elif name == "K" and self.is_own:
            if key := re.match(r"([A-G])([#b]?) *([A-Za-z]{0,3})", value):
                sharps = 7 * (key[2].count("#") - key[2].count("b"))
                self.marks.change_key("FCGDAEB".index(key[1]) - 1 + sharps + _MODE_FIFTHS.get(key[3].lower(), 0))
            self.marks.fifths = self.marks.fifths or 0
        elif name == "w" and self.is_own:
            self._words(value)

    def _words(self, line: str) -> None:
        self.verse += 1
        place = 0
        for word in re.findall(r"(?:\\.|[^-\s_*|])+-?|[-_*|]", line):
            if word == "|":
                while 0 < place < len(self.heads) and self.heads[place][1] == self.heads[place - 1][1]:
                    place += 1
                continue
            if place < len(self.heads) and letters(word):
                self.marks.add("syllables", self.heads[place][0], self.verse, letters(word))
            place += 1

    def _symbol(self, symbol: str) -> None:
        marks = self.marks
        if symbol[0] == '"' or re.match(r"\(\d", symbol):
            return
        if "|" in symbol or symbol == "::" or re.match(r"\[\d", symbol):
            self.close_bar(symbol)
        elif symbol[0] == "{":
            for sign in re.findall(r"[A-Ga-g()]", symbol):
                if sign == "(":
                    self.slurs.append(marks.notes + 1)
                elif sign == ")" and self.slurs:
                    _add_slur(marks, self.slurs.pop(), marks.notes + 1)
                elif sign != ")":
                    marks.add("grace notes", marks.notes + 1, sign.upper())
        elif symbol in ("(", ".("):
            self.starting += 1
        elif symbol == ")" and self.slurs:
            is_chained = len(self.slurs) > 1 and self.slurs[-1] == marks.notes  # as on the b of (a(b)c)
            _add_slur(marks, self.slurs.pop(-2 if is_chained else -1), marks.notes)
        elif symbol in ("-", ".-"):
            self.is_tied = True
        elif symbol == "&":
            self.is_overlaid = True
        elif symbol.strip("!") in _ORNAMENT_OF:
            self.waiting.append(_ORNAMENT_OF[symbol.strip("!")])
        elif re.match(r"[A-Ga-gzxZ\[]", symbol):
            self._head(symbol)

    def _head(self, symbol: str) -> None:
        marks = self.marks
        if pitches := re.findall(_ABC_NOTE, symbol):
            marks.notes += not (self.is_tied and self.last in pitches)
            self.heads.append((marks.notes, len(marks.bars)))
        if symbol[0] == "Z":
            marks.bars += [(marks.notes, False)] * (int(symbol[1:] or 1) - 1)
        self.last, self.is_tied, self.is_in_bar = pitches[-1] if pitches else "", "-" in symbol, True
        self.slurs += [marks.notes] * self.starting
        self.starting = 0
        self._place_ornaments()

    def _place_ornaments(self) -> None:
        for name in dict.fromkeys(self.waiting):
            self.marks.add("ornaments", self.marks.notes, name)
        self.waiting = []

    def close_bar(self, symbol: str) -> None:
        self._place_ornaments()
        if self.is_in_bar:
            self.marks.bars.append((self.marks.notes, False))
        if symbol[0] == ":" and self.marks.bars:
            self.marks.bars[-1] = self.marks.notes, True
        self.is_in_bar = self.is_overlaid = False
