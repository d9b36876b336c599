from importlib.util import find_spec
from pathlib import Path

import pytest

import hf_symbolic as hs
from hf_symbolic.formats.kern import parse_kern

CORPUS = Path(find_spec("music21").origin).parent / "corpus"


def kern(rows, track=None):
    """Rows are parted by ";" and spines by "~"."""
    return parse_kern(rows.replace(";", "\n").replace("~", "\t").encode(), track)


@pytest.mark.parametrize("name", ["palestrina/Agnus_01.krn", "bach/bwv281.krn"])
def test_the_top_part_agrees_with_music21(name):
    from music21 import converter

    part = converter.parseData((CORPUS / name).read_text("latin-1"), format="humdrum").parts[0]
    notes = part.stripTies().flatten().notes
    read = hs.read(CORPUS / name)[0].to_dict()["notes"]
    expected = [[note.offset - notes[0].offset, note.quarterLength, note.pitch.midi] for note in notes]
    assert [[onset - read[0][0], length, pitch] for onset, length, pitch in read] == expected


def test_durations_chords_graces_key_and_title():
    tune = kern("!!!OTL: Air;**kern;*k[b-];*d:;*M3/2;4.BB- 4.d;8qe;8cc#;12C;6D;4rg;3%2e--;3f;=;0g;*-")
    assert (tune.title, str(tune.key), str(tune.meter)) == ("Air", "D minor", "3/2")
    assert tune.pitches.tolist() == [62, 73, 48, 50, 62, 65, 67]
    assert (tune.durations / 40320).tolist() == pytest.approx([1.5, 0.5, 1 / 3, 2 / 3, 8 / 3, 4 / 3, 8])


def test_parts_are_followed_through_splits_and_exchanges():
    rows = '**kern~**kern~**text;*I"Bass~*~*;*^~*^~*;2C~2E~2g~4c~la;.~.~.~4d~.;*v~*v~*~*~*;*~*v~*v~*;*x~*x~*;2a~2D~.'
    assert kern(rows + ";*-~*-~*-").pitches.tolist() == [67, 69]
    assert kern(rows + ";*-~*-~*-", "bass").pitches.tolist() == [48, 50]


@pytest.mark.parametrize(
    ("rows", "pitches"),
    [
        ("1c;=!|:;1d;=:|!|:;1e;==:|!", [60, 62, 62, 64, 64]),
        ("*>[A,A1,A,A2];*>norep[A,A2];*>A;1c;=;*>A1;1d;=:|!;*>A2;1e;==", [60, 62, 60, 64]),
    ],
)
def test_repeats_are_played(rows, pitches):
    assert kern(f"**kern;{rows};*-").pitches.tolist() == pitches


def test_a_long_file_is_read_whole():
    assert kern("**kern;*M4/4;" + "=;4c;4d;4e;4f;" * 10_000 + "*-").bars == 10_000


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("**kern;4c;4d", "truncated"),
        ("**kern~**kern;4c;*-~*-", "line 2"),
        ("**kern;*>[A,B];*>A;4c;*-", "'B'"),
        ("**kern;4c;*-;**kern;4d;*-", "second piece"),
        ("**kern;4r;*-", "no notes"),
    ],
)
def test_a_damaged_file_names_the_cause(rows, cause):
    with pytest.raises(hs.ReadError, match=cause):
        kern(rows)
