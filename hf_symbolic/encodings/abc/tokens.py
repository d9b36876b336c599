"""folk-rnn's ABC tokens, written from any melody: `|: =G 2 (3 =A =B =c =d > =e =d 2 :|`

A note with no length is an eighth. Every pitch carries its accidental, so there is no key. Bars are
full, a pickup's with a rest, unless `short` closes one early.
"""

from collections.abc import Sequence
from enum import Enum, auto
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...errors import UserError
from ...formats.abc.writer import length_text, letter_text
from ...key import NATURAL_PITCH_CLASSES
from ...melody import HOLD, REST, Ints, Melody, Meter, to_steps
from ..base import Encoding, Option
from ..player import SILENCE, Event
from ..vocabulary import ABSENT
from .repeats import TokenRepeat, find_repeats

TRIPLET_NOTES = 3


class _After(Enum):
    """The last thing that was read."""

    START = auto()
    METER = auto()
    BAR_LINE = auto()
    HEAD = auto()  # a pitch or a rest whose length may yet follow
    NOTE = auto()  # a note or a rest whose length is known
    TIE = auto()
    TRIPLET_SIGN = auto()
    SHORT = auto()


class RepeatStage(Enum):
    """Where the tokens have got to in `|: body |1 first ending :| |2`."""

    PLAIN = auto()
    BODY = auto()
    FIRST_ENDING = auto()
    BEFORE_SECOND_ENDING = auto()


_BAR_LINES = {RepeatStage.PLAIN: ("|",), RepeatStage.BODY: ("|", "|1", ":|"), RepeatStage.FIRST_ENDING: ("|", ":|")}


class ABCState(NamedTuple):
    after: _After
    meter: tuple[int, int]
    room: int  # the steps left in the bar
    stage: RepeatStage = RepeatStage.PLAIN
    pitch: int | None = None  # what is sounding
    tied: bool = False
    lengths: tuple[int, ...] = ()  # what a triplet or a broken rhythm has set for the next notes


class _Bar(NamedTuple):
    """A bar to be written."""

    meter_tokens: list[int]  # empty unless the meter is new
    tokens: tuple[int, ...]
    tied_to_next: bool


def _pitch_name(pitch: int) -> str:
    """A white key with a natural sign, or a black key as a sharp."""
    if pitch % 12 in NATURAL_PITCH_CLASSES.values():
        return f"={letter_text(pitch)}"
    return f"^{letter_text(pitch - 1)}"


class ABCTokens(Encoding[ABCState]):
    name = "abc"

    def declare(self) -> None:
        if self.resolution % 2:
            raise UserError("abc counts in eighths, so its resolution must be even")
        self.eighth = eighth = self.resolution // 2
        self.whole = 8 * eighth
        # Triplets and broken rhythms have signs only on a grid that holds their lengths.
        self.triplet = 2 * eighth // 3 if eighth % 3 == 0 else None
        self.broken: dict[str, tuple[int, int]] = {}
        if eighth % 2 == 0:
            dotted, sixteenth = 3 * eighth // 2, eighth // 2
            self.broken = {">": (dotted, sixteenth), "<": (sixteenth, dotted)}
        self.add_pitches(_pitch_name(pitch) for pitch in range(128))
        self.add("z", "z")
        steps = [n for n in range(1, self.whole + 1) if n != eighth]
        self.add("length", {n: length_text(Fraction(n, eighth)) for n in steps})
        for sign in ("-", ">", "<", "(3", "short", "|", "|:", ":|", "|1", "|2"):
            self.add(sign, sign)

    def write(self, melody: Melody) -> Ints:
        return np.array(self._with_bar_lines(self._bars(melody)), dtype=int)

    def _bars(self, melody: Melody) -> list[_Bar]:
        starts, lengths, sounds, meter_columns = self.spans(melody, melody.bar_lines, longest=self.whole)
        tied = np.append(sounds[1:] == HOLD, False).tolist()
        latest_note = np.cumsum(sounds >= 0) - 1
        pitches = np.where(sounds == HOLD, melody.pitches[latest_note], sounds).tolist()
        steps = tuple(lengths.tolist())
        bar_lines = to_steps(melody.bar_lines, self.resolution).tolist()
        first_spans = np.searchsorted(starts, bar_lines).tolist()
        changes = {int(to_steps(meter.tick, self.resolution)): meter for meter in melody.meters}

        bars: list[_Bar] = []
        meter = self.meter
        for (start, stop), (first, last) in zip(pairwise(bar_lines), pairwise(first_spans), strict=True):
            previous, meter = meter, changes.get(start, meter)
            meter_tokens = []
            if not bars or meter.signature != previous.signature:
                meter_tokens = [token for token in meter_columns[first].tolist() if token != ABSENT]
            tokens = self._bar_tokens(steps[first:last], pitches[first:last], tied[first:last])
            if stop - start < self.bar_steps(meter):
                tokens += self.vocabulary.ids("short")
            bars.append(_Bar(meter_tokens, tokens, tied[last - 1]))
        return bars

    def _bar_tokens(self, lengths: tuple[int, ...], pitches: list[int], tied: list[bool]) -> tuple[int, ...]:
        ids = self.vocabulary.ids
        triplet = (self.triplet,) * TRIPLET_NOTES
        tokens: list[int] = []
        implied = 0  # the notes ahead whose length a sign has given
        for index, length in enumerate(lengths):
            if not implied and lengths[index : index + TRIPLET_NOTES] == triplet:
                tokens += ids("(3")
                implied = TRIPLET_NOTES
            tokens += ids("z") if pitches[index] == REST else ids("pitch", pitches[index])
            if implied:
                implied -= 1
            elif length != self.eighth:
                if sign := self._broken_sign(lengths[index : index + 2]):
                    tokens += ids(sign)
                    implied = 1
                else:
                    tokens += ids("length", length)
            if tied[index]:
                tokens += ids("-")
        return tuple(tokens)

    def _broken_sign(self, lengths: tuple[int, ...]) -> str | None:
        for sign, pair in self.broken.items():
            if lengths == pair:
                return sign
        return None

    def _with_bar_lines(self, bars: list[_Bar]) -> list[int]:
        repeats = find_repeats(
            [bar.tokens for bar in bars],
            costs=[len(bar.tokens) + 1 for bar in bars],  # with its bar line
            tied=[bar.tied_to_next for bar in bars],
            new_meter=[bool(bar.meter_tokens) for bar in bars],
        )
        tokens: list[int] = []
        index = 0
        while index < len(bars):
            tokens += bars[index].meter_tokens
            if repeat := repeats.get(index):
                tokens += self._repeat_tokens(bars[index : index + repeat.body + repeat.ending], repeat)
                index += repeat.played_bars
            else:
                tokens += bars[index].tokens
                index += 1
                if index < len(bars):  # the last bar need not be full, so it has no bar line
                    tokens += self.vocabulary.ids("|")
        return tokens

    def _repeat_tokens(self, bars: list[_Bar], repeat: TokenRepeat) -> list[int]:
        ids = self.vocabulary.ids
        bar_lines = ["|"] * (len(bars) - 1) + [":|"]
        if repeat.ending:
            bar_lines[repeat.body - 1] = "|1"
        tokens = list(ids("|:"))
        for bar, bar_line in zip(bars, bar_lines, strict=True):
            tokens += bar.tokens + ids(bar_line)
        if repeat.ending:
            tokens += ids("|2")
        return tokens

    def initial_state(self) -> ABCState:
        after = _After.METER if self.settings.meter else _After.START
        return ABCState(after, self.meter.signature, self.bar_steps(self.meter))

    def allowed(self, state: ABCState) -> tuple[Option, ...]:
        if state.after is _After.START:
            return "meter", "end"
        if state.stage is RepeatStage.BEFORE_SECOND_ENDING:
            return ("|2",)
        if state.after is _After.HEAD:
            return self._allowed_after_head(state)

        options: list[Option] = []
        if state.after is _After.NOTE and state.pitch is not None:
            options.append("-")
        if state.room and state.tied:
            options.append(("pitch", (state.pitch,)))
        elif state.room:
            options += ["pitch", "z"]
        if state.lengths:  # a triplet or a broken rhythm must be finished first
            return tuple(options)
        if self.triplet and state.room >= TRIPLET_NOTES * self.triplet:
            options.append("(3")
        return (*options, *self._allowed_structure(state))

    def _allowed_after_head(self, state: ABCState) -> tuple[Option, ...]:
        """A length or a broken rhythm, or else whatever may follow an eighth."""
        options: list[Option] = [("length", range(1, min(state.room, self.whole) + 1))]
        if state.room >= 2 * self.eighth:
            options += list(self.broken)
        if state.room >= self.eighth:
            options += self.allowed(self._after_note(state, self.eighth))
        return tuple(options)

    def _allowed_structure(self, state: ABCState) -> list[Option]:
        """The bar lines, repeats, meters and end that may come next. No repeat sign may cut a tie."""
        options: list[Option] = []
        if not state.room:
            options += ("|",) if state.tied else _BAR_LINES[state.stage]
        elif state.after in (_After.NOTE, _After.TIE) and not self.settings.meter:
            options.append("short")
        if state.stage is RepeatStage.PLAIN:
            if state.after in (_After.METER, _After.BAR_LINE) and not state.tied:
                options.append("|:")
            if state.after is _After.BAR_LINE:
                options.append("meter")
            if state.after is not _After.SHORT and not state.tied:
                options.append("end")
        return options

    def advance(self, state: ABCState, kind: str, value: Any) -> tuple[ABCState, Sequence[Event]]:
        if kind == "length":
            return self._after_note(state, value), [("wait", value)]
        if kind in self.broken:
            length, next_length = self.broken[kind]
            return self._after_note(state, length, (next_length,)), [("wait", length)]
        if state.after is _After.HEAD:  # no length came, so that note was an eighth
            state, events = self.advance(self._after_note(state, self.eighth), kind, value)
            return state, [("wait", self.eighth), *events]
        if kind in ("pitch", "z"):
            return self._advance_on_head(state, value)
        return self._advance_on_sign(state, kind, value)

    @staticmethod
    def _after_note(state: ABCState, length: int, next_lengths: tuple[int, ...] = ()) -> ABCState:
        return state._replace(after=_After.NOTE, room=state.room - length, lengths=next_lengths)

    def _advance_on_head(self, state: ABCState, pitch: int | None) -> tuple[ABCState, Sequence[Event]]:
        events: list[Event] = []
        if not state.tied:
            events.append(SILENCE if pitch is None else ("note", pitch))
        state = state._replace(after=_After.HEAD, pitch=pitch, tied=False)
        if state.lengths:
            events.append(("wait", state.lengths[0]))
            state = self._after_note(state, state.lengths[0], state.lengths[1:])
        return state, events

    def _advance_on_sign(self, state: ABCState, kind: str, value: Any) -> tuple[ABCState, Sequence[Event]]:
        match kind:
            case "-":
                return state._replace(after=_After.TIE, tied=True), []
            case "(3":
                return state._replace(after=_After.TRIPLET_SIGN, lengths=(self.triplet or 0,) * TRIPLET_NOTES), []
            case "short":
                return state._replace(after=_After.SHORT, room=0), [("meter", state.meter)]
            case "meter":
                in_new_meter = self._new_bar(state._replace(meter=value), state.stage)
                return in_new_meter._replace(after=_After.METER), [("meter", value)]
            case "|:":
                return self._new_bar(state, RepeatStage.BODY), [("open", None)]
            case "|1":
                return self._new_bar(state, RepeatStage.FIRST_ENDING), [("first ending", None)]
            case ":|" if state.stage is RepeatStage.FIRST_ENDING:
                return self._new_bar(state, RepeatStage.BEFORE_SECOND_ENDING), [("repeat", None)]
            case ":|":
                return self._new_bar(state, RepeatStage.PLAIN), [("repeat", None)]
            case "|2":
                return self._new_bar(state, RepeatStage.PLAIN), []
        return self._new_bar(state, state.stage), []

    def _new_bar(self, state: ABCState, stage: RepeatStage) -> ABCState:
        held_pitch = state.pitch if state.tied else None
        room = self.bar_steps(Meter(*state.meter))
        return ABCState(_After.BAR_LINE, state.meter, room, stage, held_pitch, state.tied)
