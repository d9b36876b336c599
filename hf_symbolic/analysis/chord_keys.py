"""Finding the key that chords suggest, before there are any notes."""

from collections.abc import Collection, Sequence

import numpy as np

from ..chord import Chord
from ..key import MAX_SIGNATURE, MODES, OCTAVE, Key

# Evidence, in the same unit as the share of time on notes of the scale.
_FOR_TIME_ON_THE_TONIC_CHORD = 0.15
_FOR_STARTING_ON_IT = 0.05
_FOR_ENDING_ON_IT = 0.08
_FOR_THE_MODE = {"major": 0.04, "minor": 0.03, "dorian": 0.01, "mixolydian": 0.0}
_LEADING_NOTE = 11  # semitones above the tonic; the dominant chord of a minor key has it
_MAJOR_THIRD = 4


def key_of_chords(chords: Sequence[Chord], stop: int, stated: Key | None = None, modes: Collection[str] = MODES) -> Key:
    """The likeliest key, in one of `modes` if it can be. The last chord lasts until the tick `stop`.

    A key that a file has `stated` is believed as in `find_key`: if it says "major", only its signature counts.

    >>> str(key_of_chords([Chord.parse(name, tick) for tick, name in enumerate(["Em", "Am", "B7", "Em"])], stop=4))
    'E minor'
    """
    lengths = np.diff([*(chord.tick for chord in chords), stop]).tolist()
    sounding = [(chord, length) for chord, length in zip(chords, lengths, strict=True) if chord.root is not None]
    if not sounding or (stated and stated.mode != "major"):
        return stated or Key(0)
    shares: dict[Chord, float] = {}
    total = sum(length for _, length in sounding)
    for chord, length in sounding:
        shares[chord.at(0)] = shares.get(chord.at(0), 0) + length / total
    usable = [mode for mode in _FOR_THE_MODE if mode in modes] or list(_FOR_THE_MODE)
    keys = [Key(0, mode).transpose(semitones) for mode in usable for semitones in range(OCTAVE)]
    if stated:
        keys = [Key(stated.fifths, mode) for mode in usable]
    key = max(keys, key=lambda key: _evidence(key, shares, first=sounding[0][0], last=sounding[-1][0]))
    return key if stated else _spelt_like(key, shares)


def _evidence(key: Key, shares: dict[Chord, float], first: Chord, last: Chord) -> float:
    steps = [*key.scale, _LEADING_NOTE] if key.mode == "minor" else key.scale
    scale = {(key.tonic_class + step) % OCTAVE for step in steps}
    evidence = _FOR_THE_MODE[key.mode]
    for chord, share in shares.items():
        evidence += share * len(chord.pitch_classes & scale) / len(chord.pitch_classes)
        if _is_tonic_chord(chord, key):
            evidence += share * _FOR_TIME_ON_THE_TONIC_CHORD
    if _is_tonic_chord(first, key):
        evidence += _FOR_STARTING_ON_IT
    if _is_tonic_chord(last, key):
        evidence += _FOR_ENDING_ON_IT
    return evidence


def _is_tonic_chord(chord: Chord, key: Key) -> bool:
    triad = "major" if _MAJOR_THIRD in key.scale else "minor"
    return chord.root_class == key.tonic_class and chord.triad in (triad, "sus")


def _spelt_like(key: Key, shares: dict[Chord, float]) -> Key:
    """G flat major for chords with flats, and F sharp major for those with sharps."""
    middle = sum((chord.root or 0) * share for chord, share in shares.items())
    spellings = [fifths for fifths in range(-MAX_SIGNATURE, MAX_SIGNATURE + 1) if (fifths - key.fifths) % OCTAVE == 0]
    return key._replace(fifths=min(spellings, key=lambda fifths: abs(fifths - middle)))
