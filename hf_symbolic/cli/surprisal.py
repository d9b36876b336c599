"""The `surprisal` command: its flags and what it prints."""

import argparse
from pathlib import Path

from ..training.recipe import READING
from .recipe_flags import add_setting_flags


def add_surprisal_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("run", metavar="RUN", help="a run folder or Hub id")
    command.add_argument("music", help="a file, folder or zip, or a corpus split such as folk:validation")
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_setting_flags(command, *READING)


def surprisal(arguments: argparse.Namespace) -> None:
    """Write how surprising each note is to a model, as CSV and as plots."""
    raise NotImplementedError
