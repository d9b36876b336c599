"""The corpora known by name."""

import errno
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ..errors import UserError
from ..formats.discovery.search import File, find_files
from .cache import cached

INDEX = "dataset_dict.json"  # marks a prepared folder
UNKNOWN_TERMS = "Not recorded."
FOLK_COLLECTIONS = ("airdsAirs", "oneills1850", "ryansMammoth")
FOLK_TERMS = (
    "Aird's Airs, O'Neill's Music of Ireland and Ryan's Mammoth Collection, as distributed with music21. "
    "The tunes are out of copyright; the transcriptions belong to their transcribers, and music21's "
    "corpus licence warns that commercial use may be restricted."
)


class Download(NamedTuple):
    url: str
    sha256: str
    filename: str
    terms: str


DOWNLOADS = {
    "wikifonia": Download(
        "http://www.synthzone.com/files/Wikifonia/Wikifonia.zip",
        "e7bce509462a73cee175308b6a3cdafa9effd6e8958b3ce03b4edb293cc6b691",
        "Wikifonia.zip",
        "Lead sheets by the users of Wikifonia. Most of the songs are in copyright: do not redistribute them.",
    ),
    "folk-rnn": Download(
        "https://raw.githubusercontent.com/IraKorshunova/folk-rnn/bc45ed73e7cb949940277b9bc5a8597c94f0dc99/data/data_v2",
        "4fcefca703b8ef19b23b053e18f38969b0015bc60c3652465487bc288d3d0521",
        "data_v2.txt",
        "folk-rnn's data_v2 (Sturm, Santos, Ben-Tal and Korshunova), published under the MIT licence and made from "
        "transcriptions by users of thesession.org, whose own current data has stricter terms.",
    ),
    "nottingham": Download(
        "http://ifdo.ca/~seymour/nottingham/nottingham_database.zip",
        "f79a4bffe78b16d630d4d69f9c62775a7aa246d0973c4d8714ab6c5139ff5a3b",
        "nottingham_database.zip",
        "The Nottingham Music Database, in the ABC edition on Seymour Shlien's site. Check its terms before reuse.",
    ),
}


def is_prepared(folder: Path) -> bool:
    return os.path.isfile(folder / INDEX)  # noqa: PTH113  (Path.is_file raises where it may not look)


def is_plain_path(source: str) -> bool:
    """Music files, as against a corpus that is prepared, named or on the Hub."""
    return Path(source).exists() and not is_prepared(Path(source))


def folk_files() -> Iterator[File]:
    """The built-in corpus. Importing music21 takes seconds, so its folder is looked up instead."""
    spec = find_spec("music21")
    corpus = Path(spec.origin).parent / "corpus" if spec and spec.origin else None
    if not corpus or not all((corpus / name).is_dir() for name in FOLK_COLLECTIONS):
        raise UserError("the folk corpus comes with music21, which is missing or has no corpus: pip install music21")
    for name in FOLK_COLLECTIONS:
        for file in find_files(corpus / name, [".abc"]):
            yield File(f"{name}/{file.name}", file.load)


def fetch(name: str, local_copy: Path | None = None) -> Path:
    """The path of a named download, checked against its hash."""
    import pooch

    download = DOWNLOADS[name]
    if local_copy:
        if not local_copy.is_file() or pooch.file_hash(str(local_copy)) != download.sha256:
            raise UserError(f"{local_copy} is not the published {name} file; give its path alone to read it as it is")
        return local_copy

    def retrieve(folder: Path) -> None:
        try:
            pooch.retrieve(download.url, download.sha256, download.filename, folder, progressbar=True)
        except ValueError as error:
            raise UserError(f"{download.url} no longer matches its published hash, so it was not kept") from error
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # the cache tries elsewhere
            raise UserError(f"cannot download {download.url}: fetch it yourself and give {name}=PATH") from error

    return cached("downloads", download.sha256, retrieve) / download.filename
