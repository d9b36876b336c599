"""A vector for each melody, for finding similar ones."""

import zlib
from dataclasses import replace

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from ..analysis.bars import Bars
from ..analysis.beats import beat_lines
from ..errors import EncodingError
from ..formats.inputs import Music, as_melodies
from ..melody import Floats, Ints, Melody
from ..tokenizer import MelodyTokenizer
from .backend import context_limit
from .inference import evaluating
from .pairing import check_pairing

_ROWS_PER_BATCH = 32
_LAYER = 1  # later layers hold less of the notes, and more of what will follow them
_CENTRAL_PITCH = 69
_PHRASE_BARS, _MOST_PARTS_OF_A_BAR = 4, 3
_OFFBEAT_WEIGHT, _FADING_BARS, _MEAN_WEIGHT = 0.3, 16, 0.5
_MOTIF_COLUMNS, _MOTIF_INTERVALS = 2048, 4
_MOTIF_WEIGHT = 2  # against the model's states
_ROUNDING = 1e-6


def embed(model: PreTrainedModel, tokenizer: MelodyTokenizer, melodies: Music) -> Floats:
    """A unit vector for each melody, (melodies, width). The greater their dot product, the more alike two are.

    One part is the model's states: which notes stand where in a four-bar phrase, and their mean, which tells the style.
    The other marks the tune's motifs, which its versions share even under other bar lines or another key.
    It does not depend on the key, the octave, the chords, the labels or the other melodies.
    """
    check_pairing(model, tokenizer)
    given = [_standardized(melody).titled(f"melody {number}") for number, melody in enumerate(as_melodies(melodies), 1)]
    encoded = tokenizer.encode_melodies(given, chords=False)
    if encoded.failures:  # leaving it out would shift the rows after it
        raise EncodingError(f"cannot embed {encoded.failures[0]}")
    sequences = [ids[: context_limit(model)] for ids in encoded.sequences]
    vectors = {}
    by_length = sorted(range(len(sequences)), key=lambda row: len(sequences[row]))
    for start in range(0, len(by_length), _ROWS_PER_BATCH):
        rows = by_length[start : start + _ROWS_PER_BATCH]
        ids = pad_sequence([torch.as_tensor(sequences[row]) for row in rows], True, -1).to(model.device)
        with evaluating(model):
            body = model.base_model(
                ids.clamp(min=0), attention_mask=ids >= 0, use_cache=False, output_hidden_states=True
            )
        for row, states in zip(rows, body.hidden_states[_LAYER].cpu().double().numpy(), strict=True):
            tokens, times = _notes(tokenizer, sequences[row])
            phrase = _by_place_in_phrase(states[tokens], times, encoded.melodies[row]) if len(tokens) else 0
            style = _MEAN_WEIGHT * _unit(states[: len(sequences[row])].mean(axis=0))
            vectors[row] = _unit(np.concatenate([_unit(phrase + style), _MOTIF_WEIGHT * _motifs(given[row])]))
    return np.stack([vectors[row] for row in range(len(sequences))])


def _standardized(melody: Melody) -> Melody:
    """The notes alone, on the white keys and in the middle of the treble staff."""
    plain = replace(melody.without_page().without_chords(), kind=None, style=None)
    return plain.trim().transpose(_CENTRAL_PITCH - int(plain.pitches.mean())).to_white_keys() if len(plain) else plain


def _notes(tokenizer: MelodyTokenizer, ids: Ints) -> tuple[list[int], Floats]:
    """The index of each token that starts a note, and the note's time in bars."""
    grammar = tokenizer.grammar
    cursor, player, tokens, times = grammar.start, grammar.player(), [], []
    for index, token in enumerate(ids[1:].tolist(), 1):
        cursor, events = grammar.step(cursor, token) or (cursor, ())
        if any(action == "note" for action, _ in events):
            tokens.append(index)
            times.append(player.bars)
        player.play(events)
    return tokens, np.array(times)


def _by_place_in_phrase(states: Floats, times: Floats, melody: Melody) -> Floats:
    """A weighted sum of the notes' states, each shuffled by its place so that different places do not match."""
    times = times - Bars(melody).has_pickup
    parts = 3 if (len(beat_lines(melody.meter.signature)) - 1) % 3 == 0 else 2
    places, offsets = np.divmod(times * parts + _ROUNDING, 1)
    places = places.astype(int) % (_PHRASE_BARS * parts)
    weights = np.where(offsets < 2 * _ROUNDING, 1, _OFFBEAT_WEIGHT) * np.exp(-times / _FADING_BARS)
    # Unlike NumPy's newer generators, this one gives the same numbers in every version.
    draws = np.random.RandomState(0).normal(size=(_PHRASE_BARS * _MOST_PARTS_OF_A_BAR, states.shape[1]))
    shuffled = np.take_along_axis(_unit(states - states.mean(axis=0)), np.abs(draws).argsort()[places], axis=1)
    return _unit(weights @ (shuffled * np.sign(draws)[places]))


def _motifs(melody: Melody) -> Floats:
    """The runs of intervals that occur from note to note and from beat to beat, each hashed to a column and a sign."""
    sounding = np.searchsorted(melody.onsets, Bars(melody).beats, side="right") - 1
    marks = np.zeros(_MOTIF_COLUMNS)
    for level, pitches in enumerate((melody.pitches, melody.pitches[sounding[sounding >= 0]])):
        intervals = np.diff(pitches).astype(np.int8).tobytes()
        for run in {intervals[end - _MOTIF_INTERVALS : end] for end in range(_MOTIF_INTERVALS, len(intervals) + 1)}:
            column, is_negative = divmod(zlib.crc32(run, level), 2)
            marks[column % _MOTIF_COLUMNS] += -1 if is_negative else 1
    return _unit(marks)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), _ROUNDING))
