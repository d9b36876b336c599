"""Count the melody notes of POP909 that get the triad of its own labels from `find_chords`.

SONGS holds `001.mid` and so on, and CHORDS a text file for each whose name starts with the same number. Only notes
over a major or minor chord count. The costs were chosen on the odd-numbered songs, so the even ones are the test.
"""

import argparse
from pathlib import Path

import numpy as np
import symusic

import hf_symbolic as hs
from hf_symbolic.chord import Chord
from hf_symbolic.melody import QUARTER

# A note that is played a little early belongs to the chord of the beat that it is meant for.
EARLY_SECONDS = 0.05


def labelled_triads(file: Path) -> tuple[list[float], list[tuple[int | None, str | None]]]:
    """When each label starts, in seconds, and its root and triad."""
    starts, triads = [], []
    for start, _, name in map(str.split, file.read_text().splitlines()):
        root, _, quality = name.partition("/")[0].partition(":")
        triad = "minor" if quality.startswith("min") else "major" if quality.startswith(("maj", "7")) else None
        starts.append(float(start))
        triads.append((Chord.parse(root).root_class if triad else None, triad))
    return starts, triads


def count_right(song: Path, folder: Path) -> tuple[int, int]:
    """The notes over a major or minor chord, and those of them with the right triad."""
    played, read = hs.read(song, as_played=True)[0], hs.read(song, find_chords=True)[0]
    # Reading moves all notes by one shift, then each a little, and may drop some: pair each with its played note.
    shift = np.median(read.onsets[:5] - played.onsets[:5])
    nearest = np.abs(read.onsets[:, None] - shift - played.onsets).argmin(axis=1)
    score = symusic.Score(song)
    quarters = np.array([0, *(tempo.time for tempo in score.tempos[1:]), 2 * score.end()]) / score.ticks_per_quarter
    elapsed = np.cumsum(np.diff(quarters) * 60 / [tempo.qpm for tempo in score.tempos])
    seconds = np.interp(played.onsets[nearest] / QUARTER, quarters, [0, *elapsed])

    starts, triads = labelled_triads(next(folder.glob(f"{song.stem}*")))
    counted = right = 0
    for onset, label in zip(read.onsets.tolist(), np.searchsorted(starts, seconds + EARLY_SECONDS) - 1, strict=True):
        if label >= 0 and triads[label][1]:
            chord = read.chord_at(onset)
            counted += 1
            right += chord is not None and (chord.root_class, chord.triad) == triads[label]
    return counted, right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("songs", type=Path)
    parser.add_argument("chords", type=Path)
    arguments = parser.parse_args()
    songs = sorted(arguments.songs.glob("*.mid"))
    for name, half in (("odd", songs[::2]), ("even", songs[1::2])):
        counted, right = np.sum([count_right(song, arguments.chords) for song in half], axis=0)
        print(f"{name}-numbered songs: {right / counted:.1%} of {counted:,} notes")


if __name__ == "__main__":
    main()
