"""From a corpus of melodies to windows of token ids."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import multiprocess
import numpy as np
import pyarrow as pa
from datasets import (
    Dataset,
    DatasetDict,
    Features,
    IterableDataset,
    IterableDatasetDict,
    List,
    Value,
    concatenate_datasets,
)

from ..errors import EncodingError, UserError, check_whole_number
from ..formats.rows import from_table
from ..melody import Ints, Melody, off_grid_warning
from ..tokenizer import MelodyTokenizer
from .cache import cached, tokens_key
from .rows import content_digest, to_list_array

_ROWS_PER_PROCESS = 10_000
# Every tenth training melody is also learnt without its style, so that a model can take melodies that have none.
_ROWS_PER_HIDDEN_STYLE = 10
_WINDOW = Features(input_ids=List(Value("int32")), length=Value("int32"))
# A window names its melody by row number, since collators cannot batch text. A stream has none, and gives the source.
_OF_SPLIT = Features(_WINDOW, row=Value("int64"))
_OF_STREAM = Features(_WINDOW, source=Value("string"))
# A melody's first window carries its counts, and a melody that cannot be encoded has one empty window.
_COUNTS = ("notes", "moved", "dropped")
_REPORT = Features(dict.fromkeys(_COUNTS, Value("int32")), refusal=Value("string"))


@dataclass
class Windower:
    """Turns a table of melodies into a table of windows, with the counts of `_REPORT` beside them."""

    tokenizer: MelodyTokenizer
    max_length: int
    stride: int
    transpose: int
    hides_styles: bool

    def __call__(self, melodies: pa.Table, row_numbers: Iterable[int]) -> pa.Table:
        windows: list[Ints] = []
        rows: list[int] = []
        reports: list[tuple[int, int, int, str | None]] = []
        for row, original in zip(row_numbers, from_table(melodies), strict=True):
            melody, moved, dropped = original.quantize(self.tokenizer.settings.resolution)
            try:
                windows += [window for version in self.versions(melody, row) for window in self.windows(version)]
                reports.append((len(original), moved, dropped, None))
            except EncodingError as error:
                windows.append(np.zeros(0, dtype=np.int64))
                reports.append((0, 0, 0, str(error)))
            reports += [(0, 0, 0, None)] * (len(windows) - len(reports))
            rows += [row] * (len(windows) - len(rows))
        columns = {"input_ids": to_list_array(windows, pa.int32()), "length": list(map(len, windows)), "row": rows}
        columns |= {name: [report[index] for report in reports] for index, name in enumerate(_REPORT)}
        return pa.table(columns, schema=Features(_OF_SPLIT | _REPORT).arrow_schema)

    def versions(self, melody: Melody, row: int) -> list[Melody]:
        versions = [melody]
        if self.transpose and len(melody):
            down, up = min(self.transpose, melody.pitches.min()), min(self.transpose, 127 - melody.pitches.max())
            versions = [melody.transpose(shift) for shift in range(-down, up + 1)]
        if self.hides_styles and melody.style and row % _ROWS_PER_HIDDEN_STYLE == 0:
            versions.append(replace(melody, style=None))
        return versions

    def windows(self, melody: Melody) -> list[Ints]:
        windows = []
        for ids in self.tokenizer.encode_for_training(melody):
            starts = range(0, max(len(ids) - self.max_length, 0) + self.stride, self.stride)
            windows += [ids[start : start + self.max_length] for start in starts]
        return windows

    def without_report(self, melodies: pa.Table) -> pa.Table:
        table = self(melodies, range(len(melodies)))
        table = table.append_column("source", melodies["source"].take(table["row"]))
        if refusals := table["refusal"].drop_null():
            warnings.warn(f"left out melodies of the stream: {refusals[0]}", stacklevel=1)
        return table.filter(table["refusal"].is_null()).select(list(_OF_STREAM))


def tokenize_corpus(
    corpus: Any, tokenizer: MelodyTokenizer, max_length: int = 1024, stride: int | None = None, transpose: int = 0
) -> Any:
    """Turn a corpus, or one split, into rows of `input_ids` and their `length`.

    `row` is the number of a window's melody in its split. A stream gives the melody's `source` instead.

    A long melody goes on in further windows, and each of its tokens is predicted once. In the training
    split alone, windows may instead start every `stride` tokens, and `transpose` adds every shift up to
    that many semitones either way. Warns of melodies that cannot be encoded, and of notes off the grid.
    With chord tokens, a melody that has chords gives windows for each of `tokenizer.encode_for_training`.
    """
    if isinstance(corpus, Dataset | IterableDataset):
        return tokenize_corpus(DatasetDict(train=corpus), tokenizer, max_length, stride, transpose)["train"]
    return tokenize_with_counts(corpus, tokenizer, max_length, stride, transpose)[0]


def tokenize_with_counts(
    corpus: Any, tokenizer: MelodyTokenizer, max_length: int, stride: int | None, transpose: int
) -> tuple[Any, dict[str, int]]:
    """The windows, and how many notes there were, how many the grid moved and dropped, and the melodies left out."""
    _check(corpus, tokenizer, max_length, stride, transpose)
    streams = any(isinstance(split, IterableDataset) for split in corpus.values())
    windows = IterableDatasetDict() if streams else DatasetDict()
    counts = dict.fromkeys(_COUNTS, 0)
    refusals: Counter[str] = Counter()
    has_styles = bool(tokenizer.settings.styles) and not tokenizer.settings.default_style
    for name, split in corpus.items():
        settings = (stride or max_length - 1, transpose, has_styles) if name == "train" else (max_length - 1, 0, False)
        windower = Windower(tokenizer, max_length, *settings)
        if isinstance(split, IterableDataset):
            unwanted = split.column_names and [column for column in split.column_names if column != "source"]
            stream = split.with_format("arrow").map(
                windower.without_report, batched=True, remove_columns=unwanted, features=_OF_STREAM
            )
            windows[name] = stream.with_format(None)
            continue
        rows = _map_cached(split, windower)
        counts = {count: total + int(rows.data[count].to_numpy().sum()) for count, total in counts.items()}
        windows[name] = rows.select_columns(list(_OF_SPLIT))
        if refused := rows.data["refusal"].drop_null().to_pylist():
            refusals.update(refused)
            windows[name] = windows[name].select(np.flatnonzero(rows.data["length"]), keep_in_memory=True)

    for reason, number in refusals.most_common():
        warnings.warn(f"left out {number} melodies: {reason}", stacklevel=3)
    if message := off_grid_warning(tokenizer.settings.resolution, **counts):
        warnings.warn(message, stacklevel=3)
    return windows, counts | {"left_out": refusals.total()}


def _check(corpus: Any, tokenizer: Any, max_length: Any, stride: Any, transpose: Any) -> None:
    if not isinstance(corpus, dict) or not all(isinstance(rows, Dataset | IterableDataset) for rows in corpus.values()):
        raise UserError(f"give what load_corpus returns, or one split of it, not a {type(corpus).__name__}")
    if not isinstance(tokenizer, MelodyTokenizer):
        raise UserError(f"the tokenizer must be a MelodyTokenizer, not a {type(tokenizer).__name__}")
    check_whole_number("max_length", max_length, 2)
    if stride is not None:
        check_whole_number("stride", stride, 1, max_length - 1)
    check_whole_number("transpose", transpose, 0)


def _map_cached(split: Dataset, windower: Windower) -> Dataset:
    features = Features(_OF_SPLIT | _REPORT)
    if not len(split):
        return Dataset(features.arrow_schema.empty_table())
    # A worker that is not forked runs the user's script again, and would wait for the cache entry that it is to fill.
    can_fork = multiprocess.get_start_method() == "fork"
    processes = min(len(split) // _ROWS_PER_PROCESS, os.cpu_count() or 1) if can_fork else 1

    def build(folder: Path) -> None:
        # The file is named, or datasets would write it into a folder that the user prepared.
        split.with_format("arrow").map(
            windower,
            batched=True,
            batch_size=256,
            with_indices=True,
            remove_columns=split.column_names,
            features=features,
            cache_file_name=str(folder / "windows.arrow"),
            new_fingerprint="windows",
            num_proc=processes if processes > 1 else None,
            desc="Tokenizing",
        )

    settings = windower.max_length, windower.stride, windower.transpose, windower.hides_styles
    key = tokens_key(windower.tokenizer, content_digest(split), settings)
    shards = sorted(cached("windows", key, build).glob("windows*.arrow"))
    return concatenate_datasets([Dataset.from_file(str(shard)) for shard in shards])
