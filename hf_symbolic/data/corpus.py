"""From a name, a path or a Hub id to a `DatasetDict` of melodies."""

import hashlib
import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from datasets import DatasetDict, DatasetInfo, IterableDatasetDict, load_dataset
from datasets.exceptions import DatasetsError

from ..errors import ReadError, UserError
from ..formats import READ_SUFFIXES, Track, scan_files, summarize_skipped
from ..formats.files import File, find_files
from ..melody import Melody, Meter
from ..output import check_unused
from .cache import build_whole, cache_folder, cache_key, cached
from .prepared import MANIFEST, SPLITS, open_prepared, read_manifest, save_outcomes, save_splits, write_manifest
from .rows import FEATURES, fingerprint, from_table, iterate_tables, to_table
from .sources import DOWNLOADS, FOLK_TERMS, fetch, folk_files, is_prepared

Source = str | os.PathLike[str]
_UNKNOWN_TERMS = "Not recorded."


class Selection(NamedTuple):
    """Applied after the split, so a tune is on the same side whatever is selected."""

    meter: str | None = None
    min_bars: int | None = None
    max_bars: int | None = None
    white_keys: bool = False

    def keeps(self, melody: Melody) -> bool:
        in_meter = not self.meter or melody.meters == (Meter.parse(self.meter),)
        return in_meter and (self.min_bars or 0) <= melody.bars <= (self.max_bars or melody.bars)

    def apply(self, table: pa.Table) -> pa.Table:
        rows = zip(from_table(table), table["source"].to_pylist(), strict=True)
        kept = [(melody, source) for melody, source in rows if self.keeps(melody)]
        melodies = [melody.to_white_keys() if self.white_keys else melody for melody, _ in kept]
        return to_table(melodies, [source for _, source in kept])


def load_corpus(
    source: Source | DatasetDict,
    *,
    meter: str | None = None,
    min_bars: int | None = None,
    max_bars: int | None = None,
    white_keys: bool = False,
    track: Track = None,
    column: str | None = None,
    streaming: bool = False,
) -> DatasetDict:
    """Melodies in train, validation and test splits that keep the versions of a tune together.

    Args:
        source: a file, folder, zip archive or prepared folder; else "folk", "folk-rnn", "wikifonia" or
            "nottingham" (a download also as "wikifonia=PATH"); else a Hub dataset. Or a corpus to select from.
        meter: keep only melodies that are wholly in full bars of this meter.
        min_bars, max_bars: keep only melodies of this length, as played.
        white_keys: transpose every melody to the signature with no sharps or flats.
        track: the MIDI track or MusicXML part, by name or by number from 1.
        column: the column of ABC text in a Hub dataset. By default, the one that holds ABC.
        streaming: give iterable splits. A prepared corpus on the Hub is then not downloaded first.
    """
    selection = Selection(meter, min_bars, max_bars, white_keys)
    if isinstance(source, dict):
        corpus = source
        if not _holds_melodies(corpus):
            raise UserError("a corpus needs the train, validation and test splits that load_corpus gives")
    elif streaming and _is_hub_id(source):
        corpus = _load_from_hub(str(source), streaming=True)
        if not _holds_melodies(corpus):
            raise UserError(f"{source} must be read whole to be split: prepare it, push that, and stream the result")
    else:
        folder = _whole_corpus(source, track, column)
        corpus = open_prepared(folder)
        if (skipped := read_manifest(folder)["skipped"]) and corpus["train"].info.license != FOLK_TERMS:
            listing = f" (all are listed in {folder / MANIFEST})" if len(skipped) > 3 else ""
            warnings.warn(f"skipped {len(skipped)}: {summarize_skipped(skipped)}{listing}", stacklevel=2)

    if isinstance(corpus, IterableDatasetDict):
        if selection == Selection():
            return corpus
        selected = {
            name: split.with_format("arrow").map(selection.apply, batched=True, features=FEATURES)
            for name, split in corpus.items()
        }
        return IterableDatasetDict(selected).with_format(None)
    if selection != Selection():
        corpus = open_prepared(_select(corpus, selection))
    if streaming:
        return IterableDatasetDict({name: split.to_iterable_dataset() for name, split in corpus.items()})
    return corpus


def prepare_corpus(source: Source, out: Path, selection: Selection, track: Track, column: str | None) -> None:
    check_unused(out)
    whole = _whole_corpus(source, track, column)
    folder = whole if selection == Selection() else _select(open_prepared(whole), selection)

    def copy(draft: Path) -> None:
        # Other programs leave their own cache files beside a dataset's.
        shutil.copytree(folder, draft, ignore=shutil.ignore_patterns("cache-*"), dirs_exist_ok=True)
        write_manifest(draft, read_manifest(whole)["skipped"])

    build_whole(out, copy)


def load_split(name: str, default: str) -> Any:
    """The split that "CORPUS:SPLIT" names, or the default split of "CORPUS"."""
    source, _, split = name.rpartition(":")
    return load_corpus(source)[split] if source and split in SPLITS else load_corpus(name)[default]


def folk_folder() -> Path:
    return _read_files(folk_files, DatasetInfo(dataset_name="folk", license=FOLK_TERMS), None)


def _select(corpus: DatasetDict, selection: Selection) -> Path:
    info = DatasetInfo(dataset_name=corpus["train"].info.dataset_name, license=corpus["train"].info.license)

    def build(folder: Path) -> None:
        save_splits(folder, {name: map(selection.apply, iterate_tables(corpus[name])) for name in corpus}, info, [])
        if not any(open_prepared(folder).num_rows.values()):
            raise UserError(f"no melody of {info.dataset_name} has the chosen meter and length")

    contents = [(fingerprint(split), split._fingerprint) for split in corpus.values()]
    return cached("corpora", cache_key(selection, info.dataset_name, info.license, contents), build)


def _whole_corpus(source: Source, track: Track, column: str | None) -> Path:
    path = Path(source).expanduser()
    if is_prepared(path):
        return path
    name, _, local_copy = str(source).partition("=")
    if path.exists():
        info = DatasetInfo(dataset_name=path.resolve().name, license=_UNKNOWN_TERMS)
    elif source == "folk":
        return folk_folder()
    elif name in DOWNLOADS:
        info = DatasetInfo(dataset_name=name, license=DOWNLOADS[name].terms)
        warnings.warn(f"terms of {name}: {info.license}", stacklevel=4)
        path = fetch(name, cache_folder("downloads"), Path(local_copy).expanduser() if local_copy else None)
    elif _is_hub_id(source):
        return _from_hub(str(source), column)
    else:
        raise ReadError(f"{source}: no such file or folder, nor one of the corpora folk, {', '.join(DOWNLOADS)}")
    try:
        return _read_files(partial(find_files, path, READ_SUFFIXES), info, track)
    except UserError as error:
        raise ReadError(f"{source}: {error}") from error


def _read_files(files: Callable[[], Iterator[File]], info: DatasetInfo, track: Track) -> Path:
    digest = hashlib.sha256()
    for file in files():
        try:
            content = file.load()
        except ReadError as error:
            content = str(error).encode()
        digest.update(ascii((file.name, len(content))).encode() + content)
    key = cache_key(digest.hexdigest(), info.dataset_name, info.license, track)
    return cached("corpora", key, lambda folder: save_outcomes(folder, scan_files(files(), track), info))


def _is_hub_id(source: Source) -> bool:
    """A mistyped path is not sent to the Hub if its first part is a folder here."""
    return (
        isinstance(source, str)
        and bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source))
        and not Path(source).parent.exists()
    )


def _load_from_hub(repo: str, streaming: bool = False) -> DatasetDict:
    try:
        return load_dataset(repo, streaming=streaming)
    except (OSError, ValueError, DatasetsError) as error:
        raise ReadError(f"{repo}: no such file or folder, and not loaded from the Hub ({error})") from error


def _holds_melodies(dataset: DatasetDict) -> bool:
    return set(dataset) >= set(SPLITS) and "format_version" in (dataset["train"].features or ())


def _from_hub(repo: str, column: str | None) -> Path:
    dataset = _load_from_hub(repo)
    info = DatasetInfo(dataset_name=repo, license=f"See the card of the Hub dataset {repo}.")
    if _holds_melodies(dataset):
        splits: dict[str, Any] = {name: map(Selection().apply, iterate_tables(dataset[name])) for name in SPLITS}
        key = cache_key(repo, [dataset[name]._fingerprint for name in SPLITS])
        return cached("corpora", key, lambda folder: save_splits(folder, splits, info, []))

    first_rows = next(iter(dataset.values()))[:20]
    with_abc = [name for name, cells in first_rows.items() if any(re.search(r"(?m)^K:", str(cell)) for cell in cells)]
    if column not in first_rows and (column or len(with_abc) != 1):
        raise UserError(f"name the column of {repo} that holds ABC text: it has {', '.join(first_rows)}")

    def files() -> Iterator[File]:
        for name, split in dataset.items():
            for number, text in enumerate(split[column or with_abc[0]], 1):
                yield File(f"{name}/row {number}.abc", str(text or "").encode)

    return _read_files(files, info, None)
