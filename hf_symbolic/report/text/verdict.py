"""What a result comes to, in words. Pages, the terminal and model cards all print the same verdict."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple


class Tone(Enum):
    """The value is what is printed before a point."""

    GOOD = "Good"
    SHORT = "Falls short"
    CLEAR = "Significant"
    UNCLEAR = "Not settled"
    NEUTRAL = "Note"


class Point(NamedTuple):
    """One statement of a verdict, and the figures behind it."""

    tone: Tone
    claim: str
    evidence: str = ""


class Verdict(NamedTuple):
    headline: str
    points: Sequence[Point]

    @property
    def shortfalls(self) -> list[str]:
        return [point.claim for point in self.points if point.tone is Tone.SHORT]

    def lines(self) -> list[str]:
        return [self.headline, *(f"{tone.value}: {claim} {evidence}".strip() for tone, claim, evidence in self.points)]
