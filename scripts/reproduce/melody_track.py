"""Fit the weights in hf_symbolic/transcription/tracks/melody_track.py, and report how often the rule is right.

    python -m scripts.reproduce.melody_track WEB_MIDI POP909

WEB_MIDI holds arrangements named `Song.N.mid` (craffel/midi-ground-truth), and POP909 that data set's MIDI files.
Bach chorales from music21 stand for hymns and piano music. The label is a track's name, which the rule never sees.
"""

import argparse
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from music21 import corpus
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from hf_symbolic.errors import ReadError
from hf_symbolic.formats.midi.reader import parse_midi
from hf_symbolic.melody import QUARTER
from hf_symbolic.transcription.played import Performance, PlayedTrack
from hf_symbolic.transcription.tracks.top_line import top_line
from hf_symbolic.transcription.tracks.track_features import Features, track_features

Floats = NDArray[np.float64]

FOLDS = 10
PENALTY = 2.0  # on the squared weights of standardised features
CHORALES = 30
LEAST_LYRICS_MATCH = 0.5
LEAST_SHARED_PHRASES = 0.2
MELODY_NAME = re.compile(r"melod|vocal|voice", re.IGNORECASE)
BACKING_NAME = re.compile(r"back|harm", re.IGNORECASE)


class Example(NamedTuple):
    source: str
    song: str
    features: Floats  # (tracks, features)
    melody: int


def example(source: str, song: str, performance: Performance, melody: int) -> Example:
    return Example(source, song, np.array(track_features(performance), dtype=np.float64), melody)


def read_songs(folder: Path) -> dict[str, list[Performance]]:
    songs = defaultdict(list)
    for path in sorted(folder.rglob("*.mid")):
        with suppress(ReadError):
            performance = parse_midi(path.read_bytes())
            if len(performance.tracks) > 1:
                songs[re.sub(r"[\W_]", "", path.name.split(".")[0].casefold())].append(performance)
    return songs


def named_melody(performance: Performance) -> int | None:
    """The track of over 50 notes that is named as the melody, if there is just one."""
    named = [
        index
        for index, track in enumerate(performance.tracks)
        if len(track.onsets) > 50 and MELODY_NAME.search(track.name) and not BACKING_NAME.search(track.name)
    ]
    return named[0] if len(named) == 1 else None


def sung_melody(performance: Performance) -> int | None:
    matches = [features.lyrics for features in track_features(performance)]
    return int(np.argmax(matches)) if max(matches) >= LEAST_LYRICS_MATCH else None


def phrases(track: PlayedTrack) -> set[tuple[int, ...]]:
    """Every run of four moves in pitch."""
    moves = [move for move in np.diff(top_line(track).pitches).tolist() if move]
    return {tuple(moves[start : start + 4]) for start in range(len(moves) - 3)}


def web_examples(folder: Path) -> list[Example]:
    """Few files name their melody. So that there are more to fit on, others take the track that matches their
    lyrics, or that shares most with the melody of another arrangement. These are reported apart."""
    examples = []
    for song, arrangements in read_songs(folder).items():
        tunes, unlabelled = [], []
        for performance in arrangements:
            if (melody := named_melody(performance)) is not None:
                source = "web, named" if len(performance.tracks) + len(performance.drums) >= 4 else "web, few tracks"
                examples.append(example(source, song, performance, melody))
            elif (melody := sung_melody(performance)) is not None:
                without_lyrics = replace(performance, lyrics=())
                examples.append(example("web, by hidden lyrics", song, without_lyrics, melody))
            else:
                unlabelled.append(performance)
                continue
            tunes.append(phrases(performance.tracks[melody]))
        for performance in unlabelled if tunes else []:
            shared = [
                max(len(own & tune) / max(len(own | tune), 1) for tune in tunes)
                for own in map(phrases, performance.tracks)
            ]
            if max(shared) >= LEAST_SHARED_PHRASES:
                examples.append(example("web, by another arrangement", song, performance, int(np.argmax(shared))))
    return examples


def in_both_orders(source: str, song: str, performance: Performance, melody: int) -> list[Example]:
    """Where the melody always comes first, the rule would learn nothing else."""
    backwards = replace(performance, tracks=performance.tracks[::-1])
    return [
        example(source, song, performance, melody),
        example(f"{source}, reversed", song, backwards, len(performance.tracks) - 1 - melody),
    ]


def pop909_examples(folder: Path) -> list[Example]:
    examples = []
    for song, (performance, *_) in read_songs(folder).items():
        names = [track.name for track in performance.tracks]
        examples += in_both_orders("pop909", song, performance, names.index("MELODY"))
    return examples


def chorale_examples() -> list[Example]:
    """Each chorale as four voices, as two hands, and as a tune over chords."""
    examples = []
    for path in sorted(path for path in corpus.getComposer("bach") if path.suffix == ".mxl")[::10][:CHORALES]:
        voices = [
            [(note.offset, note.offset + note.quarterLength, note.pitches[-1].midi) for note in part.flatten().notes]
            for part in corpus.parse(path).stripTies().parts
        ]
        if len(voices) != 4:
            continue
        soprano, alto, tenor, bass = voices
        for parts in (voices, [soprano + alto, tenor + bass], [soprano, alto + tenor + bass]):
            tracks = []
            for notes in parts:
                onsets, ends, pitches = (np.array(sorted(notes), dtype=float) * [QUARTER, QUARTER, 1]).astype(int).T
                tracks.append(PlayedTrack(onsets, ends, pitches, np.full(len(notes), 80)))
            examples += in_both_orders("chorales", path.name, Performance(tracks, [], (), (), QUARTER), 0)
    return examples


def fit(examples: list[Example]) -> Floats:
    """The weights under which a softmax over each file's tracks makes the melodies likeliest."""
    scale = np.concatenate([one.features for one in examples]).std(axis=0) + 1e-9
    most_tracks = max(len(one.features) for one in examples)
    features = np.zeros((len(examples), most_tracks, len(scale)))
    padding = np.full((len(examples), most_tracks), -np.inf)
    for row, one in enumerate(examples):
        features[row, : len(one.features)] = one.features / scale
        padding[row, : len(one.features)] = 0
    melodies = np.arange(len(examples)), np.array([one.melody for one in examples])

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax(features @ weights + padding, axis=1)
        expected = np.einsum("et,etf->f", np.exp(log_chances), features)
        loss = PENALTY * weights @ weights - log_chances[melodies].sum()
        return loss, 2 * PENALTY * weights + expected - features[melodies].sum(axis=0)

    weights: Floats = minimize(loss_and_gradient, np.zeros(len(scale)), jac=True, method="L-BFGS-B").x / scale
    return weights


def cross_validate(examples: list[Example]) -> dict[str, list[bool]]:
    """For each source, whether each file is chosen rightly by weights fitted without any file of its song."""
    songs = sorted({one.song for one in examples})
    fold_of = {song: index % FOLDS for index, song in enumerate(songs)}
    results: dict[str, list[bool]] = {one.source: [] for one in examples}
    for fold in range(FOLDS):
        weights = fit([one for one in examples if fold_of[one.song] != fold])
        for one in examples:
            if fold_of[one.song] == fold:
                results[one.source].append(int(np.argmax(one.features @ weights)) == one.melody)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("web_midi", type=Path)
    parser.add_argument("pop909", type=Path)
    arguments = parser.parse_args()
    examples = web_examples(arguments.web_midi) + pop909_examples(arguments.pop909) + chorale_examples()
    for source, results in cross_validate(examples).items():
        songs = len({one.song for one in examples if one.source == source})
        print(f"{source}: {sum(results)} of {len(results)} files ({np.mean(results):.1%}), from {songs} songs")
    print("WEIGHTS = Features(")
    for name, weight in zip(Features._fields, fit(examples), strict=True):
        print(f"    {name}={weight:.2f},")
    print(")")


if __name__ == "__main__":
    main()
