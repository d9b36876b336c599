"""Chords for a melody. Nothing else changes, and a repeated bar has the same chords each time it is played."""

from bisect import bisect_left
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...analysis.bars import Bars
from ...analysis.keys import find_key
from ...chord import Chord
from ...codec import MelodyCodec
from ...encodings.chords.tokens import QUALITIES
from ...errors import UserError
from ...formats.inputs import Music
from ...key import OCTAVE, Key
from ...melody import Floats, Ints, Melody
from ...models.backend import Model
from ..decoding.sampler import ROWS_PER_BATCH
from ..request.chord_layout import chord_encoding
from ..sample import one_seed
from .chord_draws import CHORDS, TRIADS, ChordDraws, ChordSampler
from .rewriting import tune_to_edit

DRAWS = 8  # twice as many get no more chords right
_DRAWS_PER_VERSION = 2
_ROUNDS = 4  # of drawing, before giving up on finding more versions
_SHORTEST_KEY = 4  # bars
_MINOR_THIRD = 3


def harmonize(model: Model, tokenizer: MelodyCodec, tune: Music, n: int = 1, seed: int | None = None) -> list[Melody]:
    """`n` different lead sheets for a melody, a file or ABC text. Any chords that it had are replaced.

    The first has the likeliest chord at each half-bar, whatever the seed. The others are drawn.
    """
    tune = tune_to_edit(model, tokenizer, tune, n)
    generator = np.random.default_rng(one_seed(seed))
    harmonizer = _Harmonizer(model, tokenizer, tune)
    found = {harmonizer.likeliest(): None}  # a set that keeps its order
    draws = min(max(_DRAWS_PER_VERSION * n, DRAWS), ROWS_PER_BATCH)
    for _ in range(_ROUNDS * -(-n // draws)):
        if len(found) < n:
            found |= dict.fromkeys(map(harmonizer.printed, harmonizer.draw(draws, generator).drawn.T))
    if len(found) < n:
        raise UserError(f"the model found {len(found)} ways to harmonise this tune, not {n}")
    return [replace(tune, chords=chords) for chords in list(found)[:n]]


class _Harmonizer:
    """Chooses a chord for each half-bar as played. Those at one spot on the sheet get the same."""

    def __init__(self, model: Model, tokenizer: MelodyCodec, tune: Melody) -> None:
        self.tune, self.bars, encoding = tune, Bars(tune.without_chords()), chord_encoding(tokenizer)
        lines = tune.bar_lines
        first_bar = min(max(self.bars.index_at(tune.onsets[0]), int(self.bars.has_pickup)), tune.bars - 1)
        self.samplers: list[ChordSampler] = []
        self.ticks: list[int] = []
        self.keys: list[Key] = []
        for start, section in _key_sections(tune, self.bars):
            sampler = ChordSampler(model, tokenizer, section, max(int(lines[first_bar] - lines[start]), 0))
            self.samplers.append(sampler)
            self.ticks += (sampler.ticks + lines[start]).tolist()
            self.keys += [find_key(section)] * len(sampler.ticks)
        self.spots = self._spots() or [[0]]  # a lone pickup may have no half-bar on the sheet
        self.cadences = self._cadences()
        self.roots = {
            key: {(c.root_class, c.triad): c.root for c in encoding.triads(key).values()} for key in set(self.keys)
        }

    def _spots(self) -> list[list[int]]:
        """The indices of the half-bars at each spot on the sheet.

        A spot is left out unless it has a half-bar at every playing, which a repeated pickup lacks the first time.
        """
        indices = {tick: index for index, tick in enumerate(self.ticks)}
        spots = [
            [start + tick - first for start, _ in bar.playings]
            for bar in self.bars.sheet
            for first, stop in bar.playings[:1]
            for tick in self.ticks[bisect_left(self.ticks, first) : bisect_left(self.ticks, stop)]
        ]
        return [[indices[tick] for tick in spot] for spot in spots if indices.keys() >= set(spot)]

    def draw(self, count: int, generator: np.random.Generator) -> ChordDraws:
        of_sections = [sampler.draw(count, generator) for sampler in self.samplers]
        return ChordDraws(*(np.concatenate(arrays) for arrays in zip(*of_sections, strict=True)))

    def likeliest(self) -> tuple[Chord, ...]:
        chances = self.draw(DRAWS, np.random.default_rng(0)).chances
        chosen = np.zeros(len(self.ticks), dtype=np.int64)
        for spot in self.spots:
            chosen[spot] = _likeliest_chord(chances[spot].mean(0))
        return self.printed(chosen)

    def printed(self, chosen: Ints) -> tuple[Chord, ...]:
        """The symbols for a chord at each half-bar: where it changes at any playing, and where a part starts."""
        chosen = chosen.copy()
        chords: dict[int, Chord] = {}
        for spot in self.spots:
            first, key = spot[0], self.keys[spot[0]]
            if not self.cadences.isdisjoint(spot) and CHORDS[chosen[first]].root_class != key.tonic_class:
                chosen[first] = key.tonic_class + OCTAVE * QUALITIES.index("m" if _MINOR_THIRD in key.scale else "")
            elif self._is_mid_note(first) and TRIADS[chosen[first]] == TRIADS[chosen[first - 1]]:
                chosen[first] = chosen[first - 1]  # a mere added seventh is not worth dividing a note for
            chords |= dict.fromkeys(spot, self._spelt(chosen[first], key))
        order = sorted(chords)
        changes = {order[0], *(now for before, now in pairwise(order) if not chords[now].sounds_like(chords[before]))}
        part_starts = {int(self.tune.bar_lines[part.start]) for part in self.bars.form.parts}
        shown = (spot for spot in self.spots if any(i in changes or self.ticks[i] in part_starts for i in spot))
        return tuple(chords[index].at(self.ticks[index]) for index in sorted(index for spot in shown for index in spot))

    def _cadences(self) -> set[int]:
        """The half-bars that take the tonic's chord, which a model is unsure of in a rare mode.

        They are those on which a part arrives at a closing tonic, and the last one if the tune ends on its tonic.
        """
        tune = self.tune
        stops = [tune.bar_lines[part.start] - self.bars.pickup for part in self.bars.form.parts[1:]]
        last_notes = np.searchsorted(tune.onsets, [*stops, tune.end]) - 1
        pitch_at = dict(zip(tune.onsets[last_notes].tolist(), tune.pitches[last_notes].tolist(), strict=True))
        pitch_at[self.ticks[max(map(max, self.spots))]] = int(tune.pitches[-1])
        return {
            index
            for index, (tick, key) in enumerate(zip(self.ticks, self.keys, strict=True))
            if tick in pitch_at and pitch_at[tick] % OCTAVE == key.tonic_class
        }

    def _is_mid_note(self, index: int) -> bool:
        return index > 0 and self.ticks[index] not in self.tune.onsets and self.ticks[index] not in self.tune.bar_lines

    def _spelt(self, index: int, key: Key) -> Chord:
        chord = CHORDS[index]
        return chord._replace(root=self.roots[key][chord.root_class, chord.triad])


def _likeliest_chord(chances: Floats) -> int:
    """The likeliest chord of the likeliest triad."""
    return int(np.where(np.bincount(TRIADS, chances).argmax() == TRIADS, chances, -1).argmax())


def _key_sections(tune: Melody, bars: Bars) -> list[tuple[int, Melody]]:
    """The tune cut where its written key changes, with the index of each piece's first bar. Brief keys are ignored."""
    changes = {
        bars.index_at(each.tick): Key.parse(each.text) for each in tune.written_out.markings if each.kind == "key"
    }
    keys = {0: changes.pop(0, tune.key)}
    for bar, next_bar in pairwise([*changes, tune.bars]):
        if min(next_bar - bar, bar - max(keys)) >= _SHORTEST_KEY and changes[bar] != keys[max(keys)]:
            keys[bar] = changes[bar]
    bare = tune.without_page().without_chords()
    sections = [
        (start, replace(bare.cut(start, stop), key=keys[start])) for start, stop in pairwise([*keys, tune.bars])
    ]
    return [(start, section) for start, section in sections if len(section)]
