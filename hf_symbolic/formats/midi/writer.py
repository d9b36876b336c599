"""A `Melody` as MIDI."""

from __future__ import annotations

import io
import math
import struct
from typing import TYPE_CHECKING

import numpy as np
import symusic

from ...errors import UserError
from ...key import MAX_SIGNATURE
from ...melody import QUARTER, Ints, Melody, Meter, to_steps
from ..render.accompaniment import accompany
from .messages import END_OF_TRACK, META

if TYPE_CHECKING:
    import miditoolkit

# A marker that tells a reader to take the times as they are, however odd they look.
WRITTEN_MARK = "written rhythm"
# Markers for what MIDI has no event for: modes other than major and minor, and the kind of tune.
KEY_MARK, KIND_MARK = "key: ", "kind: "
DEFAULT_TEMPO = 120
_MELODY_VELOCITY, _ACCOMPANIMENT_VELOCITY = 80, 48
TITLE_EVENT = b"\x00\xff\x03"  # at time 0, the name of the first track, which is that of the piece
LONGEST_WAIT_TICKS = 2**28 - 1  # between two events of a track
HEADER_BYTES = 14
# The kinds of meta event.
_MARKER, _TEMPO, _METER, _KEY = 0x06, 0x51, 0x58, 0x59
_MICROSECONDS_A_MINUTE = 60_000_000
_USUAL_CLICK = (24, 8)  # MIDI clocks to a click, and 32nd notes to a quarter


def to_midi(melody: Melody, accompaniment: bool = False) -> bytes:
    """The first track has the title, tempo, meters and key, and each other has an instrument's notes."""
    backing = np.array(accompany(melody) if accompaniment else [], dtype=np.int64).reshape(-1, 3)
    # The usual 480 ticks a quarter, or the least multiple that holds this melody exactly.
    times = np.concatenate(
        [melody.onsets, melody.ends, [meter.tick for meter in melody.meters], backing[:, :2].ravel()]
    )
    clock = min(QUARTER // math.gcd(QUARTER // 480, int(np.gcd.reduce(times))), QUARTER // 2)
    song = symusic.Score(clock)
    song.tracks.append(_track("Melody", _MELODY_VELOCITY, clock, melody.onsets, melody.ends, melody.pitches))
    if len(backing):
        song.tracks.append(_track("Accompaniment", _ACCOMPANIMENT_VELOCITY, clock, *backing.T))
    # symusic has no title, and would put the tempo and the meters among the melody's notes.
    opening = _opening_events(melody, clock)
    header = struct.pack(">4sIHHH", b"MThd", 6, 1, 1 + len(song.tracks), clock)
    return header + b"MTrk" + len(opening).to_bytes(4, "big") + opening + bytes(song.dumps_midi()[HEADER_BYTES:])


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
            f"with a rhythm this fine, MIDI cannot hold a note, a rest or a meter of over "
            f"{LONGEST_WAIT_TICKS // clock:,} quarter notes"
        )


def _opening_events(melody: Melody, clock: int) -> bytes:
    events = []
    if melody.title:
        events.append(TITLE_EVENT + _with_length(melody.title.encode()))
    microseconds = round(_MICROSECONDS_A_MINUTE / (melody.tempo or DEFAULT_TEMPO))
    events += [_meta_event(_TEMPO, microseconds.to_bytes(3, "big")), _meta_event(_METER, _meter_bytes(melody.meter))]
    if melody.key and abs(melody.key.fifths) <= MAX_SIGNATURE:
        events.append(_meta_event(_KEY, struct.pack("b?", melody.key.fifths, melody.key.mode == "minor")))
    marks = [WRITTEN_MARK]
    if melody.key:
        marks.append(f"{KEY_MARK}{melody.key}")
    if melody.kind:
        marks.append(f"{KIND_MARK}{melody.kind}")
    events += [_meta_event(_MARKER, mark.encode()) for mark in marks]
    times = to_steps([meter.tick for meter in melody.meters], clock)
    _check_waits(times, clock)
    for meter, wait in zip(melody.meters[1:], np.diff(times).tolist(), strict=True):
        events.append(_meta_event(_METER, _meter_bytes(meter), wait))
    return b"".join([*events, _meta_event(END_OF_TRACK, b"", wait=1)])


def _meter_bytes(meter: Meter) -> bytes:
    if meter.unit & (meter.unit - 1) or meter.beats > 255:
        raise UserError(f"MIDI cannot hold the meter {meter}")
    return bytes([meter.beats, int(meter.unit).bit_length() - 1, *_USUAL_CLICK])


def _meta_event(kind: int, data: bytes, wait: int = 0) -> bytes:
    return _variable_length(wait) + bytes([META, kind]) + _with_length(data)


def _with_length(data: bytes) -> bytes:
    return _variable_length(len(data)) + data


def _variable_length(number: int) -> bytes:
    """Seven bits to a byte, with the top bit set in all but the last."""
    digits = [number & 0x7F]
    while number := number >> 7:
        digits.append(number & 0x7F | 0x80)
    return bytes(reversed(digits))
