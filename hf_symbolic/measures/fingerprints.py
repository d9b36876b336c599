"""Fingerprints of the melodies that a model has learnt: enough to recognise them, but not to play them.

They are saved beside the model, so the hashes here and in `versions` must never change within a format version.
"""

import io
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import BadZipFile

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..errors import UserError, check_format_version
from ..files import write_whole
from ..melody import Ints, Melody
from .versions import MIN_SIMILARITY, SCRAMBLER, Sketches, scramble

FILE = "fingerprints.npz"
FORMAT_VERSION = 1
PASSAGE_NOTES = 12
# A million passages fill under half a percent of these hashes, and each takes about ten bits on disk.
_PASSAGE_BITS = 28
_POWERS = np.cumprod(np.full(PASSAGE_NOTES - 1, SCRAMBLER))
# A melody with this share of known passages is an excerpt or a medley of known ones.
_LEAST_KNOWN_SHARE = 0.5
_BAND_VALUES = 2**16


class Fingerprints(NamedTuple):
    """Shortened `Sketches` of each melody, and a hash of every passage of `PASSAGE_NOTES` notes, in any key.

    >>> pitches = np.random.default_rng(0).integers(60, 72, (2, 30)).tolist()
    >>> tune, other = (Melody.from_dict({"notes": [[n, 1, p] for n, p in enumerate(row)]}) for row in pitches)
    >>> learnt = Fingerprints.of([tune])
    >>> learnt.knows([tune.transpose(3), other]).tolist(), learnt.longest_matches([tune, other]).tolist()
    ([True, False], [30, 0])
    """

    openings: NDArray[np.uint32]  # (melodies, 2)
    min_hashes: NDArray[np.uint8]  # (melodies, hashes): the low byte of each, as in b-bit MinHash
    passages: NDArray[np.uint32]  # sorted, and pooled over the melodies

    @classmethod
    def of(cls, melodies: Sequence[Melody]) -> Self:
        openings, min_hashes = Sketches.of(melodies)
        passages = np.unique(np.concatenate([_passages(melody) for melody in melodies]))
        return cls(openings.astype(np.uint32), min_hashes.astype(np.uint8), passages)

    def join(self, other: Self) -> Self:
        return type(self)(
            np.concatenate([self.openings, other.openings]),
            np.concatenate([self.min_hashes, other.min_hashes]),
            np.union1d(self.passages, other.passages),
        )

    def save(self, folder: Path) -> None:
        # The gaps between sorted hashes are small, so their bytes compress well when like is stored with like.
        gaps = np.diff(self.passages, prepend=0).astype("<u4").view(np.uint8).reshape(-1, 4).T.copy()
        file = io.BytesIO()
        np.savez_compressed(
            file, format_version=FORMAT_VERSION, openings=self.openings, min_hashes=self.min_hashes, gaps=gaps
        )
        write_whole(folder / FILE, file.getvalue())

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> Self:
        try:
            with Path(file).open("rb") as stream, np.load(stream, allow_pickle=False) as saved:
                version, openings, min_hashes = int(saved["format_version"]), saved["openings"], saved["min_hashes"]
                passages = np.cumsum(saved["gaps"].T.copy().view("<u4"), dtype=np.uint32)
        except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
            raise UserError(f"{file} is damaged: restore it, or delete it to train without it ({error})") from error
        check_format_version(version, FORMAT_VERSION, str(file))
        return cls(openings, min_hashes, passages)

    def knows(self, melodies: Sequence[Melody]) -> NDArray[np.bool_]:
        """Whether each melody is a version of a learnt one, by the rule of `group_tunes`, or is mostly made of them."""
        openings, min_hashes = Sketches.of(melodies)
        is_known = np.asarray(np.isin(openings.astype(np.uint32), self.openings).any(axis=1))
        low_bytes = min_hashes.astype(np.uint8)
        theirs, ours = (_bands(low_bytes) @ _bands(self.min_hashes).T).nonzero()  # the pairs that share a band
        is_known[theirs[(low_bytes[theirs] == self.min_hashes[ours]).mean(axis=1) >= MIN_SIMILARITY]] = True
        found = map(self._has_passages, melodies)
        return np.asarray(is_known | [len(each) > 1 and each.mean() >= _LEAST_KNOWN_SHARE for each in found])

    def longest_matches(self, melodies: Sequence[Melody]) -> Ints:
        """For each melody, the most successive notes that are covered by a chain of learnt passages.

        A lone passage may be a collision of hashes, so a match of `PASSAGE_NOTES` notes or fewer counts as 0.
        """
        misses = (np.flatnonzero(~np.pad(self._has_passages(melody), 1)) for melody in melodies)
        chains = np.array([np.diff(places).max() - 1 for places in misses], dtype=np.int64)
        return np.where(chains > 1, chains + PASSAGE_NOTES - 1, 0)

    def _has_passages(self, melody: Melody) -> NDArray[np.bool_]:
        wanted = _passages(melody)
        return np.asarray(self.passages.searchsorted(wanted, "right") > self.passages.searchsorted(wanted))


def _passages(melody: Melody) -> NDArray[np.uint32]:
    """A hash of the intervals of the passage that starts at each note."""
    if len(melody) < PASSAGE_NOTES:
        return np.zeros(0, dtype=np.uint32)
    intervals = np.diff(melody.pitches.astype(np.int64)).astype(np.uint64)
    hashes = scramble(np.asarray(sliding_window_view(intervals, PASSAGE_NOTES - 1) @ _POWERS, dtype=np.uint64))
    return np.asarray(hashes >> (32 - _PASSAGE_BITS), dtype=np.uint32)


def _bands(min_hashes: NDArray[np.uint8]) -> csr_array:
    """A row for each melody, with a one for the value of each successive pair of its hashes."""
    values = np.ascontiguousarray(min_hashes).view("<u2")
    melodies, bands = values.shape
    columns = (values + _BAND_VALUES * np.arange(bands)).ravel()
    ones = np.ones(len(columns), dtype=np.uint8)
    return csr_array((ones, columns, bands * np.arange(melodies + 1)), shape=(melodies, bands * _BAND_VALUES))
