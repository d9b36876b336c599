"""MIDI: read with symusic, written with miditoolkit."""

from __future__ import annotations

import io
import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import symusic

from ..errors import ReadError, UserError
from ..key import MAX_SIGNATURE, Key
from ..melody import QUARTER, Ints, Melody, Meter, to_steps, to_ticks
from .loading import MEGABYTE, check_size, decode_text
from .tracks import choose_track

if TYPE_CHECKING:
    import miditoolkit

MAX_MIDI_BYTES = 16 * MEGABYTE
_ROLLED_CHORD_TICKS = QUARTER // 16
# The rule that picks a melody among tracks whose names do not tell.
_BUSY_FACTOR = 3  # a busy track sounds for at least a third as long as the busiest
_SINGLE_LINE_SHARE = 0.9  # of its notes, a single line keeps this many as its top line
_LOWEST_MELODY_PITCH = 55  # the G below middle C; a line whose mean is lower is a bass
# A whole system-exclusive message, a delta time, then a data byte where a status byte must be.
_STATUS_MISSING_AFTER_SYSEX = re.compile(rb"\xf0([\x01-\x7f])([\x00-\x7f]{0,126}\xf7)[\x80-\xff]{0,3}[\x00-\x7f]{2}")


def parse_midi(data: bytes, track: str | int | None = None) -> Melody:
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
    return _from_symusic(song, track)


def from_object(midi: Any, track: str | int | None = None) -> Melody:
    if isinstance(midi, symusic.Score):
        return _from_symusic(midi.to("tick"), track)
    if hasattr(midi, "instruments") and hasattr(midi, "ticks_per_beat"):
        try:
            song = _miditoolkit_to_symusic(midi)
        except TypeError as error:
            raise ReadError("a time or a pitch is not a whole number within MIDI's range") from error
        return _from_symusic(song, track)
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


def _from_symusic(song: symusic.Score, wanted: str | int | None) -> Melody:
    clock = song.ticks_per_quarter
    if clock <= 0:
        raise ReadError("the header gives no ticks per quarter note")
    tracks = [track for track in song.tracks if not track.is_drum and track.note_num()]
    if not tracks:
        raise ReadError("no pitched notes")

    def line(index: int) -> tuple[Ints, Ints, Ints]:
        notes = tracks[index].notes.numpy()
        onsets = notes["time"].astype(np.int64)
        return top_line(to_ticks(onsets, clock), to_ticks(onsets + notes["duration"], clock), notes["pitch"])

    def highest_busy_line() -> int:
        """Prefer a busy track, then a single line that is no bass, then the highest."""
        lines = [line(index) for index in range(len(tracks))]
        busiest = max(int((ends - onsets).sum()) for onsets, ends, _ in lines)

        def rank(index: int) -> tuple[bool, bool, float]:
            onsets, ends, pitches = lines[index]
            height = float(pitches.mean()) if len(pitches) else 0.0
            is_busy = _BUSY_FACTOR * (ends - onsets).sum() >= busiest
            is_single_line = len(pitches) >= _SINGLE_LINE_SHARE * tracks[index].note_num()
            return is_busy, is_single_line and height >= _LOWEST_MELODY_PITCH, height

        return max(range(len(tracks)), key=rank)

    index, label = choose_track([_name(track) for track in tracks], wanted, highest_busy_line)
    onsets, ends, pitches = line(index)
    if not len(pitches):
        raise ReadError("no pitched notes")
    meters = tuple(
        Meter(meter.numerator, meter.denominator, int(to_ticks(meter.time, clock)))
        for meter in song.time_signatures
        if meter.numerator and meter.denominator
    )
    melody = Melody(onsets, ends, pitches, meters, _key(song), track=label)
    return _with_pickup_bar_filled(melody) if len(melody.meters) > 1 else melody


def _name(track: symusic.Track) -> str:
    try:
        return str(track.name)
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


def _with_pickup_bar_filled(melody: Melody) -> Melody:
    """Notation programs export a pickup as one bar in a tiny meter, such as 1/4 before 4/4."""
    first, second = melody.meters[:2]
    most_beats = 3 if first.unit > 4 else 1  # up to 3/8, but only 1/4
    is_tiny = first.beats <= most_beats and first.bar_ticks <= second.bar_ticks // 2
    if not is_tiny or second.tick != first.bar_ticks:
        return melody
    gap = second.bar_ticks - second.tick
    meters = (second._replace(tick=0), *(meter._replace(tick=meter.tick + gap) for meter in melody.meters[1:]))
    return replace(melody, onsets=melody.onsets + gap, ends=melody.ends + gap, meters=meters)


def top_line(onsets: Ints, ends: Ints, pitches: Ints) -> tuple[Ints, Ints, Ints]:
    """Reduce notes to one line.

    A chord keeps its top note, and a note that sounds wholly under a higher one is dropped. Any
    other overlap is legato: the earlier note ends where the next begins.
    """
    pitches = pitches.astype(np.int64)
    if (ends > onsets).all() and (ends[:-1] <= onsets[1:]).all():
        return onsets, ends, pitches
    order = np.lexsort((-ends, -pitches, onsets))
    order = order[(ends > onsets)[order]]
    order = order[np.diff(onsets[order], prepend=-1) > 0]
    if (np.diff(onsets[order]) < _ROLLED_CHORD_TICKS).any() or (np.diff(ends[order]) <= 0).any():
        order = order[_uncovered(onsets[order].tolist(), ends[order].tolist(), pitches[order].tolist())]
    onsets, ends = onsets[order], ends[order]
    ends[:-1] = np.minimum(ends[:-1], onsets[1:])
    return onsets, ends, pitches[order]


def _uncovered(onsets: list[int], ends: list[int], pitches: list[int]) -> list[int]:
    kept = [0]
    for index in range(1, len(onsets)):
        last = kept[-1]
        gap = onsets[index] - onsets[last]
        struck_together = gap < _ROLLED_CHORD_TICKS and ends[last] - onsets[index] > 2 * gap
        if pitches[index] < pitches[last] and (struck_together or ends[index] <= ends[last]):
            continue
        if struck_together:
            kept.pop()
        kept.append(index)
    return kept


def to_miditoolkit(melody: Melody) -> miditoolkit.MidiFile:
    import miditoolkit

    # The usual 480 ticks a quarter, or the least multiple that holds this melody exactly.
    times = np.concatenate([melody.onsets, melody.ends, [meter.tick for meter in melody.meters]])
    clock = min(QUARTER // math.gcd(QUARTER // 480, int(np.gcd.reduce(times))), QUARTER // 2)
    midi = miditoolkit.MidiFile(ticks_per_beat=clock)
    midi.tempo_changes = [miditoolkit.TempoChange(120, 0)]
    for meter in melody.meters:
        if meter.unit & (meter.unit - 1) or meter.beats > 255:
            raise UserError(f"MIDI cannot hold the meter {meter}")
        tick = int(to_steps(meter.tick, clock))
        midi.time_signature_changes.append(miditoolkit.TimeSignature(meter.beats, meter.unit, tick))
    if melody.key and abs(melody.key.fifths) <= MAX_SIGNATURE:
        name = f"{melody.key.tonic}m" if melody.key.mode == "minor" else Key(melody.key.fifths).tonic
        midi.key_signature_changes = [miditoolkit.KeySignature(name, 0)]
    instrument = miditoolkit.Instrument(program=0, name="Melody")
    columns = to_steps(melody.onsets, clock).tolist(), to_steps(melody.ends, clock).tolist(), melody.pitches.tolist()
    instrument.notes = [miditoolkit.Note(80, pitch, start, end) for start, end, pitch in zip(*columns, strict=True)]
    midi.instruments = [instrument]
    midi.max_tick = int(to_steps(melody.end, clock))
    return midi


def to_midi(melody: Melody) -> bytes:
    buffer = io.BytesIO()
    to_miditoolkit(melody).dump(file=buffer)
    return buffer.getvalue()
