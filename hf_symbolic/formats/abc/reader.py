"""One ABC 2.1 tune to a `Melody`."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, pairwise

from ...chord import Chord
from ...errors import ReadError
from ...key import Key
from ...kind import kind_named
from ...melody import MAX_NOTES, QUARTER, Melody, Meter
from ..chords.names import as_sounding
from ..score.bars import DOWNBEAT_REMARK, JUMPS, Note, RouteMark, Score, ScoreBar, Sign, fills_bars
from ..score.harmony import add_found_chords, timed_notes
from ..score.jumps import place_marks, read_words
from ..score.repeats import check_played_length, unfold
from . import fields as fields
from .book import DECORATION, FIELD, QUOTED, is_music, is_prose
from .chords import ANNOTATION_SIGNS, ChordLine, chords_named, copy_chords

_LENGTH = r"(?: *(?:\d+(?: ?/+\d*)?|/+\d*))?"
_PASSES = r"\d+(?:[,-]\d+)*"
# Whatever this does not match (slurs, spaces, one-letter ornaments) has no effect on the notes.
_SYMBOL = re.compile(
    rf"""(?P<note>(?:\^\^?|__?|=)?[A-Ga-g][,']*{_LENGTH})"""
    rf"""|(?P<bar_line>(?:(?::+ ?)?(?:\[\||\|)[|\]]*:*|::+|:\])(?: ?{_PASSES})?)"""
    rf"""|(?P<text>"[^"]*"|{DECORATION}|[HOS])"""
    r"""|(?P<grace_notes>\{[^{}|]*\})"""
    rf"""|(?P<rest>[zxZX]{_LENGTH})"""
    r"""|(?P<broken>>+|<+)"""
    r"""|(?P<tie>-(?:\d+(?:/+\d*)?|/+\d*)?)"""
    r"""|(?P<tuplet>\(\d+(?::\d*){0,2})"""
    r"""|(?P<field>\[[A-Za-z]:[^][]*\])"""
    rf"""|(?P<ending>\[{_PASSES})"""
    r"""|(?P<open_chord>\[)"""
    rf"""|(?P<close_chord>\]{_LENGTH})"""
    r"""|(?P<overlay>\(&|&\)|&+)"""
    r"""|(?P<spacer>y\d*)"""
    r"""|(?P<stray>\d+|/|")"""
)
_SHORTHANDS = {"H": "!fermata!", "O": "!coda!", "S": "!segno!"}
_DEFINABLE = re.compile(rf"{QUOTED.pattern}|[H-Wh-w~]")
_DEFINITION = re.compile(r'([H-Wh-w~]) *= *([!+][^!+]{0,40}[!+]|"[^"]{0,40}")?')
# (3 puts three notes in the time of two, and so on. Other numbers depend on the meter.
_TUPLET_TIMES = {2: 3, 3: 2, 4: 3, 6: 2, 8: 3}
_NO_SIGNATURE = Key(0).signature
_MAX_BROKEN_SIGNS = 8
_MAX_VOICES = 32  # each costs a pass through the tune
_MAX_TUNE_CHARACTERS = 20 * MAX_NOTES


def parse_tune(lines: list[str]) -> Melody:
    return read_tune(lines).perform()


def read_tune(lines: list[str], find_chords: bool = False) -> Score:
    if sum(map(len, lines)) > _MAX_TUNE_CHARACTERS:
        raise ReadError(f"the tune is longer than the limit of {_MAX_TUNE_CHARACTERS:,} characters")
    tune = _read_voice(lines)
    if not tune.chord_line and tune.voice_with_chords:
        with suppress(ReadError):  # a mistake in another voice does not cost the melody
            other = _read_voice(lines, tune.voice_with_chords)
            copy_chords(other.bars, tune.bars)
            tune.unread += other.unread
    elif find_chords and not tune.chord_line:
        notes = list(timed_notes(tune.bars))
        for voice in list(tune.other_voices)[:_MAX_VOICES]:
            with suppress(ReadError):
                notes += timed_notes(_read_voice(lines, voice).bars)
        add_found_chords(tune.bars, notes, tune.sounding_key)
    return tune.play()


def _read_voice(lines: list[str], voice: str | None = None) -> "_Tune":
    tune = _Tune(voice, reads_later_voice=voice is not None)
    for line in lines:
        if found := FIELD.match(line):
            tune.read_field(found[1], found[2])
        elif not tune.in_header:
            tune.read_line(line)
        elif is_music(line):
            raise ReadError("music comes before any K: line")
    if tune.in_header:
        raise ReadError("the tune has no K: line")
    tune.finish()
    return tune


@lru_cache(maxsize=4096)
def _parse_note(text: str) -> tuple[int | None, str, int, float]:
    """The accidental, the letter, the pitch of the plain letter, and the length in unit notes."""
    body = text.lstrip("^_=")
    letter, length = body[0], body[1:].lstrip(",'")
    natural = fields.natural_pitch(body)
    return fields.ACCIDENTALS.get(text[: -len(body)]), letter.upper(), natural, fields.parse_length(length)


def _open_repeats_at_double_bars(bars: list[ScoreBar]) -> None:
    """A repeat with no opening sign goes back to the latest double bar, except the first, which starts the tune."""
    implied: ScoreBar | None = None
    is_open = True
    for previous, bar in pairwise([ScoreBar(None), *bars]):
        if previous.closes_section and not bar.ending:
            implied = bar
        if bar.starts_repeat:
            is_open = True
        if bar.plays or bar.ending:
            if implied and not is_open:
                implied.starts_repeat = True
            implied = None
            is_open = 1 in bar.ending and not bar.plays


def _end_at_fermata(bars: list[ScoreBar], fermatas: list[ScoreBar]) -> None:
    """Older books have no Fine: after the jump, the tune ends at the fermata on a double bar."""
    ending = next((bar for bar in fermatas if bar.closes_section), None)
    signs = {mark.sign for bar in bars for mark in bar.marks} if ending else set()
    if ending and signs & JUMPS and not signs & {Sign.FINE, Sign.CODA, Sign.TO_CODA}:
        ending.marks += (RouteMark(Sign.FINE),)


@dataclass(slots=True)
class _Tune:
    """Reads one voice, by default the first, into bars, one symbol at a time."""

    voice: str | None = None
    reads_later_voice: bool = False  # music before any V: field is then not its own
    current_voice: str = ""
    in_other_voice: bool = False
    other_voices: dict[str, None] = field(default_factory=dict)  # in order
    voice_with_chords: str | None = None  # the first of the others that has any

    in_header: bool = True
    title: str = ""
    kind: str | None = None
    tempo_field: str = ""
    tempo: float | None = None
    key: Key | None = None
    signature: dict[str, int] = field(default_factory=_NO_SIGNATURE.copy)
    shifts: dict[str, int] = field(default_factory=dict)
    shift: int = 0
    opening_shift: int = 0
    meter: Meter | None = field(default_factory=Meter)
    meters: tuple[Meter, ...] = ()  # all that the M: field names
    unit: float = 0.0
    defined_symbols: dict[str, str] = field(default_factory=dict)
    accidental_scope: str = "pitch"
    part_order: str = ""
    part_starts: dict[str, int] = field(default_factory=dict)

    bars: list[ScoreBar] = field(default_factory=list)
    bar: ScoreBar = field(default_factory=lambda: ScoreBar(None))
    marks: list[tuple[int, RouteMark]] = field(
        default_factory=list
    )  # each with the count of notes before it
    fermatas: list[ScoreBar] = field(default_factory=list)
    overlaid_bars: float = 0.0  # how many more bar lines a second voice runs for
    in_long_overlay: bool = False
    overlay_time: float | None = None  # in a second voice that starts with this bar
    accidentals: dict[str | int, int] = field(default_factory=dict)
    last: Note | None = None
    chord: list[Note] | None = None  # notes struck together, which is no chord symbol
    broken_factor: float = 1.0
    tuplet_factor: float = 1.0
    tuplet_notes: int = 0
    chord_line: ChordLine = field(default_factory=ChordLine)
    unread: list[str] = field(default_factory=list)

    def read_field(self, name: str, value: str) -> None:
        if name == "V":
            self._voice(value)
        elif name == "P" and self.in_header:
            self.part_order = fields.parse_part_order(value)
        elif name == "P" and self.part_order and re.fullmatch(r"[A-Z]\b.*", value):
            self._close_bar()
            self.part_starts.setdefault(value[0], len(self.bars))
        elif name == "U" and (definition := _DEFINITION.match(value)):
            self.defined_symbols[definition[1]] = definition[2] or ""
        elif self.in_other_voice:
            return
        elif name == "P":
            self._text(value)
        elif name == "R" and not self.kind:
            self.kind = kind_named(value) or fields.parse_text(value).lower() or None
        elif name == "T" and not self.title:
            self.title = fields.parse_text(value)
        elif name == "Q" and not self.last:
            self.tempo_field = value
        elif name == "r" and value == DOWNBEAT_REMARK:
            self.bar.forces_downbeat = True
        elif name == "M":
            self.meters = fields.parse_meters(value)
            self.meter = self.meters[0] if self.meters else None
        elif name == "L":
            self.unit = float(4 * QUARTER * fields.parse_unit(value))
        elif name == "I" and value.startswith("propagate-accidentals"):
            self.accidental_scope = value.split()[-1]
        elif name == "K":
            self._key(value)

    def read_line(self, line: str) -> None:
        if self.defined_symbols:
            line = _DEFINABLE.sub(lambda symbol: self.defined_symbols.get(symbol[0], symbol[0]), line)
        if is_prose(line):
            return
        for symbol in _SYMBOL.finditer(line):
            kind, text = symbol.lastgroup, symbol[0]
            if kind == "note" and not self.in_other_voice and not self.overlaid_bars:
                self._note(text)
            elif kind == "field":
                self.read_field(text[1], text[3:-1].strip())
            elif self.in_other_voice:
                if text[0] == '"' and not self.voice_with_chords and chords_named(text[1:-1]):
                    self.voice_with_chords = self.current_voice
            elif self.overlaid_bars:
                self._skip_overlaid(kind, text)
            elif kind == "bar_line":
                self._bar_line(text)
            elif kind == "stray":
                raise ReadError(f"stray {text[:9]!r} in {line[max(symbol.start() - 12, 0) : symbol.start() + 8]!r}")
            else:
                self._sign(kind, text)
        self._close_chord("]")

    def finish(self) -> None:
        self._close_bar()
        self.chord_line.add_to(self.bars)

    @property
    def sounding_key(self) -> Key | None:
        return self.key.transpose(self.opening_shift) if self.key else None

    def play(self) -> Score:
        return Score(self._played_bars(), self.sounding_key, self.title, "", self.kind, self.tempo, tuple(self.unread))

    def _played_bars(self) -> list[ScoreBar]:
        _open_repeats_at_double_bars(self.bars)
        if not self.part_order or not set(self.part_order) <= set(self.part_starts):
            _end_at_fermata(self.bars, self.fermatas)
            return unfold(place_marks(self.bars))
        for bar in self.bars:
            bar.marks = ()  # the order of the parts already says where to go
        starts = list(self.part_starts.values())
        stops = [*starts[1:], len(self.bars)]
        parts = {name: self.bars[a:b] for name, a, b in zip(self.part_starts, starts, stops, strict=True)}
        played = unfold(self.bars[: starts[0]])
        for name in self.part_order:
            played += unfold(parts[name])
            check_played_length(len(played))
        return played

    def _sign(self, kind: str | None, text: str) -> None:
        """Grace notes have no effect."""
        match kind:
            case "text" if text[0] == '"':
                self._quoted(text[1:-1])
            case "text":
                self._text(_SHORTHANDS.get(text, text)[1:-1])
            case "rest":
                self._rest(text)
            case "broken":
                self._broken(text)
            case "tie":
                self._tie(text)
            case "tuplet":
                self._tuplet(text)
            case "ending":
                self._ending(text)
            case "open_chord":
                self._open_chord()
            case "close_chord":
                self._close_chord(text)
            case "overlay":
                self._overlay(text)
            case "spacer":
                self.chord_line.pass_spacer(len(self.bars), len(self.bar.notes))

    def _quoted(self, words: str) -> None:
        if chords := self._sounding_chords(words):
            self.chord_line.write(chords)
            return
        self._text(words)
        if words.strip() and not words.startswith(ANNOTATION_SIGNS) and not read_words(words):
            self.unread.append(words.strip())

    def _sounding_chords(self, words: str) -> list[Chord]:
        return [as_sounding(chord, self.shift, self.key) for chord in chords_named(words)]

    def _text(self, words: str) -> None:
        if words in ("fermata", "H"):
            self.fermatas.append(self.bar)
        elif mark := read_words(words):
            self.marks.append((len(self.bar.notes), mark))

    def _overlay(self, text: str) -> None:
        """Each & takes a second voice back by a bar. Between `(&` and `&)`, it goes back to the `(&`."""
        self.overlay_time = 0.0 if text == "&" and not self.in_long_overlay else None
        if text in ("(&", "&)"):
            self.in_long_overlay = text == "(&"
            self.overlaid_bars = 0
        else:
            self.overlaid_bars = math.inf if self.in_long_overlay else len(text)

    def _skip_overlaid(self, kind: str | None, text: str) -> None:
        if text == "&)":
            self._overlay(text)
        elif kind == "bar_line":
            self.overlaid_bars -= 1
            if not self.overlaid_bars:
                self._bar_line(text)
        elif self.overlay_time is not None:
            self.overlay_time = self._follow_overlay(kind, text, self.overlay_time)

    def _follow_overlay(self, kind: str | None, text: str, time: float) -> float | None:
        """Chords on rests in a second voice, as in `G4 & "C"x2 "D"x2`. Gives the time after the symbol, if known."""
        if kind == "text" and text[0] == '"':
            for chord in self._sounding_chords(text[1:-1])[:1]:
                self.chord_line.write_in_bar(len(self.bars), chord.at(round(time)))
        elif kind == "rest":
            with suppress(ReadError):
                return time + self.unit * fields.parse_length(text[1:])
        elif text == "&":
            return 0.0
        return time if kind in ("text", "spacer") else None

    def _voice(self, value: str) -> None:
        voice = (value.split() or ["1"])[0]
        # Music before any V: field belongs to voice 1.
        self.voice = self.voice or ("1" if self.last else voice)
        self.current_voice = voice
        self.in_other_voice = voice != self.voice and not self.in_header
        if voice == self.voice:
            self._shift(value)
        else:
            self.other_voices[voice] = None

    def _key(self, value: str) -> None:
        if parsed := fields.parse_key(value):
            key, self.signature = parsed
            self.key = self.key if self.last else key
            self.accidentals = {}
        self._shift(value)
        if not self.unit:
            short_bars = self.meter and self.meter.bar_ticks < 3 * QUARTER
            self.unit = QUARTER / 4 if short_bars else QUARTER / 2
        if self.in_header:
            self.in_header, self.in_other_voice = False, self.reads_later_voice

    def _shift(self, value: str) -> None:
        self.shifts.update(fields.parse_shifts(value))
        self.shift = sum(self.shifts.values())
        if not self.last:
            self.opening_shift = self.shift

    def _note(self, text: str) -> None:
        accidental, letter, natural, length = _parse_note(text)
        scope = natural if self.accidental_scope == "octave" else letter
        if accidental is None:
            pitch = natural + self.accidentals.get(scope, self.signature[letter])
        else:
            pitch = natural + accidental
            if self.accidental_scope != "not":
                self.accidentals[scope] = accidental
        note = Note(self.unit * length, pitch + self.shift, False, natural, accidental is not None)
        if self.chord is None:
            self._add(note)
        else:
            self.chord.append(note)

    def _rest(self, text: str) -> None:
        unit = (self.meter or Meter()).bar_ticks if text[0].isupper() else self.unit
        if self.chord is None:
            self._add(Note(unit * fields.parse_length(text[1:])))

    def _add(self, note: Note) -> None:
        note.ticks *= self.broken_factor
        self.broken_factor = 1.0
        if self.tuplet_notes:
            self.tuplet_notes -= 1
            note.ticks *= self.tuplet_factor
        if not self.bar.notes:
            self.bar.meter = self.meter
            if self.tempo_field and not self.last:  # only now is the unit note length known
                self.tempo = fields.parse_tempo(self.tempo_field, self.unit / QUARTER)
        if self.chord_line.is_waiting:
            self.chord_line.reach_note(len(self.bars), len(self.bar.notes))
        self.bar.notes.append(note)
        self.last = note

    def _broken(self, text: str) -> None:
        if self.last:
            short = 0.5 ** min(len(text), _MAX_BROKEN_SIGNS)
            before, self.broken_factor = (2 - short, short) if text[0] == ">" else (short, 2 - short)
            self.last.ticks *= before

    def _tie(self, text: str) -> None:
        """Some write the tie before the length, as in `A-3`."""
        note = self.chord[-1] if self.chord else self.last
        if note:
            note.tied = True
            note.ticks *= fields.parse_length(text[1:])

    def _tuplet(self, text: str) -> None:
        """`(notes:time:count` puts `notes` in the time of `time`, for the next `count` notes."""
        numbers = [int(digits[:3] or 0) for digits in text[1:].split(":")]
        notes, time, count = [*numbers, 0, 0][:3]  # 0 where left out
        if not notes:
            raise ReadError(f"{text[:20]} is not a tuplet")
        time = time or _TUPLET_TIMES.get(notes, 3 if self.meter and self.meter.is_compound else 2)
        self.tuplet_factor, self.tuplet_notes = time / notes, count or notes

    def _open_chord(self) -> None:
        self._close_chord("]")
        self.chord = []

    def _close_chord(self, text: str) -> None:
        chord, self.chord = self.chord, None
        if chord:
            top = max(chord, key=lambda note: note.pitch or 0)
            top.ticks = chord[0].ticks * fields.parse_length(text[1:])
            top.lower_pitches = tuple(note.pitch for note in chord if note.pitch and note is not top)
            self._add(top)

    def _ending(self, text: str) -> None:
        self._close_bar()
        self.bar.ending = fields.parse_ending(text)

    def _bar_line(self, text: str) -> None:
        self._close_bar()
        self.accidentals = {}
        if text == "|":
            return
        sign = text.rstrip("0123456789,- ").replace(" ", "")
        if self.bars and sign[0] == ":":
            # Each colon is one more pass, but `::` is short for `:|:`.
            repeats = len(sign) - len(sign.lstrip(":")) if sign.strip(":") else 1
            self.bars[-1].plays = 1 + repeats
        if self.bars and sign != "|":
            self.bars[-1].closes_section = True
        if sign[-1] == ":":
            self.bar.starts_repeat = True
        if text[-1].isdigit():
            self._ending(text)

    def _close_bar(self) -> None:
        if self.chord is not None:
            self._close_chord("]")
        if self.marks:
            self._attach_marks()
        if not self.bar.notes:
            return
        if len(self.meters) > 1:
            fitting = (meter for meter in self.meters if fills_bars(self.bar.ticks, meter))
            self.meter = self.bar.meter = max(fitting, key=lambda meter: meter.bar_ticks, default=self.meter)
        self.bars.append(self.bar)
        self.bar = ScoreBar(None)
        check_played_length(len(self.bars))

    def _attach_marks(self) -> None:
        """A mark between two bar lines with no notes stands at the end of the bar before."""
        if self.bar.notes:
            times = [0.0, *accumulate(note.ticks for note in self.bar.notes)]
            length = times[-1] or 1
            self.bar.marks += tuple(mark._replace(position=times[notes] / length) for notes, mark in self.marks)
        elif self.bars:
            self.bars[-1].marks += tuple(mark._replace(position=1) for _, mark in self.marks)
        else:
            return
        self.marks = []
