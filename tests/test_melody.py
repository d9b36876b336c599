import numpy as np
import pytest
from helpers import made_up_tunes, melody, run_python

import hf_symbolic as hs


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
