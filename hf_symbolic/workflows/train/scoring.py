"""A fitted model's scores on held-out melodies, beside those of an n-gram and of the model that it started from."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, cycle, islice
from typing import Any, NamedTuple

import numpy as np
from transformers import PreTrainedModel

from ...analysis.bars import Bars
from ...codec import Encoded
from ...formats.rows import BATCH_ROWS, iterate_melodies
from ...generation.sample import draw
from ...measures.comparison import comparison_of, copying_of
from ...measures.copying import longest_matches, longest_matches_among
from ...measures.results import Copying
from ...measures.sld import sld
from ...measures.versions import Sketches, group_tunes
from ...melody import Floats, Melody
from ...scoring.baseline import ngram_scores
from ...scoring.likelihood import sequence_bits, total_bits
from ...tokenizer import MelodyTokenizer
from ...training.callbacks import frozen_step, pitch_embeddings
from ...training.fine_tuning import StartingModel
from ...training.fitting import Fitted
from ...training.recipe import Recipe
from ...training.results import CROSS_VALIDATED, CorpusFacts, RunResults

_COMPARED_BARS = 8
_INTERVAL_DRAWS = 1000


class Trial(NamedTuple):
    """A model, the split that it learnt, and melodies that it did not. Cross-validation has one for each fold."""

    model: PreTrainedModel
    train: Any
    validation: list[Melody]
    held_out: list[Melody]


class ScoredRun(NamedTuple):
    results: RunResults
    samples: list[Melody]
    reference: list[Melody]


class _TrialBits(NamedTuple):
    """The held-out melodies that count, and the bits that a trial's model and its n-grams need for them."""

    melodies: list[Melody]
    bits: Floats  # for the notes of each
    chord_bits: float  # what the chords of the lead sheets add
    ngrams: dict[str, dict[str, float]]


def score(
    fitted: Fitted,
    tokenizer: MelodyTokenizer,
    trials: list[Trial],
    training: Any,
    facts: CorpusFacts,
    recipe: Recipe,
    start: StartingModel | None,
    seed: int,
) -> ScoredRun:
    """`training` is the split, or the melodies, that the fitted model learnt."""
    model, by_folds = fitted.model, len(trials) > 1
    scored_on = CROSS_VALIDATED if by_folds else recipe.score_on
    held_out = [tokenizer.encode_melodies(trial.held_out, chords=False) for trial in trials]
    encodable = [melody for each in held_out for melody in each.melodies]
    unknown = [_not_known(each, start) for each in held_out]
    scores = [
        _trial_bits(trial, tokenizer, each, (facts.fingerprint, scored_on))
        for trial, each in zip(trials, unknown, strict=True)
        if each.melodies
    ]

    prompts = _prompts(encodable, recipe.samples) if recipe.prompt_bars else None
    # Continuations are set against the real tunes that their prompts came from.
    real = prompts[: len(encodable)] if prompts else [melody for trial in trials for melody in trial.held_out]
    reference = [first_bars(melody, recipe.bars) for melody in real]
    drawn = draw(
        model, tokenizer, 1 if prompts else recipe.samples, prompts, seed, adapts=not prompts, **recipe.sampling
    )
    samples = [melody.titled(f"Sample {number}") for number, melody in enumerate(drawn.melodies)]
    bars = min(recipe.bars or _COMPARED_BARS, _COMPARED_BARS)
    measures = comparison_of(samples, reference, bars, None, intervals=True, seed=0)  # the seed that `evaluate` uses

    results = RunResults(
        model=f"fine-tuned {start.name}" if start else str(recipe.model),
        parameters=model.num_parameters(),
        tokenizer=tokenizer.identity,
        corpus=facts,
        scored_on=scored_on,
        **_likelihood(scores, tokenizer, start),
        validation_nats_per_token=_validation_nats(trials, tokenizer),
        tokens_per_bar=sum(each.tokens for each in held_out) / sum(melody.bars for melody in encodable),
        invalid_share=drawn.invalid_share,
        unfinished_samples=drawn.unfinished,
        measures=replace(measures, copying=_copying(samples, reference, training, by_folds, start)),
        sld=sld(pitch_embeddings(model, tokenizer)) if tokenizer.pitch_token_ids else None,
        training_seconds=fitted.seconds,
        epochs=fitted.state.epoch or 0.0,
        steps=fitted.state.global_step,
        kept_step=fitted.kept_step,
        frozen_step=frozen_step(fitted.state.log_history),
        history=fitted.state.log_history,
        started_from=start.name if start else None,
        folds=len(trials) if by_folds else None,
        kept_share=fitted.kept_share,
        known_melodies=len(encodable) - sum(len(each.melodies) for each in unknown),
        known_training_melodies=_count_known(training, start),
        copying_covers_start=bool(start and start.learnt),
    )
    return ScoredRun(results, samples, reference)


def first_bars(melody: Melody, bars: int | None) -> Melody:
    """A real melody, cut as the samples are: to so many full bars, after any pickup."""
    melody = melody.trim()
    return melody if bars is None else melody.cut(0, bars + Bars(melody).has_pickup)


def _not_known(held_out: Encoded, start: StartingModel | None) -> Encoded:
    """A version of a tune that the starting model has learnt would flatter it, and the run's model too."""
    if start is None:
        return held_out
    is_new = ~start.knows(held_out.melodies)
    return Encoded(list(compress(held_out.melodies, is_new)), list(compress(held_out.sequences, is_new)), [])


def _count_known(training: Any, start: StartingModel | None) -> int:
    melodies, count = _each_melody(training), 0
    while start and start.learnt and (batch := list(islice(melodies, BATCH_ROWS))):
        count += int(start.knows(batch).sum())
    return count


def _each_melody(training: Any) -> Iterator[Melody]:
    return iter(training) if isinstance(training, list) else iterate_melodies(training)


def _trial_bits(trial: Trial, tokenizer: MelodyTokenizer, held_out: Encoded, scored_on: tuple[str, str]) -> _TrialBits:
    bits = sequence_bits(trial.model, held_out.sequences)
    have_chords = [bool(melody.chords) and tokenizer.settings.chords for melody in held_out.melodies]
    sheets = tokenizer.encode_melodies(compress(held_out.melodies, have_chords), chords=True)
    chord_bits = total_bits(trial.model, sheets.sequences) - float(bits[have_chords].sum())
    validation = tokenizer.encode_melodies(trial.validation, chords=False)
    ngrams = ngram_scores(scored_on, tokenizer, trial.train, validation, held_out)
    return _TrialBits(held_out.melodies, bits, chord_bits, ngrams)


def _likelihood(scores: list[_TrialBits], tokenizer: MelodyTokenizer, start: StartingModel | None) -> dict[str, Any]:
    """The results that are in bits a note, over all the trials."""
    melodies = [melody for each in scores for melody in each.melodies]
    if not melodies:
        return {"scored_melodies": 0, "bits_per_note": math.nan, "ngram_bits_per_note": math.nan, "ngrams": {}}
    bits, notes = np.concatenate([each.bits for each in scores]), sum(map(len, melodies))
    ngrams = _mean_ngrams(scores)
    results = {
        "scored_melodies": len(melodies),
        "bits_per_note": float(bits.sum()) / notes,
        "bits_per_note_interval": _interval(bits, melodies),
        "ngram_bits_per_note": min(ngrams.values(), key=lambda each: each["validation_bits_per_note"])["bits_per_note"],
        "ngrams": ngrams,
    }
    if tokenizer.settings.chords and (sheet_notes := sum(len(melody) for melody in melodies if melody.chords)):
        results["chord_bits_per_note"] = sum(each.chord_bits for each in scores) / sheet_notes
    if start:
        start_bits = sequence_bits(start.model, start.tokenizer.encode_melodies(melodies, chords=False).sequences)
        results["start_bits_per_note"] = float(start_bits.sum()) / notes
        results["gain_interval"] = _interval(start_bits - bits, melodies)
    return results


def _mean_ngrams(scores: list[_TrialBits]) -> dict[str, dict[str, float]]:
    """Each trial counts by its held-out notes. An order and a number of melodies stay whole numbers."""
    notes = [sum(map(len, each.melodies)) for each in scores]

    def mean(ngram: str, figure: str) -> float:
        value = float(np.average([each.ngrams[ngram][figure] for each in scores], weights=notes))
        return value if figure.endswith("bits_per_note") else round(value)

    return {ngram: {figure: mean(ngram, figure) for figure in figures} for ngram, figures in scores[0].ngrams.items()}


def _validation_nats(trials: list[Trial], tokenizer: MelodyTokenizer) -> float:
    encoded = [tokenizer.encode_melodies(trial.validation, chords=False) for trial in trials]
    bits = sum(total_bits(trial.model, each.sequences) for trial, each in zip(trials, encoded, strict=True))
    return bits * math.log(2) / sum(each.tokens for each in encoded)


def _copying(
    samples: list[Melody], reference: list[Melody], training: Any, by_folds: bool, start: StartingModel | None
) -> Copying:
    """The longest matches in all that the model has learnt. A real tune is never matched with its own versions."""
    ours, theirs = np.split(longest_matches([*samples, *reference], _each_melody(training)), [len(samples)])
    if by_folds:
        theirs = longest_matches_among(reference, group_tunes(Sketches.of(reference)))
    if start and start.learnt:
        ours = np.maximum(ours, start.learnt.longest_matches(samples))
        theirs = np.where(start.knows(reference), theirs, np.maximum(theirs, start.learnt.longest_matches(reference)))
    return copying_of(samples, reference, ours, theirs)


def _interval(bits: Floats, melodies: list[Melody]) -> list[float]:
    """95% of the bits a note of resampled sets. The versions of a tune are drawn together."""
    tunes = group_tunes(Sketches.of(melodies))
    totals, notes = np.bincount(tunes, bits), np.bincount(tunes, [len(melody) for melody in melodies])
    draws = np.random.default_rng(0).integers(len(totals), size=(_INTERVAL_DRAWS, len(totals)))
    return list(np.quantile(totals[draws].sum(1) / np.maximum(notes[draws].sum(1), 1), [0.025, 0.975]).tolist())


def _prompts(melodies: list[Melody], count: int) -> list[Melody]:
    """The same ones for every run on a corpus, so that runs can be paired."""
    return [melodies[index] for index in islice(cycle(np.random.default_rng(0).permutation(len(melodies))), count)]
