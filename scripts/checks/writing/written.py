"""Write every tune of some corpora as ABC and MusicXML, and see what our readers and other programs make of it."""

import argparse
import json
import os
import subprocess
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import symusic

import hf_symbolic as hs
from hf_symbolic.data.sources import folk_files
from hf_symbolic.formats.reading import Reading
from hf_symbolic.formats.scanning import scan_files
from hf_symbolic.melody import QUARTER, Melody
from hf_symbolic.page.markings import GRACES
from scripts.checks.writing.abc2midi import TOLERANCE, agree, play_with_abc2midi


def tunes_of(source: str, every: int) -> list[Melody]:
    """Every nth tune. Of a folder with a file for each, only those are read."""
    if source == "folk":
        return [outcome.melody for outcome in scan_files(folk_files(), Reading()) if outcome.melody][::every]
    scores = sorted(Path(source).rglob("*.mxl"))
    return [tune for path in scores[::every] for tune in hs.read(path)] if scores else hs.read(source)[::every]


def reads_back(melody: Melody, text: str, format: str) -> bool:
    return hs.loads(text, format) == [melody]


def abcm2ps_accepts(abc: str, folder: Path) -> bool:
    (folder / "sheet.abc").write_text(abc)
    run = subprocess.run(["abcm2ps", "sheet.abc", "-O", "sheet.ps"], cwd=folder, capture_output=True)
    return run.returncode == 0 and b"error" not in run.stderr.lower()


def abc2midi_agrees(melody: Melody, abc: str, folder: Path) -> bool:
    return agree(melody, play_with_abc2midi(abc.splitlines(), folder))


def abc2midi_can_follow(melody: Melody) -> bool:
    """It ignores D.C., D.S. and codas, and plays every repeat twice."""
    return not any(
        (bar.plays > 2 and not bar.closes_ending) or any(jump.startswith(("D.", "To")) for jump in bar.jumps)
        for bar in melody.written.bars
    )


def is_valid(xml: str, schema: str) -> bool:
    command = ["xmllint", "--noout", "--nonet", "--schema", schema, "-"]
    return not subprocess.run(command, input=xml.encode(), capture_output=True).returncode


def musescore_agrees(melodies: list[Melody], folder: Path) -> Iterator[bool]:
    """Whether it strikes the same pitches at the same times. Ornaments and chords, which it plays, are left out."""
    jobs = [{"in": str(folder / f"{n}.musicxml"), "out": str(folder / f"{n}.mid")} for n in range(len(melodies))]
    for melody, job in zip(melodies, jobs, strict=True):
        page = melody.written
        plain = tuple(each for each in page.markings if each.kind not in ("decoration", *GRACES))
        Path(job["in"]).write_text(hs.dumps(replace(melody, chords=(), page=page._replace(markings=plain)), "musicxml"))
        Path(job["out"]).unlink(missing_ok=True)
    (folder / "jobs.json").write_text(json.dumps(jobs))
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    subprocess.run(["musescore3", "-j", folder / "jobs.json"], env=environment, capture_output=True)
    for melody, job in zip(melodies, jobs, strict=True):
        score = symusic.Score(job["out"], ttype="quarter") if Path(job["out"]).exists() else None
        notes = score.tracks[0].notes if score and score.tracks else []
        times = np.array([note.time - notes[0].time for note in notes])
        has_pitches = [note.pitch for note in notes] == melody.pitches.tolist()
        yield has_pitches and np.abs(times - (melody.onsets - melody.onsets[0]) / QUARTER).max() < TOLERANCE


def check(source: str, arguments: argparse.Namespace, folder: Path) -> None:
    melodies = [tune.without_page() if arguments.no_page else tune for tune in tunes_of(source, arguments.every)]
    results: defaultdict[str, dict[int, bool]] = defaultdict(dict)
    for index, melody in enumerate(melodies):
        abc, xml = hs.dumps(melody, "abc"), hs.dumps(melody, "musicxml")
        results["ABC reads back"][index] = reads_back(melody, abc, "abc")
        results["MusicXML reads back"][index] = reads_back(melody, xml, "musicxml")
        results["abcm2ps accepts"][index] = abcm2ps_accepts(abc, folder)
        if abc2midi_can_follow(melody):
            results["abc2midi agrees"][index] = abc2midi_agrees(melody, abc, folder)
        if arguments.schema:
            results["MusicXML is valid"][index] = is_valid(xml, arguments.schema)
    slow = range(0, len(melodies), arguments.musescore_every)
    results["MuseScore agrees"] = dict(zip(slow, musescore_agrees([melodies[n] for n in slow], folder), strict=True))
    for name, passed in results.items():
        print(f"{source}: {name}: {sum(passed.values()):,} of {len(passed):,}")
        for index in [index for index, is_right in passed.items() if not is_right]:
            print(f"    failed: {index} {melodies[index].title}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", help="folk, or a folder")
    parser.add_argument("--schema", help="musicxml.xsd, to validate against with xmllint")
    parser.add_argument("--every", type=int, default=1, help="check only every nth tune")
    parser.add_argument("--musescore-every", type=int, default=5, help="of those, give every nth to MuseScore")
    parser.add_argument("--no-page", action="store_true", help="lay the tunes out from their notes alone")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for source in arguments.corpora:
            check(source, arguments, Path(folder))


if __name__ == "__main__":
    main()
