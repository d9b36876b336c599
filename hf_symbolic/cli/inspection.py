"""The `inspect` command."""

import argparse
import warnings
from bisect import bisect_right

from ..analysis.bars import Bars
from ..formats.chords.names import unread_remark
from ..formats.doubts import named_bars
from ..formats.score.route import odd_bars
from ..melody import Melody, off_grid_warning
from ..report.tables.table import printable
from ..training.recipe import READING, Recipe
from ..workflows.inspection import Inspected, Inspection
from .common import CORPUS_HELP, AddCommand
from .recipe_flags import add_setting_flags, given_settings

_MELODIES_SHOWN, _TOKENS_SHOWN, _SKIPPED_SHOWN = 10, 48, 20
_BARS_OF_CHORDS_SHOWN = 16


def add_commands(add: AddCommand) -> None:
    command = add(inspect)
    command.add_argument("path", help=CORPUS_HELP)
    command.add_argument("--all", action="store_true", help="show every melody, every token and everything skipped")
    add_setting_flags(command, "encoding", "pitch", "resolution", "positions", *READING)


def inspect(arguments: argparse.Namespace) -> None:
    """Show what was read, what was skipped and why, and the tokens."""
    found = Inspection(arguments.path, Recipe.preset().updated(**given_settings(arguments)))
    for inspected in found.melodies():
        if arguments.all or found.read <= _MELODIES_SHOWN:
            lines = [_about(inspected), *_details(inspected, arguments.all), _tokens(inspected, arguments.all)]
            print(*map(printable, lines), sep="\n  ")
    for line in found.skipped if arguments.all else found.skipped[:_SKIPPED_SHOWN]:
        print(f"skipped {printable(line)}")

    has_more = not arguments.all and (found.read > _MELODIES_SHOWN or len(found.skipped) > _SKIPPED_SHOWN)
    print(f"{found.read:,} read, {len(found.skipped):,} skipped" + (" (--all lists them all)" if has_more else ""))
    if found.chords:
        print(f"chords: {found.chords:,} in {found.with_chords:,} of the {found.read:,} read")
    if found.unread:
        print(printable(unread_remark(found.unread)))
    resolution = found.encoding.resolution
    grid = f"{resolution} steps a quarter move {found.moved:,} of {found.notes:,} notes and drop {found.dropped:,}"
    print(f"{found.encoding.name}: {found.tokens:,} tokens, {found.tokens / max(found.bars, 1):.1f} a bar; {grid}")
    found.doubts.warn()
    if message := off_grid_warning(resolution, found.notes, found.moved, found.dropped):
        warnings.warn(message, stacklevel=1)


def _about(inspected: Inspected) -> str:
    melody, bars = inspected.melody, Bars(inspected.melody)
    facts = [repr(melody.title), f"{len(melody)} notes", f"{bars.count} bars of {melody.meter}"]
    if bars.has_pickup:
        facts[-1] += " and a pickup"
    if melody.key:
        facts.append(str(melody.key))
    if melody.track:
        facts.append(f"track {melody.track}")
    return f"{inspected.source}: {', '.join(facts)}"


def _details(inspected: Inspected, whole: bool) -> list[str]:
    lines = []
    if inspected.remarks:
        lines.append(f"timing: {'; '.join(inspected.remarks)}")
    if numbers := odd_bars(inspected.melody):
        lines.append(f"of the wrong length: {named_bars(numbers)}")
    if inspected.melody.chords:
        lines.append(f"chords: {_chart(inspected.melody, whole)}")
    if inspected.unread:
        lines.append(unread_remark(inspected.unread))
    return lines


def _chart(melody: Melody, whole: bool) -> str:
    """The chords bar by bar, with % for a bar that has no symbol."""
    lines = melody.bar_lines.tolist()
    names: list[list[str]] = [[] for _ in range(melody.bars)]
    for chord in melody.chords:
        names[bisect_right(lines, chord.tick) - 1].append(str(chord))
    bars = [" ".join(bar) or "%" for bar in names]
    if not whole and len(bars) > _BARS_OF_CHORDS_SHOWN:
        bars[_BARS_OF_CHORDS_SHOWN:] = ["..."]
    return " | ".join(bars)


def _tokens(inspected: Inspected, whole: bool) -> str:
    if inspected.problem:
        return f"not encoded: {inspected.problem}"
    if whole or len(inspected.tokens) <= _TOKENS_SHOWN:
        return " ".join(inspected.tokens)
    return " ".join([*inspected.tokens[:_TOKENS_SHOWN], "..."])
