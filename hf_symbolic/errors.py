"""Errors that a user can cause and mend. The command line prints them as one sentence."""


class UserError(ValueError):
    """A setting or an input that cannot work."""


class ReadError(UserError):
    """A file that cannot be read as music."""


class EncodingError(UserError):
    """A melody that an encoding cannot hold, or tokens that break its grammar."""


class ResumeError(UserError):
    """A run that is asked to go on with other data or settings than it began with."""


def check_format_version(found: int, known: int, what: str) -> None:
    if found > known:
        raise UserError(f"{what} has format version {found}, but this release reads up to {known}: upgrade hf_symbolic")
