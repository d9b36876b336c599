"""The music that the ready models learn: its sources, and what is held out."""

import hashlib
import pickle
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

import hf_symbolic as hs
from hf_symbolic.analysis.keys import find_key
from hf_symbolic.data.split import carve
from hf_symbolic.measures.fingerprints import Fingerprints
from hf_symbolic.measures.versions import Sketches, group_tunes
from hf_symbolic.melody import Melody


class Source(NamedTuple):
    style: str
    origin: str
    digest: str  # of its files' contents, whatever their names
    find_chords: bool = False


# Each but the built-in `folk` is a folder of this name.
SOURCES = {
    "folk": Source("fiddle", "music21's corpus", ""),
    "nottingham": Source("ceilidh", "the ABC files of jukedeck/nottingham-dataset at 0992bb6", "62c35e8a54ee7fc1"),
    "tunebooks": Source("ceilidh", "rjl20/abc-tunebook at 474bdbe, jw35/tunebook-abc at c1df9c0", "a0e5170d7593d77e"),
    "openewld": Source("standard", "the .mxl files of 00sapo/OpenEWLD at ec03cbd", "5ff3c3d4575524f8"),
    "lieder": Source("lied", "the .mxl files of OpenScore/Lieder at bca1224", "3cfe80017a9d4314", True),
    "hymns": Source("hymn", "the public-domain ABC files of mzealey/openhymnal at d35811b", "5dfa286a99a193a2", True),
}
BENCHMARKS = ("folk", "nottingham", "openewld")  # only these have a test split
# Looser than the split's own, so that distant versions of a held-out tune are left out too.
_SIMILARITY_OF_VERSIONS = 0.15
_SILENT_BARS_BETWEEN_SECTIONS = 2
_FEWEST_BARS, _FEWEST_NOTES = 4, 16

Corpus = dict[str, dict[str, list[Melody]]]  # by split, and then by source


def load(data: Path, cache: Path) -> Corpus:
    """Read the sources, or what an earlier call kept in the file `cache`."""
    if not cache.exists():
        cache.write_bytes(pickle.dumps(_as_rows(without_held_out_tunes(_read(data)))))
    rows = pickle.loads(cache.read_bytes())
    return {split: {name: list(map(Melody.from_dict, each)) for name, each in rows[split].items()} for split in rows}


def _as_rows(corpus: Corpus) -> object:
    return {split: {name: [m.to_dict() for m in each] for name, each in corpus[split].items()} for split in corpus}


def _read(data: Path) -> Corpus:
    corpus: Corpus = {"train": {}, "validation": {}, "test": {}}
    for name, source in SOURCES.items():
        if source.digest and digest_of(data / name) != source.digest:
            raise SystemExit(f"{data / name} must hold {source.origin}")
        path = data / name if source.digest else name
        if name in BENCHMARKS:
            splits = {split: hs.to_melodies(rows) for split, rows in hs.load_corpus(path).items()}
        else:
            splits = _with_validation_split(hs.read(path, find_chords=source.find_chords))
        for split, melodies in splits.items():
            corpus[split][name] = [replace(melody.trim(), style=source.style) for melody in melodies]
    return corpus


def _with_validation_split(melodies: list[Melody]) -> dict[str, list[Melody]]:
    melodies = list(dict.fromkeys(melodies))
    sketches = Sketches.of(melodies)
    splits = carve(sketches, group_tunes(sketches), ["validation"], movable=np.ones(len(melodies), dtype=bool))
    return {split: [melodies[row] for row in rows] for split, rows in splits.items()}


def digest_of(folder: Path) -> str:
    files = [file for file in folder.rglob("*") if file.suffix in (".abc", ".mxl")]
    return hashlib.sha256(b"".join(sorted(hashlib.sha256(f.read_bytes()).digest() for f in files))).hexdigest()[:16]


def without_held_out_tunes(corpus: Corpus) -> Corpus:
    """Leave out of training every version of a held-out tune, by its notes or its title, from any source."""
    learnt = [melody for melodies in corpus["train"].values() for melody in melodies]
    held_out = [melody for split in ("validation", "test") for each in corpus[split].values() for melody in each]
    groups = group_tunes(Sketches.of([*learnt, *held_out]), _SIMILARITY_OF_VERSIONS)
    is_version = np.isin(groups[: len(learnt)], groups[len(learnt) :]) | Fingerprints.of(held_out).knows(learnt)
    # A Lied's title is that of its whole opus.
    names = {_name_of(melody) for melody in held_out if melody.style != "lied"} - {""}
    is_safe = iter(~is_version & [_name_of(melody) not in names for melody in learnt])
    return corpus | {"train": {name: [m for m in each if next(is_safe)] for name, each in corpus["train"].items()}}


def _name_of(melody: Melody) -> str:
    """The words of its title. One word alone, such as "Reel", names no tune."""
    words = [word for word in re.findall(r"[a-z]+", melody.title.lower().replace("'", "")) if word not in ("the", "a")]
    return " ".join(words) if len(words) > 1 else ""


def sections(song: Melody) -> Iterator[Melody]:
    """A song without its accompanist's interludes: each stretch between two long rests, if it is long enough."""
    first_bars = np.searchsorted(song.bar_lines, song.onsets, "right") - 1
    stop_bars = np.searchsorted(song.bar_lines, song.ends)
    after_rests = np.flatnonzero(first_bars[1:] - stop_bars[:-1] >= _SILENT_BARS_BETWEEN_SECTIONS) + 1
    for first, stop in pairwise([0, *after_rests.tolist(), len(song)]):
        section = song.cut(int(first_bars[first]), int(stop_bars[stop - 1]))
        if section.bars >= _FEWEST_BARS and len(section) >= _FEWEST_NOTES:
            yield replace(section, key=find_key(section))


def pieces(corpus: Corpus, split: str) -> list[Melody]:
    """A split's melodies, with the Lieder cut into sections."""
    return [
        piece
        for name, melodies in corpus[split].items()
        for melody in melodies
        for piece in (sections(melody) if name == "lieder" else [melody])
    ]
