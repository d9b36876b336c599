"""A MIDI file as a `Performance`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import symusic

from ...errors import ReadError, UserError
from ...key import MAX_SIGNATURE, Key
from ...melody import Meter, to_ticks
from ...performance.played import Performance, PlayedTrack, Tempo
from ..loading import MEGABYTE, check_size, decode_text
from .writer import WRITTEN_MARK

if TYPE_CHECKING:
    import miditoolkit

MAX_MIDI_BYTES = 16 * MEGABYTE
# A whole system-exclusive message, a delta time, then a data byte where a status byte must be.
_STATUS_MISSING_AFTER_SYSEX = re.compile(rb"\xf0([\x01-\x7f])([\x00-\x7f]{0,126}\xf7)[\x80-\xff]{0,3}[\x00-\x7f]{2}")


def parse_midi(data: bytes) -> Performance:
    check_size(len(data), MAX_MIDI_BYTES)
    # RIFF and MacBinary put a short wrapper in front.
    start = data.find(b"MThd", 0, 256)
    if start < 0:
        raise ReadError("not a MIDI file (no MThd header)")
    data = data[start:]
    if data[12:13] >= b"\x80":
        raise ReadError("SMPTE time division counts seconds, not beats: export the file with a beat-based clock")
    # symusic would lose the rest of that track without a word.
    if any(match[1][0] == len(match[2]) for match in _STATUS_MISSING_AFTER_SYSEX.finditer(data)):
        raise ReadError("running status after a system-exclusive message, which the MIDI standard forbids")
    try:
        song = symusic.Score.from_midi(data, sanitize_data=True)
    except (RuntimeError, ValueError) as error:
        cause = str(error).removeprefix("MiniMidi: ").removesuffix(": iostream error")
        raise ReadError(f"the file is truncated or damaged ({cause})") from error
    return _from_symusic(song)


def from_object(midi: Any) -> Performance:
    if isinstance(midi, symusic.Score):
        return _from_symusic(midi.to("tick"))
    if hasattr(midi, "instruments") and hasattr(midi, "ticks_per_beat"):
        try:
            song = _miditoolkit_to_symusic(midi)
        except TypeError as error:
            raise ReadError("a time or a pitch is not a whole number within MIDI's range") from error
        return _from_symusic(song)
    raise UserError(f"expected a symusic.Score or a miditoolkit.MidiFile, not a {type(midi).__name__}")


def _miditoolkit_to_symusic(midi: miditoolkit.MidiFile) -> symusic.Score:
    song = symusic.Score(midi.ticks_per_beat)
    for meter in midi.time_signature_changes:
        song.time_signatures.append(symusic.TimeSignature(meter.time, meter.numerator, meter.denominator))
    for key in midi.key_signature_changes:
        minor, tonic = divmod(key.key_number, 12)
        relative_major = Key(0).transpose(tonic + 3 if minor else tonic)
        song.key_signatures.append(symusic.KeySignature(key.time, relative_major.fifths, minor))
    for instrument in midi.instruments:
        notes = [symusic.Note(n.start, n.end - n.start, n.pitch, n.velocity) for n in instrument.notes]
        song.tracks.append(symusic.Track(instrument.name, instrument.program, instrument.is_drum, notes))
    return song


def _from_symusic(song: symusic.Score) -> Performance:
    clock = song.ticks_per_quarter
    if clock <= 0:
        raise ReadError("the header gives no ticks per quarter note")
    tracks = [track for track in song.tracks if track.note_num()]
    meters = tuple(
        Meter(meter.numerator, meter.denominator, int(to_ticks(meter.time, clock)))
        for meter in song.time_signatures
        if meter.numerator and meter.denominator
    )
    return Performance(
        tracks=[_played(track, clock) for track in tracks if not track.is_drum],
        drums=[_played(track, clock) for track in tracks if track.is_drum],
        meters=meters,
        tempos=tuple(Tempo(int(to_ticks(tempo.time, clock)), tempo.qpm) for tempo in song.tempos if tempo.mspq),
        clock=clock,
        key=_key(song),
        is_written=any(_text(lambda marker=marker: marker.text) == WRITTEN_MARK for marker in song.markers[:1]),
    )


def _played(track: symusic.Track, clock: int) -> PlayedTrack:
    notes, pedals = track.notes.numpy(), track.pedals.numpy()
    onsets, presses = notes["time"].astype(np.int64), pedals["time"].astype(np.int64)
    return PlayedTrack(
        onsets=to_ticks(onsets, clock),
        ends=to_ticks(onsets + notes["duration"], clock),
        pitches=notes["pitch"].astype(np.int64),
        velocities=notes["velocity"].astype(np.int64),
        name=_text(lambda: track.name),
        program=track.program,
        pedal_presses=to_ticks(presses, clock),
        pedal_releases=to_ticks(presses + pedals["duration"], clock),
    )


def _text(get: Callable[[], object]) -> str:
    try:
        return str(get())
    except UnicodeDecodeError as error:
        return decode_text(error.object)


def _key(song: symusic.Score) -> Key | None:
    """The opening key. C major counts as unknown: sequencers write it whatever the music is in."""
    for signature in song.key_signatures:
        if (
            abs(signature.key) <= MAX_SIGNATURE
            and signature.tonality in (0, 1)
            and (signature.key or signature.tonality)
        ):
            return Key(signature.key, "minor" if signature.tonality else "major")
        break
    return None
