"""Finding the split that a corpus came with, in the names of its folders and files."""

import os
import re
from collections.abc import Sequence

from datasets.data_files import SPLIT_KEYWORDS

_SPLIT_OF_WORD = {word: str(split) for split, words in SPLIT_KEYWORDS.items() for word in words}
# A split's folder or file is at the top, or one folder down, as in jigs/train and reels/train.
_MAX_DEPTH = 2
_FILE = re.compile(r"(?P<stem>[^.]*)\.\w+(?P<in_book>, tune \d+)?")


def split_named(word: str) -> str | None:
    """The split that `datasets` knows by this word: "validation" for "Dev"."""
    return _SPLIT_OF_WORD.get(word.lower())


def given_splits(sources: Sequence[str]) -> list[str | None]:
    """The split that each melody's source puts it in, if any."""
    paths = [source.split("/") for source in sources]
    wrapping = len(os.path.commonprefix([path[:-1] for path in paths]))  # noqa: RUF071  (of lists, not of text)
    paths = [path[wrapping:] for path in paths]
    splits = [_split_of(path, lone_tunes=True) for path in paths]
    if None in splits:
        # Among other music, test.mid is a tune with that title.
        splits = [_split_of(path, lone_tunes=False) for path in paths]
    # One name for everything divides nothing.
    return splits if len(set(splits)) > 1 else [None] * len(splits)


def _split_of(path: list[str], lone_tunes: bool) -> str | None:
    *folders, file = path
    words = [folder.lower().removesuffix(".zip") for folder in folders]
    if (match := _FILE.fullmatch(file)) and (lone_tunes or match["in_book"]):
        words.append(match["stem"])
    return next(filter(None, map(split_named, words[:_MAX_DEPTH])), None)
