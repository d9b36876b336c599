"""Flags and printing that several commands share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, get_args

from ..assets import READY_MODELS
from ..errors import UserError
from ..formats import WRITE_FORMATS, Reading
from ..generation.request.settings import SETTINGS
from ..training.recipe import READING, Recipe
from ..workflows.destination import holds_one_melody
from ..workflows.sample import Output
from .recipe_flags import add_setting_flags, given_settings

CORPUS_HELP = "a file, folder, zip, prepared folder or Hub dataset; or folk, folk-rnn, wikifonia or nottingham"


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.allow_abbrev = False  # or a flag of TrainingArguments could be taken for one of ours

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


# Makes a command of a function, with its name and docstring, and returns the parser of its flags.
AddCommand = Callable[[Callable[[argparse.Namespace], int | None]], Parser]


def add_own_encoding_flag(command: Parser) -> None:
    """For a command that opens a run. `main` imports it before the command starts."""
    command.add_argument(
        "--encoding", dest="own_encoding", metavar="MODULE:CLASS", help="import the run's encoding, if it is your own"
    )


def add_run_argument(command: Parser, default: str = "base") -> None:
    meaning = f"a run folder, a Hub id, or one of the ready models (default: {default})"
    command.add_argument("run", metavar="RUN", nargs="?", default=str(READY_MODELS[default]), help=meaning)


def add_generating_flags(
    command: Parser, n: int, settings: Iterable[str], suffix: str = "mid", out_help: str | None = None
) -> None:
    """With `out_help`, the command has a default for --out, which that describes."""
    add_run_argument(command)
    meaning = out_help or "a folder, or a file such as tunes.abc or tune.svg"
    command.add_argument("--out", type=Path, required=not out_help, help=meaning)
    command.add_argument(
        "-n", type=int, help=f"how many melodies, for each tune given (default: {n}, or 1 for a file such as tune.svg)"
    )
    command.set_defaults(usual_n=n)
    command.add_argument("--format", default=suffix, type=str.lower, choices=WRITE_FORMATS, help="of a folder's files")
    command.add_argument("--accompaniment", action="store_true", help="play the chords too, in MIDI and WAV")
    add_setting_flags(command, *READING)
    add_own_encoding_flag(command)
    command.add_argument("--seed", type=int, help="the same seed gives the same melodies")
    for name in settings:
        setting = SETTINGS[name]
        flag, meaning = f"--{name.replace('_', '-')}", setting.metadata["help"]
        if name == "masked":
            command.add_argument("--no-mask", dest=name, action="store_false", help=meaning)
        elif setting.type is bool:
            command.add_argument(flag, action="store_true", help=meaning)
        else:
            command.add_argument(flag, type=(*get_args(setting.type), str)[0], metavar="X", help=meaning)


def count_from(arguments: argparse.Namespace) -> int:
    """How many melodies to write for each tune that is given."""
    if arguments.n is not None:
        return int(arguments.n)
    return 1 if arguments.out and holds_one_melody(arguments.out) else int(arguments.usual_n)


def output_from(arguments: argparse.Namespace) -> Output:
    return Output(arguments.out, count_from(arguments), arguments.format, arguments.accompaniment)


def reading_from(arguments: argparse.Namespace) -> Reading:
    return Recipe(**{name: value for name, value in given_settings(arguments).items() if name in READING}).reading


def print_written(count: int, out: Path) -> None:
    print(f"Wrote {count:,} {'melody' if count == 1 else 'melodies'} to {out}.")
