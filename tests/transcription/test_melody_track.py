from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from hf_symbolic.melody import QUARTER
from hf_symbolic.transcription.played import Lyrics, Performance, PlayedTrack
from hf_symbolic.transcription.tracks.melody_track import choose_melody_track
from hf_symbolic.transcription.tracks.track_features import track_features
from hf_symbolic.transcription.tracks.track_names import choose_track


def track(chords, lengths, **fields):
    """Each of `chords` is a pitch or a tuple of them. `lengths`, in quarters, repeat."""
    ends = np.cumsum(np.resize(lengths, len(chords))) * QUARTER
    notes = [
        (onset, end, pitch)
        for onset, end, chord in zip([0, *ends[:-1]], ends, chords, strict=True)
        for pitch in np.atleast_1d(chord)
    ]
    return PlayedTrack(*np.array(notes, dtype=np.int64).T, np.full(len(notes), 80), **fields)


def chosen(tracks, **fields):
    return choose_melody_track(Performance(list(tracks), [], (), (), 480, **fields), None)[0]


TUNE = track([67, 69, 71, 72, 71, 69, 67, 64, 65, 67] * 4, [1, 0.5, 0.5, 2, 1.5, 0.5, 0.5, 0.5, 0.5, 0.5])
BASS = track([36, 43, 41, 43] * 4, [2], program=33)
CHORDS = track([(72, 76, 79), (72, 77, 81)] * 4, [4], program=48)
ARPEGGIO = track([72, 79, 88, 79] * 16, [0.5])


@pytest.mark.parametrize(
    "name",
    [
        "Melody",
        "MÉLODIE",
        "melodía",
        "Мелодия",
        "メロディー",
        "멜로디",
        "主旋律",
        "Lead Vocal",
        "Voz",
        "lead_vox1",
        "Gesang",
    ],
)
def test_names_of_the_tune(name):
    assert choose_track(["Piano", name], None) == (1, f"2 of 2 {name!r}, by name")


@pytest.mark.parametrize(
    "name",
    [
        *("lead guitar", "Lead 1 (square)", "Lead 6 (voice)", "Voice Oohs", "Synth Voice", "SynVox", "backing vocal"),
        *("Countermelody", "Melodica", "Mellotron", "Soprano Sax", "Harmony Vocals"),
    ],
)
def test_names_that_are_not_the_tune(name):
    assert choose_track(["Piano", name], None)[0] == 0


def test_melody_comes_before_lead_vocal_and_that_before_vocal():
    names = ["Vocal", "Lead Vocal", "Melody"]
    assert [choose_track(names[:count], None)[0] for count in (2, 3)] == [1, 2]


def test_the_rule_decides_among_tracks_named_alike():
    assert chosen([TUNE, replace(CHORDS, name="Vocal 1"), replace(TUNE, name="Vocal 2")]) == 2


def test_the_tune_is_found_under_higher_accompaniment_in_any_order():
    for tracks in permutations([TUNE, BASS, CHORDS, ARPEGGIO]):
        assert tracks[chosen(tracks)] is TUNE


@pytest.mark.parametrize("voices", [2, 3, 4])
def test_a_hymn_has_its_tune_on_top_in_any_order(voices):
    parts = [[72, 71, 69, 67, 69, 71, 72, 72], [64, 67, 65, 64, 65, 65, 64, 64], [55, 62, 60, 60, 60, 62, 55, 55]]
    hymn = [track(part * 4, [1]) for part in [*parts[: voices - 1], [48, 43, 41, 48, 41, 43, 48, 48]]]
    for tracks in permutations(hymn):
        assert tracks[chosen(tracks)] is hymn[0]


def test_lyrics_tell_which_of_two_lines_is_sung():
    other = track([67, 69, 71, 72, 71, 69] * 4, [0.75, 1.5, 1.75])
    assert [chosen([TUNE, other], lyrics=(Lyrics(sung.onsets, []),)) for sung in (TUNE, other)] == [0, 1]


def test_features_are_finite_for_one_silent_note():
    silent = PlayedTrack(*np.array([[0], [0], [60], [0]]), volume=0)
    assert np.isfinite(track_features(Performance([silent, silent], [], (), (), 480))).all()


def test_a_line_in_phrases_is_chosen_over_one_that_never_breathes():
    running = track([67, 69, 71, 72, 71, 69, 67, 64, 65, 67] * 13, [0.25, 0.25, 0.25, 0.25, 0.25, 0.125, 0.5, 0.125])
    assert [chosen([TUNE, running]), chosen([running, TUNE])] == [0, 1]


def test_pace_phrasing_and_droning_of_a_line_counted_by_hand():
    # Sixteen gaps: twelve eighths, three sixteenths and a half note. Twelve intervals are unisons.
    line = track([60] * 13 + [62, 64, 65, 67], [0.5] * 12 + [0.25] * 3 + [2, 1])
    (features,) = track_features(Performance([line], [], (), (), 480))
    assert (features.sung_pace, features.phrasing, features.droning) == pytest.approx((0.75, 0.5, 0.75 - 0.45))
