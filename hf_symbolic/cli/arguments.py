"""The parser of every command."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, get_args

from ..errors import UserError
from ..formats import WRITE_FORMATS
from ..generation.request.settings import DRAWING, SETTINGS
from ..studio import DEFAULT_PORT
from ..training.recipe import FOLDING, INTAKE, READING, SELECTING
from ..version import __version__
from . import commands
from .inspection import inspect
from .recipe_flags import add_recipe_flags, add_setting_flags
from .surprisal import add_surprisal_flags, surprisal

_CORPUS = "a file, folder, zip, prepared folder or Hub dataset; or folk, folk-rnn, wikifonia or nottingham"


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.allow_abbrev = False  # or a flag of TrainingArguments could be taken for one of ours

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


def build_parser() -> Parser:
    parser = Parser(prog="hf-symbolic", description="Train, sample and score melody models.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(function: Callable[[argparse.Namespace], int | None]) -> Parser:
        command = subparsers.add_parser(function.__name__, help=function.__doc__, description=function.__doc__)
        command.set_defaults(command=function)
        return command

    command = add(commands.demo)
    command.add_argument("--out", type=Path, metavar="RUN", help="by default runs/demo, going on if it was interrupted")
    add_recipe_flags(command)

    command = add(inspect)
    command.add_argument("path", help=_CORPUS)
    command.add_argument("--all", action="store_true", help="show every melody, every token and everything skipped")
    add_setting_flags(command, "encoding", "pitch", "resolution", "positions", *READING)

    command = add(commands.prepare)
    command.add_argument("corpus", help=_CORPUS)
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_setting_flags(command, *SELECTING, *FOLDING, *INTAKE)

    command = add(commands.convert)
    command.add_argument("source", help=_CORPUS)
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.add_argument("--format", default="mid", type=str.lower, choices=WRITE_FORMATS)
    command.add_argument("--accompaniment", action="store_true", help="in MIDI and WAV, play the chords too")
    add_setting_flags(command, *READING)

    command = add(commands.train)
    command.add_argument("corpus", help=_CORPUS)
    command.add_argument("--out", type=Path, required=True, metavar="RUN")
    add_recipe_flags(command)

    command = add(commands.sample)
    _add_generating_flags(command, 8, SETTINGS)
    command.add_argument("--prompt", metavar="FILE", help="continue this music")

    command = add(commands.rewrite)
    _add_generating_flags(command, 4, DRAWING)
    command.add_argument("tune", metavar="FILE")
    command.add_argument(
        "--bars", type=int, nargs="+", required=True, metavar="BAR", help="as played; the first full bar is 1"
    )

    command = add(commands.vary)
    _add_generating_flags(command, 4, DRAWING)
    command.add_argument("tune", metavar="FILE")
    command.add_argument("--amount", type=float, default=0.3, help="the share of the bars to change (default: 0.3)")

    command = add(commands.harmonize)
    _add_generating_flags(command, 1, (), suffix="musicxml")
    command.add_argument("tune", metavar="FILE")

    command = add(surprisal)
    add_surprisal_flags(command)
    _add_own_encoding_flag(command)

    _add_evaluate_flags(add(commands.evaluate))

    command = add(commands.compare)
    command.add_argument("corpus", help=_CORPUS)
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.add_argument("--encodings", nargs="+", metavar="ENCODING", help="names, or your own as module:Class")
    command.add_argument("--models", nargs="+", metavar="MODEL")
    command.add_argument("--seeds", type=int, default=1, metavar="N")
    add_recipe_flags(command, resumable=False)

    command = add(commands.app)
    command.add_argument("run", metavar="RUN", help="a run folder or Hub id")
    command.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help=f"0 takes any free one (default: {DEFAULT_PORT})"
    )
    _add_own_encoding_flag(command)

    command = add(commands.push)
    command.add_argument(
        "source", metavar="RUN", help="a run, a prepared corpus, or the metric oa, sld or melody_scores"
    )
    command.add_argument("repo", metavar="REPO")
    command.add_argument("--public", action="store_true", help="a new repository is private without this")
    command.add_argument("--space", action="store_true", help="publish the run's studio as a Space")
    _add_own_encoding_flag(command)
    return parser


def _add_own_encoding_flag(command: Parser) -> None:
    """For a command that opens a run. `main` imports it before the command starts."""
    command.add_argument(
        "--encoding", dest="own_encoding", metavar="MODULE:CLASS", help="import the run's encoding, if it is your own"
    )


def _add_generating_flags(command: Parser, n: int, settings: Iterable[str], suffix: str = "mid") -> None:
    command.add_argument("run", metavar="RUN", help="a run folder or Hub id")
    command.add_argument("--out", type=Path, required=True, help="a folder, or a file such as tunes.abc or tune.svg")
    command.add_argument("-n", type=int, default=n, help=f"how many melodies, for each tune given (default: {n})")
    command.add_argument("--format", default=suffix, type=str.lower, choices=WRITE_FORMATS, help="of a folder's files")
    command.add_argument("--accompaniment", action="store_true", help="play the chords too, in MIDI and WAV")
    add_setting_flags(command, *READING)
    _add_own_encoding_flag(command)
    command.add_argument("--seed", type=int, help="the same seed gives the same melodies")
    for name in settings:
        setting = SETTINGS[name]
        flag, meaning = f"--{name.replace('_', '-')}", setting.metadata["help"]
        if name == "masked":
            command.add_argument("--no-mask", dest=name, action="store_false", help=meaning)
        elif setting.type is bool:
            command.add_argument(flag, action="store_true", help=meaning)
        else:
            command.add_argument(flag, type=get_args(setting.type)[0], metavar="X", help=meaning)


def _add_evaluate_flags(command: Parser) -> None:
    command.add_argument(
        "generated", nargs="+", help="for each system a file, folder or zip, or a split such as folk:validation"
    )
    command.add_argument("reference", help="the same; a corpus alone means its test split")
    command.add_argument("--training", metavar="SET", help="measure copying from this set, such as folk:train")
    command.add_argument("--bars", type=int, default=8, help="the span of the per-bar features (default: 8)")
    command.add_argument("--no-intervals", dest="intervals", action="store_false", help="skip the bootstrap")
    command.add_argument("--as-played", action="store_true", help="leave the timing of MIDI exactly as it is")
    command.add_argument("--json", action="store_true", help="print every score as JSON")
    command.add_argument("--report", type=Path, metavar="FILE", help="write an HTML page")
    command.add_argument(
        "--table", type=Path, action="append", default=[], metavar="FILE", help="write a .md, .csv or .tex table"
    )
    command.add_argument("--names", nargs="+", metavar="NAME", help="what to call the systems, in their order")
