"""Writing results without losing what is already there.

The rule: a command claims its output folder before it starts work, and deletes or replaces only what it made.
"""

import json
import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from .errors import UserError

DRAFT = ".unfinished"
LOCK = ".hf_symbolic.lock"


class FolderInUseError(UserError):
    """Another process is writing to the folder."""


def contents(folder: Path) -> list[Path]:
    """What is in a folder, less the lock and the drafts that a killed command leaves."""
    if not folder.is_dir():
        return []
    return [path for path in folder.iterdir() if path.name != LOCK and not _is_draft(path)]


def is_unused(folder: Path) -> bool:
    return not contents(folder) and (folder.is_dir() or not os.path.lexists(folder))


def unused_path(stem: str, suffix: str = "") -> Path:
    """A name in the working folder that nothing has yet: the stem, or else the stem with -2, -3 and so on."""
    names = (f"{stem}-{number}{suffix}" if number > 1 else stem + suffix for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


@contextmanager
def claim(
    folder: Path, is_ours: Callable[[Path], bool] = is_unused, advice: str = "choose another name"
) -> Iterator[None]:
    """Make a folder and keep other commands out of it. It must be unused, or work to go on with (`is_ours`).

    The system lets go of the lock if the process is killed. A new folder that is left empty is removed again.
    """
    from filelock import FileLock, Timeout

    def check_usable() -> None:
        if not is_unused(folder) and not is_ours(folder):
            raise UserError(f"{folder} already exists and is never overwritten: {advice}")

    if not os.path.exists(folder / LOCK):  # noqa: PTH110  (Path.exists raises where it may not look)
        check_usable()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise FolderInUseError(f"{folder} is in use by another command: wait for it, or choose another name") from error
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {describe(error)}") from error
    try:
        check_usable()
        yield
    finally:
        with suppress(OSError):
            (folder / LOCK).unlink()
        lock.release()
        for path in made:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to make a file or a folder, so that it appears at `path` whole or not at all."""
    path = path.resolve()  # a link stays, and its target is replaced
    draft = path.with_name(f"_{os.getpid()}-{path.name[:50]}{DRAFT}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {describe(error)}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


def write_whole(file: Path, content: str | bytes) -> None:
    """After a kill or a failure, the file is either whole or as it was."""
    with drafting(file) as draft:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def describe(error: OSError) -> str:
    """The cause in words, with no error number."""
    return error.strerror.lower() if error.strerror else str(error)


def read_json(file: Path, *required: str) -> dict[str, Any]:
    """A record that this package wrote, with at least the `required` keys."""
    try:
        record = json.loads(file.read_bytes())
    except OSError as error:
        raise UserError(f"cannot read {file}: {describe(error)}") from error
    except ValueError as error:
        raise UserError(f"{file} is damaged: it is not whole JSON") from error
    if not isinstance(record, dict):
        raise UserError(f"{file} is damaged: it holds no named values")
    for key in required:
        if key not in record:
            raise UserError(f"{file} is damaged: it has no {key!r}")
    return record


def to_json(data: Any, indent: int | None = 1) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    return json.dumps(_finite(data), indent=indent, allow_nan=False) + "\n"


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def _is_draft(path: Path) -> bool:
    return path.name.startswith("_") and path.name.endswith(DRAFT)
