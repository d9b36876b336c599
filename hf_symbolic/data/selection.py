"""Choosing the melodies of a corpus by meter and length, and naming their styles."""

from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset, DatasetDict

from ..encodings.controls import NO_STYLE
from ..errors import UserError, check_whole_number
from ..formats.rows import from_table, iterate_tables
from ..melody import Melody, Meter
from .cache import cache_key, cached
from .labels import found_by_pattern, top_folders
from .prepared import (
    GIVEN,
    Manifest,
    beside,
    digest_of,
    features_of,
    info_of,
    is_as_prepared,
    regroup,
    rows_at,
    save_groups,
    save_splits,
    saved_groups,
    sketch,
    spool,
    write_manifest,
)
from .rows import FEATURES, to_table
from .split import HELD_OUT, SPLITS, carve, collapse_notes

# A dataset's own column takes this before its name, if a corpus has a column of that name too.
ORIGINAL = "original_"


class Selection(NamedTuple):
    """Applied after the split, so a held-out tune is never trained on, whatever is selected."""

    meter: str | None = None
    min_bars: int | None = None
    max_bars: int | None = None
    white_keys: bool = False
    style_by: str | None = None

    def check(self) -> None:
        if self.meter is not None:
            Meter.parse(self.meter)
        for name, bars, least in (("min_bars", self.min_bars, 0), ("max_bars", self.max_bars, 1)):
            if bars is not None:
                check_whole_number(name, bars, least)
        if self.min_bars and self.max_bars and self.min_bars > self.max_bars:
            raise UserError(f"min_bars ({self.min_bars}) is more than max_bars ({self.max_bars})")
        if self.white_keys not in (True, False):
            raise UserError(f"white_keys must be True or False, not {self.white_keys!r}")
        if self.style_by is not None and not (isinstance(self.style_by, str) and self.style_by):
            raise UserError(f'style_by must be "folder", a column or a pattern, not {self.style_by!r}')

    def keeps(self, melody: Melody) -> bool:
        in_meter = not self.meter or melody.meters == (Meter.parse(self.meter),)
        return in_meter and (self.min_bars or 0) <= melody.bars <= (self.max_bars or melody.bars)

    def apply(self, table: pa.Table) -> pa.Table:
        """The rows that are kept, with today's columns and then the table's own."""
        melodies = from_table(table, with_pages=True)
        rows = np.flatnonzero([self.keeps(melody) for melody in melodies])
        kept = [melodies[row].to_white_keys() if self.white_keys else melodies[row] for row in rows]
        table = table.take(rows)
        others = table.select([name for name in table.column_names if name not in FEATURES])
        return beside(to_table(kept, table["source"].to_pylist()), others)


def select(corpus: DatasetDict, selection: Selection) -> Path:
    """A prepared folder of the chosen melodies. A split of our own making that is left empty is filled from train."""
    info, features, known = info_of(corpus), features_of(corpus), saved_groups(corpus["train"])
    given = [name for name in SPLITS if corpus[name].info.description == GIVEN or not is_as_prepared(corpus)]

    def build(folder: Path) -> None:
        styled = _with_styles(corpus, selection.style_by) if selection.style_by else corpus
        chosen = {name: map(selection.apply, iterate_tables(split)) for name, split in styled.items()}
        with spool(folder, chosen, features) as kept:
            if not any(map(len, kept.values())):
                raise UserError(f"no melody of {info.dataset_name or 'the corpus'} has the chosen meter and length")
            splits = {name: iterate_tables(rows) for name, rows in kept.items()}
            notes = []
            empty = [name for name in HELD_OUT if not len(kept[name]) and name not in given]
            if empty and len(kept["train"]):
                sketches = sketch(kept["train"])
                groups = regroup(kept["train"], sketches, known)
                carved = carve(sketches, groups, empty, np.ones(len(groups), dtype=bool))
                splits |= {name: rows_at(kept["train"], indices) for name, indices in carved.items()}
                notes += collapse_notes(groups, carved, kept["train"]["source"])
            for name in SPLITS:
                if len(corpus[name]) and not len(kept[name]) and name not in empty:
                    notes.append(f"no melody of the {name} split has the chosen meter and length")
            save_splits(folder, splits, features, info, given)
        save_groups(folder, known)
        write_manifest(folder, Manifest([], notes))

    key = cache_key(selection, info.dataset_name, info.license, given, digest_of(corpus), known)
    return cached("corpora", key, build)


def _with_styles(corpus: DatasetDict, style_by: str) -> dict[str, Dataset]:
    sources = [source for split in corpus.values() for source in cells_of(split, "source")]
    if column := next((name for name in (ORIGINAL + style_by, style_by) if name in features_of(corpus)), None):
        names = [name for split in corpus.values() for name in cells_of(split, column)]
        lack = "that column is empty"
    elif style_by == "folder":
        names = top_folders(sources)
        lack = r"give a folder with a folder for each style in it, or for a file of each style use '(.*)\.'"
    else:
        names = found_by_pattern("style_by", style_by, sources)
        lack = "the pattern's group matches nothing"
    styles = [" ".join(name.split()) if name and name.strip() not in ("", NO_STYLE) else None for name in names]
    if not any(styles):
        raise UserError(f"style_by {style_by!r} finds no style: {lack}")
    remaining = iter(styles)
    return {
        name: split.select_columns([each for each in split.column_names if each != "style"]).add_column(
            "style", list(islice(remaining, len(split))), feature=FEATURES["style"]
        )
        for name, split in corpus.items()
    }


def cells_of(split: Dataset, column: str) -> list[Any]:
    """A column as text, with None for an empty cell. A class label gives its name."""
    if column not in split.column_names:  # a corpus of an earlier format version
        return [None] * len(split)
    feature, cells = split.features[column], split.with_format("arrow")[:][column].to_pylist()
    if isinstance(feature, ClassLabel):
        return [None if cell is None or cell < 0 else feature.int2str(cell) for cell in cells]
    return [None if cell in (None, "") else str(cell) for cell in cells]
