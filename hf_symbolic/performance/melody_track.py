"""Choosing the melody among the tracks of a performance."""

import numpy as np

from .played import Performance
from .track_features import Features, track_features
from .track_names import choose_track

# Where names do not tell, the melody is the track with the highest sum of features times these weights.
# They are the output of scripts/fit_melody_track.py.
WEIGHTS = Features(
    activity=1.52,
    sounding=2.05,
    harmony=-2.91,
    chords=-3.12,
    depth=-1.30,
    is_highest=0.82,
    too_low=-2.02,
    too_high=-3.49,
    steps=1.17,
    leaps=-4.91,
    off_beat=-0.96,
    repeated_rhythm=-2.52,
    loudness=6.49,
    volume=5.95,
    off_centre=-1.32,
    spread=-4.30,
    late_entry=1.91,
    is_first=1.44,
    is_bass=-1.61,
    is_wind_or_lead=0.45,
    is_voice=0.67,
    lyrics=4.75,
)


def choose_melody_track(performance: Performance, wanted: str | int | None) -> tuple[int, str]:
    """The index of the melody among the pitched tracks, and a label that says which it is and why."""

    def most_like_a_melody(candidates: list[int]) -> int:
        scores = np.array(track_features(performance)) @ WEIGHTS
        return max(candidates, key=lambda index: scores[index])

    return choose_track([track.name for track in performance.tracks], wanted, most_like_a_melody)
