import pytest
from helpers import melody
from musicxml_helpers import harmony

import hf_symbolic as hs
from hf_symbolic.formats.chords.chart import read_chart
from hf_symbolic.formats.progression import read_progression
from hf_symbolic.melody import QUARTER, Meter


def abc(music):
    return f"X:1\nM:4/4\nL:1/4\nK:Em\n{music}\n"


def chords(given, meter="4/4"):
    found = read_progression(given).chords_in(Meter.parse(meter))
    return " ".join(f"{chord.tick / QUARTER:g}:{chord}" for chord in found)


@pytest.mark.parametrize(
    "text",
    [
        "Em | D | Em D | Em",
        "| Em | D | Em D | Em |",
        "||Em|D||Em D|Em|]",
        "Em | D |\r\n| Em D | Em |\r\n",
        "Em | D\n\nEm D | Em",
        "em | d | em, d | e-",
        "Em / / / | D . . . | Em - D - | Em///",
        "Em|D|Em/ D/|Em...",
        "# a reel\nVerse:\nEm | D\n[Chorus] Em D | Em",
        '"Em" | "D" | "Em" "D" | "Em"',
        ["Em", "D", "Em D", "Em"],
        [[0, "Em"], [4, "D"], [10, "D"], [8, "Em"], [12, "Em"]],
        abc('"Em"z4|"D"z4|"Em"z2"D"z2|"Em"z4|]'),
        abc('"Em"x4|"D"x4|"Em"x2"D"x2|"Em"X|' + "z4|" * 8),
        abc('"Em"/ / / /|"D"////|"Em"/ / "D"/ /|"Em"y|'),
        abc('"Em"|"D"|"Em""D"|"Em"|'),
        abc('"Em"e4|"D"d4|"Em"z2"D"z2|"Em"z4|]'),
    ],
)
def test_one_progression_written_in_many_ways(text):
    assert chords(text) == "0:Em 4:D 8:Em 10:D 12:Em"
    assert (read_progression(text).bars, read_progression(text).has_pickup) == (4, False)


@pytest.mark.parametrize("text", ["Am F C", "Am, F, C", "Am - F - C", "Am-F-C", "am\nf\nc", "Am\N{EN DASH}F → C"])
def test_with_no_bar_lines_each_chord_has_a_bar(text):
    assert chords(text) == "0:Am 4:F 8:C"


@pytest.mark.parametrize(
    ("text", "meter", "expected", "bars"),
    [
        ("C G|", "3/4", "0:C 2:G", 1),
        ("C G|", "6/8", "0:C 1.5:G", 1),
        ("C F G|", "4/4", "0:C 2:F 3:G", 1),
        ("C F G|", "6/8", "0:C 1:F 2:G", 1),
        ("C F G|", "2/2", "0:C 2:F 3:G", 1),
        ("Esus4 | C7/sus4 | B", "2/4", "0:Esus4 2:C7sus4 4:B", 3),
        ("C / G|/ F", "4/4", "0:C 2:G 5:F", 2),
        ("C G | % | | N.C. | |", "2/4", "0:C 1:G 2:C 3:G 6:N.C.", 5),
        ("F |: C :|: G :| x3", "2/4", "0:F 2:C 4:C 6:G 8:G 10:G", 6),
        ("|: C |1 F :|2. G ||", "2/4", "0:C 2:F 4:C 6:G", 4),
        ("|: C :| |: G :: F :|", "2/4", "0:C 2:C 4:G 6:G 8:F 10:F", 6),
        ("bb/d C7(#9,b13) | A-7 C6/9", "2/4", "0:Bb/D 1:C7#9b13 2:Am7 3:C69", 2),
    ],
)
def test_typed_chords_fall_on_beats(text, meter, expected, bars):
    assert (chords(text, meter), read_progression(text).bars) == (expected, bars)


@pytest.mark.parametrize(
    ("typed", "plainly"),
    [
        ("[A]\nC | G\n[B]\nF | G", "C | G | F | G"),
        ("A\nC | G\nB\nF | G\nA'\nC | F", "C | G | F | G | C | F"),
        ("A\nC G\n\nB\n\nF G\nC", "C | G | F | G | C"),
        ("[A] C | G\nB part\nF\n(C)\nG", "C | G | F | G"),
        ("A\nD\nE\nA", "A | D | E | A"),
        ("[A] [D]\n[E]", "A | D | E"),
        ("D | E\nA\nD | E", "D | E | A | D | E"),
        ("C G Am F x2", "C | G | Am | F | C | G | Am | F"),
        ("F\n| C | G | (2x)\nAm", "F | C | G | C | G | Am"),
        ("Capo: 2\nC G/B Am", "D | A/C# | Bm"),
        ("Capo on 3rd fret\nTempo: 90\nG Em", "Bb | Gm"),
        ("Capo II: C G", "D | A"),
        ("Key: G (capo 2)\nG C", "A | D"),
        ("Do Lam\nRé/// Sol/ Do/", "C | Am | D | G C"),
        ("No capo\nC G", "C | G"),
        ("C/// G///", "C | G"),
        ("C//// G////", "C | G"),
        ("C/// F/ G/ C", "C | F G | C"),
        ("C / / / / / / / G", "C | | G"),
        ("C / G / Am / F", "C | G | Am | F"),
        ("| Am - F - C - G |", "Am F C G |"),
        ("| C // G // |", "C G |"),
        ("Do | Fa", "C | F"),
        ("do la- re7 sol7/si", "C Am D7 G7/B"),
        ("Ré | Sib | FA#m | Do7+", "D | Bb | F#m | Cmaj7"),
        ("C | Do | Fa | Fadd9", "C | Ddim | Faug | Fadd9"),
        ("Em | H7 | B | D/Fis | Asus4", "Em | B7 | Bb | D/F# | Asus4"),
        ("Es | As | B7 | c-moll", "Eb | Ab | Bb7 | Cm"),
        ("E | Cism | B7", "E | C#m | B7"),
        ("Bes | Es | B", "Bb | Eb | B"),
        ("Key: F\nF | B | C7", "F | Bb | C7"),
        ([[0, "Do"], [4, "Fa"]], "C | F"),
        (abc('"Do"|"Lam"|'), "C | Am"),
    ],
)
def test_a_chart_is_read_as_meant(typed, plainly):
    assert chords(typed) == chords(plainly)


@pytest.mark.parametrize("key", ["C", "D"])
def test_under_a_capo_the_key_is_the_one_that_sounds(key):
    assert str(read_progression(f"Key: {key}\nCapo 2\nC F G7").key) == "D major"


def test_a_text_file_may_name_its_meter_and_key(tmp_path):
    (tmp_path / "waltz.txt").write_text("Key: G\n3/4 | G | C D7 |", encoding="utf-16")
    found = read_progression(str(tmp_path / "waltz.txt"))
    assert (found.title, str(found.key), found.meter, found.bars) == ("waltz", "G major", Meter(3, 4), 2)


def test_a_musicxml_chart_needs_no_notes(tmp_path):
    opening = "<attributes><time><beats>3</beats><beat-type>4</beat-type></time></attributes>"
    rest = "<note><rest/><duration>3</duration></note>"
    bars = "</measure><measure>".join([opening + harmony("C") + harmony("G") + rest, harmony("A", "minor"), rest])
    (tmp_path / "chart.xml").write_text(f"<score-partwise><part><measure>{bars}</measure></part></score-partwise>")
    assert chords(tmp_path / "chart.xml", "3/4") == "0:C 2:G 3:Am"
    assert read_progression(tmp_path / "chart.xml").bars == 3


def test_a_tune_gives_its_pickup_and_meters(tmp_path):
    notes, names = [[3, 1, 60], [4, 4, 62], [8, 3, 64]], [[3, "G7"], [4, "C"], [7, "F"]]
    tune = melody(notes, meter_changes=[[8, "3/4"]], chords=names)
    hs.write(tune, tmp_path / "tune.mxl")
    hs.write(tune, tmp_path / "tune.mid")
    for given in (tune, tmp_path / "tune.mxl", tmp_path / "tune.mid"):
        found = read_progression(given)
        assert (found.has_pickup, found.bars, found.meters) == (True, 3, tune.meters)
        assert found.chords_in(Meter()) == tune.chords
    assert chords(tune, "6/8") == "1.5:G7 3:C 4.5:F"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("Em | D | Jm D", "bar 3: 'Jm' is not a chord"),
        ("Em D/J", "bar 2: 'D/J' is not a chord"),
        ("C a d G", "'a' among capitals may be major or minor"),
        ("Capo: high\nC G", "not a fret"),
        ("Chorus: (x2)\nF G", "does not say what to repeat"),
        ("C G\nI found a love", "'I' is not a chord"),
        ("C G/ D/", "needs bar lines"),
        ("C/// G Am F C", "needs bar lines"),
        pytest.param("C G " * 100 + "x999", "limit of 200,000", id="long repeat"),
        ("% | C", "bar 1: '%' repeats"),
        ("C | G | x2 | F", "needs repeat signs"),
        ("", "no chords"),
        ("| / |", "no chords"),
        ([], "no chords"),
        ("missing.abc", "no such file"),
        ("my chords.txt", "no such file"),
        ("charts/blues", "no such file"),
        (abc("cdef|"), "no chord symbols"),
        (abc('"C"c4|') + "\n" + abc('"G"c4|'), "2 tunes"),
        (melody([[0, 1, 60]]), "no chord symbols"),
        ([[-1, "C"]], "chord 1 starts before"),
        ([[0, "C"], [0, "G"]], "chord 2 starts at the same time"),
        ([[float("nan"), "C"]], "chord 1 is not"),
        (7, "not a int"),
        pytest.param("C " * 40 + "|", "limit of 32", id="full bar"),
        pytest.param("C|" * 20_001, "limit of 20,000", id="many bars"),
        pytest.param("C " * 200_000, "limit of 200,000", id="long text"),
    ],
)
def test_a_mistake_is_named(given, message):
    with pytest.raises(hs.UserError, match=message):
        read_progression(given)


@pytest.mark.parametrize(
    ("key", "written", "meant"),
    [
        ("C", "Do Lam Fa Sol7 Do7 Rem", "C Am F G7 C7 Dm"),
        ("C", "C Do Fa Solo", "C Ddim Faug"),
        ("D", "D Hm Fis7 B G/H", "D Bm F#7 Bb G/B"),
        ("F", "F B C7", "F Bb C7"),
        ("F", "Bb B Am", "Bb B Am"),
        ("G", "H H", ""),  # the heel, in a dance
    ],
)
def test_an_abc_tune_may_name_its_chords_in_another_language(key, written, meant):
    (tune,) = hs.loads(f"X:1\nL:1/1\nK:{key}\n" + "".join(f'"{name}"C|' for name in written.split()), "abc")
    assert " ".join(map(str, tune.chords)) == meant


def test_b_for_c_flat_is_not_taken_for_german():
    (tune,) = hs.loads('X:1\nL:1/1\nK:Ebm\n"Ebm"E|"B"G|"Db"F|', "abc")
    assert [str(chord) for chord in tune.chords] == ["Ebm", "B", "Db"]


@pytest.mark.parametrize(("key", "meant"), [("F", "Bb"), ("Bb", "Bb"), ("Gm", "Bb"), ("Cm", "B"), ("E", "B")])
def test_abc_and_a_typed_chart_agree_on_the_german_b(key, meant):
    (tune,) = hs.loads(f'X:1\nL:1\nK:{key} clef=treble\n"F"F|"B"F|', "abc")
    assert str(tune.chords[1]) == str(read_chart(f"Key: {key}\nF | B").bars[1][0]) == meant
