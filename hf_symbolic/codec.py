"""Melodies to token ids: the part of the tokenizer that generation needs, and that needs no transformers."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from .encodings import Grammar, Settings, get_grammar
from .encodings.chords.tokens import WithChords
from .encodings.finding import check_saved_encoding
from .encodings.registry import is_built_in
from .errors import EncodingError, UserError, check_format_version
from .files import read_json
from .melody import Ints, Melody, Meter

FORMAT_VERSION = 1


class Encoded(NamedTuple):
    """The melodies that could be encoded, as rounded to the grid, with their ids; and why the others could not."""

    melodies: list[Melody]
    sequences: list[Ints]
    failures: list[str]

    @property
    def notes(self) -> int:
        return sum(map(len, self.melodies))

    @property
    def tokens(self) -> int:
        """Those that a model predicts: all but the start tokens."""
        return sum(map(len, self.sequences)) - len(self.sequences)


class MelodyCodec:
    """An encoding with its settings. `MelodyTokenizer` adds all that Hugging Face expects of a tokenizer."""

    def __init__(
        self,
        encoding: str,
        settings: Settings,
        saved_ids: dict[str, int] | None = None,
        format_version: int = FORMAT_VERSION,
        saved_source: str | None = None,
    ) -> None:
        check_format_version(format_version, FORMAT_VERSION, "the tokenizer")
        if saved_ids is not None or saved_source is not None:
            check_saved_encoding(encoding, saved_source)
        self.encoding, self.settings = encoding, settings
        self._token_ids = get_grammar(encoding, settings).vocabulary.token_ids
        if saved_ids is not None and saved_ids != self._token_ids:
            raise UserError(f"the saved vocabulary is not that of {encoding} with the saved settings")
        self._size = len(self._token_ids)

    def __len__(self) -> int:
        return self._size

    @staticmethod
    def from_folder(folder: Path) -> "MelodyCodec":
        """From the files of a saved `MelodyTokenizer`. Tokens that a user added count in its length."""
        config, saved = read_json(folder / "tokenizer_config.json", "encoding"), read_json(folder / "tokenizer.json")
        settings = Settings(**{each.name: config[each.name] for each in fields(Settings) if each.name in config})
        version, source = config.get("format_version", FORMAT_VERSION), config.get("encoding_source")
        codec = MelodyCodec(config["encoding"], settings, saved["model"]["vocab"], version, source)
        codec._size = max([len(codec), *(token["id"] + 1 for token in saved["added_tokens"])])
        return codec

    @property
    def grammar(self) -> Grammar:
        grammar = get_grammar(self.encoding, self.settings)
        token_ids = grammar.vocabulary.token_ids
        if token_ids is not self._token_ids and token_ids != self._token_ids:
            raise UserError(f"{self.encoding} has been defined again with other tokens: make a new tokenizer")
        return grammar

    @property
    def pitch_token_ids(self) -> list[int]:
        """The 128 pitch tokens, or the 12 class then 11 octave tokens. Empty for `interval`."""
        return list(self.grammar.encoding.pitch_token_ids)

    @property
    def identity(self) -> dict[str, Any]:
        """The settings that decide what each id means. Chords and styles are among them only if they are set."""
        optional = ("chords", "styles", "default_style")
        settings = vars(self.settings) | {"encoding": self.encoding, "styles": list(self.settings.styles)}
        return {name: value for name, value in settings.items() if name not in optional or value}

    @property
    def has_plan(self) -> bool:
        """Whether a melody opens with controls, such as its key and its length."""
        return self.grammar.encoding.has_plan

    @property
    def is_built_in(self) -> bool:
        """Whether the encoding is one of this package's own."""
        encoding = self.grammar.encoding
        return is_built_in(type(encoding.inner if isinstance(encoding, WithChords) else encoding))

    def encode_melody(self, melody: Melody) -> list[int]:
        """The ids of a melody, rounded to the grid, between the start and end tokens."""
        return list(self.encode_to_array(melody).tolist())

    def encode_to_array(self, melody: Melody) -> Ints:
        if not isinstance(melody, Melody):
            raise UserError(f"encode_melody takes one Melody, not a {type(melody).__name__}")
        return self.grammar.encoding.encode(melody)

    def encode_for_training(self, melody: Melody) -> list[Ints]:
        """The notes alone. For a lead sheet, also with each chord before its notes, and with each after them."""
        encoding = self.grammar.encoding
        notes = encoding.encode(melody.without_chords())
        if not melody.chords or not isinstance(encoding, WithChords):
            return [notes]
        return [notes, encoding.encode(melody), encoding.encode_for_harmonizing(melody)]

    def encode_melodies(self, melodies: Iterable[Melody], chords: bool = True) -> Encoded:
        """The quickest way to what `encode_melody` gives for many melodies. Without `chords`, of the notes alone."""
        rounded = [melody.quantize(self.settings.resolution).melody for melody in melodies]
        results = self.grammar.encoding.encode_each(rounded if chords else [each.without_chords() for each in rounded])
        encoded = Encoded([], [], [])
        for melody, result in zip(rounded, results, strict=True):
            if isinstance(result, EncodingError):
                encoded.failures.append(f"{melody.title!r}: {result}")
            else:
                encoded.sequences.append(result)
                encoded.melodies.append(melody)
        return encoded

    def encode_prompt(self, melody: Melody, bars: int | None = None) -> list[int]:
        """The ids of a melody or its first `bars`, left open to be continued. They tell nothing of later bars."""
        return self.grammar.prompt(melody, bars)

    def encode_opening(self, meter: Meter | None = None, style: str | None = None) -> list[int]:
        """The ids that start a melody, in a meter and a style if they are given."""
        return self.grammar.opening(meter, style)
