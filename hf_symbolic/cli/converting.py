"""The `convert` command."""

import argparse
import warnings
from pathlib import Path

from ..formats import WRITE_FORMATS, beat_warning, summarize_skipped
from ..report.tables.table import printable
from ..training.recipe import READING
from .common import CORPUS_HELP, AddCommand, print_written, reading_from
from .recipe_flags import add_setting_flags


def add_commands(add: AddCommand) -> None:
    command = add(convert)
    command.add_argument("source", help=CORPUS_HELP)
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.add_argument("--format", default="mid", type=str.lower, choices=WRITE_FORMATS)
    command.add_argument("--accompaniment", action="store_true", help="in MIDI and WAV, play the chords too")
    add_setting_flags(command, *READING)


def convert(arguments: argparse.Namespace) -> None:
    """Write out the melodies that are read from a source, to check them."""
    from ..workflows.convert import TRACK_LIST
    from ..workflows.convert import convert as convert_source

    done = convert_source(
        arguments.source, arguments.out, arguments.format, reading_from(arguments), arguments.accompaniment
    )
    for line in done.skipped:
        print(f"skipped {printable(line)}")
    print_written(done.written, arguments.out)
    if done.unaccompanied:
        print(f"With no chords, and so no accompaniment: {printable(summarize_skipped(done.unaccompanied))}")
    if done.tracks:
        print(f"The tracks chosen are in {arguments.out / TRACK_LIST}: to change them, edit it and give --tracks.")
    if done.beatless:
        warnings.warn(beat_warning(done.beatless), stacklevel=1)
