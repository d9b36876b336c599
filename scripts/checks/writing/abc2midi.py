"""Compare the ABC reader with abc2midi, note for note, on the built-in corpus."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import symusic

from hf_symbolic import formats
from hf_symbolic.data.sources import folk_files
from hf_symbolic.errors import UserError
from hf_symbolic.formats.abc.book import FIELD, split_tunes
from hf_symbolic.formats.abc.reader import parse_tune
from hf_symbolic.formats.discovery.loading import decode_text
from hf_symbolic.melody import QUARTER, Melody

# abc2midi ends each note a tick early and rounds tuplets to its clock.
TOLERANCE = 0.02
_SIGNS = re.compile(r'"[^"]*"|![^! |]*!|(?<!\[)[~.TMRH]')


def without_performance(lines: list[str]) -> str:
    """The tune without what abc2midi has no switch for: swing, ornaments, staccato and jumps."""
    kept = [line if FIELD.match(line) else _SIGNS.sub("", line) for line in lines]
    text = "\n".join(line for line in kept if line and not line.startswith("R:"))
    return re.sub(r"(?m)^K:", "%%MIDI ratio 3 1\n%%MIDI chordattack 0\nK:", text, count=1) + "\n"


def play_with_abc2midi(lines: list[str], folder: Path) -> Melody | None:
    abc, midi = folder / "tune.abc", folder / "tune.mid"
    abc.write_text(without_performance(lines))
    midi.unlink(missing_ok=True)
    subprocess.run(["abc2midi", abc, "-o", midi, "-NGRA", "-NGUI", "-NFER", "-silent"], capture_output=True)
    try:
        return formats.read(symusic.Score(midi), track=1)[0]
    except (RuntimeError, ValueError):
        return None


def agree(ours: Melody, theirs: Melody | None) -> bool:
    if theirs is None or not np.array_equal(ours.pitches, theirs.pitches):
        return False
    times = [np.array([melody.onsets, melody.ends]) - melody.onsets[0] for melody in (ours, theirs)]
    return bool(np.abs(times[0] - times[1]).max() < TOLERANCE * QUARTER)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    tunes = [(file.name, lines) for file in folk_files() for lines in split_tunes(decode_text(file.load()))]
    read = same = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in tunes:
            try:
                parse_tune(lines)
            except UserError as error:
                print(f"refused  {name} {lines[0]}: {error}")
                continue
            read += 1
            without_jumps = parse_tune([line if FIELD.match(line) else _SIGNS.sub("", line) for line in lines])
            if agree(without_jumps, play_with_abc2midi(lines, Path(folder))):
                same += 1
            else:
                print(f"differs  {name} {lines[0]}")
    print(f"{len(tunes)} tunes: {read} read ({read / len(tunes):.1%}), {same} agree ({same / len(tunes):.1%})")


if __name__ == "__main__":
    main()
