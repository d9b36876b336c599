"""One voice of an ABC tune as written bars."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate

from ...chord import Chord
from ...errors import ReadError
from ...melody import QUARTER, Meter
from ..chords.names import as_sounding
from ..score.bars import DOWNBEAT_REMARK, MAX_MARKINGS, UNTIED_REMARK, Note, RouteMark, ScoreBar, fills_bars
from ..score.jumps import read_words
from ..score.repeats import check_played_length
from ..score.signs import LOWER_NOTES, sounding_name
from . import fields
from .annotations import Annotations
from .book import is_prose
from .chords import ANNOTATION_SIGNS, ChordLine, chords_named
from .lyrics import LyricLines
from .markings import FIELD_NAMES
from .state import MAX_PLAIN_NOTES, FieldState, PlainNote
from .symbols import SYMBOL, kind_of, parse_note, parse_tuplet

_SHORTHANDS = {"O": "coda", "S": "segno"}
_MAX_BROKEN_SIGNS = 8


class VoiceReader:
    """Reads one voice, by default the first, a line at a time."""

    def __init__(self, voice: str | None = None) -> None:
        self.state = FieldState(voice, reads_later_voice=voice is not None)
        self.annotations = Annotations(self.state)
        self.chord_line = ChordLine()
        self.lyrics = LyricLines()
        self.unread: list[str] = []
        self.voice_with_chords: str | None = None  # the first of the others that has any
        self.tempo: float | None = None
        self.part_starts: dict[str, int] = {}
        self.latest_field = ""

        self.bars: list[ScoreBar] = []
        self.bar = ScoreBar(self.state.meter)
        self.marks: list[tuple[int, RouteMark]] = []  # of this bar, each with the count of notes before it
        self.fermatas: list[ScoreBar] = []
        self.closed_notes = 0  # the notes and rests in `bars`
        self.line_start = 0  # and those before the latest line that has any
        self.line_goes_on = False
        self.is_untied = False  # whether this bar's first note is struck, whatever tie leads to it

        self.overlaid_bars = 0.0  # how many more bar lines a second voice runs for
        self.in_long_overlay = False
        self.overlay_time: float | None = None  # in a second voice that starts with this bar
        self.last: Note | None = None
        self.chord: list[Note] | None = None  # notes struck together, which is no chord symbol
        self.broken_factor = self.tuplet_factor = 1.0
        self.tuplet_notes = 0

    def read_field(self, name: str, value: str) -> None:
        state = self.state
        del state.waiting[MAX_MARKINGS:]
        continues = name == "+"
        name = self.latest_field = self.latest_field if continues else name
        if name == "w":
            if not state.in_other_voice:
                self.lyrics.add(value, self.line_start, self.closed_notes + len(self.bar.notes), continues)
        elif continues:
            if name in FIELD_NAMES and name != "T":
                state.continue_text(value)
        elif name == "P" and not state.in_header:
            self._part(value)
        elif name == "r":
            self.bar.forces_downbeat |= value == DOWNBEAT_REMARK and not state.in_other_voice
            self.is_untied |= value == UNTIED_REMARK and not state.in_other_voice
        else:
            state.read(name, value)
            if not self.bar.notes:
                self.bar.meter = state.meter

    def read_line(self, line: str) -> None:
        state = self.state
        if state.defined_symbols:
            line = state.with_symbols_defined(line)
        if is_prose(line):
            return
        before = self.closed_notes + len(self.bar.notes)
        known, notes = self._known_notes(), self.bar.notes
        for text in SYMBOL.findall(line):
            if plain := known.get(text):
                self.last = Note(*plain)
                notes.append(self.last)
                continue
            kind = kind_of(text)
            if kind == "field":
                self.read_field(text[1], text[3:-1].strip())
            elif state.in_other_voice:
                if text[0] == '"' and not self.voice_with_chords and chords_named(text[1:-1]):
                    self.voice_with_chords = state.current_voice
                continue
            elif self.overlaid_bars:
                self._skip_overlaid(kind, text)
            elif kind == "note":
                self._note(text)
            elif kind == "bar_line":
                self._bar_line(text)
            elif kind == "stray":
                start = next(symbol.start() for symbol in SYMBOL.finditer(line) if symbol[0] == text)
                raise ReadError(f"stray {text[:9]!r} in {line[max(start - 12, 0) : start + 8]!r}")
            else:
                self._sign(kind, text)
            known, notes = self._known_notes(), self.bar.notes
        self._close_chord("]")
        if self.closed_notes + len(self.bar.notes) > before:
            self.line_start = self.line_start if self.line_goes_on else before
            self.line_goes_on = line.endswith("\\")
            self.bar.starts_line |= not self.line_goes_on and not self.bar.notes

    def _known_notes(self) -> Mapping[str, PlainNote]:
        """Notes that can be looked up by their text, which halves the time to read. None can while a sign waits."""
        state = self.state
        is_busy = state.waiting or state.accidentals or self.chord_line.is_waiting or self.tuplet_notes
        if is_busy or self.broken_factor != 1 or not self.last or self.chord is not None:
            return {}
        return {} if state.in_other_voice or self.overlaid_bars else state.plain_notes

    def finish(self) -> None:
        self._close_bar()
        if self.last:
            self.annotations.reach_bar_line(self.last, is_final=True)
        self.chord_line.add_to(self.bars)
        if self.lyrics:
            self.lyrics.put_on([bar.notes for bar in self.bars], self.annotations.left_out)

    def _sign(self, kind: str | None, text: str) -> None:
        del self.state.waiting[MAX_MARKINGS:]
        match kind:
            case "slur" if text == "(":
                self.annotations.start_slur()
            case "slur" if self.chord is None:
                self.annotations.stop_slur(self.last)
            case "text" if text[0] == '"':
                self._quoted(text[1:-1])
            case "text":
                self._decoration(text[1:-1] if text[1:] else _SHORTHANDS.get(text, text))
            case "broken":
                self._broken(text)
            case "grace_notes":
                self.annotations.grace_notes(text)
            case "tuplet":
                self.tuplet_factor, self.tuplet_notes = parse_tuplet(text, self.state.meter)
            case "rest":
                self._rest(text)
            case "tie":
                self._tie(text)
            case "ending":
                self._ending(text)
            case "open_chord":
                self._close_chord("]")
                self.chord = []
            case "close_chord":
                self._close_chord(text)
            case "overlay":
                self._overlay(text)
            case "spacer":
                self.chord_line.pass_spacer(len(self.bars), len(self.bar.notes))

    def _part(self, value: str) -> None:
        state = self.state
        if state.part_order and re.fullmatch(r"[A-Z]\b.*", value):
            self._close_bar()
            if self.part_starts.setdefault(value[0], len(self.bars)) < len(self.bars):
                return
        elif state.in_other_voice or self._steers(value):
            return
        if value:
            self.annotations.add(("part", fields.parse_text(value), 0))

    def _quoted(self, words: str) -> None:
        if chords := self._sounding_chords(words):
            self.chord_line.write(chords)
        elif words in ("H", "fermata"):  # as some transcribers of older books have it
            self._decoration(words)
        elif not self._steers(words.lstrip("".join(ANNOTATION_SIGNS))):
            self.annotations.words(words)
            if words.strip() and not words.startswith(ANNOTATION_SIGNS):
                self.unread.append(words.strip())

    def _sounding_chords(self, words: str) -> list[Chord]:
        return [as_sounding(chord, self.state.shift, self.state.key) for chord in chords_named(words)]

    def _decoration(self, name: str) -> None:
        if name in ("fermata", "H"):
            self.fermatas.append(self.bar)
        if len(name) > 1 and (mark := read_words(name)):
            self.marks.append((len(self.bar.notes), mark._replace(words="")))
        else:
            self.annotations.sign(name)

    def _steers(self, words: str) -> bool:
        """Take words such as "D.C." as a mark, and say whether they are."""
        if mark := read_words(words):
            self.marks.append((len(self.bar.notes), mark._replace(words=fields.parse_text(mark.words))))
        return bool(mark)

    def _overlay(self, text: str) -> None:
        """Each & takes a second voice back by a bar. Between `(&` and `&)`, it goes back to the `(&`."""
        self.overlay_time = 0.0 if text == "&" and not self.in_long_overlay else None
        if text in ("(&", "&)"):
            self.in_long_overlay = text == "(&"
            self.overlaid_bars = 0
        else:
            self.overlaid_bars = math.inf if self.in_long_overlay else len(text)

    def _skip_overlaid(self, kind: str | None, text: str) -> None:
        self.annotations.left_out[LOWER_NOTES] += kind == "note"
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
                return time + self.state.unit * fields.parse_length(text[1:])
        elif text == "&":
            return 0.0
        return time if kind in ("text", "spacer", "slur") else None

    def _note(self, text: str) -> None:
        state = self.state
        written, letter, natural, length = parse_note(text)
        accidental = state.signature[letter] if written is None else written
        if written is not None or state.accidentals:
            scope = natural if state.accidental_scope == "octave" else letter
            if written is None:
                accidental = state.accidentals.get(scope, accidental)
            elif state.accidental_scope != "not":
                state.accidentals[scope] = written
        note = Note(state.unit * length, natural + accidental + state.shift, False, natural, written is not None)
        if accidental != state.key_signature[letter]:
            note.markings = (("spelling", sounding_name(natural, natural + accidental, state.shift, state.key), 0),)
        elif written is None and not state.accidentals and len(state.plain_notes) < MAX_PLAIN_NOTES:
            state.plain_notes[text] = note.ticks, natural + accidental + state.shift, False, natural, False
        if self.chord is None:
            self._add(note)
        else:
            self.chord.append(note)

    def _rest(self, text: str) -> None:
        unit = (self.state.meter or Meter()).bar_ticks if text[0].isupper() else self.state.unit
        if self.chord is None:
            self._add(Note(unit * fields.parse_length(text[1:])))

    def _add(self, note: Note) -> None:
        state, notes = self.state, self.bar.notes
        if self.broken_factor != 1:
            note.ticks *= self.broken_factor
            self.broken_factor = 1.0
        if self.tuplet_notes:
            self.tuplet_notes -= 1
            note.ticks *= self.tuplet_factor
        if not state.has_started:
            state.has_started = True
            self.tempo = fields.parse_tempo(state.tempo_field, state.unit / QUARTER) if state.tempo_field else None
        if self.chord_line.is_waiting:
            self.chord_line.reach_note(len(self.bars), len(notes))
        if state.waiting:
            note.markings += tuple(state.waiting)
            state.waiting.clear()
        notes.append(note)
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
            note.tied = note.has_tie_partner = True
            note.ticks *= fields.parse_length(text[1:])

    def _close_chord(self, text: str) -> None:
        chord, self.chord = self.chord, None
        if chord:
            top = max(chord, key=lambda note: note.pitch or 0)
            top.ticks = chord[0].ticks * fields.parse_length(text[1:])
            top.lower_pitches = tuple(note.pitch for note in chord if note.pitch and note is not top)
            self.annotations.left_out[LOWER_NOTES] += len(top.lower_pitches)
            self._add(top)

    def _ending(self, text: str) -> None:
        self._close_bar()
        self.bar.ending = fields.parse_ending(text)

    def _bar_line(self, text: str) -> None:
        self._close_bar()
        self.state.accidentals.clear()
        if text == "|":
            return
        sign = text.rstrip("0123456789,- ").replace(" ", "")
        if self.bars and sign[0] == ":":
            # Each colon is one more pass, but `::` is short for `:|:`.
            repeats = len(sign) - len(sign.lstrip(":")) if sign.strip(":") else 1
            self.bars[-1].plays = 1 + repeats
        if self.bars and sign != "|":
            self.bars[-1].closes_section = True
            if sign[0] != ":" and sign not in ("|:", "[|]", "[|:"):
                self.bars[-1].bar_line = "|]" if "]" in sign else self.bars[-1].bar_line or "||"
        if sign[-1] == ":":
            self.bar.starts_repeat = True
        if text[-1].isdigit():
            self._ending(text)

    def _close_bar(self) -> None:
        if self.chord is not None:
            self._close_chord("]")
        if self.marks:
            self._attach_marks()
        bar, state = self.bar, self.state
        if not bar.notes:
            return
        if self.is_untied:
            bar.notes[0].is_struck, self.is_untied = True, False
        if state.waiting:
            self.annotations.reach_bar_line(bar.notes[-1])
        if len(state.meters) > 1:
            fitting = (meter for meter in state.meters if fills_bars(bar.ticks, meter))
            state.meter = bar.meter = max(fitting, key=lambda meter: meter.bar_ticks, default=state.meter)
        self.bars.append(bar)
        self.closed_notes += len(bar.notes)
        self.bar = ScoreBar(state.meter)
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
