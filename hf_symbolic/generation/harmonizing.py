"""Chords for a melody."""

from dataclasses import replace

import numpy as np
from transformers import PreTrainedModel

from ..chord import Chord
from ..errors import UserError
from ..melody import Ints, Melody
from ..notation.keys import find_key
from ..notation.parts import opens_with_pickup
from ..tokenizer import MelodyTokenizer
from .backing import chord_encoding
from .chord_search import ChordSearch
from .editing import check_edit
from .sample import one_seed

_DRAWS_PER_MELODY = 50


def harmonize(
    model: PreTrainedModel, tokenizer: MelodyTokenizer, tune: Melody, n: int = 1, seed: int | None = None
) -> list[Melody]:
    """`n` different lead sheets for a tune. Every note is kept, and any chords that it had are replaced.

    The first has the likeliest chords, whatever the seed. The others are drawn.
    """
    check_edit(model, tokenizer, tune, n)
    encoding = chord_encoding(tokenizer)
    rng = np.random.default_rng(one_seed(seed))
    key = find_key(tune)
    ids = tokenizer.encode_melody(_with_any_chord(replace(tune, key=key)))
    choices = list(encoding.vocabulary.spellings["chord"].values())
    triads = {triad for triad, _ in choices}
    positions = [position for position, token in enumerate(ids) if token in triads]
    lattice = ChordSearch(model, choices).run(ids, positions)

    def played(chosen: Ints) -> tuple[Chord, ...]:
        tokens = np.array(ids)
        tokens[np.add.outer(positions, [0, 1])] = chosen
        return tokenizer.decode_melody(tokens).chords

    found = [played(lattice.likeliest())]
    for _ in range(_DRAWS_PER_MELODY * (n - 1)):
        if len(found) < n and (chords := played(lattice.draw(rng))) not in found:
            found.append(chords)
    if len(found) < n:
        raise UserError(f"the model found {len(found)} ways to harmonise this tune, not {n}")
    return [replace(tune, chords=chords) for chords in found]


def _with_any_chord(tune: Melody) -> Melody:
    """One chord from the first full bar on, which the tokens then name at each place where a chord is chosen."""
    first_bar = int(np.searchsorted(tune.bar_lines, tune.onsets[0], "right")) - 1
    if opens_with_pickup(tune.trim()) and first_bar + 1 < tune.bars:
        first_bar += 1
    return replace(tune, chords=(Chord.parse("C", int(tune.bar_lines[first_bar])),))
