"""Chord symbols from the notes of all the parts: the triad that fits each beat, with a cost for changing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..chord import Chord
from ..key import FIFTH, OCTAVE, Key, fifths_of, fifths_of_name
from ..melody import HIGHEST_PITCH, QUARTER, Floats, Ints

# For each quality, its semitones above the root, and its flattest root as it is spelt on the white keys.
_TRIADS = {"": ((0, 4, 7), "Db"), "m": ((0, 3, 7), "Eb"), "dim": ((0, 3, 6), "F")}
_CHORDS = [(root, quality) for quality in _TRIADS for root in range(OCTAVE)]
_MINOR_SEVENTH = 10
_TEMPLATES = np.array([np.isin((np.arange(OCTAVE) - root) % OCTAVE, _TRIADS[name][0]) for root, name in _CHORDS])
_ROOTS = np.array([root for root, _ in _CHORDS])
_IS_DIMINISHED = np.array([quality == "dim" for _, quality in _CHORDS])

# A triad that holds every note of a beat scores 1. These are in the same unit.
BASS_BONUS = 0.25
MISSING_NOTE_COST = 0.12  # so that a whole triad in inversion beats two notes over their root
KEY_BONUS = 0.06  # settles what a bare third or fifth leaves open
DIMINISHED_COST = 0.15
CHANGE_COST, CHANGE_COST_AT_BAR_LINE = 0.35, 0.15
_SEVENTH_SHARE = 0.12  # of a major chord's sound, from which it is named a seventh chord
_LEAST_OVERLAP = 0.25  # with less of its time in two parts, music has no accompaniment
_OFF_BEAT = QUARTER // 12  # a bass note that is this early or late still sounds on the beat


class Notes(NamedTuple):
    """The notes of any number of parts, in any order."""

    onsets: Ints
    ends: Ints
    pitches: Ints


def find_harmony(notes: Notes, bars: Sequence[Sequence[int]], end: int, key: Key | None) -> list[list[Chord]]:
    """For each bar, the chord that holds at its start and then its changes. A lone line has none.

    `bars` gives the tick of each beat of each bar, and `end` that at which the last one ends.

    >>> notes = Notes(np.array([0, 0, 0, 4, 4, 4, 4]), np.full(7, 4), np.array([57, 60, 64, 52, 56, 59, 62]))
    >>> notes = Notes(notes.onsets * QUARTER, (notes.onsets + notes.ends) * QUARTER, notes.pitches)
    >>> bars = [range(0, 4 * QUARTER, QUARTER), range(4 * QUARTER, 8 * QUARTER, QUARTER)]
    >>> [[str(chord) for chord in bar] for bar in find_harmony(notes, bars, 8 * QUARTER, None)]
    [['Am'], ['E7']]
    """
    found: list[list[Chord]] = [[] for _ in bars]
    beats = np.array([tick for bar in bars for tick in bar], dtype=np.int64)
    if not len(beats) or not _is_accompanied(notes):
        return found
    bar_of_beat = np.repeat(np.arange(len(bars)), [len(bar) for bar in bars])
    starts_bar = np.diff(bar_of_beat, prepend=-1) > 0
    shares, basses = _sound_of_beats(notes, np.append(beats, end))
    choices = _best_path(_fits(shares, basses), np.where(starts_bar, CHANGE_COST_AT_BAR_LINE, CHANGE_COST))

    fifths = key.fifths if key else _likeliest_signature(shares)
    first_sound = int(shares.any(axis=1).argmax())
    starts = np.flatnonzero(starts_bar | (np.diff(choices, prepend=-1) != 0)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(beats)], strict=True):
        if stop > first_sound:
            root, quality = _CHORDS[int(choices[start])]
            chord = _named(root, quality, shares[start:stop].mean(axis=0), fifths)
            found[bar_of_beat[start]].append(chord.at(int(beats[start])))
    return found


def _is_accompanied(notes: Notes) -> bool:
    """Whether, for a fair share of the time, two notes sound together."""
    times = np.concatenate([notes.onsets, notes.ends])
    order = np.argsort(times)
    sounding = np.cumsum(np.repeat([1, -1], len(notes.onsets))[order])[:-1]
    lengths = np.diff(times[order])
    return bool(lengths[sounding > 1].sum() > _LEAST_OVERLAP * lengths[sounding > 0].sum())


def _sound_of_beats(notes: Notes, edges: Ints) -> tuple[Floats, Ints]:
    """Each pitch class's share of the sound in each beat, (beats, 12); and each beat's lowest pitch class, or -1."""
    ticks = np.zeros((len(edges) - 1, OCTAVE))
    lowest = np.full(len(edges) - 1, HIGHEST_PITCH + 1)
    for pitch in np.unique(notes.pitches)[::-1].tolist():
        onsets, ends = notes.onsets[notes.pitches == pitch], notes.ends[notes.pitches == pitch]
        sounded = np.diff(_time_since(onsets, edges) - _time_since(ends, edges))
        ticks[:, pitch % OCTAVE] += sounded
        lowest[sounded > _OFF_BEAT] = pitch
    shares = ticks / np.maximum(ticks.sum(axis=1, keepdims=True), 1)
    return shares, np.where(lowest > HIGHEST_PITCH, -1, lowest % OCTAVE)


def _time_since(events: Ints, times: Ints) -> Ints:
    """For each time, the sum of how long ago each earlier event was."""
    events = np.sort(events)
    earlier = np.searchsorted(events, times)
    return np.asarray(earlier * times - np.append(0, np.cumsum(events))[earlier])


def _fits(shares: Floats, basses: Ints) -> Floats:
    """How well each chord fits each beat: (beats, chords)."""
    is_in_key = ~(_TEMPLATES & ~_scale(_likeliest_signature(shares))).any(axis=1)
    priors = KEY_BONUS * is_in_key - DIMINISHED_COST * _IS_DIMINISHED
    missing = (shares == 0).astype(float) @ _TEMPLATES.T
    fits: Floats = shares @ _TEMPLATES.T + BASS_BONUS * (basses[:, None] == _ROOTS) - MISSING_NOTE_COST * missing
    return np.where(shares.any(axis=1, keepdims=True), fits + priors, 0)


def _scale(fifths: int) -> np.ndarray:
    """Which pitch classes a key signature has."""
    return np.isin(np.arange(OCTAVE), FIFTH * np.arange(fifths - 1, fifths + 6) % OCTAVE)


def _likeliest_signature(shares: Floats) -> int:
    sound = shares.sum(axis=0)
    return max(sorted(range(-5, 7), key=abs), key=lambda fifths: sound @ _scale(fifths))


def _best_path(fits: Floats, change_costs: Floats) -> Ints:
    """The Viterbi algorithm: the chord for each beat that gives the most fit, less the costs of changing."""
    totals = np.zeros(fits.shape[1])
    came_from = np.empty(fits.shape, dtype=np.int64)
    for beat, cost in enumerate(change_costs):
        after_change = totals.max() - cost
        came_from[beat] = np.where(totals > after_change, np.arange(len(totals)), totals.argmax())
        totals = np.maximum(totals, after_change) + fits[beat]
    path = [int(totals.argmax())]
    for choices in came_from[:0:-1]:
        path.append(int(choices[path[-1]]))
    return np.array(path[::-1])


def _named(root: int, quality: str, shares: Floats, fifths: int) -> Chord:
    flattest = fifths_of_name(_TRIADS[quality][1]) + fifths
    has_seventh = quality == "" and shares[(root + _MINOR_SEVENTH) % OCTAVE] >= _SEVENTH_SHARE
    return Chord(fifths_of(root, flattest), "7" if has_seventh else quality).simply_spelt()
