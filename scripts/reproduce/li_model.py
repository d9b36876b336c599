"""Li, Li and Fazekas (2023) with their own 4M model and settings, on as many tunes as they trained on."""

import shutil
from argparse import Namespace
from pathlib import Path
from typing import Any

from scipy.stats import spearmanr

import hf_symbolic as hs
from hf_symbolic.report import plots
from hf_symbolic.report.tables.grid import COLUMNS, Record, score_table
from hf_symbolic.report.tables.table import Table
from hf_symbolic.training import run_folder
from hf_symbolic.training.checkpoints import checkpoint_at, own_checkpoints
from hf_symbolic.training.results import RunResults
from hf_symbolic.workflows.experiments import Cell, run_cells
from scripts.reproduce.runner import main, save, show

TRAINING_TUNES, HELD_OUT_TUNES = 3861, 429
FREEZING_EPOCH = 4
EPOCHS = {"small": 8, "full": 15}
TRACED = ("eval_loss", "sld", "pitch_entropy_oa", "pitch_class_entropy_oa")


def corpus_of(source: str) -> Any:
    corpus = hs.load_corpus(source, meter="4/4")
    for name, split in corpus.items():
        size = min(TRAINING_TUNES if name == "train" else HELD_OUT_TUNES, len(split))
        corpus[name] = split.shuffle(seed=0, keep_in_memory=True).take(size)
    return corpus


def cells(size: str) -> list[Cell]:
    """Every checkpoint is kept, so that the frozen run can branch from one."""
    training = {"num_train_epochs": EPOCHS[size], "save_total_limit": 0, "disable_tqdm": True, "seed": 0}
    recipe = hs.Recipe.preset("li").updated(log_oa=True, auto_bf16=True, training=training)
    runs = ("class-octave", None), ("number", None), ("class-octave", FREEZING_EPOCH)
    return [Cell({"pitch": pitch, "freeze": at}, recipe.updated(pitch=pitch, freeze=at)) for pitch, at in runs]


def branch(trunk: Path, out: Path, recipe: hs.Recipe) -> None:
    """Make a run that has got as far as the trunk had at the freezing epoch, and has another recipe from there."""
    if run_folder.has_started(out):
        return
    for step, state in own_checkpoints(trunk).items():
        if round(state["epoch"]) <= FREEZING_EPOCH:
            shutil.copytree(checkpoint_at(trunk, step), checkpoint_at(out, step), dirs_exist_ok=True)
    shutil.copyfile(trunk / run_folder.RECORD, out / run_folder.RECORD)
    (out / run_folder.RECIPE).write_text(recipe.to_yaml())


def by_epoch(_: Path, results: RunResults) -> Record:
    epochs: dict[int, dict[str, float]] = {}
    for entry in results.history:
        if "train_runtime" not in entry:
            values = {name: entry[name] for name in (*TRACED, "loss", "pitch_frozen") if name in entry}
            epochs.setdefault(round(entry["epoch"]), {}).update(values)
    trace = [{"epoch": epoch} | values for epoch, values in epochs.items()]
    return {"trace": trace, "best_epoch": round(results.kept_step * results.epochs / results.steps)}


def run(arguments: Namespace) -> list[Record]:
    corpus, out = corpus_of(arguments.corpus), arguments.out / "li-model"
    trunk, other, frozen = cells(arguments.size)
    run_cells(corpus, out, [trunk])
    branch(out / trunk.name, out / frozen.name, frozen.recipe)
    return run_cells(corpus, out, [trunk, other, frozen], more=by_epoch)


def show_results(records: list[Record], folder: Path) -> None:
    shown = ("bits_per_note", "two_sample", "pitch_entropy_oa", "pitch_class_entropy_oa")
    show(
        score_table(records, {name: COLUMNS[name] for name in shown} | {"sld": ("SLD", 1), "best_epoch": ("epoch", 0)})
    )
    for record in records:
        trace = [entry for entry in record["trace"] if entry["epoch"]]
        rows = [[entry[name] for name in ("epoch", *TRACED)] for entry in trace]
        title = ", ".join(f"{name} {level}" for name, level in record["factors"].items())
        if not record["factors"]["freeze"]:
            link = spearmanr(*([entry[name] for entry in trace] for name in ("sld", "pitch_class_entropy_oa")))
            title += f"; SLD against class entropy OA: rho {link.statistic:+.2f}, p = {link.pvalue:.2g}"
        show(Table.of(title, ["epoch", *TRACED], rows, sld=".1f"))
    save(plots.training_curves(records[0]["trace"]), folder / "li-model-trace.png")


if __name__ == "__main__":
    main(__doc__, {"li-model": (run, show_results)})
