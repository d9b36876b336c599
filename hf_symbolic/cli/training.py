"""The commands that train: `demo`, `prepare`, `train` and `compare`."""

import argparse
import os
from pathlib import Path

from ..errors import UserError
from ..report.tables.table import printable
from ..report.text.findings import findings
from ..training.recipe import FOLDING, NEW_MODEL, SELECTING, SOURCE_OPTIONS, Recipe
from ..training.results import RunResults
from .common import CORPUS_HELP, AddCommand
from .recipe_flags import add_recipe_flags, add_setting_flags, given_settings, recipe_from


def add_commands(add: AddCommand) -> None:
    command = add(demo)
    command.add_argument("--out", type=Path, metavar="RUN", help="by default runs/demo, going on if it was interrupted")
    add_recipe_flags(command)

    command = add(prepare)
    command.add_argument("corpus", help=CORPUS_HELP)
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_setting_flags(command, *SELECTING, *FOLDING, *SOURCE_OPTIONS)

    command = add(train)
    command.add_argument("corpus", help=CORPUS_HELP)
    command.add_argument("--out", type=Path, required=True, metavar="RUN")
    add_recipe_flags(command)

    command = add(compare)
    command.add_argument("corpus", help=CORPUS_HELP)
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.add_argument("--encodings", nargs="+", metavar="ENCODING", help="names, or your own as module:Class")
    command.add_argument("--models", nargs="+", metavar="MODEL")
    command.add_argument("--seeds", type=int, default=1, metavar="N")
    add_recipe_flags(command, resumable=False)


def demo(arguments: argparse.Namespace) -> None:
    """Train, sample, score and report on the built-in corpus."""
    from ..data.corpus import folk_folder

    if arguments.out:
        return _train(folk_folder(), arguments, _recipe_of_run(arguments).from_nothing())
    if arguments.resume:
        raise UserError("give the run to resume as --out")
    recipe = recipe_from(arguments)
    from ..training.process import keep_freed_memory
    from ..workflows.train import train_demo

    keep_freed_memory()
    _print_run(*train_demo(recipe))


def prepare(arguments: argparse.Namespace) -> None:
    """Read and split a corpus once, and save it as a dataset."""
    from ..data.corpus import Selection, prepare_corpus
    from ..data.prepared import MANIFEST, open_prepared, read_manifest
    from ..data.reading import SourceOptions

    recipe = Recipe(**given_settings(arguments))
    selection = Selection(**{name: getattr(recipe, name) for name in SELECTING})
    options = SourceOptions(recipe.reading, recipe.column, recipe.group_by)
    prepare_corpus(arguments.corpus, arguments.out, selection, options, recipe.folds, recipe.fold)
    print(
        ", ".join(f"{size:,} {name}" for name, size in open_prepared(arguments.out).num_rows.items()),
        "in",
        arguments.out,
    )
    if skipped := read_manifest(arguments.out)["skipped"]:
        print(f"{len(skipped):,} skipped, listed with their reasons in {arguments.out / MANIFEST}")


def train(arguments: argparse.Namespace) -> None:
    """Fine-tune base on a corpus, or train a new model, and then sample and score it."""
    recipe = _recipe_of_run(arguments)
    if os.environ.get("RANK", "0") == "0":  # of the processes of `accelerate launch`, only the first prints
        print(printable(_starting_point(recipe)), flush=True)
    _train(arguments.corpus, arguments, recipe)


def _recipe_of_run(arguments: argparse.Namespace) -> Recipe:
    from ..training.run_folder import RECIPE

    return recipe_from(arguments, arguments.out / RECIPE if arguments.resume else None)


def _starting_point(recipe: Recipe) -> str:
    if recipe.model is None:
        return f"Fine-tuning base. To start from nothing, add --model {NEW_MODEL}."
    return f"Fine-tuning {recipe.model}." if recipe.is_fine_tuning else f"Training a new {recipe.model} from nothing."


def _train(corpus: str | Path, arguments: argparse.Namespace, recipe: Recipe) -> None:
    from ..training.process import keep_freed_memory
    from ..workflows.train import train_run

    keep_freed_memory()
    _print_run(arguments.out, train_run(corpus, arguments.out, recipe, arguments.resume))


def compare(arguments: argparse.Namespace) -> int:
    """Train every encoding with every model, seed and fold, and tabulate them. Run it again to resume."""
    from ..encodings import DEFAULT_ENCODING
    from ..report.tables.grid import grid_tables
    from ..report.text.ranking import grid_verdict
    from ..training.process import keep_freed_memory
    from ..workflows.experiments import grid, run_cells, with_earlier_cells

    recipe = recipe_from(arguments).from_nothing()
    encodings, models = arguments.encodings or [recipe.encoding or DEFAULT_ENCODING], arguments.models or [recipe.model]
    cells = grid(recipe, arguments.seeds, encoding=encodings, model=models)
    keep_freed_memory()
    records = run_cells(arguments.corpus, arguments.out, with_earlier_cells(arguments.out, recipe, cells))
    for table in grid_tables(records):
        print("", table.title, table.to_text(), sep="\n")
    print(
        "",
        *map(printable, grid_verdict(records).lines()),
        f"Tables: {arguments.out / 'scores'}.md, .csv and .tex",
        sep="\n",
    )
    print(f"Report: {arguments.out / 'report.html'}")
    return any("error" in record for record in records)


def _print_run(out: Path, results: RunResults | None) -> None:
    if results:
        print("", *map(printable, findings(results.measures, results)), sep="\n")
        print(f"Samples: {out / 'samples'}\nScores: {out / 'results.json'}\nReport: {out / 'report.html'}")
