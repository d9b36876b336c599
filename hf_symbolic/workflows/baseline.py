"""The n-grams that a trained model is set against, and the share of each split that scoring uses."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.cache import cached, encoding_key
from ..data.rows import content_digest, iterate_melodies
from ..encodings import Encoding, get_grammar
from ..measures.ngram import ngram_bits
from ..melody import Melody

# Scoring a corpus of any size stays within memory: only so many notes of each split are used.
MAX_HELD_OUT_NOTES = 600_000
MAX_NGRAM_NOTES = 4_000_000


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


def ngram_scores(
    scored_on: tuple[str, str], encoding: Encoding[Any], train: Any, validation: list[Melody], held_out: list[Melody]
) -> dict[str, Any]:
    """An n-gram on the model's own tokens, and one on bare pitches and durations, since long encodings starve it.

    `scored_on` is the corpus's fingerprint and the name of the held-out split, under which the scores are cached.
    """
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

    # A stream is known by its start alone, so its scores are not kept.
    key = None
    if hasattr(train, "__len__"):
        keys = [str(melody.key) for melody in (*validation, *held_out)]
        key = encoding_key(encoding, scored_on, content_digest(train), keys)
    return dict(json.loads((cached("ngrams", key, build) / "scores.json").read_bytes()))
