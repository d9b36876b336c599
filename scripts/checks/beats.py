"""Count the melody notes of POP909 that are read at the right place in the beat and in the bar.

SONGS holds `001.mid` and so on, and BEATS a text file for each whose name starts with the same number. The cues'
weights are fitted on the odd-numbered songs, so the even-numbered ones are the test.
"""

import argparse
from pathlib import Path

import numpy as np
import symusic
from scipy.optimize import minimize
from scipy.special import log_softmax

import hf_symbolic as hs
from hf_symbolic.formats.midi.reader import parse_midi
from hf_symbolic.melody import QUARTER, Floats, Ints
from hf_symbolic.transcription.meter.downbeats import CUE_WEIGHTS, cues
from hf_symbolic.transcription.meter.ensemble import Ensemble

TOLERANCE = 0.1  # beats
FIRST, MIDDLE, WEAK = range(3)
SHRINKAGE = 0.002


def annotated_beats(song: Path, folder: Path) -> tuple[Floats, Ints]:
    """The beats in the file's quarter notes, and the indices of the downbeats among them."""
    seconds, _, is_downbeat = np.loadtxt(next(folder.glob(f"{song.stem}*"))).T
    score = symusic.Score(song)
    quarters = np.array([0, *(tempo.time for tempo in score.tempos[1:]), 2 * score.end()]) / score.ticks_per_quarter
    elapsed = np.cumsum(np.diff(quarters) * 60 / [tempo.qpm for tempo in score.tempos])
    return np.interp(seconds, [0, *elapsed], quarters), np.flatnonzero(is_downbeat)


def count_right(song: Path, folder: Path) -> Ints:
    """The notes read, those right in the beat, those right in the bar, and the changes of meter."""
    beats, downbeats = annotated_beats(song, folder)
    played, read = hs.read(song, as_played=True)[0], hs.read(song)[0]
    # Reading moves all notes by one shift, then each a little, and may drop some: pair each with its played note.
    shift = np.median(read.onsets[:5] - played.onsets[:5])
    nearest = np.abs(read.onsets[:, None] - shift - played.onsets).argmin(axis=1)
    truth = np.interp(played.onsets[nearest] / QUARTER, beats, np.arange(len(beats)))
    downbeats = np.append(downbeats[0] - 4, downbeats)
    true_place = truth - downbeats[np.searchsorted(downbeats, truth + TOLERANCE, "right") - 1]
    bars = np.searchsorted(read.bar_lines, read.onsets + TOLERANCE * QUARTER, "right") - 1
    error = (read.onsets - read.bar_lines[bars]) / QUARTER - true_place
    in_beat, in_bar = np.abs(error - np.rint(error)) <= TOLERANCE, np.abs(error) <= TOLERANCE
    return np.array([len(read), in_beat.sum(), in_bar.sum(), len(read.meters) - 1])


def labelled_cues(song: Path, beats: Floats | None = None, downbeats: Ints | None = None) -> tuple[Floats, Ints]:
    """The cues of each beat and its kind. With no annotation, the file's own beats are taken, in bars of four."""
    performance = parse_midi(song.read_bytes())
    melody = hs.read(song, as_played=True)[0]
    shift = 0 if beats is None else round(beats[0] * QUARTER)
    ensemble = Ensemble.of(performance, melody.onsets).retimed(lambda ticks: np.maximum(ticks - shift, 0))
    rows = cues(ensemble, QUARTER)
    downbeats = np.arange(0, len(rows), 4) if downbeats is None else downbeats
    kinds = np.full(len(rows), WEAK)
    kinds[np.isin(np.arange(len(rows)), downbeats + 2)] = MIDDLE
    kinds[np.isin(np.arange(len(rows)), downbeats)] = FIRST
    return rows, kinds


def fit(examples: list[tuple[Floats, Ints]]) -> None:
    """Multinomial logistic regression, with the weak beat as its baseline."""
    rows = np.concatenate([rows for rows, _ in examples])
    rows = np.column_stack([rows, np.ones(len(rows))])
    truth = np.eye(3)[np.concatenate([kinds for _, kinds in examples])]

    def loss(flat: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.column_stack([rows @ flat.reshape(-1, 2), np.zeros(len(rows))]), axis=1)
        slope = (rows.T @ (np.exp(logs) - truth)[:, :WEAK]).ravel() / len(rows)
        return -(logs * truth).sum() / len(rows) + SHRINKAGE * flat @ flat, slope + 2 * SHRINKAGE * flat

    weights = minimize(loss, np.zeros(2 * rows.shape[1]), jac=True, method="L-BFGS-B").x.reshape(-1, 2)
    for name, (first, middle) in zip(CUE_WEIGHTS, weights[:-1], strict=True):
        print(f'    "{name}": ({first:.2f}, {middle:.2f}),')


def is_in_common_time(song: Path) -> bool:
    try:
        meters = parse_midi(song.read_bytes()).meters
    except hs.ReadError:
        return False
    return [tuple(meter) for meter in meters] == [(4, 4, 0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("songs", type=Path)
    parser.add_argument("beats", type=Path)
    parser.add_argument("--fit", type=Path, metavar="BANDS", help="fit the weights, also on every third MIDI file here")
    arguments = parser.parse_args()
    songs = sorted(arguments.songs.glob("*.mid"))
    halves = {"odd": [s for s in songs if int(s.stem) % 2], "even": [s for s in songs if not int(s.stem) % 2]}
    if arguments.fit:
        examples = [labelled_cues(song, *annotated_beats(song, arguments.beats)) for song in halves["odd"]]
        bands = filter(is_in_common_time, sorted(arguments.fit.glob("*.mid"))[::3])
        fit(examples + [labelled_cues(song) for song in bands])
        return
    for name, half in halves.items():
        notes, in_beat, in_bar, changes = np.sum([count_right(song, arguments.beats) for song in half], axis=0)
        print(
            f"{len(half)} {name}-numbered songs, {notes:,} notes: {in_beat / notes:.1%} right in the beat, "
            f"{in_bar / notes:.1%} in the bar; {changes / len(half):.1f} short bars a song"
        )


if __name__ == "__main__":
    main()
