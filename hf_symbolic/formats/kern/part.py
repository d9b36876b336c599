"""One **kern spine as written bars."""

import re
from collections import defaultdict

from ...errors import ReadError
from ...key import MODES, NATURAL_PITCH_CLASSES, OCTAVE, Key
from ...melody import QUARTER, Meter
from ...page.markings import MarkingKind, note_name
from ..score.bars import Note, NoteMarking, ScoreBar
from ..score.repeats import check_played_length, unfold
from .spines import PITCH, Spine

_DURATION = re.compile(r"(\d+)(?:%(\d+))?")
_METER = re.compile(r"\*M(\d{1,3})/(\d{1,3}(?:%\d{1,3})?)")
_TEMPO = re.compile(r"\*MM(\d{1,4}(?:\.\d+)?)")
_TONIC = re.compile(r"\*([A-Ga-g])([#-]?):(\w*)")
_MODE_NAMES = {mode[:3]: mode for mode in MODES} | {"ion": "major", "aeo": "minor"}
_GRACE_VALUES = ("2", "4", "8", "16", "32", "64")
_DECORATIONS = {
    **{"'": "staccato", "`": "wedge", "~": "tenuto", "^": "accent", ";": "fermata", ",": "breath", "t": "trill"},
    **{"T": "trill", "m": "lowermordent", "M": "lowermordent", "w": "uppermordent", "W": "uppermordent"},
    **{"S": "turn", "$": "invertedturn", "v": "upbow", "u": "downbow"},
}
_SIGNS: dict[str, NoteMarking] = {
    "(": ("slur-start", "", 0),
    ")": ("slur-stop", "", 0),
    **{sign: ("decoration", name, 0) for sign, name in _DECORATIONS.items()},
}


class SpineReader:
    """Gathers a spine's tokens into bars."""

    def __init__(self, spine: Spine) -> None:
        self.bars: list[ScoreBar] = []
        self.sections: defaultdict[str, list[ScoreBar]] = defaultdict(list)
        self.section = ""
        self.expansion: list[str] = []  # the sections in playing order
        self.meter = Meter()
        self.tempo: float | None = None
        self.fifths: int | None = None
        self.stated_key: Key | None = None
        self.is_in_bar = False
        self.starts_repeat = False
        self.common_time = False
        self.key: Key | None = None  # the opening one
        self.signature = Key(0).signature
        self.waiting: list[NoteMarking] = []  # for the next note
        self.time = 0.0
        self.notes: dict[int, Note] = {}  # by line
        self.times: dict[int, float] = {}  # of each line that has a note, a rest or a bar line
        self.bar_lines: set[int] = set()
        for line, token in zip(spine.lines, spine.tokens, strict=True):
            if token.startswith("="):
                self._read_bar_line(token)
                self.times[line] = self.time
                self.bar_lines.add(line)
            elif token.startswith("*"):
                self._read_interpretation(token)
            elif note := self._top_note(token):
                self._add(note, line)

    def add_lyrics(self, spine: Spine, verse: int) -> None:
        """Humdrum puts a hyphen on both sides of a break within a word."""
        for line, token in zip(spine.lines, spine.tokens, strict=True):
            note, text = self.notes.get(line), token.strip().removeprefix("-")
            if note and note.pitch is not None and text.strip("|%_-"):
                note.markings += (("syllable", text, verse),)

    def _add(self, note: Note, line: int) -> None:
        if not self.is_in_bar:
            self.bars.append(ScoreBar(self.meter, starts_repeat=self.starts_repeat))
            self.sections[self.section].append(self.bars[-1])
            self.is_in_bar, self.starts_repeat = True, False
        self.bars[-1].notes.append(note)
        self.notes[line], self.times[line] = note, self.time
        self.time += note.ticks

    def as_played(self) -> list[ScoreBar]:
        """An expansion list such as *>[A,A,B] gives the order. Without one, the repeat signs do."""
        if not self.expansion:
            return unfold(self.bars)
        played = list(self.sections[""])
        for name in self.expansion:
            if name not in self.sections:
                raise ReadError(f"the expansion list names a section {name[:20]!r} that is not there")
            played += self.sections[name]
            check_played_length(len(played))
        return played

    def _read_bar_line(self, token: str) -> None:
        self.is_in_bar = False
        if self.bars and re.search(r":[|!]", token):
            self.bars[-1].plays = 2
        elif self.bars and ("||" in token or "==" in token):
            self.bars[-1].bar_line = "||" if "||" in token else "|]"
        if re.search(r"[|!]:", token):
            self.starts_repeat = True

    def _read_interpretation(self, token: str) -> None:
        if token.startswith("*>["):
            self.expansion = [name.strip() for name in token[3:].rstrip("] ").split(",") if name.strip()]
        elif token.startswith("*>") and "[" not in token:
            self.section, self.is_in_bar = token[2:].strip(), False
            self.sections.setdefault(self.section, [])
        elif meter := _METER.match(token):
            self.meter, self.is_in_bar = _meter(int(meter[1]), meter[2]), False
        elif token.startswith("*met("):
            self.common_time |= token.startswith(("*met(c)", "*met(c|)"))
        elif (tempo := _TEMPO.match(token)) and not self.bars:
            self.tempo = float(tempo[1])
        elif token.startswith("*k["):
            self.fifths = token.count("#") - token.count("-")
            self._change_key()
        elif tonic := _TONIC.match(token):
            mode = _MODE_NAMES.get(tonic[3], "major" if tonic[1].isupper() else "minor")
            self.stated_key = Key.parse(f"{tonic[1].upper()}{tonic[2].replace('-', 'b')} {mode}")
            self._change_key()

    def _change_key(self) -> None:
        """The key is the signature, with the stated mode if the two agree."""
        key = self.stated_key or Key(0)
        if self.fifths is not None and key.fifths != self.fifths:
            key = Key(self.fifths)
        if not self.bars:
            self.key = key
        elif key.signature != self.signature or any(kind == "key" for kind, _, _ in self.waiting):
            self.waiting = [("key", str(key), 0), *(each for each in self.waiting if each[0] != "key")]
        self.signature = key.signature

    def _top_note(self, token: str) -> Note | None:
        """A note, a rest or a chord's top note. A grace note waits for the next."""
        members = [member for member in token.split() if "q" not in member.lower()]
        if not members:
            self._read_grace(token)
        if not members or not re.search(r"[\dA-Ga-gr]", members[0]):
            return None
        numerator, denominator = _fraction_of_whole(members[0])
        dotting = 2 - 0.5 ** members[0].count(".")  # each dot adds half of what the last did
        note = Note(4 * QUARTER * numerator / denominator * dotting)
        markings, self.waiting = [*self.waiting, *(_SIGNS[sign] for sign in dict.fromkeys(token) if sign in _SIGNS)], []
        if pitched := sorted((sum(pitch[1:]), member, pitch) for member in members if (pitch := _pitch(member))):
            note.pitch, member, (letter, natural, accidental) = pitched[-1]
            note.tied, note.lower_pitches = "[" in member or "_" in member, tuple(each[0] for each in pitched[:-1])
            if accidental != self.signature[letter] and abs(accidental) <= 2:
                markings.append(("spelling", note_name(natural, note.pitch), 0))
        note.markings = tuple(markings)
        return note

    def _read_grace(self, token: str) -> None:
        """One q is a slashed grace note, and two are a plain one."""
        if (pitch := _pitch(token.partition(" ")[0])) and abs(pitch[2]) <= 2:
            name, value = note_name(pitch[1], pitch[1] + pitch[2]), _DURATION.search(token)
            kind: MarkingKind = "slashed-grace" if token.count("q") == 1 else "grace"
            self.waiting.append((kind, name, int(value[1]) if value and value[1] in _GRACE_VALUES else 8))
            if "(" in token:
                self.waiting.append(("slur-start", "", sum("grace" in each[0] for each in self.waiting)))


def _meter(beats: int, unit: str) -> Meter:
    """A beat that is longer than a whole note, as in *M3/0, is counted in whole notes."""
    whole_notes, parts = _fraction_of_whole(unit)
    return Meter.parse(f"{beats * whole_notes}/{parts}")


def _fraction_of_whole(text: str) -> tuple[int, int]:
    """4 is a quarter, 3%2 is two thirds, and 0, 00 and 000 are two, four and eight whole notes."""
    match = _DURATION.search(text)
    if not match:
        return 1, 4
    if len(match[0]) > 12:
        raise ReadError(f"{text[:20]!r} has no possible duration")
    if int(match[1]) == 0:
        return 2 ** len(match[1]), 1
    return int(match[2] or 1), int(match[1])


def _pitch(member: str) -> tuple[str, int, int] | None:
    """The letter, its white key and its sharps. Middle C is c, the octaves above are cc, ccc, and those below C, CC."""
    letters = PITCH.search(member)
    if not letters or "r" in member:
        return None
    octave = 4 + len(letters[0]) if letters[1].islower() else 5 - len(letters[0])
    letter = letters[1].upper()
    return letter, OCTAVE * octave + NATURAL_PITCH_CLASSES[letter], member.count("#") - member.count("-")
