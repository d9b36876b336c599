"""How surprising whole melodies are to a model."""

import math
import warnings
from collections.abc import Iterator, Sequence

import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from ..errors import UserError
from ..measures.comparison import Melodies, each_melody
from ..melody import Ints
from ..models.inference import context_limit, evaluating, is_causal
from ..models.loading import check_pairing
from ..tokenizer import MelodyTokenizer

_TOKENS_PER_BATCH = 2**14


def bits_per_note(model: PreTrainedModel, tokenizer: MelodyTokenizer, melodies: Melodies) -> float:
    """The negative log2 likelihood of whole melodies, their endings included, divided by their notes.

    It compares across encodings that share a resolution. Warns of any melody that it has to leave out.
    """
    check_pairing(model, tokenizer)
    if not is_causal(model):
        raise UserError("the model sees the tokens that it should predict, so it has no likelihood")
    failures: list[str] = []
    encoded = tokenizer.grammar.encoding.encode_all(each_melody(melodies, failures), failures)
    if not encoded.notes:
        raise UserError("there are no notes to score" + "".join(f" ({cause})" for cause in failures[:1]))
    if failures:
        warnings.warn(f"left out {len(failures)} melodies, such as {failures[0]}", stacklevel=2)
    return total_bits(model, encoded.sequences) / encoded.notes


def total_bits(model: PreTrainedModel, sequences: Sequence[Ints]) -> float:
    """Every token but each sequence's first is scored once."""
    pieces = sorted(
        (piece for ids in sequences for piece in _pieces(ids, context_limit(model))), key=lambda p: -len(p[0])
    )
    with evaluating(model):
        nats = torch.zeros((), device=model.device)
        while pieces:
            rows = max(_TOKENS_PER_BATCH // len(pieces[0][0]), 1)
            batch, pieces = pieces[:rows], pieces[rows:]
            ids = pad_sequence([torch.as_tensor(ids) for ids, _ in batch], batch_first=True, padding_value=-100)
            ids = ids.to(model.device)
            logits = model(input_ids=ids.clamp(min=0), attention_mask=ids >= 0, use_cache=False).logits
            for row, (_, known) in enumerate(batch):
                ids[row, :known] = -100
            nats += F.cross_entropy(logits[:, :-1].flatten(0, 1).float(), ids[:, 1:].flatten(), reduction="sum")
        return float(nats) / math.log(2)


def _pieces(ids: Ints, limit: int | None) -> Iterator[tuple[Ints, int]]:
    """Spans that fit the context, each with the number of its tokens that only serve as context."""
    limit = limit or len(ids)
    yield ids[:limit], 1
    known = max(limit // 2, 1)
    for start in range(limit, len(ids), max(limit - known, 1)):
        yield ids[start - known : start - known + limit], known
