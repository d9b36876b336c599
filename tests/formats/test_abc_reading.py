"""ABC's fields, jumps and rarer syntax. The readings are model-labelled from the 2.1 and 2.2 standards."""

import pytest

from hf_symbolic.formats.abc.book import split_tunes
from hf_symbolic.formats.abc.reader import parse_tune
from hf_symbolic.melody import QUARTER

LETTERS = dict(zip((60, 62, 64, 65, 67, 69, 71), "CDEFGAB", strict=True))


def read(body, key="C", meter="4/4", header=""):
    (lines,) = split_tunes(f"X:1\nM:{meter}\nL:1/4\n{header}K:{key}\n{body}\n")
    return parse_tune(lines)


def letters(melody):
    return "".join(LETTERS[pitch] for pitch in melody.pitches.tolist())


@pytest.mark.parametrize(
    ("key", "added_to_c_f_g"),
    [
        ("Amix=g", [1, 1, 0]),
        ("A mixolydian =c", [0, 1, 0]),
        ("A Dorian=f", [0, 0, 0]),
        ("Am=g ^f", [0, 1, 0]),
        ("D=c", [0, 1, 0]),
        ("Dmaj =c clef=bass", [0, 1, 0]),
        ("D ^g=c", [0, 1, 1]),
        ("Dexp ^g", [0, 0, 1]),
        ("D exp =c __g", [0, 0, -2]),
        ("Hp stafflines=5", [1, 1, 0]),
        ("D alto m=c", [1, 1, 0]),
        ("D clef = bass middle = d", [1, 1, 0]),
        ('D nm="first =c" cue=on', [1, 1, 0]),
        ("D none", [1, 1, 0]),
        ("C t=-2", [-2] * 3),
        ("C transpose=3 octave=-1", [-9] * 3),
        ("C treble-8", [-12] * 3),
        ("C clef=G+15", [24] * 3),
        ("C treble_8", [0] * 3),
        ("C shift=CG", [7] * 3),
        ("C sound=c_B", [-2] * 3),
        ("C score=CG", [0] * 3),
        ("C instrument=_B", [-2] * 3),
        ("C instrument=_B/c", [0] * 3),
    ],
)
def test_key_field(key, added_to_c_f_g):
    assert (read("CFG2|", key).pitches - [60, 65, 67]).tolist() == added_to_c_f_g


def test_a_shift_moves_the_key_too():
    assert str(read("D4|", "Dm shift=DE").key) == "E minor"


@pytest.mark.parametrize(
    ("field", "body", "meters"),
    [
        ("3/4 4/4", "C3|D4|E3|", ["3/4", "4/4", "3/4"]),
        ("2/4, C", "C4|D2|", ["4/4", "2/4"]),
        ("6/8 (3/4)", "C3|D3|", ["6/8"]),
        ("3/8+2/4", "C7/2|", ["7/8"]),
        ("( 2 + 3 ) / 8", "C5/2|", ["5/8"]),
    ],
)
def test_meter_field(field, body, meters):
    assert [str(meter) for meter in read(body, meter=field).meters] == meters


@pytest.mark.parametrize(
    ("body", "played"),
    [
        ('C4|"^Fine"D4||E4|"_D.C. al Fine"F4|]', "CDEFCD"),
        ("C4|D4+fine+||E4+dacapo+|]", "CDECD"),
        ("C4|HD4||E4!D.C.!|]", "CDECD"),
        ('C4|D4"End"||E4|]"D.C."', "CDECD"),
        ("|:C4|1D4:|2E4!fine!||F4!D.C.alfine!|]", "CDCEFCE"),
        ('|:C4!fine!:|D4"D.C. with repeats"|]', "CCDCC"),
        ("C4|!segno!D4|E4!fine!||F4!D.S.!|]", "CDEFDE"),
        ("C4S|D4|E4!D.S.!|]", "CDEDE"),
        ("C3SD|E4!fine!||F3!D.S.!|]", "CDEFDE"),
        ("C4|SD4O|E4!D.S.alcoda!||OF4|]", "CDEDF"),
        ("C4!dacoda!|D4!D.C.!||E4|!coda!F4|]", "CDCF"),
        ('C4"^To Coda"|D4"^Fine"|E4"D.C. al Fine"||"^Coda"F4|]', "CDECD"),
        ('C4"Fine"|D4"To Coda"|E4"Da Capo al Coda"||\nP:Coda\nF4|]', "CDECDF"),
        ("|:C4O|D4:|OE4|]", "CDCE"),
        ('G|C4!fine!||D3"D.C."A|]', "GCDAC"),
        ('C4|"^tacet on D.C."D4|"D/C"E4|"Dsus"F4|"D C"G4|]', "CDEFG"),
        ("C4|D4!D.S.!|]", "CD"),
        ("C4|D4+a bit faded+|]", "CD"),
        ("C2 ! D2 ! |E4|]", "CDE"),
        ("(&C4|D4&E4|F4&G4|A4&)|B4|", "CDB"),
        ("C4|D4|&&E4|F4|G4|", "CDG"),
        ("C4&E4|D4|", "CD"),
        ("C4|D4||\n\nAm | F | G7 C | C/E", "CD"),
        ("C4|D4|\n\nAm | Dm | E7 |", "CD"),
        ("C4|D4:|\n\nE F G A | B4 |", "CDCDEFGAB"),
    ],
)
def test_order_of_play(body, played):
    assert letters(read(body)) == played


def test_defined_symbols_stand_for_their_meaning():
    header = "U:w=!fine!\nU:S=!slide!\nU:p=!D.C.!\n"
    assert letters(read("C4|\nwD4\n||SE4|pF4|]", header=header)) == "CDEFCD"


def test_an_order_of_parts_overrides_jumps():
    assert letters(read("P:A\nC4!fine!||\nP:B\nD4!D.C.!|]", header="P:ABA\n")) == "CDC"


@pytest.mark.parametrize("body", ["C-3C|", "C-3/2C5/2|", "[C-2G,-2][C2G,2]|"])
def test_tie_before_the_length(body):
    assert read(body).ends.tolist() == [4 * QUARTER]
