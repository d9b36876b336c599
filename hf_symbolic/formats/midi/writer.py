"""A `Melody` as MIDI."""

from __future__ import annotations

import io
import math
import struct
from collections import Counter
from functools import lru_cache
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np
import symusic

from ...analysis.beats import beat_lines
from ...errors import UserError
from ...key import MAX_SIGNATURE, Key
from ...melody import MIN_TEMPO, QUARTER, Ints, Melody, Meter, to_steps
from ...page import Page
from ...page.markings import GRACES
from ...transcription.played import ACCOMPANIMENT
from ..render.accompaniment import accompany
from .lyrics import as_event_text
from .messages import COPYRIGHT, END_OF_TRACK, KEY, MARKER, META, METER, NAME, TEMPO, TEXT, track_chunks

if TYPE_CHECKING:
    import miditoolkit

# A marker that tells a reader to take the times as they are, however odd they look.
WRITTEN_MARK = "written rhythm"
# Markers for what MIDI has no event for, such as a key's mode. MuseScore would show text events as lyrics.
KEY_MARK, KIND_MARK, COMPOSER_MARK, CHORD_MARK = "key: ", "kind: ", "composer: ", "chord: "
DEFAULT_TEMPO = 120
_MELODY_VELOCITY, _ACCOMPANIMENT_VELOCITY = 80, 48
LONGEST_WAIT_TICKS = 2**28 - 1  # between two events of a track
_MICROSECONDS_A_MINUTE = 60_000_000
_CLICK_CLOCKS_A_QUARTER, _THIRTY_SECONDS_A_QUARTER = 24, 8
_END_OF_TRACK = bytes([META, END_OF_TRACK, 0])
_NO_PAGE = Page()
# The markings that MIDI has events for; and the others, by what users call them.
_HELD = ("syllable", "key", "metronome")
_NOT_HELD = dict.fromkeys(GRACES, "grace notes") | dict.fromkeys(("words", "tempo", "part"), "directions in words")
_NOT_HELD |= {"slur-start": "slurs", "decoration": "ornaments", "dynamic": "dynamics", "hairpin-start": "dynamics"}

_Event = tuple[int, int, bytes]  # a meta event's tick, kind and data


def to_midi(melody: Melody, accompaniment: bool = False) -> bytes:
    """The first track has the header, tempos, meters, keys and chord symbols. The second has the notes and lyrics.

    Every track ends on the last bar line, so that the file loops in time.
    """
    backing = np.array(accompany(melody) if accompaniment else [], dtype=np.int64).reshape(-1, 3)
    page = melody.page or _NO_PAGE
    if any(each.kind in _HELD for each in page.markings):  # fitting a page takes longer than all the rest
        page = melody.written_out
    events, end = _meta_events(melody, page), int(melody.bar_lines[-1])
    # The usual 480 ticks a quarter, or the least multiple that holds this melody exactly.
    times = np.concatenate(
        [melody.onsets, melody.ends, [end, *(tick for tick, _, _ in events)], backing[:, :2].ravel()]
    )
    clock = min(QUARTER // math.gcd(QUARTER // 480, int(np.gcd.reduce(times))), QUARTER // 2)
    song = symusic.Score(clock)
    song.tracks.append(_track("Melody", _MELODY_VELOCITY, clock, melody.onsets, melody.ends, melody.pitches))
    for marking in page.between(0, melody.end):
        if marking.kind == "syllable" and marking.number == 1:
            song.tracks[0].lyrics.append(symusic.TextMeta(_steps(marking.tick, clock), as_event_text(marking.text)))
    last_events = [melody.end]
    if len(backing):
        song.tracks.append(_track(ACCOMPANIMENT, _ACCOMPANIMENT_VELOCITY, clock, *backing.T))
        last_events.append(int(backing[:, 1].max()))
    # MuseScore takes the key only from the track that has the notes, which is where symusic puts these.
    for tick, kind, data in events:
        if kind == KEY:
            song.key_signatures.append(symusic.KeySignature(_steps(tick, clock), *struct.unpack("bb", data)))

    # symusic has no title, and ends a track one tick after its last event.
    tracks = [_meta_track(events, end, clock)]
    for track, last in zip(track_chunks(bytes(song.dumps_midi())), last_events, strict=True):
        wait = _variable_length(_steps(end, clock) - _steps(last, clock))
        tracks.append(track[: -len(_END_OF_TRACK) - 1] + wait + _END_OF_TRACK)
    header = struct.pack(">4sIHHH", b"MThd", 6, 1, len(tracks), clock)
    return header + b"".join(b"MTrk" + len(track).to_bytes(4, "big") + track for track in tracks)


def not_in_midi(melody: Melody) -> Counter[str]:
    """How many of each kind of marking or field `to_midi` leaves out."""
    page = melody.page or _NO_PAGE
    lost = Counter(_NOT_HELD[each.kind] for each in page.markings if each.kind in _NOT_HELD)
    lost.update("header fields" for name, _ in page.fields if name not in ("composer", "rights"))
    if later := [each for each in page.markings if each.kind == "syllable" and each.number > 1]:
        sung = {each.text for each in melody.written_out.markings if each.kind == "syllable" and each.number == 1}
        lost["further verses"] = len({each.number for each in later if each.text not in sung})
    return +lost


def to_miditoolkit(melody: Melody, accompaniment: bool = False) -> miditoolkit.MidiFile:
    import miditoolkit

    return miditoolkit.MidiFile(file=io.BytesIO(to_midi(melody, accompaniment)))


def _track(name: str, velocity: int, clock: int, onsets: Ints, ends: Ints, pitches: Ints) -> symusic.Track:
    starts, stops = to_steps(onsets, clock), to_steps(ends, clock)
    _check_waits(np.concatenate([[0], starts, stops]), clock)
    track = symusic.Track(name)
    track.notes = symusic.Note.from_numpy(
        time=starts.astype(np.int32),
        duration=(stops - starts).astype(np.int32),
        pitch=pitches.astype(np.int8),
        velocity=np.full(len(pitches), velocity, dtype=np.int8),
    )
    return track


def _check_waits(times: Ints, clock: int) -> None:
    if times.max() > LONGEST_WAIT_TICKS and np.diff(np.sort(times)).max() > LONGEST_WAIT_TICKS:
        raise UserError(
            f"with a rhythm this fine, MIDI cannot hold a note or a rest of over "
            f"{LONGEST_WAIT_TICKS // clock:,} quarter notes"
        )


def _steps(tick: int, clock: int) -> int:
    """`to_steps` for one number, for which NumPy is slow."""
    return (tick * clock + QUARTER // 2) // QUARTER


def _meta_events(melody: Melody, page: Page) -> list[_Event]:
    """The events of the first track, in order of time."""
    events = [(0, NAME, melody.title.encode())] if melody.title else []
    events += [(0, COPYRIGHT, text.encode()) for text in page.texts("rights")]
    events += [(meter.tick, METER, _meter_bytes(meter)) for meter in melody.meters]

    tempos, keys = {0: melody.tempo or DEFAULT_TEMPO}, {0: melody.key} if melody.key else {}
    for marking in page.between(0, melody.end):
        if marking.kind == "key":
            keys[marking.tick] = Key.parse(marking.text)
        elif marking.kind == "metronome" and marking.number >= MIN_TEMPO:
            tempos[marking.tick] = marking.number
    events += [(tick, TEMPO, round(_MICROSECONDS_A_MINUTE / tempo).to_bytes(3)) for tick, tempo in tempos.items()]
    for tick, key in keys.items():
        if abs(key.fifths) <= MAX_SIGNATURE:
            events.append((tick, KEY, struct.pack("b?", key.fifths, key.mode == "minor")))

    marks = [(0, WRITTEN_MARK), *((tick, f"{KEY_MARK}{key}") for tick, key in keys.items())]
    if melody.kind:
        marks.append((0, f"{KIND_MARK}{melody.kind}"))
    marks += [(0, f"{COMPOSER_MARK}{name}") for name in page.texts("composer")]
    marks += [(chord.tick, f"{CHORD_MARK}{chord}") for chord in melody.chords]
    return sorted(events + [(tick, MARKER, mark.encode()) for tick, mark in marks], key=itemgetter(0))


def _meta_track(events: list[_Event], end: int, clock: int) -> bytes:
    pieces: list[bytes] = []
    before = 0
    for tick, kind, data in [*events, (end, END_OF_TRACK, b"")]:
        time = _steps(tick, clock)
        while time - before > LONGEST_WAIT_TICKS:  # an empty event breaks up a wait that MIDI cannot count
            pieces.append(_meta_event(LONGEST_WAIT_TICKS, TEXT, b""))
            before += LONGEST_WAIT_TICKS
        pieces.append(_meta_event(time - before, kind, data))
        before = time
    return b"".join(pieces)


def _meter_bytes(meter: Meter) -> bytes:
    if meter.unit & (meter.unit - 1) or meter.beats > 255:
        raise UserError(f"MIDI cannot hold the meter {meter}")
    # The metronome clicks on the beat, or on the unit where beats are unequal, as in 7/8.
    click = math.gcd(*beat_lines(meter.signature)) * _CLICK_CLOCKS_A_QUARTER // QUARTER
    return bytes([meter.beats, int(meter.unit).bit_length() - 1, min(max(click, 1), 255), _THIRTY_SECONDS_A_QUARTER])


@lru_cache(maxsize=1024)
def _meta_event(wait: int, kind: int, data: bytes) -> bytes:
    return _variable_length(wait) + bytes([META, kind]) + _variable_length(len(data)) + data


def _variable_length(number: int) -> bytes:
    """Seven bits to a byte, with the top bit set in all but the last."""
    digits = [number & 0x7F]
    while number := number >> 7:
        digits.append(number & 0x7F | 0x80)
    return bytes(reversed(digits))
