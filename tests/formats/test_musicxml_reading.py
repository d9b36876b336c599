"""MusicXML's jumps, rounded times and staves. The readings are model-labelled from the 4.0 specification."""

import pytest
from musicxml_helpers import backup, note, read, repeat

from hf_symbolic.melody import QUARTER

LETTERS = dict(zip((60, 62, 64, 65, 67, 69, 71), "CDEFGAB", strict=True))


def sound(attributes):
    return f"<sound {attributes}/>"


def words(text):
    return f"<direction><direction-type><words>{text}</words></direction-type></direction>"


def letters(melody):
    return "".join(LETTERS[pitch] for pitch in melody.pitches.tolist())


C, D, E, F, G = map(note, "CDEFG")
BACK = repeat("backward", "right")
DA_CAPO = sound('dacapo="yes"')


@pytest.mark.parametrize(
    ("bars", "played"),
    [
        ([C + repeat("backward", "right", 'times="3" after-jump="yes"'), D + DA_CAPO], "CCCDCCCD"),
        ([C + repeat("backward", "right", 'after-jump="no"'), D + DA_CAPO], "CCDCD"),
        ([C + BACK, D + words("D.C. con rep.") + DA_CAPO], "CCDCCD"),
        ([C + sound('tocoda="b"'), D + DA_CAPO, sound('coda="a"') + E, sound('coda="b"') + F], "CDCF"),
        ([C + sound('tocoda="a"'), D + BACK, sound('coda="a"') + E], "CDCE"),
        ([C + sound('tocoda="a" time-only="3"'), D + sound('dacapo="yes" time-only="1,2"'), E], "CDCDCE"),
        ([C + sound('fine="yes" time-only="3"'), D + DA_CAPO, E + DA_CAPO], "CDCDEC"),
        (
            [sound('segno="a"') + C, sound('segno="b"') + D, E + sound('dalsegno="b"'), F + sound('dalsegno="a"')],
            "CDEDEFCDEF",
        ),
        ([note("C", 3) + sound('segno="a"') + note("D", 1), E + sound('dalsegno="a"')], "CDEDE"),
        ([C + sound('tocoda="a"'), D + DA_CAPO, E + '<barline coda="a"/>', F], "CDCF"),
        ([C + sound('forward-repeat="yes"'), D + BACK], "CDD"),
        ([C, '<barline><repeat direction="forward"/></barline>' + D + BACK], "CDD"),
        ([C, note("D", 3) + repeat("forward", "middle") + note("E", 1), note("F", 3) + BACK], "CDEFEF"),
    ],
)
def test_order_of_play(bars, played):
    assert letters(read(*bars)) == played


@pytest.mark.parametrize("text", ["D.C.", "Da Capo", "2nd time D.C.", "solos, then D.C.", "Menuetto da capo", "DC"])
def test_an_instruction_jumps(text):
    assert letters(read(C, D + words(text))) == "CDCD"


@pytest.mark.parametrize("text", ["tacet on D.C.", "D.C. only", "8va after the da capo", "Washington, D.C."])
def test_a_remark_does_not_jump(text):
    assert letters(read(C, D + words(text))) == "CD"


def test_a_tie_with_no_other_end_reaches_back_over_the_repeat():
    assert letters(read(C, D, note("C", more='<tie type="start"/>') + BACK)) == "CDCDC"


def test_a_tie_to_the_next_bar_does_not_reach_back():
    tied, held = (note("C", more=f'<tie type="{end}"/>') for end in ("start", "stop"))
    assert letters(read(C, D, tied + BACK, held)) == "CDCCDC"


@pytest.mark.parametrize(
    ("divisions", "durations", "normal", "kind", "correction"),
    [
        (256, [85, 85, 86], 2, "<type>eighth</type>", ""),
        (256, [85] * 3, 2, "", "<forward><duration>1</duration></forward>"),
        (96, [19] * 5, 4, "<type>16th</type>", ""),
        (480, [68] * 6 + [72], 4, "<type>16th</type>", ""),
        (480, [69] * 7, 4, "<type>16th</type>", backup(3)),
    ],
)
def test_rounded_tuplets_are_exact(divisions, durations, normal, kind, correction):
    count = len(durations)
    ratio = f"<actual-notes>{count}</actual-notes><normal-notes>{normal}</normal-notes>"
    tuplet = "".join(note("C", each, f"{kind}<time-modification>{ratio}</time-modification>") for each in durations)
    melody = read(tuplet + correction + note("D", divisions), note("E", divisions), divisions=divisions, beats=2)
    assert melody.onsets.tolist() == [*range(0, QUARTER + 1, QUARTER // count), 2 * QUARTER]


@pytest.mark.parametrize(
    ("beats", "silent_bar"),
    [
        (2, '<note><rest measure="yes"/><duration>4</duration></note>'),
        (6, "<note><rest/><duration>4</duration><type>whole</type></note>"),
        (6, "<note><rest/><duration>4</duration></note><note><rest/><duration>2</duration></note>"),
    ],
)
def test_a_silent_bar_lasts_a_bar(beats, silent_bar):
    melody = read(note("C", beats), silent_bar, note("D", beats), beats=beats)
    assert melody.onsets.tolist() == [0, 2 * beats * QUARTER]


def on(staff, voice):
    return f"<voice>{voice}</voice><staff>{staff}</staff>"


def test_the_voice_is_followed_to_another_staff():
    bass = backup(4) + note("G", 4, on(2, 5))
    assert letters(read(note("C", 4, on(1, 1)) + bass, note("D", 4, on(2, 1)) + bass)) == "CD"


def test_two_staves_may_share_a_voice_number():
    assert letters(read(note("C", 4, on(1, 1)) + backup(4) + note("G", 4, on(2, 1)))) == "C"


def test_each_staff_has_its_own_transposition():
    staves = "".join(f'<transpose number="{n}"><chromatic>{by}</chromatic></transpose>' for n, by in ((2, 5), (1, 2)))
    assert letters(read(note("C", 4, on(1, 1)), attributes=staves)) == "D"
