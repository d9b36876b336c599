"""`inspect`: what a source holds, and how it would be encoded. It loads no tokenizer, so that it starts at once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..encodings import DEFAULT_ENCODING, Settings, get_grammar
from ..errors import EncodingError, ReadError
from ..formats.doubts import Doubts, summarize_skipped
from ..melody import Melody
from ..training.recipe import Recipe
from .outcomes import outcomes_of


class Inspected(NamedTuple):
    """A melody with the names of its tokens, or the `problem` that it has none."""

    source: str
    melody: Melody
    tokens: list[str]
    problem: str = ""
    remarks: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()


@dataclass
class Inspection:
    """The totals grow as `melodies` is read."""

    source: str
    recipe: Recipe
    skipped: list[str] = field(default_factory=list)
    doubts: Doubts = field(default_factory=Doubts)
    unread: list[str] = field(default_factory=list)
    read: int = 0
    chords: int = 0
    with_chords: int = 0
    notes: int = 0
    moved: int = 0
    dropped: int = 0
    tokens: int = 0
    bars: int = 0

    def __post_init__(self) -> None:
        settings = self.recipe.tokenizer_settings
        self.encoding = get_grammar(settings.pop("encoding", DEFAULT_ENCODING), Settings(**settings)).encoding

    def melodies(self) -> Iterator[Inspected]:
        for outcome in outcomes_of(self.source, self.recipe.reading):
            if outcome.melody is None:
                self.skipped.append(f"{outcome.source}: {outcome.reason}")
                continue
            self.doubts.add(outcome)
            self.unread += outcome.unread
            yield self._inspect(outcome.source, outcome.melody)._replace(remarks=outcome.remarks, unread=outcome.unread)
        if not self.read:
            raise ReadError(summarize_skipped(self.skipped))

    def _inspect(self, source: str, melody: Melody) -> Inspected:
        rounded = melody.quantize(self.encoding.resolution)
        self.read += 1
        self.notes += len(melody)
        if melody.chords:
            self.chords += len(melody.chords)
            self.with_chords += 1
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
