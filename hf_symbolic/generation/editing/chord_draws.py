"""What a model expects of a melody's chords: the notes are given, and only the chord tokens are drawn.

In the tokens for harmonising, each half-bar's chord comes after its notes and those of the next half-bar. A chord is
two tokens: its triad, then its quality.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...analysis.keys import find_key
from ...chord import Chord
from ...codec import MelodyCodec
from ...encodings import Grammar
from ...encodings.chords.tokens import QUALITIES
from ...encodings.controls import KEY
from ...key import OCTAVE, Key
from ...measures.harmony import pitch_class_shares
from ...melody import Floats, Ints, Melody, to_ticks
from ...models.backend import Decoder, Model, context_limit, softmax
from ...models.opening import running
from ..probing import learnt_by
from ..request.chord_layout import chord_encoding
from ..request.moving import Move

# Every chord that can be drawn. A chord's index is 12 times that of its quality, plus its root's pitch class.
CHORDS = [Chord.parse("C" + quality).transpose(root) for quality in QUALITIES for root in range(OCTAVE)]
# For each chord, the index of the plainest one with its root and triad.
TRIADS = np.array(
    [[(c.root_class, c.triad) for c in CHORDS].index((chord.root_class, chord.triad)) for chord in CHORDS]
)
TONES = np.array([[tone in chord.pitch_classes for tone in range(OCTAVE)] for chord in CHORDS], dtype=float)
# A model trusts its habits more than the notes. So a triad's logit gains this much times the share of its half-bar
# that the melody spends on its tones.
_FOR_CHORD_TONES = 1.0


class ChordDraws(NamedTuple):
    """Chords are indices into `CHORDS`."""

    drawn: Ints  # (half-bars, draws)
    chances: Floats  # (half-bars, chords), averaged over the draws


class ChordSampler:
    """Draws chords for a melody in one key. `ticks` are the half-bars that get one, from `start` on."""

    def __init__(self, model: Model, tokenizer: MelodyCodec, melody: Melody, start: int) -> None:
        self.model, encoding = model, chord_encoding(tokenizer)
        learnt = learnt_by(model, tokenizer)
        # A tune with no style is given none: a wrong guess costs more chords than a right one gains.
        profile = learnt.profile(melody.style)
        style = melody.style if profile and profile.has_chords else None
        move = Move.of_tune(melody, learnt, style)
        # Any chord will do: the tokens name it again for each half-bar, and those are then drawn afresh.
        sheet = move.there(replace(melody, key=find_key(melody), style=style, chords=(CHORDS[0].at(start),)))
        self.ids: list[int] = encoding.encode_for_harmonizing(sheet).tolist()
        self.positions, named_at, key = _chord_positions(tokenizer.grammar, self.ids)
        self.ticks = move.ticks_back(to_ticks(list(named_at), encoding.resolution))
        self.sources = list(named_at.values())

        shift = move.semitones + (key.shift_to_white_keys if key else 0)
        spellings = encoding.vocabulary.spellings["chord"]
        tokens = [spellings[(root + shift) % OCTAVE, quality] for quality in QUALITIES for root in range(OCTAVE)]
        self.triad_tokens, self.quality_tokens = np.array(tokens).T
        is_known = np.array([learnt.knows_chord(chord.transpose(move.semitones), key) for chord in CHORDS])
        self.is_known = is_known if is_known.any() else ~is_known
        shares = pitch_class_shares(melody, np.append(self.ticks, melody.bar_lines[-1])) @ TONES[TRIADS].T
        firsts = [self.sources.index(source) for source in range(len(self.positions))]
        self.bonuses = _FOR_CHORD_TONES * shares[firsts]

    def draw(self, count: int, generator: np.random.Generator) -> ChordDraws:
        rows: list[list[int]] = [[] for _ in range(count)]
        same_triad = (TRIADS[:, None] == TRIADS) & self.is_known  # (chords, chords)
        is_triad = (np.arange(len(CHORDS)) == TRIADS) & same_triad.any(1)

        def draw_among(tokens: Ints, is_allowed: ArrayLike, bonus: Floats | int = 0) -> tuple[Ints, Floats]:
            scores = np.where(is_allowed, decoder.next_logits(rows)[:, tokens] + bonus, -np.inf)
            chords = (scores + generator.gumbel(size=scores.shape)).argmax(1)  # a draw by the softmax of the scores
            for row, token in zip(rows, tokens[chords].tolist(), strict=True):
                row.append(token)
            return chords, softmax(scores)

        drawn, chances = [], []
        with running(self.model) as backend:
            decoder = Decoder(backend, context_limit(self.model))
            for position, bonus in zip(self.positions, self.bonuses, strict=True):
                for row in rows:
                    row += self.ids[len(row) : position]
                triads, of_triads = draw_among(self.triad_tokens, is_triad, bonus)
                chords, of_qualities = draw_among(self.quality_tokens, same_triad[triads])
                drawn.append(chords)
                chances.append(_joint(of_triads.mean(0), of_qualities.sum(0), self.is_known))
        return ChordDraws(np.array(drawn)[self.sources], np.array(chances)[self.sources])


def _joint(of_triads: Floats, quality_votes: Floats, is_known: Floats) -> Floats:
    """Each triad's chance, shared among its chords by the votes of the draws that had it, or else to the plainest."""
    votes = quality_votes + is_known / (1.0 + np.arange(len(CHORDS))) ** 2 * 1e-6
    return np.asarray(of_triads[TRIADS] * votes / np.maximum(np.bincount(TRIADS, votes)[TRIADS], 1e-30))


def _chord_positions(grammar: Grammar, ids: list[int]) -> tuple[list[int], dict[int, int], Key | None]:
    """Where in the ids each chord is named; for each step with a chord, which of those names it; and the planned key.

    A bar that the tokens play again has its chords again, so one position may serve several steps.
    """
    cursor, player = grammar.start, grammar.player()
    positions: list[int] = []
    for index, token in enumerate(ids[1:], 1):
        cursor, events = grammar.step(cursor, token) or (cursor, ())
        for action, value in events:
            if action == "chord":  # its tick is borrowed to carry its number through the repeats
                value = (value[0], value[1].at(len(positions)))
                positions.append(index - 1)
            player.play([(action, value)])
    return positions, {step: player.chords[step].tick for step in sorted(player.chords)}, player.control(KEY.name)
