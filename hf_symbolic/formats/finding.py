"""Finding music in folders and archives, and loading it within size limits."""

# Unlike Path's, the tests in os.path never raise, whatever the name or its permissions.
# ruff: noqa: PTH110, PTH112, PTH113, PTH114

import io
import lzma
import os
import re
import stat
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

from ..errors import ReadError
from ..files import describe
from .sniffing import COMPRESSIONS, MIDI_START, UNREAD_SUFFIXES, looks_like_abc, may_be_a_score

MEGABYTE = 2**20
MAX_FILE_BYTES = 256 * MEGABYTE
MAX_ARCHIVE_BYTES = 4096 * MEGABYTE
MAX_ARCHIVE_DEPTH = 3
_XML_HEAD_BYTES = 2**16
_ZIP_UTF8_FLAG = 0x800
# Everything that zipfile raises on damaged, encrypted or oddly compressed archives.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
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
    is_hidden = any(folder.startswith(".") and folder != ".." for folder in folders)
    return is_hidden or file.startswith("._") or "__MACOSX" in folders


def readable_name(name: str) -> str:
    """A file name as text. Bytes that are not UTF-8 are taken for Western European letters."""
    data = name.encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("windows-1252", errors="replace")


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
        raise ReadError(_cause(error)) from error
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


def _load(path: Path) -> bytes:
    try:
        _check_regular(path)
        check_size(path.stat().st_size, MAX_FILE_BYTES)
        return path.read_bytes()
    except OSError as error:
        raise ReadError(_cause(error)) from error


def _check_regular(path: Path) -> None:
    """Reading a pipe or a device may never end."""
    if os.path.islink(path) and not os.path.exists(path):
        raise ReadError("a broken link")
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise ReadError(_cause(error)) from error
    if not stat.S_ISREG(mode):
        raise ReadError("a pipe or a device, not a file")


def _cause(error: OSError) -> str:
    return "no such file or folder" if isinstance(error, FileNotFoundError) else describe(error)


def _refused(name: str, reason: str) -> File:
    """A file whose loading fails, so that it is listed with the reason."""

    def load() -> bytes:
        raise ReadError(reason)

    return File(name, load)


def find_files(path: Path, suffixes: Collection[str]) -> Iterator[File]:
    """One file, or the music in a folder or zip archive, named relative to it.

    Every file under `path` is given unless it is plainly not music. Where there is or may be music
    that cannot be reached, such as an unreadable folder, the file's `load` raises `ReadError`.
    """
    search = _Search(suffixes)
    if os.path.isdir(path):
        yield from search.in_folder(path)
    elif not os.path.lexists(path):
        raise ReadError("no such file or folder")
    elif suffix_of(path.name) == ".zip":
        _check_regular(path)
        yield from search.in_zip(path, "", depth=1)
    else:
        yield File(readable_name(path.name), partial(_load, path))


class _Search:
    """Decides which files count as music, alike in folders and in archives."""

    def __init__(self, suffixes: Collection[str]) -> None:
        self.suffixes = suffixes
        self.unzipped_bytes = 0  # of one archive and those inside it

    def in_folder(self, folder: Path) -> Iterator[File]:
        entries = _walk(folder, self._has_music_name)
        for name, path, problem in sorted(entries, key=lambda entry: natural_order(entry.name)):
            if problem:
                yield _refused(name, problem)
            elif suffix_of(name) == ".zip" and os.path.isfile(path):
                yield from self._in_inner_zip(name, partial(Path, path), depth=1)
            else:
                yield from self._if_music(File(name, partial(_load, path)))

    def in_zip(self, source: Path | bytes, prefix: str, depth: int) -> Iterator[File]:
        if depth > MAX_ARCHIVE_DEPTH:
            raise ReadError(f"zip archives are nested deeper than the limit of {MAX_ARCHIVE_DEPTH}")
        archive = open_zip(source)  # it closes with the last of its files
        if depth == 1:
            self.unzipped_bytes = 0
        self.unzipped_bytes += sum(member.file_size for member in archive.infolist())
        check_size(self.unzipped_bytes, MAX_ARCHIVE_BYTES, "the unzipped archive")
        members = [(_member_name(member), member) for member in archive.infolist()]
        for name, member in sorted(members, key=lambda named: natural_order(named[0])):
            if name.endswith("/") or not self._has_music_name(name):
                continue
            load = partial(load_member, archive, member)
            if suffix_of(name) == ".zip":
                yield from self._in_inner_zip(prefix + name, load, depth + 1)
            else:
                yield from self._if_music(File(prefix + name, load))

    def _in_inner_zip(self, name: str, source: Callable[[], Path | bytes], depth: int) -> Iterator[File]:
        try:
            yield from self.in_zip(source(), f"{name}/", depth)
        except ReadError as error:
            yield _refused(name, str(error))

    def _has_music_name(self, name: str) -> bool:
        suffix = suffix_of(name)
        if suffix in COMPRESSIONS:
            suffix = suffix_of(name[: name.lower().rindex(suffix)])  # that of what is inside
        return (suffix in self.suffixes or suffix in ("", ".zip", *UNREAD_SUFFIXES)) and not is_litter(name)

    def _if_music(self, file: File) -> Iterator[File]:
        suffix = suffix_of(file.name)
        if suffix in UNREAD_SUFFIXES:
            yield _refused(file.name, unread_format(suffix))
        elif suffix not in ("", ".txt", ".xml") or _may_hold_music(file):
            yield file


def unread_format(suffix: str) -> str:
    return f"{suffix} files cannot be read: unpack it, or export it as MusicXML, MIDI or ABC"


def _may_hold_music(file: File) -> bool:
    """Look inside a file whose suffix is used for other things too."""
    try:
        data = file.load()
    except ReadError:
        return True
    suffix = suffix_of(file.name)
    if suffix == ".xml":
        return data.startswith(b"PK") or may_be_a_score(_ascii_part(data[:_XML_HEAD_BYTES]))
    return data.startswith(MIDI_START) or looks_like_abc(_ascii_part(data))


def _ascii_part(data: bytes) -> str:
    """Enough of a text to recognise it by, whether it is UTF-8, Latin-1 or UTF-16."""
    return data.replace(b"\0", b"").decode("ascii", errors="ignore")


def _member_name(member: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 names without saying so, and zipfile then takes them for code page 437."""
    name = member.filename.replace("\\", "/")
    try:
        return name if member.flag_bits & _ZIP_UTF8_FLAG else name.encode("cp437").decode()
    except UnicodeError:
        return name


class _Entry(NamedTuple):
    name: str
    path: Path
    problem: str = ""


def _walk(root: Path, is_wanted: Callable[[str], bool]) -> Iterator[_Entry]:
    """The wanted files and the unreadable folders. Links are followed last, and only to what is new."""
    real_root = os.path.realpath(root)
    seen = {str(folder) for folder in Path(real_root).parents}  # a link to one of these is a loop
    waiting = deque([("", real_root, False)])  # the name, the real path, and whether it is a link
    while waiting:
        name, path, is_link = waiting.popleft()
        if path in seen:
            continue
        if not os.path.isdir(path):
            if is_wanted(name):
                seen.add(path)
                yield _Entry(name, Path(path), "a broken link" if is_link and not os.path.exists(path) else "")
        elif not is_litter(f"{name}/file".lstrip("/")):
            seen.add(path)
            try:
                with os.scandir(path) as listing:
                    children = sorted(listing, key=lambda child: child.name)
            except OSError as error:
                yield _Entry(name or ".", Path(path), f"the folder cannot be read ({_cause(error)})")
                continue
            for child in children:
                child_name = f"{name}/{readable_name(child.name)}".lstrip("/")
                if child.is_symlink():
                    waiting.append((child_name, os.path.realpath(child.path), True))
                else:
                    waiting.appendleft((child_name, child.path, False))
