"""One Hugging Face tokenizer for every encoding."""

import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import takewhile
from typing import Any, NoReturn

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import BatchEncoding, TokenizersBackend

from .codec import FORMAT_VERSION, MelodyCodec
from .encodings import Grammar, Settings
from .encodings.base import BOS, EOS, PAD
from .encodings.finding import known_encoding
from .encodings.registry import PickledEncoding, source_of
from .errors import EncodingError, UserError
from .formats.inputs import as_melodies, is_single
from .melody import Melody


class MelodyTokenizer(TokenizersBackend, MelodyCodec):
    """Melodies to token ids and back. As text, a melody is its tokens with spaces between.

    Calling it takes melodies or rows of a corpus as well as text, singly or in batches.

    Args:
        encoding: "form", "remi", "interval", "abc", "event1", "tstep1", "tstep2", or the name of your own.
            It is never `module:Class`, since a checkpoint could then cause an import: see `find_encoding`.
        pitch: "number" for one token a pitch, or "class-octave" for two.
        resolution: steps to a quarter note. 24 holds triplets and 32nd notes exactly.
        positions: position tokens to a whole note, for remi and interval. By default, one for each step.
        meter: a fixed meter such as "4/4", in place of meter tokens.
        chords: add chord tokens. A melody that has no chords gets the same ids either way.
        styles: for form, the names of the styles that a melody can open with.
        default_style: the one of them for a melody that has none of them. By default it is written as "unknown".
    """

    model: Any = models.WordLevel
    model_input_names = ["input_ids", "attention_mask"]  # noqa: RUF012

    def __init__(
        self,
        encoding: str = "remi",
        pitch: str = "number",
        resolution: int = 24,
        positions: int | None = None,
        meter: str | None = None,
        vocab: dict[str, int] | None = None,
        format_version: int = FORMAT_VERSION,
        chords: bool = False,
        styles: Sequence[str] = (),
        default_style: str | None = None,
        **kwargs: Any,
    ) -> None:
        settings = Settings(pitch, resolution, positions, meter, chords, styles, default_style)
        MelodyCodec.__init__(self, encoding, settings, vocab, format_version, kwargs.pop("encoding_source", None))
        token_ids = self._token_ids
        if not self.is_built_in:
            kwargs["encoding_source"] = source_of(known_encoding(encoding))  # shown to whoever lacks the class
            self._pickled_encoding = PickledEncoding(encoding)
        backend = Tokenizer(models.WordLevel(token_ids))
        backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        backend.post_processor = processors.TemplateProcessing(f"{BOS} $A", special_tokens=[(BOS, token_ids[BOS])])
        # A space before every token, or the text-generation pipeline glues its prompt to what follows.
        backend.decoder = decoders.Replace(Regex(r"\A(?=.)"), " ")
        TokenizersBackend.__init__(
            self,
            **kwargs | {"pad_token": PAD, "bos_token": BOS, "eos_token": EOS, "tokenizer_object": backend},
            encoding=encoding,
            format_version=FORMAT_VERSION,
            **vars(self.settings),
        )

    def _as_text(self, melody: Melody, with_end: bool) -> str:
        """Without the start token, which is added to any text."""
        try:
            tokens = self.grammar.encoding.spell(melody)
        except EncodingError as error:
            raise EncodingError(f"{melody.title!r}: {error}") from error
        return " ".join(tokens[1:] if with_end else tokens[1:-1])

    def _encode_plus(self, text: Any, *args: Any, **kwargs: Any) -> Any:
        with_special, is_words = kwargs.get("add_special_tokens", True), kwargs.get("is_split_into_words")
        if not is_words and not _is_text(text):
            texts = [self._as_text(melody, with_special) for melody in as_melodies(text)]
            text = texts[0] if is_single(text) else texts
        elif with_special and not is_words:
            text = _without_start(text)
        try:
            return super()._encode_plus(text, *args, **kwargs)
        except Exception as error:  # the tokenizers library raises nothing narrower
            if "Missing [UNK]" not in str(error):
                raise
            self._ids_of_text(" ".join(_strings(text)))  # which names the word
            raise

    def _ids_of_text(self, text: str, strict: bool = True) -> list[int]:
        vocabulary = self.get_vocab()
        # An added token needs no space round it, and TRL joins the end token to the last word.
        added = "|".join(map(re.escape, sorted(self.get_added_vocab(), key=len, reverse=True)))
        words = [
            word for part in re.split(f"({added})", text) for word in ([part] if part in vocabulary else part.split())
        ]
        unknown = next((word for word in words if word not in vocabulary), None)
        if strict and unknown is not None:
            hint = "".join(f": did you mean {match}?" for match in get_close_matches(unknown, vocabulary, 1))
            raise UserError(f"{unknown[:40]!r} is not a token of {self.encoding}{hint}")
        return [vocabulary[word] for word in words if word in vocabulary]

    def train_new_from_iterator(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refused: the library would give back the same vocabulary."""
        raise UserError(
            f"the vocabulary of {self.encoding} is fixed by its grammar, and cannot be learnt from a corpus: "
            "make a MelodyTokenizer with other settings, or use add_tokens"
        )

    def decode_melody(self, ids: str | Iterable[int] | Any, strict: bool = True) -> Melody:
        """The melody that ids or token text play. They may be padded or unfinished, and added tokens are passed over.

        A token that breaks the grammar raises `EncodingError`. If not `strict`, it is left out and the rest is played.
        """
        try:
            given = self._ids_of_text(ids, strict) if isinstance(ids, str) else ids
            given = given["input_ids"] if isinstance(given, BatchEncoding) else given
            tokens = list(map(operator.index, given.tolist() if hasattr(given, "tolist") else given))
        except TypeError as error:
            raise UserError("decode_melody takes token text, or one row of ids, which are whole numbers") from error
        added = range(len(self._token_ids), len(self))
        tokens = [token for token in tokens if token not in added]
        return self.grammar.decode(tokens if strict else _grammatical(self.grammar, tokens))


def _is_text(given: Any) -> bool:
    """A string, or a batch of strings, pairs or split words, as any tokenizer takes."""
    return isinstance(given, str) or (isinstance(given, Sequence) and len(given) > 0 and all(map(_is_text, given)))


def _without_start(text: Any) -> Any:
    """Decoded text opens with the start token, which encoding would add a second time."""
    if isinstance(text, str):
        return re.sub(rf"\A\s*{BOS}", "", text)
    return [_without_start(each) if isinstance(each, str) else each for each in text]


def _strings(text: Any) -> Iterator[str]:
    if isinstance(text, str):
        yield text
    else:
        for part in text:
            yield from _strings(part)


def _grammatical(grammar: Grammar, ids: list[int]) -> list[int]:
    """The tokens that can stand where they are, up to the end token."""
    cursor, kept = grammar.start, []
    for token in takewhile(lambda token: token != grammar.eos, grammar.content(ids)):
        if move := grammar.step(cursor, token):
            cursor = move[0]
            kept.append(token)
    return kept
