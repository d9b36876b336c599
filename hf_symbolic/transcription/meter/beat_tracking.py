"""Following the beat of a performance that was recorded without the click.

The method is the dynamic programme of Ellis, "Beat tracking by dynamic programming" (2007), on note accents.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...melody import QUARTER, Floats, Ints
from ..played import Tempo

_FRAME = 0.01  # seconds
_LONGEST_SECONDS = 3600
_PERIODS = np.arange(30, 131)  # frames in a beat: from 200 down to 46 beats a minute
_USUAL_PERIOD = 60
_USUAL_PERIOD_OCTAVES = 0.8  # the deviation of the preference for it
_BLUR = np.exp(-0.5 * (np.arange(-7, 8) / 2.5) ** 2)  # a note counts for the frames around it
_STIFFNESS = 60.0  # the cost of a beat's length, per squared log of its ratio to the period
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9
_DEFAULT_QUARTERS_A_MINUTE = 120.0


def track_beats(times: Ints, weights: Floats, tempos: tuple[Tempo, ...], end: int) -> Floats | None:
    """The ticks of the likeliest beats, from before tick 0 to past `end`. None if the music is too short or long."""
    ticks, seconds = _tempo_map(tempos, end)
    if seconds[-1] > _LONGEST_SECONDS:
        return None
    frames = np.rint(np.interp(times, ticks, seconds) / _FRAME).astype(np.int64)
    first = frames.min()
    if frames.max() - first < 4 * _PERIODS[-1]:
        return None
    accents = np.sqrt(np.convolve(np.bincount(frames - first, weights), _BLUR**2, "same"))
    accents /= accents.std()
    found = _best_path(accents, _period(accents)) + first
    if len(found) <= len(_SMOOTHING):
        return None
    padded = np.pad(found, len(_SMOOTHING) // 2, "reflect", reflect_type="odd")
    beats = np.interp(np.convolve(padded, _SMOOTHING, "valid") * _FRAME, seconds, ticks)
    length = max(float(np.median(np.diff(beats))), QUARTER / 16)
    before = np.arange(beats[0] - length, -2 * length, -length)[::-1]
    after = np.arange(beats[-1] + length, end + 2 * length, length)
    return np.concatenate([before, beats, after])


def _tempo_map(tempos: tuple[Tempo, ...], end: int) -> tuple[Floats, Floats]:
    """The ticks at which the tempo changes, then `end`, and the same in seconds."""
    speeds = {0: _DEFAULT_QUARTERS_A_MINUTE} | {tick: speed for tick, speed in tempos if 0 <= tick < end}
    starts = sorted(speeds)
    ticks = np.array([*starts, end], dtype=float)
    lengths = np.diff(ticks) / QUARTER * 60 / np.array([speeds[start] for start in starts])
    return ticks, np.append(0, np.cumsum(lengths))


def _period(accents: Floats) -> int:
    """The lag at which the accents best repeat, once and twice over, with a preference for moderate tempos."""
    centred = accents - accents.mean()
    size = 1 << len(centred).bit_length() + 1
    likeness = np.fft.irfft(np.abs(np.fft.rfft(centred, size)) ** 2)
    preference = np.exp(-0.5 * (np.log2(_PERIODS / _USUAL_PERIOD) / _USUAL_PERIOD_OCTAVES) ** 2)
    return int(_PERIODS[np.argmax((likeness[_PERIODS] + likeness[2 * _PERIODS]) * preference)])


def _best_path(accents: Floats, period: int) -> Ints:
    """The frames that gather most accent while keeping near `period` apart."""
    gaps = np.arange(2 * period // 3, 3 * period // 2)
    costs = _STIFFNESS * np.log(gaps / period) ** 2
    padded = np.append(np.zeros(gaps[-1]), accents)  # before the start, there is nothing to gain
    scores = padded[gaps[-1] :]
    earlier_scores = sliding_window_view(padded, len(gaps))[:, ::-1]  # (frames, gaps), and it follows `scores`
    previous = np.full(len(accents), -1)
    for start in range(gaps[0], len(accents), gaps[0]):  # no frame of such a block can precede another
        stop = min(start + gaps[0], len(accents))
        options = earlier_scores[start:stop] - costs
        best = options.argmax(axis=1)
        scores[start:stop] += options[np.arange(stop - start), best]
        previous[start:stop] = np.arange(start, stop) - gaps[best]
    path = [len(scores) - period + int(scores[-period:].argmax())]
    while previous[path[-1]] >= 0:
        path.append(int(previous[path[-1]]))
    return np.array(path[::-1])
