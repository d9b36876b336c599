"""Li, Li and Fazekas (2023): class-octave against number pitch, and freezing the pitch embeddings."""

from argparse import Namespace
from itertools import product
from pathlib import Path
from typing import Any

from scipy.stats import spearmanr

import hf_symbolic as hs
from hf_symbolic.measures.features import entropies
from hf_symbolic.measures.overlap import overlapping_area
from hf_symbolic.report import plots
from hf_symbolic.report.tables.grid import COLUMNS, Record, by_level, score_table, wilcoxon_table
from hf_symbolic.report.tables.table import Table
from hf_symbolic.training.results import RunResults
from hf_symbolic.workflows.experiments import Cell, grid, run_cells
from scripts.reproduce.runner import main, save, show

PITCHES = ("class-octave", "number")
RESOLUTIONS, POSITIONS = (4, 8, 12, 16), (0, 4, 8, 16, 32, 64)
SMALL_MODEL = {
    "hidden_size": 48,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "segment_length": 64,
    "memory_length": 64,
    "dropout": 0.0,
    "pre_norm": True,
    "initializer_range": 0.12,
}
SMALL_MODEL_TRAINING = {"learning_rate": 6e-3, "per_device_train_batch_size": 8}
OA = "pitch_class_entropy_oa"
SHOWN = {name: COLUMNS[name] for name in ("bits_per_note", "pitch_entropy_oa", OA)} | {"sld": ("SLD", 1)}


def recipe(arguments: Namespace, small_epochs: int) -> hs.Recipe:
    paper = hs.Recipe.preset("li").updated(freeze=None, training={"disable_tqdm": True})
    if arguments.size == "full":
        return paper
    return paper.updated(
        model_config=SMALL_MODEL, auto_bf16=True, training=SMALL_MODEL_TRAINING | {"num_train_epochs": small_epochs}
    )


def run_pitch(arguments: Namespace) -> list[Record]:
    """Experiment 1: 24 pairs."""
    from hf_symbolic.report.model_plots import embedding_map
    from hf_symbolic.training.callbacks import pitch_embeddings

    cells = grid(recipe(arguments, 5), 1, resolution=RESOLUTIONS, positions=POSITIONS, pitch=PITCHES)
    records = run_cells(arguments.corpus, arguments.out / "li-pitch", cells, report=False)
    scored = {cell.name: record[OA] for cell, record in zip(cells, records, strict=True) if OA in record}
    for label, choose in (("best", max), ("worst", min)):
        vectors = pitch_embeddings(
            *hs.load_checkpoint(arguments.out / "li-pitch" / choose(scored, key=scored.__getitem__))
        )
        save(embedding_map(vectors, range(55, 85)), arguments.scores / f"li-{label}-embedding.png")
    return records


def show_pitch(records: list[Record], folder: Path) -> None:
    pooled = [record | {"factors": {"pitch": record["factors"]["pitch"]}} for record in records]
    ranked = sorted(records, key=lambda record: -record[OA])
    show(score_table(pooled, SHOWN), wilcoxon_table(records, ["pitch"]), correlation(records))
    show(score_table([ranked[0], ranked[-1]], SHOWN)._replace(title="Best and worst"))
    boxes = {COLUMNS[name][0]: by_level(records, "pitch", name) for name in ("pitch_entropy_oa", OA, "bits_per_note")}
    save(plots.paired_boxes(boxes), folder / "li-pitch.png")


def run_freezing(arguments: Namespace) -> list[Record]:
    """Experiment 2. Runs share a seed, so they are the same until each one freezes."""
    base = recipe(arguments, 15).updated(training={"seed": 0})
    moments: list[Any] = [*range(1, 16), "auto", None]
    cells = [Cell({"freeze": epoch}, base.updated(freeze=epoch, log_oa=epoch is None)) for epoch in moments]
    test = entropies(hs.to_melodies(hs.load_corpus(arguments.corpus, meter="4/4")["test"]))["pitch_class_entropy"]

    def at_the_last_epoch(run: Path, results: RunResults) -> Record:
        samples = hs.sample(*hs.load_checkpoint(run / f"checkpoint-{results.steps}"), base.samples, seed=0)
        steps_per_epoch = results.steps / results.epochs
        slds = {entry["step"]: entry["sld"] for entry in results.history if "sld" in entry}
        return {
            "last_oa": overlapping_area(entropies(samples)["pitch_class_entropy"], test),
            "last_sld": slds[results.steps],
            "best_epoch": results.kept_step / steps_per_epoch,
            "frozen_epoch": results.frozen_step and results.frozen_step / steps_per_epoch,
            "trace": [entry | {"sld": slds[entry["step"]]} for entry in results.history if OA in entry],
        }

    return run_cells(arguments.corpus, arguments.out / "li-freezing", cells, report=False, more=at_the_last_epoch)


def show_freezing(records: list[Record], folder: Path) -> None:
    columns = {"frozen_epoch": ("frozen at", 0), "best_epoch": ("best epoch", 0), "bits_per_note": ("bits a note", 2)}
    columns |= {"sld": ("SLD, best", 1), OA: ("OA, best", 3), "last_sld": ("SLD, last", 1), "last_oa": ("OA, last", 3)}
    trace = [entry for record in records for entry in record["trace"]]
    show(
        score_table(records, columns), correlation(records), correlation(trace)._replace(title="Along the unfrozen run")
    )
    save(plots.training_curves(trace), folder / "li-trace.png")


def run_folk(arguments: Namespace) -> list[Record]:
    """Both comparisons again, with seeds and a larger test set. Freezing comes 4/15 of the way, as in the paper."""
    base = recipe(arguments, 1).updated(meter_tokens=True, meter=None)
    cells = []
    for seed, pitch, frozen in product(range(3), PITCHES, (True, False)):
        freeze = 4 * base.training["num_train_epochs"] / 15 if frozen else None
        factors = {"pitch": pitch, "rows": "frozen" if frozen else "free", "seed": seed}
        cells.append(Cell(factors, base.updated(pitch=pitch, freeze=freeze, training={"seed": seed})))
    return run_cells("folk", arguments.out / "li-folk", cells, report=False)


def show_folk(records: list[Record], _: Path) -> None:
    show(score_table(records, SHOWN), wilcoxon_table(records), correlation(records))


def correlation(records: list[Record]) -> Table:
    test = spearmanr([record["sld"] for record in records], [record[OA] for record in records])
    row = [str(len(records)), f"{test.statistic:+.2f}", f"{test.pvalue:.2g}"]
    return Table.of("SLD against class entropy OA", ["points", "Spearman's rho", "p"], [row])


if __name__ == "__main__":
    parts = {"li-pitch": (run_pitch, show_pitch), "li-freezing": (run_freezing, show_freezing)}
    main(__doc__, parts | {"li-folk": (run_folk, show_folk)})
