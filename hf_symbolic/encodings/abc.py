"""folk-rnn's ABC tokens, written from any melody: `|: =G 2 (3 =A =B =c =d > =e =d 2 :|`

A note with no length is an eighth. Every pitch carries its accidental, so there is no key. Bars are
full, a pickup's with a rest, unless `short` closes one early.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..errors import UserError
from ..formats.abc.writer import length_text, letter_text
from ..key import NATURAL_PITCH_CLASSES
from ..melody import HOLD, REST, Ints, Melody, Meter, to_steps
from .abc_repeats import find_repeats
from .base import Encoding, Option
from .player import SILENCE, Event
from .vocabulary import ABSENT

_BAR_LINES = {"plain": ("|",), "body": ("|", "|1", ":|"), "first ending": ("|", ":|")}


class Place(NamedTuple):
    """`after` is the last thing read: "start", "meter", "bar", "head" (of a note), "note", or a sign."""

    after: str
    meter: tuple[int, int]
    room: int  # the steps left in the bar
    section: str = "plain"
    pitch: int | None = None  # what is sounding
    tied: bool = False
    lengths: tuple[int, ...] = ()  # what a triplet or a broken rhythm has set for the next notes


class ABCTokens(Encoding[Place]):
    name = "abc"

    def declare(self) -> None:
        if self.resolution % 2:
            raise UserError("abc counts in eighths, so its resolution must be even")
        self.eighth = eighth = self.resolution // 2
        self.whole = 8 * eighth
        self.triplet = 2 * eighth // 3 if eighth % 3 == 0 else None
        self.broken = (
            {">": (3 * eighth // 2, eighth // 2), "<": (eighth // 2, 3 * eighth // 2)} if eighth % 2 == 0 else {}
        )
        white = set(NATURAL_PITCH_CLASSES.values())
        self.add_pitches(f"={letter_text(p)}" if p % 12 in white else f"^{letter_text(p - 1)}" for p in range(128))
        self.add("z", "z")
        steps = [n for n in range(1, self.whole + 1) if n != eighth]
        self.add("length", {n: length_text(Fraction(n, eighth)) for n in steps})
        for sign in ("-", ">", "<", "(3", "short", "|", "|:", ":|", "|1", "|2"):
            self.add(sign, sign)

    def write(self, melody: Melody) -> Ints:
        starts, lengths, sounds, meter_columns = self.spans(melody, melody.bar_lines, longest=self.whole)
        tied = np.append(sounds[1:] == HOLD, False)
        pitches = np.where(sounds == HOLD, melody.pitches[np.cumsum(sounds >= 0) - 1], sounds)
        spans = list(zip(lengths.tolist(), pitches.tolist(), tied.tolist(), strict=False))
        bar_lines = to_steps(melody.bar_lines, self.resolution)
        firsts = np.searchsorted(starts, bar_lines).tolist()
        changes = {int(to_steps(meter.tick, self.resolution)): meter for meter in melody.meters}

        bars: list[tuple[int, ...]] = []
        meters: list[list[int]] = []
        meter = None
        for index, (start, stop) in enumerate(zip(bar_lines.tolist(), bar_lines[1:].tolist(), strict=False)):
            previous, meter = meter, changes.get(start, meter or self.meter)
            bar = self._bar_tokens(spans[firsts[index] : firsts[index + 1]])
            bars.append(bar + self.vocabulary.ids("short") * (stop - start < self.bar_steps(meter)))
            is_new = previous is None or previous[:2] != meter[:2]
            meters.append([token for token in meter_columns[firsts[index]].tolist() if is_new and token != ABSENT])
        return np.array(
            self._with_bar_lines(bars, meters, tied[np.array(firsts[1:], dtype=int) - 1].tolist()), dtype=int
        )

    def _bar_tokens(self, spans: list[tuple[int, int, bool]]) -> tuple[int, ...]:
        ids = self.vocabulary.ids
        lengths = tuple(length for length, _, _ in spans)
        tokens: list[int] = []
        implied = 0  # the notes ahead whose length a sign has given
        for index, (length, pitch, tied) in enumerate(spans):
            if not implied and lengths[index : index + 3] == (self.triplet,) * 3:
                tokens += ids("(3")
                implied = 3
            tokens += ids("z") if pitch == REST else ids("pitch", pitch)
            if implied:
                implied -= 1
            elif length != self.eighth:
                sign = next((sign for sign, pair in self.broken.items() if lengths[index : index + 2] == pair), None)
                tokens += ids(sign) if sign else ids("length", length)
                implied = bool(sign)
            tokens += ids("-") * tied
        return tuple(tokens)

    def _with_bar_lines(self, bars: list[tuple[int, ...]], meters: list[list[int]], tied: list[bool]) -> list[int]:
        ids = self.vocabulary.ids
        repeats = find_repeats(bars, [len(bar) + 1 for bar in bars], tied, [bool(meter) for meter in meters])
        tokens: list[int] = []
        index = 0
        while index < len(bars):
            body, ending = repeats.get(index, (1, 0))
            signs = ["|"] * (body + ending)
            tokens += meters[index]
            if index in repeats:
                tokens += ids("|:")
                signs[body - 1], signs[-1] = "|1", ":|"
            for bar, sign in zip(bars[index : index + len(signs)], signs, strict=True):
                tokens += bar + ids(sign)
            tokens += ids("|2") * bool(ending)
            if index == len(bars) - 1:
                tokens.pop()  # the last bar need not be full
            index += len(signs) + body * (index in repeats)
        return tokens

    def initial_state(self) -> Place:
        return Place("meter" if self.settings.meter else "start", self.meter[:2], self.bar_steps(self.meter))

    def allowed(self, state: Place) -> tuple[Option, ...]:
        after, _, room, section, pitch, tied, lengths = state
        if after == "start":
            return "meter", "end"
        if section == "second ending":
            return ("|2",)
        if after == "head":
            signs = tuple(self.broken) if room >= 2 * self.eighth else ()
            as_eighth = (
                self.allowed(state._replace(after="note", room=room - self.eighth)) if room >= self.eighth else ()
            )
            return ("length", range(1, min(room, self.whole) + 1)), *signs, *as_eighth

        options: list[Option] = ["-"] if after == "note" and pitch is not None else []
        if room:
            options += [("pitch", (pitch,))] if tied else ["pitch", "z"]
        if lengths:
            return tuple(options)
        if self.triplet and room >= 3 * self.triplet:
            options.append("(3")
        if not room:
            options += ("|",) if tied else _BAR_LINES[section]
        elif after in ("note", "tie") and not self.settings.meter:
            options.append("short")
        if section == "plain" and after in ("meter", "bar"):
            options += ["|:"] * (not tied) + ["meter"] * (after == "bar")
        if section == "plain" and not tied and after != "short":
            options.append("end")
        return tuple(options)

    def advance(self, state: Place, kind: str, value: Any) -> tuple[Place, Sequence[Event]]:
        if kind == "length" or kind in self.broken:
            length, *later = self.broken.get(kind, (value,))
            return state._replace(after="note", room=state.room - length, lengths=tuple(later)), [("wait", length)]
        if state.after == "head":
            state, events = self.advance(state._replace(after="note", room=state.room - self.eighth), kind, value)
            return state, [("wait", self.eighth), *events]
        if kind in ("pitch", "z"):
            sound = [] if state.tied else [SILENCE if kind == "z" else ("note", value)]
            state = state._replace(after="head", pitch=value, tied=False)
            if not state.lengths:
                return state, sound
            length = state.lengths[0]
            state = state._replace(after="note", room=state.room - length, lengths=state.lengths[1:])
            return state, [*sound, ("wait", length)]
        return self._advance_on_sign(state, kind, value)

    def _advance_on_sign(self, state: Place, kind: str, value: Any) -> tuple[Place, Sequence[Event]]:
        meter = value if kind == "meter" else state.meter
        pitch = state.pitch if state.tied else None
        new_bar = Place("bar", meter, self.bar_steps(Meter(*meter)), state.section, pitch, state.tied)
        match kind:
            case "-":
                return state._replace(after="tie", tied=True), []
            case "(3":
                return state._replace(after="tuplet", lengths=(self.triplet or 0,) * 3), []
            case "short":
                return state._replace(after="short", room=0), [("meter", meter)]
            case "meter":
                return new_bar._replace(after="meter"), [("meter", meter)]
            case "|:":
                return new_bar._replace(section="body"), [("open", None)]
            case "|1":
                return new_bar._replace(section="first ending"), [("first ending", None)]
            case ":|":
                section = "second ending" if state.section == "first ending" else "plain"
                return new_bar._replace(section=section), [("repeat", None)]
            case "|2":
                return new_bar._replace(section="plain"), []
        return new_bar, []
