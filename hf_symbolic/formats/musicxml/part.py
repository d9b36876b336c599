"""The notes of one MusicXML part, bar by bar."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ...chord import Chord
from ...errors import ReadError
from ...key import MODES, Key
from ...melody import QUARTER, Meter
from ...page.markings import ON_NOTES
from ..abc.fields import sum_meters
from ..chords.names import as_sounding, share
from ..score.bars import DOWNBEAT_REMARK, HALF_TICK, Note, ScoreBar
from ..score.signs import LOWER_NOTES, sounding_name
from .annotations import Entry, PartAnnotations
from .harmony import read_harmony, text_of
from .values import TYPE_TICKS, WHOLE, number, read_pitch

# A tuplet's last note may take up the rounding of all the others, which changes it by less than this share.
_TUPLET_SLACK = 0.08
_OFFSET = re.compile(r"[+-]?\d{1,9}(?:\.\d*)?")
_BAR_LINES = {"light-light": "||", "light-heavy": "|]", "heavy-heavy": "|]", "heavy": "|]"}
_REPEATED_KINDS = ON_NOTES - {"syllable", "slur-start", "slur-stop"}

_Line = list[tuple[float, Note]]  # notes with their onsets


class _Symbol(NamedTuple):
    """A chord, and which of its bar's edges ends the note that it stands before."""

    chord: Chord
    next_edge: int


class _Clock:
    """The time in a bar. A file's durations are rounded, so its count can drift from the true time."""

    def __init__(self) -> None:
        self.time = 0.0
        self.counted = 0.0
        self.true_times = {0: 0.0}  # at each count so far

    def advance(self, counted: float, ticks: float) -> None:
        self.time += ticks
        self.counted += counted
        self.true_times[round(self.counted)] = self.time

    def move(self, ticks: float) -> None:
        """Follow a <forward> or a <backup>, which may be there only to make up for the drift."""
        is_correction = abs(self.counted + ticks - self.time) < HALF_TICK
        self.counted = max(self.counted + ticks, 0.0)
        if not is_correction:
            self.time = self.true_times.get(round(self.counted), max(self.time + ticks, 0.0))


class PartReader:
    """Reads the first voice of a part's top staff, and the chord symbols of all its staves."""

    def __init__(self, bars: list[Element]) -> None:
        self.ticks_per_division = float(QUARTER)
        self.meter: Meter | None = Meter()
        self.transposition = 0
        self.key: Key | None = None
        self.written_key: Key | None = None
        self.unread: list[str] = []
        self.has_notes = False
        self.open_tie: Note | None = None  # the last note of the bar before, if it is tied
        self.all_notes: _Line = []  # of the latest bar, in every voice and staff
        self.annotations = PartAnnotations(self._name_of)
        self.signature = Key(0).signature  # as written
        self.common_time = False
        self.repeated_bars = 0  # how far back a bar with a repeat sign in place of notes looks
        self.history: list[tuple[ScoreBar, _Line]] = []  # each bar so far, with all its notes
        pitched = [note for bar in bars for note in bar.findall("note") if note.find("pitch") is not None]
        self.staff, voice = min(
            {(note.findtext("staff", "1"), note.findtext("voice", "1")) for note in pitched},
            key=_top,
            default=("1", "1"),
        )
        self.first_voice = voice.strip()

    def read_bar(self, element: Element) -> ScoreBar:
        voices: defaultdict[str, _Line] = defaultdict(list)
        other_staves: defaultdict[str, _Line] = defaultdict(list)
        taken: defaultdict[str, float] = defaultdict(float)  # how much of the bar each voice fills
        self.all_notes = []
        clock = _Clock()
        onset = length = 0.0
        voice = "1"
        symbols: list[_Symbol] = []
        edges = [0.0]  # the end of each note or rest, or where a move leads
        entries: defaultdict[str, list[Entry]] = defaultdict(list)
        graces: defaultdict[str, list[Element]] = defaultdict(list)
        bar = ScoreBar(None)
        for place, child in enumerate(element):
            if child.tag == "note" and child.find("grace") is not None:
                graces[child.findtext("voice", "1").strip()].append(child)
            elif child.tag == "note":
                ticks = counted = self._ticks(child)
                if child.find("time-modification") is not None:
                    ticks = self._tuplet_ticks(child, counted)
                elif self.meter and clock.time == 0 and _is_bar_rest(element, place, counted, self.meter):
                    ticks = self.meter.bar_ticks
                if child.find("chord") is None:
                    onset, voice = clock.time, child.findtext("voice", "1").strip()
                    clock.advance(counted, ticks)
                    taken[voice] += ticks
                    edges.append(clock.time)
                note = self._read_note(child, ticks, opens_bar=onset == 0)
                self.all_notes.append((onset, note))
                # A voice that has only hidden rests here gives way to the next.
                if note.pitch is not None or child.get("print-object") != "no":
                    lines = voices if child.findtext("staff", "1") == self.staff else other_staves
                    lines[voice].append((onset, note))
                    entries[voice].append((onset, child, graces.pop(voice, ())))
            elif child.tag == "attributes":
                self._read_attributes(child, clock.time)
            elif child.tag == "forward":
                clock.move(self._ticks(child))
                edges.append(clock.time)
            elif child.tag == "backup":
                clock.move(-self._ticks(child))
                edges.append(clock.time)
            elif child.tag == "harmony" and (chord := self._read_chord(child, clock.time)):
                symbols.append(_Symbol(chord, len(edges)))
            else:
                self._read_layout(child, bar, clock.time)
            if clock.time > length:
                length = clock.time
        for voice, line in other_staves.items():
            # A voice may cross to another staff. One that overfills the bar is two voices with the same number.
            if (voice in voices or voice == self.first_voice) and taken[voice] < length + HALF_TICK:
                voices[voice] += line
        voice = min(voices, key=_voice_order, default=voice)
        length = length or (self.meter or Meter()).bar_ticks
        bar.meter, bar.notes = self.meter, _in_sequence(voices[voice], length)
        bar.chords = _spread(symbols, [*edges, length], self.meter or Meter()) if symbols else ()
        own = {onset for onset, _ in voices[voice]}
        others = [entry for name in voices if name != voice for entry in entries[name]]
        self.annotations.read_voice([entry for entry in entries[voice] if entry[0] in own], graces[voice], others)
        self._finish(bar, {onset for onset, note in voices[voice] if note.pitch is None})
        return bar

    def _finish(self, bar: ScoreBar, rest_onsets: set[float]) -> None:
        pitched = sum(note.pitch is not None for _, note in self.all_notes)
        self.annotations.left_out[LOWER_NOTES] += pitched - sum(note.pitch is not None for note in bar.notes)
        if not pitched and 0 < self.repeated_bars <= len(self.history):
            source, self.all_notes = self.history[-self.repeated_bars]
            bar.notes = [
                replace(note, markings=tuple(each for each in note.markings if each[0] in _REPEATED_KINDS))
                for note in source.notes
            ]
            bar.chords = bar.chords or source.chords
        self.annotations.put_on(bar.notes, rest_onsets)
        self.open_tie = bar.notes[-1] if bar.notes and bar.notes[-1].tied else None
        self.history.append((bar, self.all_notes))

    def _read_layout(self, element: Element, bar: ScoreBar, time: float) -> None:
        if element.tag == "direction":
            bar.forces_downbeat |= any(each.text == DOWNBEAT_REMARK for each in element.iter("other-direction"))
            if element.findtext("staff", self.staff) == self.staff:
                offset = (element.findtext("offset") or "").strip()
                time += float(offset) * self.ticks_per_division if _OFFSET.fullmatch(offset) else 0
                self.annotations.read_direction(element, max(time, 0))
        elif element.tag == "print":
            bar.starts_line |= "yes" in (element.get("new-system"), element.get("new-page"))
        elif element.tag == "barline" and element.get("location", "right") == "right":
            if element.find("repeat") is None:
                bar.bar_line = _BAR_LINES.get(element.findtext("bar-style", "").strip(), "")
            if element.find("fermata") is not None:
                self.annotations.timed.append((math.inf, ("decoration", "fermata", 0)))

    def _name_of(self, pitch: Element) -> str:
        _, natural, alter = read_pitch(pitch)
        return sounding_name(natural, natural + min(max(alter, -2), 2), self.transposition, self.written_key)

    def _read_chord(self, harmony: Element, time: float) -> Chord | None:
        if harmony.get("type") == "alternate":
            return None
        chord = read_harmony(harmony)
        offset = (harmony.findtext("offset") or "").strip() or "0"
        if chord is None or not _OFFSET.fullmatch(offset):
            self.unread.append(text_of(harmony))
            return None
        tick = round(time + float(offset) * self.ticks_per_division)
        return as_sounding(chord, self.transposition, self.written_key).at(tick)

    def _ticks(self, element: Element) -> float:
        return max(number(element.findtext("duration"), "duration"), 0) * self.ticks_per_division

    def _tuplet_ticks(self, note: Element, counted: float) -> float:
        """The written length, if the duration is a rounding of it."""
        actual = number(note.findtext("time-modification/actual-notes") or "0", "actual-notes")
        normal = number(note.findtext("time-modification/normal-notes") or "0", "normal-notes")
        if min(actual, normal, counted) < 1:
            return counted
        plain = TYPE_TICKS.get(note.findtext("type", "").strip())
        if plain is None:
            plain = QUARTER * 2.0 ** round(math.log2(counted * actual / normal / QUARTER))
        written = plain * (2 - 0.5 ** len(note.findall("dot"))) * normal / actual
        divisions_off = abs(written - counted) / self.ticks_per_division
        is_rounded = divisions_off < 1 or (divisions_off < actual and abs(counted / written - 1) < _TUPLET_SLACK)
        return written if is_rounded else counted

    def _read_note(self, element: Element, ticks: float, opens_bar: bool) -> Note:
        pitch = element.find("pitch")
        if pitch is None or element.find("cue") is not None or element.findtext("notehead") == "slash":
            return Note(ticks)
        letter, natural, alter = read_pitch(pitch)
        sounding = natural + alter + self.transposition
        ties = [tie.get("type") for tie in element.findall("tie") or element.iter("tied")]
        note = Note(ticks, sounding, tied="start" in ties or "continue" in ties)
        if alter != self.signature[letter]:
            note.markings = (("spelling", self._name_of(pitch), 0),)
        if opens_bar:
            ends_tie = "stop" in ties or "continue" in ties
            note.is_struck = not ends_tie and not self.open_tie
            if ends_tie and self.open_tie and self.open_tie.pitch == sounding:
                self.open_tie.has_tie_partner = True
        self.has_notes = True
        return note

    def _for_staff(self, attributes: Element, tag: str) -> Element | None:
        return next((each for each in attributes.findall(tag) if each.get("number", self.staff) == self.staff), None)

    def _read_attributes(self, element: Element, onset: float) -> None:
        if divisions := element.findtext("divisions"):
            if number(divisions, "divisions") < 1e-3:
                raise ReadError("<divisions> must be positive")
            self.ticks_per_division = QUARTER / float(divisions)
        if (time := self._for_staff(element, "time")) is not None:
            self.meter = _read_meter(time)
            self.common_time |= time.get("symbol") in ("common", "cut")
        for style in element.iterfind("measure-style"):
            if style.get("number", self.staff) == self.staff and (repeat := style.find("measure-repeat")) is not None:
                is_start = repeat.get("type") == "start"
                self.repeated_bars = int(number((repeat.text or "").strip() or "1", "measure-repeat")) * is_start
        before = self.written_key and self.written_key.transpose(self.transposition)
        if (transpose := self._for_staff(element, "transpose")) is not None:
            octaves = int(number(transpose.findtext("octave-change", "0"), "octave-change"))
            self.transposition = round(number(transpose.findtext("chromatic", "0"), "chromatic")) + 12 * octaves
        key = self._for_staff(element, "key")
        if key is not None and re.fullmatch(r"-?\d", fifths := key.findtext("fifths", "").strip()):
            mode = key.findtext("mode", "").replace("aeolian", "minor")
            self.written_key = Key(int(fifths), mode if mode in MODES else "major")
            self.signature = self.written_key.signature
            sounding = self.written_key.transpose(self.transposition)
            if not self.has_notes:
                self.key = sounding
            elif sounding != before:
                self.annotations.timed.append((onset, ("key", str(sounding), 0)))


def _spread(symbols: list[_Symbol], edges: list[float], meter: Meter) -> tuple[Chord, ...]:
    """Chords that stand together before one note share its length. Of others at one time, the first is kept."""
    by_tick: dict[int, Chord] = {}
    ticks = sorted({symbol.chord.tick for symbol in symbols})
    following = dict(pairwise(ticks))
    for (tick, edge), stack in groupby(symbols, lambda symbol: (symbol.chord.tick, symbol.next_edge)):
        chords = [symbol.chord for symbol in stack]
        end = min(round(edges[edge]), following.get(tick, math.inf))
        if end <= tick:
            chords = chords[:1]
        for chord, offset in zip(chords, share(max(int(end) - tick, 0), len(chords), meter), strict=True):
            by_tick.setdefault(tick + offset, chord.at(tick + offset))
    return tuple(by_tick.values())


def _read_meter(time: Element) -> Meter | None:
    """Additive and composite signatures, such as 3+2/8 or 3/8 + 2/4, are summed."""
    pairs = [
        (sum(number(part, "beats") for part in (beats.text or "").split("+")), int(number(unit.text, "beat-type")))
        for beats, unit in zip(time.findall("beats"), time.findall("beat-type"), strict=False)
    ]
    return sum_meters(pairs) if pairs else None


def _in_sequence(line: _Line, length: float) -> list[Note]:
    """One note after another: chords give their top note, and rests fill the gaps."""
    notes: list[Note] = []
    time = 0.0
    for onset, note in sorted(line, key=lambda placed: (placed[0], -(placed[1].pitch or 0))):
        if note.pitch is None or onset < time - HALF_TICK:
            continue
        if onset > time + HALF_TICK:
            notes.append(Note(onset - time))
        note.ticks = min(note.ticks, length - onset)
        notes.append(note)
        time = onset + note.ticks
    return [*notes, Note(length - time)] if length > time + HALF_TICK else notes


def _voice_order(name: str) -> tuple[int, str]:
    return len(name), name


def _top(staff_and_voice: tuple[str, str]) -> tuple[str, tuple[int, str]]:
    staff, voice = staff_and_voice
    return staff, _voice_order(voice.strip())


def _is_bar_rest(bar: Element, place: int, ticks: float, meter: Meter) -> bool:
    """A whole rest that stands alone fills its bar in any meter."""
    rest = bar[place].find("rest")
    if rest is None:
        return False
    is_whole = abs(ticks - WHOLE) < HALF_TICK or (rest.get("measure") == "yes" and ticks > meter.bar_ticks)
    later = (bar[index].tag for index in range(place + 1, len(bar)))
    return is_whole and next((tag for tag in later if tag in ("note", "forward", "backup")), "backup") == "backup"
