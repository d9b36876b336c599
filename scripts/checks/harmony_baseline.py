"""A key-aware first-order hidden Markov model that gives each half-bar of a melody a triad."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from hf_symbolic.analysis.keys import find_key
from hf_symbolic.chord import Chord
from hf_symbolic.key import OCTAVE, fifths_of
from hf_symbolic.measures.harmony import chord_agreement, half_bar_edges, half_bar_triads
from hf_symbolic.melody import Floats, Melody

QUALITIES = {"major": "", "minor": "m", "dim": "dim", "aug": "aug", "sus": "sus4"}
STATES = list(product(range(OCTAVE), QUALITIES))  # semitones from the tonic up to the root, and the triad
HALVES = 2


class Settings(NamedTuple):
    smoothing: float  # added to every count
    note_weight: float  # how many independent notes a half-bar is worth
    accent: float  # the extra share of a half-bar's first note
    each_mode_apart: bool  # or else only major apart from minor
    viterbi: bool  # or else each half-bar's likeliest triad


_EITHER = (False, True)
_CHOICES = (0.05, 0.3, 1.0, 3.0), (0.7, 1.0, 1.5, 2.0, 3.0), (0.0, 0.3, 0.8), _EITHER, _EITHER
GRID = [Settings(*values) for values in product(*_CHOICES)]


class Observed(NamedTuple):
    melody: Melody
    tonic: int
    mode: str
    is_minor: bool
    times: Floats  # (half-bars, 12): the share of time on each degree
    firsts: Floats  # (half-bars, 12): the degree that sounds first
    states: list[int | None]


def observe(melody: Melody) -> Observed:
    key, edges = find_key(melody), half_bar_edges(melody)
    overlaps = np.minimum(melody.ends, edges[1:, None]) - np.maximum(melody.onsets, edges[:-1, None])
    shares = overlaps.clip(0) / np.diff(edges)[:, None]  # (half-bars, notes)
    degrees = np.eye(OCTAVE)[(melody.pitches - key.tonic_class) % OCTAVE]
    firsts = degrees[(shares > 0).argmax(1)] * shares.any(1)[:, None]
    triads = half_bar_triads(melody)
    states = [STATES.index(((each[0] - key.tonic_class) % OCTAVE, each[1])) if each else None for each in triads]
    return Observed(melody, key.tonic_class, key.mode, 3 in key.scale, shares @ degrees, firsts, states)


class Tables(NamedTuple):
    starts: Floats
    ends: Floats
    moves: Floats  # (2, states, states): into a bar, and into its second half
    notes: Floats  # (states, 12)


class HiddenMarkovModel:
    def __init__(self, tunes: Sequence[Observed], settings: Settings) -> None:
        self.settings = settings
        groups = {self._group(tune) for tune in tunes}
        self.tables = {group: self._count([tune for tune in tunes if self._group(tune) == group]) for group in groups}
        self.pooled = self._count(tunes)

    def _group(self, tune: Observed) -> object:
        return tune.mode if self.settings.each_mode_apart else tune.is_minor

    def _heard(self, tune: Observed) -> Floats:
        return tune.times + self.settings.accent * tune.firsts

    def _count(self, tunes: Sequence[Observed]) -> Tables:
        shapes = (len(STATES),), (len(STATES),), (HALVES, len(STATES), len(STATES)), (len(STATES), OCTAVE)
        starts, ends, moves, notes = (np.full(shape, self.settings.smoothing) for shape in shapes)
        for tune in tunes:
            known = [(index, state) for index, state in enumerate(tune.states) if state is not None]
            if not known:
                continue
            indices, states = np.array(known).T
            starts[states[0]] += 1
            ends[states[-1]] += 1
            np.add.at(moves, (indices[1:] % HALVES, states[:-1], states[1:]), 1)
            np.add.at(notes, states, self._heard(tune)[indices])
        end_lift = ends / notes.sum(1)  # how much likelier each triad is at the end than elsewhere
        return Tables(starts, end_lift, moves / moves.sum(2, keepdims=True), notes / notes.sum(1, keepdims=True))

    def harmonize(self, tune: Observed) -> Melody:
        tables = self.tables.get(self._group(tune), self.pooled)
        fits = np.exp(self.settings.note_weight * self._heard(tune) @ np.log(tables.notes).T)  # (half-bars, states)
        combine = np.max if self.settings.viterbi else np.sum
        forward, backward = np.ones((2, *fits.shape))
        forward[0], backward[-1] = tables.starts * fits[0], tables.ends
        for index in range(1, len(fits)):
            forward[index] = combine(forward[index - 1, :, None] * tables.moves[index % HALVES], 0) * fits[index]
            forward[index] /= forward[index].sum()
        for index in range(len(fits) - 1, 0, -1):
            backward[index - 1] = combine(tables.moves[index % HALVES] * (backward[index] * fits[index]), 1)
            backward[index - 1] /= backward[index - 1].sum()
        chords = [
            Chord(fifths_of(tune.tonic + STATES[state][0], -5), QUALITIES[STATES[state][1]], tick=tick)
            for state, tick in zip((forward * backward).argmax(1), half_bar_edges(tune.melody).tolist(), strict=False)
        ]
        return replace(tune.melody, chords=tuple(chords))


def tuned(train: Sequence[Melody], validation: Sequence[Melody]) -> HiddenMarkovModel:
    """The model that agrees best with the validation split."""
    training, held_out = list(map(observe, train)), list(map(observe, validation))
    models = (HiddenMarkovModel(training, settings) for settings in GRID)
    return max(models, key=lambda model: chord_agreement(map(model.harmonize, held_out), validation))
