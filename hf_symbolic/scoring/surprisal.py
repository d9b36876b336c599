"""How surprising each note of a melody is to a model."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch
from transformers import PreTrainedModel

from ..errors import EncodingError, UserError
from ..formats.sets import Melodies, each_melody
from ..melody import Floats, Ints, Melody, off_grid_warning
from ..tokenizer import MelodyTokenizer
from .attribution import Accountant, Charges, Choice, Mask
from .likelihood import Prediction, check_has_likelihood, predictions

_BITS_PER_NAT = 1 / math.log(2)


class Surprisal(TypedDict):
    """A value for each note. `pitch_bits` and `plan_bits` are separate parts of `bits`."""

    bits: Floats
    pitch_bits: Floats
    entropy: Floats
    plan_bits: Floats
    copied: Mask


class Charged(NamedTuple):
    """A melody on the tokenizer's grid, with its ids and the notes that pay for them."""

    melody: Melody
    ids: Ints
    charges: Charges


def surprisal(model: PreTrainedModel, tokenizer: MelodyTokenizer, tune: Melodies | Mapping[str, Any]) -> Surprisal:
    """Arrays with a value for each note of one tune: a melody, a corpus row or a file.

    - "bits": the note's share of the tune's negative log2 likelihood. Their mean is `bits_per_note`.
    - "pitch_bits": the part that is the choice of its pitch, given that a note starts there.
    - "entropy": the model's uncertainty about that choice, in bits.
    - "plan_bits": the part that is the plan, in an encoding that has one.
    - "copied": whether a repeat plays the note. Such notes share the bits of the sign, and choose no pitch.

    The notes are those of the tune as rounded to the tokenizer's grid.
    """
    check_has_likelihood(model, tokenizer)
    melody, resolution = _only_melody(tune), tokenizer.settings.resolution
    rounded, moved, dropped = melody.quantize(resolution)
    charged = charge(Accountant(tokenizer.grammar), rounded)
    if dropped:
        warnings.warn(
            f"a grid of {resolution} steps a quarter drops {dropped:,} of the {len(melody):,} notes: "
            f"the values are for those of tune.quantize({resolution}).melody",
            stacklevel=2,
        )
    elif message := off_grid_warning(resolution, len(melody), moved, dropped):
        warnings.warn(message, stacklevel=2)
    return surprisals(model, [charged])[0]


def charge(accountant: Accountant, rounded: Melody) -> Charged:
    """Raises `EncodingError` for a melody that cannot be scored."""
    if not len(rounded):
        raise EncodingError("there are no notes to score")
    ids = accountant.grammar.encoding.encode(rounded.without_chords())
    return Charged(rounded, ids, accountant.charges(ids, len(rounded)))


def surprisals(model: PreTrainedModel, tunes: Sequence[Charged]) -> list[Surprisal]:
    """The tunes go through the model in batches."""
    token_bits = [np.zeros(len(tune.ids)) for tune in tunes]
    pitch_bits = [np.zeros(len(tune.melody)) for tune in tunes]
    entropies = [np.zeros(len(tune.melody)) for tune in tunes]
    choices_at = [{choice.position: choice for choice in tune.charges.choices} for tune in tunes]
    for prediction in predictions(model, [tune.ids for tune in tunes]):
        owner, start, stop = prediction.owner, prediction.start, prediction.start + len(prediction.ids)
        token_bits[owner][start:stop] = prediction.nats().cpu().double().numpy() * _BITS_PER_NAT
        if choices := [choices_at[owner][index] for index in range(start, stop) if index in choices_at[owner]]:
            bits, entropy = _among_candidates(prediction, choices)
            notes = [choice.note for choice in choices]
            np.add.at(pitch_bits[owner], notes, bits)
            np.add.at(entropies[owner], notes, entropy)

    results = []
    for (_, _, charges), of_tokens, of_pitch, entropy in zip(tunes, token_bits, pitch_bits, entropies, strict=True):
        bits = charges.shared_out(of_tokens)
        results.append(
            Surprisal(
                bits=bits,
                pitch_bits=np.minimum(of_pitch, bits),  # rounding must not put the part above the whole
                entropy=entropy,
                plan_bits=charges.shared_out(np.where(charges.is_plan, of_tokens, 0)),
                copied=charges.is_copied,
            )
        )
    return results


def _among_candidates(prediction: Prediction, choices: list[Choice]) -> tuple[Floats, Floats]:
    """The bits and the entropy of each choice, given that the token is one of its candidates."""
    rows = [choice.position - prediction.start for choice in choices]
    candidates = torch.from_numpy(np.stack([choice.candidates for choice in choices]))
    logits = prediction.logits[rows].cpu().double().masked_fill(~candidates, -math.inf)
    pitches = torch.distributions.Categorical(logits=logits, validate_args=False)
    nats = torch.stack([-pitches.log_prob(prediction.ids[rows].cpu()), pitches.entropy()])
    bits, entropy = nats.numpy() * _BITS_PER_NAT
    return bits, entropy


def _only_melody(tune: Melodies | Mapping[str, Any]) -> Melody:
    failures: list[str] = []
    melodies = list(each_melody(tune, failures))
    if failures and not melodies:
        raise UserError(failures[0])
    if (count := len(melodies) + len(failures)) != 1:
        raise UserError(f"surprisal takes one tune, not {count:,}: call it for each")
    return melodies[0]
