"""What each command calls and prints. Heavy libraries are imported only by the commands that need them."""

import argparse
import warnings
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..files import to_json
from ..formats import Reading, beat_warning, summarize_skipped
from ..generation.request.settings import DRAWING, SETTINGS
from ..report.tables.results import measure_tables, systems_table
from ..report.tables.table import printable
from ..report.text.findings import findings
from ..studio import serve
from ..training.recipe import READING, Recipe
from ..training.results import RunResults
from ..workflows.sample import Edit, Output, edit_and_save, sample_and_save
from .recipe_flags import given_settings, recipe_from


def demo(arguments: argparse.Namespace) -> None:
    """Train, sample, score and report on the built-in corpus."""
    from ..data.corpus import folk_folder

    if arguments.out:
        arguments.corpus = folk_folder()
        return train(arguments)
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
    from ..data.reading import Intake

    recipe = Recipe(**given_settings(arguments))
    selection = Selection(recipe.meter, recipe.min_bars, recipe.max_bars, recipe.white_keys)
    intake = Intake(recipe.reading, recipe.column, recipe.group_by)
    prepare_corpus(arguments.corpus, arguments.out, selection, intake, recipe.folds, recipe.fold)
    print(
        ", ".join(f"{size:,} {name}" for name, size in open_prepared(arguments.out).num_rows.items()),
        "in",
        arguments.out,
    )
    if skipped := read_manifest(arguments.out)["skipped"]:
        print(f"{len(skipped):,} skipped, listed with their reasons in {arguments.out / MANIFEST}")


def convert(arguments: argparse.Namespace) -> None:
    """Write out the melodies that are read from a source, to check them."""
    from ..workflows.convert import TRACK_LIST
    from ..workflows.convert import convert as convert_source

    done = convert_source(
        arguments.source, arguments.out, arguments.format, _reading(arguments), arguments.accompaniment
    )
    for line in done.skipped:
        print(f"skipped {printable(line)}")
    _print_written(done.written, arguments.out)
    if done.unaccompanied:
        print(f"With no chords, and so no accompaniment: {printable(summarize_skipped(done.unaccompanied))}")
    if done.tracks:
        print(f"The tracks chosen are in {arguments.out / TRACK_LIST}: to change them, edit it and give --tracks.")
    if done.beatless:
        warnings.warn(beat_warning(done.beatless), stacklevel=1)


def train(arguments: argparse.Namespace) -> None:
    """Train a model, then sample and score it."""
    from ..training.run_folder import RECIPE

    recipe = recipe_from(arguments, arguments.out / RECIPE if arguments.resume else None)
    from ..training.process import keep_freed_memory
    from ..workflows.train import train_run

    keep_freed_memory()
    _print_run(arguments.out, train_run(arguments.corpus, arguments.out, recipe, arguments.resume))


def _print_run(out: Path, results: RunResults | None) -> None:
    if results:
        print("", *findings(results.measures, results), sep="\n")
        print(f"Samples: {out / 'samples'}\nScores: {out / 'results.json'}\nReport: {out / 'report.html'}")


def sample(arguments: argparse.Namespace) -> None:
    """Write new melodies from a trained model."""
    settings = {name: getattr(arguments, name) for name in (*SETTINGS, "seed")}
    tally = sample_and_save(arguments.run, _output(arguments), arguments.prompt, _reading(arguments), **settings)
    if tally.prompt_track:
        print(printable(f"The prompt is track {tally.prompt_track}."))
    _print_written(tally.written, arguments.out)
    if tally.unfinished:
        print(f"{tally.unfinished:,} of them were cut off before their end: raise --max-tokens.")
    if not arguments.masked:
        print(f"{tally.invalid / tally.tokens:.2%} of the tokens were invalid, and were not played.")


def rewrite(arguments: argparse.Namespace) -> None:
    """Write new music for some bars of a tune, and leave the others as they are."""
    _edit("rewrite", arguments, bars=arguments.bars)


def vary(arguments: argparse.Namespace) -> None:
    """Write variations of a tune that keep its form and its cadences."""
    _edit("vary", arguments, amount=arguments.amount)


def harmonize(arguments: argparse.Namespace) -> None:
    """Choose chords for a tune, and keep every note."""
    _edit("harmonize", arguments)


def _edit(edit: Edit, arguments: argparse.Namespace, **how: Any) -> None:
    how |= {name: value for name, value in vars(arguments).items() if name in (*DRAWING, "seed")}
    written = edit_and_save(edit, arguments.run, arguments.tune, _output(arguments), _reading(arguments), **how)
    _print_written(written, arguments.out)


def _output(arguments: argparse.Namespace) -> Output:
    return Output(arguments.out, arguments.n, arguments.format, arguments.accompaniment)


def _print_written(count: int, out: Path) -> None:
    print(f"Wrote {count:,} {'melody' if count == 1 else 'melodies'} to {out}.")


def _reading(arguments: argparse.Namespace) -> Reading:
    return Recipe(**{name: value for name, value in given_settings(arguments).items() if name in READING}).reading


def evaluate(arguments: argparse.Namespace) -> None:
    """Score the melodies of one system, or of several, against a reference set."""
    from ..workflows.evaluate import evaluate as evaluate_systems
    from ..workflows.evaluate import name_systems

    comparisons = evaluate_systems(
        name_systems(arguments.generated, arguments.names),
        arguments.reference,
        arguments.training,
        bars=arguments.bars,
        intervals=arguments.intervals,
        as_played=arguments.as_played,
        page=arguments.report,
        tables=arguments.table,
    )
    first, *others = comparisons.values()
    if arguments.json:
        by_system = {name: comparison.to_dict() for name, comparison in comparisons.items()}
        print(to_json(by_system if others else first.to_dict()), end="")
        return
    if others:
        for name, comparison in comparisons.items():
            print(printable(name), *(f"  {line}" for line in findings(comparison)), "", sep="\n")
        print(systems_table(comparisons).to_text())
    else:
        print("\n".join(findings(first)), *(table.to_text() for table in measure_tables(first)), sep="\n\n")
    for census in (*(comparison.generated for comparison in comparisons.values()), first.reference):
        for reason in census.unreadable:
            print(f"unreadable: {printable(reason)}")
    for file in arguments.table:
        print(f"Table: {file}")
    if arguments.report:
        print(f"Report: {arguments.report}")


def compare(arguments: argparse.Namespace) -> int:
    """Train every encoding with every model, seed and fold, and tabulate them. Run it again to resume."""
    from ..encodings import DEFAULT_ENCODING
    from ..report.tables.grid import grid_tables, too_few_note
    from ..training.process import keep_freed_memory
    from ..workflows.experiments import grid, run_cells, with_earlier_cells

    recipe = recipe_from(arguments)
    encodings, models = arguments.encodings or [recipe.encoding or DEFAULT_ENCODING], arguments.models or [recipe.model]
    cells = grid(recipe, arguments.seeds, encoding=encodings, model=models)
    keep_freed_memory()
    records = run_cells(arguments.corpus, arguments.out, with_earlier_cells(arguments.out, recipe, cells))
    for table in grid_tables(records):
        print("", table.title, table.to_text(), sep="\n")
    print("", *too_few_note(records), f"Tables: {arguments.out / 'scores'}.md, .csv and .tex", sep="\n")
    print(f"Report: {arguments.out / 'report.html'}")
    return any("error" in record for record in records)


def app(arguments: argparse.Namespace) -> None:
    """Open a studio in the browser, to write, hear and edit tunes with a model."""

    def announce(address: str) -> None:
        print(f"The studio is at {address}, for this computer only. Ctrl+C stops it.", flush=True)

    serve(arguments.run, arguments.port, on_ready=announce)


def push(arguments: argparse.Namespace) -> None:
    """Publish a run or its studio, a prepared corpus or a metric on the Hub."""
    if arguments.space:
        from ..workflows.space import push_space

        return print(push_space(arguments.source, arguments.repo, arguments.public))
    from ..workflows.publish import push as publish

    print(publish(arguments.source, arguments.repo, arguments.public))
