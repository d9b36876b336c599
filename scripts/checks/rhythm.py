"""Play written melodies loosely, save them as MIDI, and count the notes that `read` gives back exactly."""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import symusic

import hf_symbolic as hs
from hf_symbolic.formats.rows import iterate_melodies
from hf_symbolic.melody import QUARTER


class Style(NamedTuple):
    deviation: float  # of onsets, in quarters
    gates: tuple[float, float]  # each note is held for a share of its length from this range
    clock: int = 480
    ticks_short: int = 0


STYLES = {
    "loose": Style(0.02, (0.8, 0.98)),
    "looser": Style(0.04, (0.8, 0.98)),
    "legato": Style(0.02, (0.95, 1.15)),
    "gate 95%": Style(0, (0.95, 0.95)),
    "gate 80%": Style(0, (0.8, 0.8)),
    "gate 50%": Style(0, (0.5, 0.5)),
    "a tick short": Style(0, (1, 1), ticks_short=1),
    "exact": Style(0, (1, 1), clock=QUARTER // 2),
}


def play(melody: hs.Melody, style: Style, random: np.random.Generator) -> symusic.Score:
    scale = style.clock / QUARTER
    starts = np.maximum(melody.onsets + random.normal(0, style.deviation * QUARTER, len(melody)), 0)
    stops = starts + melody.durations * random.uniform(*style.gates, len(melody))
    onsets = np.rint(starts * scale).astype(int)
    lengths = np.maximum(np.rint(stops * scale).astype(int) - onsets - style.ticks_short, 1)
    columns = onsets.tolist(), lengths.tolist(), melody.pitches.tolist()
    song = symusic.Score(style.clock)
    song.tracks.append(symusic.Track(notes=[symusic.Note(*note, 80) for note in zip(*columns, strict=True)]))
    for meter in melody.meters:
        song.time_signatures.append(symusic.TimeSignature(round(meter.tick * scale), meter.beats, meter.unit))
    return song


def notes_of(melody: hs.Melody, shift: int = 0) -> set[tuple[int, int, int]]:
    return set(zip((melody.onsets + shift).tolist(), melody.durations.tolist(), melody.pitches.tolist(), strict=True))


def exact_notes(written: hs.Melody, read: hs.Melody) -> int:
    """Reading may trim silent bars or fill out a pickup, so the two are first lined up by their middle offset."""
    count = min(len(written), len(read), 9)
    shift = int(np.sort(written.onsets[:count] - read.onsets[:count])[count // 2])
    return max(len(notes_of(written) & notes_of(read, offset)) for offset in (0, shift))


def load(source: str, split: str) -> list[hs.Melody]:
    if Path(source).exists():
        return hs.read(source)
    return list(iterate_melodies(hs.load_corpus(source)[split]))


def fits_midi(melody: hs.Melody) -> bool:
    return len(melody) > 0 and all(meter.unit.bit_count() == 1 and meter.beats < 256 for meter in melody.meters)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help="files, folders or built-in corpora")
    parser.add_argument("--split", default="test", help="of a built-in corpus")
    parser.add_argument("--styles", nargs="+", choices=list(STYLES), default=list(STYLES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    melodies = [melody for source in arguments.sources for melody in load(source, arguments.split) if fits_midi(melody)]
    notes = sum(map(len, melodies))
    print(f"{len(melodies):,} melodies, {notes:,} notes")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "played.mid"
        for name in arguments.styles:
            random = np.random.default_rng(arguments.seed)
            exact = 0
            for melody in melodies:
                play(melody, STYLES[name], random).dump_midi(path)
                exact += exact_notes(melody, hs.read(path)[0])
            print(f"  {name}: {exact / notes:.2%} exact, {notes - exact:,} not", flush=True)


if __name__ == "__main__":
    main()
