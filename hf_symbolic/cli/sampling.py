"""The `sample` command."""

import argparse

from ..generation.request.settings import SETTINGS
from ..report.tables.table import printable
from ..workflows.sample import sample_and_save
from .common import AddCommand, add_generating_flags, output_from, print_written, reading_from


def add_commands(add: AddCommand) -> None:
    command = add(sample)
    add_generating_flags(command, 8, SETTINGS)
    command.add_argument("--prompt", metavar="FILE", help="continue this music")


def sample(arguments: argparse.Namespace) -> None:
    """Write new melodies."""
    settings = {name: getattr(arguments, name) for name in (*SETTINGS, "seed")}
    tally = sample_and_save(
        arguments.run, output_from(arguments), arguments.prompt, reading_from(arguments), **settings
    )
    if tally.prompt_track:
        print(printable(f"The prompt is track {tally.prompt_track}."))
    print_written(tally.written, arguments.out)
    if tally.losses:
        print(tally.losses)
    if tally.unfinished:
        print(f"{tally.unfinished:,} of them were cut off before their end: raise --max-tokens.")
    if not arguments.masked:
        print(f"{tally.invalid / tally.tokens:.2%} of the tokens were invalid, and were not played.")
