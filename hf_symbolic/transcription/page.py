"""The written page of a performance's melody: its header, lyrics, and changes of key and tempo."""

from collections import Counter

import numpy as np

from ..key import Key
from ..melody import QUARTER, REST, Ints, Melody
from ..page import Marking, Page
from .meter.grid import Grid
from .played import ACCOMPANIMENT, Lyrics, Performance, PlayedTrack, possible_tempo

_FARTHEST_SYLLABLE = QUARTER // 2  # from the start of its note
_LEAST_SUNG_SHARE = 2 / 3  # if fewer syllables than this have a note, they are another track's


def page_of(performance: Performance, track: PlayedTrack, grid: Grid, melody: Melody) -> Page | None:
    """`melody` is the one that was read from `track`, on `grid`."""
    markings = _key_changes(performance, grid, melody) if performance.keys else []
    if performance.is_written:
        for tick, speed in performance.tempos:
            if tick > 0 and (tempo := possible_tempo(speed)):
                markings.append(Marking(tick, "metronome", number=round(tempo)))
    parts = [*performance.tracks, *performance.drums]
    # This package's own accompaniment only plays the chord symbols, which are kept.
    made = sum(part.name == ACCOMPANIMENT and part is not track for part in parts) if performance.chords else 0
    left_out = Counter({"other parts": len(parts) - 1 - made})
    left_out["notes under the melody"] = len(track.onsets) - len(melody)
    if performance.is_written and len(performance.lyrics) == 1:
        markings += _exact_syllables(performance.lyrics[0], melody)
    elif performance.lyrics:
        sung, left_out["syllables with no note"] = _syllables(performance.lyrics, grid, melody)
        markings += sung
    page = Page(
        performance.fields,
        markings=tuple(sorted(markings, key=lambda each: each.tick)),
        left_out=tuple((+left_out).items()),
    )
    return page if any(page) else None


def _key_changes(performance: Performance, grid: Grid, melody: Melody) -> list[Marking]:
    """In a file that was played, each goes to the nearest bar line."""
    if len({key for _, key in performance.keys}) == 1:
        return []
    ticks = grid.ticks(np.array([tick for tick, _ in performance.keys]))
    if not performance.is_written:
        ticks = melody.bar_lines[_nearest(melody.bar_lines, ticks)]
    ticks[ticks <= melody.onsets[0]] = 0
    in_force, changes = melody.key or Key(0), []
    for tick, key in dict(zip(ticks.tolist(), (key for _, key in performance.keys), strict=True)).items():
        if key != in_force and tick < melody.end:
            changes.append(Marking(tick, "key", str(in_force := key)))
    return changes


def _exact_syllables(lyrics: Lyrics, melody: Melody) -> list[Marking]:
    """Each syllable at its own time, which may be on the second of two tied notes, or on a rest."""
    notes = np.searchsorted(melody.onsets, lyrics.ticks, "right") - 1
    pitches = np.where((notes >= 0) & (lyrics.ticks < melody.ends[notes]), melody.pitches[notes], REST)
    placed = zip(lyrics.ticks.tolist(), lyrics.syllables, pitches.tolist(), strict=True)
    return [Marking(tick, "syllable", text, 1, None if pitch == REST else pitch) for tick, text, pitch in placed]


def _syllables(candidates: tuple[Lyrics, ...], grid: Grid, melody: Melody) -> tuple[list[Marking], int]:
    """The lyrics that best match the melody, each syllable on its note, and how many have no note."""

    def placed(lyrics: Lyrics) -> tuple[Ints, Ints]:
        ticks = grid.ticks(lyrics.ticks)
        notes = _nearest(melody.onsets, ticks)
        near = np.flatnonzero(np.abs(melody.onsets[notes] - ticks) <= _FARTHEST_SYLLABLE)
        return near, notes[near]

    lyrics, near, notes = max(((each, *placed(each)) for each in candidates), key=lambda found: len(set(found[2])))
    if len(near) < _LEAST_SUNG_SHARE * len(lyrics.ticks):
        return [], len(lyrics.ticks)
    texts: dict[int, str] = {}
    for index, note in zip(near.tolist(), notes.tolist(), strict=True):
        if (syllable := lyrics.syllables[index]).strip("-"):
            before = texts.get(note, "-")  # two syllables may share a note
            texts[note] = before[:-1] + syllable if before.endswith("-") else f"{before} {syllable}"
    onsets, pitches = melody.onsets.tolist(), melody.pitches.tolist()
    markings = [Marking(onsets[note], "syllable", text, 1, pitches[note]) for note, text in texts.items()]
    return markings, len(lyrics.ticks) - len(near)


def _nearest(places: Ints, ticks: Ints) -> Ints:
    """The index of the place that is nearest to each tick."""
    return np.searchsorted((places[1:] + places[:-1]) // 2, ticks)
