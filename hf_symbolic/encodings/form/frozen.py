"""The weights with which `form` finds a melody's key and parts.

Saved tokenizers depend on every number here, so none may change. `analysis` has its own, which are free to improve.
"""

from ...analysis.keys import KeyWeights
from ...analysis.parts import PartCosts

MAX_PART_BARS = 16
PART_COSTS = PartCosts(
    by_length={8: 1.0, 4: 1.75, 16: 2.5, 6: 3.0, 12: 3.0},
    other_length=3.5,
    longest=MAX_PART_BARS,
    bars_per_ending_bar=4,
)
KEY_WEIGHTS = KeyWeights(
    profiles={
        "major": (24, 0.2, 13, 0.2, 17, 8, 0.5, 20, 0.2, 10, 0.6, 6),
        "minor": (24, 0.2, 12, 15, 0.4, 12, 0.2, 19, 4, 1.2, 10, 2),
        "dorian": (24, 0.1, 13, 10, 0.4, 12, 0.1, 19, 0.1, 5, 15, 0.5),
        "mixolydian": (24, 0.1, 11, 0.6, 11, 12, 0.1, 19, 0.1, 7, 13, 1.2),
    },
    for_mode={"major": 0.07, "minor": 0.03, "dorian": 0.0, "mixolydian": 0.0},
    for_ending_on_tonic=0.2,
    for_ending_on_third_or_fifth=0.04,
)
