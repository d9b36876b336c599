"""MusicXML, plain or zipped, to a `Melody`."""

import gc
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ...errors import ReadError
from ...melody import Melody
from ...page import Page
from ...transcription.tracks.track_names import choose_track
from ..discovery.file_names import is_litter, suffix_of
from ..discovery.loading import MEGABYTE, check_size, decode_text, load_member, open_zip
from ..score.bars import Score, ScoreBar
from ..score.harmony import TimedNote, add_found_chords
from ..score.jumps import place_marks
from ..score.repeats import check_played_length, unfold
from ..score.route import settle_route
from ..score.signs import OTHER_PARTS, counts_of, has_kind
from .annotations import DECIMAL, metronome_tempo
from .header import read_header
from .navigation import add_navigation
from .part import PartReader

MAX_XML_BYTES = 64 * MEGABYTE


def parse_musicxml(data: bytes, track: str | int | None = None) -> Melody:
    return read_musicxml(data, track).perform()


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A score's tree has no cycles, but searching it for some as it grows can take half the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def read_musicxml(data: bytes, track: str | int | None = None, find_chords: bool = False) -> Score:
    root = _parse_xml(_unzip(data) if data.startswith(b"PK") else data)
    all_parts = _parts(root)
    parts = {name: part for name, part in all_parts.items() if any(m.find("note/pitch") is not None for m in part)}
    with_chords = {name: part for name, part in all_parts.items() if any(m.find("harmony") is not None for m in part)}
    parts = parts or dict(islice(with_chords.items(), 1))  # a chart of chords alone
    if not parts:
        raise ReadError("no notes")
    names = {part.get("id", ""): part.findtext("part-name", "") for part in root.iterfind("part-list/score-part")}
    index, label = choose_track([names.get(name, "") for name in parts], track)
    elements = list(parts.values())[index]
    check_played_length(len(elements))

    part = PartReader(elements)
    bars = [part.read_bar(element) for element in elements]
    unread = part.unread
    if with_chords and list(parts)[index] not in with_chords:
        unread = _take_chords(next(iter(with_chords.values())), bars)
    elif find_chords and not with_chords:
        add_found_chords(bars, (note for each in parts.values() for note in _timed_notes(each, bars)), part.key)
    # Endings and jumps are often written in the top part alone.
    top = next(iter(all_parts.values()))
    bars = place_marks(add_navigation(bars, [elements] if top is elements else [top, elements]))
    title, kind, fields = read_header(root)
    tempo = _opening_tempo(top[:2] + elements[:2])
    _drop_opening_metronome(bars[:2], tempo)
    left_out = part.annotations.left_out
    left_out[OTHER_PARTS] = len(parts) - 1
    page = Page(fields, (), (), part.common_time, counts_of(left_out))
    played = unfold(bars)
    return Score(played, part.key, title, label, kind, tempo, tuple(unread), page, bars, settle_route(bars, played))


def _drop_opening_metronome(bars: list[ScoreBar], tempo: float | None) -> None:
    """The first mark is the melody's own tempo, which a writer prints anyway."""
    for note in (note for bar in bars for note in bar.notes):
        if has_kind(note.markings, "metronome"):
            if note is bars[0].notes[0] or ("metronome", "", round(tempo or 0)) in note.markings:
                note.markings = tuple(each for each in note.markings if each[0] != "metronome")
            return


def _take_chords(elements: list[Element], bars: list[ScoreBar]) -> list[str]:
    """Give bars the chords of another part. Returns the symbols that were not read."""
    part = PartReader(elements)
    with suppress(ReadError):  # a mistake in another part does not cost the melody
        for bar, element in zip(bars, elements, strict=False):
            bar.chords = part.read_bar(element).chords
    return part.unread


def _timed_notes(elements: list[Element], bars: list[ScoreBar]) -> Iterator[TimedNote]:
    """Every note of a part, in every voice and staff, timed by the melody's bars."""
    part, start = PartReader(elements), 0.0
    with suppress(ReadError):
        for bar, element in zip(bars, elements, strict=False):
            part.read_bar(element)
            for onset, note in part.all_notes:
                if note.pitch is not None:
                    yield start + onset, start + onset + note.ticks, note.pitch
            start += bar.ticks


def _opening_tempo(bars: list[Element]) -> float | None:
    """The first tempo for playback, or else the first metronome mark. It may follow a pickup."""
    for sound in (sound for bar in bars for sound in bar.iter("sound")):
        if tempo := DECIMAL.search(sound.get("tempo", "")):
            return float(tempo[0])
    return next(filter(None, (metronome_tempo(mark) for bar in bars for mark in bar.iter("metronome"))), None)


def read_mxl(data: bytes, track: str | int | None = None, find_chords: bool = False) -> Score:
    if not data.startswith(b"PK") and b"<score-" not in data:
        raise ReadError("not a zip archive")
    return read_musicxml(data, track, find_chords)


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
