"""`train`: the one routine behind the command line, `accelerate launch` and comparisons."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import (
    EarlyStoppingCallback,
    GenerationConfig,
    PreTrainedModel,
    Trainer,
    TrainerCallback,
    TrainerState,
    set_seed,
)

from ..callbacks import (
    FreezePitchCallback,
    OverlapCallback,
    SLDCallback,
    StopOnNaNCallback,
    frozen_step,
    pitch_embeddings,
    pitch_token_ids,
)
from ..cards import write_model_card
from ..checkpoint import identity, load_checkpoint
from ..data.corpus import Source, load_corpus
from ..data.prepared import SPLITS
from ..data.rows import fingerprint
from ..data.windows import tokenize_with_counts
from ..errors import UserError
from ..formats import write_numbered
from ..hub import create_repository, push_run
from ..measures.sld import sld
from ..output import to_json, write_whole
from ..recipe import Recipe
from ..report.run_page import write_run_page
from ..tokenizer import MelodyTokenizer
from . import run_folder
from .architectures import build, is_architecture
from .arguments import apply_token_budget, training_arguments
from .collator import MelodyCollator
from .memory import keep_freed_memory
from .optimizer import MuonWithAdamW
from .scoring import first_melodies, score
from .shuffling import SeedLengthGroupsCallback

_STREAM_ROWS_HASHED = 1000
_SHUFFLE_BUFFER = 10_000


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
    out = Path(out)
    resuming = resume and run_folder.has_started(out)
    recipe = recipe or (Recipe.load(out / run_folder.RECIPE) if resuming else Recipe.preset())
    if not resuming:
        run_folder.check_free(out, resume)
    arguments = training_arguments(recipe, out)
    set_seed(arguments.seed)
    model, tokenizer = build(recipe)
    if recipe.freeze is not None:
        pitch_token_ids(tokenizer)

    with arguments.main_process_first():
        corpus = load_for(corpus, recipe)
        facts = _describe(corpus)
        if resuming:
            run_folder.check_same_run(out, recipe, facts, arguments.world_size)
            if finished := run_folder.read_results(out):
                return finished if arguments.should_save else {}
        windows, counts = tokenize_with_counts(corpus, tokenizer, recipe.max_length, recipe.stride, recipe.transpose)
    for name in SPLITS:
        if next(iter(windows[name]), None) is None:
            raise UserError(f"the {name} split is empty: training needs at least three different, usable melodies")
    if recipe.streaming:
        windows["train"] = windows["train"].shuffle(seed=arguments.seed, buffer_size=_SHUFFLE_BUFFER)
    else:
        apply_token_budget(arguments, recipe, sum(windows["train"]["length"][:]))
    model.generation_config = _generation_config(recipe, tokenizer, corpus)
    callbacks = [*_callbacks(recipe, tokenizer, corpus, arguments.metric_for_best_model), *callbacks]

    uses_muon = recipe.muon and "optim" not in recipe.training
    model.to(arguments.device)

    if arguments.push_to_hub and arguments.should_save:
        create_repository(
            arguments.hub_model_id or out.resolve().name, "model", not arguments.hub_private_repo, arguments.hub_token
        )

    # Every process has seen that the folder is free before the Trainer makes it.
    arguments.distributed_state.wait_for_everyone()
    trainer = Trainer(
        model,
        arguments,
        data_collator=MelodyCollator(tokenizer.grammar.pad),
        train_dataset=windows["train"],
        eval_dataset=windows["validation"],
        processing_class=tokenizer,
        callbacks=callbacks,
        optimizers=(MuonWithAdamW(model, arguments) if uses_muon else None, None),
    )
    if arguments.should_save and not resuming:
        run_folder.start(out, recipe, facts, arguments.seed, arguments.world_size)
    seconds = _fit(trainer, model, out, resuming)
    if not arguments.should_save:
        return {}

    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False, keep_torch_compile=False)
    model.config.use_cache = True  # the Trainer turns it off
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)
    scored = score(model, tokenizer, corpus, recipe, arguments.seed, facts["fingerprint"])
    state = trainer.state
    results = scored.results | {
        "model": recipe.model if is_architecture(recipe.model) else f"fine-tuned {Path(recipe.model).resolve().name}",
        "corpus": facts | counts,
        "tokenizer": identity(tokenizer),
        "parameters": model.num_parameters(),
        "sld": sld(pitch_embeddings(model, tokenizer)) if tokenizer.pitch_token_ids else None,
        "training_seconds": seconds,
        "epochs": state.epoch,
        "steps": state.global_step,
        "kept_step": (arguments.load_best_model_at_end and state.best_global_step) or state.global_step,
        "frozen_step": frozen_step(state.log_history),
        "history": state.log_history,
    }
    if report:
        write_numbered(scored.samples, out / "samples")
        write_run_page(out, results, model, tokenizer, scored.samples, scored.reference)
        write_model_card(out, results, recipe)
    write_whole(out / run_folder.RESULTS, to_json(results))
    if arguments.push_to_hub:
        push_run(out, str(trainer.hub_model_id), token=arguments.hub_token, revision=arguments.hub_revision)
    return dict(json.loads(to_json(results)))


def load_for(corpus: Any, recipe: Recipe) -> Any:
    names = "meter", "min_bars", "max_bars", "white_keys", "track", "column", "streaming"
    return load_corpus(corpus, **{name: getattr(recipe, name) for name in names})


def _describe(corpus: Any) -> dict[str, Any]:
    sizes = {name: getattr(corpus[name], "num_rows", None) for name in SPLITS}
    hashed = [corpus[name] if sizes[name] is not None else corpus[name].take(_STREAM_ROWS_HASHED) for name in SPLITS]
    info = corpus["train"].info
    digest = hashlib.sha256("".join(map(fingerprint, hashed)).encode()).hexdigest()[:16]
    return {"name": info.dataset_name or "a corpus", "terms": info.license, "melodies": sizes, "fingerprint": digest}


def _generation_config(recipe: Recipe, tokenizer: MelodyTokenizer, corpus: Any) -> GenerationConfig:
    """Every choice is spelt out, because the library's default of top-k 50 truncates."""
    validation = tokenizer.grammar.encoding.encode_all(first_melodies(corpus["validation"]), [])
    return GenerationConfig(
        do_sample=True,
        temperature=float(recipe.temperature),
        top_k=recipe.top_k,
        top_p=float(recipe.top_p),
        max_new_tokens=recipe.max_tokens or 2 * max(map(len, validation.sequences)),
        use_cache=True,
        **{f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")},
    )


def _callbacks(recipe: Recipe, tokenizer: MelodyTokenizer, corpus: Any, metric: str | None) -> list[TrainerCallback]:
    callbacks: list[TrainerCallback] = [StopOnNaNCallback(), SeedLengthGroupsCallback()]
    if tokenizer.pitch_token_ids:
        callbacks.append(SLDCallback())
    if recipe.freeze is not None:
        callbacks.append(FreezePitchCallback(recipe.freeze))
    if recipe.log_oa:
        reference = [melody.trim().cut(0, recipe.bars) for melody in first_melodies(corpus["validation"])]
        sampling: dict[str, Any] = recipe.sampling | {"prompt_bars": None}
        callbacks.append(OverlapCallback(reference, recipe.samples, **sampling))
    if recipe.patience and metric:
        callbacks.append(EarlyStoppingCallback(recipe.patience))
    return callbacks


def _fit(trainer: Trainer, model: PreTrainedModel, out: Path, resuming: bool) -> float | None:
    """Leave the Trainer with the model to keep. Returns the seconds taken, unless an earlier attempt did part."""
    last = run_folder.last_whole_checkpoint(out) if resuming else None
    trainer.accelerator.wait_for_everyone()
    if resuming and trainer.args.should_save:
        run_folder.remove_checkpoints_after(out, last)
    state = TrainerState.load_from_json(str(last / "trainer_state.json")) if last else None
    # Trainer would resume past an early stop.
    if state and state.stateful_callbacks["TrainerControl"]["args"]["should_training_stop"]:
        kept = (trainer.args.load_best_model_at_end and state.best_global_step) or state.global_step
        model.load_state_dict(load_checkpoint(out / f"checkpoint-{kept}", "cpu")[0].state_dict())
        trainer.state = state
        return None
    keep_freed_memory()
    started = time.perf_counter()
    try:
        trainer.train(resume_from_checkpoint=str(last) if last else None)
    except (ValueError, ImportError) as error:
        if resuming or trainer.state.global_step:
            raise
        # Some arguments are checked only as training starts. The folder is left free for the next try.
        run_folder.forget(out)
        raise UserError(f"training cannot start: {error}") from error
    return None if last else time.perf_counter() - started
