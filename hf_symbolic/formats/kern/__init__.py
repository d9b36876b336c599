"""Humdrum **kern to a `Melody`. A file is a table, with time running down and a column ("spine") for each part."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from ...errors import ReadError
from ...key import MODES, NATURAL_PITCH_CLASSES, Key
from ...kind import kind_named
from ...melody import QUARTER, Melody, Meter
from ...transcription.tracks.track_names import choose_track
from ..discovery.loading import MEGABYTE, check_size, decode_text
from ..score.bars import Note, Score, ScoreBar
from ..score.harmony import add_found_chords, timed_notes
from ..score.repeats import check_played_length, unfold

MAX_KERN_BYTES = 2 * MEGABYTE
_MAX_SPINES = 1000
_PITCH = re.compile(r"([A-Ga-g])\1*")
_DURATION = re.compile(r"(\d+)(?:%(\d+))?")
_METER = re.compile(r"\*M(\d{1,3})/(\d{1,3}(?:%\d{1,3})?)")
_TEMPO = re.compile(r"\*MM(\d{1,4}(?:\.\d+)?)")
_GENRE = re.compile(r"^!!!AGN[^:\n]*:(.*)", re.MULTILINE)
_TONIC = re.compile(r"\*([A-Ga-g])([#-]?):(\w*)")
_TITLE = re.compile(r"^!!!OTL[^:\n]*:(.*)", re.MULTILINE)
_MODE_NAMES = {mode[:3]: mode for mode in MODES} | {"ion": "major", "aeo": "minor"}
_VOICE_NAMES = {
    "soprn": "Soprano",
    "cant": "Soprano",
    "calto": "Contralto",
    "barit": "Baritone",
    "vox": "Voice",
    "violn": "Violin",
    "cello": "Violoncello",
    "flt": "Flute",
}


@dataclass
class _Spine:
    """The tokens of one part. Where it splits into voices, those of the first voice."""

    is_kern: bool = False
    tokens: list[str] = field(default_factory=list)

    @property
    def has_notes(self) -> bool:
        return any(token[0] not in "*=" and "r" not in token and _PITCH.search(token) for token in self.tokens)

    @property
    def name(self) -> str:
        """The printed name, or else that of the instrument's code."""
        names = [token[2:] for token in self.tokens if token.startswith("*I")]
        printed = [name.strip('":[]') for name in names if name.startswith(('"', ":"))]
        coded = [_VOICE_NAMES.get(name, name.capitalize()) for name in names if name[:1].islower()]
        return (printed or coded or [""])[0]


def parse_kern(data: bytes, track: str | int | None = None) -> Melody:
    return read_kern(data, track).perform()


def read_kern(data: bytes, track: str | int | None = None, find_chords: bool = False) -> Score:
    check_size(len(data), MAX_KERN_BYTES)
    text = re.sub(r"\r\n?", "\n", decode_text(data))
    if "**kern" not in text:
        raise ReadError("not a Humdrum file (no **kern spine)")
    # The top part is the rightmost spine.
    spines = [spine for spine in reversed(_read_spines(text)) if spine.is_kern and spine.has_notes]
    if not spines:
        raise ReadError("no notes")
    index, label = choose_track([spine.name for spine in spines], track)
    part = _read_part(spines[index])
    if find_chords:
        add_found_chords(part.bars, (note for each in spines for note in timed_notes(_read_part(each).bars)), part.key)
    title = _TITLE.search(text)
    kind = kind_named(" ".join(_GENRE.findall(text)))
    return Score(part.as_played(), part.key, title[1].strip() if title else "", label, kind, part.tempo)


def _read_part(spine: _Spine) -> "_Part":
    part = _Part()
    for token in spine.tokens:
        part.read(token)
    return part


def _read_spines(text: str) -> list[_Spine]:
    spines: list[_Spine] = []
    columns: list[_Spine] = []  # a spine that has split stands here once for each voice
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip(" \t\ufeff\x00\x1a")
        if not line or line.startswith("!") or not (spines or line.startswith("**")):
            continue
        tokens = re.split(r"\t+", line)
        if not spines:
            spines = [_Spine() for _ in tokens]
            columns = list(spines)
        if not columns:
            if line.startswith("**"):
                raise ReadError(f"a second piece starts at line {number}: save each in a file of its own")
            continue
        if len(tokens) != len(columns):
            raise ReadError(f"line {number} has {len(tokens)} spines in place of {len(columns)}")
        if len(columns) > _MAX_SPINES:
            raise ReadError(f"more spines than the limit of {_MAX_SPINES:,}")
        served = set()
        for spine, token in zip(columns, tokens, strict=True):
            if token.startswith("**"):
                spine.is_kern = token.strip() == "**kern"
            elif token != "." and id(spine) not in served:
                spine.tokens.append(token)
            served.add(id(spine))
        if line.startswith("*"):
            columns = _rearranged(columns, tokens, spines)
    if columns:
        raise ReadError("the file is truncated (no *- ends its spines)")
    return spines


def _rearranged(columns: list[_Spine], tokens: list[str], spines: list[_Spine]) -> list[_Spine]:
    """The columns after a line that splits, joins, adds, exchanges or ends some. New spines are added to `spines`."""
    columns = list(columns)
    exchanged = [index for index, token in enumerate(tokens) if token == "*x"]
    for left, right in zip(exchanged[::2], exchanged[1::2], strict=False):
        columns[left], columns[right] = columns[right], columns[left]
    after: list[_Spine] = []
    for spine, token, previous in zip(columns, tokens, ["", *tokens], strict=False):
        if token == "*-" or token == previous == "*v":
            continue
        after.append(spine)
        if token == "*^":
            after.append(spine)
        elif token == "*+":
            spines.append(_Spine())
            after.append(spines[-1])
    return after


class _Part:
    """Gathers a spine's tokens into bars."""

    def __init__(self) -> None:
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

    @property
    def key(self) -> Key | None:
        """The opening signature, with the stated mode if the two agree."""
        if self.fifths is None or (self.stated_key and self.stated_key.fifths == self.fifths):
            return self.stated_key
        return Key(self.fifths)

    def read(self, token: str) -> None:
        if token.startswith("="):
            self._read_bar_line(token)
        elif token.startswith("*"):
            self._read_interpretation(token)
        elif note := _top_note(token):
            if not self.is_in_bar:
                self.bars.append(ScoreBar(self.meter, starts_repeat=self.starts_repeat))
                self.sections[self.section].append(self.bars[-1])
                self.is_in_bar, self.starts_repeat = True, False
            self.bars[-1].notes.append(note)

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
        elif self.bars:
            return  # only the opening key and tempo are kept
        elif tempo := _TEMPO.match(token):
            self.tempo = float(tempo[1])
        elif token.startswith("*k["):
            self.fifths = token.count("#") - token.count("-")
        elif tonic := _TONIC.match(token):
            mode = _MODE_NAMES.get(tonic[3], "major" if tonic[1].isupper() else "minor")
            self.stated_key = Key.parse(f"{tonic[1].upper()}{tonic[2].replace('-', 'b')} {mode}")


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


def _top_note(token: str) -> Note | None:
    """A note, a rest or a chord's top note. None for a grace note."""
    members = [member for member in token.split() if "q" not in member.lower()]
    if not members or not re.search(r"[\dA-Ga-gr]", members[0]):
        return None
    numerator, denominator = _fraction_of_whole(members[0])
    dotting = 2 - 0.5 ** members[0].count(".")  # each dot adds half of what the last did
    ticks = 4 * QUARTER * numerator / denominator * dotting
    pitched = [(pitch, member) for member in members if (pitch := _pitch(member)) is not None]
    if not pitched:
        return Note(ticks)
    *lower, (pitch, member) = sorted(pitched)
    return Note(ticks, pitch, tied="[" in member or "_" in member, lower_pitches=tuple(each for each, _ in lower))


def _pitch(member: str) -> int | None:
    """Middle C is c. The octaves above it are cc, ccc, and those below C, CC."""
    letters = _PITCH.search(member)
    if not letters or "r" in member:
        return None
    octave = 4 + len(letters[0]) if letters[1].islower() else 5 - len(letters[0])
    return 12 * octave + NATURAL_PITCH_CLASSES[letters[1].upper()] + member.count("#") - member.count("-")
