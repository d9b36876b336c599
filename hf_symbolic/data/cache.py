"""The cache: folders that are built once, and again when their input, their settings or this package's code changes.

It never changes a result. An entry's checksum is tested each time it is used, and an entry that cannot be stored is
built in a temporary folder.
"""

import atexit
import hashlib
import json
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from ..errors import UserError
from ..files import DRAFT, describe

if TYPE_CHECKING:
    from ..tokenizer import MelodyTokenizer

Build = Callable[[Path], object]

SEAL = ".checksum.json"
_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("beautifulsoup4", "datasets", "miditoolkit", "music21", "numpy", "pyarrow", "scipy", "symusic")
_BLOCK_BYTES = 2**20


def cache_key(*inputs: object) -> str:
    return hashlib.sha256(json.dumps([_code_digest(), inputs], default=str).encode()).hexdigest()[:32]


def tokens_key(tokenizer: "MelodyTokenizer", *inputs: object) -> str | None:
    """The key of something made with a tokenizer.

    A user's own encoding has none, since it may depend on any constant, helper or file of theirs.
    """
    return cache_key(tokenizer.identity, inputs) if tokenizer.is_built_in else None


def cached(kind: str, key: str | None, build: Build) -> Path:
    """A folder that `build` has filled, now or earlier. With no key, it is built afresh and lasts until exit."""
    if key is not None:
        # Arrow cannot write under a path that is not Unicode.
        with suppress(OSError, UnicodeEncodeError):
            return _entry(_cache_folder(kind) / key, build)
    try:
        if key is None:
            return _entry(Path(tempfile.mkdtemp(dir=_temporary_cache()), kind), build)
        return _entry(_temporary_cache() / f"{kind}-{key}", build)
    except OSError as error:
        raise UserError(f"cannot write to the cache or to a temporary folder: {describe(error)}") from error


def _cache_folder(kind: str) -> Path:
    # Imported late, since it reads the environment that the command line sets.
    from huggingface_hub import cached_assets_path

    try:
        return cached_assets_path("hf_symbolic", kind)
    except ValueError as error:  # a file is in the way
        raise NotADirectoryError(str(error)) from error


@cache
def _temporary_cache() -> Path:
    folder = tempfile.mkdtemp(prefix="hf_symbolic-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _entry(folder: Path, build: Build) -> Path:
    if _is_intact(folder):
        return folder
    with FileLock(folder.with_suffix(".lock")):
        if _is_intact(folder):  # another process built it meanwhile
            return folder
        draft = folder.with_suffix(DRAFT)
        shutil.rmtree(draft, ignore_errors=True)
        try:
            draft.mkdir()
            build(draft)
            names = sorted(file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file())
            (draft / SEAL).write_text(json.dumps({"files": names, "checksum": _checksum(draft, names)}))
            shutil.rmtree(folder, ignore_errors=True)
            draft.replace(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def _is_intact(folder: Path) -> bool:
    try:
        seal = json.loads((folder / SEAL).read_bytes())
        return bool(seal["checksum"] == _checksum(folder, seal["files"]))
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _checksum(folder: Path, names: list[str]) -> int:
    checksum = zlib.crc32(json.dumps(names).encode())
    for name in names:
        with (folder / name).open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                checksum = zlib.crc32(block, checksum)
    return checksum


@cache
def _code_digest() -> str:
    """A hash of this package's source and its libraries' versions, so that an upgrade never meets stale entries."""
    digest = hashlib.sha256()
    for file in sorted(_PACKAGE.rglob("*.py")):
        digest.update(file.relative_to(_PACKAGE).as_posix().encode() + file.read_bytes())
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            digest.update(f"{library} {metadata.version(library)}".encode())
    return digest.hexdigest()
