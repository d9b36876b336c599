"""How surprising whole melodies are to a model."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from ..errors import UserError
from ..formats.sets import Melodies, each_melody
from ..melody import Floats, Ints
from ..models.inference import context_limit, evaluating, is_causal
from ..models.loading import check_pairing
from ..tokenizer import MelodyTokenizer

_TOKENS_PER_BATCH = 2**14
_IGNORED = -100


def bits_per_note(model: PreTrainedModel, tokenizer: MelodyTokenizer, melodies: Melodies) -> float:
    """The negative log2 likelihood of whole melodies, their endings included, divided by their notes.

    It compares across encodings that share a resolution. Warns of any melody that it has to leave out.
    """
    check_pairing(model, tokenizer)
    if not is_causal(model):
        raise UserError("the model sees the tokens that it should predict, so it has no likelihood")
    failures: list[str] = []
    encoded = tokenizer.encode_melodies(each_melody(melodies, failures))
    failures += encoded.failures
    if not encoded.notes:
        raise UserError("there are no notes to score" + "".join(f" ({cause})" for cause in failures[:1]))
    if failures:
        warnings.warn(f"left out {len(failures)} melodies, such as {failures[0]}", stacklevel=2)
    return total_bits(model, encoded.sequences) / encoded.notes


def total_bits(model: PreTrainedModel, sequences: Sequence[Ints]) -> float:
    """Every token but each sequence's first is scored once."""
    return float(sequence_bits(model, sequences).sum())


def sequence_bits(model: PreTrainedModel, sequences: Sequence[Ints]) -> Floats:
    """The negative log2 likelihood of each sequence, given its first token."""
    limit = context_limit(model)
    pieces = [piece for owner, ids in enumerate(sequences) for piece in _pieces(owner, ids, limit)]
    pieces = [piece for piece in pieces if len(piece.ids) > 1]
    pieces.sort(key=lambda piece: -len(piece.ids))
    nats = np.zeros(len(sequences))
    with evaluating(model):
        while pieces:
            rows = max(_TOKENS_PER_BATCH // len(pieces[0].ids), 1)
            batch, pieces = pieces[:rows], pieces[rows:]
            np.add.at(nats, [piece.owner for piece in batch], _nats(model, batch))
    return nats / math.log(2)


class _Piece(NamedTuple):
    """A span of a sequence that fits the model's context. Its first `known` tokens only serve as context."""

    owner: int
    ids: Ints
    known: int


def _pieces(owner: int, ids: Ints, limit: int | None) -> Iterator[_Piece]:
    limit = limit or len(ids)
    yield _Piece(owner, ids[:limit], 1)
    known = max(limit // 2, 1)
    for start in range(limit, len(ids), max(limit - known, 1)):
        yield _Piece(owner, ids[start - known : start - known + limit], known)


def _nats(model: PreTrainedModel, batch: list[_Piece]) -> list[float]:
    rows = [torch.as_tensor(piece.ids) for piece in batch]
    labels = pad_sequence(rows, batch_first=True, padding_value=_IGNORED).to(model.device)  # (rows, time)
    logits = model(input_ids=labels.clamp(min=0), attention_mask=labels != _IGNORED, use_cache=False).logits
    for row, piece in enumerate(batch):
        labels[row, : piece.known] = _IGNORED
    losses = F.cross_entropy(logits[:, :-1].flatten(0, 1).float(), labels[:, 1:].flatten(), reduction="none")
    return list(losses.view(len(batch), -1).sum(1).tolist())
