import copy
import pickle

import numpy as np
import pytest
from helpers import made_up_tunes, melody, run_python

import hf_symbolic as hs
from hf_symbolic.errors import UserError
from hf_symbolic.melody import Meter


def test_dict_round_trip_keeps_triplets_meters_and_key():
    notes = [[3, 1 / 3, 60], [10 / 3, 2 / 3, 62], [4, 5, 64]]
    tune = melody(notes, key="F# dorian", title="A", meter_changes=[[4, "6/8"]])
    again = hs.Melody.from_dict(tune.to_dict())
    assert again == tune
    assert (str(again.key), again.title, again.bars, again.pickup) == ("F# dorian", "A", 3, 40320)


def test_a_melody_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        melody([[0, 1, 60]]).pitches[0] = 61


@pytest.mark.parametrize(
    ("notes", "cause"),
    [
        ([[0, 2, 60], [1, 1, 62]], "overlap"),
        ([[0, 1, 128]], "MIDI range"),
        ([[0, 0, 60]], "no length"),
        ([[0, float("nan"), 60]], "finite"),
        ([[0, 1]], "onset, duration, pitch"),
        ([[90_000, 1, 60]], "more bars"),
        ([[0, 200_000, 60]], "quarter notes"),
    ],
)
def test_bad_notes_are_refused(notes, cause):
    with pytest.raises(hs.UserError, match=cause):
        melody(notes)


def test_quantising_never_shifts_later_notes():
    triplets = [[n / 3, 1 / 3, 60] for n in range(30)]
    rounded, moved, dropped = melody([*triplets, [10, 1, 72]]).quantize(8)
    assert rounded.to_dict()["notes"][-1] == [10, 1, 72]
    assert (moved, dropped) == (30, 0)


def test_of_notes_that_round_to_one_step_the_longest_stays():
    rounded, _, dropped = melody([[0, 0.05, 61], [0.05, 0.95, 60]]).quantize(4)
    assert (rounded.to_dict()["notes"], dropped) == ([[0, 1, 60]], 1)


def test_cut_clips_notes_at_both_edges():
    assert melody([[3, 2, 60], [7, 3, 62]]).cut(1, 2).to_dict()["notes"] == [[0, 1, 60], [3, 1, 62]]


@pytest.mark.parametrize(("key", "tonic"), [("C major", 0), ("C dorian", 2), ("C mixolydian", 7), ("C minor", 9)])
def test_white_keys_follow_the_second_paper(key, tonic):
    assert melody([[0, 1, 60]], key=key).to_white_keys().pitches[0] % 12 == tonic


def test_white_keys_are_found_without_a_key():
    (tune,) = made_up_tunes(1, bars=16)
    assert np.isin(tune.transpose(3).to_white_keys().pitches % 12, [0, 2, 4, 5, 7, 9, 11]).all()


def test_reading_and_scoring_load_neither_torch_nor_transformers(tunes):
    code = f"""
import sys, hf_symbolic as hs
hs.compare(hs.read({str(tunes)!r}), hs.load_corpus({str(tunes)!r})["test"], intervals=False)
print(sorted(set(sys.modules) & {{"torch", "transformers"}}))
"""
    assert run_python("-c", code).stdout.strip() == "[]"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda tune: pickle.loads(pickle.dumps(tune))])
def test_a_copy_cannot_be_changed(duplicate):
    tune = melody([[0, 1, 60]], title="A")
    assert not tune.bar_lines.flags.writeable
    again = duplicate(tune)
    assert (again, again.title) == (tune, "A")
    assert not any(array.flags.writeable for array in (again.onsets, again.ends, again.pitches, again.bar_lines))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda tune: tune.transpose(0.5), "semitones"),
        (lambda tune: tune.transpose(10**30), "semitones"),
        (lambda tune: tune.cut(-1), "start"),
        (lambda tune: tune.cut(0, -1), "stop"),
        (lambda tune: tune.cut(2, 1), "stop"),
        (lambda tune: tune.quantize(0), "resolution"),
        (lambda tune: tune.titled(3), "title"),
        (lambda _: hs.Melody([0], [1.5], [60]), "whole numbers"),
        (lambda _: hs.Melody([0], [1], [60], key="D"), "Key"),
        (lambda _: hs.Melody([0], [1], [60], meters="3/4"), "Meter"),
        (lambda _: hs.Melody([0], [1], [60], (Meter(2.5, 4),)), "Meter"),
        (lambda _: hs.Melody.from_dict([[0, 1, 60]]), "dict"),
        (lambda _: hs.Melody.from_dict({"pitches": [60]}), "row"),
        (lambda _: melody([[0, 1, 60]], key=3), "not a key"),
        (lambda _: melody([[0, 1, 60]], meter_changes=["3/4"]), "meter_changes"),
    ],
)
def test_a_wrong_argument_is_named(mistake, cause):
    with pytest.raises(UserError, match=cause):
        mistake(melody([[0, 12, 60]]))


def test_no_bars_of_a_held_note_are_empty():
    assert len(melody([[0, 12, 60]]).cut(1, 1)) == len(melody([[0, 12, 60]]).cut(7)) == 0


def test_a_gap_of_one_midi_tick_is_closed_but_not_counted():
    rounded = melody([[0, 479 / 480, 60], [1, 0.95, 62]]).quantize(8)
    assert (rounded.melody.to_dict()["notes"], rounded.moved) == ([[0, 1, 60], [1, 1, 62]], 1)


def test_melodies_with_different_chords_differ():
    harmonised = [melody([[0, 4, 60]], chords=[[0, name]]) for name in ("C", "Am", "F", "F")]
    assert len(set(harmonised)) == 3
    assert len({tune.without_chords() for tune in harmonised}) == 1


def test_a_first_bar_that_opens_with_a_short_rest_is_no_pickup():
    notes = [[1, 3, 60], *([4 * bar, 4, 60 + bar] for bar in range(1, 8))]
    assert (melody(notes).pickup, melody(notes).lead_in) == (0, 3 * 40320)
