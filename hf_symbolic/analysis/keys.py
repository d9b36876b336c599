"""Finding a melody's key, where its file gives none or only a signature."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..key import FIFTH, OCTAVE, Key
from ..melody import Floats, Melody


class KeyWeights:
    """What counts as evidence for a key.

    `profiles` has, for each mode, the usual percentage of time on each semitone above the tonic. A key's evidence is
    the mean log share of the melody's notes under its profile, plus the other weights that apply.
    """

    def __init__(
        self,
        profiles: Mapping[str, Sequence[float]],
        for_mode: Mapping[str, float],
        for_ending_on_tonic: float,
        for_ending_on_third_or_fifth: float,
    ) -> None:
        self.keys = [Key(0, mode).transpose(semitones) for mode in profiles for semitones in range(OCTAVE)]
        self.signatures = np.array([key.fifths % OCTAVE for key in self.keys])
        shares = [np.roll(profiles[key.mode], key.tonic_class) / np.sum(profiles[key.mode]) for key in self.keys]
        self._log_shares = np.log(shares)
        self._priors = np.array([for_mode[key.mode] for key in self.keys])
        self._endings = np.zeros((OCTAVE, len(self.keys)))  # by the last note's pitch class
        for index, key in enumerate(self.keys):
            self._endings[key.tonic_class, index] = for_ending_on_tonic
            for semitones in (key.scale[2], FIFTH):
                self._endings[(key.tonic_class + semitones) % OCTAVE, index] = for_ending_on_third_or_fifth

    def evidence(self, melody: Melody, has_ended: bool) -> Floats:
        """A score for each of `keys`."""
        shares = np.bincount(melody.pitches % OCTAVE, melody.durations, OCTAVE) / melody.durations.sum()
        ending = self._endings[melody.pitches[-1] % OCTAVE] if has_ended else 0
        return np.asarray(self._log_shares @ shares + self._priors + ending)


_WEIGHTS = KeyWeights(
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


def find_key(melody: Melody, has_ended: bool = True, weights: KeyWeights = _WEIGHTS) -> Key:
    """The melody's own key, if that names a mode. Files say "major" for any mode, so then only its signature counts.

    The last note is evidence only if the melody `has_ended`. A fragment keeps its stated key, mode included.

    >>> notes = [[beat, 1, pitch] for beat, pitch in enumerate([64, 67, 71, 69, 67, 66, 64, 62, 64])]
    >>> str(find_key(Melody.from_dict({"notes": notes}))), str(find_key(Melody.from_dict({"notes": notes, "key": "D"})))
    ('E minor', 'E dorian')
    """
    stated = melody.key
    if not len(melody) or (stated and (stated.mode != "major" or not has_ended)):
        return stated or Key(0)
    evidence = weights.evidence(melody, has_ended)
    if not stated:
        return weights.keys[int(evidence.argmax())]
    best = np.where(stated.fifths % OCTAVE == weights.signatures, evidence, -np.inf).argmax()
    return Key(stated.fifths, weights.keys[int(best)].mode)
