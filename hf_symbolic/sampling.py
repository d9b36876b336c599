"""How to sample. This needs no torch, so a recipe can check it before anything is trained."""

from dataclasses import dataclass, replace
from typing import Any, Self

from .errors import UserError
from .melody import MAX_BARS, Meter


@dataclass(frozen=True)
class Sampling:
    """The settings of `sample`. None leaves the choice to the checkpoint."""

    prompt_bars: int | None = None
    bars: int | None = None
    meter: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    masked: bool = True

    def __post_init__(self) -> None:
        for name in ("prompt_bars", "bars", "max_tokens", "temperature", "top_p"):
            if not (getattr(self, name) is None or 0 < getattr(self, name) < float("inf")):
                raise UserError(f"{name} must be above 0, not {getattr(self, name)}")
        if (self.top_k or 0) < 0 or (self.top_p or 1) > 1 or (self.bars or 0) >= MAX_BARS:
            raise UserError(f"top_k must not be negative, top_p at most 1, and bars fewer than {MAX_BARS:,}")
        if self.bars and (self.prompt_bars or 0) >= self.bars:
            raise UserError("bars counts the prompt too, so it must be more than prompt_bars")
        if self.meter:
            Meter.parse(self.meter)

    def with_defaults(self, **defaults: Any) -> Self:
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
