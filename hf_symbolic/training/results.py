"""What a finished run found. `to_dict` gives what is saved as `results.json`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from ..measures.results import MIN_MELODIES, Comparison

CROSS_VALIDATED = "cross-validated"  # as `scored_on`, in place of a split's name
_MIN_CROSS_VALIDATED = 3


@dataclass(frozen=True)
class CorpusFacts:
    name: str
    terms: str | None
    melodies: dict[str, int | None]  # in each split; None for a stream
    fingerprint: str
    notes: int
    moved: int  # notes that rounding to the grid moved
    dropped: int
    left_out: int  # melodies that could not be encoded


@dataclass(frozen=True)
class RunResults:
    model: str
    parameters: int
    tokenizer: dict[str, Any]
    corpus: CorpusFacts

    scored_on: str
    scored_melodies: int
    bits_per_note: float
    ngram_bits_per_note: float
    ngrams: dict[str, dict[str, float]]
    validation_nats_per_token: float
    tokens_per_bar: float
    invalid_share: float
    unfinished_samples: int
    measures: Comparison
    sld: float | None

    training_seconds: float | None  # None for a run that was resumed
    epochs: float
    steps: int
    kept_step: int
    frozen_step: int | None
    history: list[dict[str, float]]

    bits_per_note_interval: list[float] | None = None  # runs of format version 1 have none
    chord_bits_per_note: float | None = None  # what their chords add to the bits of the held-out lead sheets

    # Fine-tuning
    started_from: str | None = None  # the saved model's name
    start_bits_per_note: float | None = None  # that model's own, on the same melodies
    gain_interval: list[float] | None = None  # 95%, of how many fewer bits a note the run's model needs
    folds: int | None = None  # if every melody was scored by a model that did not learn it, the number of those models
    kept_share: float | None = None  # of the change that training made to its weights, as held-out melodies chose
    known_melodies: int = 0  # held out, but not scored, since the saved model had learnt a version of each
    known_training_melodies: int = 0
    copying_covers_start: bool = False  # whether copies were also sought in what the saved model had learnt

    @property
    def has_enough(self) -> bool:
        """Whether enough melodies were scored for bits a note to be stated as a result. With none, it is NaN."""
        return self.scored_melodies >= (_MIN_CROSS_VALIDATED if self.folds else MIN_MELODIES)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"corpus": asdict(self.corpus), "measures": self.measures.to_dict()}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        values = {field.name: plain[field.name] for field in fields(cls) if field.name in plain}
        values |= {"corpus": CorpusFacts(**plain["corpus"]), "measures": Comparison.from_dict(plain["measures"])}
        return cls(**values)
