"""Filling a gap in a tune with music that fits both sides, by importance resampling.

A causal model can only draw candidates from the left. Each is then weighted by the likelihood of the whole tune that
it makes, divided by its chance of being drawn. A choice by those weights is a draw given all the other bars.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ...analysis.bars import Bars
from ...codec import MelodyCodec
from ...encodings import Grammar
from ...encodings.chords.tokens import WithChords
from ...encodings.player import Change
from ...key import OCTAVE
from ...measures.harmony import chord_tone_share
from ...melody import HIGHEST_PITCH, Ints, Melody, to_steps, to_ticks
from ...models.backend import Model
from ...scoring.likelihood import sequence_bits
from ..constraints.base import Constraint
from ..constraints.chords import KeepChords
from ..constraints.keep import KeepMeters, KeepRhythm, WholeNotes
from ..constraints.pitch import EndOnOwnTonic, Pitches, ReachGoals
from ..constraints.time import Excerpt, Length
from ..decoding.row import Row, Task
from ..decoding.sampler import ROWS_PER_BATCH, Sampler, with_saved_defaults
from ..request.moving import Move
from ..request.settings import Sampling
from .constraints import ChordTonesAt, NotAsBefore
from .gaps import Gap
from .splicing import Passage, spliced

# Music often echoes what lies this many bars away, which a draw from the left cannot know of. So those are candidates.
_ECHO_DISTANCES = (-16, -8, -4, -2, 2, 4, 8, 16)
# For a model that knows no chords, a candidate's weight gains this for each bar's time that it spends on chord tones.
_BITS_FOR_CHORD_TONES = 8
_C1, _C8 = 24, 108
_STARTS_A_NOTE = ("note", "next wait")


class Infilling:
    """One gap of one tune: how to draw candidates for it, and which of them will do.

    The gap and the candidates are in the tune's own ticks and pitches. The model sees the tune after `move`.
    """

    def __init__(self, tokenizer: MelodyCodec, tune: Melody, gap: Gap, move: Move, pitches: Collection[int]) -> None:
        self.tokenizer, self.gap, self.move, self.pitches = tokenizer, gap, move, pitches
        self.tune = replace(tune, key=gap.key)
        self.resolution = tokenizer.settings.resolution
        self.old = Passage.of(tune, gap.start, gap.stop)
        self.outline = self._with_placeholders()  # longer than the tune, if the gap lies in rests after its last note
        self.bars = Bars(self.outline)
        self.first_bar, self.stop_bar = self.bars.index_at(gap.start), self.bars.index_at(gap.stop - 1) + 1
        self.chord_tones = {} if tokenizer.settings.chords else self._chord_tones_on_strong_beats()

    def task(self) -> Task:
        seen = self._as_seen(self.outline)
        opening = _tokens_before(self.tokenizer.grammar, seen, int(self._steps(self.gap.start)))
        constraints: list[Constraint] = [
            KeepMeters(seen, int(seen.bar_lines[self.stop_bar]), self.resolution),
            NotAsBefore(self._old_notes(*bar) for bar in pairwise(self.gap.edges)),
            Pitches([pitch + self.move.semitones for pitch in self.pitches]),
            *self.move.constraints(self.resolution),
        ]
        if isinstance(encoding := self.tokenizer.grammar.encoding, WithChords):
            constraints.append(KeepChords(encoding, seen))
        else:
            tones_at = {int(self._steps(tick)): tones for tick, tones in self.chord_tones.items()}
            constraints.append(ChordTonesAt(tones_at, self.move.semitones))
        if self.gap.is_sung:
            rhythm = self._as_seen(self.tune)
            constraints += [KeepRhythm(rhythm, self.resolution), WholeNotes(rhythm, rhythm.end, self.resolution)]
        if self.stop_bar < self.outline.bars:
            return Task(opening, [*constraints, Excerpt(self.stop_bar)])
        length = Length(self.stop_bar)
        cadence = ReachGoals() if self.tokenizer.has_plan else EndOnOwnTonic(length.endings)
        return Task(opening, [*constraints, length], [cadence])

    def passage_of(self, drawn: Melody) -> Passage:
        """What the model drew in the gap, back in the tune's own ticks and pitches."""
        if self.gap.is_sung:  # the rhythm stays exact, even where it is off the grid
            onsets, ends, _ = np.array(self.old.notes).T
            pitches = drawn.pitches[np.searchsorted(drawn.onsets, self._on_grid(self.gap.start + onsets), "right") - 1]
        else:
            start, stop = self._on_grid([self.gap.start, self.gap.stop]).tolist()
            onsets, ends, pitches = np.array(Passage.of(drawn, start, stop).notes, dtype=np.int64).reshape(-1, 3).T
            # The gap's edges may be off the grid, and a note that touches one still does.
            onsets = np.where(onsets == 0, self.gap.start, self.move.ticks_back(onsets + start)) - self.gap.start
            ends = np.where(ends == stop - start, self.gap.stop, self.move.ticks_back(ends + start)) - self.gap.start
        pitches = pitches - self.move.semitones
        return Passage(tuple(zip(onsets.tolist(), ends.tolist(), pitches.tolist(), strict=True)))

    def echoes(self) -> list[Passage]:
        """The music some bars before and after the gap."""
        lines, length = self.outline.bar_lines, self.stop_bar - self.first_bar
        distances = [far for far in _ECHO_DISTANCES if abs(far) >= length and not self.gap.is_sung]
        firsts = [self.first_bar + far for far in distances if 0 <= self.first_bar + far <= self.tune.bars - length]
        meters = [meter.signature for meter in self.bars.meters]
        fitting = [bar for bar in firsts if meters[bar : bar + length] == meters[self.first_bar : self.stop_bar]]
        shifts = (lines[fitting] - lines[self.first_bar]).tolist()
        return [Passage.of(self.tune, self.gap.start + shift, self.gap.stop + shift) for shift in shifts]

    def filled(self, passage: Passage) -> Melody | None:
        """The tune with a candidate in the gap, or None if the candidate will not do."""
        for onset, _, pitch in passage.notes:
            tones = self.chord_tones.get(self.gap.start + onset)
            if pitch not in self.pitches or (tones and pitch % OCTAVE not in tones):
                return None
        edited = self.gap.filled(self.tune, passage)
        if edited.bars != self.outline.bars or not self.gap.is_new_in(edited, self.tune):
            return None
        moves_the_start = self.gap.start == self.tune.onsets[0] != edited.onsets[0]  # which would change the pickup
        return None if moves_the_start else edited

    def chord_fit_bits(self, edited: Melody) -> float:
        """For a model that knows no chords, how much they favour a candidate."""
        if not self.chord_tones:
            return 0.0
        bars = edited.cut(self.first_bar, self.stop_bar)
        return float(np.nan_to_num(_BITS_FOR_CHORD_TONES * bars.bars * chord_tone_share(bars)))

    def _chord_tones_on_strong_beats(self) -> dict[int, frozenset[int]]:
        """At each change of chord, each downbeat and any beat in the middle of a bar, the chord's pitch classes."""
        lines = self.outline.bar_lines
        middles = np.intersect1d((lines[:-1] + lines[1:]) // 2, self.bars.beats)
        strong = {*lines.tolist(), *middles.tolist(), *(chord.tick for chord in self.tune.chords)}
        chords = {tick: self.tune.chord_at(tick) for tick in strong if self.gap.start <= tick < self.gap.stop}
        in_range = {pitch % OCTAVE for pitch in self.pitches}
        return {tick: tones for tick, chord in chords.items() if chord and (tones := chord.pitch_classes & in_range)}

    def _with_placeholders(self) -> Melody:
        """The tune with a pitch that it has nowhere else for the first half of the gap's first and last bars.

        The tokens before the gap then cannot say that the gap repeats other bars. The placeholder has the pitch class
        of the gap's last note, or else of the tonic, so that a plan still names the right cadence.
        """
        pitch_class = self.old.notes[-1][2] % OCTAVE if self.old.notes else self.gap.key.tonic_class
        octaves = range(pitch_class, HIGHEST_PITCH + 1, OCTAVE)
        seeable = [pitch for pitch in octaves if _C1 <= pitch + self.move.semitones < _C8]
        pitch = min(seeable, key=lambda each: np.count_nonzero(self.tune.pitches == each))
        placeholders = {}
        for start, stop in (self.gap.edges[:2], self.gap.edges[-2:]):
            length = (stop - start + 1) // 2
            for offset in self.gap.offsets:
                placeholders[start + offset, start + offset + length] = Passage(((0, length, pitch),))
        return spliced(self.tune, placeholders)

    def _old_notes(self, start: int, stop: int) -> list[Change]:
        sounding = (self.tune.ends > start) & (self.tune.onsets < stop)
        times, pitches = self._steps(self.tune.onsets[sounding]), self.tune.pitches[sounding] + self.move.semitones
        return list(map(Change, times.tolist(), pitches.tolist()))

    def _as_seen(self, melody: Melody) -> Melody:
        return self.move.there(melody).quantize(self.resolution).melody

    def _steps(self, ticks: ArrayLike) -> Ints:
        return to_steps(self.move.ticks_there(ticks), self.resolution)

    def _on_grid(self, ticks: ArrayLike) -> Ints:
        return to_ticks(self._steps(ticks), self.resolution)


def ranked_fillings(
    model: Model, infillings: Sequence[Infilling], draws: int, sampling: Sampling, rng: np.random.Generator
) -> list[list[Passage]]:
    """For each gap, different candidates in an order that is drawn by their weights."""
    tasks = [infilling.task() for infilling in infillings]
    rows = [Row(infillings[0].tokenizer.grammar, task, each) for task in tasks for each in rng.spawn(draws)]
    longest = max(infilling.stop_bar - infilling.first_bar for infilling in infillings)
    sampler = Sampler(model, with_saved_defaults(sampling, model, longest))
    for first in range(0, len(rows), ROWS_PER_BATCH):
        sampler.run(rows[first : first + ROWS_PER_BATCH])
    ranked = []
    for index, infilling in enumerate(infillings):
        weights = _log_weights(model, infilling, rows[index * draws : (index + 1) * draws])
        # Sorting with Gumbel noise draws by weight, without replacement.
        ranked.append(sorted(weights, key=lambda passage: -(weights[passage] * math.log(2) + rng.gumbel())))
    return ranked


def _log_weights(model: Model, infilling: Infilling, rows: list[Row]) -> dict[Passage, float]:
    """The log2 of each candidate's importance weight."""
    passages = [infilling.passage_of(row.melody()) for row in rows]
    times_drawn, ids_of = Counter(passages), {passage: row.ids for passage, row in zip(passages, rows, strict=True)}
    echoes = infilling.echoes()
    tunes = {passage: edited for passage in dict.fromkeys([*ids_of, *echoes]) if (edited := infilling.filled(passage))}
    whole = [infilling.tokenizer.encode_to_array(infilling.move.there(edited)) for edited in tunes.values()]
    weights = dict(zip(tunes, (-sequence_bits(model, whole)).tolist(), strict=True))

    # An echo is certain to be a candidate, so there is no chance to divide by.
    drawn = [passage for passage in tunes if passage not in echoes]
    sequences = [np.array(ids) for ids in (rows[0].task.opening, *map(ids_of.get, drawn))]
    opening_bits, *drawn_bits = sequence_bits(model, sequences).tolist()
    for passage, bits in zip(drawn, drawn_bits, strict=True):
        weights[passage] += bits - opening_bits + math.log2(times_drawn[passage] / len(rows))
    return {passage: weights[passage] + infilling.chord_fit_bits(edited) for passage, edited in tunes.items()}


def _tokens_before(grammar: Grammar, melody: Melody, step: int) -> list[int]:
    """A melody's ids, up to the first that tells the pitch or length of the note that starts at a step."""
    ids: list[int] = grammar.encoding.encode(melody).tolist()
    cursor, player, symbol_start = grammar.start, grammar.player(), 1
    for index, token in enumerate(ids[1:], 1):
        cursor, events = grammar.step(cursor, token) or (cursor, ())
        if player.time >= step and token in grammar.encoding.pitch_token_ids:
            break
        if not player.play(events, lambda now, event: now.time < step or event[0] not in _STARTS_A_NOTE):
            break
        if not cursor.spelt:
            symbol_start = index + 1
    return ids[:symbol_start]
