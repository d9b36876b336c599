"""`inspect`: what a source holds, and how it would be encoded. It loads no tokenizer, so that it starts at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..data.sources import folk_files, is_plain_path
from ..encodings import DEFAULT_ENCODING, Settings, get_grammar
from ..errors import EncodingError, ReadError
from ..formats import Outcome, Reading, scan, scan_files, summarize_skipped
from ..melody import Melody
from ..training.recipe import Recipe


class Inspected(NamedTuple):
    """A melody with the names of its tokens, or the `problem` that it has none."""

    source: str
    melody: Melody
    tokens: list[str]
    problem: str = ""


@dataclass
class Inspection:
    """The totals grow as `melodies` is read."""

    source: str
    recipe: Recipe
    skipped: list[str] = field(default_factory=list)
    read: int = 0
    notes: int = 0
    moved: int = 0
    dropped: int = 0
    tokens: int = 0
    bars: int = 0

    def __post_init__(self) -> None:
        settings = self.recipe.tokenizer_settings
        self.encoding = get_grammar(settings.pop("encoding", DEFAULT_ENCODING), Settings(**settings)).encoding

    def melodies(self) -> Iterator[Inspected]:
        for source, melody, reason, *_ in self._outcomes():
            if melody is None:
                self.skipped.append(f"{source}: {reason}")
            else:
                yield self._inspect(source, melody)
        if not self.read:
            raise ReadError(summarize_skipped(self.skipped))

    def _inspect(self, source: str, melody: Melody) -> Inspected:
        rounded = melody.quantize(self.encoding.resolution)
        self.read += 1
        self.notes += len(melody)
        self.moved += rounded.moved
        self.dropped += rounded.dropped
        try:
            tokens = self.encoding.spell(rounded.melody)
        except EncodingError as error:
            self.skipped.append(f"{source}: read, but not encoded: {error}")
            return Inspected(source, melody, [], str(error))
        self.tokens += len(tokens) - 1
        self.bars += melody.bars
        return Inspected(source, melody, tokens)

    def _outcomes(self) -> Iterable[Outcome]:
        """Plain files are read directly, since importing `datasets` takes a second."""
        if is_plain_path(self.source):
            return scan(Path(self.source), Reading(self.recipe.track))
        if self.source == "folk":
            return scan_files(folk_files())
        from ..data.corpus import load_corpus
        from ..formats.rows import iterate_melodies

        splits = load_corpus(self.source, track=self.recipe.track).values()
        return (Outcome(*row) for split in splits for row in zip(split["source"], iterate_melodies(split), strict=True))
