"""A track's messages as notes, for what symusic does not tell: channels, and notes that never end."""

from collections import Counter
from typing import Any

import numpy as np

from ...melody import HIGHEST_PITCH, Ints, to_ticks
from ...transcription.played import CENTRE_PAN, DEFAULT_VOLUME, PlayedTrack
from .messages import CONTROL, NOTE_OFF, NOTE_ON, PROGRAM, Messages

VOLUME, PAN, SUSTAIN_PEDAL = 7, 10, 64
DRUM_CHANNEL = 9
_CHANNELS = 16
_PEDAL_DOWN = 64  # and above
_LONGEST_UNRELEASED_QUARTERS = 4
_UNRELEASED = -1

Controls = dict[int, tuple[Ints, Ints]]  # the times and the values of each controller's changes


def channels_with_keys(messages: Messages) -> list[int]:
    counts = np.bincount(messages.statuses, minlength=PROGRAM)
    return [channel for channel in range(_CHANNELS) if counts[NOTE_ON + channel] or counts[NOTE_OFF + channel]]


def played_channel(messages: Messages, channel: int, name: str, clock: int) -> PlayedTrack | None:
    """All of a channel's notes, whatever its program changes. None if it has no notes."""
    track_end = int(messages.times[-1])
    keys = messages.where((messages.statuses == NOTE_ON + channel) | (messages.statuses == NOTE_OFF + channel))
    notes = _notes(keys.times, keys.firsts, np.where(keys.statuses == NOTE_ON + channel, keys.seconds, 0))
    if not notes.size:
        return None
    onsets, ends, velocities, pitches = notes[:, np.lexsort(notes[::-1])]

    # A note that is never let go lasts until the next note, or else to the end of the track, or else for a quarter.
    unreleased = ends == _UNRELEASED
    stops = np.append(onsets, track_end if track_end > onsets[-1] else onsets[-1] + clock)
    next_stops = stops[np.searchsorted(stops, onsets[unreleased], side="right")]
    ends[unreleased] = np.minimum(next_stops, onsets[unreleased] + _LONGEST_UNRELEASED_QUARTERS * clock)

    programs, changes = (messages.where(messages.statuses == kind + channel) for kind in (PROGRAM, CONTROL))
    return PlayedTrack(
        onsets=to_ticks(onsets, clock),
        ends=to_ticks(ends, clock),
        pitches=pitches,
        velocities=velocities,
        name=name,
        program=_setting_halfway(programs.times, programs.firsts, onsets),
        **settings_of(controls_of(changes.times, changes.firsts, changes.seconds), onsets, ends, clock),
    )


def controls_of(times: Ints, controllers: Ints, values: Ints) -> Controls:
    """The changes of those controllers that matter and are used."""
    controls = {}
    for controller in (VOLUME, PAN, SUSTAIN_PEDAL):
        chosen = controllers == controller
        if np.count_nonzero(chosen):
            controls[controller] = times[chosen], values[chosen]
    return controls


def settings_of(controls: Controls, onsets: Ints, ends: Ints, clock: int) -> dict[str, Any]:
    """The fields of a `PlayedTrack` that these controls set: the pedal, and the mixer halfway through the notes."""
    settings: dict[str, Any] = {}
    if SUSTAIN_PEDAL in controls:
        presses, releases = _pedal_spans(*controls[SUSTAIN_PEDAL], int(ends.max()))
        settings.update(pedal_presses=to_ticks(presses, clock), pedal_releases=to_ticks(releases, clock))
    if VOLUME in controls:
        settings["volume"] = _setting_halfway(*controls[VOLUME], onsets, DEFAULT_VOLUME)
    if PAN in controls:
        settings["pan"] = _setting_halfway(*controls[PAN], onsets, CENTRE_PAN)
    return settings


def _setting_halfway(times: Ints, values: Ints, onsets: Ints, default: int = 0) -> int:
    earlier = values[times <= onsets[len(onsets) // 2]]
    return min(int(earlier[-1]), 127) if len(earlier) else default


def _notes(times: Ints, pitches: Ints, velocities: Ints) -> Ints:
    """Rows of onsets, ends, velocities and pitches. A velocity of 0 ends the oldest note that sounds on its key."""
    by_key = np.argsort(pitches.astype(np.uint8), kind="stable")
    times, pitches, velocities = times[by_key], pitches[by_key], velocities[by_key]
    starts_note = velocities > 0
    # The notes that sound before each event are a running count's height over its lowest point, since a spare
    # note-off ends nothing. Each key's count starts below all those before it.
    changes = np.where(starts_note, 1, -1)
    count = np.cumsum(changes) - changes - 2 * len(changes) * pitches
    ends_note = ~starts_note & (count > np.minimum.accumulate(count))

    started, ended = (np.bincount(pitches[chosen], minlength=HIGHEST_PITCH + 1) for chosen in (starts_note, ends_note))
    is_paired = (started == ended)[pitches]
    starts, ends = np.flatnonzero(starts_note & is_paired), np.flatnonzero(ends_note & is_paired)
    notes = [np.array([times[starts], times[ends], velocities[starts], pitches[starts]])]
    for pitch in np.flatnonzero(started > ended).tolist():
        strokes = _strokes_with_missing_ends(times[pitches == pitch], velocities[pitches == pitch])
        notes.append(np.array([(*stroke, pitch) for stroke in strokes], dtype=np.int64).reshape(-1, 4).T)
    return np.hstack(notes)


def _strokes_with_missing_ends(times: Ints, velocities: Ints) -> list[tuple[int, int, int]]:
    """One key's notes, as (onset, end, velocity).

    A note-off ends the newest note before it. Otherwise each note would take the end of the next.
    """
    releases, onsets, velocities = times[velocities == 0], times[velocities > 0], velocities[velocities > 0]
    never = np.iinfo(np.int64).max
    ends = np.append(releases, never)[np.searchsorted(releases, onsets, side="right")]
    next_onsets = np.append(onsets, never - 1)[np.searchsorted(onsets, onsets, side="right")]
    ends[ends > next_onsets] = _UNRELEASED
    # Some programs write a note of no length with its note-off first. That note is silent, not unreleased.
    spare_releases = Counter(releases.tolist()) - Counter(ends.tolist())
    strokes = zip(onsets.tolist(), ends.tolist(), velocities.tolist(), strict=True)
    return [stroke for stroke in strokes if not (stroke[1] == _UNRELEASED and spare_releases[stroke[0]])]


def _pedal_spans(times: Ints, values: Ints, last_note_end: int) -> tuple[Ints, Ints]:
    """Presses and releases from the pedal's events. A pedal left down rises with the last note."""
    moves = times[np.diff(values >= _PEDAL_DOWN, prepend=False)]
    if len(moves) % 2:
        moves = np.append(moves, max(moves[-1], last_note_end))
    return moves[::2], moves[1::2]
