"""Three seeds of the demo's recipe."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

import hf_symbolic as hs
from hf_symbolic.analysis.bars import Bars
from hf_symbolic.analysis.keys import find_key
from hf_symbolic.key import OCTAVE
from hf_symbolic.measures.two_sample import two_sample
from hf_symbolic.report.tables.grid import COLUMNS, Record, score_table
from hf_symbolic.training.results import RunResults
from hf_symbolic.workflows.experiments import Cell, grid, run_cells
from scripts.reproduce.runner import main, show

# The two-sample test grows stronger with more samples, so it is run again with about as many as there are test tunes.
SAMPLES = 400
PART_BARS = 8


def cells() -> list[Cell]:
    return grid(hs.Recipe.preset().from_nothing().updated(training={"disable_tqdm": True}), seeds=3)


def shape(melodies: list[hs.Melody], prefix: str = "") -> Record:
    """Keys are found from the notes alone, for real and generated tunes alike."""
    tonics = [find_key(replace(melody, key=None)).tonic_class for melody in melodies]
    return {
        f"{prefix}whole_parts": np.mean([Bars(m).count % PART_BARS == 0 for m in melodies]),
        f"{prefix}tonic_endings": np.mean([m.pitches[-1] % OCTAVE == t for m, t in zip(melodies, tonics, strict=True)]),
    }


def run(arguments: Namespace) -> list[Record]:
    test = hs.to_melodies(hs.load_corpus(arguments.corpus)["test"])

    def with_more_samples(folder: Path, _: RunResults) -> Record:
        samples = hs.sample(*hs.load_checkpoint(folder, "cpu"), SAMPLES, seed=1)
        found = two_sample(samples, test)
        tells = [f"{tell.description}: {tell.generated:.3g} against {tell.reference:.3g}" for tell in found.tells]
        record = {"two_sample_400": found.accuracy, "coverage_400": found.coverage, "tells": tells}
        return record | shape(samples) | shape(test, "real_")

    return run_cells(arguments.corpus, arguments.out / "default", cells(), more=with_more_samples)


def show_results(records: list[Record], _: Path) -> None:
    more = ["ngram_bits_per_note", "two_sample_400", "coverage", "real_coverage", "coverage_400"]
    more += ["whole_parts", "real_whole_parts", "tonic_endings", "real_tonic_endings"]
    more += ["pitch_class_entropy_ceiling", "copied_notes", "real_copied_notes"]
    show(score_table(records, COLUMNS | {name: (name.replace("_", " "), 3) for name in more}))


if __name__ == "__main__":
    main(__doc__, {"default": (run, show_results)})
