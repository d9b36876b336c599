"""The objects of symusic and miditoolkit as a `Performance`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import symusic

from ...errors import ReadError, UserError
from ...key import MAX_SIGNATURE, Key
from ...melody import QUARTER, Meter, to_ticks
from ...transcription.played import Lyrics, Performance, PlayedTrack, Tempo
from ..chords.names import chord_named
from ..discovery.loading import decode_text
from .events import PAN, SUSTAIN_PEDAL, VOLUME, Controls, controls_of, settings_of
from .lyrics import lyrics_of
from .messages import COPYRIGHT, NAME, Word
from .writer import CHORD_MARK, COMPOSER_MARK, KEY_MARK, KIND_MARK, WRITTEN_MARK

if TYPE_CHECKING:
    import miditoolkit

_MODES = ("major", "minor")


def is_midi_object(midi: object) -> bool:
    return isinstance(midi, symusic.Score) or (hasattr(midi, "instruments") and hasattr(midi, "ticks_per_beat"))


def from_object(midi: symusic.Score | miditoolkit.MidiFile) -> Performance:
    if isinstance(midi, symusic.Score):
        song = midi.to("tick")
        return _from_symusic(song, [listed(track.lyrics) for track in song.tracks])
    try:
        song = _miditoolkit_to_symusic(midi)
    except TypeError as error:
        raise ReadError("a time or a pitch is not a whole number within MIDI's range") from error
    return _from_symusic(song, [midi.lyrics])


def _miditoolkit_to_symusic(midi: miditoolkit.MidiFile) -> symusic.Score:
    song = symusic.Score(midi.ticks_per_beat)
    for meter in midi.time_signature_changes:
        song.time_signatures.append(symusic.TimeSignature(meter.time, meter.numerator, meter.denominator))
    for key in midi.key_signature_changes:
        minor, tonic = divmod(key.key_number, 12)
        relative_major = Key(0).transpose(tonic + 3 if minor else tonic)
        song.key_signatures.append(symusic.KeySignature(key.time, relative_major.fifths, minor))
    for tempo in midi.tempo_changes:
        if tempo.tempo > 0:
            song.tempos.append(symusic.Tempo(tempo.time, qpm=tempo.tempo))
    for marker in midi.markers:
        if marker.text.startswith((WRITTEN_MARK, KEY_MARK, KIND_MARK, COMPOSER_MARK, CHORD_MARK)):
            song.markers.append(symusic.TextMeta(marker.time, marker.text))
    for instrument in midi.instruments:
        notes = [symusic.Note(n.start, n.end - n.start, n.pitch, n.velocity) for n in instrument.notes]
        track = symusic.Track(instrument.name, instrument.program, instrument.is_drum, notes)
        for change in instrument.control_changes:
            if change.number in (VOLUME, PAN, SUSTAIN_PEDAL):
                track.controls.append(symusic.ControlChange(change.time, change.number, change.value))
        song.tracks.append(track)
    return song


def _from_symusic(song: symusic.Score, lyric_events: list[list[Any]]) -> Performance:
    clock = clock_of(song)
    tracks: list[PlayedTrack] = []
    drums = []
    for track in song.tracks:
        if not track.note_num():
            continue
        played = played_track(track.sort(inplace=False), clock)
        if track.is_drum:
            drums.append(played)
        elif tracks and _is_split_by_program(tracks[-1], played):
            tracks[-1] = _joined(tracks[-1], played)
        else:
            tracks.append(played)
    lyrics = []
    for events in lyric_events:
        lyrics += lyrics_of([event.time for event in events], list(map(_event_text, events)), clock)
    return performance_of([song], tracks, drums, lyrics)


def _is_split_by_program(first: PlayedTrack, second: PlayedTrack) -> bool:
    """An object has no channels. The pieces of one track share its name, and take turns."""
    if first.name != second.name or first.program == second.program:
        return False
    return not _starts_during(first, second) and not _starts_during(second, first)


def _starts_during(track: PlayedTrack, other: PlayedTrack) -> bool:
    """Whether a note of `track` starts in the first half of a note of `other`."""
    middles = (other.onsets + other.ends) // 2
    return bool((np.searchsorted(track.onsets, other.onsets) < np.searchsorted(track.onsets, middles)).any())


def _joined(first: PlayedTrack, second: PlayedTrack) -> PlayedTrack:
    onsets = np.append(first.onsets, second.onsets)
    order = np.argsort(onsets, kind="stable")
    return replace(
        max(first, second, key=lambda track: len(track.onsets)),
        onsets=onsets[order],
        ends=np.append(first.ends, second.ends)[order],
        pitches=np.append(first.pitches, second.pitches)[order],
        velocities=np.append(first.velocities, second.velocities)[order],
        pedal_presses=np.sort(np.append(first.pedal_presses, second.pedal_presses)),
        pedal_releases=np.sort(np.append(first.pedal_releases, second.pedal_releases)),
    )


def clock_of(song: symusic.Score) -> int:
    if song.ticks_per_quarter <= 0:
        raise ReadError("the file is damaged: it does not say how long a beat is")
    return int(song.ticks_per_quarter)


def performance_of(
    songs: Sequence[symusic.Score],
    tracks: list[PlayedTrack],
    drums: list[PlayedTrack],
    lyrics: list[Lyrics],
    opening: Sequence[Word] = (),
) -> Performance:
    """The tracks, with the meters, tempos, keys and markers of `songs`, which are the parts of one file.

    `opening` holds the meta events that the file starts with.
    """
    clock = clock_of(songs[0])
    meters, tempos, markers = [], [], []
    keys: dict[int, Key] = {}
    for song in songs:
        for meter in listed(song.time_signatures):
            if meter.numerator and meter.denominator:
                meters.append(Meter(meter.numerator, meter.denominator, _tick(meter.time, clock)))
        tempos += [Tempo(_tick(tempo.time, clock), tempo.qpm) for tempo in listed(song.tempos) if tempo.mspq]
        for signature in listed(song.key_signatures):
            if abs(signature.key) <= MAX_SIGNATURE and signature.tonality in (0, 1):
                keys.setdefault(_tick(signature.time, clock), Key(signature.key, _MODES[signature.tonality]))
        markers += [(_tick(marker.time, clock), _event_text(marker)) for marker in listed(song.markers)]
    is_written = any(text == WRITTEN_MARK for _, text in markers)

    def marked(prefix: str) -> list[tuple[int, str]]:
        return [(tick, text.removeprefix(prefix)) for tick, text in markers if is_written and text.startswith(prefix)]

    # C major counts as unknown: sequencers write it whatever the music is in.
    key = keys[min(keys)] if keys and keys[min(keys)] != Key(0) else None
    for tick, name in marked(KEY_MARK):
        with suppress(UserError):
            # A marker gives the mode, unless an editor has since changed the signature.
            if keys.setdefault(tick, named := Key.parse(name)).fifths == named.fifths:
                keys[tick], key = named, key if tick else named
    names = [word.text for word in opening if word.kind == NAME and is_written]
    notices = filter(None, (_text(word.text.decode).strip("\0 ") for word in opening if word.kind == COPYRIGHT))
    return Performance(
        tracks=tracks,
        drums=drums,
        meters=tuple(sorted(meters, key=lambda meter: meter.tick)),
        tempos=tuple(sorted(tempos, key=lambda tempo: tempo.tick)),
        clock=clock,
        key=key,
        lyrics=tuple(lyrics),
        is_written=is_written,
        # In other programs' files the name is as often "Track 1" or "untitled", and the file's name says more.
        title=_text(names[0].decode) if names else "",
        kind=next((kind for _, kind in marked(KIND_MARK)), None),
        chords=tuple(chord.at(tick) for tick, name in marked(CHORD_MARK) if (chord := chord_named(name))),
        keys=tuple(sorted(keys.items())),
        fields=(*(("composer", name) for _, name in marked(COMPOSER_MARK)), *(("rights", text) for text in notices)),
    )


def listed(events: Any) -> list[Any]:
    """One of symusic's lists as Python's. For a short one, this is several times quicker than iterating."""
    count = len(events)
    return [events[index] for index in range(count)] if count else []


def _tick(time: int, clock: int) -> int:
    """`to_ticks` for one number, for which NumPy is slow."""
    return (time * QUARTER + clock // 2) // clock


def played_track(track: symusic.Track, clock: int) -> PlayedTrack:
    notes = track.notes.numpy()
    onsets = notes["time"].astype(np.int64)
    ends = onsets + notes["duration"]
    return PlayedTrack(
        onsets=to_ticks(onsets, clock),
        ends=to_ticks(ends, clock),
        pitches=notes["pitch"].astype(np.int64),
        velocities=notes["velocity"].astype(np.int64),
        name=name_of(track),
        program=track.program,
        **settings_of(_controls(track), onsets, ends, clock),
    )


def _controls(track: symusic.Track) -> Controls:
    controls: Controls = {}
    if len(track.controls):
        changes = track.controls.numpy()
        controls = controls_of(changes["time"], changes["number"], changes["value"])
    # `pedals` counts only in a score made by hand: from a file, symusic invents a press before a first release.
    if SUSTAIN_PEDAL not in controls and len(track.pedals):
        times = np.ravel([(pedal.time, pedal.end) for pedal in track.pedals])
        controls[SUSTAIN_PEDAL] = times, np.resize([127, 0], len(times))
    return controls


def name_of(track: symusic.Track) -> str:
    return _text(lambda: track.name)


def _event_text(event: symusic.TextMeta) -> str:
    return _text(lambda: event.text)


def _text(get: Callable[[], object]) -> str:
    try:
        return str(get())
    except UnicodeDecodeError as error:
        return decode_text(error.object)
