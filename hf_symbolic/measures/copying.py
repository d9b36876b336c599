"""How much of a melody can be found in a training set."""

from collections.abc import Iterable, Sequence
from itertools import compress, islice

import numpy as np

from ..melody import Ints, Melody

MAX_MATCH = 1000
_MELODIES_PER_CHUNK = 4096
_MAX_SEARCHES = 50
# Symbols 0 to 254 are the intervals. Each side has an end mark of its own, so that no match runs on.
_UNISON = 127
_QUERY_END, _TRAINING_END = 255, 256
_SYMBOLS = 257
_DENSE_LIMIT = 2**24


def _intervals(melodies: Sequence[Melody], end_mark: int) -> Ints:
    """A symbol for each note: the step to the next note, or the end mark."""
    lengths = np.array([len(melody) for melody in melodies])
    symbols = np.diff(np.concatenate([melody.pitches for melody in melodies]), append=0) + _UNISON
    symbols[np.cumsum(lengths)[lengths > 0] - 1] = end_mark
    return symbols


def longest_matches(melodies: Sequence[Melody], training: Iterable[Melody], max_match: int = MAX_MATCH) -> Ints:
    """For each melody, the most successive notes whose intervals occur in one training melody, in any key.

    Matches are grown a note at a time from every position, so time is linear in the training set.

    >>> known = Melody.from_dict({"notes": [[0, 1, 60], [1, 1, 62], [2, 1, 64], [3, 1, 65]]})
    >>> new = Melody.from_dict({"notes": [[0, 1, 67], [1, 1, 69], [2, 1, 71], [3, 1, 67]]})
    >>> longest_matches([new], training=[known]).tolist()
    [3]
    """
    query = _intervals(melodies, _QUERY_END)
    owner = np.repeat(np.arange(len(melodies)), [len(melody) for melody in melodies])
    longest = np.array([min(len(melody), 1) for melody in melodies])
    training = iter(training)
    while chunk := list(islice(training, _MELODIES_PER_CHUNK)):
        text = _intervals(chunk, _TRAINING_END)
        # The positions that still match, and a number for the run that each has matched so far.
        ours, theirs = np.arange(len(query)), np.arange(len(text))
        our_runs, their_runs = np.zeros_like(ours), np.zeros_like(theirs)
        for notes in range(2, max_match + 1):
            if not len(ours) or not len(theirs):
                break
            runs, our_runs = np.unique(our_runs * _SYMBOLS + query[ours], return_inverse=True)
            their_runs = _find(runs, their_runs * _SYMBOLS + text[theirs])
            theirs, their_runs = theirs[their_runs >= 0] + 1, their_runs[their_runs >= 0]
            matched = np.bincount(their_runs, minlength=len(runs))[our_runs] > 0
            ours, our_runs = ours[matched] + 1, our_runs[matched]
            longest[owner[ours]] = np.maximum(longest[owner[ours]], notes)
    return longest


def longest_matches_among(melodies: Sequence[Melody], tunes: Ints) -> Ints:
    """`longest_matches` of each melody in the other tunes of its own set. `tunes` numbers them, as `group_tunes` does.

    Many tunes are taken a few at a time, and those few are not searched for each other.
    """
    longest = np.zeros(len(melodies), dtype=np.int64)
    for search in np.unique(tunes % _MAX_SEARCHES):
        chosen = tunes % _MAX_SEARCHES == search
        longest[chosen] = longest_matches(list(compress(melodies, chosen)), compress(melodies, ~chosen))
    return longest


def _find(known: Ints, wanted: Ints) -> Ints:
    """The index of each wanted number among the sorted known ones, or -1."""
    if known[-1] < min(_DENSE_LIMIT, 16 * len(wanted)):
        table = np.full(known[-1] + 2, -1)
        table[known] = np.arange(len(known))
        return table.take(wanted, mode="clip")
    places = np.searchsorted(known, wanted)
    return np.where(known.take(places, mode="clip") == wanted, places, -1)
