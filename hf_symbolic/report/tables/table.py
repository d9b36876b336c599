"""A table is data until it is printed. Also the printing of single values and of users' text.

Every command imports this module, so pandas is imported only when a table is made.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pandas import DataFrame

NO_VALUE = "-"


class Table(NamedTuple):
    """The first column of `data` names the rows, and `formats` has format specs for columns of numbers.

    A column "x deviation" is printed with "x", and "x low" and "x high" are printed as one range "x".

    >>> rows = [["abc", 2.5, 0.25, 1, 2], ["remi", None, None, None, None]]
    >>> print(Table.of("", ["name", "bits", "bits deviation", "span low", "span high"], rows, span=".0f").to_text())
    name  bits           span
    abc   2.500 ± 0.250  1 to 2
    remi  -              -
    """

    title: str
    data: "DataFrame"
    formats: Mapping[str, str] = {}

    @classmethod
    def of(cls, title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], **formats: str) -> "Table":
        from pandas import DataFrame

        return cls(title, DataFrame(rows, columns=header), formats)

    def holds_numbers(self, heading: str) -> bool:
        column = self.data[heading if heading in self.data else f"{heading} low"]
        return bool(column.dtype.kind in "iuf" or column.isna().all())

    def cells(self, name: str, missing: str = NO_VALUE) -> list[str]:
        """One column of the data as text."""
        column = self.data[name]
        spec = self.formats.get(re.sub(" (deviation|low|high)$", "", name), ".3f" if column.dtype.kind == "f" else "")
        return [
            missing if is_missing else "infinite" if value == math.inf else format(value, spec)
            for value, is_missing in zip(column, column.isna(), strict=True)
        ]

    def printed(self) -> dict[str, list[str]]:
        """The cells under each heading."""
        columns: dict[str, list[str]] = {}
        for name in self.data:
            heading, _, part = name.rpartition(" ")
            if part in ("deviation", "high") and heading in columns:
                joint = " to " if part == "high" else " ± "
                pairs = zip(columns[heading], self.cells(name, missing=""), strict=True)
                columns[heading] = [first + joint + second if second else first for first, second in pairs]
            else:
                columns[heading if f"{heading} high" in self.data else name] = self.cells(name)
        return columns

    def lines(self) -> list[Sequence[str]]:
        """The headings, and then each row's cells."""
        columns = self.printed()
        return [list(columns), *zip(*columns.values(), strict=True)]

    def without_empty_columns(self) -> "Table":
        return self._replace(data=self.data.dropna(axis="columns", how="all"))

    def to_text(self) -> str:
        lines = [[printable(cell) for cell in line] for line in self.lines()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def to_markdown(self) -> str:
        header, *rows = ([escape_markdown(cell) for cell in line] for line in self.lines())
        return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *rows))

    def to_csv(self) -> str:
        """One number a cell: a deviation, or each end of a range, has a column of its own."""
        columns = {name: self.cells(name, missing="") for name in self.data}
        safe = [
            [spreadsheet_text(name), *(cells if self.holds_numbers(name) else map(spreadsheet_text, cells))]
            for name, cells in columns.items()
        ]
        return _csv_lines(zip(*safe, strict=True))


def to_csv(records: list[dict[str, Any]]) -> str:
    """A line for each record, and a column for each name that any of them has. Numbers are not rounded."""
    names = list({name: None for record in records for name in record})
    lines: list[list[Any]] = [names, *([record.get(name) for name in names] for record in records)]
    return _csv_lines([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)


def _csv_lines(lines: Iterable[Iterable[object]]) -> str:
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


def words(name: str) -> str:
    return name.replace("_", " ").replace(" oa", " OA")


def count_of(count: int, noun: str) -> str:
    """
    >>> count_of(1, "bar"), count_of(1200, "tune")
    ('1 bar', '1,200 tunes')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
