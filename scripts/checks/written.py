"""Write every tune of some corpora as ABC and MusicXML, and see what our readers and other programs make of it."""

import argparse
import re
import subprocess
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import music21
import numpy as np

import hf_symbolic as hs
from hf_symbolic.data.sources import folk_files
from hf_symbolic.errors import UserError
from hf_symbolic.formats.abc.book import FIELD, QUOTED, split_tunes
from hf_symbolic.formats.abc.reader import parse_tune
from hf_symbolic.formats.discovery.loading import decode_text
from hf_symbolic.melody import QUARTER, Melody
from scripts.checks.abc2midi import TOLERANCE, agree, play_with_abc2midi


def tunes_of(source: str, every: int) -> Iterator[tuple[Melody, int]]:
    """Each melody, with the bars that its transcriber wrote if it comes from `folk`."""
    if source != "folk":
        yield from ((melody, 0) for melody in hs.read(source)[::every])
        return
    for lines in [lines for file in folk_files() for lines in split_tunes(decode_text(file.load()))][::every]:
        try:
            yield parse_tune(lines), written_bars(lines)
        except UserError:
            continue


def written_bars(lines: list[str]) -> int:
    """How many stretches between bar lines hold a note or a rest."""
    music = QUOTED.sub("", " ".join(line for line in lines if not FIELD.match(line)))
    return sum(bool(re.search("[A-Ga-gz]", bar)) for bar in re.split(r"\||::", music))


def reads_back(melody: Melody, text: str, format: str) -> bool:
    return [(back, back.chords) for back in hs.loads(text, format)] == [(melody, melody.chords)]


def abcm2ps_accepts(abc: str, folder: Path) -> bool:
    (folder / "sheet.abc").write_text(abc)
    run = subprocess.run(["abcm2ps", "sheet.abc", "-O", "sheet.ps"], cwd=folder, capture_output=True)
    return run.returncode == 0 and b"error" not in run.stderr.lower()


def music21_agrees(melody: Melody, text: str, format: str) -> bool:
    try:
        score: Any = music21.converter.parseData(text, format=format)
        part = score.parts[0]
        played = part.expandRepeats() if part.hasMeasures() else part
    except music21.exceptions21.Music21Exception:
        return False
    notes: list[list[float]] = []
    time, is_tied = 0.0, False
    for note in played.flatten().notesAndRests.getElementsNotOfClass("Harmony"):
        start, time = time, time + float(note.quarterLength)
        if note.isNote and is_tied:
            notes[-1][1] = time
        elif note.isNote:
            notes.append([start, time, note.pitch.midi])
        is_tied = bool(note.isNote and note.tie and note.tie.type != "stop")
    if [pitch for _, _, pitch in notes] != melody.pitches.tolist():
        return False
    ours = (np.column_stack([melody.onsets, melody.ends]) - melody.onsets[0]) / QUARTER
    return bool(np.abs(np.array(notes)[:, :2] - notes[0][0] - ours).max() < TOLERANCE)


def check(source: str, arguments: argparse.Namespace, folder: Path) -> None:
    passed: Counter[str] = Counter()
    tried: Counter[str] = Counter()
    our_bars = their_bars = 0
    for index, (melody, bars) in enumerate(tunes_of(source, arguments.every)):
        abc, xml = hs.dumps(melody, "abc"), hs.dumps(melody, "musicxml")
        results = {
            "ABC reads back": reads_back(melody, abc, "abc"),
            "MusicXML reads back": reads_back(melody, xml, "musicxml"),
            "abcm2ps accepts": abcm2ps_accepts(abc, folder),
            "abc2midi agrees": agree(melody, play_with_abc2midi(abc.splitlines(), folder)),
        }
        if arguments.schema:
            command = ["xmllint", "--noout", "--nonet", "--schema", arguments.schema, "-"]
            results["MusicXML is valid"] = not subprocess.run(
                command, input=xml.encode(), capture_output=True
            ).returncode
        if index % arguments.music21_every == 0:
            results["music21 agrees on MusicXML"] = music21_agrees(melody, xml, "musicxml")
            results["music21 agrees on ABC"] = music21_agrees(melody, abc, "abc")
        for name, is_right in results.items():
            tried[name] += 1
            passed[name] += is_right
            if not is_right:
                print(f"failed: {name}: {index} {melody.title}")
        if bars:
            our_bars += written_bars(abc.splitlines())
            their_bars += bars
    for name, count in tried.items():
        print(f"{source}: {name}: {passed[name]:,} of {count:,} ({passed[name] / count:.1%})")
    if their_bars:
        print(f"{source}: {our_bars / their_bars:.3f} times the transcribers' bars")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", help="folk, or a folder")
    parser.add_argument("--schema", help="musicxml.xsd, to validate against with xmllint")
    parser.add_argument("--every", type=int, default=1, help="check only every nth tune")
    parser.add_argument("--music21-every", type=int, default=20, help="of those, give every nth to music21")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for source in arguments.corpora:
            check(source, arguments, Path(folder))


if __name__ == "__main__":
    main()
