"""How surprising each note of a melody is to a model."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from ..codec import MelodyCodec
from ..errors import EncodingError
from ..formats.inputs import Music, as_melody
from ..melody import Floats, Ints, Melody, off_grid_warning
from ..models.backend import Model, softmax
from .attribution import Attribution, Attributor, Mask, PitchChoice
from .likelihood import Prediction, check_has_likelihood, predictions

_BITS_PER_NAT = 1 / math.log(2)


class Surprisal(TypedDict):
    """A value for each note. `pitch_bits` and `plan_bits` are separate parts of `bits`."""

    bits: Floats
    pitch_bits: Floats
    entropy: Floats
    plan_bits: Floats
    copied: Mask


class AttributedTune(NamedTuple):
    """A melody on the tokenizer's grid, with its ids and the note that each belongs to."""

    melody: Melody
    ids: Ints
    attribution: Attribution


def surprisal(model: Model, tokenizer: MelodyCodec, tune: Music) -> Surprisal:
    """Arrays with a value for each note of one tune: a melody, a corpus row, ABC text or a file.

    - "bits": the note's share of the tune's negative log2 likelihood. Their mean is `bits_per_note`.
    - "pitch_bits": the part that is the choice of its pitch, given that a note starts there.
    - "entropy": the model's uncertainty about that choice, in bits.
    - "plan_bits": the part that is the plan, in an encoding that has one.
    - "copied": whether a repeat plays the note. Such notes share the bits of the sign, and choose no pitch.

    The notes are those of the tune as rounded to the tokenizer's grid. To model a listener, use the checkpoint
    "listener": with a model whose tokens tell what is still to come, there is a warning.
    """
    check_has_likelihood(model, tokenizer)
    melody, resolution = as_melody(tune), tokenizer.settings.resolution
    rounded, moved, dropped = melody.quantize(resolution)
    attributed = attribute(Attributor(tokenizer.grammar), rounded)
    if message := look_ahead_warning(tokenizer):
        warnings.warn(message, stacklevel=2)
    if dropped:
        warnings.warn(
            f"a grid of {resolution} steps a quarter drops {dropped:,} of the {len(melody):,} notes: "
            f"the values are for those of tune.quantize({resolution}).melody",
            stacklevel=2,
        )
    elif message := off_grid_warning(resolution, len(melody), moved, dropped):
        warnings.warn(message, stacklevel=2)
    return surprisals(model, [attributed])[0]


def look_ahead_warning(tokenizer: MelodyCodec) -> str | None:
    """What to tell a user whose model knows more than the earlier notes when it predicts one."""
    if tokenizer.has_plan:
        known = "the key, the length, the repeats and the note that each part ends on"
    elif tokenizer.encoding == "abc":
        known = "which sections will be repeated"
    else:
        return None
    return (
        f"this model sees ahead: its {tokenizer.encoding} tokens tell it {known} in advance, "
        "so its surprisal is not a listener's. The model named listener knows only the earlier notes"
    )


def attribute(attributor: Attributor, rounded: Melody) -> AttributedTune:
    """Raises `EncodingError` for a melody that cannot be scored."""
    if not len(rounded):
        raise EncodingError("there are no notes to score")
    ids = attributor.grammar.encoding.encode(rounded.without_chords())
    return AttributedTune(rounded, ids, attributor.attribute(ids, len(rounded)))


def surprisals(model: Model, tunes: Sequence[AttributedTune]) -> list[Surprisal]:
    """The tunes go through the model in batches."""
    token_bits = [np.zeros(len(tune.ids)) for tune in tunes]
    pitch_bits = [np.zeros(len(tune.melody)) for tune in tunes]
    entropies = [np.zeros(len(tune.melody)) for tune in tunes]
    choices_at = [{choice.position: choice for choice in tune.attribution.pitch_choices} for tune in tunes]
    for prediction in predictions(model, [tune.ids for tune in tunes]):
        owner, start, stop = prediction.owner, prediction.start, prediction.start + len(prediction.ids)
        token_bits[owner][start:stop] = prediction.nats() * _BITS_PER_NAT
        if choices := [choices_at[owner][index] for index in range(start, stop) if index in choices_at[owner]]:
            bits, entropy = _among_candidates(prediction, choices)
            notes = [choice.note for choice in choices]
            np.add.at(pitch_bits[owner], notes, bits)
            np.add.at(entropies[owner], notes, entropy)

    results = []
    for tune, of_tokens, of_pitch, entropy in zip(tunes, token_bits, pitch_bits, entropies, strict=True):
        bits = tune.attribution.per_note(of_tokens)
        results.append(
            Surprisal(
                bits=bits,
                pitch_bits=np.minimum(of_pitch, bits),  # rounding must not put the part above the whole
                entropy=entropy,
                plan_bits=tune.attribution.per_note(np.where(tune.attribution.is_plan, of_tokens, 0)),
                copied=tune.attribution.is_copied,
            )
        )
    return results


def _among_candidates(prediction: Prediction, choices: list[PitchChoice]) -> tuple[Floats, Floats]:
    """The bits and the entropy of each choice, given that the token is one of its candidates."""
    rows = [choice.position - prediction.start for choice in choices]
    candidates = np.stack([choice.candidates for choice in choices])
    chances = softmax(np.where(candidates, prediction.logits[rows].astype(float), -math.inf))
    bits = -np.log2(chances.clip(min=np.finfo(float).tiny))
    return bits[np.arange(len(rows)), prediction.ids[rows]], (chances * bits).sum(1)
