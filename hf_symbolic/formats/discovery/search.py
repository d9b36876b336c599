"""Finding music in folders and archives."""

# Unlike Path's, the tests in os.path never raise, whatever the name or its permissions.
# ruff: noqa: PTH110, PTH112, PTH113

import os
import zipfile
from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...errors import ReadError
from .file_names import is_litter, natural_order, readable_name, suffix_of
from .file_types import COMPRESSIONS, MIDI_START, UNREAD_SUFFIXES, ascii_part, looks_like_abc, may_be_music_xml
from .loading import MAX_ARCHIVE_BYTES, cause_of, check_regular, check_size, load_file, load_member, open_zip

MAX_ARCHIVE_DEPTH = 3
_XML_HEAD_BYTES = 2**16
_ZIP_UTF8_FLAG = 0x800


class File(NamedTuple):
    name: str
    load: Callable[[], bytes]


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
        check_regular(path)
        yield from search.in_zip(path, "", depth=1)
    else:
        yield File(readable_name(path.name), partial(load_file, path))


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
                yield from self._if_music(File(name, partial(load_file, path)))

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
        return data.startswith(b"PK") or may_be_music_xml(ascii_part(data[:_XML_HEAD_BYTES]))
    return data.startswith(MIDI_START) or looks_like_abc(ascii_part(data))


def _member_name(member: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 names without saying so, and zipfile then takes them for code page 437."""
    name = member.filename.replace("\\", "/")
    try:
        return name if member.flag_bits & _ZIP_UTF8_FLAG else name.encode("cp437").decode()
    except UnicodeError:
        return name


class _Entry(NamedTuple):
    name: str
    path: str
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
                yield _Entry(name, path, "a broken link" if is_link and not os.path.exists(path) else "")
        elif not is_litter(f"{name}/file".lstrip("/")):
            seen.add(path)
            try:
                with os.scandir(path) as listing:
                    children = sorted(listing, key=lambda child: child.name)
            except OSError as error:
                yield _Entry(name or ".", path, f"the folder cannot be read ({cause_of(error)})")
                continue
            for child in children:
                child_name = f"{name}/{readable_name(child.name)}".lstrip("/")
                if child.is_symlink():
                    waiting.append((child_name, os.path.realpath(child.path), True))
                else:
                    waiting.appendleft((child_name, child.path, False))
