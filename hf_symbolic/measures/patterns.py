"""Local patterns: the short runs of intervals and of note lengths in each melody, set beside those of other tunes.

Nothing here knows which set a melody is from, so these features cannot leak the answer to a classifier.
"""

from collections.abc import Sequence

import numpy as np

from ..melody import QUARTER, Floats, Ints, Melody
from .versions import SCRAMBLER

_RUN_LENGTHS = (2, 3, 5, 8)
_LONG_RUN = 16
_COMMON_PAIRS = 12
_MAX_NOTES = 2000  # of each melody, which bounds the memory that the pooled runs take


def pattern_features(melodies: Sequence[Melody], tunes: Ints) -> dict[str, Floats]:
    """A value for each melody under each description. `tunes` numbers the melodies, alike for versions of one tune."""
    intervals = [np.diff(melody.pitches[:_MAX_NOTES]) for melody in melodies]
    gaps = [np.diff(melody.onsets[:_MAX_NOTES]) for melody in melodies]
    features = {}
    for name, sequences in {"intervals": intervals, "note lengths": gaps}.items():
        for length in (*_RUN_LENGTHS, _LONG_RUN):
            subject = f"runs of {length} {name}"
            runs = [np.unique(_runs(sequence, length), return_counts=True) for sequence in sequences]
            features[f"share of {subject} heard only once in the melody"] = np.array(
                [np.count_nonzero(counts == 1) / max(counts.sum(), 1) for _, counts in runs]
            )
            if length != _LONG_RUN:
                features |= _familiarity(subject, [distinct for distinct, _ in runs], tunes)
    features |= _common_pairs(intervals, "share of interval pairs that move {:+g} then {:+g} semitones", 1)
    return features | _common_pairs(gaps, "share of note pairs that last {:.3g} then {:.3g} quarters", QUARTER)


def _runs(sequence: Ints, length: int) -> Ints:
    """A hash of each run."""
    count = max(len(sequence) - length + 1, 0)
    values, hashes = sequence.astype(np.uint64), np.zeros(count, dtype=np.uint64)
    for offset in range(length):
        hashes = (hashes + values[offset : offset + count]) * SCRAMBLER
    return hashes.view(np.int64)


def _familiarity(subject: str, runs: Sequence[Ints], tunes: Ints) -> dict[str, Floats]:
    """How many other tunes have each melody's distinct runs."""
    sizes = np.array([len(distinct) for distinct in runs])
    owners = np.repeat(np.arange(len(runs)), sizes)
    _, kinds = np.unique(np.concatenate(runs), return_inverse=True)
    tune_count = int(tunes.max()) + 1
    kinds_once_a_tune = np.unique(kinds * tune_count + tunes[owners]) // tune_count
    holders = np.bincount(kinds_once_a_tune)[kinds]

    def mean_by_melody(values: Floats) -> Floats:
        return np.asarray(np.bincount(owners, values, len(runs)) / np.maximum(sizes, 1))

    return {
        f"share of {subject} that no other tune has": mean_by_melody((holders == 1).astype(float)),
        f"rarity of {subject} among the tunes, in bits": mean_by_melody(np.log2(tune_count / holders)),
    }


def _common_pairs(sequences: Sequence[Ints], description: str, unit: int) -> dict[str, Floats]:
    """Each melody's use of the commonest pairs of successive values."""
    sizes = np.array([len(sequence[1:]) for sequence in sequences])
    owners = np.repeat(np.arange(len(sequences)), sizes)
    firsts = np.concatenate([sequence[:-1] for sequence in sequences])
    seconds = np.concatenate([sequence[1:] for sequence in sequences])
    hashes = np.concatenate([_runs(sequence, 2) for sequence in sequences])
    _, examples, counts = np.unique(hashes, return_index=True, return_counts=True)
    features = {}
    for example in examples[np.argsort(-counts, kind="stable")[:_COMMON_PAIRS]]:
        uses = np.bincount(owners[hashes == hashes[example]], minlength=len(sequences))
        features[description.format(firsts[example] / unit, seconds[example] / unit)] = uses / np.maximum(sizes, 1)
    return features
