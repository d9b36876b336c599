"""Chords for a melody: the notes are kept, and each chord is drawn once the model has heard the notes after it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from ...chord import Chord
from ...encodings.chords.tokens import WithChords
from ...encodings.controls import KEY
from ...errors import UserError
from ...key import OCTAVE
from ...measures.harmony import pitch_class_shares
from ...melody import Melody, to_ticks
from ...models.inference import Decoder, evaluating
from ...notation.keys import find_key
from ...notation.parts import opens_with_pickup, with_chord_at_each_part
from ...tokenizer import MelodyTokenizer
from ..decoding.sampler import ROWS_PER_BATCH
from ..request.chord_layout import chord_encoding
from ..sample import one_seed
from .rewriting import check_edit

DRAWS = 16
_DRAWS_PER_MELODY = 2
_ROUNDS = 4  # of drawing, before giving up on finding more
_CONSENSUS_SEED = 0
# A model that has seen few lead sheets trusts its habits more than the notes. So a triad's log chance gains this much
# times the share of its time that the melody spends on it. Chosen on Nottingham's validation split.
_FOR_CHORD_TONES = 2.0


def harmonize(
    model: PreTrainedModel, tokenizer: MelodyTokenizer, tune: Melody, n: int = 1, seed: int | None = None
) -> list[Melody]:
    """`n` different lead sheets for a tune. Every note is kept, and any chords that it had are replaced.

    The first has the likeliest chord at each place, whatever the seed. The others are drawn.
    """
    check_edit(model, tokenizer, tune, n)
    seed = one_seed(seed)
    harmonizer = _Harmonizer(model, tokenizer, tune)
    found = {harmonizer.consensus(): None}  # a set that keeps its order
    generator = torch.Generator().manual_seed(seed % 2**63)
    rows = min(max(_DRAWS_PER_MELODY * n, DRAWS), ROWS_PER_BATCH)
    for _ in range(_ROUNDS * -(-n // rows)):
        if len(found) < n:
            found |= dict.fromkeys(map(harmonizer.chords_of, harmonizer.draw(rows, generator).rows))
    if len(found) < n:
        raise UserError(f"the model found {len(found)} ways to harmonise this tune, not {n}")
    return [with_chord_at_each_part(replace(tune, chords=chords)) for chords in list(found)[:n]]


class _Drawn(NamedTuple):
    rows: list[list[int]]
    likeliest: list[int]  # the same tokens, with the chord that is likeliest over all the rows at each place


class _Harmonizer:
    """A chord is two tokens: its triad, then its quality."""

    def __init__(self, model: PreTrainedModel, tokenizer: MelodyTokenizer, tune: Melody) -> None:
        self.model, self.tokenizer = model, tokenizer
        encoding = chord_encoding(tokenizer)
        sheet = _with_any_chord(replace(tune, key=find_key(tune)).quantize(encoding.resolution).melody)
        self.ids: list[int] = encoding.encode_for_harmonizing(sheet).tolist()
        triads, qualities = torch.tensor(list(encoding.vocabulary.spellings["chord"].values())).T
        self.may_follow = torch.zeros(len(tokenizer), len(tokenizer), dtype=torch.bool)
        self.may_follow[triads, qualities] = True
        self.is_triad = self.may_follow.any(dim=1)
        self.places = self.is_triad[self.ids].nonzero()[:, 0].tolist()
        self.fits = self._fits(encoding, sheet)

    def _fits(self, encoding: WithChords, sheet: Melody) -> Tensor:
        """For each place and token, the share of the chord's time that is spent on the token's triad."""
        grammar = self.tokenizer.grammar
        cursor, player, named = grammar.start, grammar.player(), []
        for token in self.ids[1:]:
            cursor, events = grammar.step(cursor, token) or (cursor, ())
            player.play(events)
            named += [player.time - value[0] for action, value in events if action == "chord"]
        times = sorted(player.chords)  # those that repeats play again too
        edges = [*to_ticks(times, encoding.resolution).tolist(), int(sheet.bar_lines[-1])]
        spans = np.searchsorted(times, named)
        shares = pitch_class_shares(sheet, np.array(edges))[spans]  # (places, 12)
        tones = torch.zeros(OCTAVE, len(self.tokenizer))
        for token, triad in encoding.triads(player.control(KEY.name)).items():
            tones[list(triad.pitch_classes), token] = 1
        return torch.from_numpy(shares).float() @ tones

    def consensus(self) -> tuple[Chord, ...]:
        return self.chords_of(self.draw(DRAWS, torch.Generator().manual_seed(_CONSENSUS_SEED)).likeliest)

    def chords_of(self, ids: list[int]) -> tuple[Chord, ...]:
        return self.tokenizer.decode_melody(ids).chords

    def draw(self, count: int, generator: torch.Generator) -> _Drawn:
        decoder, likeliest = Decoder(self.model), list(self.ids)
        rows: list[list[int]] = [[] for _ in range(count)]

        def draw_among(is_allowed: Tensor, bonus: Tensor | int = 0) -> tuple[Tensor, Tensor]:
            scores = decoder.next_logits(rows).float().cpu() + bonus
            chances = scores.masked_fill(~is_allowed, -torch.inf).softmax(1)
            tokens = torch.multinomial(chances, 1, generator=generator)[:, 0]
            for row, token in zip(rows, tokens.tolist(), strict=True):
                row.append(token)
            return tokens, chances

        with evaluating(self.model):
            for place, fits in zip(self.places, self.fits, strict=True):
                for row in rows:
                    row += self.ids[len(row) : place]
                triads, triad_chances = draw_among(self.is_triad, _FOR_CHORD_TONES * fits)
                _, quality_chances = draw_among(self.may_follow[triads])
                triad = int(triad_chances.sum(0).argmax())
                # If no row drew that triad, the first of its qualities wins, which is the plainest.
                votes = quality_chances[triads == triad].sum(0) + self.may_follow[triad]
                likeliest[place : place + 2] = triad, int(votes.argmax())
        return _Drawn([row + self.ids[len(row) :] for row in rows], likeliest)


def _with_any_chord(tune: Melody) -> Melody:
    """One chord from the first full bar on, which the tokens then name at each place where a chord is chosen."""
    first_bar = int(np.searchsorted(tune.bar_lines, tune.onsets[0], "right")) - 1
    if opens_with_pickup(tune.trim()) and first_bar + 1 < tune.bars:
        first_bar += 1
    return replace(tune, chords=(Chord.parse("C", int(tune.bar_lines[first_bar])),))
