"""`train`: the one routine behind the command line, `accelerate launch` and comparisons."""

import copy
import heapq
import json
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from datasets import DatasetDict
from transformers import GenerationConfig, PreTrainedModel, TrainerCallback, TrainingArguments, set_seed

from ..data.corpus import UNNAMED, check_splits, folk_folder, load_corpus
from ..data.prepared import SPLITS
from ..data.reading import is_corpus
from ..data.windows import tokenize_with_counts
from ..encodings import DEFAULT_ENCODING, find_encoding
from ..encodings.controls import NO_STYLE
from ..errors import ResumeError, UserError
from ..files import FolderInUseError, claim, drafting, is_unused, to_json, write_whole
from ..formats import write_numbered
from ..generation.request.repertoire import Repertoire
from ..measures.fingerprints import Fingerprints
from ..melody import Melody
from ..models.inference import context_limit
from ..models.loading import load_checkpoint, save_checkpoint
from ..report.pages.run import write_run_page
from ..report.text.cards import PLOT, write_card_plot, write_model_card
from ..tokenizer import MelodyTokenizer
from ..training import run_folder
from ..training.architectures import build, special_ids
from ..training.arguments import training_arguments
from ..training.callbacks import OverlapCallback, pitch_token_ids
from ..training.fine_tuning import StartingModel
from ..training.fitting import CannotStartError, fit
from ..training.process import process_restored
from ..training.recipe import FOLDING, INTAKE, SELECTING, Recipe
from ..training.results import CorpusFacts, RunResults
from ..training.schedule import accumulate_gradients, suit_to_corpus
from .baseline import MAX_NGRAM_NOTES, first_melodies
from .cross_validation import fit_folds, is_cross_validated, pooled, stop_evaluating
from .publish import Destination, PushOnSaveCallback, push_run
from .scoring import ScoredRun, Trial, first_bars, score

_SHUFFLE_BUFFER = 10_000
_LEAST_SHARE_WITH_CHORDS = 0.2
_LONGEST_MEASURED = 20
_UNNAMED_STYLE = "mine"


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
    start = StartingModel.of(recipe) if recipe.is_fine_tuning else None
    splits = corpus
    if by_folds := is_cross_validated(source, corpus, recipe):
        splits = DatasetDict(train=pooled(corpus))
        stop_evaluating(arguments)
    melodies = first_melodies(splits["train"], MAX_NGRAM_NOTES)
    validation = melodies if by_folds else first_melodies(corpus["validation"])
    model, tokenizer = _model_for(melodies, facts["name"], recipe, start)
    windows, counts = _windows(splits, model, tokenizer, recipe, arguments)
    Repertoire.record(model, [_with_written_style(melody, tokenizer) for melody in melodies])
    model.generation_config = _generation_config(recipe, tokenizer, melodies, validation, start)
    untrained = copy.deepcopy(model) if by_folds else None
    if recipe.log_oa:
        reference = [first_bars(melody, recipe.bars) for melody in validation]
        callbacks = [OverlapCallback(reference, recipe.samples, **recipe.sampling | {"prompt_bars": None}), *callbacks]

    arguments.distributed_state.wait_for_everyone()  # every process has seen whether the run is new
    if arguments.should_save and not resuming:
        run_folder.start(out, recipe, facts, arguments.seed, arguments.world_size)
    try:
        fitted = fit(model, tokenizer, windows, recipe, arguments, callbacks)
    except CannotStartError:
        if not resuming:
            run_folder.forget(out)  # the folder is left free for the next try
        raise
    if untrained:
        trials = fit_folds(untrained, tokenizer, splits["train"], windows["train"], recipe, arguments)
        facts |= {"melodies": splits.num_rows}
    else:
        held_out = validation if recipe.score_on == "validation" else first_melodies(corpus["test"])
        trials = [Trial(fitted.model, corpus["train"], validation, held_out)]
    if not arguments.should_save:
        return None

    save_checkpoint(fitted.model, tokenizer, out)
    if start and start.learnt:
        start.learnt.join(Fingerprints.of(melodies)).save(out)
    training = splits["train"] if hasattr(splits["train"], "__len__") else melodies
    scored = score(fitted, tokenizer, trials, training, CorpusFacts(**facts | counts), recipe, start, arguments.seed)
    if report:
        _write_report(out, scored, fitted.model, tokenizer, recipe)
    write_whole(out / run_folder.RESULTS, to_json(scored.results.to_dict()))
    return scored.results


def _model_for(
    melodies: list[Melody], corpus_name: str, recipe: Recipe, start: StartingModel | None
) -> tuple[PreTrainedModel, MelodyTokenizer]:
    """The model to train, with tokens for the chords and the styles of the training melodies."""
    lead_sheets = sum(bool(melody.chords) for melody in melodies)
    chords = recipe.chord_tokens and lead_sheets >= _LEAST_SHARE_WITH_CHORDS * len(melodies) > 0
    styles = sorted({melody.style for melody in melodies if melody.style})
    encoding = start.tokenizer.encoding if start else recipe.encoding or DEFAULT_ENCODING
    if styles and not recipe.style_by and not find_encoding(encoding).has_styles:
        warnings.warn(f"the melodies' styles are not learnt, since {encoding} has no tokens for them", stacklevel=1)
        styles = []
    if start and start.tokenizer.settings.styles and not styles:
        name = " ".join(Path(corpus_name).stem.split())
        styles = [_UNNAMED_STYLE if name in ("", NO_STYLE, UNNAMED) else name]
    model, tokenizer = start.adapted(chords, styles) if start else build(recipe, chords, styles)

    if lead_sheets and recipe.chord_tokens and not tokenizer.settings.chords:
        share = f"only {lead_sheets:,} of the {len(melodies):,} training melodies have them, and it takes a fifth"
        warnings.warn(f"chords are not learnt: {share}", stacklevel=1)
    if (context_limit(model) or recipe.max_length) < recipe.max_length:
        raise UserError(f"the model takes {context_limit(model)} tokens at most, so max_length must not be more")
    if recipe.freeze is not None:
        pitch_token_ids(tokenizer)  # raises if there are none
    return model, tokenizer


def _with_written_style(melody: Melody, tokenizer: MelodyTokenizer) -> Melody:
    style = melody.style or tokenizer.settings.default_style if tokenizer.settings.styles else None
    return melody if style == melody.style else replace(melody, style=style)


def _windows(
    splits: Any, model: PreTrainedModel, tokenizer: MelodyTokenizer, recipe: Recipe, arguments: TrainingArguments
) -> tuple[Any, dict[str, int]]:
    """The windows and the counts of `tokenize_with_counts`. The arguments are suited to them."""
    with arguments.main_process_first():
        windows, counts = tokenize_with_counts(splits, tokenizer, recipe.max_length, recipe.stride, recipe.transpose)
    for name in SPLITS:
        if name in windows and next(iter(windows[name]), None) is None:
            raise UserError(f"the {name} split has no melody that can be encoded with these settings")
    if recipe.streaming:
        windows["train"] = windows["train"].shuffle(seed=arguments.seed, buffer_size=_SHUFFLE_BUFFER)
    lengths = [] if recipe.streaming else windows["train"]["length"][:]
    suit_to_corpus(arguments, recipe, lengths, tokenizer.settings.chords)
    accumulate_gradients(arguments, recipe, model.config, lengths)
    return windows, counts


def _generation_config(
    recipe: Recipe,
    tokenizer: MelodyTokenizer,
    training: list[Melody],
    validation: list[Melody],
    start: StartingModel | None,
) -> GenerationConfig:
    """Every choice is spelt out, because the library's default of top-k 50 truncates."""

    def most_tokens(melodies: list[Melody]) -> int:
        longest = heapq.nlargest(_LONGEST_MEASURED, melodies, key=len)
        return max(map(len, tokenizer.encode_melodies(longest, chords=True).sequences), default=0)

    # A model that is fine-tuned on short tunes can still write the long ones that it learnt before.
    earlier_limit = start and start.model.generation_config.max_new_tokens
    return GenerationConfig(
        do_sample=True,
        temperature=float(recipe.temperature),
        top_k=recipe.top_k,
        top_p=float(recipe.top_p),
        min_p=float(recipe.min_p) or None,
        max_new_tokens=recipe.max_tokens or max(2 * most_tokens(validation), most_tokens(training), earlier_limit or 0),
        use_cache=True,
        **special_ids(tokenizer),
    )


def _write_report(
    out: Path, scored: ScoredRun, model: PreTrainedModel, tokenizer: MelodyTokenizer, recipe: Recipe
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
