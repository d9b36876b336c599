"""Choosing the melodies of a corpus by meter and length."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from datasets import DatasetDict

from ..errors import UserError, check_whole_number
from ..formats.rows import from_table, iterate_tables
from ..melody import Melody, Meter
from .cache import cache_key, cached
from .prepared import (
    GIVEN,
    Manifest,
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
from .rows import content_digest, to_table
from .split import HELD_OUT, SPLITS, carve, collapse_notes


class Selection(NamedTuple):
    """Applied after the split, so a held-out tune is never trained on, whatever is selected."""

    meter: str | None = None
    min_bars: int | None = None
    max_bars: int | None = None
    white_keys: bool = False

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

    def keeps(self, melody: Melody) -> bool:
        in_meter = not self.meter or melody.meters == (Meter.parse(self.meter),)
        return in_meter and (self.min_bars or 0) <= melody.bars <= (self.max_bars or melody.bars)

    def apply(self, table: pa.Table) -> pa.Table:
        rows = zip(from_table(table), table["source"].to_pylist(), strict=True)
        kept = [(melody, source) for melody, source in rows if self.keeps(melody)]
        melodies = [melody.to_white_keys() if self.white_keys else melody for melody, _ in kept]
        return to_table(melodies, [source for _, source in kept])


def select(corpus: DatasetDict, selection: Selection) -> Path:
    """A prepared folder of the chosen melodies. A split of our own making that is left empty is filled from train."""
    info, known = info_of(corpus), saved_groups(corpus["train"])
    given = [name for name in SPLITS if corpus[name].info.description == GIVEN or not is_as_prepared(corpus)]

    def chosen(name: str) -> Iterator[pa.Table]:
        return map(selection.apply, iterate_tables(corpus[name]))

    def build(folder: Path) -> None:
        with spool(folder, {name: chosen(name) for name in corpus}) as kept:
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
            save_splits(folder, splits, info, given)
        save_groups(folder, known)
        write_manifest(folder, Manifest([], notes))

    contents = {name: content_digest(split) for name, split in corpus.items()}
    return cached("corpora", cache_key(selection, info.dataset_name, info.license, given, contents, known), build)
