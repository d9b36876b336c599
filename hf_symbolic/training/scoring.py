"""A trained model's scores on held-out melodies, beside an n-gram's."""

import json
import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from transformers import PreTrainedModel

from ..data.cache import cache_key, cached, encoding_digest
from ..data.rows import iterate_melodies
from ..encodings import Encoding, get_grammar
from ..generation import draw
from ..likelihood import total_bits
from ..measures.comparison import compare
from ..measures.ngram import ngram_bits
from ..melody import Melody
from ..recipe import Recipe
from ..tokenizer import MelodyTokenizer

# Scoring a corpus of any size stays within memory: only so many notes of each split are used.
MAX_HELD_OUT_NOTES = 600_000
MAX_NGRAM_NOTES = 4_000_000
_COMPARED_BARS = 8


class Scored(NamedTuple):
    results: dict[str, Any]
    samples: list[Melody]
    reference: list[Melody]


def first_melodies(split: Any, max_notes: int = MAX_HELD_OUT_NOTES) -> list[Melody]:
    """The whole split, or if that is too long a seeded sample of it (of a stream, its start)."""
    if hasattr(split, "__len__") and len(split) and _notes_in(split) > max_notes:
        split = split.shuffle(seed=0, keep_in_memory=True)
    melodies = []
    for melody in iterate_melodies(split):
        melodies.append(melody)
        if (max_notes := max_notes - len(melody)) < 0:
            break
    return melodies


def _notes_in(split: Any) -> int:
    return sum(int(chunk.value_lengths().to_numpy().sum()) for chunk in split.data["pitches"].chunks)


def score(
    model: PreTrainedModel, tokenizer: MelodyTokenizer, corpus: Any, recipe: Recipe, seed: int, corpus_fingerprint: str
) -> Scored:
    encoding = tokenizer.grammar.encoding
    held_out = encoding.encode_all(first_melodies(corpus[recipe.score_on]), [])
    validation = encoding.encode_all(first_melodies(corpus["validation"]), [])
    bits = total_bits(model, held_out.sequences)
    validation_bits = bits if recipe.score_on == "validation" else total_bits(model, validation.sequences)
    key = cache_key(corpus_fingerprint, recipe.score_on, encoding_digest(encoding))
    ngrams = _ngrams(key, encoding, corpus["train"], validation.melodies, held_out.melodies)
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


def _ngrams(
    key: str, encoding: Encoding[Any], train: Any, validation: list[Melody], held_out: list[Melody]
) -> dict[str, Any]:
    """An n-gram on the model's own tokens, and one on bare pitches and durations, since long encodings starve it."""
    plain = get_grammar("remi", replace(encoding.settings, pitch="number", positions=0)).encoding

    def fit(encoding: Encoding[Any], *splits: Iterable[Melody]) -> dict[str, Any]:
        train, validation, held_out = (encoding.encode_all(split, []) for split in splits)
        best = ngram_bits(train.sequences, validation.sequences, held_out.sequences, len(encoding.vocabulary))
        scores = {
            "bits_per_note": best.bits / held_out.notes,
            "validation_bits_per_note": best.validation_bits / validation.notes,
        }
        return scores | {"order": best.order, "training_melodies": len(train.melodies)}

    def build(folder: Path) -> None:
        tokens_per_note = encoding.encode_all(validation, []).tokens / sum(map(len, validation))
        splits = first_melodies(train, MAX_NGRAM_NOTES), validation, held_out
        own = first_melodies(train, int(2 * MAX_NGRAM_NOTES / max(tokens_per_note, 2))), validation, held_out
        (folder / "scores.json").write_text(
            json.dumps({"own_tokens": fit(encoding, *own), "plain_notes": fit(plain, *splits)})
        )

    return dict(json.loads((cached("ngrams", key, build) / "scores.json").read_bytes()))
