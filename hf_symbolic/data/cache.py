"""Folders that are made once, and again when their input, their settings or this package changes."""

import hashlib
import inspect
import json
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from datasets.fingerprint import Hasher
from huggingface_hub import cached_assets_path

from ..encodings import Encoding

_PACKAGE = Path(__file__).parents[1]


def cache_folder(kind: str) -> Path:
    return cached_assets_path("hf_symbolic", kind)


@cache
def _code_digest() -> str:
    """A mended reader or encoding must not be hidden by what the old one left."""
    parts = ("melody.py", "key.py", "formats/*.py", "encodings/*.py", "data/*.py", "measures/ngram.py")
    files = sorted(file for part in parts for file in _PACKAGE.glob(part))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def cache_key(*inputs: object) -> str:
    return hashlib.sha256(json.dumps([_code_digest(), inputs], default=str).encode()).hexdigest()[:32]


def encoding_digest(encoding: Encoding[Any]) -> str:
    """This covers an encoding's code too, since a user may be editing their own."""
    code = [method.__code__ for _, method in inspect.getmembers(type(encoding), inspect.isfunction)]
    return str(Hasher.hash([code, vars(encoding.settings), encoding.vocabulary.tokens]))


def cached(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    folder = cache_folder(kind) / key
    if not folder.exists():
        build_whole(folder, build)
    return folder


def build_whole(folder: Path, build: Callable[[Path], object]) -> None:
    """Fill a folder under another name, so that it appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=folder.parent))
    try:
        (scratch / "draft").mkdir()
        build(scratch / "draft")
        if not folder.exists() or not any(folder.iterdir()):  # another process may have finished first
            (scratch / "draft").replace(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
