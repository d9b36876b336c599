"""Sheets as MusicXML."""

import io
import math
import zipfile
from collections import deque
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...chord import Chord
from ...key import OCTAVE, spell
from ...melody import QUARTER, Melody
from ...notation.layout import notate
from ...notation.sheet import Bar, Clef, Sheet, Symbol
from ...notation.spelling import Spelling
from ..score.bars import DOWNBEAT_REMARK
from ..score.directions import metronome_mark, printable
from .harmony import kind_and_degrees
from .part import TYPE_TICKS

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_SCORE_NAME = "score.musicxml"
_CONTAINER = f'{_DECLARATION}<container><rootfiles><rootfile full-path="{_SCORE_NAME}"/></rootfiles></container>\n'
_TYPES = {round(ticks): name for name, ticks in TYPE_TICKS.items()}
_CLEFS = {Clef.TREBLE: ("G", 2), Clef.BASS: ("F", 4)}
_ACCIDENTALS = {-2: "flat-flat", -1: "flat", 0: "natural", 1: "sharp", 2: "double-sharp"}
_LOWEST_NATURAL = OCTAVE  # MusicXML has no octave below this C


def to_musicxml(melody: Melody) -> str:
    return sheet_to_musicxml(notate(melody))


def sheet_to_musicxml(sheet: Sheet) -> str:
    score = Element("score-partwise", version="3.1")
    if title := printable(sheet.title):
        _add(_add(score, "work"), "work-title", title)
    identification = _add(score, "identification")
    _add(_add(identification, "encoding"), "software", "hf-symbolic")
    if sheet.kind:
        _add(_add(identification, "miscellaneous"), "miscellaneous-field", printable(sheet.kind), name="kind")
    score_part = _add(_add(score, "part-list"), "score-part", id="P1")
    _add(score_part, "part-name", "Melody").set("print-object", "no")
    _add(_add(score_part, "score-instrument", id="I1"), "instrument-name", "Melody")
    _Part(sheet, _add(score, "part", id="P1")).write()
    indent(score)
    return _DECLARATION + tostring(score, encoding="unicode") + "\n"


def to_mxl(melody: Melody) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A ZipInfo has a fixed date, so the same melody gives the same bytes.
        archive.writestr(zipfile.ZipInfo("mimetype"), "application/vnd.recordare.musicxml")
        archive.writestr(zipfile.ZipInfo("META-INF/container.xml"), _CONTAINER, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(_SCORE_NAME), to_musicxml(melody), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _add(parent: Element, tag: str, text: object = None, **attributes: str) -> Element:
    child = SubElement(parent, tag, attributes)
    if text is not None:
        child.text = str(text)
    return child


class _Part:
    def __init__(self, sheet: Sheet, element: Element) -> None:
        self.sheet, self.element = sheet, element
        self.bars = sheet.bars or [Bar(sheet.meter, 0, 0, [[Symbol(sheet.meter.bar_ticks, None, QUARTER)]])]
        self.division = math.gcd(
            QUARTER,
            *(symbol.ticks for bar in self.bars for symbol in bar.symbols),
            *(chord.tick for bar in self.bars for chord in bar.chords),
        )
        self.signature = sheet.key.signature
        self.accidentals: dict[int, int] = {}  # those shown so far in this bar, by white key

    def write(self) -> None:
        number = 0
        for index, bar in enumerate(self.bars):
            if not bar.is_upbeat:
                number += 1
            measure = _add(self.element, "measure", number=f"X{index}" if bar.is_upbeat and index else str(number))
            if bar.is_upbeat:
                measure.set("implicit", "yes")
            if bar.starts_line:
                _add(measure, "print").set("new-system", "yes")
            _open_bar(measure, bar)
            if index == 0:
                self._add_opening(measure)
            elif bar.shows_meter:
                _add_meter(_add(measure, "attributes"), bar)
            if bar.forces_downbeat:
                remark = _add(_add(_add(measure, "direction"), "direction-type"), "other-direction", DOWNBEAT_REMARK)
                remark.set("print-object", "no")
            self._add_notes(measure, bar)
            _close_bar(measure, bar, is_last=index == len(self.bars) - 1)

    def _add_opening(self, measure: Element) -> None:
        attributes = _add(measure, "attributes")
        _add(attributes, "divisions", QUARTER // self.division)
        key = _add(attributes, "key")
        _add(key, "fifths", self.sheet.key.fifths)
        _add(key, "mode", self.sheet.key.mode)
        _add_meter(attributes, self.bars[0])
        clef = _add(attributes, "clef")
        sign, line = _CLEFS[self.sheet.clef]
        _add(clef, "sign", sign)
        _add(clef, "line", line)
        if self.sheet.tempo:
            beat, count = metronome_mark(self.sheet.tempo, self.sheet.meter)
            direction = _add(measure, "direction", placement="above")
            metronome = _add(_add(direction, "direction-type"), "metronome")
            _add(metronome, "beat-unit", _TYPES.get(beat, "quarter"))
            if beat not in _TYPES:
                _add(metronome, "beat-unit-dot")
            _add(metronome, "per-minute", count)
            _add(direction, "sound", tempo=f"{self.sheet.tempo:g}")

    def _add_notes(self, measure: Element, bar: Bar) -> None:
        chords = deque(bar.chords)
        if bar.is_silent:
            self._add_chords(measure, chords, 0, bar.ticks)
            note = _add(measure, "note")
            _add(note, "rest", measure="yes")
            _add(note, "duration", bar.ticks // self.division)
            return
        self.accidentals = {}
        time = 0
        for group in bar.groups:
            for index, symbol in enumerate(group):
                self._add_chords(measure, chords, time, time + symbol.ticks)
                time += symbol.ticks
                note = self._add_note(measure, symbol)
                if len(group) > 1:
                    _add_beams(note, group, index)
                _add_notations(note, symbol)

    def _add_chords(self, measure: Element, chords: deque[Chord], start: int, end: int) -> None:
        """Take those that start during the next note or rest."""
        while chords and chords[0].tick < end:
            chord = chords.popleft()
            harmony = _add_harmony(measure, chord)
            if chord.tick > start:
                _add(harmony, "offset", (chord.tick - start) // self.division, sound="yes")

    def _add_note(self, measure: Element, symbol: Symbol) -> Element:
        note = _add(measure, "note")
        if symbol.pitch:
            _add_pitch(note, symbol.pitch)
        else:
            _add(note, "rest")
        _add(note, "duration", symbol.ticks // self.division)
        for tie in _ties(symbol):
            _add(note, "tie", type=tie)
        _add(note, "type", _TYPES[symbol.value])
        for _ in range(symbol.dots):
            _add(note, "dot")
        if symbol.pitch and not symbol.ends_tie:
            letter, natural, accidental = symbol.pitch
            if accidental != self.accidentals.get(natural, self.signature[letter]):
                self.accidentals[natural] = accidental
                _add(note, "accidental", _ACCIDENTALS[accidental])
        if symbol.tuplet:
            modification = _add(note, "time-modification")
            _add(modification, "actual-notes", symbol.tuplet.actual)
            _add(modification, "normal-notes", symbol.tuplet.normal)
        return note


def _add_harmony(measure: Element, chord: Chord) -> Element:
    """The kind's text is the whole quality, so the degrees are not printed again."""
    harmony = _add(measure, "harmony")
    kind, degrees = kind_and_degrees(chord)
    if chord.root is None:
        _add(_add(harmony, "root"), "root-step", "C").set("text", "")  # the schema asks for a root even here
    else:
        _add_chord_note(harmony, "root", chord.root)
    _add(harmony, "kind", kind).set("text", str(chord) if chord.root is None else chord.suffix)
    if chord.bass is not None:
        _add_chord_note(harmony, "bass", chord.bass)
    for value, alter, action in degrees:
        degree = _add(harmony, "degree")
        degree.set("print-object", "no")
        _add(degree, "degree-value", value)
        _add(degree, "degree-alter", alter)
        _add(degree, "degree-type", action)
    return harmony


def _add_chord_note(harmony: Element, tag: str, fifths: int) -> None:
    letter, accidental = spell(fifths)
    note = _add(harmony, tag)
    _add(note, f"{tag}-step", letter)
    if accidental:
        _add(note, f"{tag}-alter", accidental)


def _add_meter(attributes: Element, bar: Bar) -> None:
    time = _add(attributes, "time")
    _add(time, "beats", bar.meter.beats)
    _add(time, "beat-type", bar.meter.unit)


def _add_pitch(note: Element, spelling: Spelling) -> None:
    letter, natural, accidental = spelling
    while natural < _LOWEST_NATURAL:
        natural, accidental = natural + OCTAVE, accidental - OCTAVE
    pitch = _add(note, "pitch")
    _add(pitch, "step", letter)
    if accidental:
        _add(pitch, "alter", accidental)
    _add(pitch, "octave", natural // OCTAVE - 1)


def _ties(symbol: Symbol) -> list[str]:
    return [name for name, is_tied in (("stop", symbol.ends_tie), ("start", symbol.starts_tie)) if is_tied]


def _flags(symbol: Symbol) -> int:
    return (QUARTER // symbol.value).bit_length() - 1


def _add_beams(note: Element, group: list[Symbol], index: int) -> None:
    for level in range(1, _flags(group[index]) + 1):
        joins_left = index > 0 and _flags(group[index - 1]) >= level
        joins_right = index + 1 < len(group) and _flags(group[index + 1]) >= level
        if joins_left:
            shape = "continue" if joins_right else "end"
        elif joins_right:
            shape = "begin"
        elif index == 0 or (index + 1 < len(group) and not _completes_dot(group, index)):
            shape = "forward hook"
        else:
            shape = "backward hook"
        _add(note, "beam", shape, number=str(level))


def _completes_dot(group: list[Symbol], index: int) -> bool:
    """Whether a short note belongs with the one before it, which has left it off the beat."""
    return sum(symbol.ticks for symbol in group[:index]) % (2 * group[index].ticks) != 0


def _add_notations(note: Element, symbol: Symbol) -> None:
    marks = [("tied", tie) for tie in _ties(symbol)]
    if symbol.tuplet and symbol.tuplet.place in (0, symbol.tuplet.size - 1):
        marks.append(("tuplet", "stop" if symbol.tuplet.place else "start"))
    if marks:
        notations = _add(note, "notations")
        for tag, kind in marks:
            _add(notations, tag, type=kind)


def _open_bar(measure: Element, bar: Bar) -> None:
    if bar.starts_repeat:
        line = _add(measure, "barline", location="left")
        _add(line, "bar-style", "heavy-light")
        _add(line, "repeat", direction="forward")
    elif bar.starts_ending:
        _add(_add(measure, "barline", location="left"), "ending", number=str(bar.starts_ending), type="start")


def _close_bar(measure: Element, bar: Bar, is_last: bool) -> None:
    if not (is_last or bar.ends_repeat or bar.ends_part):
        return
    line = _add(measure, "barline", location="right")
    if bar.ends_repeat or is_last:
        _add(line, "bar-style", "light-heavy")
    else:
        _add(line, "bar-style", "light-light")
    if bar.ends_ending:
        _add(line, "ending", number=str(bar.ends_ending), type="stop" if bar.ends_repeat else "discontinue")
    if bar.ends_repeat:
        _add(line, "repeat", direction="backward")
