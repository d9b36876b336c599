"""The `evaluate` command."""

import argparse
from pathlib import Path

from ..files import to_json
from ..report.tables.results import measure_tables, systems_table
from ..report.tables.table import printable
from ..report.text.findings import findings
from .common import AddCommand, reading_from
from .recipe_flags import add_setting_flags


def add_commands(add: AddCommand) -> None:
    command = add(evaluate)
    command.add_argument(
        "generated", nargs="+", help="for each system a file, folder or zip, or a split such as folk:validation"
    )
    command.add_argument("reference", help="the same; a corpus alone means its test split")
    command.add_argument("--training", metavar="SET", help="measure copying from this set, such as folk:train")
    command.add_argument("--bars", type=int, default=8, help="the span of the per-bar features (default: 8)")
    command.add_argument("--no-intervals", dest="intervals", action="store_false", help="skip the bootstrap")
    add_setting_flags(command, "as_played", "find_chords")
    command.add_argument("--json", action="store_true", help="print every score as JSON")
    command.add_argument("--report", type=Path, metavar="FILE", help="write an HTML page")
    command.add_argument(
        "--table", type=Path, action="append", default=[], metavar="FILE", help="write a .md, .csv or .tex table"
    )
    command.add_argument("--names", nargs="+", metavar="NAME", help="what to call the systems, in their order")


def evaluate(arguments: argparse.Namespace) -> None:
    """Score the melodies of one system, or of several, against a reference set."""
    from ..report.text.ranking import systems_verdict
    from ..workflows.evaluate import evaluate as evaluate_systems
    from ..workflows.evaluate import name_systems

    scores = evaluate_systems(
        name_systems(arguments.generated, arguments.names),
        arguments.reference,
        arguments.training,
        bars=arguments.bars,
        intervals=arguments.intervals,
        reading=reading_from(arguments),
        page=arguments.report,
        tables=arguments.table,
    )
    alone = scores.alone
    first, *others = alone.values()
    if arguments.json:
        by_system = {name: comparison.to_dict() for name, comparison in alone.items()}
        for name, comparison in scores.ranked.items():
            if comparison is not alone[name]:
                by_system[name]["at_equal_sizes"] = comparison.to_dict()
        print(to_json(by_system if others else first.to_dict()), end="")
        return
    if others or arguments.names:
        for name, comparison in alone.items():
            print(printable(name), *(f"  {printable(line)}" for line in findings(comparison)), "", sep="\n")
    else:
        print(*findings(first), "", sep="\n")
    if others:
        print(*map(printable, systems_verdict(*scores).lines()), "", systems_table(scores.ranked).to_text(), sep="\n")
    else:
        print(*(table.to_text() for table in measure_tables(first)), sep="\n\n")
    for census in (*(comparison.generated for comparison in alone.values()), first.reference):
        for reason in census.unreadable:
            print(f"unreadable: {printable(reason)}")
    for file in arguments.table:
        print(f"Table: {file}")
    if arguments.report:
        print(f"Report: {arguments.report}")
