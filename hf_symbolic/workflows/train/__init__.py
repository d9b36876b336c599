"""`train`: the one routine behind the command line, `accelerate launch` and comparisons."""

import copy
import json
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from datasets import DatasetDict
from transformers import PreTrainedModel, TrainerCallback, TrainingArguments, set_seed

from ...data.corpus import check_splits, folk_folder, load_corpus
from ...data.reading import is_corpus
from ...errors import ResumeError, UserError
from ...files import FolderInUseError, claim, drafting, is_unused, to_json, write_whole
from ...formats import write_numbered
from ...measures.fingerprints import Fingerprints
from ...models.choosing import save_graph
from ...models.loading import load_torch_model, save_checkpoint
from ...report.pages.run import write_run_page
from ...report.text.cards import PLOT, write_adapter_card, write_card_plot, write_model_card
from ...scoring.baseline import MAX_NGRAM_NOTES, first_melodies
from ...tokenizer import MelodyTokenizer
from ...training import run_folder
from ...training.arguments import training_arguments
from ...training.callbacks import OverlapCallback
from ...training.fine_tuning import StartingModel
from ...training.fitting import CannotStartError, fit
from ...training.lora import ADAPTER
from ...training.process import process_restored
from ...training.recipe import FOLDING, SELECTING, SOURCE_OPTIONS, Recipe
from ...training.results import CorpusFacts, RunResults
from ...training.setting_up import set_up
from ..publish import Destination, PushOnSaveCallback, push_run
from .cross_validation import chooses_share, fit_folds, is_cross_validated, keep_best_share, pooled, stop_evaluating
from .scoring import ScoredRun, Trial, first_bars, score


def train(
    corpus: Any,
    out: str | os.PathLike[str],
    recipe: Recipe | None = None,
    resume: bool = False,
    callbacks: Sequence[TrainerCallback] = (),
    report: bool = True,
) -> dict[str, Any]:
    """Train, sample and score, and return what is saved as `results.json` (nothing, in all but the main process).

    Args:
        corpus: whatever `load_corpus` takes, or what it returns.
        out: a new folder for the run.
        recipe: by default `Recipe.preset()`, which fine-tunes `base`, or when resuming the run's own.
        resume: go on from the last whole checkpoint in `out`, if there is one.
        report: whether to write the samples, `report.html` and the model card.
    """
    results = train_run(corpus, Path(out), recipe, resume, callbacks, report)
    return dict(json.loads(to_json(results.to_dict()))) if results else {}


def train_run(
    corpus: Any,
    out: Path,
    recipe: Recipe | None,
    resume: bool,
    callbacks: Sequence[TrainerCallback] = (),
    report: bool = True,
) -> RunResults | None:
    """`train`, with a typed result."""
    if recipe is None:
        recipe = Recipe.load(out / run_folder.RECIPE) if resume and run_folder.has_started(out) else Recipe.preset()
    if not isinstance(recipe, Recipe):
        raise UserError(f"give a Recipe, such as Recipe.preset('li'), not a {type(recipe).__name__}")
    with process_restored():
        arguments = training_arguments(recipe, out)
        with _claimed(out, resume, arguments):
            recipe = recipe.from_base()  # only now is it known whether `out` has made a folder called base
            destination = Destination.of(recipe, out) if arguments.should_save else None
            if destination:
                callbacks = [*callbacks, PushOnSaveCallback(destination.created())]
            results = _run(corpus, out, recipe, arguments, callbacks, report)
            if destination:
                push_run(out, destination)
    return results if arguments.should_save else None


def train_demo(recipe: Recipe) -> tuple[Path, RunResults | None]:
    """Train on the built-in corpus in runs/demo, going on if it was interrupted.

    A demo that is finished, is running or has other settings is passed over for runs/demo-2, and so on.
    """
    out, number = Path("runs", "demo"), 1
    while True:
        if is_unused(out) or run_folder.is_unfinished(out):
            with suppress(FolderInUseError, ResumeError):
                return out, train_run(folk_folder(), out, recipe.from_nothing(), resume=True)
        number += 1
        out = out.with_name(f"demo-{number}")


def load_for(corpus: Any, recipe: Recipe) -> Any:
    is_read = isinstance(corpus, DatasetDict) and is_corpus(corpus)
    names = (*SELECTING, *FOLDING) if is_read else (*SELECTING, *FOLDING, *SOURCE_OPTIONS)
    return load_corpus(corpus, streaming=recipe.streaming, **{name: getattr(recipe, name) for name in names})


@contextmanager
def _claimed(out: Path, resume: bool, arguments: TrainingArguments) -> Iterator[None]:
    """The main process claims the folder for all."""
    claiming = claim(out, run_folder.is_run) if resume else claim(out, advice="choose another name, or add --resume")
    with claiming if arguments.should_save else nullcontext():
        arguments.distributed_state.wait_for_everyone()
        yield


def _run(
    source: Any,
    out: Path,
    recipe: Recipe,
    arguments: TrainingArguments,
    callbacks: Sequence[TrainerCallback],
    report: bool,
) -> RunResults | None:
    resuming = run_folder.has_started(out)
    with arguments.main_process_first():
        corpus = load_for(source, recipe)
        check_splits(corpus)
        facts = run_folder.describe_corpus(corpus)
    if resuming:
        run_folder.check_same_run(out, recipe, facts, arguments.world_size)
        if finished := run_folder.read_results(out):
            load_torch_model(out, "cpu")  # its scores stand only if it still opens
            return finished

    set_seed(arguments.seed)
    start = StartingModel.of(recipe) if recipe.is_fine_tuning else None
    from_base = bool(start and start.comes_from_base)
    if by_folds := from_base and is_cross_validated(source, corpus, recipe):
        corpus = DatasetDict(train=pooled(corpus))
        facts |= {"melodies": corpus.num_rows}
        stop_evaluating(arguments)
    melodies = first_melodies(corpus["train"], MAX_NGRAM_NOTES)
    validation = melodies if by_folds else first_melodies(corpus["validation"])
    model, tokenizer, windows, counts = set_up(corpus, melodies, validation, recipe, arguments, start)
    untrained = copy.deepcopy(model) if from_base else model
    if recipe.log_oa:
        reference = [first_bars(melody, recipe.bars) for melody in validation]
        sampling: dict[str, Any] = recipe.sampling | {"prompt_bars": None}
        callbacks = [OverlapCallback(reference, recipe.samples, **sampling), *callbacks]

    arguments.distributed_state.wait_for_everyone()  # every process has seen whether the run is new
    if arguments.should_save and not resuming:
        run_folder.start(out, recipe, facts, arguments.seed, arguments.world_size)
    try:
        fitted = fit(model, tokenizer, windows, recipe, arguments, callbacks)
    except CannotStartError:
        if not resuming:
            run_folder.forget(out)  # the folder is left free for the next try
        raise
    if by_folds:
        trials = fit_folds(untrained, tokenizer, corpus["train"], windows["train"], recipe, arguments)
    else:
        held_out = validation if recipe.score_on == "validation" else first_melodies(corpus["test"])
        trials = [Trial(fitted.model, corpus["train"], validation, held_out)]
    if not arguments.should_save:
        return None

    if from_base and chooses_share(recipe):
        fitted = keep_best_share(fitted, untrained, tokenizer, trials)
    save_checkpoint(fitted.model, tokenizer, out)
    save_graph(fitted.model, out)
    if start and start.learnt:
        start.learnt.join(Fingerprints.of(melodies)).save(out)
    facts |= counts
    training = melodies if recipe.streaming else corpus["train"]
    scored = score(fitted, tokenizer, trials, training, CorpusFacts(**facts), recipe, start, arguments.seed)
    if report:
        _write_report(out, scored, fitted.model, tokenizer, recipe)
    write_whole(out / run_folder.RESULTS, to_json(scored.results.to_dict()))
    return scored.results


def _write_report(
    out: Path, scored: ScoredRun, model: PreTrainedModel, tokenizer: MelodyTokenizer, recipe: Recipe
) -> None:
    results, samples, reference = scored
    _write_new(out / "samples", partial(write_numbered, samples))
    _write_new(out / "report.html", partial(write_run_page, results, model, tokenizer, samples, reference))
    _write_new(out / PLOT, partial(write_card_plot, results))
    _write_new(out / "README.md", partial(write_model_card, results, recipe))
    if recipe.lora:
        _write_new(out / ADAPTER / "README.md", partial(write_adapter_card, results, recipe))


def _write_new(path: Path, write: Callable[[Path], None]) -> None:
    """What is already there is the user's, or was written whole before the run was interrupted."""
    if os.path.lexists(path):
        warnings.warn(f"{path} was already there, and is kept as it is", stacklevel=1)
        return
    with drafting(path) as draft:
        write(draft)
