"""Count the chord symbols that are read from folders of ABC or MusicXML, and compare MusicXML's with music21's."""

import argparse
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import music21

from hf_symbolic.formats.abc.book import split_tunes
from hf_symbolic.formats.abc.reader import read_tune
from hf_symbolic.formats.discovery.loading import decode_text
from hf_symbolic.formats.musicxml import read_musicxml
from hf_symbolic.formats.score.bars import Score
from hf_symbolic.melody import QUARTER, Melody

AGREES = "agree in root and time"
STACKED = "are a later one of several that music21 puts at one time"
OTHER_ROUTE = "come after music21's notes part from ours, by a repeat, a transposition or a bar's length"
OTHER = "differ otherwise"
_NAVIGATION = re.compile(rb"<(?:barline|sound)[^>]*/>|<(barline|direction)[ >].*?</\1>", re.DOTALL)


def symbols_written(file: Path) -> int:
    """Counted in the raw text: each <harmony>, or each quoted text in ABC's music that is no annotation."""
    if file.suffix == ".abc":
        music = re.sub(r"(?m)^[A-Za-z]:.*|%.*", "", file.read_text("latin-1"))
        texts = [text.strip() for text in re.findall(r'"([^"\n]*)"', music)]
        return sum(bool(text) and text[0] not in "^_<>@" for text in texts)
    return xml_of(file).count(b"</harmony>")


def xml_of(file: Path) -> bytes:
    if file.suffix != ".mxl":
        return file.read_bytes()
    with zipfile.ZipFile(file) as archive:
        return next(data for data in map(archive.read, archive.namelist()) if b"<score-" in data)


def scores_in(file: Path) -> Iterator[Score]:
    if file.suffix == ".abc":
        yield from map(read_tune, split_tunes(decode_text(file.read_bytes())))
    else:
        yield read_musicxml(file.read_bytes())


def symbols_read(score: Score) -> int:
    """Those of each written bar that is played, less any that do not reach the melody."""
    written = {id(bar): len(bar.chords) for bar in score.bars}
    lost = sum(len(bar.chords) for bar in score.bars) - len(score.perform().chords)
    return sum(written.values()) - lost


def compare_file(file: Path) -> tuple[Counter[str], bool]:
    """The verdicts, and whether repeats were played. Where music21 cannot play them, neither reader does."""
    xml = xml_of(file)
    part: Any = music21.converter.parse(file, forceSource=True).getElementsByClass("Part")[0]
    try:
        played = part.expandRepeats()
    except (music21.exceptions21.Music21Exception, IndexError):
        return compare(read_musicxml(_NAVIGATION.sub(b"", xml)).perform(), part.flatten()), False
    return compare(read_musicxml(xml).perform(), played.flatten()), True


def compare(melody: Melody, played: Any) -> Counter[str]:
    """A verdict on each of music21's chords. Times are quarter notes from the first note."""
    symbols = list(played.getElementsByClass("ChordSymbol"))
    struck = [
        note
        for note in played.notes
        if not isinstance(note, music21.harmony.Harmony) and note.quarterLength and not is_held(note)
    ]

    def their_time(element: Any) -> float:
        return round(float(element.offset - struck[0].offset), 2)

    def our_time(tick: int) -> float:
        return round(int(tick - melody.onsets[0]) / QUARTER, 2)

    roots = {our_time(chord.tick): chord.root_class for chord in melody.chords}
    our_notes = dict(zip(map(our_time, melody.onsets), melody.pitches.tolist(), strict=True))
    their_notes = {their_time(note): max(pitch.midi for pitch in note.pitches) for note in struck}
    parting = min((time for time, _ in our_notes.items() ^ their_notes.items()), default=float("inf"))
    verdicts: Counter[str] = Counter()
    seen = set()
    for symbol in symbols:
        time, root = their_time(symbol), symbol.root().pitchClass if symbol.pitches else None
        if time in roots and roots[time] == root:
            verdicts[AGREES] += 1
        elif time in seen:
            verdicts[STACKED] += 1
        else:
            verdicts[OTHER_ROUTE if time >= parting else OTHER] += 1
        seen.add(time)
    return verdicts


def is_held(note: Any) -> bool:
    return bool(note.tie and note.tie.type != "start")


def check(folder: Path, music21_every: int) -> None:
    files = sorted(file for file in folder.rglob("*") if file.suffix in (".abc", ".xml", ".musicxml", ".mxl"))
    written = read = as_written = 0
    verdicts: Counter[str] = Counter()
    for index, file in enumerate(files):
        scores = list(scores_in(file))
        written += symbols_written(file)
        read += sum(map(symbols_read, scores))
        if file.suffix != ".abc" and index % music21_every == 0:
            found, has_played_repeats = compare_file(file)
            as_written += not has_played_repeats
            verdicts += found
            if found[OTHER] or found[OTHER_ROUTE]:
                print(f"{file.name}: {found[OTHER_ROUTE]} after the notes part, {found[OTHER]} otherwise", flush=True)
    print(f"{folder}: {read:,} of {written:,} symbols are read ({read / max(written, 1):.2%})", flush=True)
    for verdict, count in verdicts.most_common():
        print(f"  {count:,} of music21's {verdicts.total():,} ({count / verdicts.total():.2%}) {verdict}")
    if as_written:
        print(f"  {as_written:,} files were compared as written, since music21 cannot play their repeats")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--music21-every", type=int, default=1, metavar="N", help="compare only every Nth file")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for folder in arguments.folders:
        check(folder, arguments.music21_every)


if __name__ == "__main__":
    main()
