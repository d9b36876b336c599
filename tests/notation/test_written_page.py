"""The writers put back what the page holds."""

from dataclasses import replace
from xml.etree import ElementTree

import music21
import pytest
from helpers import read_abc

import hf_symbolic as hs
from hf_symbolic.analysis.bars import Bars

SONG = """X:1
T:Sung
T:Said
C:A <b>Writer</b> & Co
O:Wales
N:CC0
M:C|
L:1/4
Q:"Andante" 1/2=60
K:G
[P:Verse] !p!D |: (G A) {c}B .B | !trill!d2 ^c =c |1 !fermata!B3 D :|2 G4 ||
w:The morn- ing sun is ris- ing a- gain The sky
w:* eve- ning star is fall- ing to- night
W:And so on
"""


def tune_of(music, header="M:4/4\nL:1/4\nK:C"):
    (tune,) = read_abc(f"X:1\n{header}\n{music}")
    return tune


def body(tune):
    return " ".join(hs.dumps(tune, "abc").split("\nK:")[1].splitlines()[1:])


def through_musicxml(tune):
    return hs.loads(hs.dumps(tune, "musicxml"), "musicxml")[0]


@pytest.mark.parametrize(
    "music",
    [
        "C4 | C4 | C4 | C4 | C4 | C4 | C4 | C4 |]",  # no repeat is invented
        "|: C4 |1 D4 :|2 E4 || F4 |]",
        "|: C4 |1,2 D4 :|3 E4 |]",
        "|: C4 | D4 ::| E4 |]",
        "G |: C4 | D3 :: E | F4 | G3 :|",
        "|: C2 D2- |1 D4 :|2 D2 E2 |]",
        "C4 | D4 G | E3 | F4 |]",  # bars of the wrong length
        "z4 | z2 C2 | D4 | z4 |]",
        "C4 | [M:3/4] D3 | [M:4/4] E4 |]",
        "C2 ^D _E | _G ^F ^B2 |]",
        "C4 || [K:Ab] A2 [K:E] F2 |]",
        "(C2- !fermata!C) !f!z | !<(!D2 !<)!E2 |]",
        "{^c}d2 =c {de}f |]",
    ],
)
def test_bars_signs_and_spellings_come_back_through_both_formats(music):
    tune = tune_of(music)
    assert body(tune) == body(through_musicxml(tune)) == music


def test_free_time_stays_free():
    tune = tune_of("C D E F G A B | c2 |]", "M:none\nL:1/4\nK:C")
    assert "\nM:none\n" in hs.dumps(through_musicxml(tune), "abc")
    assert body(tune) == "C D E F G A B | c2 |]"


def test_another_reader_finds_each_mark_on_its_note():
    score = music21.converter.parseData(hs.dumps(read_abc(SONG)[0], "musicxml"), format="musicxml")
    notes = [note for note in score.recurse().notes if not note.duration.isGrace]
    assert [note.lyrics[0].text for note in notes][:5] == ["The", "morn", "ing", "sun", "is"]
    assert [note.lyrics[1].text for note in notes[1:3]] == ["eve", "ning"]
    assert [note.name for note in score.recurse().notes if note.duration.isGrace] == ["C"]
    marks = {n: mark.name for n, note in enumerate(notes) for mark in (*note.articulations, *note.expressions)}
    assert marks == {4: "staccato", 5: "trill", 8: "fermata"}
    (slur,) = score.recurse().getElementsByClass("Slur")
    assert (slur.getFirst(), slur.getLast()) == (notes[1], notes[2])
    assert score.recurse().getElementsByClass("TimeSignature")[0].symbol == "cut"
    assert score.metadata.composer == "A <b>Writer</b> & Co"


def test_the_picture_has_the_words_as_text():
    svg = ElementTree.fromstring(hs.dumps(read_abc(SONG)[0], "svg"))
    texts = {text.strip() for text in svg.itertext()}
    assert texts >= {"Sung", "Said", "A <b>Writer</b> & Co", "Wales", "CC0", "And so on", "Andante", "Verse", "eve"}


def test_transposing_moves_keys_spellings_and_grace_notes():
    tune = tune_of("{^F}G2 ^D _E || [K:F] B4 |]").transpose(2)
    assert body(tune) == "{^G}A2 ^E =F || [K:G] c4 |]"


def test_a_jump_stays_a_jump_and_names_its_goal():
    tune = tune_of("C4 | D4 !fine! || E4 !D.C.! |]")
    xml = ElementTree.fromstring(hs.dumps(tune, "musicxml"))
    assert len(xml.findall(".//measure")) == 3
    assert [words.text for words in xml.iter("words")] == ["Fine", "D.C. al Fine"]
    assert (Bars(tune).numbers, through_musicxml(tune)) == ([1, 2, 3, 1, 2], tune)


def test_parts_in_a_stated_order_are_written_out_only_in_musicxml():
    tune = tune_of("P:A\nC4 ||\nP:B\n|: D4 :|", "M:4/4\nL:1/4\nP:ABA\nK:C")
    assert "\nP:ABA\n" in hs.dumps(tune, "abc") and read_abc(hs.dumps(tune, "abc")) == [tune]
    assert through_musicxml(tune).pitches.tolist() == [60, 62, 62, 60]
    assert ">Play ABA<" in hs.dumps(tune, "svg")


def test_a_change_to_one_playing_writes_the_repeat_out_and_keeps_its_marks():
    tune = tune_of("|: (C2 D2) | !trill!E4 :|")
    changed = tune.with_notes(tune.onsets, tune.ends, [60, 62, 64, 60, 62, 65])
    assert body(changed) == "(C2 D2) | !trill!E4 | (C2 D2) | !trill!F4 |]"


def test_a_found_repeat_leaves_no_half_of_a_slur():
    tune = tune_of("(G4 | C4) | D4 | E4 | (F4 | C4) | D4 | E4 | (F4 | G4) |]")
    music = body(replace(tune, page=tune.written_out))
    assert ":|" in music and music.count("(") == music.count(")")


def test_a_line_too_full_to_engrave_is_divided():
    tune = tune_of("C/D/E/F/ G/A/B/c/ |" * 8 + "\nC4 |]")
    assert [line.count("|") for line in hs.dumps(tune, "abc").splitlines()[-3:]] == [4, 4, 1]


@pytest.mark.parametrize(
    ("music", "numbers"),
    [
        ("G |: C4 |1 D3 G :|2 D3 A || E4 |]", [0, 1, 2, 1, 3, 4]),
        ("E F G | C4 | D4 | E4 |]", [0, 1, 2, 3]),  # by its notes alone, this would start with a rest
        ("z3 G | C4 |]", [1, 2]),
        ("z | z4 | C4 |]", [0, 1, 2]),
        ("|: G | C4 | D3 :: A | E4 | F3 :|", [0, 1, 2, 1, 2, 3, 4, 3, 4]),
    ],
)
def test_printed_numbers_follow_the_writers_bars(music, numbers):
    tune = tune_of(music)
    bars = Bars(tune)
    assert (bars.numbers, bars.has_pickup, bars.first_number) == (numbers, numbers[0] == 0, numbers[0])
    printed = [each.get("number") for each in ElementTree.fromstring(hs.dumps(tune, "musicxml")).iter("measure")]
    assert [int(number) for number in printed if number.isdigit()] == sorted(set(numbers))


@pytest.mark.parametrize(("music", "times"), [("|1,2 D4 :|3 E4 |]", ["3"]), ("|1,3 D4 :|2,4 E4 :|", ["3", None])])
def test_an_ending_of_several_passes_says_how_often_its_repeat_is_played(music, times):
    xml = ElementTree.fromstring(hs.dumps(tune_of(f"|: C4 {music}"), "musicxml"))
    assert [each.get("times") for each in xml.iterfind(".//repeat[@direction='backward']")] == times
