"""Written rhythms are played in several ways, saved by symusic, and must come back as written."""

from fractions import Fraction

import numpy as np
import pytest
import symusic
from hypothesis import given, settings
from hypothesis import strategies as st

import hf_symbolic as hs
from hf_symbolic.melody import QUARTER, Melody, Meter
from hf_symbolic.transcription.played import PlayedTrack
from hf_symbolic.transcription.rhythm import written_line

# Lengths in quarters; "z" marks a rest.
SONG = """1 1 1/2 1/2 1 | 3/2 1/2 1 z1 | 1/3 1/3 1/3 1 3/4 1/4 1 | 1/2 1 1/2 2 | 1/4 1/4 1/4 1/4 1/2 z1/2 1 1 |
    2/3 2/3 2/3 1 1 | z1/2 1/2 1/2 1/2 1/2 1/2 1 | 3 z1 | 1/2 1/2 1/2 1/2 1 1 | 2 2"""
EIGHTHS = "1/2 1/2 1/2 1/2 1 1/2 1/2 | 1/2 1/2 1 2 | " * 4
SHUFFLE = "2/3 1/3 2/3 1/3 1 2/3 1/3 | 2/3 1/3 1 2 | " * 4


def written(rhythm):
    notes, time = [], Fraction(0)
    for word in rhythm.replace("|", " ").split():
        length = Fraction(word.lstrip("z"))
        if not word.startswith("z"):
            notes.append([time, length, 72 - 2 * (len(notes) % 5)])
        time += length
    return Melody.from_dict({"notes": notes})


def times(melody):
    return melody.onsets / QUARTER, melody.durations / QUARTER


def read_back(tmp_path, starts, lengths, pitches, clock=480, pedals=(), **options):
    onsets = np.rint(np.maximum(starts, 0) * clock).astype(int)
    ends = np.rint((np.maximum(starts, 0) + lengths) * clock).astype(int)
    track = symusic.Track()
    for onset, end, pitch in zip(onsets.tolist(), ends.tolist(), pitches.tolist(), strict=True):
        track.notes.append(symusic.Note(onset, end - onset, pitch, 80))
    for press, release in pedals:
        track.controls.append(symusic.ControlChange(round(press * clock), 64, 127))
        track.controls.append(symusic.ControlChange(round(release * clock), 64, 0))
    song = symusic.Score(clock)
    song.tracks.append(track)
    song.time_signatures.append(symusic.TimeSignature(0, 4, 4))
    song.dump_midi(tmp_path / "tune.mid")
    return hs.read(tmp_path / "tune.mid", **options)[0]


def notes(melody):
    return melody.to_dict()["notes"]


@pytest.mark.parametrize("gates", [(0.8, 0.98), (0.95, 1.15)])
@pytest.mark.parametrize("clock", [96, 220, 480])
def test_loose_playing_comes_back_as_written(tmp_path, gates, clock):
    melody, random = written(SONG), np.random.default_rng(1)
    starts, lengths = times(melody)
    starts, lengths = starts + random.normal(0, 0.02, len(melody)), lengths * random.uniform(*gates, len(melody))
    assert notes(read_back(tmp_path, starts, lengths, melody.pitches, clock)) == notes(melody)
    assert read_back(tmp_path, starts, lengths, melody.pitches, clock, as_played=True) != melody


@pytest.mark.parametrize("gate", [0.95, 0.9, 0.8, 0.75, 0.5])
@pytest.mark.parametrize("clock", [220, 480])
def test_a_steady_gate_is_undone(tmp_path, gate, clock):
    melody = written(SONG)
    starts, lengths = times(melody)
    assert notes(read_back(tmp_path, starts, lengths * gate, melody.pitches, clock)) == notes(melody)


@pytest.mark.parametrize(("late", "gap"), [(0, 1 / 480), (1 / 480, 1 / 480), (0, 1 / 24), (0, 1 / 8)])
def test_a_steady_gap_is_closed_and_short_rests_stay(tmp_path, late, gap):
    melody = written(SONG + " 7/4 z1/4 15/8 z1/8 4")
    starts, lengths = times(melody)
    assert notes(read_back(tmp_path, starts + late, lengths - gap, melody.pitches)) == notes(melody)


@pytest.mark.parametrize("steps", [4, 8, 12, 24])
@pytest.mark.parametrize("seed", range(5))
def test_a_generators_odd_lengths_and_short_rests_stay(tmp_path, steps, seed):
    random = np.random.default_rng(seed)
    lengths, rests = random.integers(1, 2 * steps, 40), random.integers(0, 3, 40)
    starts = np.cumsum(lengths + rests) - lengths - rests
    melody = Melody(starts * QUARTER // steps, (starts + lengths) * QUARTER // steps, random.integers(60, 72, 40))
    assert read_back(tmp_path, *times(melody), melody.pitches) == melody


@pytest.mark.parametrize("rhythm", [SHUFFLE, "1/5 " * 10 + "1/7 " * 7 + "4/5 z1/5 4", "1/2 z1/2 " * 12, "1", "1/8"])
def test_exact_rhythms_stay(tmp_path, rhythm):
    melody = written(rhythm)
    assert read_back(tmp_path, *times(melody), melody.pitches, clock=3360) == melody


def test_a_written_shuffle_with_a_gate_is_not_swing(tmp_path):
    melody = written(SHUFFLE)
    starts, lengths = times(melody)
    assert notes(read_back(tmp_path, starts, lengths * 0.9, melody.pitches)) == notes(melody)


@pytest.mark.parametrize(
    ("place", "deviation", "gate"), [(0.65, 0, 1), (0.6, 0, 0.9), (0.58, 0.01, 0.9), (0.66, 0.02, 0.9)]
)
def test_swing_is_straightened_and_its_triplets_stay(tmp_path, place, deviation, gate):
    melody = written(EIGHTHS + "1/3 1/3 1/3 1 2")
    starts, ends = (
        np.where(t % 1 == 0.5, t - 0.5 + place, t) for t in (melody.onsets / QUARTER, melody.ends / QUARTER)
    )
    errors = np.random.default_rng(0).normal(0, deviation, len(melody))
    assert notes(read_back(tmp_path, starts + errors, (ends - starts) * gate, melody.pitches)) == notes(melody)


@pytest.mark.parametrize("clock", [220, 384, 480, 960, 10080])
@pytest.mark.parametrize(
    "bar", ["3/5 2/5 " * 4, "4/7 3/7 " * 4, "3/10 1/5 " * 8, "1/11 " * 11 + "1 2", "2/11 " * 22, "1 z1 " + "2/13 " * 13]
)
def test_exact_tuplets_are_unchanged(tmp_path, bar, clock):
    melody = written(f"{bar} " * 8)
    saved = (tmp_path, *times(melody), melody.pitches, clock)
    assert read_back(*saved) == read_back(*saved, as_played=True)


def test_a_dotted_rhythm_is_not_swing(tmp_path):
    melody = written("3/4 1/4 3/4 1/4 3/4 1/4 1 | " * 6)
    starts, lengths = times(melody)
    errors = np.random.default_rng(0).normal(0, 0.02, len(melody))
    assert notes(read_back(tmp_path, starts + errors, lengths * 0.9, melody.pitches)) == notes(melody)


def test_the_pedal_holds_notes_until_it_is_lifted(tmp_path):
    melody = written("2 2 | 3 z1 | 1/2 z3/2 2")
    starts, _ = times(melody)
    pedals = [(0.05, 3.95), (4.05, 6.93), (10.05, 11.96)]
    assert notes(read_back(tmp_path, starts, np.full(5, 0.5), melody.pitches, pedals=pedals)) == notes(melody)


def test_an_overlap_does_not_hide_a_short_lower_note(tmp_path):
    melody = written("4 | 1/4 1/4 1/2 1 2")
    starts, lengths = times(melody)
    assert notes(read_back(tmp_path, starts, lengths * 1.09, melody.pitches)) == notes(melody)


def test_remarks_count_what_changed():
    melody = written("1 1 1 1 | 2 2")
    track = PlayedTrack(melody.onsets, melody.ends, melody.pitches, melody.pitches)
    assert written_line(track, (Meter(),), 480)[1] == []
    track = PlayedTrack(melody.onsets, melody.ends - QUARTER // 480, melody.pitches, melody.pitches)
    assert written_line(track, (Meter(),), 480)[1] == ["6 notes given a written length"]


@settings(deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 900), st.integers(0, 2000), st.integers(60, 64)), min_size=1, max_size=30),
    st.sampled_from([1, 24, 96, 480, 10080]),
    st.sampled_from([(), (Meter(6, 8),), (Meter(1, 64), Meter(7, 8, QUARTER // 3))]),
    st.lists(st.integers(0, 9000), max_size=4),
)
def test_any_playing_gives_one_valid_line(played, clock, meters, pedals):
    intervals, lengths, pitches = np.array(played).T
    tick = QUARTER // clock
    onsets, presses = np.cumsum(intervals) * tick, np.array(pedals, dtype=np.int64) * tick
    track = PlayedTrack(onsets, onsets + lengths * tick, pitches, pitches, "", 0, presses, presses + 333 * tick)
    line, _ = written_line(track, meters, clock)
    assert bool(len(line.onsets)) == lengths.any()
    assert (line.onsets >= 0).all() and (line.ends > line.onsets).all() and (line.ends[:-1] <= line.onsets[1:]).all()


def test_a_few_stray_beats_in_a_sequenced_line_get_plain_rhythms(tmp_path):
    melody = written(EIGHTHS)
    starts, lengths = times(melody)
    starts[10:18] += 0.05
    assert notes(read_back(tmp_path, starts, lengths * 0.9, melody.pitches)) == notes(melody)


def test_exact_notes_after_an_odd_tuplet_stay(tmp_path):
    melody = written("1 " + "1/36 " * 7 + "1/10 " * 10 + "1/8 1/8 3/4 1 z1 2")
    assert read_back(tmp_path, *times(melody), melody.pitches, clock=QUARTER // 2) == melody
