"""What the names of a corpus's files and folders say about its melodies: their splits, groups and styles."""

import os
import re
from collections.abc import Sequence

from datasets.data_files import SPLIT_KEYWORDS

from ..errors import UserError

_SPLIT_OF_WORD = {word: str(split) for split, words in SPLIT_KEYWORDS.items() for word in words}
# A split's folder or file is at the top, or one folder down, as in jigs/train and reels/train.
_MAX_DEPTH = 2
_FILE = re.compile(r"(?P<stem>[^.]*)\.\w+(?P<in_book>, tune \d+)?")


def split_named(word: str) -> str | None:
    """The split that `datasets` knows by this word: "validation" for "Dev"."""
    return _SPLIT_OF_WORD.get(word.lower())


def given_splits(sources: Sequence[str]) -> list[str | None]:
    """The split that each melody's source puts it in, if any."""
    paths = _below_shared_folders(sources)
    splits = [_split_of(path, lone_tunes=True) for path in paths]
    if None in splits:
        # Among other music, test.mid is a tune with that title.
        splits = [_split_of(path, lone_tunes=False) for path in paths]
    # One name for everything divides nothing.
    return splits if len(set(splits)) > 1 else [None] * len(splits)


def top_folders(sources: Sequence[str]) -> list[str | None]:
    """Each source's first folder, passing over those that hold the whole corpus or are named for a split.

    >>> top_folders(["all/train/jazz/1950/a.mid", "all/polka/b.mid", "all/c.mid"])
    ['jazz', 'polka', None]
    """
    unsplit = ["/".join(name for name in source.split("/") if not split_named(name)) for source in sources]
    return [path[0].removesuffix(".zip") if len(path) > 1 else None for path in _below_shared_folders(unsplit)]


def found_by_pattern(setting: str, pattern: str, sources: Sequence[str]) -> list[str | None]:
    """What a pattern's first group matches in each file's name, or else in its path. `setting` is named in errors."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UserError(f"{setting} {pattern!r} is not a regular expression: {error}") from error
    paths = [re.sub(r", tune \d+$", "", source) for source in sources]
    matches = [compiled.search(path.rpartition("/")[2]) or compiled.search(path) for path in paths]
    if not any(matches):
        raise UserError(f"{setting} {pattern!r} is no column, and matches no file's name, such as {paths[0]}")
    return [match[min(compiled.groups, 1)] if match else None for match in matches]


def _below_shared_folders(sources: Sequence[str]) -> list[list[str]]:
    paths = [source.split("/") for source in sources]
    shared = len(os.path.commonprefix([path[:-1] for path in paths]))  # noqa: RUF071  (of lists, not of text)
    return [path[shared:] for path in paths]


def _split_of(path: list[str], lone_tunes: bool) -> str | None:
    *folders, file = path
    words = [folder.lower().removesuffix(".zip") for folder in folders]
    if (match := _FILE.fullmatch(file)) and (lone_tunes or match["in_book"]):
        words.append(match["stem"])
    return next(filter(None, map(split_named, words[:_MAX_DEPTH])), None)
