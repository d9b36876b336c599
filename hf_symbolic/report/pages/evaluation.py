"""The page of one set of generated melodies against real ones."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...measures.results import Comparison
from ...training.results import RunResults
from ..plots import distance_panels, value_panels
from ..tables.results import measure_tables
from ..tables.table import Table
from ..text.findings import findings
from ..text.glossary import TERMS, explained
from ..text.verdict import verdict_of
from .listening import MAX_REAL_TUNES, MAX_SAMPLES, MAX_TUNES, Tunes, tunes_section
from .page import EVALUATION, Plots, Section, page_table, write_page

_INTERVAL = re.compile(r"\([\d.]+ to [\d.]+\)")


def write_evaluation_page(
    file: Path,
    title: str,
    comparison: Comparison,
    generated: Tunes,
    reference: Tunes,
    run: RunResults | None = None,
    more: Sequence[Section] = (),
) -> None:
    sections = [
        tunes_section("Generated tunes", generated, MAX_SAMPLES if run else MAX_TUNES, is_folded=False),
        tunes_section("Real tunes", reference, MAX_REAL_TUNES),
        scores_section("Every score", comparison, run),
        Section("Plots against real tunes", plots=_density_plots(comparison, generated, reference)),
        *more,
    ]
    verdict = verdict_of(comparison, generated.names, run)
    write_page(file, title, verdict, sections, "hf_symbolic train" if run else EVALUATION)


def scores_section(title: str, comparison: Comparison, run: RunResults | None = None) -> Section:
    tables = measure_tables(comparison)
    if unreadable := comparison.generated.unreadable + comparison.reference.unreadable:
        tables.append(Table("Unreadable", ["file and reason"], [[reason] for reason in unreadable]))
    shown = [page_table(table, _deviation_over(table)) for table in tables]
    sentences = findings(comparison, run)
    terms = explained("OA") if comparison.has_enough else {}
    if any(_INTERVAL.search(sentence) for sentence in sentences):
        terms["(… to …)"] = f"A 95% interval. {TERMS['95% interval']}"
    return Section(title, sentences=sentences, terms=terms, tables=shown)


def _deviation_over(table: Table) -> str:
    return "melodies, or for a distance over pairs of them" if "intra-set" in table.header else "melodies"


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
