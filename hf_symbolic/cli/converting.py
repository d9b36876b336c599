"""The `convert` command."""

import argparse
from pathlib import Path

from ..errors import UserError
from ..formats import WRITE_FORMATS, summarize_skipped
from ..report.tables.table import printable
from ..training.recipe import READING
from .common import CORPUS_HELP, AddCommand, add_own_encoding_flag, print_written, reading_from
from .recipe_flags import add_setting_flags


def add_commands(add: AddCommand) -> None:
    command = add(convert)
    command.add_argument("source", help=CORPUS_HELP)
    command.add_argument("--out", type=Path, required=True, help="a folder, or a file such as tune.musicxml")
    command.add_argument("--format", type=str.lower, choices=WRITE_FORMATS, help="of a folder's files (default: mid)")
    command.add_argument("--accompaniment", action="store_true", help="in MIDI and WAV, play the chords too")
    command.add_argument("--transpose", type=int, metavar="N", help="semitones up, or down if negative")
    command.add_argument("--key", help="move each tune to this tonic, such as F or Bb, in its own mode")
    command.add_argument("--lowest", metavar="NOTE", help="move each tune so that no note is lower, such as A2")
    command.add_argument("--highest", metavar="NOTE", help="move each tune so that no note is higher, such as D4")
    add_setting_flags(command, *READING)
    command.add_argument("--tokenizer", metavar="RUN", help="read the source as this model's tokens, a tune to a line")
    command.add_argument("--lenient", action="store_true", help="leave out tokens that break the grammar")
    add_own_encoding_flag(command)


def convert(arguments: argparse.Namespace) -> None:
    """Write the melodies of a source in another format or key, or as a tunebook."""
    from ..analysis.transposing import Transposition
    from ..workflows.convert import TRACK_LIST, Conversion
    from ..workflows.destination import format_of, is_file_name
    from ..workflows.outcomes import outcomes_of, outcomes_of_tokens

    out, suffix = arguments.out, format_of(arguments.out, arguments.format or "mid")
    if arguments.format not in (None, suffix):
        raise UserError(f"--format {arguments.format} does not match {out.name}: leave it out, or name a folder")
    transposition = Transposition(arguments.transpose, arguments.key, arguments.lowest, arguments.highest)
    done = Conversion(out, suffix, transposition, arguments.accompaniment)
    if arguments.tokenizer:
        done.run(outcomes_of_tokens(Path(arguments.source), arguments.tokenizer, strict=not arguments.lenient))
    elif arguments.lenient:
        raise UserError("--lenient is for token text, so it needs --tokenizer")
    else:
        done.run(outcomes_of(arguments.source, reading_from(arguments)))

    for line in done.skipped:
        print(f"skipped {printable(line)}")
    print_written(done.written, out)
    if done.losses:
        print(printable(done.losses))
    if done.unaccompanied:
        print(f"With no chords, and so no accompaniment: {printable(summarize_skipped(done.unaccompanied))}")
    if done.tracks and is_file_name(out):
        chosen = summarize_skipped([f"{row['file']}: {row['chosen']}" for row in done.tracks])
        print(f"The melody's track, which --track changes: {printable(chosen)}")
    elif done.tracks:
        print(f"The tracks chosen are in {out / TRACK_LIST}: to change them, edit it and give --tracks.")
    done.doubts.warn()
