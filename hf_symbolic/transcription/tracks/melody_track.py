"""Choosing the melody among the tracks of a performance."""

import numpy as np

from ..played import Performance
from .track_features import Features, track_features
from .track_names import choose_track

# Where names do not tell, the melody is the track with the highest sum of features times these weights.
# They are the output of scripts/reproduce/melody_track.py.
WEIGHTS = Features(
    activity=1.13,
    sounding=2.58,
    harmony=-3.05,
    chords=-2.81,
    depth=-1.27,
    is_highest=1.16,
    too_low=-1.66,
    too_high=-1.79,
    leaps=-4.78,
    droning=-6.06,
    sung_pace=3.30,
    phrasing=0.78,
    repeated_rhythm=-2.15,
    loudness=1.02,
    volume=2.00,
    louder_than=3.21,
    is_centred=0.87,
    spread=-4.29,
    early_exit=1.49,
    is_first=1.39,
    is_bass=-1.44,
    is_voice=0.86,
    lyrics=5.30,
)


def choose_melody_track(performance: Performance, wanted: str | int | None) -> tuple[int, str]:
    """The index of the melody among the pitched tracks, and a label that says which it is and why."""

    def most_like_a_melody(candidates: list[int]) -> int:
        scores = np.array(track_features(performance)) @ WEIGHTS
        return max(candidates, key=lambda index: scores[index])

    return choose_track([track.name for track in performance.tracks], wanted, most_like_a_melody)
