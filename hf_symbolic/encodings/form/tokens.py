"""A melody that opens with its plan, and says at each bar where it is in it.

    beats_6 unit_8 kind_jig mode_major key_G left_16 pickup len_60 rest len_12 so5
    part_A goal_do bar_8 do6 re6 mi6 beat_2 re6 do6 la5 bar_7 ... bar_4 same_4 ... left_8 part_A again_8

`left` counts the bars still to come, and `bar` those of the part. Pitches are sol-fa names in the key's signature. A
length holds until the next. `again` plays the first bars of an earlier part, and `same` the bar so many bars back;
in a part's last bar, both stop before the next part's upbeat. `goal` is the note that a part ends on. A tokenizer
with styles puts one, such as `style_hymn`, before the meter.
"""

from collections.abc import Sequence
from enum import Enum, auto
from string import ascii_uppercase
from typing import Any, NamedTuple

from ...key import OCTAVE
from ...melody import HIGHEST_PITCH, Ints, Melody, Meter
from ..base import Encoding, Option
from ..controls import CONTROLS, KEY, NO_STYLE, STYLE, style_token
from ..player import CADENCE, NEW_BAR, PLAN_DONE, SILENCE, Event
from .frozen import MAX_PART_BARS, PART_COSTS
from .writer import MAX_BARS_BACK, MAX_BARS_LEFT, MAX_BEATS_MARKED, MAX_LETTERS, FormWriter, beat_steps

_SOL_FA = ("do", "do#", "re", "mib", "mi", "fa", "fa#", "so", "so#", "la", "tib", "ti")


class _Next(Enum):
    STYLE = auto()
    METER = auto()
    CONTROL = auto()
    BARS_LEFT = auto()
    PART = auto()
    AGAIN = auto()
    GOAL = auto()
    BAR = auto()
    FIRST_SOUND = auto()  # or a copy of an earlier bar
    BEAT = auto()
    SOUND = auto()  # or a new length
    SOUND_OF_NEW_LENGTH = auto()
    END = auto()


class _Part(NamedTuple):
    start: int
    bars: int


class FormState(NamedTuple):
    expects: _Next
    meter: Meter
    controls: int = 0  # how many have been read
    shift: int = 0  # semitones from the melody up to its tokens
    bar: int = 0  # how many bars have started
    left: int | None = None  # bars of the melody still to start, or None for more than can be counted
    left_in_part: int = 0
    parts: tuple[_Part, ...] = ()  # the first playing of each
    repeated: _Part | None = None  # the part that is about to be played again
    first_in_meter: int = 0  # earlier bars cannot be copied
    upbeat: int = 0  # the steps of the pickup
    step: int = 0  # in the bar
    length: int = 0  # of the next note
    may_end: bool = False
    is_silent: bool = True  # so there is nothing to tie
    has_goal: bool = False


class FormTokens(Encoding[FormState]):
    name = "form"
    has_plan = True
    has_styles = True
    committed_notes = 0

    def declare(self) -> None:
        self.whole = 4 * self.resolution
        self.add_pitches(f"{_SOL_FA[pitch % 12]}{pitch // 12}" for pitch in range(HIGHEST_PITCH + 1))
        for sign in ("rest", "tie", "short", "pickup"):
            self.add(sign, sign)
        self.add("length", {steps: f"len_{steps}" for steps in range(1, self.whole + 1)})
        self.add("beat", {beat: f"beat_{beat + 1}" for beat in range(1, MAX_BEATS_MARKED)})
        self.add("bar", {bars: f"bar_{bars}" for bars in range(1, MAX_PART_BARS + 1)})
        self.add("same", {bars: f"same_{bars}" for bars in range(1, MAX_BARS_BACK + 1)})
        self.add("again", {bars: f"again_{bars}" for bars in range(1, MAX_PART_BARS + 1)})
        self.add("goal", {degree: f"goal_{name}" for degree, name in enumerate(_SOL_FA)})
        self.add("part", {number: f"part_{ascii_uppercase[number]}" for number in range(MAX_LETTERS)})
        self.add("left", {**{bars: f"left_{bars}" for bars in range(1, MAX_BARS_LEFT + 1)}, None: "left_many"})
        for control in CONTROLS:
            self.add(control.name, control.tokens)
        if self.settings.styles:
            self.add(STYLE, {style: style_token(style) for style in (NO_STYLE, *self.settings.styles)})

    def write(self, melody: Melody) -> Ints:
        return FormWriter(self, melody).write()

    def initial_state(self) -> FormState:
        return FormState(_Next.STYLE, self.meter) if self.settings.styles else self._state_after_style()

    def _state_after_style(self) -> FormState:
        return FormState(_Next.CONTROL if self.settings.meter else _Next.METER, self.meter)

    def allowed(self, state: FormState) -> tuple[Option, ...]:
        match state.expects:
            case _Next.STYLE:
                return STYLE, "end"
            case _Next.METER:
                return "meter", "end"
            case _Next.CONTROL:
                is_start = self.settings.meter and not state.controls
                return (CONTROLS[state.controls].name, "end") if is_start else (CONTROLS[state.controls].name,)
            case _Next.BARS_LEFT:
                return ("left",) if state.left is None else (("left", (state.left,)),)
            case _Next.PART:
                part: Option = ("part", self._next_parts(state))
                return (part,) if state.bar else (part, "pickup")
            case _Next.AGAIN:
                bars = state.left_in_part
                return (("again", range(PART_COSTS.fewest_repeated_bars(bars), bars + 1)),)
            case _Next.GOAL:
                return ("goal",)
            case _Next.BAR:
                longest = min(state.left or MAX_PART_BARS, MAX_PART_BARS)
                bar: Option = ("bar", (state.left_in_part,) if state.left_in_part else range(1, longest + 1))
                return (bar, "meter") if state.first_in_meter < state.bar and not self.settings.meter else (bar,)
            case _Next.END:
                return "end", "left"  # a caller may forbid the end, as `min_new_tokens` does
        return self._allowed_in_bar(state)

    def is_committed(self, state: FormState) -> bool:
        return state.expects in (_Next.AGAIN, _Next.SOUND_OF_NEW_LENGTH)

    def _next_parts(self, state: FormState) -> tuple[int, ...]:
        """The parts that can be played again, and a new one. The last letter stands for every further part."""
        repeatable = [
            number
            for number, part in enumerate(state.parts)
            if part.start >= state.first_in_meter and part.bars <= (state.left or MAX_PART_BARS)
        ]
        return (*repeatable, len(state.parts))

    def _allowed_in_bar(self, state: FormState) -> tuple[Option, ...]:
        room = self.bar_steps(state.meter) - state.step
        is_last_bar = state.left == 0
        options: list[Option] = []
        if state.expects is _Next.BEAT:
            options.append(("beat", (state.step // beat_steps(state.meter, self.bar_steps(state.meter)),)))
        else:
            if 0 < state.length <= room:
                options += [("pitch", range(max(state.shift, 0), HIGHEST_PITCH + 1 + min(state.shift, 0)))]
                if not state.is_silent:
                    options.append("tie")
                if state.length < room or not is_last_bar:  # a melody ends with a note
                    options.append("rest")
            if state.expects is _Next.SOUND_OF_NEW_LENGTH:
                return tuple(options)
            shorter, longer = range(1, min(state.length, room + 1)), range(state.length + 1, room + 1)
            options += [("length", shorter), ("length", longer)]
        if state.expects is _Next.FIRST_SOUND:
            options.append(("same", range(1, min(state.bar - state.first_in_meter, MAX_BARS_BACK + 1))))
        elif state.may_end and is_last_bar:
            options.append("end")
        elif state.step and not is_last_bar and not self.settings.meter:
            options.append("short")
        return tuple(options)

    def advance(self, state: FormState, kind: str, value: Any) -> tuple[FormState, Sequence[Event]]:
        """Also reports a part's cadence and the end of the plan as controls, so that constraints can check them."""
        state, events = self._advance(state, kind, value)
        if state.has_goal and (kind == "end" or self._is_past_cadence(state)):
            state, events = state._replace(has_goal=False), [*events, CADENCE]
        if state.expects is _Next.END:
            events = [*events, PLAN_DONE]
        return state, events

    def _is_past_cadence(self, state: FormState) -> bool:
        if state.expects in (_Next.BARS_LEFT, _Next.END):
            return True
        is_in_last_bar = state.step > 0 and not state.left_in_part and state.left != 0
        return is_in_last_bar and 0 < self.bar_steps(state.meter) - state.upbeat <= state.step

    def _advance(self, state: FormState, kind: str, value: Any) -> tuple[FormState, Sequence[Event]]:
        match kind:
            case "pitch":
                return self._after_sound(state, is_note=True), [("note", value - state.shift), ("wait", state.length)]
            case "tie":
                return self._after_sound(state, is_note=True), [("wait", state.length)]
            case "rest":
                return self._after_sound(state, is_note=False), [SILENCE, ("wait", state.length)]
            case "length":
                return state._replace(expects=_Next.SOUND_OF_NEW_LENGTH, length=value), [("next wait", value)]
            case "beat":
                return state._replace(expects=_Next.SOUND, may_end=False), []
            case "short":
                return self._after_bar(state), [("meter", state.meter.signature)]
            case "same":
                return self._copy(state, state.bar - 1 - value)
            case "goal":
                goal = (value - state.shift) % OCTAVE
                return state._replace(expects=_Next.BAR, has_goal=True), [("control", ("goal", goal))]
            case "style":
                return self._state_after_style(), [("control", (STYLE, value))]
            case "meter":
                expects = _Next.BAR if state.expects is _Next.BAR else _Next.CONTROL
                return state._replace(expects=expects, meter=Meter(*value), first_in_meter=state.bar), [(kind, value)]
            case "left" | "pickup" | "part" | "again" | "bar":
                return self._advance_in_plan(state, kind, value)
            case "end":
                return state, []
        return self._after_control(state, kind, value), [("control", (kind, value))]

    def _after_control(self, state: FormState, name: str, value: Any) -> FormState:
        if name == KEY.name:
            state = state._replace(shift=value.shift_to_white_keys)
        expects = _Next.CONTROL if state.controls + 1 < len(CONTROLS) else _Next.BARS_LEFT
        return state._replace(expects=expects, controls=state.controls + 1)

    def _advance_in_plan(self, state: FormState, kind: str, value: Any) -> tuple[FormState, Sequence[Event]]:
        """Each step of the plan is also reported as a control, which constraints can refuse."""
        if kind == "left":
            return state._replace(expects=_Next.PART, left=value), [("control", ("bars left", value))]
        if kind == "pickup":
            return state._replace(expects=_Next.FIRST_SOUND, bar=1), [("control", ("pickup", True)), NEW_BAR]
        if kind == "part":
            controls: list[Event] = [] if state.bar else [("control", ("pickup", False))]
            controls.append(("control", ("part", value)))
            if value == len(state.parts):
                return state._replace(expects=_Next.GOAL), controls
            part = state.parts[value]
            return state._replace(expects=_Next.AGAIN, repeated=part, left_in_part=part.bars), controls
        if kind == "again":
            first = state.repeated.start if state.repeated else 0
            copies: list[Event] = [("control", ("bars again", value))]
            for bar in range(first, first + value):
                state, copy = self._copy(_with_bars_started(state, 1), bar)
                copies += [NEW_BAR, *copy]
            if state.left_in_part:
                state = state._replace(expects=_Next.GOAL)
            return state._replace(repeated=None), copies
        events = [NEW_BAR]
        if not state.left_in_part:  # the first bar of a new part gives its length
            parts = (*state.parts, _Part(state.bar, value))[: MAX_LETTERS - 1]
            state = state._replace(parts=parts, left_in_part=value)
            events = [("control", ("part bars", value)), NEW_BAR]
        return _with_bars_started(state, 1)._replace(expects=_Next.FIRST_SOUND), events

    def _copy(self, state: FormState, bar: int) -> tuple[FormState, Sequence[Event]]:
        """A part's last bar is copied only up to the next part's upbeat."""
        state, steps = state._replace(is_silent=False), self.bar_steps(state.meter) - state.upbeat
        if state.left_in_part or not state.upbeat or steps <= 0:
            return self._after_bar(state), [("copy", (bar, None))]
        return self._at_step(state, steps, may_end=True), [("copy", (bar, steps))]

    def _after_sound(self, state: FormState, is_note: bool) -> FormState:
        if not state.parts and (is_note or state.upbeat):  # in the pickup, from its first note on
            state = state._replace(upbeat=state.upbeat + state.length)
        return self._at_step(state._replace(is_silent=not is_note), state.step + state.length, may_end=is_note)

    def _at_step(self, state: FormState, step: int, may_end: bool) -> FormState:
        bar_steps = self.bar_steps(state.meter)
        if step == bar_steps:
            return self._after_bar(state)
        expects = _Next.SOUND if step % beat_steps(state.meter, bar_steps) else _Next.BEAT
        return state._replace(expects=expects, step=step, may_end=may_end)

    def _after_bar(self, state: FormState) -> FormState:
        if state.left_in_part:
            expects = _Next.BAR
        elif not state.parts:  # that was the pickup
            expects = _Next.PART
        else:
            expects = _Next.END if state.left == 0 else _Next.BARS_LEFT
        return state._replace(expects=expects, step=0, may_end=False)


def _with_bars_started(state: FormState, bars: int) -> FormState:
    left = None if state.left is None else state.left - bars
    return state._replace(bar=state.bar + bars, left=left, left_in_part=state.left_in_part - bars)
