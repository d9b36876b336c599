"""The n-grams that a trained model is set against, and the share of each split that scoring uses."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..codec import Encoded
from ..data.cache import cached, tokens_key
from ..data.rows import content_digest
from ..formats.rows import iterate_melodies
from ..measures.ngram import ngram_bits
from ..melody import Melody
from ..tokenizer import MelodyTokenizer

# Scoring a corpus of any size stays within memory: only so many notes of each split are used.
MAX_HELD_OUT_NOTES = 600_000
MAX_NGRAM_NOTES = 4_000_000
_PLAIN_TOKENS_PER_NOTE = 2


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
    scored_on: tuple[str, str], tokenizer: MelodyTokenizer, train: Any, validation: Encoded, held_out: Encoded
) -> dict[str, dict[str, float]]:
    """An n-gram on the model's own tokens, and one on bare pitches and durations, of which it can see more notes.

    `scored_on` is the corpus's fingerprint and the name of the held-out split, under which the scores are cached.
    """

    def build(folder: Path) -> None:
        settings = tokenizer.settings
        plain = MelodyTokenizer("remi", resolution=settings.resolution, positions=0, meter=settings.meter)
        # A long encoding gets fewer notes, so that it has no more tokens than the plain one.
        tokens_per_note = max(validation.tokens / validation.notes, _PLAIN_TOKENS_PER_NOTE)
        own_notes = int(MAX_NGRAM_NOTES * _PLAIN_TOKENS_PER_NOTE / tokens_per_note)
        scores = {
            "own_tokens": _fit(tokenizer, first_melodies(train, own_notes), validation.melodies, held_out.melodies),
            "plain_notes": _fit(plain, first_melodies(train, MAX_NGRAM_NOTES), validation.melodies, held_out.melodies),
        }
        (folder / "scores.json").write_text(json.dumps(scores))

    # A stream is known by its start alone, so its scores are not kept.
    key = None
    if hasattr(train, "__len__"):
        keys = [(each.key, each.kind, each.style, each.title) for each in (*validation.melodies, *held_out.melodies)]
        key = tokens_key(tokenizer, scored_on, content_digest(train), keys)
    return dict(json.loads((cached("ngrams", key, build) / "scores.json").read_bytes()))


def _fit(tokenizer: MelodyTokenizer, *splits: Iterable[Melody]) -> dict[str, float]:
    train, validation, held_out = (tokenizer.encode_melodies(split, chords=False) for split in splits)
    best = ngram_bits(train.sequences, validation.sequences, held_out.sequences, len(tokenizer))
    return {
        "bits_per_note": best.bits / held_out.notes,
        "validation_bits_per_note": best.validation_bits / validation.notes,
        "order": best.order,
        "training_melodies": len(train.melodies),
    }
