"""Tokens, and the symbols that they spell. A symbol is a kind with a value, such as ("pitch", 60)."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..melody import Ints

ABSENT = -1


class Vocabulary:
    def __init__(self) -> None:
        self.token_ids: dict[str, int] = {}
        self.spellings: dict[str, dict[Any, tuple[int, ...]]] = {}
        self._tables: dict[str, tuple[int, Ints]] = {}

    def __len__(self) -> int:
        return len(self.token_ids)

    @property
    def tokens(self) -> list[str]:
        return list(self.token_ids)

    def add_tokens(self, tokens: Iterable[str]) -> tuple[int, ...]:
        return tuple(self.token_ids.setdefault(token, len(self.token_ids)) for token in tokens)

    def add(self, kind: str, spellings: Mapping[Any, str]) -> None:
        self.spellings[kind] = {value: self.add_tokens(text.split()) for value, text in spellings.items()}

    def ids(self, kind: str, value: Any = None) -> tuple[int, ...]:
        return self.spellings[kind][value]

    def lookup(self, kind: str, values: ArrayLike) -> Ints:
        """`ids` for many values of a kind whose values are consecutive integers. Others are clipped into range."""
        if kind not in self._tables:
            spellings = self.spellings[kind]
            lowest_value = next(iter(spellings)) or 0  # a kind with no values has the one key None
            self._tables[kind] = lowest_value, np.array(list(spellings.values()))
        first, table = self._tables[kind]
        return np.asarray(table.take(np.subtract(values, first), axis=0, mode="clip"))
