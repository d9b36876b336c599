"""`evaluate`: named sets of melodies against one reference, perhaps with a page and tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.sources import is_plain_path
from ..errors import UserError
from ..formats import Outcome, Reading
from ..formats.inputs import outcomes_in
from ..measures.comparison import comparison_of, gather
from ..measures.resampling import standard_order
from ..measures.results import MIN_MELODIES, MIN_TWO_SAMPLE, Comparison
from ..report.tables.export import check_new_tables, write_table
from ..report.tables.results import systems_table


class Evaluation(NamedTuple):
    """Each system as it scores alone, and those that are ranked, at one size."""

    alone: dict[str, Comparison]
    ranked: dict[str, Comparison]


def name_systems(sets: Sequence[str], names: Sequence[str] | None) -> dict[str, str]:
    """Each system's set under its name, which by default is the set as it was typed."""
    names = names or sets
    if len(names) != len(sets):
        raise UserError(f"give one name for each system: there are {len(sets)} systems and {len(names)} names")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"the system {repeated[0]} is given twice")
    return dict(zip(names, sets, strict=True))


def evaluate(
    systems: dict[str, str],
    reference: str,
    training: str | None,
    *,
    bars: int,
    intervals: bool,
    reading: Reading,
    page: Path | None,
    tables: Sequence[Path],
) -> Evaluation:
    """Each set is a path, or a corpus with a split such as "folk:validation"."""
    check_new_tables(tables)
    if page:
        from ..report.pages.page import check_replaceable

        check_replaceable(page)
    generated = {name: list(outcomes_in(_open(source, "test"), reading)) for name, source in systems.items()}
    real = list(outcomes_in(_open(reference, "test"), reading))
    trained_on = _open(training, "train") if training else None
    alone = {}
    for name, outcomes in generated.items():
        try:
            alone[name] = comparison_of(outcomes, real, bars, trained_on, intervals, seed=0)
        except UserError as error:
            if len(systems) == 1:
                raise
            raise UserError(f"while scoring {name}: {error}") from error
    scores = Evaluation(alone, _at_one_size(alone, generated, real, intervals))
    for file in tables:
        write_table(systems_table(scores.ranked), file)
    if page:
        _write_page(page, Path(reference).resolve().name, scores, generated, real)
    return scores


def _at_one_size(
    alone: dict[str, Comparison], generated: Mapping[str, list[Outcome]], real: list[Outcome], intervals: bool
) -> dict[str, Comparison]:
    """A smaller set is harder to tell from real melodies, so larger ones are sampled down to the smallest.

    A system that is too small for a test is left out, if that lets two others take it.
    """
    sizes = sorted(comparison.generated.melodies for comparison in alone.values())
    fewest = next((fewest for fewest in (MIN_TWO_SAMPLE, MIN_MELODIES) if sum(n >= fewest for n in sizes) > 1), None)
    if fewest is None:
        return alone
    size = next(size for size in sizes if size >= fewest)
    ranked = {name: comparison for name, comparison in alone.items() if comparison.generated.melodies >= size}
    for name, whole in ranked.items():
        if whole.generated.melodies > size:
            melodies, _ = gather(generated[name], keep_failures=True)
            chosen = np.random.default_rng(0).permutation(standard_order(melodies))[:size]
            part = comparison_of([melodies[index] for index in chosen], real, whole.bars, None, intervals, seed=0)
            ranked[name] = replace(part, copying=whole.copying, harmony=whole.harmony)  # means, which size leaves alone
    return ranked


def _write_page(
    page: Path, reference: str, scores: Evaluation, generated: Mapping[str, list[Outcome]], real: list[Outcome]
) -> None:
    from ..report.pages.evaluation import write_evaluation_page, write_systems_page
    from ..report.pages.listening import Tunes

    def tunes(outcomes: list[Outcome], keep_failures: bool) -> Tunes:
        melodies, failures = gather(outcomes, keep_failures)
        return Tunes(melodies, [outcome.source for outcome in outcomes if outcome.melody is not None] + failures)

    heard = {name: tunes(outcomes, True) for name, outcomes in generated.items()}
    if len(heard) == 1:
        (name,) = heard
        title = f"{Path(name).resolve().name if Path(name).exists() else name} against {reference}"
        write_evaluation_page(page, title, scores.alone[name], heard[name], tunes(real, False))
    else:
        write_systems_page(page, f"{len(heard)} systems against {reference}", *scores, heard, tunes(real, False))


def _open(name: str, default_split: str) -> Any:
    if is_plain_path(name):
        return Path(name)
    from ..data.corpus import load_split  # importing `datasets` takes a second

    return load_split(name, default_split)
