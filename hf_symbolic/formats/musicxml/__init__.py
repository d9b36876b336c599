"""MusicXML, plain or zipped, to a `Melody`."""

import math
import re
from collections import defaultdict
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ...errors import ReadError
from ...key import MODES, NATURAL_PITCH_CLASSES, Key
from ...melody import QUARTER, Melody, Meter
from ...performance.track_names import choose_track
from ..abc.fields import parse_ending
from ..loading import MEGABYTE, check_size, decode_text, load_member, open_zip
from ..names import is_litter, suffix_of
from ..repeats import check_played_length, unfold
from ..written import JUMPS, Bar, Note, Sign, perform

MAX_XML_BYTES = 64 * MEGABYTE
_HALF_TICK = 0.5  # times closer than this differ only by rounding
_SOUND_SIGNS = {
    "segno": Sign.SEGNO,
    "coda": Sign.CODA,
    "tocoda": Sign.TO_CODA,
    "fine": Sign.FINE,
    "dacapo": Sign.DA_CAPO,
    "dalsegno": Sign.DAL_SEGNO,
}
_SYMBOL_SIGNS = {"segno": Sign.SEGNO, "coda": Sign.CODA}
_WORD_SIGNS = {
    Sign.DA_CAPO: r"\bd\.? ?c\b(?!#)|\bda ?capo\b",
    Sign.DAL_SEGNO: r"\bd\.? ?s\b|\bdal? ?segno\b",
    Sign.TO_CODA: r"^\W*(?:to|al|alla) (?:the )?coda\b",
    Sign.CODA: r"^\W*coda\W*$",
    Sign.FINE: r"^\W*fine\W*$",
}


def parse_musicxml(data: bytes, track: str | int | None = None) -> Melody:
    root = _parse_xml(_unzip(data) if data.startswith(b"PK") else data)
    all_parts = _parts(root)
    parts = {name: part for name, part in all_parts.items() if any(m.find("note/pitch") is not None for m in part)}
    if not parts:
        raise ReadError("no notes")
    names = {part.get("id", ""): part.findtext("part-name", "") for part in root.iterfind("part-list/score-part")}
    index, label = choose_track([names.get(name, "") for name in parts], track, lambda: 0)
    elements = list(parts.values())[index]
    check_played_length(len(elements))

    part = _Part(elements)
    bars = [part.read_bar(element) for element in elements]
    # Endings and jumps are often written in the top part alone.
    top = next(iter(all_parts.values()))
    for marked in [elements] if top is elements else [top, elements]:
        _read_navigation(marked, bars)
    _place_codas(bars)
    title = (root.findtext("work/work-title") or "").strip() or (root.findtext("movement-title") or "").strip()
    return perform(unfold(bars), part.key, title, label)


def parse_mxl(data: bytes, track: str | int | None = None) -> Melody:
    if not data.startswith(b"PK") and b"<score-" not in data:
        raise ReadError("not a zip archive")
    return parse_musicxml(data, track)


def _unzip(data: bytes) -> bytes:
    with open_zip(data) as archive:
        names = [name for name in archive.namelist() if not is_litter(name)]
        documents = [n for n in names if suffix_of(n) in (".xml", ".musicxml") and not n.startswith("META-INF/")]
        # The container is often ill-formed, so it is read only when there is a choice to make.
        if len(documents) != 1 and "META-INF/container.xml" in names:
            container = _parse_xml(load_member(archive, "META-INF/container.xml", MEGABYTE))
            documents = [file.get("full-path", "") for file in container.iterfind(".//{*}rootfile")][:1]
        if len(documents) != 1 or documents[0] not in names:
            raise ReadError("the archive does not hold one clear score")
        return load_member(archive, documents[0], MAX_XML_BYTES)


def _parse_xml(data: bytes) -> Element:
    check_size(len(data), MAX_XML_BYTES)
    text = decode_text(data).strip("\x00\x1a\ufeff \t\r\n")
    if "<!ENTITY" in text:
        raise ReadError("the XML declares entities, which are not read")
    try:
        return ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise ReadError(f"the XML is not well formed ({error})") from error


def _parts(root: Element) -> dict[str, list[Element]]:
    """Each part's bars."""
    if root.tag not in ("score-partwise", "score-timewise"):
        raise ReadError(f"not a MusicXML score (its root is <{root.tag[:40]}>)")
    parts: dict[Any, list[Element]] = defaultdict(list)
    for part in root.iter("part"):
        parts[part.get("id", "")] += part.findall("measure") if root.tag == "score-partwise" else [part]
    return parts


def _number(text: str | None, what: str) -> float:
    try:
        value = float(text or "")
    except ValueError:
        value = math.nan
    if not abs(value) < 1e9:
        raise ReadError(f"<{what}> holds {(text or '')[:20]!r} in place of a number")
    return value


class _Part:
    """Reads the first voice of a part's top staff."""

    def __init__(self, bars: list[Element]) -> None:
        self.ticks_per_division = float(QUARTER)
        self.meter: Meter | None = Meter()
        self.transposition = 0
        self.key: Key | None = None
        self.has_notes = False
        self.staff = min(
            note.findtext("staff", "1")
            for bar in bars
            for note in bar.findall("note")
            if note.find("pitch") is not None
        )

    def read_bar(self, element: Element) -> Bar:
        voices: defaultdict[str, list[tuple[float, Note]]] = defaultdict(list)
        time = onset = length = 0.0
        voice = "1"
        for child in element:
            if child.tag == "attributes":
                self._read_attributes(child)
            elif child.tag == "forward":
                time += self._ticks(child)
            elif child.tag == "backup":
                time = max(time - self._ticks(child), 0.0)
            elif child.tag == "note" and child.find("grace") is None:
                ticks = self._ticks(child)
                if child.find("chord") is None:
                    onset, time, voice = time, time + ticks, child.findtext("voice", "1").strip()
                note = self._read_note(child, ticks)
                # A voice that has only hidden rests here gives way to the next.
                shown = note.pitch is not None or child.get("print-object") != "no"
                if shown and (voice in voices or child.findtext("staff", "1") == self.staff):
                    voices[voice].append((onset, note))
            if time > length:
                length = time
        line = voices[min(voices, key=lambda name: (len(name), name))] if voices else []
        return Bar(self.meter, _in_sequence(line, length or (self.meter or Meter()).bar_ticks))

    def _ticks(self, element: Element) -> float:
        return max(_number(element.findtext("duration"), "duration"), 0) * self.ticks_per_division

    def _read_note(self, element: Element, ticks: float) -> Note:
        pitch = element.find("pitch")
        if pitch is None or element.find("cue") is not None or element.findtext("notehead") == "slash":
            return Note(ticks)
        step = pitch.findtext("step", "").strip().upper()
        if step not in NATURAL_PITCH_CLASSES:
            raise ReadError(f"<step> holds {step[:20]!r} in place of a letter from A to G")
        natural = NATURAL_PITCH_CLASSES[step] + 12 * (int(_number(pitch.findtext("octave"), "octave")) + 1)
        alter = pitch.findtext("alter")
        sounding = natural + (round(_number(alter, "alter")) if alter else 0) + self.transposition
        tied = any(tie.get("type") == "start" for tie in element.findall("tie") or element.iter("tied"))
        self.has_notes = True
        return Note(ticks, sounding, tied)

    def _read_attributes(self, element: Element) -> None:
        if divisions := element.findtext("divisions"):
            if _number(divisions, "divisions") < 1e-3:
                raise ReadError("<divisions> must be positive")
            self.ticks_per_division = QUARTER / float(divisions)
        if (time := element.find("time")) is not None:
            self.meter = _read_meter(time)
        if (transpose := element.find("transpose")) is not None:
            octaves = int(_number(transpose.findtext("octave-change", "0"), "octave-change"))
            self.transposition = round(_number(transpose.findtext("chromatic", "0"), "chromatic")) + 12 * octaves
        if not self.has_notes and re.fullmatch(r"-?\d", fifths := element.findtext("key/fifths", "").strip()):
            mode = element.findtext("key/mode", "").replace("aeolian", "minor")
            self.key = Key(int(fifths), mode if mode in MODES else "major").transpose(self.transposition)


def _read_meter(time: Element) -> Meter | None:
    """Additive and composite signatures, such as 3+2/8 or 3/8 + 2/4, are summed."""
    pairs = [
        (sum(_number(part, "beats") for part in (beats.text or "").split("+")), int(_number(unit.text, "beat-type")))
        for beats, unit in zip(time.findall("beats"), time.findall("beat-type"), strict=False)
    ]
    if not pairs:
        return None
    unit = max(unit for _, unit in pairs)
    return Meter.parse(f"{round(sum(beats * unit / max(own, 1) for beats, own in pairs))}/{unit}")


def _in_sequence(line: list[tuple[float, Note]], length: float) -> list[Note]:
    """One note after another: chords give their top note, and rests fill the gaps."""
    notes: list[Note] = []
    time = 0.0
    for onset, note in sorted(line, key=lambda placed: (placed[0], -(placed[1].pitch or 0))):
        if note.pitch is None or onset < time - _HALF_TICK:
            continue
        if onset > time + _HALF_TICK:
            notes.append(Note(onset - time))
        note.ticks = min(note.ticks, length - onset)
        notes.append(note)
        time = onset + note.ticks
    return [*notes, Note(length - time)] if length > time + _HALF_TICK else notes


def _read_navigation(elements: list[Element], bars: list[Bar]) -> None:
    for index, (element, bar) in enumerate(zip(elements, bars, strict=False)):
        for barline in element.findall("barline"):
            if (repeat := barline.find("repeat")) is not None:
                _read_repeat(repeat, barline.get("location"), bars, index)
            for ending in barline.findall("ending"):
                if ending.get("type") == "start":
                    bar.ending = parse_ending(ending.get("number", "")) or parse_ending(ending.text or "")
                else:
                    bar.closes_section = True
        if signs := _read_signs(element):
            bar.signs |= signs


def _read_repeat(repeat: Element, side: str | None, bars: list[Bar], index: int) -> None:
    """A sign on the far side of a bar belongs to its neighbour."""
    if repeat.get("direction") != "forward":
        closed = max(index - 1, 0) if side == "left" else index
        bars[closed].plays = max(int(_number(repeat.get("times", "2"), "repeat")), 1)
    else:
        opened = index + 1 if side == "right" else index
        if opened < len(bars):
            bars[opened].starts_repeat = True


def _read_signs(bar: Element) -> set[Sign]:
    signs = set()
    seen_note = False
    for child in bar:
        if child.tag == "note":
            seen_note = True
        elif child.tag in ("direction", "sound", "barline"):
            for sign in _sound_signs(child) or _word_signs(child) or _symbol_signs(child):
                signs.add(Sign.CODA_AT_THE_END if sign is Sign.CODA and seen_note else sign)
    return signs


def _sound_signs(element: Element) -> set[Sign]:
    sounds = element.iter("sound")
    return {sign for sound in sounds for name, sign in _SOUND_SIGNS.items() if sound.get(name) not in (None, "no")}


def _word_signs(element: Element) -> set[Sign]:
    text = " ".join(words.text or "" for words in element.iter("words")).lower()
    return {sign for sign, pattern in _WORD_SIGNS.items() if text and re.search(pattern, text)}


def _symbol_signs(element: Element) -> set[Sign]:
    return {_SYMBOL_SIGNS[mark.tag] for mark in element.iter() if mark.tag in _SYMBOL_SIGNS}


def _place_codas(bars: list[Bar]) -> None:
    """The coda sign marks both where to leave and where to land: before the jump, it is where to leave."""
    jump = next((index for index, bar in enumerate(bars) if bar.signs & JUMPS), 0)
    has_exit = any(Sign.TO_CODA in bar.signs for bar in bars)
    for index, bar in enumerate(bars):
        if not bar.signs & {Sign.CODA, Sign.CODA_AT_THE_END}:
            continue
        if index > jump:
            bar.signs |= {Sign.CODA}
        elif has_exit:
            continue
        elif Sign.CODA in bar.signs:  # at the start of a bar, so the one before is the last to be played
            bars[max(index - 1, 0)].signs |= {Sign.TO_CODA}
        elif index < jump:
            bar.signs |= {Sign.TO_CODA}
