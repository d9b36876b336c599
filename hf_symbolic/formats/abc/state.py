"""What the fields of an ABC tune have said so far: its header, and the key, meter and voice that hold."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from ...key import Key
from ...melody import QUARTER, Meter
from ...page import PART_ORDER
from ..score.bars import NoteMarking
from . import fields
from .book import QUOTED
from .markings import FIELD_NAMES, kind_of_rhythm

_DEFINABLE = re.compile(rf"{QUOTED.pattern}|[H-Wh-w~]")
_DEFINITION = re.compile(r'([H-Wh-w~]) *= *([!+][^!+]{0,40}[!+]|"[^"]{0,40}")?')
_NO_SIGNATURE = Key(0).signature
_IN_QUOTES = re.compile(r'"([^"]*)"')
_LONGEST_JOINED_TEXT = 1000
MAX_PLAIN_NOTES = 1000

PlainNote = tuple[float, int, bool, int, bool]  # the first fields of a `Note`


@lru_cache(maxsize=256)
def _plain_notes(unit: float, shift: int, *signatures: tuple[tuple[str, int], ...]) -> dict[str, PlainNote]:
    """A table of notes with no accidental, which is filled as they are read and shared by tunes with these settings."""
    return {}


@dataclass(slots=True)
class FieldState:
    """Follows one voice, by default the first. Fields that add to the next note's markings put them in `waiting`."""

    voice: str | None = None
    reads_later_voice: bool = False  # music before any V: field is then not its own
    current_voice: str = ""
    in_other_voice: bool = False
    other_voices: dict[str, None] = field(default_factory=dict)  # in order

    in_header: bool = True
    has_started: bool = False  # whether a note or rest has been read
    title: str = ""
    kind: str | None = None
    header: list[tuple[str, str]] = field(default_factory=list)
    part_order: str = ""
    tempo_field: str = ""
    waiting: list[NoteMarking] = field(default_factory=list)

    opening_key: Key | None = None  # as it sounds
    key: Key | None = None  # as it is written
    signature: dict[str, int] = field(default_factory=_NO_SIGNATURE.copy)  # with any accidentals that K: adds
    key_signature: dict[str, int] = field(default_factory=_NO_SIGNATURE.copy)  # without them
    accidentals: dict[str | int, int] = field(default_factory=dict)  # in this bar
    accidental_scope: str = "pitch"
    shifts: dict[str, int] = field(default_factory=dict)
    shift: int = 0  # the semitones by which the voice sounds higher than it is written
    meter: Meter | None = field(default_factory=Meter)
    meters: tuple[Meter, ...] = ()  # all that the M: field names
    common_time: bool = False
    unit: float = 0.0
    plain_notes: dict[str, PlainNote] = field(default_factory=dict)
    defined_symbols: dict[str, str] = field(default_factory=dict)

    def read(self, name: str, value: str) -> None:
        if name == "V":
            self._voice(value)
        elif name == "U" and (definition := _DEFINITION.match(value)):
            self.defined_symbols[definition[1]] = definition[2] or ""
        elif name == "P":
            self.part_order = fields.parse_part_order(value)
            self._add_text(PART_ORDER if self.part_order else "notes", value)
        elif name in FIELD_NAMES and name != "T":
            self._add_text(FIELD_NAMES[name], value)
        elif not self.in_other_voice:
            self._read_for_voice(name, value)
        if name in "KLV" and not self.in_header:
            signatures = tuple(self.signature.items()), tuple(self.key_signature.items())
            self.plain_notes = _plain_notes(self.unit, self.shift, *signatures)

    def continue_text(self, value: str) -> None:
        """A further line of the latest field of text."""
        if self.header:
            name, text = self.header[-1]
            if len(text) < _LONGEST_JOINED_TEXT:
                self.header[-1] = name, f"{text} {fields.parse_text(value)}"
            else:
                self._add_text(name, value)

    def with_symbols_defined(self, line: str) -> str:
        return _DEFINABLE.sub(lambda symbol: self.defined_symbols.get(symbol[0], symbol[0]), line)

    def _read_for_voice(self, name: str, value: str) -> None:
        if name == "T":
            self._title(value)
        elif name == "R":
            self.kind = self.kind or kind_of_rhythm(fields.parse_text(value))
            self._add_text("rhythm", value)
        elif name == "Q":
            self._tempo(value)
        elif name == "M":
            self.meters = fields.parse_meters(value)
            self.meter = self.meters[0] if self.meters else None
            self.common_time = self.common_time or value.startswith(("C", "c"))
        elif name == "L":
            self.unit = float(4 * QUARTER * fields.parse_unit(value))
        elif name == "I" and value.startswith("propagate-accidentals"):
            self.accidental_scope = value.split()[-1]
        elif name == "K":
            self._key(value)

    def _add_text(self, name: str, value: str) -> None:
        if value or name == "words":  # an empty line divides verses
            self.header.append((name, fields.parse_text(value)))

    def _title(self, value: str) -> None:
        """A title among the music names the part that follows."""
        if not self.title:
            self.title = fields.parse_text(value)
        elif not self.has_started:
            self._add_text("subtitle", value)
        elif value:
            self.waiting.append(("words" if self.part_order else "part", fields.parse_text(value), 0))

    def _tempo(self, value: str) -> None:
        words = _IN_QUOTES.findall(value) or ([] if re.search(r"\d", value) else [value])
        self.waiting += [("tempo", fields.parse_text(text).strip(), 0) for text in words if text.strip()]
        tempo = fields.parse_tempo(value, self.unit / QUARTER)
        if tempo is not None and not self.has_started:
            self.tempo_field = value  # the unit note length may not be known yet
        elif tempo and round(tempo):
            self.waiting.append(("metronome", "", round(tempo)))

    def _voice(self, value: str) -> None:
        voice = (value.split() or ["1"])[0]
        # Music before any V: field belongs to voice 1.
        self.voice = self.voice or ("1" if self.has_started else voice)
        self.current_voice = voice
        self.in_other_voice = voice != self.voice and not self.in_header
        if voice == self.voice:
            self._change_key(self.key, value)
        else:
            self.other_voices[voice] = None

    def _key(self, value: str) -> None:
        key = self.key
        if parsed := fields.parse_key(value):
            key, self.signature, self.key_signature = parsed
            self.accidentals = {}
        self._change_key(key, value)
        if not self.unit:
            short_bars = self.meter and self.meter.bar_ticks < 3 * QUARTER
            self.unit = QUARTER / 4 if short_bars else QUARTER / 2
        if self.in_header:
            self.in_header, self.in_other_voice = False, self.reads_later_voice

    def _change_key(self, key: Key | None, settings: str) -> None:
        before = self.key and self.key.transpose(self.shift)
        self.shifts.update(fields.parse_shifts(settings))
        self.key, self.shift = key, sum(self.shifts.values())
        sounding = key and key.transpose(self.shift)
        if not self.has_started:
            self.opening_key = sounding
        elif sounding != before:
            self.waiting[:] = [each for each in self.waiting if each[0] != "key"]
            self.waiting.append(("key", str(sounding or Key(0)), 0))
