"""The parser of every command. A command imports heavy libraries only when it runs."""

import argparse
from collections.abc import Callable

from ..version import __version__
from . import converting, editing, evaluating, inspection, publishing, sampling, studio, surprisal, training
from .common import Parser

_COMMAND_MODULES = (sampling, editing, surprisal, studio, inspection, converting, training, evaluating, publishing)


def build_parser() -> Parser:
    parser = Parser(prog="hf-symbolic", description="Train, sample and score melody models.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(function: Callable[[argparse.Namespace], int | None]) -> Parser:
        command = subparsers.add_parser(function.__name__, help=function.__doc__, description=function.__doc__)
        command.set_defaults(command=function)
        return command

    for module in _COMMAND_MODULES:
        module.add_commands(add)
    return parser
