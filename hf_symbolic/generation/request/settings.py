"""What to sample, and how. The command line and recipes take their settings from here."""

import math
import re
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, Self

from ...errors import UserError, check_whole_number
from ...key import Key, parse_pitch, pitch_name
from ...kind import KINDS, kind_named
from ...melody import HIGHEST_PITCH, MAX_BARS, MAX_TEMPO, MIN_TEMPO, Meter

PART_BARS = 8
ALL_PITCHES = range(HIGHEST_PITCH + 1)
_PART = "[A-Z]'*"
_BETWEEN_PARTS = re.compile(r"[\s,|\-\N{EN DASH}\N{EM DASH}]")
_PRIMES = str.maketrans(
    dict.fromkeys("\N{RIGHT SINGLE QUOTATION MARK}\N{PRIME}\N{ACUTE ACCENT}", "'")
    | dict.fromkeys('"\N{RIGHT DOUBLE QUOTATION MARK}\N{DOUBLE PRIME}', "''")
)


def _setting(meaning: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Request:
    """What must hold of each melody."""

    prompt_bars: int | None = _setting("use only this many bars of the prompt, not counting a pickup")
    style: str | None = _setting("one of the model's styles; base has fiddle, ceilidh, standard, lied and hymn")
    key: str | None = _setting("such as D, Am or 'E dorian'; the tune ends on its tonic")
    meter: str | None = _setting("keep to this meter, such as 6/8")
    kind: str | None = _setting("a type of tune that the model has learnt, such as reel")
    form: str | None = _setting("its parts, such as AABB; in AA'B, A' is A with a new ending")
    part_bars: int | None = _setting(f"bars in each part of the form (default: {PART_BARS})")
    bars: int | None = _setting("end in exactly this many bars, the prompt's included and a pickup not")
    excerpt: bool = _setting("cut off at the last of those bars, with no ending", False)
    chords: Any = field(default=None, metadata={"help": "write over these chords, such as 'Em | D | Em', or a file's"})
    rhythm: Any = field(default=None, metadata={"help": "write new pitches for this file's rhythm, under its words"})
    lowest: str | int | None = _setting("the lowest new note, such as A2 or 45; middle C is C4, or 60")
    highest: str | int | None = _setting("the highest new note")
    in_scale: bool = _setting("use only the key's seven notes", False)
    tempo: float | None = _setting("quarter notes a minute")

    def __post_init__(self) -> None:
        _check_optional("prompt_bars", self.prompt_bars, 1)
        _check_optional("bars", self.bars, 1, MAX_BARS - 2)
        _check_optional("part_bars", self.part_bars, 1, MAX_BARS - 2)
        pitch_range(self.lowest, self.highest)
        if self.tempo is not None and not (_is_number(self.tempo) and MIN_TEMPO <= self.tempo <= MAX_TEMPO):
            raise UserError(f"tempo must be {MIN_TEMPO} to {MAX_TEMPO:,} quarter notes a minute, not {self.tempo!r}")
        if self.bars and (self.prompt_bars or 0) >= self.bars:
            raise UserError("bars counts the prompt too, so it must be more than prompt_bars")
        if self.excerpt and (not self.bars or self.form or self.key):
            raise UserError("an excerpt needs bars, and has no ending to give it a form or a tonic")
        if self.rhythm is not None and (self.bars or self.form):
            raise UserError("a rhythm fixes the tune's bars, so leave out bars and form")
        if self.key is not None:
            object.__setattr__(self, "key", str(Key.parse(str(self.key))))
        if self.meter is not None:
            object.__setattr__(self, "meter", str(Meter.parse(str(self.meter))))
        if self.kind is not None:
            if not (kind := kind_named(str(self.kind))):
                raise UserError(f"{self.kind!r} is not a kind of tune: there are {', '.join(KINDS)}")
            object.__setattr__(self, "kind", kind)
        if self.form is not None:
            self._check_form()
        elif self.part_bars:
            raise UserError("part_bars needs a form, such as AABB")

    def _check_form(self) -> None:
        form = _BETWEEN_PARTS.sub("", str(self.form).translate(_PRIMES)).upper()
        if not isinstance(self.form, str) or not re.fullmatch(f"(?:{_PART})+", form):
            raise UserError(f"a form is a letter for each part, such as AABB or AA'B, not {self.form!r}")
        object.__setattr__(self, "form", form)
        total = len(self.part_names) * self.bars_of_a_part
        if total >= MAX_BARS or (self.bars and self.bars != total):
            wanted = self.bars or f"fewer than {MAX_BARS:,}"
            raise UserError(f"{self.form} with parts of {self.bars_of_a_part} bars has {total} bars, not {wanted}")

    @property
    def asked_key(self) -> Key | None:
        return Key.parse(self.key) if self.key else None

    @property
    def asked_meter(self) -> Meter | None:
        return Meter.parse(self.meter) if self.meter else None

    @property
    def pitches(self) -> range:
        return pitch_range(self.lowest, self.highest)

    @property
    def part_names(self) -> list[str]:
        """
        >>> Request(form="a-a'-b").part_names
        ['A', "A'", 'B']
        """
        return re.findall(_PART, self.form or "")

    @property
    def bars_of_a_part(self) -> int:
        return self.part_bars or (self.bars or 0) // len(self.part_names) or PART_BARS

    @property
    def total_bars(self) -> int | None:
        return len(self.part_names) * self.bars_of_a_part if self.form else self.bars


def pitch_range(lowest: str | int | None, highest: str | int | None) -> range:
    """The MIDI pitches from one note to another, each given by name or by number.

    >>> pitch_range("A2", 62), pitch_range(None, None)
    (range(45, 63), range(0, 128))
    """
    low = 0 if lowest is None else parse_pitch(lowest, "lowest")
    high = HIGHEST_PITCH if highest is None else parse_pitch(highest, "highest")
    if high < low:
        raise UserError(f"highest must be at or above lowest, but {pitch_name(high)} is below {pitch_name(low)}")
    return range(low, high + 1)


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
# The editing commands share these.
DRAWING = ("temperature", "top_k", "top_p", "min_p")
RANGE = ("lowest", "highest")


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
