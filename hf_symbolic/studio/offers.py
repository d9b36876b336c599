"""What a checkpoint can be asked for."""

from enum import StrEnum
from typing import NamedTuple, Self

from transformers import PreTrainedModel

from ..errors import UserError
from ..formats.render.piano_roll import pitch_name
from ..generation.request.repertoire import Repertoire
from ..key import MAX_SIGNATURE, MODES, Key
from ..melody import Meter
from ..tokenizer import MelodyTokenizer

FORMS = ("AABB", "AB", "AABA", "ABAC", "AABBCC", "A")
PART_LENGTHS = (4, 8, 12, 16)
_MIDDLE_C = 60
_TWO_OCTAVES_BELOW, _THREE_OCTAVES_ABOVE = 36, 96
NOTE_NAMES = tuple(
    f"{pitch_name(pitch)} (middle C)" if pitch == _MIDDLE_C else pitch_name(pitch)
    for pitch in range(_TWO_OCTAVES_BELOW, _THREE_OCTAVES_ABOVE + 1)
)
_MODES_BY_USE = ("major", "minor", "dorian", "mixolydian", "phrygian", "lydian", "locrian")
# For a checkpoint that does not say what it learnt.
_USUAL_MODES = ("major", "minor", "dorian", "mixolydian")
_USUAL_METERS = ("2/2", "2/4", "3/4", "4/4", "6/8", "9/8")


class Job(StrEnum):
    """What can be done with a musician's own tune."""

    CONTINUE = "Continue"
    REWRITE = "Rewrite bars"
    VARY = "Vary"
    HARMONIZE = "Harmonise"


class Offers(NamedTuple):
    kinds: list[str]
    modes: list[str]
    meters: list[str]
    has_chords: bool

    @classmethod
    def of(cls, model: PreTrainedModel, tokenizer: MelodyTokenizer) -> Self:
        learnt = Repertoire.of_model(model) or Repertoire([], list(_USUAL_MODES), list(_USUAL_METERS))
        meters = [Meter.parse(name) for name in learnt.meters]
        if tokenizer.settings.meter:
            meters = [Meter.parse(tokenizer.settings.meter)]
        meters.sort(key=lambda meter: (meter.unit, meter.beats))
        return cls(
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


def _can_open_in(meter: Meter, tokenizer: MelodyTokenizer) -> bool:
    try:
        tokenizer.encode_opening(meter)
    except UserError:
        return False
    return True
