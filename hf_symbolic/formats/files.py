"""Finding music in folders and archives, and loading it within size limits."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

from ..errors import ReadError

MEGABYTE = 2**20
MAX_FILE_BYTES = 256 * MEGABYTE
MAX_ARCHIVE_BYTES = 4096 * MEGABYTE
# Everything that zipfile raises on damaged, encrypted or oddly compressed archives.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_SUFFIX = re.compile(r"(?<=[^/])(\.(?!\d+$)[^./]+)(?:\.\d+)?$")


class File(NamedTuple):
    name: str
    load: Callable[[], bytes]


def suffix_of(name: str) -> str:
    """The lower-case suffix, less the `.1` that a second download gets."""
    match = _SUFFIX.search(name)
    return match[1].lower() if match else ""


def natural_order(name: str) -> list[str]:
    """A sort key that puts 2.mid before 10.mid."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)] + [name]


def is_litter(name: str) -> bool:
    """Hidden folders, and the resource forks that macOS leaves in archives."""
    *folders, file = PurePath(name).parts or ("",)
    return file.startswith("._") or any(folder.startswith(".") or folder == "__MACOSX" for folder in folders)


def decode_text(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""


def check_size(size: int, limit: int, what: str = "the file") -> None:
    if size > limit:
        raise ReadError(f"{what} is larger than the limit of {limit // MEGABYTE:,} MB")


def open_zip(source: Path | bytes) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except _ZIP_ERRORS as error:
        raise ReadError("not a zip archive, or a truncated one") from error
    check_size(sum(member.file_size for member in archive.infolist()), MAX_ARCHIVE_BYTES, "the unzipped archive")
    return archive


def load_member(archive: zipfile.ZipFile, name: str, limit: int = MAX_FILE_BYTES) -> bytes:
    size = archive.getinfo(name).file_size
    check_size(size, limit, "the unzipped file")
    try:
        with archive.open(name) as member:
            return member.read(size)
    except _ZIP_ERRORS as error:
        raise ReadError(f"the zip archive is damaged or encrypted ({error})") from error


def _load(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size, MAX_FILE_BYTES)
        return path.read_bytes()
    except OSError as error:
        raise ReadError(str(error.strerror).lower()) from error


def find_files(path: Path, suffixes: Collection[str]) -> Iterator[File]:
    """One file, or those with the given suffixes in a folder or zip archive, named relative to it."""

    def wanted(names: list[str]) -> list[str]:
        return sorted((n for n in names if suffix_of(n) in suffixes and not is_litter(n)), key=natural_order)

    if path.is_dir():
        for name in wanted([file.relative_to(path).as_posix() for file in path.rglob("*")]):
            if not (path / name).is_dir():
                yield File(name, partial(_load, path / name))
    elif not path.exists():
        raise ReadError("no such file or folder")
    elif suffix_of(path.name) == ".zip":
        with open_zip(path) as archive:
            for name in wanted([member.filename for member in archive.infolist() if not member.is_dir()]):
                yield File(name, partial(load_member, archive, name))
    else:
        yield File(path.name, partial(_load, path))
