"""Chord symbols in ABC and MusicXML. The readings are model-labelled from the two specifications."""

import pytest
from musicxml_helpers import backup, degree, harmony, note, read, repeat

import hf_symbolic as hs
from hf_symbolic.chord import BASES, Chord
from hf_symbolic.cli import main
from hf_symbolic.formats import scan
from hf_symbolic.formats.musicxml.harmony import kind_and_degrees


def chords(melody):
    return " ".join(f"{onset:g}:{name}" for onset, name in melody.to_dict()["chords"])


def abc(music, key="C"):
    return f"X:1\nM:4/4\nL:1/4\nK:{key}\n{music}\n"


@pytest.mark.parametrize(
    ("music", "expected"),
    [
        ('"G7"G|"C"c2"C"c2|', "3:G7 4:C 6:C"),
        ('|:"C"c4|1"F"f4:|2"G"g4|]', "0:C 4:F 8:C 12:G"),
        ('"C"c4"^Fine"|"G"g4"D.C."|]', "0:C 4:G 8:C"),
        ('"C"z2"F"x"G"{ag}g|', "0:C 2:F 3:G"),
        ('"C"(3c"F"f"G"g c2|', "0:C 0.666667:F 1.33333:G"),
        ('"C"c>"F"f"G"g<"C"c|', "0:C 1.5:F 2:G 2.5:C"),
        ('"C"c2-"F"c2-|"G"c4|', "0:C 2:F 4:G"),
        ('c4"G"|\ng4|', "4:G"),
        ('"C"[ceg]2["G"gb]2|', "0:C 2:G"),
        ('"C"y c4|', "0:C"),
        ('"C"c4"G7"y|"C"c4"F"y|', "0:C 2:G7 4:C 6:F"),
        ('"C"c4"G7"y|g4|', "0:C 4:G7"),
        ('"G;Em"g"G\\nEm"g"G(Em)"g"G""Em"g|', "0:G 1:G 2:G 3:G"),
        ('"Am D7"a4|', "0:Am 2:D7"),
        ('"^A"a"_G"g"<C"c"^up""F"f|', "3:F"),
        ('"D/f+"d"B\\b"d"F\\u266fm"d"N.C."d|', "0:D/F# 1:Bb 2:F#m 3:N.C."),
        ('c4 & "C"x3"G"x|c4|', "0:C 3:G"),
        ('V:1\n|:Z2|c4:|\nV:2\n"C"x4|"F"x4|"G"x4|', "0:C 4:F 8:G 12:C 16:F 20:G"),
        ('c4!segno!|d4|\nV:2\nx4|"G"x4|', "4:G"),
        ('V:1\n"C"c4|\nV:2\n"D"x2"A"x2|', "0:C"),
        ('V:1\nc4|\nV:2\n"C"x0|', ""),
        ('"C"c2"^segno""F"f2|"G"g4"^D.S."|', "0:C 2:F 4:G 8:F 10:G"),
    ],
)
def test_abc_chords_fall_at_their_times(music, expected):
    assert chords(hs.loads(abc(music), "abc")[0]) == expected


def test_abc_chords_are_transposed_with_the_notes():
    assert chords(hs.loads(abc('"G"g2"D7/F#"a2|', "G transpose=1"), "abc")[0]) == "0:Ab 2:Eb7/G"


def test_other_text_is_counted_and_shown(tmp_path, capsys):
    file = tmp_path / "tune.abc"
    file.write_text(abc('"J7"c"slow"d"^loud"e" "f|"Am"a2"E7"g2"Fine"|'))
    assert [outcome.unread for outcome in scan(file)] == [("J7", "slow")]
    assert main(["inspect", str(file)]) == 0
    printed = capsys.readouterr().out
    assert "chords: % | Am E7\n" in printed
    assert "2 texts were not read as chords, such as 'J7', 'slow'" in printed


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (harmony("F#", "half-diminished"), "F#m7b5"),
        (harmony("Bb", more="<bass><bass-step>A</bass-step><bass-alter>-1</bass-alter></bass>"), "Bb/Ab"),
        (harmony("D", more="<inversion>1</inversion>"), "D/F#"),
        (harmony("G", "dominant", degree(9, -1) + degree(5, 1, "alter")), "G7#5b9"),
        (harmony("G", "dominant", degree(5, -1, "alter"), text="7"), "G7b5"),
        (harmony("G", "suspended-fourth", degree(7) + degree(9)), "G9sus4"),
        (harmony("G", "dominant", degree(3, 0, "subtract") + degree(4)), "G7sus4"),
        (harmony("C", "minor", degree(7, 1)), "Cm(maj7)"),
        (harmony("C", "major", degree(9)), "Cadd9"),
        (harmony("C", "major-sixth", degree(9)), "C69"),
        (harmony("C", "half-diminished", degree(5, 1, "alter")), "Cm7"),
        (harmony("C", "half-diminished", degree(5, -1, "alter")), "Cm7b5"),
        (harmony("C", "half-diminished", degree(7, -1, "alter")), "Cdim7"),
        (harmony("C", "minor-seventh", degree(7, 1, "alter")), "Cm(maj7)"),
        (harmony("C", "major-seventh", degree(7, -1, "alter")), "C7"),
        (harmony("C", "minor", degree(3, 1, "alter")), "C"),
        (harmony("C", "dominant-ninth", degree(7, 0, "subtract")), "Cadd9"),
        (harmony("C", "dominant-ninth", degree(9, 0, "subtract")), "C7"),
        (harmony("C", "dominant-13th", degree(9, 0, "subtract")), "C7add13"),
        (harmony("C", "dominant", degree(5, -1, "alter") + degree(5, 1, "alter")), "C7b5#5"),
        (harmony("C", "augmented-seventh", degree(5, -1)), "Caug7b5"),
        (harmony("C", "other", degree(1) + degree(3, -1) + degree(5) + degree(7)), "Cm7"),
        (harmony("C", "major", "<inversion>1</inversion>" + degree(2)), "Cadd2/E"),
        (harmony("C", "suspended-fourth", "<inversion>1</inversion>"), "Csus4/F"),
        (harmony("D", more=harmony("C", "dominant", "<inversion>1</inversion>" + degree(9, -1))[9:-10]), "D"),
        (harmony("C", "other", text="7alt"), "C7#5#9"),
        (harmony("C", " min7 "), "Cm7"),
        (harmony("C", "none", text="N.C."), "N.C."),
        (harmony("C", "none"), "N.C."),
    ],
)
def test_musicxml_chords_are_named(written, name):
    assert chords(read(written + note("C"))) == f"0:{name}"


@pytest.mark.parametrize("base", BASES)
def test_musicxml_degrees_alone_give_back_a_chords_notes(base):
    for changes in ("", "sus4", "no5", "b5", "#5", "b5#5", "b9", "#11", "add2", "#9b13"):
        chord = Chord(0, base + changes)
        kind, degrees = kind_and_degrees(chord)
        (back,) = read(harmony("C", kind, "".join(degree(*each) for each in degrees)) + note("C")).chords
        assert back.pitch_classes == chord.pitch_classes, (str(chord), str(back))


C, F, G = harmony("C"), harmony("F"), harmony("G")


@pytest.mark.parametrize(
    ("bars", "expected"),
    [
        ([C + harmony("G", more="<offset>3</offset>") + note("C")], "0:C 3:G"),
        ([note("C") + harmony("G", more="<offset>-1</offset>")], "3:G"),
        ([C + G + note("C"), C + F + G + note("C")], "0:C 2:G 4:C 6:F 7:G"),
        ([note("C") + backup(4) + C + "<forward><duration>1</duration></forward>" + G], "0:C 1:G"),
        ([C + note("C") + backup(4) + C + note("E", more="<staff>2</staff>")], "0:C"),
        ([note("C") + G, note("D")], "4:G"),
        ([C + note("C"), G + note("D") + repeat("backward", "right")], "0:C 4:G 8:C 12:G"),
        ([C + note("C", 2) + repeat("backward", "middle") + G + note("D", 2)], "0:C 2:C 4:G"),
        ([C + F.replace("<harmony", '<harmony type="alternate"') + note("C")], "0:C"),
    ],
)
def test_musicxml_chords_fall_at_their_times(bars, expected):
    assert chords(read(*bars)) == expected


def test_musicxml_chords_are_transposed_with_the_notes():
    in_b_flat = "<key><fifths>2</fifths></key><transpose><chromatic>-2</chromatic></transpose>"
    assert chords(read(harmony("E", "minor") + C + note("E"), attributes=in_b_flat)) == "0:Dm 2:Bb"


def test_musicxml_chords_come_from_another_part_and_odd_ones_are_counted(tmp_path):
    numeral = "<harmony><function>V</function><kind>major</kind></harmony>"
    guitar = f'<part id="G"><measure>{C}{G}</measure><measure>{numeral}{harmony("H")}</measure></part>'
    voice = f'<part id="V"><measure>{note("C")}</measure><measure>{note("D")}</measure></part>'
    (tmp_path / "song.xml").write_text(f"<score-partwise>{guitar}{voice}</score-partwise>")
    (outcome,) = scan(tmp_path / "song.xml")
    assert (chords(outcome.melody), len(outcome.unread)) == ("0:C 2:G", 2)
