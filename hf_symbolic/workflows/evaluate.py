"""`evaluate`: named sets of melodies against one reference, perhaps with a page and tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..data.sources import is_plain_path
from ..errors import UserError
from ..formats import Reading, scan
from ..formats.sets import Unreadable, gather
from ..measures.comparison import comparison_of
from ..measures.results import Comparison
from ..melody import Melody
from ..report.tables.export import check_new_tables, write_table
from ..report.tables.results import systems_table


class _Set(NamedTuple):
    """A set as it was read: its melodies, what gave none, and where each melody came from."""

    melodies: list[Melody]
    failures: list[str]
    sources: list[str]

    @property
    def items(self) -> list[Melody | Unreadable]:
        return [*self.melodies, *map(Unreadable, self.failures)]

    @property
    def names(self) -> list[str]:
        return [*self.sources, *self.failures]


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
    as_played: bool,
    page: Path | None,
    tables: Sequence[Path],
) -> dict[str, Comparison]:
    """Each set is a path, or a corpus with a split such as "folk:validation". A system scores as it would alone."""
    check_new_tables(tables)
    if page:
        from ..report.pages.page import check_replaceable

        check_replaceable(page)
    generated = {name: _read_once(source, as_played) for name, source in systems.items()}
    real = _read_once(reference, as_played)
    trained_on = _open(training, "train") if training else None
    comparisons = {}
    for name, each in generated.items():
        try:
            comparisons[name] = comparison_of(each.items, real.items, bars, trained_on, intervals, seed=0)
        except UserError as error:
            if len(systems) == 1:
                raise
            raise UserError(f"while scoring {name}: {error}") from error
    for file in tables:
        write_table(systems_table(comparisons), file)
    if page:
        _write_page(page, systems, reference, comparisons, generated, real)
    return comparisons


def _write_page(
    page: Path,
    systems: dict[str, str],
    reference: str,
    comparisons: dict[str, Comparison],
    generated: dict[str, _Set],
    real: _Set,
) -> None:
    from ..report.pages.evaluation import write_evaluation_page
    from ..report.pages.listening import Tunes
    from ..report.pages.systems import write_systems_page

    heard = {name: Tunes(gather(each.items, keep_failures=True)[0], each.names) for name, each in generated.items()}
    real_tunes = Tunes(real.melodies, real.sources)
    if len(systems) == 1:
        (name,) = systems
        title = " against ".join(Path(source).resolve().name for source in (systems[name], reference))
        write_evaluation_page(page, title, comparisons[name], heard[name], real_tunes)
    else:
        title = f"{len(systems)} systems against {Path(reference).resolve().name}"
        write_systems_page(page, title, comparisons, heard, real_tunes)


def _read_once(name: str, as_played: bool) -> _Set:
    source = _open(name, "test")
    if source is not name:
        melodies, failures = gather(source)
        return _Set(melodies, failures, list(source["source"]))
    outcomes = list(scan(Path(name), Reading(as_played=as_played)))
    melodies, failures = gather(outcomes)
    return _Set(melodies, failures, [outcome.source for outcome in outcomes if outcome.melody is not None])


def _open(name: str, default_split: str) -> Any:
    if is_plain_path(name):
        return name
    from ..data.corpus import load_split  # importing `datasets` takes a second

    return load_split(name, default_split)
