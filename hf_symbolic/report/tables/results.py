"""The tables of a comparison of melodies, of several systems, and of a run."""

from collections.abc import Mapping
from typing import Any

from ...measures.results import Comparison, Overlap, TwoSample
from ...training.results import RunResults
from .table import Table, words

_SPREADS = {"generated": "generated", "real": "reference", "intra-set": "intra", "inter-set": "inter"}


def _table(title: str, rows: list[dict[str, Any]], formats: Mapping[str, str]) -> Table:
    return Table.of(title, list(rows[0]), [list(row.values()) for row in rows], **formats).without_empty_columns()


def _interval(bounds: list[float] | None) -> dict[str, float | None]:
    low, high = bounds or (None, None)
    return {"95% interval low": low, "95% interval high": high}


def _overlap_row(name: str, overlap: Overlap) -> dict[str, Any]:
    row = {"measure": words(name), "OA": overlap.oa, **_interval(overlap.interval), "ceiling": overlap.ceiling}
    row |= {"corrected p": overlap.p, "KLD": overlap.kld}
    for heading, field in _SPREADS.items():
        row[heading], row[f"{heading} deviation"] = getattr(overlap, field) or (None, None)
    return row


def measure_tables(comparison: Comparison) -> list[Table]:
    test = comparison.two_sample or TwoSample()
    tells = [
        {"feature": tell.description, "generated": tell.generated, "generated deviation": tell.generated_std}
        | {"real": tell.reference, "real deviation": tell.reference_std}
        for tell in test.tells
    ]
    groups = {
        "Values of each melody": comparison.by_value,
        "Distances between melodies": comparison.by_distance | {"mean_oa": comparison.mean_oa},
    }
    tables = [_table("What gives the generated melodies away", tells, {})] if tells else []
    return tables + [
        _table(title, [_overlap_row(*item) for item in overlaps.items()], dict.fromkeys(_SPREADS, ".2f"))
        for title, overlaps in groups.items()
    ]


def systems_table(systems: Mapping[str, Comparison]) -> Table:
    """The headline scores, with a row for each system."""
    rows = [{"system": name} | _headline_scores(comparison) for name, comparison in systems.items()]
    return _table("Each system against the reference", rows, {"copied notes": ".1f"})


def _headline_scores(comparison: Comparison) -> dict[str, Any]:
    test, copying, harmony = comparison.two_sample or TwoSample(), comparison.copying, comparison.harmony
    return {
        "melodies": comparison.generated.melodies,
        "two-sample accuracy": test.accuracy,
        **_interval(test.interval),
        "floor": test.floor,
        "coverage": test.coverage,
        "pitch entropy OA": comparison.pitch_entropy.oa,
        "class entropy OA": comparison.pitch_class_entropy.oa,
        "mean OA": comparison.mean_oa.oa,
        "copied notes": copying and copying.mean,
        "chord tones": harmony and harmony.chord_tone_share,
        "chord variety": harmony and harmony.variety,
        "chord agreement": harmony and harmony.agreement,
    }


def run_table(run: RunResults) -> Table:
    corpus = run.corpus
    seconds = f", {run.training_seconds:.0f} s" if run.training_seconds else ""
    rows = {
        "started from": run.started_from,
        "tokenizer": ", ".join(f"{name} {value}" for name, value in run.tokenizer.items() if value is not None),
        "parameters": f"{run.parameters:,}",
        "melodies": ", ".join(f"{size:,} {name}" for name, size in corpus.melodies.items() if size) or "streamed",
        "notes moved and dropped by the grid": f"{corpus.moved:,} and {corpus.dropped:,} of {corpus.notes:,}",
        "melodies that could not be encoded": str(corpus.left_out),
        "tokens a bar": f"{run.tokens_per_bar:.1f}",
        "training": f"{run.epochs:.3g} epochs, {run.steps:,} steps{seconds}",
        "weights kept from step": f"{run.kept_step:,}",
        "share kept of the change to the weights": run.kept_share and f"{run.kept_share:.0%}",
        "pitch frozen at step": "never" if run.frozen_step is None else f"{run.frozen_step:,}",
        "SLD": None if run.sld is None else f"{run.sld:.1f}",
        "probability given to invalid tokens": f"{run.invalid_share:.2%}",
        "samples cut off unfinished": str(run.unfinished_samples),
    }
    return Table.of("The run", ["item", "value"], [row for row in rows.items() if row[1]])
