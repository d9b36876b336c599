"""`train`: the one routine behind the command line, `accelerate launch` and comparisons."""

import json
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from datasets import DatasetDict
from transformers import GenerationConfig, PreTrainedModel, TrainerCallback, TrainingArguments, set_seed

from ..data.corpus import Source, check_splits, folk_folder, load_corpus
from ..data.prepared import SPLITS
from ..data.reading import is_corpus
from ..data.windows import tokenize_with_counts
from ..errors import ResumeError, UserError
from ..files import FolderInUseError, claim, drafting, is_unused, to_json, write_whole
from ..formats import write_numbered
from ..generation.request.repertoire import Repertoire
from ..melody import Melody
from ..models.loading import load_checkpoint, save_checkpoint
from ..report.pages.run import write_run_page
from ..report.text.cards import PLOT, write_card_plot, write_model_card
from ..tokenizer import MelodyTokenizer
from ..training import run_folder
from ..training.architectures import build
from ..training.arguments import apply_token_budget, training_arguments
from ..training.callbacks import OverlapCallback, pitch_token_ids
from ..training.chord_loss import weighing_chords
from ..training.fitting import CannotStartError, fit, standard_callbacks
from ..training.process import process_restored
from ..training.recipe import FOLDING, INTAKE, SELECTING, Recipe
from ..training.results import CorpusFacts, RunResults
from .baseline import MAX_NGRAM_NOTES, first_melodies
from .publish import Destination, PushOnSaveCallback, push_run
from .scoring import Scored, score

_SHUFFLE_BUFFER = 10_000
_LEAST_SHARE_WITH_CHORDS = 0.2


def train(
    corpus: Source | Any,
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
        recipe: by default `Recipe.preset()`, or when resuming the run's own.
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
                return out, train_run(folk_folder(), out, recipe, resume=True)
        number += 1
        out = out.with_name(f"demo-{number}")


def load_for(corpus: Any, recipe: Recipe) -> Any:
    is_read = isinstance(corpus, DatasetDict) and is_corpus(corpus)
    names = (*SELECTING, *FOLDING) if is_read else (*SELECTING, *FOLDING, *INTAKE)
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
            load_checkpoint(out, "cpu")  # its scores stand only if it still opens
            return finished

    set_seed(arguments.seed)
    melodies = first_melodies(corpus["train"], MAX_NGRAM_NOTES)
    model, tokenizer = build(recipe, chords=recipe.chord_tokens and _are_lead_sheets(melodies))
    if recipe.freeze is not None:
        pitch_token_ids(tokenizer)
    windows, counts = _windows(corpus, tokenizer, recipe, arguments)
    Repertoire.record(model, melodies)
    del melodies
    model.generation_config = _generation_config(recipe, tokenizer, corpus)
    callbacks = [*standard_callbacks(recipe, tokenizer, arguments), *_overlap_logging(recipe, corpus), *callbacks]

    arguments.distributed_state.wait_for_everyone()  # every process has seen whether the run is new
    if arguments.should_save and not resuming:
        run_folder.start(out, recipe, facts, arguments.seed, arguments.world_size)
    try:
        with weighing_chords(model, tokenizer):
            fitted = fit(model, tokenizer, windows, recipe, arguments, callbacks)
    except CannotStartError:
        if not resuming:
            run_folder.forget(out)  # the folder is left free for the next try
        raise
    if not arguments.should_save:
        return None

    save_checkpoint(fitted.model, tokenizer, out)
    facts |= counts
    scored = score(fitted, tokenizer, corpus, CorpusFacts(**facts), recipe, arguments.seed)
    if report:
        _write_report(out, scored, fitted.model, tokenizer, recipe)
    write_whole(out / run_folder.RESULTS, to_json(scored.results.to_dict()))
    return scored.results


def _are_lead_sheets(melodies: list[Melody]) -> bool:
    return sum(bool(melody.chords) for melody in melodies) >= _LEAST_SHARE_WITH_CHORDS * len(melodies) > 0


def _windows(
    corpus: Any, tokenizer: MelodyTokenizer, recipe: Recipe, arguments: TrainingArguments
) -> tuple[Any, dict[str, int]]:
    with arguments.main_process_first():
        windows, counts = tokenize_with_counts(corpus, tokenizer, recipe.max_length, recipe.stride, recipe.transpose)
    for name in SPLITS:
        if next(iter(windows[name]), None) is None:
            raise UserError(f"the {name} split has no melody that can be encoded with these settings")
    if recipe.streaming:
        windows["train"] = windows["train"].shuffle(seed=arguments.seed, buffer_size=_SHUFFLE_BUFFER)
    else:
        apply_token_budget(arguments, recipe, sum(windows["train"]["length"][:]), tokenizer.settings.chords)
    return windows, counts


def _generation_config(recipe: Recipe, tokenizer: MelodyTokenizer, corpus: Any) -> GenerationConfig:
    """Every choice is spelt out, because the library's default of top-k 50 truncates."""
    validation = tokenizer.encode_melodies(first_melodies(corpus["validation"]), chords=True)
    return GenerationConfig(
        do_sample=True,
        temperature=float(recipe.temperature),
        top_k=recipe.top_k,
        top_p=float(recipe.top_p),
        min_p=float(recipe.min_p) or None,
        max_new_tokens=recipe.max_tokens or 2 * max(map(len, validation.sequences)),
        use_cache=True,
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )


def _overlap_logging(recipe: Recipe, corpus: Any) -> list[TrainerCallback]:
    if not recipe.log_oa:
        return []
    reference = [melody.trim().cut(0, recipe.bars) for melody in first_melodies(corpus["validation"])]
    sampling: dict[str, Any] = recipe.sampling | {"prompt_bars": None}
    return [OverlapCallback(reference, recipe.samples, **sampling)]


def _write_report(
    out: Path, scored: Scored, model: PreTrainedModel, tokenizer: MelodyTokenizer, recipe: Recipe
) -> None:
    results, samples, reference = scored
    _write_new(out / "samples", partial(write_numbered, samples))
    _write_new(out / "report.html", partial(write_run_page, results, model, tokenizer, samples, reference))
    _write_new(out / PLOT, partial(write_card_plot, results))
    _write_new(out / "README.md", partial(write_model_card, results, recipe))


def _write_new(path: Path, write: Callable[[Path], None]) -> None:
    """What is already there is the user's, or was written whole before the run was interrupted."""
    if os.path.lexists(path):
        warnings.warn(f"{path} was already there, and is kept as it is", stacklevel=1)
        return
    with drafting(path) as draft:
        write(draft)
