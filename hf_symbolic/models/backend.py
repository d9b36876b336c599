"""What generation and scoring ask of a model: logits, as NumPy arrays.

There are two back ends. `TorchBackend` calls the model, and `Graph` runs its exported step in ONNX Runtime.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..melody import Ints

PADDING = -1
Model = Any  # a `PreTrainedModel` or an `ExportedModel`, which has the same `config` and `generation_config`
Logits = NDArray[np.float32]
# Called before each use of a back end. It may raise, to stop the work.
BEFORE_STEP: ContextVar[Callable[[], None]] = ContextVar("before_step", default=lambda: None)


class Cache(Protocol):
    """What a model remembers of some rows."""

    @property
    def is_empty(self) -> bool: ...

    def read(self, ids: Ints) -> Logits:
        """Take in more columns, (rows, time), and give the logits after the last, (rows, vocabulary)."""

    def keep(self, rows: Sequence[int]) -> None:
        """Go on with these rows, which may repeat."""

    def forget(self, row: int, count: int) -> bool:
        """Take back a row's last tokens, and say whether that could be done."""


class Backend(Protocol):
    takes_ragged_rows: bool  # padding on the left changes nothing

    def new_cache(self) -> Cache: ...

    def logits_of(self, rows: Sequence[Ints]) -> list[Logits]:
        """(time, vocabulary) for each whole row."""


class Decoder:
    """Feeds rows as they grow. At its context `limit`, a model starts again from the later half."""

    def __init__(self, backend: Backend, limit: int | None) -> None:
        self.backend, self.limit = backend, limit
        self.cache = backend.new_cache()
        self.held = 0
        self.lengths: list[int] = []

    def next_logits(self, rows: list[list[int]]) -> Logits:
        """The logits after each row. Since the last call, all have grown by the same number of tokens."""
        BEFORE_STEP.get()()
        fresh = len(rows[0]) - self.lengths[0] if self.lengths else 0
        self.lengths = list(map(len, rows))
        if self.cache.is_empty or (self.limit and self.held + fresh > self.limit):
            return self._start(rows)
        self.held += fresh
        return self.cache.read(np.array([row[-fresh:] for row in rows]))

    def keep(self, rows: list[int]) -> None:
        self.lengths = [self.lengths[row] for row in rows]
        self.cache.keep(rows)

    def go_back(self, row: int, length: int) -> bool:
        """Shorten a row, if the cache can."""
        count, self.lengths[row] = self.lengths[row] - length, length
        return self.cache.forget(row, count)

    def _start(self, rows: list[list[int]]) -> Logits:
        """Many rows often start from one prompt, which is then read only once."""
        longest, self.cache = max(map(len, rows)), self.backend.new_cache()
        self.held = longest if not self.limit or longest <= self.limit else max(self.limit // 2, 1)
        distinct: dict[tuple[int, ...], int] = {}
        copies = [distinct.setdefault(tuple(row[-self.held :]), len(distinct)) for row in rows]
        logits = self.cache.read(np.array([(PADDING,) * (self.held - len(row)) + row for row in distinct]))
        self.cache.keep(copies)
        return logits[copies]


def context_limit(model: Model) -> int | None:
    """The most tokens that the model takes at once. Transformer-XL and the LSTM have no limit."""
    return getattr(model.config, "max_position_embeddings", None)


def padded(rows: Sequence[Ints]) -> Ints:
    """(rows, time), padded on the right."""
    ids = np.full((len(rows), max(map(len, rows))), PADDING, dtype=np.int64)
    for index, row in enumerate(rows):
        ids[index, : len(row)] = row
    return ids


def softmax(scores: NDArray[Any]) -> NDArray[Any]:
    """Along the last axis. SciPy's would take a fifth of a second to import."""
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))
