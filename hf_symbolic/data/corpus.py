"""From a name, a path or a Hub id to a `DatasetDict` of melodies."""

import os
import re
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict, DatasetInfo, IterableDataset, IterableDatasetDict

from ..errors import ReadError, UserError
from ..files import claim
from ..formats import READ_SUFFIXES, Reading, Track, Tracks, summarize_skipped
from ..formats.discovery.search import find_files
from ..formats.inputs import Music
from ..measures.versions import group_tunes
from .folds import check_folds, take_fold
from .prepared import (
    GIVEN,
    MANIFEST,
    Manifest,
    check_unicode,
    copy_prepared,
    features_of,
    info_of,
    open_prepared,
    read_manifest,
    sketch,
)
from .reading import SourceOptions, is_corpus, load_from_hub, notes_on, read_dataset, read_files, read_music
from .selection import Selection as Selection
from .selection import select
from .sources import DOWNLOADS, FOLK_TERMS, UNKNOWN_TERMS, fetch, folk_files, is_prepared
from .split import SPLITS

Source = str | os.PathLike[str]
UNNAMED = "a dataset"


def load_corpus(
    source: Music | DatasetDict,
    *,
    meter: str | None = None,
    min_bars: int | None = None,
    max_bars: int | None = None,
    white_keys: bool = False,
    track: Track = None,
    tracks: Tracks = None,
    as_played: bool = False,
    find_chords: bool = False,
    column: str | None = None,
    group_by: str | None = None,
    style_by: str | None = None,
    folds: int | None = None,
    fold: int | None = None,
    streaming: bool = False,
) -> DatasetDict:
    """Melodies in train, validation and test splits that keep the versions of a tune together.

    Args:
        source: a file, folder, zip archive or prepared folder; else "folk", "folk-rnn", "wikifonia" or
            "nottingham" (a download also as "wikifonia=PATH"); else a Hub dataset. Or a list of melodies. Or a
            `Dataset` or `DatasetDict`, of melodies or with a column of music, whose other columns are kept.
            A split that the source comes with is kept.
        meter: keep only melodies that are wholly in full bars of this meter.
        min_bars, max_bars: keep only melodies of this length, as played.
        white_keys: transpose every melody to the signature with no sharps or flats.
        track, tracks, as_played, find_chords: as for `read`.
        column: a dataset's column of ABC text, of files or of their paths. By default, the only one that there is.
        group_by: also keep together the melodies that agree in a column, such as "title", or in what a regular
            expression finds in their file's name.
        style_by: give each melody a style: the name of its "folder", or a column or a pattern as for `group_by`.
        folds, fold: divide the whole corpus into `folds` folds, and test on number `fold`, counted from 0.
            Validation is a tenth of the other folds.
        streaming: give iterable splits. A prepared corpus on the Hub is then not downloaded first.
    """
    selection = Selection(meter, min_bars, max_bars, white_keys, style_by)
    selection.check()
    check_folds(folds, fold)
    options = SourceOptions(Reading.of(track, tracks, as_played, find_chords), column, group_by)
    if streaming not in (True, False):
        raise UserError(f"streaming must be True or False, not {streaming!r}")
    if isinstance(source, Dataset | IterableDataset):
        source = {"train": source}
    if isinstance(source, dict):
        dataset = _as_dataset_dict(source)
        options.check_for_dataset("the dataset", dataset)
        corpus = _open_dataset(dataset, options)
    elif streaming and folds is None and style_by is None and _is_hub_id(source):
        corpus = load_from_hub(str(source), streaming=True)
        options.check_for_dataset(source, corpus)
        if not is_corpus(corpus):
            raise UserError(f"{source!s} must be read whole to be split: prepare it, push that, and stream the result")
    else:
        corpus = _open_and_warn(_whole_corpus(source, options))

    if folds is not None and fold is not None:
        if isinstance(corpus, IterableDatasetDict):
            raise UserError("a stream cannot be divided into folds: give the corpus whole")
        corpus = _open_and_warn(take_fold(corpus, int(folds), int(fold)))
    if isinstance(corpus, IterableDatasetDict):
        if selection == Selection():
            return corpus
        if style_by is not None:
            raise UserError("style_by needs the corpus whole: give it to load_corpus together with streaming=True")
        selected = {
            name: split.with_format("arrow").map(selection.apply, batched=True, features=features_of(corpus))
            for name, split in corpus.items()
        }
        return IterableDatasetDict(selected).with_format(None)
    if selection != Selection():
        corpus = _open_and_warn(select(corpus, selection))
    if streaming:
        return IterableDatasetDict({name: split.to_iterable_dataset() for name, split in corpus.items()})
    return corpus


def prepare_corpus(
    source: Source,
    out: Path,
    selection: Selection,
    options: SourceOptions,
    folds: int | None = None,
    fold: int | None = None,
) -> None:
    selection.check()
    check_folds(folds, fold)
    check_unicode(out)
    with claim(out):
        folder = _whole_corpus(source, options)
        whole = read_manifest(folder)
        notes = whole["notes"]
        if folds is not None and fold is not None:
            folder = take_fold(open_prepared(folder), folds, fold)
            notes = notes + read_manifest(folder)["notes"]
        if selection != Selection():
            folder = select(open_prepared(folder), selection)
            notes = notes + read_manifest(folder)["notes"]
        copy_prepared(folder, out, Manifest(whole["skipped"], notes))
    for note in notes:
        warnings.warn(note, stacklevel=2)


def check_splits(corpus: DatasetDict) -> None:
    """Refuse a corpus that has an empty split, and say how it came to be so."""
    if isinstance(corpus, IterableDatasetDict) or all(len(corpus[name]) for name in SPLITS):
        return
    empty = next(name for name in SPLITS if not len(corpus[name]))
    total = sum(len(corpus[name]) for name in SPLITS)
    tunes = len(set(group_tunes(sketch(*(corpus[name] for name in SPLITS))))) if total else 0
    if corpus[empty].info.description == GIVEN:
        cause = "none of its melodies has the chosen meter and length"
    elif total < len(SPLITS):
        cause = f"training needs at least three different melodies, and there are {total}"
    elif tunes < len(SPLITS):
        cause = f"training needs at least three different tunes, and the {total:,} melodies are versions of {tunes}"
    elif empty == "train":
        cause = f"all {total:,} melodies are in validation or test, and those are never trained on"
    else:
        cause = f"train has {len(corpus['train']):,} of the {total:,} melodies, and none was moved from it"
    raise UserError(f"the {empty} split is empty: {cause}")


def load_split(name: str, default: str) -> Any:
    """The split that "CORPUS:SPLIT" names, or the default split of "CORPUS"."""
    source, _, split = name.rpartition(":")
    return load_corpus(source)[split] if source and split in SPLITS else load_corpus(name)[default]


def folk_folder(group_by: str | None = None) -> Path:
    return read_files(
        folk_files, DatasetInfo(dataset_name="folk", license=FOLK_TERMS), SourceOptions(group_by=group_by)
    )


def _open_and_warn(folder: Path, stacklevel: int = 3) -> DatasetDict:
    corpus, manifest = open_prepared(folder), read_manifest(folder)
    if (skipped := manifest["skipped"]) and corpus["train"].info.license != FOLK_TERMS:
        listing = f" (all are listed in {folder / MANIFEST})" if len(skipped) > 3 else ""
        warnings.warn(f"skipped {len(skipped)}: {summarize_skipped(skipped)}{listing}", stacklevel=stacklevel)
    for note in manifest["notes"]:
        warnings.warn(note, stacklevel=stacklevel)
    return corpus


def _as_dataset_dict(splits: dict[Any, Any]) -> DatasetDict:
    for kind, kind_of_dict in ((Dataset, DatasetDict), (IterableDataset, IterableDatasetDict)):
        if splits and all(isinstance(split, kind) for split in splits.values()):
            return kind_of_dict({str(name): split for name, split in splits.items()})
    raise UserError("a corpus given as a dictionary needs a Dataset for each split, such as train and test")


def _open_dataset(dataset: DatasetDict, options: SourceOptions) -> DatasetDict:
    if isinstance(dataset, IterableDatasetDict):
        if not is_corpus(dataset):
            raise UserError("a stream needs the train, validation and test splits that load_corpus gives")
        return dataset
    if is_corpus(dataset):
        for note in notes_on(dataset):
            warnings.warn(note, stacklevel=3)
        return dataset
    info = info_of(dataset)
    info.dataset_name = info.dataset_name or UNNAMED
    info.license = info.license or UNKNOWN_TERMS
    return _open_and_warn(read_dataset(dataset, info, options), stacklevel=4)


def _whole_corpus(source: Music, options: SourceOptions) -> Path:
    """A prepared folder with every melody of the source."""
    if not isinstance(source, str | os.PathLike):
        options.check_for_files("a list of melodies")
        return read_music(source, DatasetInfo(dataset_name=UNNAMED, license=UNKNOWN_TERMS), options)
    if source == "":
        raise UserError("the name of the corpus is empty")
    path = _expand(source)
    if is_prepared(path):
        return _from_disk(path, options)
    if _is_hub_id(source):
        dataset = load_from_hub(str(source))
        options.check_for_dataset(source, dataset)
        info = DatasetInfo(dataset_name=str(source), license=f"See the card of the Hub dataset {source}.")
        return read_dataset(dataset, info, options)

    options.check_for_files(source)
    name, _, local_copy = str(source).partition("=")
    if os.path.exists(path):  # noqa: PTH110  (Path.exists raises on a name that is too long)
        info = _info_from_name(path)
    elif source == "folk":
        if options.reading.track is not None or options.reading.tracks or options.reading.find_chords:
            raise UserError("folk has no tracks to choose from, or to find chords in")
        return folk_folder(options.group_by)
    elif name in DOWNLOADS:
        info = DatasetInfo(dataset_name=name, license=DOWNLOADS[name].terms)
        warnings.warn(f"terms of {name}: {info.license}", stacklevel=4)
        path = fetch(name, _expand(local_copy) if local_copy else None)
    else:
        raise ReadError(f"{source}: no such file or folder, nor one of the corpora folk, {', '.join(DOWNLOADS)}")
    try:
        return read_files(partial(find_files, path, READ_SUFFIXES), info, options)
    except UserError as error:
        raise ReadError(f"{source}: {error}") from error


def _expand(path: Source) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path.expanduser raises on a name such as ~tunes)


def _from_disk(folder: Path, options: SourceOptions) -> Path:
    """A prepared corpus, or another dataset that `save_to_disk` wrote."""
    dataset = _as_dataset_dict(open_prepared(folder))
    options.check_for_dataset(folder, dataset)
    return folder if is_corpus(dataset) else read_dataset(dataset, _info_from_name(folder), options)


def _info_from_name(path: Path) -> DatasetInfo:
    name = os.fsencode(path.resolve().name).decode(errors="replace")  # it may hold bytes that are not text
    return DatasetInfo(dataset_name=name, license=UNKNOWN_TERMS)


def _is_hub_id(source: object) -> bool:
    """A mistyped path is not sent to the Hub if its first part is a folder here."""
    return (
        isinstance(source, str)
        and bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source))
        and not os.path.exists(Path(source).parent)  # noqa: PTH110
    )
