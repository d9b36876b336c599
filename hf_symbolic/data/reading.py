"""Reading files and `datasets` objects, of melodies or of ABC text, into a prepared folder in the cache."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from datasets import DatasetDict, DatasetInfo, load_dataset
from datasets.exceptions import DatasetsError

from ..errors import ReadError, UserError
from ..formats import Outcome, Reading, scan_files
from ..formats.discovery.search import File
from ..formats.rows import from_table, iterate_tables
from ..measures.versions import group_tunes
from .cache import cache_key, cached
from .given_split import split_named
from .grouping import Catalogue, names_by
from .prepared import Manifest, is_as_prepared, save_outcomes, save_splits, sketch, write_manifest
from .rows import content_digest
from .selection import Selection
from .split import SPLITS, crossing_notes

_ROWS_SEARCHED_FOR_ABC = 20


@dataclass(frozen=True)
class Intake:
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
            raise UserError(f"{source} has no column to choose: column applies to a dataset of ABC text")

    def check_for_dataset(self, source: object, dataset: DatasetDict) -> None:
        if self.reading != Reading():
            raise UserError(f"{source} has no tracks or timing to choose: those apply when music files are read")
        if holds_melodies(dataset):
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


def read_files(
    files: Callable[[], Iterator[File]], info: DatasetInfo, intake: Intake, names: list[str | None] | None = None
) -> Path:
    """`names` gives each file's group, where a dataset has a column for it."""
    digest = hashlib.sha256()
    name_of_file = {}
    for number, file in enumerate(files()):
        try:
            content = file.load()
        except ReadError as error:
            content = ascii(str(error)).encode()
        digest.update(ascii((file.name, len(content))).encode() + content)
        if names:
            name_of_file[file.name] = names[number]

    def from_column(catalogue: Catalogue) -> list[str | None]:
        return [name_of_file[source.partition(", tune ")[0]] for source in catalogue.sources]

    def build(folder: Path) -> None:
        outcomes = scan_files(files(), replace(intake.reading, with_lines=True))
        save_outcomes(folder, outcomes, info, from_column if names else intake.group_names)

    return cached("corpora", cache_key(digest.hexdigest(), info.dataset_name, info.license, intake, names), build)


def read_dataset(dataset: DatasetDict, info: DatasetInfo, intake: Intake) -> Path:
    """A prepared folder that keeps the dataset's splits, and carves any that is missing from train."""
    dataset = dataset.with_format(None)
    names = None
    if all(intake.group_by in split.column_names for split in dataset.values()):
        cells = (cell for split in dataset.values() for cell in split[intake.group_by])
        names = [None if cell in (None, "") else str(cell) for cell in cells]
    if holds_melodies(dataset):
        return _read_rows(dataset, info, intake, names)
    column = _abc_column(dataset, intake.column, info.dataset_name)

    def files() -> Iterator[File]:
        for name, split in dataset.items():
            for number, text in enumerate(split[column], 1):
                data = text if isinstance(text, bytes) else str(text or "").encode()
                yield File(f"{name}/row {number}.abc", data.__bytes__)

    return read_files(files, info, intake, names)


def _read_rows(dataset: DatasetDict, info: DatasetInfo, intake: Intake, names: list[str | None] | None) -> Path:
    def outcomes() -> Iterator[Outcome]:
        for split in dataset.values():
            for table in iterate_tables(split):
                melodies = from_table(table)
                yield from map(Outcome, table["source"].to_pylist(), melodies)

    def build(folder: Path) -> None:
        if set(dataset) == set(SPLITS):
            splits = {name: map(Selection().apply, iterate_tables(dataset[name])) for name in SPLITS}
            save_splits(folder, splits, info, ())
            write_manifest(folder, Manifest([], notes_on(dataset)))
            return
        labels = [split_named(name) if len(dataset) > 1 else None for name in dataset]
        given = [label for label, split in zip(labels, dataset.values(), strict=True) for _ in range(len(split))]
        save_outcomes(folder, outcomes(), info, (lambda _: names) if names else intake.group_names, lambda _: given)

    contents = {name: content_digest(split) for name, split in dataset.items()}
    return cached("corpora", cache_key(info.dataset_name, info.license, contents, intake, names), build)


def _abc_column(dataset: DatasetDict, column: str | None, name: str) -> str:
    shared = set.intersection(*(set(split.column_names) for split in dataset.values()))
    if column in shared:
        return str(column)
    first_rows = max(dataset.values(), key=len)[:_ROWS_SEARCHED_FOR_ABC]
    with_abc = [each for each in shared if any(re.search(r"(?m)^K:", str(cell)) for cell in first_rows[each])]
    if column or len(with_abc) != 1:
        raise UserError(f"name the column of {name} that holds ABC text: it has {', '.join(sorted(shared))}")
    return str(with_abc[0])
