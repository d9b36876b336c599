"""What the name of a file says."""

import re

_SUFFIX = re.compile(r"(?<=[^/])(\.(?!\d+$)[^./]+)(?:\.\d+)?$")
_NUMBER = re.compile(r"(\d+)")


def suffix_of(name: str) -> str:
    """The lower-case suffix, less the `.1` that a second download gets."""
    match = _SUFFIX.search(name)
    return match[1].lower() if match else ""


def natural_order(name: str) -> list[str]:
    """A sort key that puts 2.mid before 10.mid."""
    return [part.zfill(20) if part.isdigit() else part for part in _NUMBER.split(name)] + [name]


def is_litter(name: str) -> bool:
    """Hidden folders, and the resource forks that macOS leaves in archives."""
    *folders, file = name.rstrip("/").split("/")
    is_hidden = any(folder.startswith(".") and folder not in (".", "..") for folder in folders)
    return is_hidden or file.startswith("._") or "__MACOSX" in folders


def readable_name(name: str) -> str:
    """A file name as text. Bytes that are not UTF-8 are taken for Western European letters."""
    data = name.encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("windows-1252", errors="replace")
