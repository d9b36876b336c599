from dataclasses import replace

import numpy as np
import pytest

from hf_symbolic.melody import QUARTER, Melody, Meter
from hf_symbolic.transcription.meter.grid import find_grid
from hf_symbolic.transcription.played import Performance, PlayedTrack, Tempo

CHORDS = [(36, 60, 64, 67), (45, 60, 64, 69), (41, 60, 65, 69), (43, 59, 62, 67), (40, 59, 64, 67)]
CELLS = [[0], [0], [0, 0.5], [0, 0.5], [0.5], [0, 0.75], [0, 1 / 3, 2 / 3], [0, 0.25, 0.5, 0.75]]


def ticks(quarters):
    return np.rint(np.asarray(quarters, dtype=float) * 480).astype(np.int64) * (QUARTER // 480)


def track(notes):
    onsets, lengths, pitches = np.array(sorted(notes)).T
    return PlayedTrack(ticks(onsets), ticks(onsets + lengths), pitches.astype(np.int64), np.full(len(notes), 80))


def line(onsets):
    return track([(onset, 0.9 * gap, 72) for onset, gap in zip(onsets, [*np.diff(onsets), 1], strict=True)])


def performance(tracks, meters=((4, 4, 0),), drums=()):
    meters = tuple(Meter(beats, unit, round(at * QUARTER)) for beats, unit, at in meters)
    return Performance(list(tracks), list(drums), meters, (Tempo(0, 120.0),), 480)


def band(bars, warp=lambda time: time, looseness=0.0):
    """A tune over a chord a bar. `bars` are lengths in beats, and `warp` gives the file's time for the music's."""
    random = np.random.default_rng(0)
    tune, piano, start = [], [], 0
    for bar, beats in enumerate(bars):
        bass, *chord = CHORDS[bar % len(CHORDS)]
        piano.append((start, beats, bass))
        for beat in range(start, start + beats):
            piano += [(beat, 1, pitch) for pitch in chord]
            tune += [(beat + half, 0.5, 12 + random.choice(chord)) for half in (0, 0.5)]
        start += beats

    def played(onset, length, pitch):
        time = max(warp(onset) + random.normal(0, looseness), 0)
        return time, (warp(onset + length) - warp(onset)) * random.uniform(0.8, 0.98), pitch

    return [track([played(*note) for note in notes]) for notes in (tune, piano)]


def grid_of(song):
    return find_grid(song, song.tracks[0])


def bar_lengths(meters, end):
    return (np.diff(Melody([0], [end], [60], meters).bar_lines) / QUARTER).tolist()


def is_untouched(song):
    grid = grid_of(song)
    return (grid.meters, grid.shift, grid.remarks, grid.has_steady_beat) == (song.meters, 0, (), True)


@pytest.mark.parametrize("delay", [0.2, 0.37, 0.5, 0.75, 1, 2.6, 3])
@pytest.mark.parametrize("meter", [(4, 4, 0), (1, 4, 0)])
def test_a_late_band_is_put_on_its_beats_and_bar_lines(delay, meter):
    song = performance(band([4] * 24, lambda time: time + delay), [meter])
    grid = grid_of(song)
    assert grid.meters == (Meter(4, 4),)
    assert grid.retimed(song.tracks[0]).onsets.tolist() == ticks(np.arange(0, 96, 0.5)).tolist()


def test_the_move_is_reported_and_takes_the_pedal_along():
    tune, piano = band([4] * 24, lambda time: time + 0.625)
    grid = grid_of(performance([tune, piano]))
    moved = grid.retimed(replace(piano, pedal_presses=ticks([4.625]), pedal_releases=ticks([8.125])))
    assert (moved.pedal_presses.tolist(), moved.pedal_releases.tolist()) == ([4 * QUARTER], [7.5 * QUARTER])
    assert grid.remarks == ("beats moved 0.38 quarters earlier", "bar lines found in 4/4")


@pytest.mark.parametrize("bars", [[4] * 15 + [2] + [4] * 15, [4] * 15 + [3] + [4] * 15, [3] * 32])
def test_bars_are_found_where_the_meter_is_useless(bars):
    grid = grid_of(performance(band(bars, lambda time: time + 0.3), [(1, 4, 0)]))
    assert bar_lengths(grid.meters, sum(bars) * QUARTER) == bars


def test_drums_alone_place_the_beat():
    tune = line(np.arange(0, 96, 0.5) + 0.3)
    drums = track([(beat + 0.3, 0.1, 38 if beat % 2 else 36) for beat in range(96)])
    grid = grid_of(performance([replace(tune, ends=tune.ends - 84 * (np.arange(192) % 40))], drums=[drums]))
    assert not (grid.retimed(drums).onsets[::2] % (2 * QUARTER)).any()


@pytest.mark.parametrize("warp", [lambda t: 1.13 * t + 0.4, lambda t: 1.2 * t + 0.7 * np.sin(t / 12) + 1])
def test_a_band_recorded_without_the_click_is_followed(warp):
    song = performance(band([4] * 32, warp, looseness=0.015))
    grid = grid_of(song)
    assert grid.meters == (Meter(4, 4),)
    assert np.abs(grid.retimed(song.tracks[0]).onsets / QUARTER - np.arange(0, 128, 0.5)).max() < 0.1


@pytest.mark.parametrize("seed", range(5))
def test_free_time_has_no_steady_beat_and_stays_as_played(seed):
    song = performance([line(np.cumsum(np.random.default_rng(seed).uniform(0.2, 1.6, 150)))])
    grid = grid_of(song)
    assert not grid.has_steady_beat
    assert grid.retimed(song.tracks[0]).onsets.tolist() == song.tracks[0].onsets.tolist()


@pytest.mark.parametrize("looseness", [0, 0.02, 0.05])
@pytest.mark.parametrize("beats", [4, 16, 32, 200])
@pytest.mark.parametrize("swing", [0.5, 0.6, 0.66])
def test_a_tune_played_to_its_click_is_left_alone(looseness, beats, swing):
    for seed in range(20):
        random = np.random.default_rng(seed)
        onsets = np.array([beat + at for beat in range(1, beats) for at in CELLS[random.integers(len(CELLS))]])
        onsets = np.where(onsets % 1 == 0.5, onsets - 0.5 + swing, onsets)
        assert is_untouched(performance([line(np.sort(onsets + random.normal(0, looseness, len(onsets))))]))


@pytest.mark.parametrize("offset", [0.25, 1 / 3, 0.5, 1])
def test_written_music_is_left_alone_however_syncopated(offset):
    tune = line(np.arange(100) + offset)
    bass = track([(4 * bar + offset, 4, 36 + bar % 5) for bar in range(25)])
    assert is_untouched(performance([tune]))
    assert is_untouched(performance([tune, bass]))


@pytest.mark.parametrize("beats", [2, 3, 4, 5])
def test_a_band_on_its_own_grid_is_left_alone(beats):
    assert is_untouched(performance(band([beats] * 30, lambda time: time + 0.03, looseness=0.03), [(beats, 4, 0)]))


@pytest.mark.parametrize(
    ("exported", "shift", "bars"),
    [
        (["1/4", "4/4", "4/4"], 3, [4, 4, 4]),
        (["2/4", "4/4", "4/4", "2/4"], 2, [4, 4, 4, 4]),
        (["1/8", "6/8", "5/8", "1/8", "6/8", "5/8"], 2.5, [3] * 5),
        (["1/4", "4/4", "3/4"] * 3, 3, [4] * 7),
        (["2/4", "4/4", "2/4"] * 2, 2, [4] * 5),
        (["4/4", "3/4", "1/4", "4/4"], 0, [4, 4, 4]),
        (["3/4", "2/4"] * 3, 0, [3, 2] * 3),
        (["2/4", "3/4"] * 3, 0, [2, 3] * 3),
        (["4/4", "4/4", "2/4", "4/4"], 0, [4, 4, 2, 4]),
        (["1/4", "4/4", "2/4", "4/4", "3/4", "3/4"], 3, [4, 4, 2, 4, 3, 3]),
    ],
)
def test_pickups_exported_as_short_bars_join_full_ones_and_true_changes_stay(exported, shift, bars):
    meters, end = [], 0
    for meter in map(Meter.parse, exported):
        if not meters or meters[-1][:2] != meter.signature:
            meters.append((*meter.signature, end))
        end += meter.bar_ticks / QUARTER
    grid = grid_of(performance([track([(onset, 0.5, 60) for onset in np.arange(0, end, 0.5)])], meters))
    assert grid.shift == shift * QUARTER
    assert bar_lengths(grid.meters, round((end + shift) * QUARTER)) == bars
