"""The commands that change a tune: `rewrite`, `vary` and `harmonize`."""

import argparse
from pathlib import Path
from typing import Any

from ..files import unused_path
from ..formats import TUNEBOOK_FORMATS
from ..formats.inputs import as_melodies
from ..generation.editing.gaps import parse_bar_numbers
from ..generation.request.settings import DRAWING, RANGE
from ..report.tables.table import printable
from ..workflows.destination import format_of
from ..workflows.editing import Edit, edit_and_save
from ..workflows.losses import Losses
from ..workflows.sample import Output
from .common import AddCommand, Parser, add_generating_flags, count_from, print_written, reading_from

_NOTE_SETTINGS = (*RANGE, "in_scale", *DRAWING)
_OUTPUT_WORDS = {"rewrite": "rewritten", "vary": "varied", "harmonize": "harmonized"}
# With no --out, sheet music comes back in its own format.
_SHEET_FORMATS = {".abc": "abc", ".musicxml": "musicxml", ".xml": "musicxml", ".mxl": "mxl", ".krn": "musicxml"}


def add_commands(add: AddCommand) -> None:
    command = _with_flags(add(rewrite), "rewrite", 4, _NOTE_SETTINGS, "mid")
    command.add_argument(
        "--bars",
        nargs="+",
        required=True,
        metavar="BAR",
        help="as printed, such as 3 7 or 5-8: the first full bar is 1, and a repeated bar has one number",
    )
    command = _with_flags(add(vary), "vary", 4, _NOTE_SETTINGS, "mid")
    command.add_argument("--amount", type=float, default=0.3, help="the share of the bars to change (default: 0.3)")
    _with_flags(add(harmonize), "harmonize", 1, (), "musicxml")


def _with_flags(command: Parser, edit: Edit, n: int, settings: tuple[str, ...], suffix: str) -> Parser:
    out_help = f"a folder, or a file such as tunes.abc (default: a new one, such as my-{_OUTPUT_WORDS[edit]}.abc)"
    add_generating_flags(command, n, settings, out_help=out_help)
    command.add_argument("tune", metavar="FILE")
    command.set_defaults(format=None, usual_format=suffix)
    return command


def rewrite(arguments: argparse.Namespace) -> None:
    """Write new music for some bars of a tune, and leave the others as they are."""
    _edit("rewrite", arguments, bars=parse_bar_numbers(" ".join(arguments.bars)))


def vary(arguments: argparse.Namespace) -> None:
    """Write variations of a tune that keep its form and its cadences."""
    _edit("vary", arguments, amount=arguments.amount)


def harmonize(arguments: argparse.Namespace) -> None:
    """Choose chords for a tune, and change nothing else."""
    _edit("harmonize", arguments)


def _edit(edit: Edit, arguments: argparse.Namespace, **settings: Any) -> None:
    settings |= {name: value for name, value in vars(arguments).items() if name in (*_NOTE_SETTINGS, "seed")}
    tunes = as_melodies(Path(arguments.tune), reading_from(arguments))
    out = _output(edit, arguments, len(tunes))
    skipped = edit_and_save(edit, arguments.run, tunes, out, **settings)
    for line in skipped:
        print(f"skipped {printable(line)}")
    print_written(out.n * (len(tunes) - len(skipped)), out.path)
    losses = Losses()
    for tune in tunes:
        losses.add(tune, format_of(out.path, out.suffix))
    if losses:
        print(losses)


def _output(edit: Edit, arguments: argparse.Namespace, tunes: int) -> Output:
    """With no --out, a new file that is named after the input, or a folder if one file cannot hold the results."""
    path, suffix = arguments.out, arguments.format or arguments.usual_format
    if path is None:
        source = Path(arguments.tune).absolute()
        suffix = arguments.format or (
            "mid" if arguments.accompaniment else _SHEET_FORMATS.get(source.suffix.lower(), suffix)
        )
        fits_one_file = suffix in TUNEBOOK_FORMATS or count_from(arguments) * tunes == 1
        path = unused_path(f"{source.stem}-{_OUTPUT_WORDS[edit]}", f".{suffix}" if fits_one_file else "")
    return Output(path, count_from(arguments), suffix, arguments.accompaniment)
