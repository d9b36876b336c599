"""The `app` command."""

import argparse

from ..studio import DEFAULT_PORT, serve
from .common import AddCommand, add_own_encoding_flag, add_run_argument


def add_commands(add: AddCommand) -> None:
    command = add(app)
    add_run_argument(command)
    command.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help=f"0 takes any free one (default: {DEFAULT_PORT})"
    )
    add_own_encoding_flag(command)


def app(arguments: argparse.Namespace) -> None:
    """Open a studio in the browser, to write, hear and edit tunes with a model."""

    def announce(address: str) -> None:
        print(f"The studio is at {address}, for this computer only. Ctrl+C stops it.", flush=True)

    serve(arguments.run, arguments.port, on_ready=announce)
