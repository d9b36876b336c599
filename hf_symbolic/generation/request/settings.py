"""What to sample, and how. Each setting is named here alone: the command line and recipes take them from here."""

import math
import re
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, Self

from ...errors import UserError, check_whole_number
from ...key import Key
from ...kind import KINDS, kind_named
from ...melody import HIGHEST_PITCH, MAX_BARS, Meter

PART_BARS = 8


def _setting(meaning: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Request:
    """What must hold of each melody."""

    prompt_bars: int | None = _setting("use only this many bars of the prompt; a pickup is one")
    key: str | None = _setting("such as D, Am or 'E dorian'; the tune ends on its tonic")
    meter: str | None = _setting("keep to this meter, such as 6/8")
    kind: str | None = _setting("a type of tune that the model has learnt, such as reel")
    form: str | None = _setting("its parts, such as AABB")
    part_bars: int | None = _setting(f"bars in each part of the form, not counting a pickup (default: {PART_BARS})")
    bars: int | None = _setting("end in exactly this many bars, the prompt's and a pickup included")
    excerpt: bool = _setting("cut off at the last of those bars, with no ending", False)
    chords: str | None = _setting("write over these chords, such as 'Em | D | Em D | Em', or over those of a file")
    lowest: int | None = _setting("the lowest MIDI pitch of a new note; middle C is 60")
    highest: int | None = _setting("the highest MIDI pitch of a new note")
    in_scale: bool = _setting("use only the key's seven notes", False)

    def __post_init__(self) -> None:
        _check_optional("prompt_bars", self.prompt_bars, 1)
        _check_optional("bars", self.bars, 1, MAX_BARS - 1)
        _check_optional("part_bars", self.part_bars, 1, MAX_BARS - 1)
        _check_optional("lowest", self.lowest, 0, HIGHEST_PITCH)
        _check_optional("highest", self.highest, self.lowest or 0, HIGHEST_PITCH)
        if self.bars and (self.prompt_bars or 0) >= self.bars:
            raise UserError("bars counts the prompt too, so it must be more than prompt_bars")
        if self.excerpt and (not self.bars or self.form or self.key):
            raise UserError("an excerpt needs bars, and has no ending to give it a form or a tonic")
        if self.key is not None:
            object.__setattr__(self, "key", str(Key.parse(self.key)))
        meter = None if self.meter is None else str(Meter.parse(self.meter))
        if self.kind is not None:
            self._check_kind(meter)
        if self.form is not None:
            self._check_form()
        elif self.part_bars:
            raise UserError("part_bars needs a form, such as AABB")

    def _check_kind(self, meter: str | None) -> None:
        kind = kind_named(str(self.kind))
        if not kind:
            raise UserError(f"{self.kind!r} is not a kind of tune: there are {', '.join(KINDS)}")
        if meter and KINDS[kind] and meter not in KINDS[kind]:
            raise UserError(f"a {kind} is in {' or '.join(KINDS[kind])}, not {meter}")
        object.__setattr__(self, "kind", kind)

    def _check_form(self) -> None:
        if not isinstance(self.form, str) or not re.fullmatch(r"[A-Za-z][A-Za-z ]*", self.form):
            raise UserError(f"a form is a letter for each part, such as AABB, not {self.form!r}")
        object.__setattr__(self, "form", self.form.upper().replace(" ", ""))
        total = len(self.part_numbers) * self.bars_of_a_part
        if total >= MAX_BARS or (self.bars and self.bars != total):
            wanted = self.bars or f"fewer than {MAX_BARS:,}"
            raise UserError(f"{self.form} with parts of {self.bars_of_a_part} bars has {total} bars, not {wanted}")

    @property
    def asked_key(self) -> Key | None:
        return Key.parse(self.key) if self.key else None

    @property
    def part_numbers(self) -> list[int]:
        """The form's parts, numbered from 0 as they first come."""
        letters = list(dict.fromkeys(self.form or ""))
        return [letters.index(letter) for letter in self.form or ""]

    @property
    def bars_of_a_part(self) -> int:
        return self.part_bars or (self.bars or 0) // len(self.part_numbers) or PART_BARS

    @property
    def total_bars(self) -> int | None:
        return len(self.part_numbers) * self.bars_of_a_part if self.form else self.bars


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
DRAWING = ("temperature", "top_k", "top_p", "min_p")  # what the editing commands take


def split_settings(**settings: Any) -> tuple[Request, Sampling]:
    if unknown := settings.keys() - SETTINGS.keys():
        raise UserError(f"sampling has no setting {min(unknown)!r}: it has {', '.join(SETTINGS)}")
    asked = {setting.name: settings.pop(setting.name) for setting in fields(Request) if setting.name in settings}
    return Request(**asked), Sampling(**settings)


def sampling_only(**settings: Any) -> Sampling:
    request, sampling = split_settings(**settings)
    if request != Request():
        raise UserError(f"an edit takes its key, meter and length from the tune: it has {', '.join(vars(sampling))}")
    return sampling


def _check_optional(name: str, value: int | None, least: int, most: int | None = None) -> None:
    if value is not None:
        check_whole_number(name, value, least, most)


def _is_number(value: object) -> bool:
    return isinstance(value, Real)
