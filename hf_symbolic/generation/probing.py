"""Finding a model's register, keys and meters when its config does not record them."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ..codec import MelodyCodec
from ..models.backend import Model
from .decoding.row import Row, Task
from .decoding.sampler import Sampler, with_saved_defaults
from .request.repertoire import UNKNOWN, Repertoire
from .request.settings import Sampling

_MELODIES, _TOKENS = 16, 256
_FEWEST_NOTES = 100  # that say anything of a register
_probed: WeakKeyDictionary[Model, Repertoire] = WeakKeyDictionary()


def learnt_by(model: Model, tokenizer: MelodyCodec) -> Repertoire:
    """The model's repertoire. If that has no profile, one is made from a few free samples, once for each model."""
    recorded = Repertoire.of_model(model) or UNKNOWN
    if tokenizer.settings.meter:
        recorded = replace(recorded, meters=[])  # it has no tokens for another meter to borrow from
    if recorded.profiles:
        return recorded
    if model not in _probed:
        task = Task(tokenizer.encode_opening())
        rows = [Row(tokenizer.grammar, task, np.random.default_rng(seed)) for seed in range(_MELODIES)]
        Sampler(model, with_saved_defaults(Sampling(max_tokens=_TOKENS), model, bars=None)).run(rows)
        melodies = [replace(row.melody(), style=None) for row in rows]
        _probed[model] = UNKNOWN.with_melodies(melodies if sum(map(len, melodies)) >= _FEWEST_NOTES else ())
    # Most of the samples are notes alone, so they cannot say whether the model knows chords.
    profiles = [replace(profile, with_chords=profile.melodies) for profile in _probed[model].profiles]
    return replace(recorded, profiles=profiles, lengths=_probed[model].lengths)
