"""The `surprisal` command: its flags and what it prints."""

import argparse
import warnings
from pathlib import Path

from ..formats import beat_warning
from ..melody import off_grid_warning
from ..report.tables.table import printable
from ..training.recipe import READING, Recipe
from .common import AddCommand, add_own_encoding_flag
from .recipe_flags import add_setting_flags, given_settings


def add_commands(add: AddCommand) -> None:
    command = add(surprisal)
    command.add_argument("run", metavar="RUN", help="a run folder or Hub id")
    command.add_argument(
        "music", help="a file, folder or zip, or a split such as folk:validation; a corpus alone means its test split"
    )
    command.add_argument(
        "--out",
        type=Path,
        required=True,
        help="a folder for the table, plots and a page, or a .csv for the table alone",
    )
    command.add_argument("--plots", type=int, default=20, metavar="N", help="plot the first N tunes (default: 20)")
    add_setting_flags(command, *READING)
    add_own_encoding_flag(command)


def surprisal(arguments: argparse.Namespace) -> None:
    """Write how surprising each note is to a model, as CSV and as plots."""
    from ..workflows.surprisal import PAGE, score_notes

    reading = Recipe(**given_settings(arguments)).reading
    done = score_notes(arguments.run, arguments.music, arguments.out, arguments.plots, reading)
    for line in done.skipped:
        print(f"skipped {printable(line)}")
    tunes = "1 tune" if done.tunes == 1 else f"{done.tunes:,} tunes"
    print(f"{done.bits / done.notes:.3f} bits a note, over the {done.notes:,} notes of {tunes}.")
    print(f"Table: {done.table}")
    if done.plots:
        more = f" (the first {done.plots:,}: --plots gives more)" if done.plots < done.tunes else ""
        print(f"Plots: {arguments.out}{more}")
        print(f"Report: {arguments.out / PAGE}")
    if done.beatless:
        warnings.warn(beat_warning(done.beatless), stacklevel=1)
    if message := off_grid_warning(done.resolution, done.notes + done.dropped, done.moved, done.dropped):
        warnings.warn(message, stacklevel=1)
