"""A fitted model's scores on held-out melodies, beside an n-gram's."""

import math
from itertools import compress, cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from transformers import PreTrainedModel

from ..generation.sample import draw
from ..measures.comparison import comparison_of
from ..measures.sld import sld
from ..measures.versions import Sketches, group_tunes
from ..melody import Floats, Melody
from ..scoring.likelihood import sequence_bits, total_bits
from ..tokenizer import MelodyTokenizer
from ..training.architectures import is_architecture
from ..training.callbacks import frozen_step, pitch_embeddings
from ..training.fitting import Fitted
from ..training.recipe import Recipe
from ..training.results import CorpusFacts, RunResults
from .baseline import MAX_NGRAM_NOTES, first_melodies, ngram_scores

_COMPARED_BARS = 8
_INTERVAL_DRAWS = 1000


class Scored(NamedTuple):
    results: RunResults
    samples: list[Melody]
    reference: list[Melody]


def score(
    fitted: Fitted, tokenizer: MelodyTokenizer, corpus: Any, facts: CorpusFacts, recipe: Recipe, seed: int
) -> Scored:
    model = fitted.model
    held_out = tokenizer.encode_melodies(first_melodies(corpus[recipe.score_on]), chords=False)
    validation = tokenizer.encode_melodies(first_melodies(corpus["validation"]), chords=False)
    bits_of_each = sequence_bits(model, held_out.sequences)
    bits = float(bits_of_each.sum())
    validation_bits = bits if recipe.score_on == "validation" else total_bits(model, validation.sequences)
    ngrams = ngram_scores((facts.fingerprint, recipe.score_on), tokenizer, corpus["train"], validation, held_out)
    best_ngram = min(ngrams.values(), key=lambda scores: scores["validation_bits_per_note"])

    prompts = _prompts(held_out.melodies, recipe.samples) if recipe.prompt_bars else None
    # Continuations are set against the real tunes that their prompts came from.
    real = prompts[: len(held_out.melodies)] if prompts else held_out.melodies
    reference = [melody.trim().cut(0, recipe.bars) for melody in real]
    drawn = draw(model, tokenizer, 1 if prompts else recipe.samples, prompts, seed, **recipe.sampling)
    samples = [melody.titled(f"Sample {number}") for number, melody in enumerate(drawn.melodies)]
    training = corpus["train"]
    if not hasattr(training, "__len__"):
        training = first_melodies(training, MAX_NGRAM_NOTES)
    bars = min(recipe.bars or _COMPARED_BARS, _COMPARED_BARS)

    results = RunResults(
        model=recipe.model if is_architecture(recipe.model) else f"fine-tuned {Path(recipe.model).resolve().name}",
        parameters=model.num_parameters(),
        tokenizer=tokenizer.identity,
        corpus=facts,
        scored_on=recipe.score_on,
        scored_melodies=len(held_out.melodies),
        bits_per_note=bits / held_out.notes,
        bits_per_note_interval=_interval(bits_of_each, held_out.melodies),
        chord_bits_per_note=_chord_bits_per_note(model, tokenizer, held_out.melodies, bits_of_each),
        ngram_bits_per_note=best_ngram["bits_per_note"],
        ngrams=ngrams,
        validation_nats_per_token=validation_bits * math.log(2) / validation.tokens,
        tokens_per_bar=held_out.tokens / sum(melody.bars for melody in held_out.melodies),
        invalid_share=drawn.invalid_share,
        unfinished_samples=drawn.unfinished,
        measures=comparison_of(samples, reference, bars, training, intervals=True, seed=0),
        sld=sld(pitch_embeddings(model, tokenizer)) if tokenizer.pitch_token_ids else None,
        training_seconds=fitted.seconds,
        epochs=fitted.state.epoch or 0.0,
        steps=fitted.state.global_step,
        kept_step=fitted.kept_step,
        frozen_step=frozen_step(fitted.state.log_history),
        history=fitted.state.log_history,
    )
    return Scored(results, samples, reference)


def _chord_bits_per_note(
    model: PreTrainedModel, tokenizer: MelodyTokenizer, melodies: list[Melody], bits: Floats
) -> float | None:
    """The bits of the lead sheets, less the `bits` of their notes alone."""
    have_chords = [bool(melody.chords) for melody in melodies]
    if not tokenizer.settings.chords or not any(have_chords):
        return None
    sheets = tokenizer.encode_melodies(compress(melodies, have_chords), chords=True)
    return (total_bits(model, sheets.sequences) - float(bits[have_chords].sum())) / sheets.notes


def _interval(bits: Floats, melodies: list[Melody]) -> list[float]:
    """95% of the bits a note of resampled sets. The versions of a tune are drawn together."""
    tunes = group_tunes(Sketches.of(melodies))
    totals, notes = np.bincount(tunes, bits), np.bincount(tunes, [len(melody) for melody in melodies])
    draws = np.random.default_rng(0).integers(len(totals), size=(_INTERVAL_DRAWS, len(totals)))
    return list(np.quantile(totals[draws].sum(1) / np.maximum(notes[draws].sum(1), 1), [0.025, 0.975]).tolist())


def _prompts(melodies: list[Melody], count: int) -> list[Melody]:
    """The same ones for every run on a corpus, so that runs can be paired."""
    return [melodies[index] for index in islice(cycle(np.random.default_rng(0).permutation(len(melodies))), count)]
