"""The `push` command."""

import argparse

from .common import AddCommand, add_own_encoding_flag


def add_commands(add: AddCommand) -> None:
    command = add(push)
    sources = "a run, base or listener, a prepared corpus, or the metric oa, sld or melody_scores"
    command.add_argument("source", metavar="RUN", help=sources)
    command.add_argument("repo", metavar="REPO")
    command.add_argument("--public", action="store_true", help="a new repository is private without this")
    command.add_argument("--space", action="store_true", help="publish the run's studio as a Space")
    add_own_encoding_flag(command)


def push(arguments: argparse.Namespace) -> None:
    """Publish a run or its studio, a prepared corpus or a metric on the Hub."""
    if arguments.space:
        from ..workflows.space import push_space

        return print(push_space(arguments.source, arguments.repo, arguments.public))
    from ..workflows.publish import push as publish

    print(publish(arguments.source, arguments.repo, arguments.public))
