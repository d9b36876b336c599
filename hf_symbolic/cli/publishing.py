"""The `push` and `export` commands."""

import argparse
from pathlib import Path

from .common import AddCommand, add_own_encoding_flag, add_run_argument


def add_commands(add: AddCommand) -> None:
    command = add(push)
    sources = "a run, base or listener, a prepared corpus, or the metric oa, sld or melody_scores"
    command.add_argument("source", metavar="RUN", help=sources)
    command.add_argument("repo", metavar="REPO")
    command.add_argument("--public", action="store_true", help="a new repository is private without this")
    command.add_argument("--space", action="store_true", help="publish the run's studio as a Space")
    add_own_encoding_flag(command)
    command = add(export)
    add_run_argument(command)
    command.add_argument("--out", type=Path, required=True, help="a new folder")
    add_own_encoding_flag(command)


def push(arguments: argparse.Namespace) -> None:
    """Publish a run or its studio, a prepared corpus or a metric on the Hub."""
    if arguments.space:
        from ..workflows.space import push_space

        return print(push_space(arguments.source, arguments.repo, arguments.public))
    from ..workflows.publish import push as publish

    print(publish(arguments.source, arguments.repo, arguments.public))


def export(arguments: argparse.Namespace) -> None:
    """Save a model as ONNX, with its tokenizer, for an app or a machine with no torch."""
    from ..workflows.export import export_run

    export_run(arguments.run, arguments.out)
    print(f"Exported to {arguments.out}. Its README.md gives the inputs and outputs.")
