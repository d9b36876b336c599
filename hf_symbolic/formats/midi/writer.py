"""A `Melody` as MIDI."""

from __future__ import annotations

import io
import math
from typing import TYPE_CHECKING

import numpy as np

from ...errors import UserError
from ...key import MAX_SIGNATURE, Key
from ...melody import QUARTER, Ints, Melody, to_steps
from ..accompaniment import accompany

if TYPE_CHECKING:
    import miditoolkit

# A marker that tells a reader to take the times as they are, however odd they look.
WRITTEN_MARK = "written rhythm"
# Markers for what MIDI has no event for: modes other than major and minor, and the kind of tune.
KEY_MARK, KIND_MARK = "key: ", "kind: "
DEFAULT_TEMPO = 120
_MELODY_VELOCITY, _ACCOMPANIMENT_VELOCITY = 80, 48
TITLE_EVENT = b"\x00\xff\x03"  # at time 0, the name of the first track, which is that of the piece
_FIRST_TRACK_LENGTH = slice(18, 22)


def to_miditoolkit(melody: Melody, accompaniment: bool = False) -> miditoolkit.MidiFile:
    import miditoolkit

    backing = np.array(accompany(melody) if accompaniment else [], dtype=np.int64).reshape(-1, 3)
    # The usual 480 ticks a quarter, or the least multiple that holds this melody exactly.
    times = np.concatenate(
        [melody.onsets, melody.ends, [meter.tick for meter in melody.meters], backing[:, :2].ravel()]
    )
    clock = min(QUARTER // math.gcd(QUARTER // 480, int(np.gcd.reduce(times))), QUARTER // 2)
    midi = miditoolkit.MidiFile(ticks_per_beat=clock)
    midi.tempo_changes = [miditoolkit.TempoChange(melody.tempo or DEFAULT_TEMPO, 0)]
    for meter in melody.meters:
        if meter.unit & (meter.unit - 1) or meter.beats > 255:
            raise UserError(f"MIDI cannot hold the meter {meter}")
        tick = int(to_steps(meter.tick, clock))
        midi.time_signature_changes.append(miditoolkit.TimeSignature(meter.beats, meter.unit, tick))
    if melody.key and abs(melody.key.fifths) <= MAX_SIGNATURE:
        name = f"{melody.key.tonic}m" if melody.key.mode == "minor" else Key(melody.key.fifths).tonic
        midi.key_signature_changes = [miditoolkit.KeySignature(name, 0)]
    midi.markers = [miditoolkit.Marker(WRITTEN_MARK, 0)]
    if melody.key:
        midi.markers.append(miditoolkit.Marker(f"{KEY_MARK}{melody.key}", 0))
    if melody.kind:
        # miditoolkit saves text as Latin-1, so this leaves UTF-8 in the file.
        midi.markers.append(miditoolkit.Marker(KIND_MARK + melody.kind.encode().decode("latin-1"), 0))
    midi.instruments = [_track("Melody", _MELODY_VELOCITY, clock, melody.onsets, melody.ends, melody.pitches)]
    if len(backing):
        midi.instruments.append(_track("Accompaniment", _ACCOMPANIMENT_VELOCITY, clock, *backing.T))
    midi.max_tick = int(to_steps(backing[:, 1].max(initial=melody.end), clock))
    return midi


def _track(name: str, velocity: int, clock: int, onsets: Ints, ends: Ints, pitches: Ints) -> miditoolkit.Instrument:
    import miditoolkit

    track = miditoolkit.Instrument(program=0, name=name)
    columns = to_steps(onsets, clock).tolist(), to_steps(ends, clock).tolist(), pitches.tolist()
    track.notes = [miditoolkit.Note(velocity, pitch, start, end) for start, end, pitch in zip(*columns, strict=True)]
    return track


def to_midi(melody: Melody, accompaniment: bool = False) -> bytes:
    buffer = io.BytesIO()
    to_miditoolkit(melody, accompaniment).dump(file=buffer)
    return _with_title(buffer.getvalue(), melody.title) if melody.title else buffer.getvalue()


def _with_title(data: bytes, title: str) -> bytes:
    """miditoolkit cannot name the first track."""
    text = title.encode()
    event = TITLE_EVENT + _variable_length(len(text)) + text
    length = int.from_bytes(data[_FIRST_TRACK_LENGTH], "big") + len(event)
    return data[: _FIRST_TRACK_LENGTH.start] + length.to_bytes(4, "big") + event + data[_FIRST_TRACK_LENGTH.stop :]


def _variable_length(number: int) -> bytes:
    """Seven bits to a byte, with the top bit set in all but the last."""
    digits = [number & 0x7F]
    while number := number >> 7:
        digits.append(number & 0x7F | 0x80)
    return bytes(reversed(digits))
