"""Warnings about music that was read, but perhaps not as its writer meant."""

import warnings
from dataclasses import dataclass, field

from .scanning import Outcome
from .score.route import odd_bars

_BARS_NAMED = 8


@dataclass
class Doubts:
    """Gathers them over many tunes, so that each kind is one warning."""

    beatless: list[str] = field(default_factory=list)
    miscounted: list[str] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        if not outcome.has_steady_beat:
            self.beatless.append(outcome.source)
        # A melody that is passed in has no source, and was warned of when it was read.
        if outcome.source and outcome.melody is not None and (numbers := odd_bars(outcome.melody)):
            self.miscounted.append(f"{outcome.source}, {named_bars(numbers)}")

    def warn(self, stacklevel: int = 1) -> None:
        if self.beatless:
            warnings.warn(beat_warning(self.beatless), stacklevel=stacklevel + 1)
        if self.miscounted:
            message = f"bars of the wrong length for their meter, read as written: {summarize_skipped(self.miscounted)}"
            warnings.warn(message, stacklevel=stacklevel + 1)


def named_bars(numbers: list[int]) -> str:
    """
    >>> named_bars([3]), named_bars([3, 6])
    ('bar 3', 'bars 3, 6')
    """
    more = f" and {len(numbers) - _BARS_NAMED:,} more" if len(numbers) > _BARS_NAMED else ""
    return f"bar{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers[:_BARS_NAMED]))}{more}"


def beat_warning(sources: list[str]) -> str:
    named = summarize_skipped(sources) if any(sources) else "the music"
    return f"no steady beat was found in {named}, so the bars and lengths there are not the written ones"


def summarize_skipped(skipped: list[str], most: int = 3) -> str:
    return "; ".join(skipped[:most]) + (f"; and {len(skipped) - most} more" if len(skipped) > most else "")
