"""The pages of generated melodies against real ones: of one set, or of several systems."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...measures.results import Comparison
from ...training.results import RunResults
from ..plots import distance_panels, value_panels
from ..tables.results import measure_tables, systems_table
from ..tables.table import Table
from ..text.findings import verdict_of
from ..text.glossary import explained
from ..text.ranking import systems_verdict
from .listening import MAX_REAL_TUNES, MAX_SAMPLES, MAX_TUNES, Tunes, tunes_section
from .page import EVALUATION, PageSection, Plots, page_table, write_page


def write_evaluation_page(
    file: Path,
    title: str,
    comparison: Comparison,
    generated: Tunes,
    reference: Tunes,
    run: RunResults | None = None,
    more: Sequence[PageSection] = (),
) -> None:
    sections = [
        tunes_section("Generated tunes", generated, MAX_SAMPLES if run else MAX_TUNES, is_folded=False),
        tunes_section("Real tunes", reference, MAX_REAL_TUNES),
        _scores_section("Every score", comparison),
        PageSection("Plots against real tunes", plots=_density_plots(comparison, generated, reference)),
        *more,
    ]
    verdict = verdict_of(comparison, generated.names, run)
    write_page(file, title, verdict, sections, "hf_symbolic train" if run else EVALUATION)


def write_systems_page(
    file: Path,
    title: str,
    alone: Mapping[str, Comparison],
    ranked: Mapping[str, Comparison],
    generated: Mapping[str, Tunes],
    reference: Tunes,
) -> None:
    """`alone` has every system at its full size, and `ranked` those that are ranked, at one size."""
    sections = [PageSection("Scores", is_folded=False, tables=[page_table(systems_table(ranked), is_ranked=True)])]
    for name, comparison in alone.items():
        most = max(MAX_TUNES // len(alone), 1)
        heard = tunes_section(f"{name}: verdict and tunes", generated[name], most, prefix=f"{name}-")
        points = verdict_of(comparison, generated[name].names).points
        sections += [replace(heard, points=points), _scores_section(f"{name}: every score", comparison)]
    sections.append(tunes_section("Real tunes", reference, MAX_REAL_TUNES))
    write_page(file, title, systems_verdict(alone, ranked), sections, EVALUATION)


def _scores_section(title: str, comparison: Comparison) -> PageSection:
    tables = measure_tables(comparison)
    if unreadable := comparison.generated.unreadable + comparison.reference.unreadable:
        tables.append(Table.of("Unreadable", ["file and reason"], [[reason] for reason in unreadable]))
    return PageSection(title, tables=[page_table(table, _deviation_over(table)) for table in tables])


def _deviation_over(table: Table) -> str:
    return "melodies, or for a distance over pairs of them" if "intra-set" in table.data else "melodies"


def _density_plots(comparison: Comparison, generated: Tunes, reference: Tunes) -> list[Plots]:
    if not comparison.has_enough:
        return []
    curves = "A curve is high where its value is common, and the shaded area under both is the OA."
    values = value_panels(generated.melodies, reference.melodies)
    distances = distance_panels(generated.melodies, reference.melodies, comparison.bars)
    apart = "How far generated melodies are from each other, and from real ones. Ideally the two are alike."
    return [
        Plots("Values of each melody", f"One number for each melody. {curves}", values, explained("OA")),
        Plots("Distances between melodies", f"{apart} {curves}", distances, explained("OA")),
    ]
