"""Where the beats and the bar lines are. Those of the file are kept unless its notes clearly show others."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...analysis.beats import pulse_ticks
from ...melody import MAX_QUARTERS, QUARTER, Floats, Ints, Meter
from ..exactness import is_notated, is_on_written_grid
from ..played import Performance, PlayedTrack
from .bar_lines import Barring, bar_scores, find_barring
from .beat_tracking import track_beats
from .beats import Phase, find_phase, pulse_clarity, share_on_beat
from .downbeats import downbeat_odds
from .ensemble import Ensemble
from .pickups import without_pickup_bars

_FEWEST_ONSETS = 24  # fewer say too little to overrule the file
_FEWEST_FREE_ONSETS = 48  # and fewer than this, too little to deny that there is a beat
_LONE_LINE_SHARE = 0.8  # of a lone line's notes, this many start well apart from the one before
_TOGETHER = QUARTER // 12

# Pulse clarity runs from 0 to 1.
_CLEAR_PULSE = 0.6  # the file's tempo is the music's
_FAINT_PULSE = 0.3  # the file's tempo stands unless a better one is found
_TRACKED_PULSE = 0.4  # what tracking finds in any long piece
_TRACKED_PULSE_BY_CHANCE = 2.0  # and what it adds in a short one, times the root of the number of onsets
_TRACKING_GAIN = 0.25
_CLICK_SHARE = 0.35  # of the accents, on the file's beats; chance puts a fifth there

_LEAST_MOVE = 0.015  # beats
_MOST_LAG = 0.1  # beats; playing that is less late or early than this is still on the file's beat
_DOUBTFUL_SUPPORT = 0.6  # the file's beat has under this share of the accents that the best place has
_NO_SUPPORT = 0.25
_REBARRING_GAIN = 2.0  # log odds a bar by which other bar lines must beat the file's own
_MOST_BEATS_IN_BAR = 16
_FEWEST_BARS = 16
_WALTZ_GAIN = 0.1  # log odds a beat by which bars of three must beat bars of four


@dataclass(frozen=True)
class Grid:
    """The meters, and how the file's ticks map to theirs: through `beats`, if the tempo is new, then by `shift`."""

    meters: tuple[Meter, ...]
    shift: int = 0
    remarks: tuple[str, ...] = ()
    has_steady_beat: bool = True
    beats: Floats | None = None  # the file's tick at each quarter note of the music

    def ticks(self, times: Ints) -> Ints:
        if self.beats is not None:
            quarters = np.interp(times, self.beats, np.arange(len(self.beats)))
            times = np.rint(quarters * QUARTER).astype(np.int64)
        return np.maximum(times + self.shift, 0)

    def retimed(self, track: PlayedTrack) -> PlayedTrack:
        """The track with its times counted on this grid, from its first bar line."""
        if not self.shift and self.beats is None:
            return track
        return replace(
            track,
            onsets=self.ticks(track.onsets),
            ends=self.ticks(track.ends),
            pedal_presses=self.ticks(track.pedal_presses),
            pedal_releases=self.ticks(track.pedal_releases),
        )


class _Evidence(NamedTuple):
    """What all the notes say about the file's own beats."""

    ensemble: Ensemble
    meter: Meter  # the one that holds longest
    clarity: float  # of a pulse at the file's tempo, wherever its beats fall
    is_on_click: bool  # many of the accents are on the file's beats
    phase: Phase  # where in the file's beat the accents gather
    accents: int  # how many there are


def find_grid(performance: Performance, melody_track: PlayedTrack) -> Grid:
    """The file's own grid, unless the notes show another and were not placed by a notation program."""
    own = _own_grid(performance)
    is_lone_line = _is_lone_line(performance)
    if is_lone_line and is_on_written_grid(melody_track.onsets, performance.clock):
        return own
    evidence = _evidence(performance, melody_track, own)
    if evidence is None or (is_lone_line and evidence.is_on_click):
        return own

    # Three questions in turn: is the file's tempo the music's, are its beats, and are its bar lines?
    is_unclear = evidence.clarity < (_FAINT_PULSE if is_lone_line else _CLEAR_PULSE)
    if is_unclear and (grid := _check_tempo(performance, evidence, own)):
        return grid
    if _is_off_the_beat(evidence.phase, evidence.meter, is_lone_line):
        return _check_beats(performance, evidence, own)
    return own if is_lone_line else _check_bar_lines(performance, evidence, own)


def _evidence(performance: Performance, melody_track: PlayedTrack, own: Grid) -> _Evidence | None:
    """None where there are too few notes to judge by, or their times are absurd."""
    ensemble = Ensemble.of(performance, melody_track.onsets)
    end = int(ensemble.ends.max())
    meter = _main_meter(own.meters, end)
    beat = pulse_ticks(meter.signature)
    is_absurd = end > MAX_QUARTERS * beat or meter.bar_ticks > _MOST_BEATS_IN_BAR * beat
    if len(ensemble.onsets) < _FEWEST_ONSETS or is_absurd or ensemble.onsets.min() < 0:
        return None
    times, weights = ensemble.accents()
    times = _since_meter(times + own.shift, own.meters)
    is_on_click = share_on_beat(times, weights, beat) >= _CLICK_SHARE
    phase = find_phase(times, weights, beat)
    return _Evidence(ensemble, meter, pulse_clarity(times, beat), is_on_click, phase, len(times))


def _check_tempo(performance: Performance, evidence: _Evidence, own: Grid) -> Grid | None:
    """For an unclear pulse: beats at a better tempo, or the file's own. None if the pulse is clear enough to go on."""
    if is_notated(performance):
        return own
    if tracked := _tracked_grid(performance, evidence.ensemble, evidence.meter, evidence.clarity):
        return tracked
    if evidence.clarity >= _FAINT_PULSE:
        return None
    return replace(own, has_steady_beat=evidence.is_on_click or evidence.accents < _FEWEST_FREE_ONSETS)


def _check_beats(performance: Performance, evidence: _Evidence, own: Grid) -> Grid:
    """For accents that are off the file's beats: beats moved to them, unless they are written syncopation."""
    if _could_be_syncopation(evidence.phase) and is_notated(performance):
        return own
    from_start = find_phase(*evidence.ensemble.accents(), pulse_ticks(evidence.meter.signature))
    return _moved_grid(evidence.ensemble, evidence.meter, from_start.ticks)


def _check_bar_lines(performance: Performance, evidence: _Evidence, own: Grid) -> Grid:
    if is_notated(performance):
        return own
    return _grid_on_own_beats(performance, evidence.ensemble, own, evidence.meter)


def _own_grid(performance: Performance) -> Grid:
    """The file's meters in order from tick 0, with pickups made part of full bars."""
    by_tick = {0: Meter()} | {meter.tick: meter for meter in performance.meters}
    if len(by_tick) == 1:
        return Grid((by_tick[0],))
    end = max(int(track.ends.max()) for track in performance.tracks)
    meters = tuple(meter for tick, meter in sorted(by_tick.items()) if 0 <= tick < max(end, 1))
    return Grid(*without_pickup_bars(meters, end))


def _is_lone_line(performance: Performance) -> bool:
    """A tune with no accompaniment may be as syncopated as it likes, so its accents prove little."""
    if len(performance.tracks) > 1 or performance.drums:
        return False
    onsets = performance.tracks[0].onsets
    return bool(np.count_nonzero(onsets[1:] - onsets[:-1] > _TOGETHER) >= _LONE_LINE_SHARE * (len(onsets) - 1))


def _main_meter(meters: tuple[Meter, ...], end: int) -> Meter:
    """The one that holds longest."""
    return meters[int(np.diff([*(meter.tick for meter in meters), end]).argmax())]


def _since_meter(times: Ints, meters: tuple[Meter, ...]) -> Ints:
    """Ticks since the meter in force was stated, if that was at a place that a score could have."""
    starts = np.array([meter.tick for meter in meters if meter.tick % (QUARTER // 4) == 0])
    if len(starts) == 1:
        return times
    return np.asarray(times - starts[np.searchsorted(starts, times, "right") - 1])


def _is_off_the_beat(phase: Phase, meter: Meter, is_lone_line: bool) -> bool:
    distance = abs(phase.ticks) / pulse_ticks(meter.signature)
    if is_lone_line:
        return _MOST_LAG < distance < 1 / 2 - _MOST_LAG and phase.support_for_file < _NO_SUPPORT
    if distance <= _MOST_LAG:
        # With a true meter, a small lag is the players' feel. With a placeholder, the file never knew the beat.
        return _is_placeholder(meter) and distance > _LEAST_MOVE and (phase.is_tight or meter.beats == 1)
    return phase.support_for_file < _DOUBTFUL_SUPPORT or meter.beats == 1


def _could_be_syncopation(phase: Phase) -> bool:
    """Whether the accents are on a sixteenth or a triplet, where a composer may have put them."""
    return any((phase.ticks + QUARTER // 200) % (QUARTER // steps) <= QUARTER // 100 for steps in (3, 4))


def _is_placeholder(meter: Meter) -> bool:
    """Whether this is a meter that programs write when they know none. Two beats count only once the beat is off."""
    return meter.beats == 1 or meter.signature == (2, 4)


def _moved_grid(ensemble: Ensemble, meter: Meter, phase: int) -> Grid:
    """Beats at the file's tempo that fall `phase` ticks after its own."""
    remarks = (
        [f"beats moved {abs(phase) / QUARTER:.2f} quarters {'later' if phase > 0 else 'earlier'}"] if phase else []
    )
    shift = -phase if phase <= 0 else pulse_ticks(meter.signature) - phase
    return _with_bar_lines(Grid((), shift, tuple(remarks)), ensemble, meter)


def _tracked_grid(performance: Performance, ensemble: Ensemble, meter: Meter, own_clarity: float) -> Grid | None:
    """Beats at the music's own tempo, if it has one."""
    times, weights = ensemble.accents()
    beats = track_beats(times, weights, performance.tempos, int(max(ensemble.ends.max(), times.max())))
    if beats is None:
        return None
    grid = Grid((), remarks=("beats found at another tempo than the file's",), beats=beats)
    moments = len(np.unique(times // _TOGETHER))
    by_chance = _TRACKED_PULSE + _TRACKED_PULSE_BY_CHANCE / np.sqrt(moments)
    if pulse_clarity(grid.ticks(times), QUARTER) < max(by_chance, own_clarity + _TRACKING_GAIN):
        return None
    return _with_bar_lines(grid, ensemble, meter if meter.unit == 4 else Meter())


def _with_bar_lines(grid: Grid, ensemble: Ensemble, meter: Meter) -> Grid:
    """Add bar lines to beats that are not the file's. Its meter then may well be a default, and is checked."""
    beat = pulse_ticks(meter.signature)
    odds = downbeat_odds(ensemble.retimed(grid.ticks), beat)
    if _is_placeholder(meter) or meter.signature == (4, 4):
        three, four = find_barring(odds, 3), find_barring(odds, 4)
        barring = three if three.score > four.score + _WALTZ_GAIN * len(odds) else four
        meter = Meter(barring.beats_in_bar, 4)
    else:
        barring = find_barring(odds, max(meter.bar_ticks // beat, 1))
    return _barred(grid, barring, meter, int(grid.ticks(ensemble.onsets).min()))


def _grid_on_own_beats(performance: Performance, ensemble: Ensemble, own: Grid, meter: Meter) -> Grid:
    if meter.beats == 1:
        return _moved_grid(ensemble, meter, 0)
    if not performance.meters:
        found = _moved_grid(ensemble, meter, 0)
        if found.meters[0].signature != meter.signature:
            return found
    return _rebarred_grid(ensemble.retimed(own.ticks) if own.shift else ensemble, own)


def _rebarred_grid(ensemble: Ensemble, own: Grid) -> Grid:
    """Keep the file's beats, and its bar lines too unless others fit far better. Changes of meter show care."""
    meter = own.meters[0]
    beat = pulse_ticks(meter.signature)
    beats_in_bar = meter.bar_ticks // beat
    if len(own.meters) > 1 or beats_in_bar < 2 or ensemble.onsets.max() < _FEWEST_BARS * meter.bar_ticks:
        return own
    odds = downbeat_odds(ensemble, beat)
    scores = bar_scores(odds, beats_in_bar)
    own_scores = scores[::beats_in_bar]
    if own_scores.mean() >= max(scores[first::beats_in_bar].mean() for first in range(1, beats_in_bar)):
        return own
    barring = find_barring(odds, beats_in_bar)
    if barring.score - own_scores.sum() < _REBARRING_GAIN * len(own_scores):
        return own
    return _barred(own, barring, meter, int(ensemble.onsets.min()))


def _barred(grid: Grid, barring: Barring, meter: Meter, first_onset: int) -> Grid:
    """The grid with these bar lines, counted from the last that comes before any note."""
    beat = pulse_ticks(meter.signature)
    restarts = [restart * beat for restart in barring.restarts]
    opening = first_onset + int(_MOST_LAG * beat)
    origin = max(tick for tick in restarts if tick <= opening)
    origin += (opening - origin) // meter.bar_ticks * meter.bar_ticks
    meters = (meter._replace(tick=0), *(meter._replace(tick=tick - origin) for tick in restarts if tick > origin))
    short_bars = len(meters) - 1
    remark = f"bar lines found in {meter}"
    if short_bars:
        remark += f", with {short_bars} short bar{'s' if short_bars > 1 else ''}"
    return replace(grid, meters=meters, shift=grid.shift - origin, remarks=(*grid.remarks, remark))
