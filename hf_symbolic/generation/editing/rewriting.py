"""Editing a tune: new music for chosen bars, and variations."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real

import numpy as np

from ...analysis.bars import Bars
from ...codec import MelodyCodec
from ...errors import UserError, check_whole_number
from ...formats.inputs import Music, as_melody
from ...key import OCTAVE
from ...melody import Melody
from ...models.backend import Model
from ...models.pairing import check_pairing
from ..probing import learnt_by
from ..request.moving import Move
from ..request.settings import Sampling, pitch_range
from ..sample import one_seed
from ..styles import likeliest_style
from .gaps import WHOLE_BARS, Gap, gaps_to_rewrite, gaps_to_vary
from .infilling import Infilling, ranked_fillings
from .splicing import Passage

DRAWS_TO_REWRITE = 20
DRAWS_TO_VARY = 12
_DRAWS_PER_VERSION = 6
# If too few candidates will do, more are drawn at these multiples of the temperature.
_WARMER = (1.0, 1.5, 3.0)


def rewrite(
    model: Model,
    tokenizer: MelodyCodec,
    tune: Music,
    bars: Iterable[int] | int | str,
    n: int = 1,
    seed: int | None = None,
    *,
    lowest: int | str | None = None,
    highest: int | str | None = None,
    in_scale: bool = False,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
) -> list[Melody]:
    """`n` different versions of a tune, with new music in each of some bars that fits what lies on both sides.

    All other bars stay exactly as they were. The new notes fit the tune's chords, and under words they keep the rhythm.

    Args:
        tune: a melody, a file or ABC text.
        bars: their printed numbers, such as [5, 6] or "5-8". The first full bar is 1, and a pickup is 0. A repeated bar
            has one number, and changes at every playing.
        lowest, highest: the range of the new notes, as names such as "A3" or as MIDI numbers.
        in_scale: use only the key's seven notes.
        temperature, top_k, top_p, min_p: as in `sample`.
    """
    tune = tune_to_edit(model, tokenizer, tune, n)
    gaps = gaps_to_rewrite(Bars(tune), bars)
    sampling = Sampling(temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p)
    editor = _Editor(model, tokenizer, tune, pitch_range(lowest, highest), in_scale, sampling, seed)
    return editor.versions([gaps] * n, DRAWS_TO_REWRITE)


def vary(
    model: Model,
    tokenizer: MelodyCodec,
    tune: Music,
    amount: float = 0.3,
    n: int = 1,
    seed: int | None = None,
    *,
    lowest: int | str | None = None,
    highest: int | str | None = None,
    in_scale: bool = False,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
) -> list[Melody]:
    """`n` different variations of a tune, each with new music in about the share `amount` of its bars.

    The pickup and each part's last bar stay, and bars that were alike stay alike, so the form and cadences are kept.
    The other settings are those of `rewrite`.
    """
    tune = tune_to_edit(model, tokenizer, tune, n)
    if not isinstance(amount, Real) or not 0 <= amount <= 1:
        raise UserError(f"amount must be a number from 0 to 1, not {amount!r}")
    sampling = Sampling(temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p)
    editor = _Editor(model, tokenizer, tune, pitch_range(lowest, highest), in_scale, sampling, seed)
    bars = Bars(tune)
    return editor.versions([gaps_to_vary(bars, amount, editor.rng) if amount else [] for _ in range(n)], DRAWS_TO_VARY)


def tune_to_edit(model: Model, tokenizer: MelodyCodec, tune: Music, n: int) -> Melody:
    """The melody, after the checks that every edit makes."""
    check_pairing(model, tokenizer)
    check_whole_number("the number of melodies", n, 1)
    melody = as_melody(tune)
    if not len(melody):
        raise UserError("the tune has no notes")
    tokenizer.encode_melody(melody.without_page().cut(0, WHOLE_BARS))  # to refuse at once what it cannot hold
    return melody


class _Editor:
    """Fills the gaps of several versions of one tune."""

    def __init__(
        self,
        model: Model,
        tokenizer: MelodyCodec,
        tune: Melody,
        pitches: range,
        in_scale: bool,
        sampling: Sampling,
        seed: int | None,
    ) -> None:
        self.model, self.tokenizer, self.tune, self.sampling = model, tokenizer, tune, sampling
        self.pitches, self.in_scale, self.rng = pitches, in_scale, np.random.default_rng(one_seed(seed))
        self.style = likeliest_style(model, tokenizer, tune)
        self.learnt = learnt_by(model, tokenizer)

    def versions(self, plans: list[list[Gap]], draws: int) -> list[Melody]:
        """A version for each list of gaps. Versions that are still alike share their draws, and get different ones."""
        versions = [replace(self.tune.without_page(), style=self.style)] * len(plans)
        for turn in range(max(map(len, plans))):
            sharing: dict[tuple[Melody, Gap], list[int]] = {}
            for index, gaps in enumerate(plans):
                if turn < len(gaps):
                    sharing.setdefault((versions[index], gaps[turn]), []).append(index)
            wanted = {self._infilling(*job): len(each) for job, each in sharing.items()}
            for ((version, gap), indices), passages in zip(sharing.items(), self._fill(wanted, draws), strict=True):
                if len(passages) < len(indices):
                    number = Bars(self.tune).number_at(gap.start)
                    raise UserError(
                        f"the model found {len(passages)} new ways to write bar {number}, "
                        f"not {len(indices)}: ask for fewer versions, more bars or a wider range"
                    )
                for index, passage in zip(indices, passages, strict=True):
                    versions[index] = gap.filled(version, passage)
        return [self.tune.with_notes(version.onsets, version.ends, version.pitches) for version in versions]

    def _infilling(self, version: Melody, gap: Gap) -> Infilling:
        degrees = gap.key.scale if self.in_scale else range(OCTAVE)
        pitches = {pitch for pitch in self.pitches if (pitch - gap.key.tonic_class) % OCTAVE in degrees}
        if not pitches:
            raise UserError(f"no note of {gap.key} lies between the lowest note and the highest")
        near, gap = gap.with_surroundings(version)
        return Infilling(self.tokenizer, near, gap, Move.of_tune(near, self.learnt, self.style, self.pitches), pitches)

    def _fill(self, wanted: dict[Infilling, int], draws: int) -> list[list[Passage]]:
        """So many different fillings for each gap, or as many as can be found."""
        found: dict[Infilling, list[Passage]] = {infilling: [] for infilling in wanted}
        draws = max(draws, _DRAWS_PER_VERSION * max(wanted.values()))
        temperature = self.sampling.temperature or self.model.generation_config.temperature or 1
        lacking = list(wanted)
        for warmth in _WARMER:
            sampling = replace(self.sampling, temperature=temperature * warmth)
            for infilling, more in zip(
                lacking, ranked_fillings(self.model, lacking, draws, sampling, self.rng), strict=True
            ):
                found[infilling] = list(dict.fromkeys([*found[infilling], *more]))[: wanted[infilling]]
            if not (lacking := [each for each in lacking if len(found[each]) < wanted[each]]):
                break
        return list(found.values())
