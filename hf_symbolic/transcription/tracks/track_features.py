"""Plain measures of a track, which together tell a melody from its accompaniment."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...melody import QUARTER, Ints
from ..played import CENTRE_PAN, Line, Performance, PlayedTrack

_TOGETHER = QUARTER // 8  # onsets this close are one event
_OCTAVE = 12
_LOWEST_SUNG_PITCH, _HIGHEST_SUNG_PITCH = 57, 79  # A3 and G5, for a line's mean
_FEWEST_SYLLABLES = 4
_BUSY_FACTOR = 3  # a busy track starts notes in at least a third as many beats as the busiest
_FIFTH = 7
_SHORTEST_SYLLABLE, _LONGEST_SYLLABLE = 0.3 * QUARTER, 1.2 * QUARTER
_PHRASE_END = 1.75 * QUARTER  # the least time from a phrase's last onset to the next phrase
_NOTES_IN_A_PHRASE = 8
_USUAL_REPEATS = 0.45  # tunes seldom repeat a larger share of their pitches
_NEAR_CENTRE = 6  # in steps of pan
_ENDING = 8 * QUARTER
# General MIDI programs, from 0.
_VOICES = (52, 53, 54)
_BASSES = range(32, 40)


class Features(NamedTuple):
    """Most are shares, from 0 to 1. The line is the highest note of each chord."""

    activity: float  # log of the beats in which it starts a note, against the track with most
    sounding: float  # share of the song in which it sounds
    harmony: float  # share of its notes that are under another of its own
    chords: float  # share of its onsets with three notes or more
    depth: float  # octaves by which its mean pitch is under the highest busy track's
    is_highest: float  # 1 for the highest busy track
    too_low: float  # octaves by which its mean pitch is below a singer's range
    too_high: float  # and above it
    leaps: float  # share of its intervals that are wider than a fifth
    droning: float  # share of its intervals that are unisons, beyond what is usual in a tune
    sung_pace: float  # share of its times between onsets that suit a syllable
    phrasing: float  # how often it holds a note or rests, up to 1 for once in eight notes
    repeated_rhythm: float  # share of its times between onsets that equal the one before
    loudness: float  # mean velocity, against the loudest track's
    volume: float  # the mixer's, against the highest
    louder_than: float  # share of the tracks that are quieter, by velocity times volume
    is_centred: float  # not panned to one side
    spread: float  # standard deviation of its pitches, in octaves
    early_exit: float  # how long the song goes on without it, up to 1 for eight quarters
    is_first: float  # in the file
    is_bass: float  # this and the next go by its General MIDI sound
    is_voice: float
    lyrics: float  # how well its onsets and the syllables match (F1, squared), or 0 without lyrics


def track_features(performance: Performance) -> list[Features]:
    """One row for each pitched track."""
    tracks = performance.tracks
    lines = [_highest_notes(track) for track in tracks]
    active_beats = [1 + int(np.count_nonzero(np.diff(line.onsets // QUARTER))) for line in lines]
    heights = [_mean(line.pitches) for line in lines]
    velocities = [_mean(track.velocities) for track in tracks]
    levels = np.array(velocities) * [track.volume for track in tracks]
    most_active, loudest = max(active_beats), max(*velocities, 1)
    highest_volume = max(*(track.volume for track in tracks), 1)
    highest = max(heights[index] for index, beats in enumerate(active_beats) if _BUSY_FACTOR * beats >= most_active)
    start = min(int(line.onsets[0]) for line in lines)
    end = max(int(line.ends[-1]) for line in lines)
    length = max(end - start, 1)

    rows = []
    for index, (track, line) in enumerate(zip(tracks, lines, strict=True)):
        onsets, ends, pitches = line
        intervals, gaps = np.abs(pitches[1:] - pitches[:-1]), onsets[1:] - onsets[:-1]
        sixteenths = (gaps + _TOGETHER) // (QUARTER // 4)
        chord_sizes = np.searchsorted(track.onsets, onsets + _TOGETHER) - np.searchsorted(track.onsets, onsets)
        rows.append(
            Features(
                activity=np.log(active_beats[index] / most_active),
                sounding=(ends - onsets).sum() / length,
                harmony=1 - len(onsets) / len(track.onsets),
                chords=_share(chord_sizes >= 3),
                depth=max(highest - heights[index], 0) / _OCTAVE,
                is_highest=heights[index] == highest,
                too_low=max(_LOWEST_SUNG_PITCH - heights[index], 0) / _OCTAVE,
                too_high=max(heights[index] - _HIGHEST_SUNG_PITCH, 0) / _OCTAVE,
                leaps=_share(intervals > _FIFTH),
                droning=max(_share(intervals == 0) - _USUAL_REPEATS, 0),
                sung_pace=_share((gaps > _SHORTEST_SYLLABLE) & (gaps < _LONGEST_SYLLABLE)),
                phrasing=min(_share(gaps >= _PHRASE_END) * _NOTES_IN_A_PHRASE, 1),
                repeated_rhythm=_share(sixteenths[1:] == sixteenths[:-1]),
                loudness=velocities[index] / loudest,
                volume=track.volume / highest_volume,
                louder_than=_share(levels < levels[index]),
                is_centred=abs(track.pan - CENTRE_PAN) <= _NEAR_CENTRE,
                spread=pitches.std() / _OCTAVE,
                early_exit=min((end - ends[-1]) / _ENDING, 1),
                is_first=index == 0,
                is_bass=track.program in _BASSES,
                is_voice=track.program in _VOICES,
                lyrics=_match(onsets, performance.syllables) ** 2,
            )
        )
    return rows


def _highest_notes(track: PlayedTrack) -> Line:
    """A rough top line, which is much quicker to find than the true one."""
    starts = np.flatnonzero(np.append(True, track.onsets[1:] - track.onsets[:-1] >= _TOGETHER))
    onsets, ends = track.onsets[starts], np.maximum.reduceat(track.ends, starts)
    ends[:-1] = np.minimum(ends[:-1], onsets[1:])
    return Line(onsets, ends, np.maximum.reduceat(track.pitches, starts))


def _mean(values: Ints) -> float:
    return int(values.sum()) / len(values)


def _share(flags: NDArray[np.bool_]) -> float:
    return int(np.count_nonzero(flags)) / max(len(flags), 1)


def _match(onsets: Ints, syllables: Ints) -> float:
    if len(syllables) < _FEWEST_SYLLABLES:
        return 0.0
    is_sung = np.searchsorted(syllables, onsets - _TOGETHER) < np.searchsorted(syllables, onsets + _TOGETHER)
    return 2 * int(np.count_nonzero(is_sung)) / (len(onsets) + len(syllables))
