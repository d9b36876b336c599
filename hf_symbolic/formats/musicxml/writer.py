"""Sheets as MusicXML."""

import io
import math
import zipfile
from collections import deque
from dataclasses import replace
from xml.etree.ElementTree import Element, indent, tostring

from ...chord import Chord
from ...key import OCTAVE, Key, spell
from ...melody import QUARTER, Melody, Meter
from ...notation.layout import notate
from ...notation.sheet import Clef, Sheet, StaffBar, Symbol
from ...notation.spelling import Spelling
from ...page import PART_ORDER, WrittenBar
from ...page.markings import named_note
from ..score.bars import DOWNBEAT_REMARK, JUMPS, Sign
from ..score.directions import metronome_mark
from ..score.jumps import read_words
from .harmony import kind_and_degrees
from .header import add_header
from .markings import MarkingWriter, add_sign
from .values import TYPE_TICKS, add

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_SCORE_NAME = "score.musicxml"
_CONTAINER = f'{_DECLARATION}<container><rootfiles><rootfile full-path="{_SCORE_NAME}"/></rootfiles></container>\n'
_TYPES = {round(ticks): name for name, ticks in TYPE_TICKS.items()}
_CLEFS = {Clef.TREBLE: ("G", 2), Clef.BASS: ("F", 4)}
_ACCIDENTALS = {-2: "flat-flat", -1: "flat", 0: "natural", 1: "sharp", 2: "double-sharp"}
_TIME_SYMBOLS = {(4, 4): "common", (2, 2): "cut"}
_JUMP_GOALS = {Sign.FINE: " al Fine", Sign.TO_CODA: " al Coda"}
_BAR_STYLES = {"||": "light-light", "|]": "light-heavy"}
_LOWEST_NATURAL = OCTAVE  # MusicXML has no octave below this C


def to_musicxml(melody: Melody) -> str:
    if melody.written.texts(PART_ORDER):  # MusicXML cannot play parts in a stated order
        melody = replace(melody, page=melody.written_out)
    return sheet_to_musicxml(notate(melody))


def sheet_to_musicxml(sheet: Sheet) -> str:
    score = Element("score-partwise", version="3.1")
    add_header(score, sheet.page, sheet.title, sheet.kind)
    score_part = add(add(score, "part-list"), "score-part", id="P1")
    add(score_part, "part-name", "Melody").set("print-object", "no")
    add(add(score_part, "score-instrument", id="I1"), "instrument-name", "Melody")
    _Part(sheet, add(score, "part", id="P1")).write()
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


def _silent_bar(meter: Meter) -> StaffBar:
    written = WrittenBar((0,), meter.bar_ticks, meter.signature, "|]")
    return StaffBar(written, meter, [[Symbol(meter.bar_ticks, None, QUARTER)]])


class _Part:
    def __init__(self, sheet: Sheet, element: Element) -> None:
        self.sheet, self.element = sheet, element
        self.bars = sheet.bars or [_silent_bar(sheet.meter)]
        self.division = math.gcd(
            QUARTER,
            *(symbol.ticks for bar in self.bars for symbol in bar.symbols),
            *(chord.tick for bar in self.bars for chord in bar.chords),
        )
        self.signature = sheet.key.signature
        self.accidentals: dict[int, int] = {}  # those shown so far in this bar, by white key
        self.markings = MarkingWriter(self._fill_grace_note)

    def write(self) -> None:
        ending: tuple[int, ...] = ()  # the latest
        marks = [read_words(jump) for bar in self.bars for jump in bar.written.jumps]
        goal = next((_JUMP_GOALS[mark.sign] for mark in marks if mark and mark.sign in _JUMP_GOALS), "")
        for index, bar in enumerate(self.bars):
            written = bar.written
            measure = add(self.element, "measure", number=f"X{index}" if bar.is_upbeat and index else str(bar.number))
            if bar.is_upbeat:
                measure.set("implicit", "yes")
            if bar.starts_line:
                add(measure, "print").set("new-system", "yes")
            ending = written.ending or ending
            _open_bar(measure, written)
            if index == 0:
                self._add_opening(measure)
            elif bar.shows_meter or bar.groups[0][0].key:
                attributes = add(measure, "attributes")
                self._add_key(attributes, bar.groups[0][0].key)
                if bar.shows_meter:
                    self._add_meter(attributes, written.meter)
            if written.forces_downbeat:
                remark = add(add(add(measure, "direction"), "direction-type"), "other-direction", DOWNBEAT_REMARK)
                remark.set("print-object", "no")
            for landing in written.landings:
                add_sign(measure, landing)
            self._add_notes(measure, bar)
            for jump in written.jumps:
                add_sign(measure, _with_goal(jump, goal))
            _close_bar(measure, written, ending, any(each.written.ending for each in self.bars[index + 1 : index + 2]))
        if any(each.kind == "syllable" for each in self.sheet.page.markings):  # the words take the room below
            for direction in self.element.iterfind("measure/direction[@placement='below']"):
                if direction.find("direction-type/words") is None:
                    direction.set("placement", "above")

    def _add_key(self, attributes: Element, key: Key | None) -> None:
        if key:
            self.signature, self.accidentals = key.signature, {}
            element = add(attributes, "key")
            add(element, "fifths", key.fifths)
            add(element, "mode", key.mode)

    def _add_meter(self, attributes: Element, meter: tuple[int, int] | None) -> None:
        time = add(attributes, "time")
        if meter is None:
            add(time, "senza-misura")
            return
        add(time, "beats", meter[0])
        add(time, "beat-type", meter[1])
        if self.sheet.page.common_time and meter in _TIME_SYMBOLS:
            time.set("symbol", _TIME_SYMBOLS[meter])

    def _add_opening(self, measure: Element) -> None:
        attributes = add(measure, "attributes")
        add(attributes, "divisions", QUARTER // self.division)
        self._add_key(attributes, self.sheet.key)
        self._add_meter(attributes, self.bars[0].written.meter)
        clef = add(attributes, "clef")
        sign, line = _CLEFS[self.sheet.clef]
        add(clef, "sign", sign)
        add(clef, "line", line)
        if self.sheet.tempo:
            beat, count = metronome_mark(self.sheet.tempo, self.sheet.meter)
            direction = add(measure, "direction", placement="above")
            metronome = add(add(direction, "direction-type"), "metronome")
            add(metronome, "beat-unit", _TYPES.get(beat, "quarter"))
            if beat not in _TYPES:
                add(metronome, "beat-unit-dot")
            add(metronome, "per-minute", count)
            add(direction, "sound", tempo=f"{self.sheet.tempo:g}")

    def _add_notes(self, measure: Element, bar: StaffBar) -> None:
        chords = deque(bar.chords)
        is_silent = bar.is_silent
        self.accidentals = {}
        time = 0
        for group in [[bar.groups[0][0]._replace(ticks=bar.ticks)]] if is_silent else bar.groups:
            for index, symbol in enumerate(group):
                if symbol.key and time:
                    self._add_key(add(measure, "attributes"), symbol.key)
                if chords:
                    self._add_chords(measure, chords, time, time + symbol.ticks)
                time += symbol.ticks
                if symbol.markings:
                    self.markings.add_before(measure, symbol.markings)
                note = self._add_bar_rest(measure, bar.ticks) if is_silent else self._add_note(measure, symbol)
                if len(group) > 1:
                    _add_beams(note, group, index)
                if symbol.starts_tie or symbol.ends_tie or symbol.tuplet:
                    _add_notations(note, symbol)
                if symbol.markings:
                    self.markings.add_to_note(note, symbol.markings)
                    self.markings.add_after(measure, symbol.markings)

    def _add_bar_rest(self, measure: Element, ticks: int) -> Element:
        note = add(measure, "note")
        add(note, "rest", measure="yes")
        add(note, "duration", ticks // self.division)
        return note

    def _add_chords(self, measure: Element, chords: deque[Chord], start: int, end: int) -> None:
        """Take those that start during the next note or rest."""
        while chords and chords[0].tick < end:
            chord = chords.popleft()
            harmony = _add_harmony(measure, chord)
            if chord.tick > start:
                add(harmony, "offset", (chord.tick - start) // self.division, sound="yes")

    def _add_note(self, measure: Element, symbol: Symbol) -> Element:
        note = add(measure, "note")
        if symbol.pitch:
            _add_pitch(note, symbol.pitch)
        else:
            add(note, "rest")
        add(note, "duration", symbol.ticks // self.division)
        if symbol.starts_tie or symbol.ends_tie:
            for tie in _ties(symbol):
                add(note, "tie", type=tie)
        add(note, "type", _TYPES[symbol.value])
        for _ in range(symbol.dots):
            add(note, "dot")
        if symbol.pitch and not symbol.ends_tie:
            self._add_accidental(note, symbol.pitch)
        if symbol.tuplet:
            modification = add(note, "time-modification")
            add(modification, "actual-notes", symbol.tuplet.actual)
            add(modification, "normal-notes", symbol.tuplet.normal)
        return note

    def _fill_grace_note(self, note: Element, name: str, note_type: str) -> None:
        spelling = Spelling(*named_note(name))
        _add_pitch(note, spelling)
        add(note, "type", note_type)
        self._add_accidental(note, spelling)

    def _add_accidental(self, note: Element, spelling: Spelling) -> None:
        letter, natural, accidental = spelling
        if accidental != self.accidentals.get(natural, self.signature[letter]):
            self.accidentals[natural] = accidental
            add(note, "accidental", _ACCIDENTALS[accidental])


def _add_harmony(measure: Element, chord: Chord) -> Element:
    """The kind's text is the whole quality, so the degrees are not printed again."""
    harmony = add(measure, "harmony")
    kind, degrees = kind_and_degrees(chord)
    if chord.root is None:
        add(add(harmony, "root"), "root-step", "C").set("text", "")  # the schema asks for a root even here
    else:
        _add_chord_note(harmony, "root", chord.root)
    add(harmony, "kind", kind).set("text", str(chord) if chord.root is None else chord.suffix)
    if chord.bass is not None:
        _add_chord_note(harmony, "bass", chord.bass)
    for value, alter, action in degrees:
        degree = add(harmony, "degree")
        degree.set("print-object", "no")
        add(degree, "degree-value", value)
        add(degree, "degree-alter", alter)
        add(degree, "degree-type", action)
    return harmony


def _add_chord_note(harmony: Element, tag: str, fifths: int) -> None:
    letter, accidental = spell(fifths)
    note = add(harmony, tag)
    add(note, f"{tag}-step", letter)
    if accidental:
        add(note, f"{tag}-alter", accidental)


def _add_pitch(note: Element, spelling: Spelling) -> None:
    letter, natural, accidental = spelling
    while natural < _LOWEST_NATURAL:
        natural, accidental = natural + OCTAVE, accidental - OCTAVE
    pitch = add(note, "pitch")
    add(pitch, "step", letter)
    if accidental:
        add(pitch, "alter", accidental)
    add(pitch, "octave", natural // OCTAVE - 1)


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
        add(note, "beam", shape, number=str(level))


def _completes_dot(group: list[Symbol], index: int) -> bool:
    """Whether a short note belongs with the one before it, which has left it off the beat."""
    return sum(symbol.ticks for symbol in group[:index]) % (2 * group[index].ticks) != 0


def _add_notations(note: Element, symbol: Symbol) -> None:
    marks = [("tied", tie) for tie in _ties(symbol)]
    if symbol.tuplet and symbol.tuplet.position in (0, symbol.tuplet.size - 1):
        marks.append(("tuplet", "stop" if symbol.tuplet.position else "start"))
    if marks:
        notations = add(note, "notations")
        for tag, kind in marks:
            add(notations, tag, type=kind)


def _with_goal(words: str, goal: str) -> str:
    """MuseScore plays on past a Fine or the way to a coda, unless the D.C. or D.S. names it."""
    mark = read_words(words)
    return words + goal if mark and mark.sign in JUMPS and not mark.until else words


def _open_bar(measure: Element, bar: WrittenBar) -> None:
    if not (bar.starts_repeat or bar.ending):
        return
    line = add(measure, "barline", location="left")
    if bar.starts_repeat:
        add(line, "bar-style", "heavy-light")
    if bar.ending:
        add(line, "ending", number=", ".join(map(str, bar.ending)), type="start")
    if bar.starts_repeat:
        add(line, "repeat", direction="forward")


def _close_bar(measure: Element, bar: WrittenBar, ending: tuple[int, ...], has_next_ending: bool) -> None:
    closes_ending, ends_repeat = bar.closes_ending and ending, bar.plays > 1
    if not (bar.bar_line or closes_ending or ends_repeat):
        return
    line = add(measure, "barline", location="right")
    add(line, "bar-style", _BAR_STYLES.get("|]" if ends_repeat else bar.bar_line, "regular"))
    if closes_ending:
        add(line, "ending", number=", ".join(map(str, ending)), type="stop" if ends_repeat else "discontinue")
    if ends_repeat:
        repeat = add(line, "repeat", direction="backward")
        # MuseScore goes back only as often as this says, whatever an ending's numbers are.
        times = len(ending) + (has_next_ending or 1 in ending) if closes_ending else bar.plays
        if times > 2:
            repeat.set("times", str(times))
