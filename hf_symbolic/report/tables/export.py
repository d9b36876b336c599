"""A table as a file for a paper: Markdown, CSV or LaTeX. Whatever text is given stays text."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ...errors import UserError
from ...files import write_whole
from .table import NO_VALUE, Table, csv_lines, printable, spreadsheet_text

_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:e[-+]\d+)?"
# A number, a mean with its deviation, or an interval.
_FIGURE = re.compile(rf"(?P<first>{_NUMBER})(?: (?P<joint>±|to) (?P<second>{_NUMBER}))?")
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    # At the start of a row, these would be read as part of the line break before it.
    "[": "{[}",
    "*": "{*}",
}


def escape_latex(text: object) -> str:
    r"""Text that LaTeX prints as it is.

    >>> print(escape_latex("R&B_2 --fast"))
    R\&B\_2 -{}-fast
    """
    escaped = "".join(_LATEX.get(character, character) for character in printable(text))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # pairs of these would join into dashes and quotes


def to_latex(table: Table) -> str:
    """A `tabular` with the rules of booktabs, to `\\input` in a table of one's own."""
    figures = _figure_columns(table)
    alignment = "".join("r" if holds_figures else "l" for holds_figures in figures)
    rows = [
        [_latex_figure(cell) if is_figure else escape_latex(cell) for cell, is_figure in zip(row, figures, strict=True)]
        for row in table.rows
    ]
    header, *body = (" & ".join(row) + r" \\" for row in (list(map(escape_latex, table.header)), *rows))
    lines = [rf"% {printable(table.title)}. Needs \usepackage{{booktabs}}.", rf"\begin{{tabular}}{{{alignment}}}"]
    lines += [r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _latex_figure(cell: str) -> str:
    if cell == NO_VALUE:
        return "--"
    cell = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", cell)
    return "$" + cell.replace("±", r"\pm").replace(" to ", "$ to $") + "$"


def to_spreadsheet(table: Table) -> str:
    """CSV with one number a cell: a deviation, or each end of an interval, has a column of its own."""
    columns = []
    for number, (name, holds_figures) in enumerate(zip(table.header, _figure_columns(table), strict=True)):
        heading, cells = spreadsheet_text(name), [row[number] for row in table.rows]
        if holds_figures:
            columns += _number_columns(heading, cells)
        else:
            columns.append([heading, *map(spreadsheet_text, cells)])
    return csv_lines(zip(*columns, strict=True))


def _number_columns(heading: str, cells: list[str]) -> list[list[str]]:
    figures = [_FIGURE.fullmatch(cell) for cell in cells]
    firsts = [figure["first"] if figure else "" for figure in figures]
    seconds = [(figure["second"] or "") if figure else "" for figure in figures]
    joints = {figure["joint"] for figure in figures if figure}
    if "to" in joints:
        return [[f"{heading} low", *firsts], [f"{heading} high", *seconds]]
    if "±" in joints:
        return [[heading, *firsts], [f"{heading} deviation", *seconds]]
    return [[heading, *firsts]]


def _figure_columns(table: Table) -> list[bool]:
    """Which columns hold only figures. The first names the rows, so it is text whatever it looks like."""
    return [
        number > 0 and all(row[number] == NO_VALUE or _FIGURE.fullmatch(row[number]) for row in table.rows)
        for number in range(len(table.header))
    ]


def _to_markdown(table: Table) -> str:
    return table.to_markdown() + "\n"


WRITERS: dict[str, Callable[[Table], str]] = {".md": _to_markdown, ".csv": to_spreadsheet, ".tex": to_latex}


def check_new_tables(files: Sequence[Path]) -> None:
    for file in files:
        if file.suffix.lower() not in WRITERS:
            raise UserError(f"{file}: the name of a table must end in one of {', '.join(WRITERS)}")
        if os.path.lexists(file):
            raise UserError(f"{file} already exists and is never overwritten: choose another name")


def write_table(table: Table, file: Path) -> None:
    """In the format that the file's suffix names."""
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, WRITERS[file.suffix.lower()](table))
