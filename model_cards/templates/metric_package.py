"""The part of hf_symbolic that reads and measures melodies, in one file, since `evaluate` downloads no folders."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path
from types import ModuleType

# Publishing fills in these two. The package has a name of its own, so that an installed hf_symbolic is not disturbed.
PACKAGE = ""
SOURCES: dict[str, str] = {}

_folder = tempfile.TemporaryDirectory(prefix="melody_scores-")
for _name, _source in SOURCES.items():
    _file = Path(_folder.name, PACKAGE, _name)
    _file.parent.mkdir(parents=True, exist_ok=True)
    _file.write_text(_source, encoding="utf-8")
sys.path.append(_folder.name)


def module(name: str) -> ModuleType:
    return import_module(f"{PACKAGE}.{name}")
