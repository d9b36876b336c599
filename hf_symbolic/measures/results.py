"""What a comparison of two sets of melodies finds. `to_dict` gives the plain form that users and files get."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

Scores = dict[str, dict[str, Any]]

# With fewer melodies in either set, a score and its interval say more about the draw than about the music.
MIN_MELODIES = 8
# With fewer in either set, the two-sample test's classifier learns too little for a low score to mean anything.
MIN_TWO_SAMPLE = 30
CHANCE = 0.5
# A verdict rests on five tests, which together may find fault with real melodies 5% of the time. The classifier spends
# 2.5%, as one side of its 95% interval. Coverage, the overlaps, the mean copied passage and the longest get this each.
SIGNIFICANT = 0.005
# Each spread of an overlap, with the prefix of its mean and deviation in the plain form.
_SPREADS = {
    "generated": "",
    "reference": "reference_",
    "intra": "intra_",
    "inter": "inter_",
    "reference_intra": "reference_intra_",
}


class Spread(NamedTuple):
    """Both are None for distances within a set of one."""

    mean: float | None
    std: float | None


@dataclass(frozen=True)
class Overlap:
    """One measure's OA and KLD, which are None for too few melodies, and the spreads behind them.

    `generated` and `reference` are of the melodies' own values, and the other spreads are of distances.
    `p` tests whether the sets differ in this measure, and allows for the number of measures.
    """

    oa: float | None = None
    kld: float | None = None
    interval: list[float] | None = None
    ceiling: float | None = None
    p: float | None = None
    generated: Spread | None = None
    reference: Spread | None = None
    intra: Spread | None = None
    inter: Spread | None = None
    reference_intra: Spread | None = None

    def to_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = {"oa": self.oa, "kld": self.kld}
        for name, prefix in _SPREADS.items():
            if spread := vars(self)[name]:
                plain |= {f"{prefix}mean": spread.mean, f"{prefix}std": spread.std}
        if self.interval:
            plain |= {"interval": self.interval, "ceiling": self.ceiling}
        if self.p is not None:
            plain["p"] = self.p
        return plain

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        spreads = {
            name: Spread(plain[f"{prefix}mean"], plain[f"{prefix}std"])
            for name, prefix in _SPREADS.items()
            if f"{prefix}mean" in plain
        }
        return cls(
            plain["oa"], plain.get("kld"), plain.get("interval"), plain.get("ceiling"), plain.get("p"), **spreads
        )


@dataclass(frozen=True)
class Copying:
    """The longest runs of notes found in the training set, for generated and for real melodies.

    `p` tests whether the generated ones' are longer on average, and `max_p` whether their longest are.
    """

    mean: float
    max: int
    reference_mean: float
    reference_max: int
    longest_matches: list[int]
    p: float | None = None
    max_p: float | None = None


@dataclass(frozen=True)
class Harmony:
    """Means over the melodies that have chords, and None for a set in which none has.

    `agreement` with the written chords is over the `harmonized` melodies, whose notes are those of a reference one.
    """

    chord_tone_share: float | None
    reference_chord_tone_share: float | None
    variety: float | None
    reference_variety: float | None
    agreement: float | None
    harmonized: int


@dataclass(frozen=True)
class Census:
    """How many melodies a set has, and how many are odd in each way."""

    melodies: int
    empty: int
    one_note: int
    short: int
    mixed_meter: int
    meters: list[str]
    unreadable: list[str]


@dataclass(frozen=True)
class Tell:
    """A feature that gave the generated melodies away, with its mean and deviation in each set."""

    description: str
    generated: float
    reference: float
    generated_std: float
    reference_std: float


@dataclass(frozen=True)
class TwoSample:
    """How well a classifier tells the sets apart. For too few melodies there are no figures, and `note` says so."""

    accuracy: float | None = None
    interval: list[float] | None = None
    floor: float | None = None
    tells: list[Tell] = field(default_factory=list)
    coverage: float | None = None
    reference_coverage: float | None = None
    note: str | None = None
    coverage_interval: list[float] | None = None
    coverage_p: float | None = None  # tests whether it is lower than the reference's

    @property
    def is_told(self) -> bool:
        """Whether the classifier clearly beats guessing."""
        return self.interval is not None and self.interval[0] > CHANCE

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Self:
        return replace(cls(**plain), tells=[Tell(**tell) for tell in plain["tells"]])


@dataclass(frozen=True)
class Comparison:
    by_value: dict[str, Overlap]
    by_distance: dict[str, Overlap]
    mean_oa: Overlap
    bars: int  # the span of the per-bar features
    generated: Census
    reference: Census
    copying: Copying | None = None
    two_sample: TwoSample | None = None  # None in results that the first release saved
    harmony: Harmony | None = None  # None unless a generated melody has chords

    @property
    def has_enough(self) -> bool:
        return min(self.generated.melodies, self.reference.melodies) >= MIN_MELODIES

    @property
    def pitch_entropy(self) -> Overlap:
        return self.by_value["pitch_entropy"]

    @property
    def pitch_class_entropy(self) -> Overlap:
        return self.by_value["pitch_class_entropy"]

    def to_dict(self) -> Scores:
        overlaps = self.by_value | self.by_distance | {"mean_oa": self.mean_oa}
        plain = {"two_sample": asdict(self.two_sample)} if self.two_sample else {}
        plain |= {name: overlap.to_dict() for name, overlap in overlaps.items()}
        del plain["mean_oa"]["kld"]
        if self.copying:
            plain["copying"] = asdict(self.copying)
        if self.harmony:
            plain["chords"] = asdict(self.harmony)
        plain["counts"] = {"bars": self.bars, "generated": asdict(self.generated), "reference": asdict(self.reference)}
        return plain

    @classmethod
    def from_dict(cls, plain: Scores) -> Self:
        overlaps = {name: Overlap.from_dict(values) for name, values in plain.items() if "oa" in values}
        mean_oa, counts = overlaps.pop("mean_oa"), plain["counts"]
        return cls(
            by_value={name: overlap for name, overlap in overlaps.items() if not overlap.inter},
            by_distance={name: overlap for name, overlap in overlaps.items() if overlap.inter},
            mean_oa=mean_oa,
            bars=counts["bars"],
            generated=Census(**counts["generated"]),
            reference=Census(**counts["reference"]),
            copying=Copying(**plain["copying"]) if "copying" in plain else None,
            two_sample=TwoSample.from_dict(plain["two_sample"]) if "two_sample" in plain else None,
            harmony=Harmony(**plain["chords"]) if "chords" in plain else None,
        )
