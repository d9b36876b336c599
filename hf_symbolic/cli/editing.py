"""The commands that change a tune: `rewrite`, `vary` and `harmonize`."""

import argparse
from typing import Any

from ..generation.request.settings import DRAWING
from ..workflows.sample import Edit, edit_and_save
from .common import AddCommand, add_generating_flags, output_from, print_written, reading_from


def add_commands(add: AddCommand) -> None:
    command = add(rewrite)
    add_generating_flags(command, 4, DRAWING)
    command.add_argument("tune", metavar="FILE")
    command.add_argument(
        "--bars", type=int, nargs="+", required=True, metavar="BAR", help="as played; the first full bar is 1"
    )

    command = add(vary)
    add_generating_flags(command, 4, DRAWING)
    command.add_argument("tune", metavar="FILE")
    command.add_argument("--amount", type=float, default=0.3, help="the share of the bars to change (default: 0.3)")

    command = add(harmonize)
    add_generating_flags(command, 1, (), suffix="musicxml")
    command.add_argument("tune", metavar="FILE")


def rewrite(arguments: argparse.Namespace) -> None:
    """Write new music for some bars of a tune, and leave the others as they are."""
    _edit("rewrite", arguments, bars=arguments.bars)


def vary(arguments: argparse.Namespace) -> None:
    """Write variations of a tune that keep its form and its cadences."""
    _edit("vary", arguments, amount=arguments.amount)


def harmonize(arguments: argparse.Namespace) -> None:
    """Choose chords for a tune, and keep every note."""
    _edit("harmonize", arguments)


def _edit(edit: Edit, arguments: argparse.Namespace, **how: Any) -> None:
    how |= {name: value for name, value in vars(arguments).items() if name in (*DRAWING, "seed")}
    written = edit_and_save(edit, arguments.run, arguments.tune, output_from(arguments), reading_from(arguments), **how)
    print_written(written, arguments.out)
