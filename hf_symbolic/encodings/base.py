"""What an encoding must say, and the helpers that keep that short."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..errors import EncodingError, UserError
from ..melody import HOLD, QUARTER, Ints, Melody, Meter, to_steps
from .controls import NO_STYLE, style_token
from .player import Event
from .registry import register
from .vocabulary import ABSENT, Vocabulary

State = TypeVar("State", bound=Hashable)
# A kind of symbol, or a kind with the values that it may take.
Option = str | tuple[str, Sequence[Any]]

PAD, BOS, EOS = "<pad>", "<s>", "</s>"
MAX_BEATS = 64
MAX_RESOLUTION = 960
UNITS = (1, 2, 4, 8, 16, 32, 64)


@dataclass(frozen=True)
class Settings:
    """`resolution` is in steps to a quarter note, and `positions` in marks to a whole note (default: every step).

    With a fixed `meter` there are no meter tokens, and only melodies wholly in that meter can be encoded.
    `chords` adds the tokens of `WithChords`. With `styles`, a melody opens with its style. One that has none of
    them is written as `default_style`, or else as "unknown".
    """

    pitch: str = "number"
    resolution: int = 24
    positions: int | None = None
    meter: str | None = None
    chords: bool = False
    styles: Sequence[str] = ()
    default_style: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.pitch, str):
            raise UserError(f"pitch must name a style such as 'number', not {self.pitch!r}")
        if type(self.resolution) is not int or not 1 <= self.resolution <= MAX_RESOLUTION:
            raise UserError(f"resolution must be from 1 to {MAX_RESOLUTION} steps a quarter, not {self.resolution!r}")
        if self.positions is not None and (type(self.positions) is not int or self.positions < 0):
            raise UserError(f"positions must be a whole number from 0, not {self.positions!r}")
        if self.meter is not None and not isinstance(self.meter, str):
            raise UserError(f"meter must be text such as '4/4', not {self.meter!r}")
        if not isinstance(self.chords, bool):
            raise UserError(f"chords must be true or false, not {self.chords!r}")
        if not isinstance(self.styles, tuple | list) or not all(isinstance(s, str) and s.strip() for s in self.styles):
            raise UserError(f"styles must be a list of names, not {self.styles!r}")
        object.__setattr__(self, "styles", tuple(self.styles))
        if len({style_token(style) for style in (NO_STYLE, *self.styles)}) <= len(self.styles):
            raise UserError(f"the styles must differ from each other and from {NO_STYLE!r}: {', '.join(self.styles)}")
        if self.default_style is not None and self.default_style not in self.styles:
            raise UserError(f"the default style {self.default_style!r} is not among the styles")

    def written_style(self, style: str | None) -> str:
        """The style whose token opens a melody of this style."""
        return style if style and style in self.styles else self.default_style or NO_STYLE


class Spans(NamedTuple):
    """A melody tiled with no gaps. Times are in steps, and `sounds` holds pitches, `HOLD` and `REST`."""

    starts: Ints
    lengths: Ints
    sounds: Ints
    meter_columns: Ints  # the tokens of a meter that starts with the span


class Encoding(ABC, Generic[State]):
    """A vocabulary, `write`, and a grammar made of `allowed` and `advance`.

    Decoding, validation and the sampling mask all run on that one grammar. The kinds "meter" and "end"
    are declared for every encoding; naming a subclass registers it.
    """

    name: str
    # Whether it may take its name from another class. A subclass does not inherit this.
    replaces: ClassVar[bool] = False
    pitch_styles: ClassVar[tuple[str, ...]] = ("number", "class-octave")
    has_positions: ClassVar[bool] = False
    has_styles: ClassVar[bool] = False
    # Whether its first tokens plan the whole melody, so that a prompt cannot be written until the plan is drawn.
    has_plan: bool = False
    # How many later notes one token can fix the length or pitch of, as a triplet sign does.
    committed_notes: int = 3
    chord_token_ids: Container[int] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            register(cls)

    def __init__(self, settings: Settings) -> None:
        if settings.pitch not in self.pitch_styles:
            raise UserError(f"{self.name} writes pitch as {' or '.join(self.pitch_styles)}, not {settings.pitch!r}")
        if settings.positions is not None and not self.has_positions:
            raise UserError(f"{self.name} has no position tokens to set")
        if settings.styles and not self.has_styles:
            raise UserError(f"{self.name} has no style tokens: use the form encoding")
        self.settings = settings
        self.resolution = settings.resolution
        self.meter = Meter.parse(settings.meter) if settings.meter else Meter()
        self.vocabulary = Vocabulary()
        self.declare()
        self.add("meter", {} if settings.meter else self._meter_spellings())
        self.add("pad", PAD)
        self.add("start", BOS)
        self.add("end", EOS)
        self.bar_steps(self.meter)

    @abstractmethod
    def declare(self) -> None:
        """Add the encoding's symbols, in the order of their ids."""

    @abstractmethod
    def write(self, melody: Melody) -> Ints:
        """The tokens of a melody that is on the grid, without the start and end tokens."""

    @abstractmethod
    def initial_state(self) -> State: ...

    @abstractmethod
    def allowed(self, state: State) -> tuple[Option, ...]:
        """The symbols that may come next."""

    @abstractmethod
    def advance(self, state: State, kind: str, value: Any) -> tuple[State, Sequence[Event]]:
        """The state after an allowed symbol, and the events that it plays."""

    def is_committed(self, state: State) -> bool:
        """Whether the last symbol narrowed what comes next without playing it, so that constraints must look on."""
        return False

    def add(self, kind: str, spellings: str | Mapping[Any, str]) -> None:
        """Declare a kind of symbol: one token, or for each value its tokens with spaces between."""
        self.vocabulary.add(kind, {None: spellings} if isinstance(spellings, str) else spellings)

    def add_pitches(self, names: Iterable[str] | None = None) -> None:
        """Declare the kind "pitch" in the chosen style. `names` replaces the usual 128 one-token names."""
        if self.settings.pitch == "class-octave":
            self.vocabulary.add_tokens([*(f"p{n}" for n in range(12)), *(f"o{n}" for n in range(11))])
            names = (f"p{pitch % 12} o{pitch // 12}" for pitch in range(128))
        self.add("pitch", dict(enumerate(names or (f"pitch_{pitch}" for pitch in range(128)))))

    def encode(self, melody: Melody) -> Ints:
        return self._encode_on_grid(melody.quantize(self.resolution).melody)

    def _encode_on_grid(self, melody: Melody) -> Ints:
        self._check_meters(melody)
        return np.concatenate([self.vocabulary.ids("start"), self.write(melody), self.vocabulary.ids("end")])

    def encode_each(self, melodies: Sequence[Melody]) -> list[Ints | EncodingError]:
        """For each melody, which must be on the grid, what `encode` gives or raises."""
        results: list[Ints | EncodingError] = []
        for melody in melodies:
            try:
                results.append(self._encode_on_grid(melody))
            except EncodingError as error:
                results.append(error)
        return results

    def _check_meters(self, melody: Melody) -> None:
        if self.settings.meter and melody.meters != (self.meter,):
            raise EncodingError(f"not wholly in full bars of {self.meter}, the encoding's fixed meter")
        for meter in melody.meters:
            self.bar_steps(meter)

    def spell(self, melody: Melody) -> list[str]:
        """The melody as the names of its tokens."""
        names = self.vocabulary.tokens
        return [names[token] for token in self.encode(melody).tolist()]

    def spans(self, melody: Melody, cuts: ArrayLike = (), longest: int | None = None) -> Spans:
        """Split the melody at meter changes, at the ticks in `cuts`, and into at most `longest` steps."""
        later_meters = [meter.tick for meter in melody.meters[1:]]
        edges, sounds = melody.spans(np.append(cuts, later_meters) if later_meters else cuts)
        edges = to_steps(edges, self.resolution)
        starts, lengths = edges[:-1], edges[1:] - edges[:-1]
        if longest and np.count_nonzero(lengths > longest):
            pieces = -(-lengths // longest)
            piece = np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces)
            starts = np.repeat(starts, pieces) + piece * longest
            lengths = np.diff(starts, append=edges[-1])
            sounds = np.repeat(sounds, pieces)
            sounds[(piece > 0) & (sounds >= 0)] = HOLD
        meter_columns = np.full((len(starts), 0 if self.settings.meter else 2), ABSENT)
        if meter_columns.size:
            with_meter = (
                starts.searchsorted(to_steps([0, *later_meters], self.resolution)) if later_meters else slice(1)
            )
            meter_columns[with_meter] = [self.vocabulary.ids("meter", meter.signature) for meter in melody.meters]
        return Spans(starts, lengths, sounds, meter_columns)

    def column(self, kind: str, where: ArrayLike, values: ArrayLike = 0) -> Ints:
        """The tokens of a symbol for each row in which `where` holds."""
        return np.where(np.asarray(where)[:, None], self.vocabulary.lookup(kind, values), ABSENT)

    @staticmethod
    def read_across(*columns: Ints) -> Ints:
        """Columns of tokens, read row by row."""
        cells = np.concatenate(columns, axis=1).ravel()
        return cells.compress(cells != ABSENT)

    def bar_steps(self, meter: Meter) -> int:
        steps, remainder = divmod(4 * self.resolution * meter.beats, meter.unit)
        if meter.beats > MAX_BEATS or meter.unit not in UNITS:
            raise EncodingError(f"the meter {meter} has no tokens (up to {MAX_BEATS} beats of a whole to a 64th note)")
        if remainder or meter.bar_ticks * self.resolution != steps * QUARTER:
            raise EncodingError(f"a bar of {meter} does not fit a grid of {self.resolution} steps a quarter")
        return steps

    @cached_property
    def pitch_token_ids(self) -> list[int]:
        """The 128 pitch tokens, or the 12 class then 11 octave tokens. Empty if pitch is written another way."""
        spellings = self.vocabulary.spellings.get("pitch", {})
        return sorted({token for tokens in spellings.values() for token in tokens})

    def _meter_spellings(self) -> dict[tuple[int, int], str]:
        beats = range(1, MAX_BEATS + 1)
        self.vocabulary.add_tokens([*(f"beats_{n}" for n in beats), *(f"unit_{unit}" for unit in UNITS)])
        fitting = [(n, unit) for n in beats for unit in UNITS if 4 * self.resolution * n % unit == 0]
        return {(n, unit): f"beats_{n} unit_{unit}" for n, unit in fitting}
