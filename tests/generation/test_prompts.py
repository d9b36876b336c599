"""Given music comes back as it was given. The model is untrained, so it would break anything that it could."""

import numpy as np
import pytest
import torch
from helpers import made_up_tunes, read_abc, tiny_model

import hf_symbolic as hs
from hf_symbolic.analysis.bars import Bars
from hf_symbolic.generation.sample import draw
from hf_symbolic.melody import QUARTER


def tune_of(music, meter="4/4", key="C"):
    (tune,) = read_abc(f"X:1\nT:Mine\nC:Me\nM:{meter}\nL:1/8\nK:{key}\n{music}\n")
    return tune


VERSE = tune_of("E2 EG A2 G2|E2 DC D4|E2 EG A2 c2|G6 z2|A2 AG E2 G2|E2 DC D4|C2 DE D2 A,2|C6 z2|]")
with pytest.warns(UserWarning, match="wrong length"):
    WITH_SHORT_BAR = tune_of("CDEF GABc|c2 B2 A2|G2 F2 E2 D2|C8|]")
SONG = tune_of("G2|:(AB) c2 d2|1 e4 G2:|2 c4|]\nw:The sun* is so high, the low", "3/4")


@pytest.fixture(scope="module", params=["form", "remi"])
def pair(request):
    torch.manual_seed(0)
    tokenizer = hs.MelodyTokenizer(request.param, resolution=2, chords=True)
    return tiny_model("lstm", tokenizer), tokenizer


def notes(tune):
    return tune.to_dict()["notes"]


def words(tune):
    return [(each.tick, each.text) for each in tune.written_out.markings if each.kind == "syllable"]


@pytest.mark.parametrize("prompt", [VERSE, tune_of("A2 B2 cde|d2 c2 BAG|", "7/8"), tune_of("A2 Bcd|e2", "5/8")])
def test_the_prompts_meter_and_bar_lines_hold(pair, prompt):
    for tune in hs.sample(*pair, 3, prompt=prompt, max_tokens=40, seed=0):
        assert tune.meters == prompt.meters
        assert notes(tune)[: len(prompt)] == notes(prompt)


def test_rests_written_at_the_end_belong_to_the_prompt(pair):
    for tune in hs.sample(*pair, 4, prompt=VERSE, bars=9, seed=0):
        assert (tune.cut(0, 8), tune.bars) == (VERSE, 9)


def test_the_line_of_a_short_last_bar_stays(pair):
    for tune in hs.sample(*pair, 6, prompt=WITH_SHORT_BAR, prompt_bars=2, bars=3, seed=0):
        assert (tune.bar_lines // QUARTER).tolist() == [0, 4, 7, 11]


@pytest.mark.parametrize("request_", [{"meter": "4/4", "bars": 6}, {"chords": "C | G"}, {"bars": 6}])
def test_a_prompt_with_a_short_bar_inside_is_continued(pair, request_):
    (tune,) = hs.sample(*pair, prompt=WITH_SHORT_BAR, seed=0, **request_)
    assert (tune.bar_lines // QUARTER).tolist() == [0, 4, 7, 11, 15, 19, 23]
    assert notes(tune)[: len(WITH_SHORT_BAR)] == notes(WITH_SHORT_BAR)
    if "chords" in request_:
        assert tune.to_dict()["chords"] == [[0, "C"], [4, "G"], [7, "C"], [11, "G"], [15, "C"], [19, "G"]]


def test_a_model_that_would_stop_at_once_adds_a_note(pair):
    def eager_to_end(_, scores):
        return scores.index_add(1, torch.tensor([pair[1].eos_token_id]), torch.full((len(scores), 1), 50.0))

    prompt = tune_of("CDEF GABc|c4")
    for request in ({}, {"bars": 2}):
        tunes = hs.sample(*pair, 4, prompt=prompt, logits_processor=[eager_to_end], max_tokens=60, seed=0, **request)
        assert min(map(len, tunes)) > len(prompt)


def test_a_prompt_never_counts_against_the_limit(pair, monkeypatch):
    (prompt,) = made_up_tunes(1, bars=12)
    monkeypatch.setattr(pair[0].generation_config, "max_new_tokens", 5)
    for request in ({"max_tokens": 30}, {"max_tokens": 1}):
        (tune,) = hs.sample(*pair, prompt=prompt, seed=0, **request)
        assert notes(tune)[: len(prompt)] == notes(prompt)
    drawn = draw(*pair, prompt=prompt, bars=14, max_tokens=200, seed=0)
    assert (drawn.unfinished, drawn.melodies[0].bars) == (0, 14)


@pytest.mark.parametrize("request_", [{"lowest": 64}, {"lowest": "C3", "highest": "C4", "in_scale": True}])
def test_a_repeat_of_the_prompt_is_not_held_to_the_range_or_the_scale(pair, request_):
    prompt = tune_of("E2 ^F2 _B2 A,2|C6 z2|]")
    (tune,) = hs.sample(*pair, prompt=prompt, form="ABAB", part_bars=2, seed=0, **request_)
    assert tune.cut(0, 2) == tune.cut(4, 6) == prompt
    new = tune.cut(2, 4).pitches
    assert new.min() >= 64 if "highest" not in request_ else set(new) <= {48, 50, 52, 53, 55, 57, 59, 60}


def test_a_note_that_a_repeat_holds_over_the_prompts_end_is_held(pair):
    prompt = tune_of("C4 E4-|E4 G4|C4 E4-|E4 G4|")
    (tune,) = hs.sample(*pair, prompt=prompt, prompt_bars=3, form="AAB", part_bars=2, seed=0)
    assert tune.cut(0, 4) == prompt


def test_notes_off_the_models_grid_come_back_exactly_and_so_do_their_repeats(pair):
    prompt = tune_of("(5:4:5CDEFG A4|(7:4:7cBAGFED C4|")
    (tune,) = hs.sample(*pair, prompt=prompt, form="ABA", part_bars=2, seed=0)
    assert tune.cut(0, 2) == tune.cut(4, 6) == prompt


def test_a_prompt_keeps_its_own_chords_and_the_given_ones_follow(pair):
    prompt = tune_of('"Am"A4 "E7"^G4|"Am"A6 z2|')
    (tune,) = hs.sample(*pair, prompt=prompt, chords="F | G7", seed=0)
    assert tune.to_dict()["chords"] == [[0, "Am"], [2, "E7"], [4, "Am"], [8, "F"], [12, "G7"]]


def test_a_long_pickup_is_never_counted(pair):
    sheet = tune_of('E2F2|"C"G4E2|"F"A4F2|"G"G4D2|"C"E6|"Am"A4E2|"F"A4F2|"G"G4D2|"C"C4|]', "3/4")
    (tune,) = hs.sample(*pair, prompt=sheet, prompt_bars=3, chords=sheet, seed=0)
    assert (tune.cut(0, 4), tune.chords, tune.bars) == (sheet.cut(0, 4), sheet.chords, 9)
    (tune,) = hs.sample(*pair, prompt=sheet, prompt_bars=3, form="AA", seed=0)
    assert (Bars(tune).has_pickup, Bars(tune).count) == (True, 16)
    assert tune.cut(1, 4) == tune.cut(9, 12) == sheet.cut(1, 4)


def test_a_part_with_a_pickup_leaves_room_for_its_repeat(pair):
    prompt = tune_of("G2|c4 e4|g6 z2|]")
    for prompt_bars in (None, 2):
        (tune,) = hs.sample(*pair, prompt=prompt, prompt_bars=prompt_bars, form="AAB", part_bars=2, seed=0)
        assert tune.pitches[:8].tolist() == [67, 72, 76, 79] * 2


def test_a_tunes_own_chords_stay_with_it_after_a_silent_bar(pair):
    sheet = tune_of('"G7"z8|"C"c8|"F"A8|"G"B8|')
    (tune,) = hs.sample(*pair, prompt=sheet, prompt_bars=1, chords=sheet, seed=0)
    assert tune.chords == sheet.trim().chords


def test_a_first_bar_that_is_written_full_stays_bar_one(pair):
    (tune,) = hs.sample(*pair, prompt=tune_of("z6 G2|:c4 e4|g8:|"), prompt_bars=2, bars=4, seed=0)
    assert (tune.bars, Bars(tune).count, Bars(tune).first_number) == (4, 4, 1)


def test_a_prompt_keeps_its_words_marks_and_repeat_signs(pair):
    (tune,) = hs.sample(*pair, prompt=SONG, bars=6, lowest="C2", highest="C3", seed=0)
    assert words(tune) == words(SONG) != []
    text = hs.dumps(tune, "abc")
    assert all(sign in text for sign in ("C:Me", "|:", "(A", ":|2"))


def test_a_prompt_may_be_any_input(pair, tmp_path):
    hs.write(VERSE, tmp_path / "verse.abc")
    given = VERSE, tmp_path / "verse.abc", hs.dumps(VERSE, "abc"), VERSE.to_dict()
    assert len({hs.sample(*pair, prompt=each, prompt_bars=1, bars=2, seed=0)[0] for each in given}) == 1


@pytest.mark.parametrize("rhythm", [SONG, tune_of("(5:4:5CDEFG A3-|A4 z3|B2 c2 d3-|d7|", "7/8")])
def test_a_rhythm_gets_new_pitches_under_its_words(pair, rhythm):
    for tune in hs.sample(*pair, 3, rhythm=rhythm, key="Eb", lowest="Bb2", highest="Eb4", seed=0):
        assert np.array_equal([tune.onsets, tune.ends], [rhythm.onsets, rhythm.ends])
        assert (tune.meters, words(tune), str(tune.key)) == (rhythm.meters, words(rhythm), "Eb major")
        assert (tune.pitches.min() >= 46, tune.pitches.max() <= 63, tune.pitches[-1] % 12) == (True, True, 3)
        assert [bar.starts for bar in tune.written.bars] == [bar.starts for bar in rhythm.written.bars]
        assert not tune.written.texts("composer")


def test_a_new_setting_suits_the_songs_own_singer(pair):
    pitches = np.concatenate([tune.pitches for tune in hs.sample(*pair, 8, rhythm=SONG.transpose(-24), seed=0)])
    assert (pitches.min(), pitches.max()) == (39, 56)  # G2 to E3, widened evenly


def test_a_last_bar_that_makes_up_the_pickup_is_full(pair):
    with pytest.raises(hs.UserError, match="already fills 4 bars"):
        hs.sample(*pair, prompt=SONG, bars=4)
