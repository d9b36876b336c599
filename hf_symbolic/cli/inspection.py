"""The `inspect` command."""

import argparse
import warnings
from collections.abc import Iterable
from pathlib import Path

from ..encodings import DEFAULT_ENCODING, Settings, get_grammar
from ..errors import EncodingError, ReadError
from ..formats import Outcome, Track, scan, scan_files, summarize_skipped
from ..melody import off_grid_warning
from ..report.tables import printable
from ..training.recipe import Recipe
from .recipe_flags import given_settings

_MELODIES_SHOWN, _TOKENS_SHOWN, _SKIPPED_SHOWN = 10, 48, 20


def inspect(arguments: argparse.Namespace) -> None:
    """Show what was read, what was skipped and why, and the tokens."""
    recipe = Recipe(**given_settings(arguments))
    settings = {
        name: value for name in ("pitch", "resolution", "positions") if (value := getattr(recipe, name)) is not None
    }
    encoding = get_grammar(recipe.encoding or DEFAULT_ENCODING, Settings(**settings)).encoding
    names = encoding.vocabulary.tokens
    skipped = []
    read = notes = moved = dropped = tokens = bars = 0
    for source, melody, reason in _outcomes(arguments.path, recipe.track):
        if melody is None:
            skipped.append(f"{source}: {reason}")
            continue
        rounded = melody.quantize(encoding.resolution)
        read, notes, moved, dropped = read + 1, notes + len(melody), moved + rounded.moved, dropped + rounded.dropped
        try:
            ids = encoding.encode(rounded.melody)
            tokens, bars = tokens + len(ids) - 1, bars + melody.bars
            shown = ids if arguments.all else ids[:_TOKENS_SHOWN]
            text = " ".join(names[token] for token in shown) + " ..." * (len(shown) < len(ids))
        except EncodingError as error:
            skipped.append(f"{source}: read, but not encoded: {error}")
            text = f"not encoded: {error}"
        if arguments.all or read <= _MELODIES_SHOWN:
            about = [
                f"{len(melody)} notes",
                f"{melody.bars} bars of {melody.meter}",
                melody.key,
                melody.track and f"track {melody.track}",
            ]
            print(
                printable(f"{source}: {melody.title!r}, {', '.join(str(part) for part in about if part)}"),
                text,
                sep="\n  ",
            )
    if not read:
        raise ReadError(summarize_skipped(skipped))

    for line in skipped if arguments.all else skipped[:_SKIPPED_SHOWN]:
        print(f"skipped {printable(line)}")
    more = not arguments.all and (read > _MELODIES_SHOWN or len(skipped) > _SKIPPED_SHOWN)
    print(f"{read:,} read, {len(skipped):,} skipped" + " (--all lists them all)" * more)
    grid = f"{encoding.resolution} steps a quarter move {moved:,} of {notes:,} notes and drop {dropped:,}"
    print(f"{encoding.name}: {tokens:,} tokens, {tokens / max(bars, 1):.1f} a bar; {grid}")
    if message := off_grid_warning(encoding.resolution, notes, moved, dropped):
        warnings.warn(message, stacklevel=1)


def _outcomes(source: str, track: Track) -> Iterable[Outcome]:
    """Plain files are read directly, since importing `datasets` takes a second."""
    from ..data.sources import folk_files, is_plain_path

    if is_plain_path(source):
        return scan(Path(source), track)
    if source == "folk":
        return scan_files(folk_files())
    from ..data.corpus import load_corpus
    from ..data.rows import iterate_melodies

    splits = load_corpus(source, track=track).values()
    return (Outcome(*row) for split in splits for row in zip(split["source"], iterate_melodies(split), strict=True))
