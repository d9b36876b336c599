"""Reading files and `datasets` objects, of melodies or of their files, into a prepared folder in the cache."""

import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset, DatasetDict, DatasetInfo, List, concatenate_datasets, load_dataset
from datasets.exceptions import DatasetsError

from ..errors import ReadError, UserError
from ..formats import READ_SUFFIXES, Outcome, Reading, scan_files
from ..formats.discovery.file_names import suffix_of
from ..formats.discovery.file_types import suffix_of_content
from ..formats.discovery.loading import load_file
from ..formats.discovery.search import File
from ..formats.inputs import Music, outcomes_in
from ..formats.rows import iterate_tables
from ..measures.versions import group_tunes
from ..melody import Melody
from .cache import cache_key, cached
from .grouping import Catalogue, names_by
from .labels import split_named
from .prepared import (
    Manifest,
    columns_digest,
    digest_of,
    features_of,
    is_as_prepared,
    save_outcomes,
    save_splits,
    sketch,
    write_manifest,
)
from .rows import FEATURES, content_digest
from .selection import ORIGINAL, Selection, cells_of
from .split import SPLITS, crossing_notes

_ROWS_SEARCHED_FOR_MUSIC = 20


@dataclass(frozen=True)
class SourceOptions:
    """The settings that act while a source is read and split, and so cannot act on a prepared corpus."""

    reading: Reading = field(default_factory=Reading)
    column: str | None = None
    group_by: str | None = None

    def __post_init__(self) -> None:
        for name, value in (("column", self.column), ("group_by", self.group_by)):
            if value is not None and not isinstance(value, str):
                raise UserError(f"{name} must be text, not {value!r}")

    @property
    def group_names(self) -> Callable[[Catalogue], list[str | None]] | None:
        return partial(names_by, self.group_by) if self.group_by else None

    def check_for_files(self, source: object) -> None:
        if self.column is not None:
            raise UserError(f"{source} has no column to choose: column applies to a dataset of ABC text or of files")

    def check_for_dataset(self, source: object, dataset: DatasetDict) -> None:
        if holds_melodies(dataset):
            if self.reading != Reading():
                raise UserError(f"{source} has no tracks, timing or chords to find: those apply when files are read")
            self.check_for_files(source)
        if self.group_by and is_corpus(dataset):
            raise UserError(f"{source} is already split, so group_by cannot apply")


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


def read_files(files: Callable[[], Iterator[File]], info: DatasetInfo, options: SourceOptions) -> Path:
    def build(folder: Path) -> None:
        save_outcomes(folder, scan_files(files(), replace(options.reading, with_lines=True)), info, options.group_names)

    return cached("corpora", cache_key(_files_digest(files()), info.dataset_name, info.license, options), build)


def read_music(music: Music, info: DatasetInfo, options: SourceOptions) -> Path:
    """A prepared folder, which lasts until exit, of a list of melodies or of whatever else gives melodies."""
    outcomes = enumerate(outcomes_in(music, replace(options.reading, with_lines=True)), 1)
    named = (outcome._replace(source=outcome.source or f"melody {number}") for number, outcome in outcomes)
    return cached("corpora", None, lambda folder: save_outcomes(folder, named, info, options.group_names))


def read_dataset(dataset: DatasetDict, info: DatasetInfo, options: SourceOptions) -> Path:
    """A prepared folder that keeps the dataset's splits and other columns. A missing split is carved from train."""
    if is_corpus(dataset) and len(dataset) == len(SPLITS):
        return _copy_corpus(dataset, info)
    table = _one_table(dataset)
    splits = [
        split_named(name) if len(dataset) > 1 else None for name, rows in dataset.items() for _ in range(len(rows))
    ]
    labels = [f"{name}/row {number + 1}" for name, rows in dataset.items() for number in range(len(rows))]
    music = _music_of(table, labels, options, info.dataset_name)
    others = table.remove_columns([name for name in table.column_names if name in music.columns])
    others = others.rename_columns({name: ORIGINAL + name for name in others.column_names if name in FEATURES})
    groups = cells_of(table, options.group_by) if options.group_by and options.group_by in table.column_names else None
    rows: list[int] = []  # of the table, for each melody that has been read

    def outcomes() -> Iterator[Outcome]:
        for row, outcome in music.outcomes():
            rows.extend([] if outcome.melody is None else [row])
            yield outcome

    def build(folder: Path) -> None:
        save_outcomes(
            folder,
            outcomes(),
            info,
            (lambda _: [groups[row] for row in rows]) if groups else options.group_names,
            lambda _: [splits[row] for row in rows],
            (lambda: others.select(rows, keep_in_memory=True)) if others.column_names else None,
        )

    contents = music.digest, columns_digest(others, others.column_names), dataset.num_rows
    return cached("corpora", cache_key(info.dataset_name, info.license, contents, options), build)


def _copy_corpus(corpus: DatasetDict, info: DatasetInfo) -> Path:
    def build(folder: Path) -> None:
        splits = {name: map(Selection().apply, iterate_tables(corpus[name])) for name in SPLITS}
        save_splits(folder, splits, features_of(corpus), info, ())
        write_manifest(folder, Manifest([], notes_on(corpus)))

    return cached("corpora", cache_key(info.dataset_name, info.license, digest_of(corpus)), build)


def _one_table(dataset: DatasetDict) -> Dataset:
    """All the splits, one after another."""
    try:
        return concatenate_datasets(list(dataset.with_format(None).values()))
    except ValueError as error:
        raise UserError(f"the splits of the dataset have columns of different types: {error}") from error


class _MusicColumns(NamedTuple):
    """The columns of a dataset that hold its music, a hash of that, and its tunes with the number of their rows."""

    columns: Collection[str]
    digest: str
    outcomes: Callable[[], Iterable[tuple[int, Outcome]]]


def _music_of(table: Dataset, labels: list[str], options: SourceOptions, name: str) -> _MusicColumns:
    """Rows of a corpus, rows as `Melody.to_dict` gives them, or a column of files."""
    if "format_version" in table.features:
        return _MusicColumns(FEATURES, content_digest(table), lambda: enumerate(outcomes_in(table)))
    if not options.column and isinstance(table.features.get("notes"), List):
        columns = [key for key in table.column_names if key in Melody.from_dict({"notes": []}).to_dict()]
        melodies = map(Melody.from_dict, table.select_columns(columns))
        return _MusicColumns(columns, columns_digest(table, columns), lambda: enumerate(map(Outcome, labels, melodies)))
    column = _music_column(table, options.column, name)
    paths = [_path_of(cell) for cell in table[column]]
    # The folders that all the paths share are the user's own business, and a corpus may be published.
    shared = len(os.path.commonprefix([path.parts[:-1] for path in paths if path]))  # noqa: RUF071  (not of text)

    def files() -> Iterator[File]:
        for row, (cell, path) in enumerate(zip(table[column], paths, strict=True)):
            data = _content_of(cell)
            label = "/".join(path.parts[shared:]) if path else labels[row] + suffix_of_content(data or b"")
            yield File(
                f"{row}/{label}", partial(load_file, path) if path and data is None else partial(bytes, data or b"")
            )

    def outcomes() -> Iterator[tuple[int, Outcome]]:
        for outcome in scan_files(files(), replace(options.reading, with_lines=True)):
            row, _, source = outcome.source.partition("/")
            yield int(row), outcome._replace(source=source)

    return _MusicColumns([column], _files_digest(files()), outcomes)


def _music_column(table: Dataset, column: str | None, name: str) -> str:
    """The one that is named, or else the only one with the content of music files, or else with their paths."""
    if column in table.column_names:
        return str(column)
    first_rows = table.with_format("arrow")[:_ROWS_SEARCHED_FOR_MUSIC].to_pydict()
    found = [each for each, cells in first_rows.items() if any(_is_music(_content_of(cell)) for cell in cells)]
    found = found or [each for each, cells in first_rows.items() if any(map(_path_of, cells))]
    if column or len(found) != 1:
        columns = ", ".join(sorted(table.column_names))
        raise UserError(f"name the column of {name} that holds ABC text, files or their paths: it has {columns}")
    return str(found[0])


def _path_of(cell: Any) -> Path | None:
    """A cell is text, bytes, a path, or a dictionary with "bytes" and "path" as `datasets` gives a file."""
    text = cell.get("path") if isinstance(cell, dict) else cell
    return Path(text) if isinstance(text, str) and "\n" not in text and suffix_of(text) in READ_SUFFIXES else None


def _content_of(cell: Any) -> bytes | None:
    if isinstance(cell, str):
        return None if _path_of(cell) else cell.encode()
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if isinstance(content, bytes) else None


def _is_music(content: bytes | None) -> bool:
    return content is not None and bool(re.search(rb"(?m)\A(MThd|PK\x03\x04)|^K:|<score-|\*\*kern", content))


def _files_digest(files: Iterable[File]) -> str:
    digest = hashlib.sha256()
    for file in files:
        try:
            content = file.load()
        except ReadError as error:
            content = ascii(str(error)).encode()
        digest.update(ascii((file.name, len(content))).encode() + content)
    return digest.hexdigest()
