"""A `Melody` as sound, from a small plucked-string synthesiser."""

import io
import wave
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...errors import UserError
from ...melody import QUARTER, Melody
from ..midi.writer import DEFAULT_TEMPO
from .accompaniment import accompany

SAMPLE_RATE = 22050
MAX_SECONDS = 4 * 3600
_SAMPLE_BYTES = 2
_HARMONICS = (1.0, 0.45, 0.25, 0.1)
_FADE_SECONDS = 0.008
_RING_SECONDS = 8
_DECAY = 0.8  # a second, for the first harmonic; higher ones die faster
_PEAK = 24000  # of the 32,767 that 16 bits hold
# Accompanied, the melody is this loud, and so is each of up to five other notes. Together they fit in 16 bits.
_MELODY_PEAK, _ACCOMPANIMENT_PEAK = 16500, 3200
_A_PITCH, _A_HERTZ = 69, 440


def to_wav(melody: Melody, accompaniment: bool = False) -> bytes:
    samples_per_tick = SAMPLE_RATE * 60 / (melody.tempo or DEFAULT_TEMPO) / QUARTER
    backing = accompany(melody) if accompaniment else []
    last_tick = max([melody.end, *(end for _, end, _ in backing)])
    if last_tick * samples_per_tick > MAX_SECONDS * SAMPLE_RATE:
        raise UserError(f"the melody is longer than the limit of {MAX_SECONDS // 3600} hours of audio")
    # The notes are added to a silent file, so that hours of sound are held only once.
    buffer = io.BytesIO()
    size = _SAMPLE_BYTES * (round(last_tick * samples_per_tick) + 1)
    with wave.open(buffer, "wb") as file:
        file.setparams((1, _SAMPLE_BYTES, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(bytes(size))
    audio = np.frombuffer(buffer.getbuffer()[-size:], dtype="<i2")
    line = list(zip(melody.onsets.tolist(), melody.ends.tolist(), melody.pitches.tolist(), strict=True))
    for notes, peak in ((line, _MELODY_PEAK if backing else _PEAK), (backing, _ACCOMPANIMENT_PEAK)):
        for onset, end, pitch in notes:
            tone = _tone(pitch, min(int((end - onset) * samples_per_tick), _RING_SECONDS * SAMPLE_RATE), peak)
            start = round(onset * samples_per_tick)
            audio[start : start + len(tone)] += tone
    del audio  # while there is a view of the buffer, `getvalue` makes a copy
    return buffer.getvalue()


@lru_cache(maxsize=256)
def _tone(pitch: int, samples: int, peak: int) -> NDArray[np.int16]:
    time = np.arange(samples) / SAMPLE_RATE
    frequency = _A_HERTZ * 2 ** ((pitch - _A_PITCH) / 12)
    tone = np.zeros(samples)
    for number, level in enumerate(_HARMONICS, 1):
        if number * frequency < SAMPLE_RATE / 2:
            tone += level * np.exp(-_DECAY * number * time) * np.sin(2 * np.pi * number * frequency * time)
    fade = np.minimum(np.minimum(time, time[::-1]) / _FADE_SECONDS, 1)
    return np.asarray(tone * fade * peak / sum(_HARMONICS), dtype=np.int16)
