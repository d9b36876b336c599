"""What a finished run found. `to_dict` gives what is saved as `results.json`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from ..measures.results import MIN_MELODIES, Comparison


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

    @property
    def has_enough(self) -> bool:
        """Whether there were enough held-out melodies for bits a note to be stated as a result."""
        return self.scored_melodies >= MIN_MELODIES

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"corpus": asdict(self.corpus), "measures": self.measures.to_dict()}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        values = {field.name: plain[field.name] for field in fields(cls) if field.name in plain}
        values |= {"corpus": CorpusFacts(**plain["corpus"]), "measures": Comparison.from_dict(plain["measures"])}
        return cls(**values)
