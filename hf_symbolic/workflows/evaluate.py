"""`evaluate`: one named set of melodies against another, perhaps with a page."""

from pathlib import Path
from typing import Any

from ..data.sources import is_plain_path
from ..formats import Reading, scan
from ..formats.sets import Unreadable, gather
from ..measures.comparison import comparison_of
from ..measures.results import Comparison


def evaluate(
    generated: str, reference: str, training: str | None, bars: int, intervals: bool, page: Path | None, as_played: bool
) -> Comparison:
    """Each set is a path, or a corpus with a split such as "folk:validation"."""
    if page:
        from ..report.page import check_replaceable, write_evaluation_page

        check_replaceable(page)
    ours, theirs = _read_once(generated, as_played), _read_once(reference, as_played)
    comparison = comparison_of(ours, theirs, bars, _open(training, "train") if training else None, intervals, seed=0)
    if page:
        title = " against ".join(Path(name).resolve().name for name in (generated, reference))
        write_evaluation_page(page, title, comparison, gather(ours, keep_failures=True)[0], gather(theirs)[0])
    return comparison


def _read_once(name: str, as_played: bool) -> list[Any]:
    source = _open(name, "test")
    melodies, failures = gather(scan(Path(name), Reading(as_played=as_played)) if source is name else source)
    return [*melodies, *map(Unreadable, failures)]


def _open(name: str, default_split: str) -> Any:
    if is_plain_path(name):
        return name
    from ..data.corpus import load_split  # importing `datasets` takes a second

    return load_split(name, default_split)
