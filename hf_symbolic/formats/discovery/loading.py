"""Loading files and members of zip archives, within size limits."""

# Unlike Path's, the tests in os.path never raise, whatever the name or its permissions.
# Making a Path also takes as long as reading a short tune.
# ruff: noqa: PTH114, PTH116, PTH123

import io
import lzma
import os
import stat
import zipfile
import zlib
from pathlib import Path

from ...errors import ReadError
from ...files import describe

MEGABYTE = 2**20
MAX_FILE_BYTES = 256 * MEGABYTE
MAX_ARCHIVE_BYTES = 4096 * MEGABYTE
# Everything that zipfile raises on damaged, encrypted or oddly compressed archives.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)


def decode_text(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""


def check_size(size: int, limit: int, what: str = "the file") -> None:
    if size > limit:
        raise ReadError(f"{what} is larger than the limit of {limit // MEGABYTE:,} MB")


def open_zip(source: Path | bytes) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except PermissionError as error:
        raise ReadError(cause_of(error)) from error
    except _ZIP_ERRORS as error:
        raise ReadError("not a zip archive, or a truncated one") from error
    check_size(sum(member.file_size for member in archive.infolist()), MAX_ARCHIVE_BYTES, "the unzipped archive")
    return archive


def load_member(archive: zipfile.ZipFile, name: str | zipfile.ZipInfo, limit: int = MAX_FILE_BYTES) -> bytes:
    size = (archive.getinfo(name) if isinstance(name, str) else name).file_size
    check_size(size, limit, "the unzipped file")
    try:
        with archive.open(name) as member:
            return member.read(size)
    except _ZIP_ERRORS as error:
        raise ReadError(f"the zip archive is damaged or encrypted ({error})") from error


def load_file(path: str | Path) -> bytes:
    check_size(check_regular(path).st_size, MAX_FILE_BYTES)
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise ReadError(cause_of(error)) from error


def check_regular(path: str | Path) -> os.stat_result:
    """The status of a regular file. Reading a pipe or a device may never end."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise ReadError("a broken link" if os.path.islink(path) else cause_of(error)) from error
    if not stat.S_ISREG(status.st_mode):
        raise ReadError("a pipe or a device, not a file")
    return status


def cause_of(error: OSError) -> str:
    return "no such file or folder" if isinstance(error, FileNotFoundError) else describe(error)
