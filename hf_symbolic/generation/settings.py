"""What to sample, and how. Each setting is named here alone: the command line and recipes take them from here."""

import math
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, Self

from ..errors import UserError, check_whole_number
from ..melody import MAX_BARS, Meter


def _setting(meaning: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Request:
    """What must hold of each melody."""

    prompt_bars: int | None = _setting("use only this many bars of the prompt; a pickup is one")
    bars: int | None = _setting("stop at exactly this many bars, the prompt's included")
    meter: str | None = _setting("keep to this meter, such as 6/8")

    def __post_init__(self) -> None:
        _check_optional("prompt_bars", self.prompt_bars, 1)
        _check_optional("bars", self.bars, 1, MAX_BARS - 1)
        if self.bars and (self.prompt_bars or 0) >= self.bars:
            raise UserError("bars counts the prompt too, so it must be more than prompt_bars")
        if self.meter is not None:
            Meter.parse(self.meter)


@dataclass(frozen=True)
class Sampling:
    """How tokens are drawn. None leaves the choice to the checkpoint."""

    max_tokens: int | None = _setting("cut off a melody that has not ended after this many new tokens")
    temperature: float | None = _setting("below 1 is safer, and above 1 is wilder")
    top_k: int | None = _setting("draw among the k likeliest tokens; 0 for all")
    top_p: float | None = _setting("draw among the likeliest tokens that make up this probability")
    min_p: float | None = _setting("leave out the tokens with less than this share of the likeliest one's probability")
    masked: bool = _setting("allow invalid tokens, and count them", True)

    def __post_init__(self) -> None:
        _check_optional("max_tokens", self.max_tokens, 1)
        _check_optional("top_k", self.top_k, 0)
        if self.temperature is not None and not (_is_number(self.temperature) and 0 < self.temperature < math.inf):
            raise UserError(f"temperature must be a number above 0, not {self.temperature!r}")
        if self.top_p is not None and not (_is_number(self.top_p) and 0 < self.top_p <= 1):
            raise UserError(f"top_p must be a number above 0 and up to 1, not {self.top_p!r}")
        if self.min_p is not None and not (_is_number(self.min_p) and 0 <= self.min_p <= 1):
            raise UserError(f"min_p must be a number from 0 to 1, not {self.min_p!r}")

    def with_defaults(self, **defaults: Any) -> Self:
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})


SETTINGS = {setting.name: setting for kind in (Request, Sampling) for setting in fields(kind)}


def split_settings(**settings: Any) -> tuple[Request, Sampling]:
    if unknown := settings.keys() - SETTINGS.keys():
        raise UserError(f"sampling has no setting {min(unknown)!r}: it has {', '.join(SETTINGS)}")
    asked = {setting.name: settings.pop(setting.name) for setting in fields(Request) if setting.name in settings}
    return Request(**asked), Sampling(**settings)


def _check_optional(name: str, value: int | None, least: int, most: int | None = None) -> None:
    if value is not None:
        check_whole_number(name, value, least, most)


def _is_number(value: object) -> bool:
    return isinstance(value, Real)
