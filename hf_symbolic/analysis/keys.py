"""Finding a melody's key, where its file gives none or only a signature."""

import numpy as np

from ..key import FIFTH, OCTAVE, Key
from ..melody import Floats, Melody

# The usual share of time on each semitone above the tonic, in percent.
_PROFILES = {
    "major": (24, 0.2, 13, 0.2, 17, 8, 0.5, 20, 0.2, 10, 0.6, 6),
    "minor": (24, 0.2, 12, 15, 0.4, 12, 0.2, 19, 4, 1.2, 10, 2),
    "dorian": (24, 0.1, 13, 10, 0.4, 12, 0.1, 19, 0.1, 5, 15, 0.5),
    "mixolydian": (24, 0.1, 11, 0.6, 11, 12, 0.1, 19, 0.1, 7, 13, 1.2),
}
# Evidence, in the same unit as the mean log share of a note under a profile.
_FOR_ENDING_ON_THE_TONIC = 0.2
_FOR_ENDING_ON_THE_THIRD_OR_FIFTH = 0.04
_FOR_THE_MODE = {"major": 0.07, "minor": 0.03, "dorian": 0.0, "mixolydian": 0.0}

_KEYS = [Key(0, mode).transpose(semitones) for mode in _PROFILES for semitones in range(OCTAVE)]
_LOG_SHARES = np.log([np.roll(_PROFILES[key.mode], key.tonic_class) / np.sum(_PROFILES[key.mode]) for key in _KEYS])
_TONICS = np.array([key.tonic_class for key in _KEYS])
_THIRDS = np.array([(key.tonic_class + key.scale[2]) % OCTAVE for key in _KEYS])
_PRIORS = np.array([_FOR_THE_MODE[key.mode] for key in _KEYS])
_SIGNATURES = np.array([key.fifths % OCTAVE for key in _KEYS])


def find_key(melody: Melody, has_ended: bool = True) -> Key:
    """The melody's own key, if that names a mode. Files say "major" for any mode, so then only its signature counts.

    The last note is evidence only if the melody `has_ended`. The stated key of a fragment is believed whole.

    >>> notes = [[beat, 1, pitch] for beat, pitch in enumerate([64, 67, 71, 69, 67, 66, 64, 62, 64])]
    >>> str(find_key(Melody.from_dict({"notes": notes}))), str(find_key(Melody.from_dict({"notes": notes, "key": "D"})))
    ('E minor', 'E dorian')
    """
    stated = melody.key
    if not len(melody) or (stated and (stated.mode != "major" or not has_ended)):
        return stated or Key(0)
    evidence = _evidence(melody, has_ended)
    if not stated:
        return _KEYS[int(evidence.argmax())]
    best = np.where(stated.fifths % OCTAVE == _SIGNATURES, evidence, -np.inf).argmax()
    return Key(stated.fifths, _KEYS[int(best)].mode)


def _evidence(melody: Melody, has_ended: bool) -> Floats:
    shares = np.bincount(melody.pitches % OCTAVE, melody.durations, OCTAVE) / melody.durations.sum()
    last = melody.pitches[-1] % OCTAVE
    ending = np.where(last == _TONICS, _FOR_ENDING_ON_THE_TONIC, 0.0)
    ending[(last == _THIRDS) | (last == (_TONICS + FIFTH) % OCTAVE)] = _FOR_ENDING_ON_THE_THIRD_OR_FIFTH
    return np.asarray(_LOG_SHARES @ shares + _PRIORS + (ending if has_ended else 0))
