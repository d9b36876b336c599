"""How surprising whole melodies are to a model."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..codec import MelodyCodec
from ..errors import UserError
from ..formats.inputs import Music, each_melody
from ..melody import Floats, Ints
from ..models.backend import BEFORE_STEP, Logits, Model, context_limit
from ..models.opening import ExportedModel, running
from ..models.pairing import check_pairing

_TOKENS_PER_BATCH = 2**14


def bits_per_note(model: Model, tokenizer: MelodyCodec, melodies: Music) -> float:
    """The negative log2 likelihood of whole melodies, their endings included, divided by their notes.

    It compares across encodings that share a resolution. Warns of any melody that it has to leave out.
    """
    check_has_likelihood(model, tokenizer)
    failures: list[str] = []
    encoded = tokenizer.encode_melodies(each_melody(melodies, failures), chords=False)
    failures += encoded.failures
    if not encoded.notes:
        raise UserError("there are no notes to score" + "".join(f" ({cause})" for cause in failures[:1]))
    if failures:
        warnings.warn(f"left out {len(failures)} melodies, such as {failures[0]}", stacklevel=2)
    return total_bits(model, encoded.sequences) / encoded.notes


def check_has_likelihood(model: Model, tokenizer: MelodyCodec) -> None:
    check_pairing(model, tokenizer)
    if isinstance(model, ExportedModel):  # a step cannot see what comes after it
        return
    from ..models.inference import is_causal

    if not is_causal(model):
        raise UserError("the model sees the tokens that it should predict, so it has no likelihood")


def total_bits(model: Model, sequences: Sequence[Ints]) -> float:
    """Every token but each sequence's first is scored once."""
    return float(sequence_bits(model, sequences).sum())


def sequence_bits(model: Model, sequences: Sequence[Ints]) -> Floats:
    """The negative log2 likelihood of each sequence, given its first token."""
    nats = np.zeros(len(sequences))
    for prediction in predictions(model, sequences):
        nats[prediction.owner] += float(prediction.nats().sum())
    return nats / math.log(2)


class Prediction(NamedTuple):
    """What a model expected of a run of tokens, which starts at index `start` of the sequence numbered `owner`."""

    owner: int
    start: int
    ids: Ints  # (time,)
    logits: Logits  # (time, vocabulary)

    def nats(self) -> Floats:
        scores = self.logits - self.logits.max(1, keepdims=True)
        return np.asarray(np.log(np.exp(scores).sum(1)) - scores[np.arange(len(self.ids)), self.ids], dtype=float)


def predictions(model: Model, sequences: Sequence[Ints]) -> Iterator[Prediction]:
    """Every token but each sequence's first is predicted once, in no fixed order."""
    limit = context_limit(model)
    pieces = [piece for owner, ids in enumerate(sequences) for piece in _pieces(owner, ids, limit)]
    pieces = [piece for piece in pieces if len(piece.ids) > 1]
    pieces.sort(key=lambda piece: -len(piece.ids))
    while pieces:
        rows = max(_TOKENS_PER_BATCH // len(pieces[0].ids), 1)
        batch, pieces = pieces[:rows], pieces[rows:]
        yield from _predict(model, batch)


class _Piece(NamedTuple):
    """A span of a sequence that fits the model's context. Its first `known` tokens only serve as context."""

    owner: int
    start: int
    ids: Ints
    known: int


def _pieces(owner: int, ids: Ints, limit: int | None) -> Iterator[_Piece]:
    limit = limit or len(ids)
    yield _Piece(owner, 0, ids[:limit], 1)
    known = max(limit // 2, 1)
    for first_new in range(limit, len(ids), max(limit - known, 1)):
        start = first_new - known
        yield _Piece(owner, start, ids[start : start + limit], known)


def _predict(model: Model, batch: list[_Piece]) -> Iterator[Prediction]:
    BEFORE_STEP.get()()
    with running(model) as backend:
        of_pieces = backend.logits_of([piece.ids for piece in batch])
    for piece, logits in zip(batch, of_pieces, strict=True):
        yield Prediction(piece.owner, piece.start + piece.known, piece.ids[piece.known :], logits[piece.known - 1 : -1])
