"""Reading and scoring, on one core."""

import os
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import symusic

import hf_symbolic as hs
from hf_symbolic.data.sources import folk_files
from hf_symbolic.formats import write_numbered
from hf_symbolic.formats.abc.book import split_tunes
from hf_symbolic.formats.discovery.loading import decode_text
from hf_symbolic.measures.comparison import compare_by_distance
from hf_symbolic.measures.features import yang_lerch_features
from hf_symbolic.melody import to_steps

from .worker import Work, warmed


def _each(files: list[Path], read: Callable[[Path], object]) -> Work:
    def work() -> int:
        for file in files:
            with suppress(Exception):  # a file that a contender fails on counts as done
                read(file)
        return len(files)

    read(files[0])
    return work


def _midi_files(scratch: Path) -> list[Path]:
    if not (scratch / "midi").exists():
        write_numbered(hs.to_melodies(hs.load_corpus("folk")["test"]), scratch / "midi")
    return sorted((scratch / "midi").rglob("*.mid"))


def our_midi(scratch: Path) -> Work:
    """The whole folder, finding its files too. Each song's track and rhythm are found."""
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # a large folder would be read on every core
    tokenizer, files = hs.MelodyTokenizer("remi"), _midi_files(scratch)

    def work() -> int:
        tokenizer.encode_melodies(hs.read(scratch / "midi"))
        return len(files)

    return warmed(work)


def _miditok() -> Any:
    """With only what a melody needs: no velocities, and no rests, chords or tempos."""
    from miditok import REMI, TokenizerConfig

    return REMI(TokenizerConfig(use_velocities=False, use_time_signatures=True, use_pitchdrum_tokens=False))


def miditok_remi(scratch: Path) -> Work:
    return warmed(_each(_midi_files(scratch), _miditok().encode))


def miditok_chosen_track(scratch: Path) -> Work:
    """It opens each song, and is told which track to encode: the one with most notes in common with our melody."""
    tokenizer = _miditok()
    files = _midi_files(scratch)
    chosen = {}
    for file in files:
        with suppress(Exception):
            chosen[file] = _most_like(hs.read(file, as_played=True)[0], symusic.Score(file))

    def encode(file: Path) -> object:
        song = symusic.Score(file)
        song.tracks = [song.tracks[chosen[file]]]
        return tokenizer.encode(song)

    return warmed(_each(files, encode))


def _most_like(melody: hs.Melody, song: symusic.Score) -> int:
    ours = set(zip(to_steps(melody.onsets, song.tpq).tolist(), melody.pitches.tolist(), strict=True))
    return int(np.argmax([len(ours & {(note.time, note.pitch) for note in track.notes}) for track in song.tracks]))


def _abc_files(scratch: Path) -> list[Path]:
    tunes = [tune for file in folk_files() for tune in split_tunes(decode_text(file.load()))][::50]
    files = [scratch / f"{number}.abc" for number in range(len(tunes))]
    for file, tune in zip(files, tunes, strict=True):
        file.write_text("\n".join(tune) + "\n", encoding="utf-8")
    return files


def _musicxml_files(scratch: Path) -> list[Path]:
    music21: Any = find_spec("music21")
    folder = (
        scratch / "musicxml" if (scratch / "musicxml").exists() else Path(music21.origin).parent / "corpus" / "bach"
    )
    files = sorted(folder.rglob("*.mxl"))
    return files[:: max(len(files) // 50, 1)]


def _music21(file: Path) -> object:
    """Parsing alone: it is not asked to unfold repeats or join ties, as we do."""
    from music21 import converter

    return converter.parse(file, forceSource=True, storePickle=False)


def our_abc(scratch: Path) -> Work:
    return warmed(_each(_abc_files(scratch), hs.read))


def music21_abc(scratch: Path) -> Work:
    return _each(_abc_files(scratch), _music21)


def our_musicxml(scratch: Path) -> Work:
    return warmed(_each(_musicxml_files(scratch), hs.read))


def music21_musicxml(scratch: Path) -> Work:
    return _each(_musicxml_files(scratch), _music21)


def _two_sets() -> list[list[hs.Melody]]:
    corpus = hs.load_corpus("folk")
    return [hs.to_melodies(corpus[name])[::2][:200] for name in ("validation", "test")]


def our_comparison(_: Path) -> Work:
    generated, reference = _two_sets()
    return warmed(lambda: len([compare_by_distance(generated, reference, bars=8) for _ in range(10)]))


def kde_with_quad(_: Path) -> Work:
    """OA as mgeval integrates it, and KLD on its 1,000 points. It is lent our features."""
    from scipy.integrate import quad
    from scipy.spatial.distance import cdist, pdist
    from scipy.stats import entropy, gaussian_kde

    sets = _two_sets()

    def score(intra: Any, inter: Any) -> tuple[float, float]:
        p, q = gaussian_kde(intra), gaussian_kde(inter)
        low, high = min(intra.min(), inter.min()), max(intra.max(), inter.max())
        grid = np.linspace(low, high, 1000)
        return quad(lambda x: min(p(x)[0], q(x)[0]), low, high)[0], entropy(p(grid), q(grid))

    def work() -> int:
        ours, theirs = (yang_lerch_features(melodies, 8) for melodies in sets)
        for name, points in ours.items():
            score(np.tile(pdist(points), 2), cdist(points, theirs[name]).ravel())
        return 1

    return work
