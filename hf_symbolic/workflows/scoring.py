"""A trained model's scores on held-out melodies, beside an n-gram's."""

import math
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
from transformers import PreTrainedModel

from ..generation.likelihood import total_bits
from ..generation.sampler import draw
from ..measures.comparison import compare
from ..melody import Melody
from ..tokenizer import MelodyTokenizer
from ..training.recipe import Recipe
from .baseline import MAX_NGRAM_NOTES, first_melodies, ngram_scores

_COMPARED_BARS = 8


class Scored(NamedTuple):
    results: dict[str, Any]
    samples: list[Melody]
    reference: list[Melody]


def score(
    model: PreTrainedModel, tokenizer: MelodyTokenizer, corpus: Any, recipe: Recipe, seed: int, corpus_fingerprint: str
) -> Scored:
    encoding = tokenizer.grammar.encoding
    held_out = encoding.encode_all(first_melodies(corpus[recipe.score_on]), [])
    validation = encoding.encode_all(first_melodies(corpus["validation"]), [])
    bits = total_bits(model, held_out.sequences)
    validation_bits = bits if recipe.score_on == "validation" else total_bits(model, validation.sequences)
    scored_on = corpus_fingerprint, recipe.score_on
    ngrams = ngram_scores(scored_on, encoding, corpus["train"], validation.melodies, held_out.melodies)
    ngram = min(ngrams.values(), key=lambda scores: scores["validation_bits_per_note"])

    prompts = _prompts(held_out.melodies, recipe.samples) if recipe.prompt_bars else None
    # Continuations are set against the real tunes that their prompts came from.
    real = prompts[: len(held_out.melodies)] if prompts else held_out.melodies
    reference = [melody.trim().cut(0, recipe.bars) for melody in real]
    drawn = draw(model, tokenizer, 1 if prompts else recipe.samples, prompts, seed, **recipe.sampling)
    samples = [melody.titled(f"Sample {number}") for number, melody in enumerate(drawn.melodies)]
    bars = min(recipe.bars or _COMPARED_BARS, _COMPARED_BARS)
    training = corpus["train"]
    if not hasattr(training, "__len__"):
        training = first_melodies(training, MAX_NGRAM_NOTES)
    results = {
        "scored_on": recipe.score_on,
        "scored_melodies": len(held_out.melodies),
        "bits_per_note": bits / held_out.notes,
        "ngram_bits_per_note": ngram["bits_per_note"],
        "ngrams": ngrams,
        "validation_nats_per_token": validation_bits * math.log(2) / validation.tokens,
        "tokens_per_bar": held_out.tokens / sum(melody.bars for melody in held_out.melodies),
        "invalid_share": drawn.invalid_share,
        "unfinished_samples": drawn.unfinished,
        "measures": compare(samples, reference, bars, training, seed=seed),
    }
    return Scored(results, samples, reference)


def _prompts(melodies: list[Melody], count: int) -> list[Melody]:
    """The same ones for every run on a corpus, so that runs can be paired."""
    return [melodies[index] for index in islice(cycle(np.random.default_rng(0).permutation(len(melodies))), count)]
