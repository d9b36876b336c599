"""Tables and their cells, for a terminal, a card, a page or a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

NO_VALUE = "-"


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def to_text(self) -> str:
        lines = [[printable(cell) for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def to_markdown(self) -> str:
        header, *rows = (" | ".join(map(escape_markdown, line)) for line in (self.header, *self.rows))
        return "\n".join(f"| {line} |" for line in (header, " | ".join("---" for _ in self.header), *rows))


def to_csv(records: list[dict[str, Any]]) -> str:
    """A line for each record, and a column for each name that any of them has."""
    names = list({name: None for record in records for name in record})
    lines: list[list[Any]] = [names, *([record.get(name) for name in names] for record in records)]
    return csv_lines([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)


def csv_lines(lines: Iterable[Iterable[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(lines)
    return buffer.getvalue()


def spreadsheet_text(text: str) -> str:
    """One line. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    text = printable(text)
    return f"'{text}" if re.match(r"\s*[-=+@]", text) else text


def printable(text: object) -> str:
    """One line, with nothing that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def escape_markdown(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", printable(text))


def number(value: float | None, digits: int = 3) -> str:
    return NO_VALUE if value is None else "infinite" if math.isinf(value) else f"{value:.{digits}f}"


def interval(bounds: list[float] | None) -> str:
    return f"{bounds[0]:.3f} to {bounds[1]:.3f}" if bounds else NO_VALUE


def words(name: str) -> str:
    return name.replace("_", " ").replace(" oa", " OA")


def count_of(count: int, noun: str) -> str:
    """
    >>> count_of(1, "bar"), count_of(1200, "tune")
    ('1 bar', '1,200 tunes')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
