"""What each command calls and prints. Heavy libraries are imported only by the commands that need them."""

import argparse
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from ..errors import ResumeError, UserError
from ..files import FolderInUseError, claim, is_unused, to_json
from ..report.tables import findings, measure_tables, printable
from ..training.recipe import Recipe
from .recipe_flags import given_settings, recipe_from


def demo(arguments: argparse.Namespace) -> None:
    """Train, sample, score and report on the built-in corpus."""
    from ..data.corpus import folk_folder

    arguments.corpus = folk_folder()
    if arguments.out:
        return train(arguments)
    if arguments.resume:
        raise UserError("give the run to resume as --out")
    from ..training.run_folder import is_unfinished

    # An interrupted demo goes on. One that is finished, running or has other settings is passed over.
    recipe = recipe_from(arguments)
    for number in count(1):
        out = Path("runs", "demo" if number == 1 else f"demo-{number}")
        if is_unused(out) or is_unfinished(out):
            with suppress(FolderInUseError, ResumeError):
                return _train(arguments.corpus, out, recipe, resume=True)


def prepare(arguments: argparse.Namespace) -> None:
    """Read and split a corpus once, and save it as a dataset."""
    from ..data.corpus import Selection, prepare_corpus
    from ..data.prepared import MANIFEST, open_prepared, read_manifest

    recipe = Recipe(**given_settings(arguments))
    selection = Selection(recipe.meter, recipe.min_bars, recipe.max_bars, recipe.white_keys)
    prepare_corpus(arguments.corpus, arguments.out, selection, recipe.track, recipe.column)
    print(
        ", ".join(f"{size:,} {name}" for name, size in open_prepared(arguments.out).num_rows.items()),
        "in",
        arguments.out,
    )
    if skipped := read_manifest(arguments.out)["skipped"]:
        print(f"{len(skipped):,} skipped, listed with their reasons in {arguments.out / MANIFEST}")


def train(arguments: argparse.Namespace) -> None:
    """Train a model, then sample and score it."""
    from ..training.run_folder import RECIPE

    recipe = recipe_from(arguments, arguments.out / RECIPE if arguments.resume else None)
    _train(arguments.corpus, arguments.out, recipe, arguments.resume)


def _train(corpus: Any, out: Path, recipe: Recipe, resume: bool) -> None:
    from ..training.process import keep_freed_memory
    from ..workflows.train import train as train_run

    keep_freed_memory()
    if results := train_run(corpus, out, recipe, resume):
        print("", *findings(results["measures"], results), sep="\n")
        print(f"Samples: {out / 'samples'}\nScores: {out / 'results.json'}\nReport: {out / 'report.html'}")


def sample(arguments: argparse.Namespace) -> None:
    """Write new melodies from a trained model."""
    from tqdm.auto import tqdm

    from ..formats import read, write

    with claim(arguments.out):
        prompt = read(arguments.prompt, getattr(arguments, "track", None)) if arguments.prompt else None
        from ..generation.sampler import draw_batches
        from ..models.loading import load_checkpoint

        names = "prompt_bars", "bars", "meter", "max_tokens", "temperature", "top_k", "top_p", "seed", "masked"
        settings = {name: getattr(arguments, name) for name in names}
        batches = draw_batches(*load_checkpoint(arguments.run), arguments.n, prompt, **settings)
        total = arguments.n * len(prompt or [None])
        digits = max(3, len(str(total)))
        written = unfinished = tokens = 0
        invalid = 0.0
        with tqdm(total=total, desc="Sampling", unit=" melodies", delay=2, leave=False, mininterval=1) as progress:
            for drawn in batches:
                for melody in drawn.melodies:
                    write(melody, arguments.out / f"{written:0{digits}}.{arguments.format}")
                    written += 1
                unfinished, tokens, invalid = (
                    unfinished + drawn.unfinished,
                    tokens + drawn.tokens,
                    invalid + drawn.invalid,
                )
                progress.update(len(drawn.melodies))
    if prompt and prompt[0].track:
        print(printable(f"The prompt is track {prompt[0].track}."))
    print(f"Wrote {written:,} melodies to {arguments.out}.")
    if unfinished:
        print(f"{unfinished:,} of them were cut off before their end: raise --max-tokens.")
    if not arguments.masked:
        print(f"{invalid / tokens:.2%} of the tokens were invalid, and were not played.")


def evaluate(arguments: argparse.Namespace) -> None:
    """Score one set of melodies against another."""
    from ..measures.comparison import Unreadable, compare, gather

    if arguments.report:
        from ..report.page import check_replaceable

        check_replaceable(arguments.report)
    sets = [gather(_melodies(name)) for name in (arguments.generated, arguments.reference)]
    generated, reference = ([*melodies, *map(Unreadable, failures)] for melodies, failures in sets)
    training = _melodies(arguments.training, "train") if arguments.training else None
    scores = compare(generated, reference, arguments.bars, training, arguments.intervals)
    if arguments.report:
        from ..report.page import write_evaluation_page

        title = " against ".join(Path(name).resolve().name for name in (arguments.generated, arguments.reference))
        write_evaluation_page(arguments.report, title, scores, gather(generated, keep_failures=True)[0], sets[1][0])
    if arguments.json:
        print(to_json(scores), end="")
        return
    print(*(table.to_text() for table in measure_tables(scores)), "\n".join(findings(scores)), sep="\n\n")
    for reason in sets[0][1] + sets[1][1]:
        print(f"unreadable: {printable(reason)}")
    if arguments.report:
        print(f"Report: {arguments.report}")


def _melodies(name: str, default_split: str = "test") -> Any:
    from ..data.sources import is_plain_path

    if is_plain_path(name):
        return name
    from ..data.corpus import load_split

    return load_split(name, default_split)


def compare(arguments: argparse.Namespace) -> int:
    """Train every encoding with every model and seed, and tabulate them. Run it again to resume."""
    from ..encodings import DEFAULT_ENCODING
    from ..training.process import keep_freed_memory
    from ..workflows.experiments import comparison_tables, grid, run_cells, too_few_note, with_earlier_cells

    recipe = recipe_from(arguments)
    encodings, models = arguments.encodings or [recipe.encoding or DEFAULT_ENCODING], arguments.models or [recipe.model]
    cells = grid(recipe, arguments.seeds, encoding=encodings, model=models)
    keep_freed_memory()
    records = run_cells(arguments.corpus, arguments.out, with_earlier_cells(arguments.out, recipe, cells))
    for table in comparison_tables(records):
        print("", table.title, table.to_text(), sep="\n")
    print("", *too_few_note(records), f"Report: {arguments.out / 'report.html'}", sep="\n")
    return any("error" in record for record in records)


def push(arguments: argparse.Namespace) -> None:
    """Publish a run, a prepared corpus or a metric on the Hub."""
    from ..workflows.publish import push as publish

    print(publish(arguments.source, arguments.repo, arguments.public))
