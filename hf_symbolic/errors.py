"""Errors that a user can cause and mend. The command line prints them as one sentence."""

from numbers import Integral
from typing import Any


class UserError(ValueError):
    """A setting or an input that cannot work."""


class ReadError(UserError):
    """A file that cannot be read as music."""


class EncodingError(UserError):
    """A melody that an encoding cannot hold, or tokens that break its grammar."""


class ResumeError(UserError):
    """A run that is asked to go on with other data or settings than it began with."""


def check_format_version(found: int, known: int, what: str) -> None:
    if not isinstance(found, int):
        raise UserError(f"{what} is damaged: its format version is {found!r}")
    if found > known:
        raise UserError(f"{what} has format version {found}, but this release reads up to {known}: upgrade hf_symbolic")


def check_whole_number(name: str, value: Any, least: int, most: int | None = None) -> None:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or value < least or (most is not None and value > most):
        span = f"from {least} up" if most is None else f"from {least} to {most:,}"
        raise UserError(f"{name} must be a whole number {span}, not {value!r}")
