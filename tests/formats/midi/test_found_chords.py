import pytest
import symusic

import hf_symbolic as hs
from hf_symbolic.melody import QUARTER

TUNE = [72, 71, 69, 68]
# In A minor, a bar each. The first is inverted.
ACCOMPANIMENT = [(48, 52, 57), (52, 56, 59), (50, 53, 57), (52, 56, 62)]
CHORDS = [(0, "Am"), (4, "E"), (8, "Dm"), (12, "E7")]


def found(data, format):
    (plain,), (melody,) = hs.loads(data, format), hs.loads(data, format, find_chords=True)
    assert melody.without_chords() == plain.without_chords()
    return [(chord.tick // QUARTER, str(chord)) for chord in melody.chords]


def test_from_the_voices_of_abc_through_a_repeat():
    text = "X:1\nL:1/1\nM:4/4\nK:Am\nV:1\n|:c|B|A|^G:|\nV:2\n|:[E,A,]|[^G,B,]|[F,A,]|[^G,D]:|\nV:3\n|:C,|E,|D,|E,:|\n"
    assert found(text, "abc") == CHORDS + [(time + 16, name) for time, name in CHORDS]


def test_from_the_spines_of_humdrum():
    bars = ["1C 1E 1A\t1cc", "1E 1G# 1B\t1b", "1D 1F 1A\t1a", "1E 1G# 1d\t1g#"]
    assert found("**kern\t**kern\n*M4/4\t*M4/4\n" + "\n=\t=\n".join(bars) + "\n*-\t*-\n", "krn") == CHORDS


def test_from_the_parts_of_musicxml():
    from music21 import chord, musicxml, note, stream

    score = stream.Score([stream.Part(), stream.Part()])
    for pitch, pitches in zip(TUNE, ACCOMPANIMENT, strict=True):
        score.parts[0].append(note.Note(pitch, quarterLength=4))
        score.parts[1].append(chord.Chord(pitches, quarterLength=4))
    assert found(musicxml.m21ToXml.GeneralObjectExporter(score).parse(), "musicxml") == CHORDS


def test_from_the_tracks_of_midi():
    score = symusic.Score(480)
    for name, bars in (("Melody", [[pitch] for pitch in TUNE]), ("Piano", ACCOMPANIMENT)):
        notes = [symusic.Note(1920 * bar, 1920, pitch, 80) for bar, pitches in enumerate(bars) for pitch in pitches]
        score.tracks.append(symusic.Track(name, notes=notes))
    assert found(score.dumps_midi(), "mid") == CHORDS


@pytest.mark.parametrize(
    ("music", "chords"),
    [('V:1\n"F"c|B|\nV:2\n[C,E,G,]|[D,G,]|', [(0, "F")]), ("c|B|A|G|", [])],
    ids=["written", "lone"],
)
def test_written_symbols_win_and_a_lone_line_has_none(music, chords):
    assert found(f"X:1\nL:1/1\nM:4/4\nK:C\n{music}\n", "abc") == chords
