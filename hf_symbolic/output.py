"""Writing results without losing what is already there."""

import json
import math
from pathlib import Path
from typing import Any

from .errors import UserError

DRAFT = ".unfinished"


def is_unused(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def check_unused(folder: Path, advice: str = "choose another name") -> None:
    if not is_unused(folder):
        raise UserError(f"{folder} already exists and is never overwritten: {advice}")


def to_json(data: Any, indent: int | None = 1) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    return json.dumps(_finite(data), indent=indent, allow_nan=False) + "\n"


def write_whole(file: Path, text: str) -> None:
    """After a kill, the file is either whole or as it was."""
    draft = file.with_name(f"_{file.name}{DRAFT}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
