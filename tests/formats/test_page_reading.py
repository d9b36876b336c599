"""What the ABC, MusicXML and Humdrum readers put on a melody's page."""

import pytest
from musicxml_helpers import backup, harmony, note, read, repeat

import hf_symbolic as hs
from hf_symbolic.formats.abc.lyrics import lyric_lines
from hf_symbolic.formats.abc.reader import parse_tune
from hf_symbolic.formats.kern import parse_kern
from hf_symbolic.formats.musicxml import parse_musicxml
from hf_symbolic.formats.score.route import odd_bars
from hf_symbolic.melody import QUARTER
from hf_symbolic.page import Marking


def abc(music, header="", key="C"):
    return parse_tune(f"X:1\nT:Tune\n{header}M:4/4\nL:1/4\nK:{key}\n{music}".splitlines())


def kern(*lines):
    return parse_kern("\n".join(lines).replace(" & ", "\t").encode())


def marks(tune):
    """Each as its time in quarters, its kind, and any text and number."""
    return "; ".join(
        " ".join(filter(None, [f"{each.tick / QUARTER:g}", each.kind, each.text, each.number and str(each.number)]))
        for each in tune.written.markings
    )


def words(tune, verse=1):
    sung = (each for each in tune.written.markings if each.kind == "syllable" and each.number == verse)
    return " ".join(f"{each.tick // QUARTER}:{each.text}" for each in sung)


def chords(tune):
    return " ".join(f"{onset:g}:{name}" for onset, name in tune.to_dict()["chords"])


@pytest.mark.parametrize(
    ("music", "expected"),
    [
        ("(CD) ~E .F", "0 slur-start; 1 slur-stop; 2 decoration roll; 3 decoration staccato"),
        (
            "{/g}C {^fg}D2 E{GA}|",
            "0 slashed-grace G5 8; 1 grace F#5 16; 1 grace G5 16; 3 after-grace G4 16; 3 after-grace A4 16",
        ),
        ("({g}C) (D) E2", "0 grace G5 8; 0 slur-start 1; 0 slur-stop"),
        ("C2-HC Hz|D", "2 decoration fermata; 3 decoration fermata"),
        ("C4 !fermata!|D4", "0 decoration fermata"),
        ("!p!C !<(!D E !<)!F", "0 dynamic p; 1 hairpin-start <; 3 hairpin-stop <"),
        ('"^rit."C "_fp"D "slow"E "_low"F', "0 words rit.; 1 dynamic fp; 2 words slow; 3 words low 1"),
        ('[P:Trio]C4|[Q:"Slower" 1/2=30]D4', "0 part Trio; 4 tempo Slower; 4 metronome 60"),
        ("^D _E D ^E", "0 spelling D#4; 1 spelling Eb4; 2 spelling D#4; 3 spelling E#4"),
        ("C4|[K:Ab]A2 [K:Ab]B2|[K:clef=bass]C4", "4 key Ab major"),
        ("(C D E F", ""),
    ],
)
def test_abc_markings_stand_on_their_notes(music, expected):
    assert marks(abc(music)) == expected


def test_a_transposing_voice_is_spelt_as_it_sounds():
    assert marks(abc("{g}^G4|[K:A]A4", key="D transpose=-2")) == "0 spelling F#4; 0 grace F5 8; 4 key G major"


@pytest.mark.parametrize(
    ("music", "expected"),
    [
        ("CDEF|GABc\nw:A bad-ge | fa_ * ded", "0:A 1:bad- 2:ge 4:fa_ 7:ded"),
        ("CzD-D|E4\nw:1.~one two\\-fold * end", "0:1. one 2:two-fold 4:end"),
        ("CDEF|\nGABc\nw:sung from here on", "4:sung 5:from 6:here 7:on"),
        ("CDEF|\nGABc\nw:a b c d e f g h", "0:a 1:b 2:c 3:d 4:e 5:f 6:g 7:h"),
        ("CD\\\nEF\nw:a b\n+:c d", "0:a 1:b 2:c 3:d"),
        ("CD\\\nw:a b\nEF\nw:c d", "0:a 1:b 2:c 3:d"),
        ("C4|D4\nw:| la | da", "0:la 4:da"),
        ("V:1\nCD\nw:top line\nV:2\nEF\nw:low part", "0:top 1:line"),
    ],
)
def test_abc_lyrics_follow_their_notes(music, expected):
    assert words(abc(music)) == expected


def test_syllables_with_signs_in_them_are_written_and_read_back():
    texts = ["100% a*b", "x|y~z-", "ñ&amp;_", None, "back\\slash-dash"]
    heads = [[Marking(0, "syllable", text, 2)] if text else [] for text in texts]
    tune = abc("\n".join(["CDEF|G4", *lyric_lines(heads)]))
    assert words(tune, verse=2) == " ".join(f"{place}:{text}" for place, text in enumerate(texts) if text)


def test_abc_header_fields_are_kept_in_order_with_those_of_the_file():
    text = "Z:CC BY-SA\n\nX:1\nT:One\nT:Two\nC:Fran\\ccois\nH:long\n+:story\nR:Double Jig\nM:C|\nK:C\nC8|]\nW:verse\n"
    (tune,) = hs.loads(text, "abc")
    assert dict(tune.written.fields) == {
        **{"transcription": "CC BY-SA", "subtitle": "Two", "composer": "François", "history": "long story"},
        **{"rhythm": "Double Jig", "words": "verse"},
    }
    assert (tune.title, tune.kind, tune.written.common_time) == ("One", "jig", True)


def test_tempo_words_alone_do_not_cost_the_metronome_mark():
    tune = abc("C4", header='Q:1/4=90\nQ:"Gently"\n')
    assert (tune.tempo, marks(tune)) == (90, "0 tempo Gently")


def test_what_is_not_kept_is_counted():
    tune = abc("V:1\n[CEG]2 !nonsense!D2\nw:a b c\nV:2\nC4")
    expected = {"notes under the melody": 2, "unknown signs": 1, "syllables with no note": 1, "other parts": 1}
    assert dict(tune.written.left_out) == expected


def test_the_route_is_kept_with_the_signs_that_it_implies():
    bars = abc('C4|D4"Fine":|E4|1F4|2G4"D.C."|]').written.bars
    assert [[start // QUARTER for start in bar.starts] for bar in bars] == [
        [0, 8, 32],
        [4, 12, 36],
        [16, 24],
        [20],
        [28],
    ]
    assert [bar.starts_repeat for bar in bars] == [False, False, True, False, False]
    assert [bar.plays for bar in bars] == [0, 2, 0, 2, 0]
    assert [bar.jumps for bar in bars] == [(), ("Fine",), (), (), ("D.C.",)]


@pytest.mark.parametrize(
    ("music", "numbers"), [("C4|1D4:|3E4|]", [(), (1, 2), (3,)]), ("C4|2D4:|2E4|]", [(), (1,), (2,)])]
)
def test_endings_are_numbered_as_they_are_played(music, numbers):
    assert [bar.ending for bar in abc(music).written.bars] == numbers


def test_a_long_rest_is_as_many_bars():
    bars = abc("|:Z3:|C4").written.bars
    assert [(bar.starts_repeat, bar.plays) for bar in bars] == [(True, 0), (False, 0), (False, 2), (False, 0)]


def test_the_bracket_of_an_ending_in_words_opens_no_chord():
    assert abc('C4|["Last time" DE F2|]').pitches.tolist() == [60, 62, 64, 65]


def test_a_flood_of_signs_is_cut_short():
    assert len(abc("(" * 5000 + "{g}" * 5000 + "C" + ")" * 5000).written.markings) < 1000


@pytest.mark.parametrize(
    ("music", "numbers"),
    [
        ("|:C4|D3|E4|F4 G|A4:|", [2, 4]),
        ("G|C4|D3:|G|E4|F2|]", []),
        ("C4|D2|D2|E4", []),
        ("G|C4|D4 E4|F4", [2]),
    ],
)
def test_bars_of_the_wrong_length_are_found(music, numbers):
    assert odd_bars(abc(music)) == numbers


def lyric(text, verse="1", syllabic="single", more=""):
    return f'<lyric number="{verse}"><syllabic>{syllabic}</syllabic><text>{text}</text>{more}</lyric>'


def notations(inside):
    return f"<notations>{inside}</notations>"


def direction(inside, more=""):
    return f"<direction><direction-type>{inside}</direction-type>{more}</direction>"


def grace(step, more=""):
    return (
        f'<note><grace slash="yes"/><pitch><step>{step}</step><octave>5</octave></pitch><type>16th</type>{more}</note>'
    )


START, STOP = notations('<slur type="start"/>'), notations('<slur type="stop"/>')
REST = "<note><rest/><duration>1</duration>{}</note>"


@pytest.mark.parametrize(
    ("bars", "expected"),
    [
        ([note("C", 2, START) + note("D", 2, STOP), note("E", 4, STOP)], "0 slur-start; 2 slur-stop"),
        ([grace("D", START) + note("C", 4, STOP)], "0 slashed-grace D5 16; 0 slur-start 1; 0 slur-stop"),
        ([note("C") + grace("D"), note("E")], "0 after-grace D5 16"),
        ([note("C", 2) + REST.format("") + REST.format(notations("<fermata/>")), note("D")], "3 decoration fermata"),
        ([note("C", more=notations("<ornaments><trill-mark/></ornaments>"))], "0 decoration trill"),
        ([note("C") + backup(4) + note("A", more="<voice>2</voice>" + notations("<fermata/>"))], ""),
        (
            [
                direction('<wedge type="crescendo"/>') + note("C", 2) + note("D", 2),
                direction('<wedge type="stop"/>') + note("E"),
            ],
            "0 hairpin-start <; 2 hairpin-stop <",
        ),
        ([direction("<words>Lento</words>", '<sound tempo="50"/>') + note("C")], "0 tempo Lento"),
        (
            [note("C"), "<attributes><key><fifths>-2</fifths></key></attributes>" + note("B")],
            "4 spelling B4; 4 key Bb major",
        ),
    ],
)
def test_musicxml_markings_stand_on_their_notes(bars, expected):
    assert marks(read(*bars)) == expected


def test_musicxml_lyrics_keep_their_verses_hyphens_and_elisions():
    first = lyric("Glo", "part1verse1", "begin") + lyric("sing", "part1verse2", more="<extend/>")
    tune = read(note("C", 2, first) + note("D", 2, lyric("ria", "part1verse1", "end", "<elision/><text>in</text>")))
    assert (words(tune), words(tune, 2)) == ("0:Glo- 2:ria‿in", "0:sing_")


def test_musicxml_credits_count_only_where_they_say_something_new():
    header = (
        "<work><work-title>Cycle</work-title></work><movement-title>Song</movement-title><identification>"
        '<creator type="poet">Heine</creator><rights>CC0</rights></identification>'
        "<credit><credit-words>HEINE</credit-words></credit><credit><credit-words>For Clara</credit-words></credit>"
    )
    tune = parse_musicxml(
        f"<score-partwise>{header}<part><measure>{note('C')}</measure></part></score-partwise>".encode()
    )
    assert tune.written.fields == (
        ("subtitle", "Song"),
        ("lyricist", "Heine"),
        ("rights", "CC0"),
        ("notes", "For Clara"),
    )


def bar_repeat(kind, bars=1):
    return (
        f'<attributes><measure-style><measure-repeat type="{kind}">{bars}</measure-repeat></measure-style></attributes>'
    )


def test_a_musicxml_bar_repeat_with_no_notes_plays_the_bars_before():
    tune = read(harmony("C") + note("C", 2) + note("E", 2), bar_repeat("start"), "", bar_repeat("stop"), note("G"))
    assert (tune.pitches.tolist(), chords(tune), tune.bars) == ([60, 64] * 3 + [67], "0:C 4:C 8:C", 5)
    assert read(note("C"), note("D"), bar_repeat("start", 2), "").pitches.tolist() == [60, 62, 60, 62]


def test_a_route_that_signs_cannot_say_is_written_out_with_its_markings():
    repeated = note("C", more=lyric("la")) + repeat("backward", "right", 'after-jump="yes"')
    tune = read(repeated, note("D") + direction("<words>D.C.</words>"))
    assert (tune.pitches.tolist(), tune.written.bars, words(tune)) == ([60, 60, 62] * 2, (), "0:la 4:la 12:la 16:la")


def test_a_tie_into_the_first_ending_alone_keeps_the_bars_in_both_formats():
    def ending(number):
        return f'<barline location="left"><ending number="{number}" type="start"/></barline>'

    first = ending(1) + note("C", more='<tie type="stop"/>') + repeat("backward", "right")
    tune = read(note("E"), note("C", more='<tie type="start"/>'), first, ending(2) + note("C"))
    assert (tune.durations // QUARTER).tolist() == [4, 8, 4, 4, 4]
    for format in ("abc", "musicxml"):
        (back,) = hs.loads(hs.dumps(tune, format), format)
        assert (back, len(back.written.bars)) == (tune, 4)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["=1 & =1", "2g & C major", "=2 & =2", "2b & G dominant"], "0:C 2:G7"),
        (["2g & B- minor-seventh/F", ". & A:hdim7", "= & =", "4a & .", "4b & G:maj/3"], "0:Bbm7/F 1:Am7b5 3:G/B"),
        (["2g & .", ". & F:maj7", "=:|! & =:|!", "2a & N"], "1:Fmaj7 3:Fmaj7 4:N.C."),
    ],
)
def test_humdrum_chords_fall_at_their_times(lines, expected):
    assert chords(kern("**kern & **mxhm", "*M2/4 & *M2/4", *lines, "*- & *-")) == expected


def test_humdrum_has_a_page_too():
    lines = ["(4c & Ave-", "8qe & .", "4d#) & -ma", "= & =", "*k[f#] & *", "2g; & ria", "== & ==", "*- & *-"]
    tune = kern("!!!COM: Anon", "**kern & **text", "*M2/4 & *", *lines)
    assert marks(tune) == (
        "0 slur-start; 0 syllable Ave- 1; 1 slashed-grace E4 8; 1 slur-stop; 1 spelling D#4; 1 syllable ma 1; "
        "2 key G major; 2 decoration fermata; 2 syllable ria 1"
    )
    assert (tune.written.texts("composer"), tune.written.bars[-1].bar_line) == (["Anon"], "|]")
