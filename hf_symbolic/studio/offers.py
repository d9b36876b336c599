"""What a checkpoint can be asked for."""

from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple, Self

from ..codec import MelodyCodec
from ..errors import UserError
from ..generation.request.repertoire import UNKNOWN, Repertoire
from ..key import MAX_SIGNATURE, MODES, Key, pitch_name
from ..melody import Meter
from ..models.backend import Model

FORMS = ("AABB", "AB", "AABA", "AA'BA'", "ABAC", "AABBCC", "A")
PART_LENGTHS = (4, 8, 12, 16)
_C2, _C7 = 36, 96
NOTE_NAMES = tuple(map(pitch_name, range(_C2, _C7 + 1)))
TONICS = ("C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
_MODES_BY_USE = ("major", "minor", "dorian", "mixolydian", "phrygian", "lydian", "locrian")


class Job(StrEnum):
    """What can be done with a musician's own tune."""

    CONTINUE = "Continue"
    REWRITE = "Rewrite bars"
    VARY = "Vary"
    NEW_PITCHES = "New pitches"
    HARMONIZE = "Harmonise"
    TRANSPOSE = "Transpose"


class Offers(NamedTuple):
    styles: list[str]
    kinds: list[str]
    modes: list[str]
    meters: list[str]
    has_chords: bool

    @classmethod
    def of(cls, model: Model, tokenizer: MelodyCodec) -> Self:
        learnt = Repertoire.of_model(model) or replace(UNKNOWN, kinds=[])
        meters = [Meter.parse(name) for name in learnt.well_learnt_meters]
        if tokenizer.settings.meter:
            meters = [Meter.parse(tokenizer.settings.meter)]
        meters.sort(key=lambda meter: (meter.unit, meter.beats))
        return cls(
            styles=list(tokenizer.settings.styles),
            kinds=learnt.kinds if tokenizer.has_plan else [],
            modes=[mode for mode in _MODES_BY_USE if mode in learnt.modes],
            meters=[str(meter) for meter in meters if _can_open_in(meter, tokenizer)],
            has_chords=tokenizer.settings.chords,
        )

    @property
    def jobs(self) -> list[Job]:
        return [job for job in Job if job is not Job.HARMONIZE or self.has_chords]

    @property
    def keys(self) -> list[str]:
        """Mode by mode from C upwards, with up to six sharps or flats."""
        signatures = range(1 - MAX_SIGNATURE, MAX_SIGNATURE)
        keys = [Key(fifths, mode) for mode in MODES if mode in self.modes for fifths in signatures]
        return [str(key) for key in sorted(keys, key=lambda key: (self.modes.index(key.mode), key.tonic_class))]


def _can_open_in(meter: Meter, tokenizer: MelodyCodec) -> bool:
    try:
        tokenizer.encode_opening(meter)
    except UserError:
        return False
    return True
