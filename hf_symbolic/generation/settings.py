"""How to sample. This needs no torch, so a recipe can check it before anything is trained."""

import sys
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from ..errors import UserError, check_whole_number
from ..melody import MAX_BARS, Meter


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
        for name, least, most in (
            ("prompt_bars", 1, None),
            ("bars", 1, MAX_BARS - 1),
            ("max_tokens", 1, None),
            ("top_k", 0, None),
        ):
            if getattr(self, name) is not None:
                check_whole_number(name, getattr(self, name), least, most)
        for name, most_allowed in (("temperature", sys.float_info.max), ("top_p", 1)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) <= most_allowed):
                raise UserError(
                    f"{name} must be a number above 0" + (", up to 1" if name == "top_p" else "") + f", not {value!r}"
                )
        if self.bars and (self.prompt_bars or 0) >= self.bars:
            raise UserError("bars counts the prompt too, so it must be more than prompt_bars")
        if self.meter:
            Meter.parse(self.meter)

    def with_defaults(self, **defaults: Any) -> Self:
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
