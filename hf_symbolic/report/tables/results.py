"""The tables of a comparison of melodies, and of a run."""

from collections.abc import Mapping

from ...measures.results import Comparison, Overlap, Spread, TwoSample
from ...training.results import RunResults
from .table import NO_VALUE, Table, interval, number, words


def spread(values: Spread | None) -> str:
    return NO_VALUE if values is None or values.mean is None else f"{values.mean:.2f} ± {values.std:.2f}"


def _tell_tables(test: TwoSample | None) -> list[Table]:
    if not test or not test.tells:
        return []
    rows = [
        [
            tell.description,
            spread(Spread(tell.generated, tell.generated_std)),
            spread(Spread(tell.reference, tell.reference_std)),
        ]
        for tell in test.tells
    ]
    return [Table("What gives the generated melodies away", ["tell", "generated", "real"], rows)]


def measure_tables(comparison: Comparison) -> list[Table]:
    def row(name: str, overlap: Overlap) -> list[str]:
        scores = number(overlap.oa), interval(overlap.interval), number(overlap.ceiling), number(overlap.kld)
        return [words(name), *scores, spread(overlap.generated), spread(overlap.reference)]

    header = ["measure", "OA", "95% interval", "ceiling", "KLD", "generated", "real"]
    by_value = [row(name, overlap) for name, overlap in comparison.by_value.items()]
    by_distance = [
        [*row(name, overlap), spread(overlap.intra), spread(overlap.inter)]
        for name, overlap in (comparison.by_distance | {"mean_oa": comparison.mean_oa}).items()
    ]
    return [
        *_tell_tables(comparison.two_sample),
        Table("Values of each melody", header, by_value),
        Table("Distances between melodies", [*header, "intra-set", "inter-set"], by_distance),
    ]


def systems_table(systems: Mapping[str, Comparison]) -> Table:
    """The headline scores, with a row for each system. A score that no system has is left out."""
    rows = [_headline_scores(comparison) for comparison in systems.values()]
    columns = [column for column in rows[0] if any(row[column] != NO_VALUE for row in rows)]
    cells = [[name, *(row[column] for column in columns)] for name, row in zip(systems, rows, strict=True)]
    return Table("Each system against the reference", ["system", *columns], cells)


def _headline_scores(comparison: Comparison) -> dict[str, str]:
    test, copying, harmony = comparison.two_sample or TwoSample(), comparison.copying, comparison.harmony
    return {
        "melodies": str(comparison.generated.melodies),
        "two-sample accuracy": number(test.accuracy),
        "95% interval": interval(test.interval),
        "floor": number(test.floor),
        "coverage": number(test.coverage),
        "pitch entropy OA": number(comparison.pitch_entropy.oa),
        "class entropy OA": number(comparison.pitch_class_entropy.oa),
        "mean OA": number(comparison.mean_oa.oa),
        "copied notes": number(copying.mean if copying else None, 1),
        "chord tones": number(harmony.chord_tone_share if harmony else None),
        "chord variety": number(harmony.variety if harmony else None),
        "chord agreement": number(harmony.agreement if harmony else None),
    }


def run_table(run: RunResults) -> Table:
    corpus = run.corpus
    seconds = f", {run.training_seconds:.0f} s" if run.training_seconds else ""
    rows = {
        "tokenizer": ", ".join(f"{name} {value}" for name, value in run.tokenizer.items() if value is not None),
        "parameters": f"{run.parameters:,}",
        "melodies": ", ".join(f"{size:,} {name}" for name, size in corpus.melodies.items() if size) or "streamed",
        "notes moved and dropped by the grid": f"{corpus.moved:,} and {corpus.dropped:,} of {corpus.notes:,}",
        "melodies that could not be encoded": str(corpus.left_out),
        "tokens a bar": number(run.tokens_per_bar, 1),
        "training": f"{run.epochs:.3g} epochs, {run.steps:,} steps{seconds}",
        "weights kept from step": f"{run.kept_step:,}",
        "pitch frozen at step": "never" if run.frozen_step is None else f"{run.frozen_step:,}",
        "SLD": number(run.sld, 1),
        "probability given to invalid tokens": f"{run.invalid_share:.2%}",
        "samples cut off unfinished": str(run.unfinished_samples),
    }
    return Table("The run", ["item", "value"], [list(row) for row in rows.items()])
