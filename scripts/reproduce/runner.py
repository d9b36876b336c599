"""What the reproduction scripts share: their arguments, and the scores that they keep."""

import argparse
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from matplotlib.figure import Figure

from hf_symbolic.formats.render.piano_roll import to_png
from hf_symbolic.report.tables.grid import Record
from hf_symbolic.report.tables.table import Table
from hf_symbolic.training.process import keep_freed_memory

PUBLISHED = Path(__file__).parents[2] / "docs" / "results"
# How to run a part, and how to show its records.
Part = tuple[Callable[[argparse.Namespace], list[Record]], Callable[[list[Record], Path], None]]


def main(description: str | None, parts: Mapping[str, Part]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", nargs="?", help="without one, the tables are made from the scores in docs/results")
    parser.add_argument("--out", type=Path, default=Path("runs/reproductions"), help="run again to resume")
    parser.add_argument("--size", choices=("small", "full"), default="small", help="for two cores, or as in the paper")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    keep_freed_memory()
    scores = arguments.scores = arguments.out / "scores" if arguments.corpus else PUBLISHED
    scores.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        run, show_part = parts[name]
        file = scores / f"{name}.json"
        if arguments.corpus:
            records = json.loads(json.dumps(run(arguments)), parse_float=lambda text: round(float(text), 4))
            file.write_text("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n")
        records = json.loads(file.read_text())
        for record in records:
            if "error" in record:
                print(f"failed: {record}")
        show_part([record for record in records if "error" not in record], scores)


def show(*tables: Table) -> None:
    for table in tables:
        print(f"\n{table.title}\n\n{table.to_markdown()}")


def save(figure: Figure, file: Path) -> None:
    file.write_bytes(to_png(figure))
