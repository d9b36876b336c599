"""A track chunk read event by event, for what symusic does not tell: channels, text, and notes that never end."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ...errors import ReadError
from ...melody import Ints, to_ticks
from ...performance.played import CENTRE_PAN, DEFAULT_VOLUME, PlayedTrack

NOTE_OFF, NOTE_ON, CONTROL, PROGRAM, PRESSURE, SYSTEM = 0x80, 0x90, 0xB0, 0xC0, 0xD0, 0xF0
SYSEX, SYSEX_CONTINUED, META = 0xF0, 0xF7, 0xFF
TEXT, LYRIC, END_OF_TRACK = 0x01, 0x05, 0x2F
VOLUME, PAN, SUSTAIN_PEDAL = 7, 10, 64
DRUM_CHANNEL = 9
_PEDAL_DOWN = 64  # and above
_SYSTEM_DATA_BYTES = {0xF1: 1, 0xF2: 2, 0xF3: 1}
_LONGEST_UNRELEASED_QUARTERS = 4
_UNRELEASED = -1

Controls = dict[int, list[tuple[int, int]]]  # each controller's changes, as (time, value)


@dataclass
class Channel:
    """Events as (time, value), in the file's own ticks. A key's value is its velocity, and 0 lets it go."""

    keys: dict[int, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    controls: Controls = field(default_factory=lambda: defaultdict(list))
    programs: list[tuple[int, int]] = field(default_factory=list)


class Events(NamedTuple):
    channels: dict[int, Channel]
    lyrics: list[tuple[int, bytes]]
    texts: list[tuple[int, bytes]]
    end: int


def read_events(chunk: bytes) -> Events:
    try:
        return _read_events(chunk)
    except IndexError as error:
        raise ReadError("the file is truncated or damaged (a track ends within an event)") from error


def _read_events(chunk: bytes) -> Events:
    channels: dict[int, Channel] = defaultdict(Channel)
    words: dict[int, list[tuple[int, bytes]]] = {LYRIC: [], TEXT: []}
    position = time = running_status = 0
    size = len(chunk)
    while position < size:
        delay = chunk[position]
        if delay < 0x80:  # as most delays are
            position += 1
        else:
            delay, position = read_number(chunk, position)
        time += delay
        status = chunk[position]
        if status < NOTE_OFF:
            status = running_status
        else:
            position += 1

        if status < SYSTEM:
            running_status = status
            kind, channel = status & 0xF0, channels[status & 0x0F]
            if kind == NOTE_ON:
                channel.keys[chunk[position]].append((time, chunk[position + 1]))
            elif kind == NOTE_OFF:
                channel.keys[chunk[position]].append((time, 0))
            elif kind == CONTROL:
                channel.controls[chunk[position]].append((time, chunk[position + 1]))
            elif kind == PROGRAM:
                channel.programs.append((time, chunk[position]))
            position += 1 if PROGRAM <= kind <= PRESSURE else 2
        elif status == META:
            kind = chunk[position]
            if kind == END_OF_TRACK:
                break
            length, position = read_number(chunk, position + 1)
            if kind in words:
                words[kind].append((time, chunk[position : position + length]))
            position += length
        elif status in (SYSEX, SYSEX_CONTINUED):
            length, position = read_number(chunk, position)
            position += length
        else:
            position += _SYSTEM_DATA_BYTES.get(status, 0)
    return Events(dict(sorted(channels.items())), words[LYRIC], words[TEXT], time)


def read_number(chunk: bytes, position: int) -> tuple[int, int]:
    """A number of up to four bytes, seven bits in each, and the position after it."""
    number = 0
    for last in range(position, position + 4):
        number = number << 7 | chunk[last] & 0x7F
        if chunk[last] < 0x80:
            break
    return number, last + 1


def played_channel(channel: Channel, name: str, track_end: int, clock: int) -> PlayedTrack | None:
    """All of a channel's notes, whatever its program changes. None if it has no notes."""
    strokes = {pitch: _strokes(events) for pitch, events in channel.keys.items()}
    pitches = np.repeat(list(strokes), [len(of_key) for of_key in strokes.values()])
    if not len(pitches):
        return None
    numbers = np.fromiter(chain.from_iterable(chain.from_iterable(strokes.values())), dtype=np.int64)
    notes = np.vstack([numbers.reshape(-1, 3).T, pitches])
    onsets, ends, velocities, pitches = notes[:, np.lexsort(notes[::-1])]

    # A note that is never let go lasts until the next note, or else to the end of the track, or else for a quarter.
    unreleased = ends == _UNRELEASED
    stops = np.append(onsets, track_end if track_end > onsets[-1] else onsets[-1] + clock)
    next_stops = stops[np.searchsorted(stops, onsets[unreleased], side="right")]
    ends[unreleased] = np.minimum(next_stops, onsets[unreleased] + _LONGEST_UNRELEASED_QUARTERS * clock)

    return PlayedTrack(
        onsets=to_ticks(onsets, clock),
        ends=to_ticks(ends, clock),
        pitches=np.minimum(pitches, 127),
        velocities=np.minimum(velocities, 127),
        name=name,
        program=_setting_halfway(channel.programs, onsets),
        **settings_of(channel.controls, onsets, ends, clock),
    )


def settings_of(controls: Controls, onsets: Ints, ends: Ints, clock: int) -> dict[str, Any]:
    """The fields of a `PlayedTrack` that these controls set: the pedal, and the mixer halfway through the notes."""
    settings: dict[str, Any] = {}
    if SUSTAIN_PEDAL in controls:
        presses, releases = _pedal_spans(controls[SUSTAIN_PEDAL], int(ends.max()))
        settings.update(pedal_presses=to_ticks(presses, clock), pedal_releases=to_ticks(releases, clock))
    if VOLUME in controls:
        settings["volume"] = _setting_halfway(controls[VOLUME], onsets, DEFAULT_VOLUME)
    if PAN in controls:
        settings["pan"] = _setting_halfway(controls[PAN], onsets, CENTRE_PAN)
    return settings


def _setting_halfway(changes: list[tuple[int, int]], onsets: Ints, default: int = 0) -> int:
    halfway = int(onsets[len(onsets) // 2])
    return next((min(value, 127) for time, value in reversed(changes) if time <= halfway), default)


def _strokes(events: list[tuple[int, int]]) -> list[tuple[int, int, int]]:
    """One key's notes, as (onset, end, velocity). A note-off ends the oldest note that sounds."""
    strokes = []
    sounding: deque[tuple[int, int]] = deque()
    for time, velocity in events:
        if velocity:
            sounding.append((time, velocity))
        elif sounding:
            onset, velocity = sounding.popleft()
            strokes.append((onset, time, velocity))
    return _strokes_with_missing_ends(events) if sounding else strokes


def _strokes_with_missing_ends(events: list[tuple[int, int]]) -> list[tuple[int, int, int]]:
    """A note-off ends the newest note before it. Otherwise each note would take the end of the next."""
    releases = np.array([time for time, velocity in events if not velocity], dtype=np.int64)
    onsets, velocities = np.array([event for event in events if event[1]], dtype=np.int64).T
    never = np.iinfo(np.int64).max
    ends = np.append(releases, never)[np.searchsorted(releases, onsets, side="right")]
    next_onsets = np.append(onsets, never - 1)[np.searchsorted(onsets, onsets, side="right")]
    ends[ends > next_onsets] = _UNRELEASED
    # Some programs write a note of no length with its note-off first. That note is silent, not unreleased.
    spare_releases = Counter(releases.tolist()) - Counter(ends.tolist())
    strokes = zip(onsets.tolist(), ends.tolist(), velocities.tolist(), strict=True)
    return [stroke for stroke in strokes if not (stroke[1] == _UNRELEASED and spare_releases[stroke[0]])]


def _pedal_spans(events: Iterable[tuple[int, int]], last_note_end: int) -> tuple[Ints, Ints]:
    """Presses and releases from the pedal's (time, value) events. A pedal left down rises with the last note."""
    presses: list[int] = []
    releases: list[int] = []
    for time, value in events:
        is_down = len(presses) > len(releases)
        if value >= _PEDAL_DOWN and not is_down:
            presses.append(time)
        elif value < _PEDAL_DOWN and is_down:
            releases.append(time)
    if len(presses) > len(releases):
        releases.append(max(presses[-1], last_note_end))
    return np.array(presses, dtype=np.int64), np.array(releases, dtype=np.int64)
