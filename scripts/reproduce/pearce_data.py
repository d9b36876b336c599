"""Pearce's eight sets as lists of pitches, their folds, and the tunes that are safe to pretrain on."""

import random
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import symusic

import hf_symbolic as hs
from hf_symbolic.measures.copying import longest_matches
from hf_symbolic.measures.versions import Sketches, group_tunes

SETS = ("nova_scotia", "chorales", "alsace", "yugoslavia", "switzerland", "austria", "kinder", "shanxi")
FOLDS = 10
SHARED_NOTES = 16  # a pretraining tune that shares a passage this long with the benchmark is dropped

Tune = dict[str, Any]  # "set" and "pitches", and in the benchmark "fold"


def read_benchmark(folder: Path) -> list[Tune]:
    """Each set is dealt at random into folds. Copies of a melody, in any key or set, share a fold."""
    tunes = []
    fold_of: dict[bytes, int] = {}
    for name in SETS:
        with zipfile.ZipFile(folder / f"{name}.zip") as archive:
            files = sorted(file for file in archive.namelist() if file.endswith(".mid"))
            random.Random(0).shuffle(files)
            for place, file in enumerate(files):
                # The files have no true meter, so their notes are taken as they stand, with no rhythm fitted.
                score = symusic.Score.from_midi(archive.read(file))
                notes = sorted((note.time, note.pitch) for track in score.tracks for note in track.notes)
                pitches = [pitch for _, pitch in notes]
                fold = fold_of.setdefault(intervals(pitches), place % FOLDS)
                tunes.append({"set": name, "pitches": pitches, "fold": fold})
    return tunes


def read_pretraining(source: str, benchmark: list[Tune]) -> dict[str, Any]:
    """A corpus's tunes, less any that is a version of a benchmark melody, holds one, or shares a passage with one."""
    corpus = hs.load_corpus(source)
    rows = [(split, melody.pitches.tolist()) for split in corpus for melody in hs.to_melodies(corpus[split])]
    ours = [as_melody(pitches) for _, pitches in rows]
    theirs = [as_melody(tune["pitches"]) for tune in benchmark]
    groups = group_tunes(Sketches.of(ours + theirs))
    benchmark_groups = set(groups[len(ours) :])
    shared_notes = longest_matches(ours, theirs)
    whole_melodies = [intervals(tune["pitches"]) for tune in benchmark]

    dropped = {"holds_a_melody": 0, "version": 0, "shares_a_passage": 0}
    train: list[Tune] = []
    validation: list[Tune] = []
    for row, (split, pitches) in enumerate(rows):
        steps = intervals(pitches)
        if any(melody in steps for melody in whole_melodies):
            dropped["holds_a_melody"] += 1
        elif groups[row] in benchmark_groups:
            dropped["version"] += 1
        elif shared_notes[row] >= SHARED_NOTES:
            dropped["shares_a_passage"] += 1
        else:
            (validation if split == "validation" else train).append({"set": "pretraining", "pitches": pitches})
    return {"train": train, "validation": validation, "dropped": dropped}


def intervals(pitches: list[int]) -> bytes:
    return bytes(after - before + 127 for before, after in pairwise(pitches))


def as_melody(pitches: list[int]) -> hs.Melody:
    return hs.Melody.from_dict({"notes": [[onset, 1, pitch] for onset, pitch in enumerate(pitches)]})
