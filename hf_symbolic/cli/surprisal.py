"""The `surprisal` command: its flags and what it prints."""

import argparse
import warnings
from pathlib import Path

from ..files import unused_path
from ..report.tables.table import printable
from ..training.recipe import READING, Recipe
from .common import AddCommand, add_own_encoding_flag, add_run_argument
from .recipe_flags import add_setting_flags, given_settings


def add_commands(add: AddCommand) -> None:
    command = add(surprisal)
    add_run_argument(command, "listener")
    command.add_argument(
        "music", help="a file, folder or zip, or a split such as folk:validation; a corpus alone means its test split"
    )
    command.add_argument(
        "--out",
        type=Path,
        help="a folder for the table, plots and a page, or a .csv for the table alone (default: a new folder)",
    )
    command.add_argument("--plots", type=int, default=20, metavar="N", help="plot the first N tunes (default: 20)")
    add_setting_flags(command, *READING)
    add_own_encoding_flag(command)


def surprisal(arguments: argparse.Namespace) -> None:
    """Write how surprising each note is to a model, as CSV and as plots."""
    from ..workflows.surprisal import PAGE, score_notes

    reading = Recipe(**given_settings(arguments)).reading
    out = arguments.out or unused_path(f"{Path(arguments.music.replace(':', '-')).absolute().stem}-surprisal")
    done = score_notes(arguments.run, arguments.music, out, arguments.plots, reading)
    for line in done.skipped:
        print(f"skipped {printable(line)}")
    tunes = "1 tune" if done.tunes == 1 else f"{done.tunes:,} tunes"
    print(f"{done.bits / done.notes:.3f} bits a note, over the {done.notes:,} notes of {tunes}.")
    print(f"Table: {done.table}")
    if done.plots:
        more = f" (the first {done.plots:,}: --plots gives more)" if done.plots < done.tunes else ""
        print(f"Plots: {out}{more}")
        print(f"Report: {out / PAGE}")
    done.doubts.warn()
    for message in done.cautions():
        warnings.warn(message, stacklevel=1)
