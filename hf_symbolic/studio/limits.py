"""How much the studio takes on. A Space is open to strangers, so everything that they give has a limit."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..errors import UserError
from ..formats.discovery.loading import MEGABYTE
from ..models.backend import BEFORE_STEP

MAX_UPLOAD_BYTES = 2 * MEGABYTE
MAX_UNZIPPED_BYTES = 8 * MEGABYTE
MAX_TEXT_CHARACTERS = 20_000
MAX_SETTING_CHARACTERS = 200
MAX_TUNES_IN_A_BOOK = 2_000
MAX_TUNE_BARS = 128
MAX_TUNE_NOTES = 2_000  # and as many chords
MAX_TUNE_QUARTERS = 2_000  # for a tune whose bars are very long
MAX_BAR_QUARTERS = 16  # of a meter that is asked for
MAX_REWRITTEN_BARS = 16
MAX_RESULTS = 8
MAX_SEED = 999_999
MAX_IN_QUEUE = 8
MAX_SECONDS = 60

# For the request in hand, an event that the server sets once its page has been closed.
PAGE_CLOSED: ContextVar[threading.Event | None] = ContextVar("page_closed", default=None)


class Overloaded(UserError):
    """Nothing that was typed is wrong, but there is too much to do."""


class Queue:
    """Lets one thread work at a time, and turns away those that would wait too long."""

    def __init__(self, places: int = MAX_IN_QUEUE) -> None:
        self._places = threading.BoundedSemaphore(places)
        self._working = threading.Lock()

    @contextmanager
    def turn(self) -> Iterator[None]:
        if not self._places.acquire(blocking=False):
            raise Overloaded("the studio is busy with other people's tunes: try again in a moment")
        try:
            with self._working:
                _check_still_wanted()
                yield
        finally:
            self._places.release()


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Stops whatever is using a model, at its first step after the time is up or the page is closed."""
    deadline = time.monotonic() + seconds

    def check() -> None:
        _check_still_wanted()
        if time.monotonic() >= deadline:
            raise Overloaded(f"this takes longer than the limit of {seconds:g} seconds: ask for fewer tunes or bars")

    before = BEFORE_STEP.set(check)
    try:
        yield
    finally:
        BEFORE_STEP.reset(before)


def _check_still_wanted() -> None:
    if (closed := PAGE_CLOSED.get()) and closed.is_set():
        raise Overloaded("the page that asked for this was closed")
