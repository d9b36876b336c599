"""Three seeds of the default recipe, beside the recipe of Li et al. in about the same time."""

from argparse import Namespace
from pathlib import Path

from reproduction import main, show

import hf_symbolic as hs
from hf_symbolic.report.grid_tables import COLUMNS, Record, score_table
from hf_symbolic.workflows.experiments import Cell, run_cells

# What the 4M-parameter model gets through in the default recipe's time, on two cores.
PAPER_STEPS = 90


def run(arguments: Namespace) -> list[Record]:
    paper = hs.Recipe.preset("li").updated(meter_tokens=True, meter=None, resolution=24, auto_bf16=True)
    if arguments.size == "small":
        paper = paper.updated(freeze=0.2, training={"max_steps": PAPER_STEPS})
    cells = [
        Cell({"recipe": name, "seed": seed}, recipe.updated(training={"seed": seed, "disable_tqdm": True}))
        for name, recipe, seeds in (("default", hs.Recipe.preset(), 3), ("li", paper, 1))
        for seed in range(seeds)
    ]
    return run_cells(arguments.corpus, arguments.out / "default", cells)


def show_results(records: list[Record], _: Path) -> None:
    more = {"ngram_bits_per_note": ("n-gram", 3), "pitch_class_entropy_ceiling": ("ceiling", 3)}
    show(
        score_table(records, COLUMNS | more | {"copied_notes": ("copied", 1), "real_copied_notes": ("real copied", 1)})
    )


if __name__ == "__main__":
    main(__doc__, {"default": (run, show_results)})
