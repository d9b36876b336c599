"""Reading files and `datasets` objects, of melodies or of ABC text, into a prepared folder in the cache."""

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from datasets import DatasetDict, DatasetInfo, load_dataset
from datasets.exceptions import DatasetsError

from ..errors import ReadError, UserError
from ..formats import Outcome, Reading, Track, scan_files
from ..formats.finding import File
from ..formats.rows import from_table, iterate_tables
from ..measures.versions import group_tunes
from .cache import cache_key, cached
from .given_split import split_named
from .prepared import Manifest, is_as_prepared, save_outcomes, save_splits, sketch, write_manifest
from .rows import content_digest
from .selection import Selection
from .split import SPLITS, crossing_notes

_ROWS_SEARCHED_FOR_ABC = 20


def load_from_hub(repo: str, streaming: bool = False) -> DatasetDict:
    try:
        return load_dataset(repo, streaming=streaming)
    except (OSError, ValueError, DatasetsError) as error:
        raise ReadError(f"{repo}: no such file or folder, and not loaded from the Hub ({error})") from error


def holds_melodies(dataset: DatasetDict) -> bool:
    return all("format_version" in (split.features or ()) for split in dataset.values())


def is_corpus(dataset: DatasetDict) -> bool:
    """Whether it is already as `load_corpus` gives it."""
    return set(dataset) >= set(SPLITS) and holds_melodies(dataset)


def notes_on(corpus: DatasetDict) -> list[str]:
    """What to tell a user who has put the three splits together themselves."""
    splits = [corpus[name] for name in SPLITS]
    if is_as_prepared(corpus) or not any(map(len, splits)):
        return []
    ends = np.cumsum([len(split) for split in splits])
    indices = dict(zip(SPLITS, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    groups = group_tunes(sketch(*splits))
    sources = [source for split in splits for source in split.with_format(None)["source"][:]]
    return crossing_notes(groups, indices, sources)


def read_files(files: Callable[[], Iterator[File]], info: DatasetInfo, track: Track) -> Path:
    digest = hashlib.sha256()
    for file in files():
        try:
            content = file.load()
        except ReadError as error:
            content = ascii(str(error)).encode()
        digest.update(ascii((file.name, len(content))).encode() + content)
    key = cache_key(digest.hexdigest(), info.dataset_name, info.license, track)
    return cached("corpora", key, lambda folder: save_outcomes(folder, scan_files(files(), Reading(track)), info))


def read_dataset(dataset: DatasetDict, info: DatasetInfo, column: str | None) -> Path:
    """A prepared folder that keeps the dataset's splits, and carves any that is missing from train."""
    if holds_melodies(dataset):
        return _read_rows(dataset, info)
    dataset = dataset.with_format(None)
    column = _abc_column(dataset, column, info.dataset_name)

    def files() -> Iterator[File]:
        for name, split in dataset.items():
            for number, text in enumerate(split[column], 1):
                data = text if isinstance(text, bytes) else str(text or "").encode()
                yield File(f"{name}/row {number}.abc", data.__bytes__)

    return read_files(files, info, None)


def _read_rows(dataset: DatasetDict, info: DatasetInfo) -> Path:
    def outcomes() -> Iterator[Outcome]:
        for split in dataset.values():
            for table in iterate_tables(split):
                melodies = from_table(table)
                yield from map(Outcome, table["source"].to_pylist(), melodies)

    def build(folder: Path) -> None:
        if set(dataset) == set(SPLITS):
            save_splits(
                folder, {name: map(Selection().apply, iterate_tables(dataset[name])) for name in SPLITS}, info, ()
            )
            write_manifest(folder, Manifest([], notes_on(dataset)))
            return
        names = [split_named(name) if len(dataset) > 1 else None for name in dataset]
        given = [name for name, split in zip(names, dataset.values(), strict=True) for _ in range(len(split))]
        save_outcomes(folder, outcomes(), info, lambda _sources: given)

    contents = {name: content_digest(split) for name, split in dataset.items()}
    return cached("corpora", cache_key(info.dataset_name, info.license, contents), build)


def _abc_column(dataset: DatasetDict, column: str | None, name: str) -> str:
    shared = set.intersection(*(set(split.column_names) for split in dataset.values()))
    if column in shared:
        return str(column)
    first_rows = max(dataset.values(), key=len)[:_ROWS_SEARCHED_FOR_ABC]
    with_abc = [each for each in shared if any(re.search(r"(?m)^K:", str(cell)) for cell in first_rows[each])]
    if column or len(with_abc) != 1:
        raise UserError(f"name the column of {name} that holds ABC text: it has {', '.join(sorted(shared))}")
    return str(with_abc[0])
