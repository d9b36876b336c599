"""A prepared corpus on disk: what `DatasetDict.save_to_disk` writes, and a record of what was skipped."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from datasets import Dataset, DatasetDict, DatasetInfo, Features
from tqdm.auto import tqdm

from ..errors import ReadError, UserError, check_format_version
from ..files import DRAFT, describe, read_json
from ..formats import Outcome, beat_warning, summarize_skipped
from ..formats.chords.names import unread_remark
from ..formats.rows import BATCH_ROWS, FORMAT_VERSION, from_table, iterate_melodies, iterate_tables
from ..measures.versions import Sketches, group_tunes
from ..melody import Ints
from .grouping import Catalogue, first_of_each, shape_of
from .labels import given_splits
from .rows import FEATURES, content_digest, to_table
from .sources import FOLK_TERMS, INDEX
from .split import SPLITS as SPLITS
from .split import divide

MANIFEST = "corpus.json"
GROUPS = "groups.json"
# A split that the user made, and this package did not, is marked by having this as its description.
GIVEN = "This split came with the corpus."
_END_OF_ARROW_STREAM = b"\xff\xff\xff\xff\x00\x00\x00\x00"
_SHARD_BYTES = 2**29


class Manifest(NamedTuple):
    """What could not be used, and what a user should know about the split."""

    skipped: list[str]
    notes: list[str]


def check_unicode(folder: Path) -> None:
    try:
        str(folder.resolve()).encode()
    except UnicodeEncodeError as error:
        raise UserError(f"a prepared corpus needs a path in UTF-8, which {str(folder.resolve())!a} is not") from error


def open_prepared(folder: Path) -> DatasetDict:
    check_unicode(folder)
    read_manifest(folder)
    try:
        corpus = DatasetDict.load_from_disk(folder.resolve())
        for split in corpus.values():
            split.data.validate()
            for file in split.cache_files:
                _check_whole(Path(file["filename"]))
    # `datasets` does not check what it reads, so damage can come out as any of these.
    except (OSError, ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0]
        raise ReadError(f"{folder}: the prepared corpus is damaged, so prepare it again ({cause})") from error
    return corpus


def _check_whole(file: Path) -> None:
    """Raise if the file is cut short. Arrow itself does not notice a cut that falls between two batches."""
    with file.open("rb") as stream:
        stream.seek(-len(_END_OF_ARROW_STREAM), os.SEEK_END)
        if stream.read() != _END_OF_ARROW_STREAM:
            raise ValueError(f"{file.name} is cut short")


def read_manifest(folder: Path) -> dict[str, Any]:
    """A corpus saved with the stock `save_to_disk` has none, and its rows alone give its version."""
    file = folder / MANIFEST
    if not file.exists():
        return {"format_version": 0, "skipped": [], "notes": []}
    manifest: dict[str, Any] = {"notes": []} | read_json(file, "format_version")
    if not isinstance(manifest["format_version"], int):
        raise ReadError(f"{file} is damaged: its format version is not a number")
    check_format_version(manifest["format_version"], FORMAT_VERSION, f"the corpus {folder}")
    for name in Manifest._fields:
        lines = manifest.get(name)
        if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
            raise ReadError(f"{file} is damaged: its {name!r} is not a list of text")
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(json.dumps({"format_version": FORMAT_VERSION} | manifest._asdict(), indent=1))


def copy_prepared(folder: Path, out: Path, manifest: Manifest) -> None:
    """Copy a corpus into `out`. The file that marks it as one is moved last, and a failure leaves nothing."""
    draft = out / f"_corpus{DRAFT}"
    shutil.rmtree(draft, ignore_errors=True)
    splits = list(open_prepared(folder))
    try:
        for name in splits:
            (draft / name).mkdir(parents=True)
            for file in (folder / name).iterdir():
                # `datasets` leaves the results of a user's own `map` beside the data.
                if file.is_file() and not file.name.startswith(("cache-", "tmp")):
                    shutil.copyfile(file, draft / name / file.name)
        write_manifest(draft, manifest)
        shutil.copyfile(folder / INDEX, draft / INDEX)
        _move_all([*splits, MANIFEST, INDEX], draft, out)
    except OSError as error:
        raise UserError(f"cannot write {out}: {describe(error)}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_all(names: list[str], source: Path, target: Path) -> None:
    """Move every one, or none."""
    try:
        for name in names:
            (source / name).rename(target / name)
    except BaseException:
        for name in names:
            if not (source / name).exists():
                (target / name).rename(source / name)
        raise


def is_as_prepared(corpus: DatasetDict) -> bool:
    """Whether the three splits come from one prepared folder, under their own names, rather than from the user."""
    folders = {name: {Path(file["filename"]).parent for file in corpus[name].cache_files} for name in SPLITS}
    if not folders["train"]:
        return False
    home = min(folders["train"]).parent
    return (home / MANIFEST).exists() and all(folders[name] == {home / name} for name in SPLITS)


def info_of(corpus: DatasetDict) -> DatasetInfo:
    """The corpus's name and terms of use, without the rest of its `DatasetInfo`."""
    info = corpus.get("train", next(iter(corpus.values()))).info
    return DatasetInfo(dataset_name=info.dataset_name, license=info.license)


def features_of(corpus: DatasetDict) -> Features:
    """The columns of a corpus, and after them any others that all these splits have."""
    first, *rest = (split.features for split in corpus.values())
    others = [name for name in first if name not in FEATURES and all(each.get(name) == first[name] for each in rest)]
    return Features(FEATURES | {name: first[name] for name in others})


def digest_of(corpus: DatasetDict) -> list[str]:
    """A hash of everything in each split, for a cache key."""
    others = [name for name in features_of(corpus) if name not in FEATURES]
    return [name + content_digest(split) + columns_digest(split, others) for name, split in corpus.items()]


def columns_digest(split: Dataset, columns: Sequence[str]) -> str:
    digest = hashlib.sha256(ascii([split.features[name] for name in columns]).encode())
    for table in iterate_tables(split) if columns else ():
        digest.update(ascii(table.select(columns).to_pydict()).encode())
    return digest.hexdigest()


@contextmanager
def spool(folder: Path, splits: Mapping[str, Iterable[pa.Table]], features: Features) -> Iterator[dict[str, Dataset]]:
    """Tables as datasets, kept for a while in files under `folder` so that they need no memory."""
    schema = features.arrow_schema
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        datasets = {}
        for number, (name, tables) in enumerate(splits.items()):
            file = str(Path(scratch, f"{number}.arrow"))
            with pa.ipc.new_stream(file, schema) as writer:
                for table in tables:
                    writer.write(table.select(schema.names).cast(schema))
            datasets[name] = Dataset.from_file(file)
        try:
            yield datasets
        finally:
            datasets.clear()  # Windows cannot delete files that are still mapped


def save_splits(
    folder: Path,
    splits: Mapping[str, Iterable[pa.Table]],
    features: Features,
    info: DatasetInfo,
    given: Collection[str],
) -> None:
    with spool(folder, splits, features) as corpus:
        for name in corpus:
            corpus[name].info.dataset_name = info.dataset_name
            corpus[name].info.license = info.license
            corpus[name].info.description = GIVEN if name in given else ""
        # An empty split must still have a file, or it does not load.
        shards = {name: 1 + rows.data.nbytes // _SHARD_BYTES for name, rows in corpus.items()}
        DatasetDict(corpus).save_to_disk(folder, num_shards=shards)


def save_outcomes(
    folder: Path,
    outcomes: Iterable[Outcome],
    info: DatasetInfo,
    group_names: Callable[[Catalogue], Sequence[Hashable | None]] | None = None,
    find_given: Callable[[Sequence[str]], list[str | None]] = given_splits,
    other_columns: Callable[[], Dataset] | None = None,
) -> None:
    """Split and save what was read, holding only a batch of melodies at a time.

    The three functions are called once all has been read, and each gives something for every melody.
    """
    skipped: list[str] = []
    beatless: list[str] = []
    unread: list[str] = []
    catalogue = Catalogue()

    def tables() -> Iterator[pa.Table]:
        remaining = iter(tqdm(outcomes, desc="Reading", unit=" tunes", delay=1, leave=False, disable=None))
        while batch := list(islice(remaining, BATCH_ROWS)):
            skipped.extend(f"{outcome.source}: {outcome.reason}" for outcome in batch if outcome.melody is None)
            beatless.extend(outcome.source for outcome in batch if not outcome.has_steady_beat)
            unread.extend(text for outcome in batch for text in outcome.unread)
            if melodies := [outcome.melody.trim() for outcome in batch if outcome.melody is not None]:
                catalogue.add([outcome for outcome in batch if outcome.melody is not None], melodies)
                yield to_table(melodies, catalogue.sources[-len(melodies) :])

    with spool(folder, {"all": tables()}, FEATURES) as read:
        if not catalogue.sources:
            raise UserError(f"no melody could be read: {summarize_skipped(skipped) or 'there are no music files'}")
        sources, sketches = catalogue.sources, catalogue.sketches()
        given = find_given(sources)
        groups = catalogue.groups(sketches, group_names(catalogue) if group_names else None)
        originals = catalogue.originals(given)
        kept = np.unique(originals)
        division = divide(sketches.take(kept), groups[kept], [given[n] for n in kept], [sources[n] for n in kept])
        others = other_columns() if other_columns else None
        splits = {name: rows_at(read["all"], kept[division.indices[name]], others) for name in SPLITS}
        features = Features(FEATURES | (others.features if others else {}))
        save_splits(folder, splits, features, info, set(filter(None, given)))
    with_versions = np.flatnonzero(np.bincount(groups)[groups] > 1)
    save_groups(folder, {catalogue.shapes[n]: int(groups[n]) for n in with_versions})
    skipped += [f"{sources[n]}: an exact copy of {sources[first]}" for n, first in enumerate(originals) if n != first]
    skipped += [f"{sources[n]}: in no split, and a version of a held-out tune" for n in kept[division.left_out]]
    notes = list(division.notes)
    if beatless:
        notes.append(beat_warning(beatless))
    if unread and info.license != FOLK_TERMS:  # a user can mend nothing in the built-in corpus
        notes.append(unread_remark(unread))
    write_manifest(folder, Manifest(skipped, notes))


def save_groups(folder: Path, groups: dict[str, int]) -> None:
    """Save which melodies belong together. Arrangements and `group_by` cannot be found again from the rows alone."""
    (folder / "train" / GROUPS).write_text(json.dumps({"groups": groups}))


def saved_groups(train: Dataset) -> dict[str, int]:
    """The group of each melody that has versions, in any split of the corpus, under its `shape_of`."""
    files = [Path(file["filename"]).with_name(GROUPS) for file in train.cache_files[:1]]
    return dict(read_json(files[0], "groups")["groups"]) if files and files[0].is_file() else {}


def regroup(rows: Dataset, sketches: Sketches, saved: dict[str, int]) -> Ints:
    """A number for each row, shared by the versions of a tune and by those that were `saved` as one group."""
    firsts = first_of_each([saved.get(shape_of(melody)) for melody in iterate_melodies(rows)])
    return group_tunes(sketches, links=np.stack([np.arange(len(firsts)), firsts]))


def sketch(*splits: Dataset) -> Sketches:
    return Sketches.join([Sketches.of(from_table(table)) for split in splits for table in iterate_tables(split)])


def rows_at(split: Dataset, indices: Ints, others: Dataset | None = None) -> Iterator[pa.Table]:
    """The chosen rows of a spooled split, beside those of `others`. Its file is read and not mapped, to save memory."""
    start = 0
    with pa.OSFile(split.cache_files[0]["filename"]) as source:
        for batch in pa.ipc.open_stream(source):
            chosen = indices[slice(*np.searchsorted(indices, [start, start + len(batch)]))]
            table = pa.table(batch.take(chosen - start))
            yield beside(table, others.with_format("arrow")[chosen.tolist()]) if others else table
            start += len(batch)


def beside(table: pa.Table, others: pa.Table) -> pa.Table:
    return pa.table([*table.columns, *others.columns], [*table.column_names, *others.column_names])
