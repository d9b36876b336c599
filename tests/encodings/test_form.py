"""The `form` encoding against tokens worked out from its rules. A quarter note is 24 steps."""

from dataclasses import replace

import pytest
from helpers import read_abc

import hf_symbolic as hs
from hf_symbolic.melody import QUARTER, Meter

TOKENIZER = hs.MelodyTokenizer("form")
OPENING = "beats_2 unit_4 kind_unknown mode_major key_C"
FOUR_BARS = "C E | G E | F D | C2 |"
FOUR_BARS_AS_TOKENS = (
    "part_A goal_do bar_4 len_24 do5 beat_2 mi5 bar_3 so5 beat_2 mi5 bar_2 fa5 beat_2 re5 bar_1 len_48 do5"
)


def tune(music, key="C", meter="2/4", fields=""):
    (melody,) = read_abc(f"X:1\n{fields}M:{meter}\nL:1/4\nK:{key}\n{music}\n")
    return melody


def tokens(melody):
    """Those between the start and the end, which must also give the melody back."""
    ids = TOKENIZER.encode_melody(melody)
    assert TOKENIZER.decode_melody(ids) == melody
    return " ".join(TOKENIZER.convert_ids_to_tokens(ids[1:-1]))


def decode(text):
    return TOKENIZER.decode_melody(TOKENIZER(text)["input_ids"])


def test_a_melody_opens_with_its_plan():
    polka = tune("E G | B A | F D | E2 |", key="Edor", fields="R:Polka\n")
    assert tokens(polka) == (
        "beats_2 unit_4 kind_polka mode_dorian key_E left_4 part_A goal_re"
        " bar_4 len_24 re5 beat_2 fa5 bar_3 la5 beat_2 so5 bar_2 mi5 beat_2 do5 bar_1 len_48 re5"
    )
    decoded = decode(tokens(polka))
    assert (decoded.kind, str(decoded.key)) == ("polka", "E dorian")


@pytest.mark.parametrize(("title", "kind"), [("The Gate Polka", "polka"), ("The Gate Jig", "unknown")])
def test_a_title_gives_the_kind_if_the_meter_agrees(title, kind):
    assert tokens(tune(FOUR_BARS, fields=f"T:{title}\n")).split()[2] == f"kind_{kind}"


def test_a_repeated_part_is_written_once():
    expected = f"{OPENING} left_8 {FOUR_BARS_AS_TOKENS} left_4 part_A again_4"
    assert tokens(tune(FOUR_BARS * 2)) == expected
    assert tokens(tune(f"|: {FOUR_BARS[:-1]}:|")) == expected


def test_a_second_ending_follows_the_bars_that_are_played_again():
    assert tokens(tune("|: C E | G E | F D |1 G2 :|2 C2 |]")) == (
        f"{OPENING} left_8 part_A goal_so bar_4 len_24 do5 beat_2 mi5 bar_3 so5 beat_2 mi5 bar_2 fa5 beat_2 re5"
        " bar_1 len_48 so5 left_4 part_A again_3 goal_do bar_1 do5"
    )


def test_a_repeated_bar_says_how_far_back_it_was():
    assert tokens(tune("C E | G E | C E | D C |")) == (
        f"{OPENING} left_4 part_A goal_do bar_4 len_24 do5 beat_2 mi5 bar_3 so5 beat_2 mi5 bar_2 same_2"
        " bar_1 re5 beat_2 do5"
    )


def test_a_pickup_is_a_bar_before_the_first_part():
    assert tokens(tune("G, | C E | G E | F D | C2 |")) == (
        f"{OPENING} left_4 pickup len_24 rest beat_2 so4 part_A goal_do"
        " bar_4 do5 beat_2 mi5 bar_3 so5 beat_2 mi5 bar_2 fa5 beat_2 re5 bar_1 len_48 do5"
    )


def test_the_upbeat_to_the_next_part_is_neither_the_goal_nor_copied():
    """Up to its upbeat, the last bar is the same as the first."""
    assert tokens(tune("|: G, | C E | G E | F D | C :|")) == (
        f"{OPENING} left_8 pickup len_24 rest beat_2 so4 part_A goal_do"
        " bar_4 do5 beat_2 mi5 bar_3 so5 beat_2 mi5 bar_2 fa5 beat_2 re5 bar_1 same_3 beat_2 so4"
        " left_4 part_A again_4"
    )


@pytest.mark.parametrize(("semitones", "tonic"), [(2, "D"), (5, "F"), (-2, "Bb"), (-5, "G")])
def test_transposing_changes_only_the_key(semitones, tonic):
    expected = f"beats_2 unit_4 kind_unknown mode_major key_{tonic} left_4 {FOUR_BARS_AS_TOKENS}"
    assert tokens(tune(FOUR_BARS).transpose(semitones)) == expected


def test_a_note_goes_over_a_bar_line_as_a_tie():
    assert tokens(tune("E G- | G C |")) == (
        f"{OPENING} left_2 part_A goal_do bar_2 len_24 mi5 beat_2 so5 bar_1 tie beat_2 do5"
    )


def test_a_tie_is_refused_after_a_rest():
    text = OPENING + " left_2 part_A goal_do bar_2 len_24 mi5 beat_2 {} bar_1 tie beat_2 do5"
    assert decode(text.format("so5")) == tune("E G- | G C |")
    with pytest.raises(hs.EncodingError, match="tie"):
        decode(text.format("rest"))


def test_a_new_meter_stands_before_its_first_bar():
    assert tokens(tune("C E | G E | [M:3/4] F E D | C3 |")) == (
        f"{OPENING} left_4 part_A goal_do bar_4 len_24 do5 beat_2 mi5 bar_3 so5 beat_2 mi5"
        " beats_3 unit_4 bar_2 fa5 beat_2 mi5 beat_3 re5 bar_1 len_72 do5"
    )


def test_no_bar_is_copied_from_before_a_change_of_meter():
    text = OPENING + " left_2 part_A goal_do bar_2 len_24 mi5 beat_2 do5 {} bar_1 same_1"
    assert decode(text.format("")) == tune("E C | E C |")
    with pytest.raises(hs.EncodingError, match="same_1"):
        decode(text.format("beats_3 unit_4"))


def test_an_opening_bar_that_is_cut_short_is_an_upbeat():
    pitches = [67, *[69, 71, 72, 74], *[76, 74, 72, 71], *[72, 76, 79, 76], *[69, 71, 72, 74]]
    pitches += pitches[1:]
    tune = hs.Melody.from_dict({"notes": [[beat, 1, pitch] for beat, pitch in enumerate(pitches)]})
    tune = replace(tune, meters=(Meter(4, 4), Meter(4, 4, QUARTER)))
    tokenizer = hs.MelodyTokenizer("form")
    ids = tokenizer.encode_melody(tune)
    assert "pickup" in tokenizer.convert_ids_to_tokens(ids)
    assert tokenizer.decode_melody(ids) == tune
