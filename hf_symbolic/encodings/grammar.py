"""An encoding's grammar, token by token: decoding, validation and the sampling mask."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import EncodingError
from ..melody import QUARTER, Melody, Meter
from .base import Encoding, Option
from .controls import STYLE
from .player import END, Event, Player

_Symbol = tuple[str, Any]


class Cursor(NamedTuple):
    """How far a sequence has got through the grammar."""

    state: Any  # the encoding's own
    spelt: tuple[int, ...]  # the tokens of a symbol that is not yet whole
    menu: int  # the row of `Grammar.masks` that says which tokens may follow


class Grammar:
    """Compiles an encoding on demand. Many states share one menu of next tokens, and each menu is a row of `masks`."""

    def __init__(self, encoding: Encoding[Any]) -> None:
        self.encoding = encoding
        self.vocabulary = encoding.vocabulary
        (self.pad,), (self.bos,), (self.eos,) = map(self.vocabulary.ids, ("pad", "start", "end"))
        self.masks: NDArray[np.bool_] = np.zeros((64, len(self.vocabulary)), dtype=bool)
        self._menus: list[dict[int, _Symbol | None]] = []
        self._menu_numbers: dict[tuple[tuple[Option, ...], tuple[int, ...]], int] = {}
        self._offers = cache(self._find_offers)
        self.menu_without_meters = cache(self._menu_without_meters)
        self.step = lru_cache(maxsize=2**17)(self._step)

        self.ended = Cursor(None, (), self._menu(("end", "pad"), ()))
        self.start = self._cursor(encoding.initial_state())

    def menu(self, cursor: Cursor) -> Collection[int]:
        """The tokens that may follow."""
        return self._menus[cursor.menu]

    def _menu_without_meters(self, menu: int) -> list[int]:
        starts_meter = {tokens[0] for tokens in self.vocabulary.spellings["meter"].values()}
        return [token for token in self._menus[menu] if token not in starts_meter]

    def player(self) -> Player:
        return Player(self.encoding.resolution, self.encoding.meter)

    def content(self, ids: Iterable[int]) -> list[int]:
        """The tokens without padding or the start token."""
        tokens = [token for token in ids if token != self.pad]
        return tokens[1:] if tokens[:1] == [self.bos] else tokens

    def walk(self, ids: Iterable[int], player: Player | None = None) -> Cursor:
        """Follow a sequence from its start. Raises `EncodingError` at a token that breaks the grammar."""
        cursor = self.start
        for index, token in enumerate(self.content(ids)):
            if token == self.eos and token not in self.menu(cursor):  # an unfinished melody may be closed anywhere
                cursor = self.ended
                continue
            if (move := self.step(cursor, token)) is None:
                name = repr(self.vocabulary.tokens[token]) if 0 <= token < len(self.vocabulary) else f"the id {token}"
                raise EncodingError(f"{name} cannot stand as token {index + 1} in {self.encoding.name}")
            cursor, events = move
            if player and events:
                player.play(events)
        return cursor

    def decode(self, ids: Iterable[int]) -> Melody:
        player = self.player()
        self.walk(ids, player)
        return player.melody()

    def prompt(self, melody: Melody, bars: int | None = None) -> list[int]:
        """The tokens that play the first `bars` of a melody, or all of it, and leave it open.

        The bars are cut out before they are encoded, so no token can reveal what came after them. An
        encoding with a plan gives only the meter, since its notes depend on a plan that is yet to be drawn.
        """
        if self.encoding.has_plan:
            self.encoding.encode(melody)  # to refuse what it cannot hold
            return self.opening(melody.meter, melody.style)
        melody = melody.quantize(self.encoding.resolution).melody
        if bars is None or bars > melody.bars:
            return list(self.encoding.encode(melody)[:-1].tolist())
        return self._until_bar(_with_stop_note(melody, bars), bars)

    def _until_bar(self, melody: Melody, bars: int) -> list[int]:
        ids: list[int] = self.encoding.encode(melody).tolist()
        cursor, player = self.start, self.player()
        for length, token in enumerate(ids[1:], 2):
            cursor, events = self.step(cursor, token) or (cursor, ())
            player.play(events)
            if player.bars >= bars:
                return ids[:length]
        return ids[:-1]

    def opening(self, meter: Meter | None, style: str | None = None) -> list[int]:
        """The tokens that start a melody in a meter and a style. The style comes first, so a meter settles it too."""
        start, settings = [self.bos], self.encoding.settings
        if settings.styles and (meter or style):
            start += self.vocabulary.ids(STYLE, settings.written_style(style))
        if meter is None or (self.encoding.settings.meter and meter == self.encoding.meter):
            return start
        if self.encoding.settings.meter:
            raise EncodingError(f"this model knows only {self.encoding.meter}, not {meter}")
        self.encoding.bar_steps(meter)
        return [*start, *self.vocabulary.ids("meter", meter[:2])]

    def _step(self, cursor: Cursor, token: int) -> tuple[Cursor, Sequence[Event]] | None:
        """The cursor after a token and what it plays, or None if it may not come next."""
        if token not in self.menu(cursor):
            return None
        if cursor == self.ended:
            return cursor, ()
        symbol = self._menus[cursor.menu][token]
        if symbol is None:
            return self._cursor(cursor.state, (*cursor.spelt, token)), ()
        state, events = self.encoding.advance(cursor.state, *symbol)
        if token == self.eos:
            return self.ended, (*events, END)
        return self._cursor(state), events

    def _cursor(self, state: Any, spelt: tuple[int, ...] = ()) -> Cursor:
        return Cursor(state, spelt, self._menu(self.encoding.allowed(state), spelt))

    def _menu(self, options: tuple[Option, ...], spelt: tuple[int, ...]) -> int:
        """Each token that may follow, with the symbol that it completes, if any."""
        if (options, spelt) in self._menu_numbers:
            return self._menu_numbers[options, spelt]
        menu: dict[int, _Symbol | None] = {}
        for option in options:
            menu |= self._offers(option, spelt)
        number = self._menu_numbers[options, spelt] = len(self._menus)
        self._menus.append(menu)
        if number == len(self.masks):
            self.masks = np.concatenate([self.masks, np.zeros_like(self.masks)])
        self.masks[number, list(menu)] = True
        return number

    def _find_offers(self, option: Option, spelt: tuple[int, ...]) -> dict[int, _Symbol | None]:
        """One option's part of a menu."""
        kind, values = (option, self.vocabulary.spellings[option]) if isinstance(option, str) else option
        spellings = self.vocabulary.spellings[kind]
        offers: dict[int, _Symbol | None] = {}
        for value in values:
            tokens = spellings.get(value)
            if tokens and tokens[: len(spelt)] == spelt:
                offers[tokens[len(spelt)]] = (kind, value) if len(tokens) == len(spelt) + 1 else None
        return offers


def _with_stop_note(melody: Melody, bars: int) -> Melody:
    """The first bars, then a note unlike any in them, which makes an encoding write their closing rest and bar line."""
    opening, stop = melody.cut(0, bars), int(melody.bar_lines[bars])
    meters = [meter for meter in melody.meters if meter.tick < stop]
    return Melody(
        np.append(opening.onsets, stop),
        np.append(opening.ends, stop + QUARTER),
        np.append(opening.pitches, np.bincount(opening.pitches, minlength=128).argmin()),
        (*meters, meters[-1]._replace(tick=stop)),
        chords=tuple(chord for chord in melody.chords if chord.tick < stop),
    )
