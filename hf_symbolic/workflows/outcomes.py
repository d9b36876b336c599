"""Each tune of a source, read or not, with no split."""

from collections.abc import Iterable
from pathlib import Path

from ..data.sources import folk_files, is_plain_path
from ..formats import Outcome, Reading, scan, scan_files
from ..formats.inputs import outcomes_in


def outcomes_of(source: str, reading: Reading) -> Iterable[Outcome]:
    """Plain files are read directly, since importing `datasets` takes a second."""
    if is_plain_path(source):
        return scan(Path(source), reading)
    if source == "folk":
        return scan_files(folk_files())
    from ..data.corpus import load_corpus

    corpus = load_corpus(source, track=reading.track, tracks=reading.tracks, as_played=reading.as_played)
    return outcomes_in(corpus.values())
