"""A table as a file for a paper: Markdown, CSV or LaTeX. Whatever text is given stays text."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ...errors import UserError
from ...files import write_whole
from .table import NO_VALUE, Table, printable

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
    columns = table.printed()
    alignment = "".join("r" if table.holds_numbers(heading) else "l" for heading in columns)
    escaped = [
        [escape_latex(heading), *map(_latex_figure if table.holds_numbers(heading) else escape_latex, cells)]
        for heading, cells in columns.items()
    ]
    header, *body = (" & ".join(row) + r" \\" for row in zip(*escaped, strict=True))
    lines = [rf"% {printable(table.title)}. Needs \usepackage{{booktabs}}.", rf"\begin{{tabular}}{{{alignment}}}"]
    lines += [r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _latex_figure(cell: str) -> str:
    if cell == NO_VALUE:
        return "--"
    cell = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", cell)
    return "$" + cell.replace("±", r"\pm").replace(" to ", "$ to $") + "$"


def _to_markdown(table: Table) -> str:
    return table.to_markdown() + "\n"


WRITERS: dict[str, Callable[[Table], str]] = {".md": _to_markdown, ".csv": Table.to_csv, ".tex": to_latex}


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
