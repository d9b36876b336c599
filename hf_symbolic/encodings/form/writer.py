"""Writing a melody in the `form` encoding."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ...analysis.bars import Bars
from ...analysis.keys import find_key
from ...analysis.parts import FormPart, bar_contents, find_form, shared_bars
from ...key import MAX_SIGNATURE, OCTAVE, Key
from ...melody import HIGHEST_PITCH, HOLD, REST, Ints, Melody, Meter, to_steps
from ..base import Encoding
from ..controls import CONTROLS, STYLE
from .frozen import KEY_WEIGHTS, PART_COSTS

Sound = tuple[int, int]  # steps, and a pitch, `HOLD` or `REST`

MAX_BARS_LEFT = 96
MAX_BARS_BACK = 32
MAX_BEATS_MARKED = 8
MAX_LETTERS = 26


def beat_steps(meter: Meter, bar_steps: int) -> int:
    """The steps between the places in a bar that get a token: dotted beats, half bars, or else single beats."""
    if meter.is_compound:
        marks = meter.beats // 3
    elif meter.beats % 2 == 0:
        marks = 2
    else:
        marks = meter.beats
    return bar_steps // marks if marks <= MAX_BEATS_MARKED and bar_steps % marks == 0 else bar_steps


class FormWriter:
    def __init__(self, encoding: Encoding[Any], melody: Melody) -> None:
        self.encoding = encoding
        key = writable_key(find_key(melody, weights=KEY_WEIGHTS), melody.pitches)
        self.melody, self.shift = replace(melody, key=key), key.shift_to_white_keys
        self.tokens: list[int] = []
        self.length = 0  # the last one written
        self.first_in_meter = 0
        self.upbeat = 0  # steps

        starts, lengths, sounds, _ = encoding.spans(melody, melody.bar_lines, longest=4 * encoding.resolution)
        bar_lines = to_steps(melody.bar_lines, encoding.resolution)
        spans = list(zip(lengths.tolist(), sounds.tolist(), strict=True))
        self.bars = [spans[first:stop] for first, stop in pairwise(np.searchsorted(starts, bar_lines).tolist())]
        self.contents = bar_contents(melody)
        self.meters = Bars(melody).meters

    def write(self) -> Ints:
        if not len(self.melody):
            return np.zeros(0, dtype=np.int64)
        if self.encoding.settings.styles:
            self._put(STYLE, self.encoding.settings.written_style(self.melody.style))
        if not self.encoding.settings.meter:
            self._put("meter", self.melody.meter.signature)
        for control in CONTROLS:
            self._put(control.name, control.read(self.melody))
        form = find_form(self.melody, costs=PART_COSTS)
        letters: dict[int, int] = {}  # for each of the form's parts, its latest letter
        lettered: list[FormPart] = []
        for part in form.parts:
            left = len(self.bars) - part.start
            self._put("left", left if left <= MAX_BARS_LEFT else None)
            if form.has_pickup and part.start == 1:
                self._put("pickup")
                self._write_sounds(0)
                self.upbeat = int(to_steps(self._pickup_ticks(), self.encoding.resolution))
            letter = letters.get(part.number)
            copied = 0 if letter is None else self._bars_to_copy(lettered[letter].start, part)
            if copied:
                self._put("part", letter)
                self._put("again", copied)
            else:
                self._put("part", len(lettered))
                if len(lettered) < MAX_LETTERS - 1:
                    letters[part.number] = len(lettered)
                    lettered.append(part)
            self._write_rest_of_part(part, copied)
        return np.array(self.tokens)

    def _pickup_ticks(self) -> int:
        """Unlike `Melody.lead_in`, this counts an opening bar that is cut short."""
        return int(self.melody.bar_lines[1] - self.melody.onsets[0])

    def _bars_to_copy(self, first: int, part: FormPart) -> int:
        """How many bars of a part can be copied from its first playing, if enough to call it a repeat."""
        if first < self.first_in_meter:
            return 0
        last = part.bars - 1
        same = shared_bars(self.contents, first, part.start, last)
        if same == last and self._is_copy(part.start + last, first + last, ends_part=True):
            same += 1
        return same if same >= PART_COSTS.fewest_repeated_bars(part.bars) else 0

    def _write_rest_of_part(self, part: FormPart, copied: int) -> None:
        last = part.start + part.bars - 1
        if copied == part.bars:
            self._write_upbeat(last)
            return
        self._put("goal", (self._cadence(last) + self.shift) % OCTAVE)
        for bar in range(part.start + copied, last + 1):
            if bar and self.meters[bar].signature != self.meters[bar - 1].signature:
                self._put("meter", self.meters[bar].signature)
                self.first_in_meter = bar
            self._put("bar", last + 1 - bar)
            back = self._bars_back_to_copy(bar, ends_part=bar == last)
            if not back:
                self._write_sounds(bar)
                continue
            self._put("same", back)
            if bar == last:
                self._write_upbeat(bar)

    def _cadence(self, bar: int) -> int:
        """The last pitch before the upbeat in a part's last bar."""
        stop = self.melody.bar_lines[bar + 1]
        if self.upbeat and bar < len(self.bars) - 1:
            stop -= self._pickup_ticks()
        return int(self.melody.pitches[max(np.searchsorted(self.melody.onsets, stop) - 1, 0)])

    def _bars_back_to_copy(self, bar: int, ends_part: bool) -> int | None:
        if len(self.bars[bar]) == 1:
            return None
        reach = range(1, min(bar - self.first_in_meter, MAX_BARS_BACK) + 1)
        return next((back for back in reach if self._is_copy(bar, bar - back, ends_part)), None)

    def _is_copy(self, bar: int, earlier: int, ends_part: bool) -> bool:
        steps = self._steps_before_upbeat(bar) if ends_part else 0
        if not steps:
            return self.contents[bar] == self.contents[earlier]
        ours, theirs = (_split(self._filled(each), steps)[0] for each in (bar, earlier))
        is_whole = sum(length for length, _ in ours) == steps
        return is_whole and ours == theirs and self.meters[bar].signature == self.meters[earlier].signature

    def _filled(self, bar: int) -> list[Sound]:
        """A bar's sounds. The last bar's are followed by its silence."""
        silence = self.encoding.bar_steps(self.meters[bar]) - sum(length for length, _ in self.bars[bar])
        return [*self.bars[bar], (silence, REST)] if silence and bar == len(self.bars) - 1 else self.bars[bar]

    def _steps_before_upbeat(self, bar: int) -> int:
        """0 if there is no upbeat."""
        return max(self.encoding.bar_steps(self.meters[bar]) - self.upbeat, 0) if self.upbeat else 0

    def _write_upbeat(self, bar: int) -> None:
        if steps := self._steps_before_upbeat(bar):
            self._write_sounds(bar, steps)

    def _write_sounds(self, bar: int, step: int = 0) -> None:
        """A bar from a step on."""
        bar_steps = self.encoding.bar_steps(self.meters[bar])
        beat = beat_steps(self.meters[bar], bar_steps)
        for length, sound in _split(self.bars[bar], step)[1] if step else self.bars[bar]:
            if step and step % beat == 0:
                self._put("beat", step // beat)
            if length != self.length:
                self._put("length", length)
                self.length = length
            if sound in (REST, HOLD):
                self._put("rest" if sound == REST else "tie")
            else:
                self._put("pitch", sound + self.shift)
            step += length
        if step < bar_steps and bar < len(self.bars) - 1:
            self._put("short")

    def _put(self, kind: str, value: Any = None) -> None:
        self.tokens += self.encoding.vocabulary.spellings[kind][value]


def _split(sounds: list[Sound], steps: int) -> tuple[list[Sound], list[Sound]]:
    """The sounds before and after a step. A note that crosses it goes on as a tie."""
    before: list[Sound] = []
    for index, (length, sound) in enumerate(sounds):
        if not steps:
            return before, sounds[index:]
        if length > steps:
            return [*before, (steps, sound)], [(length - steps, REST if sound == REST else HOLD), *sounds[index + 1 :]]
        before.append((length, sound))
        steps -= length
    return before, []


def writable_key(key: Key, pitches: Ints) -> Key:
    """The key, respelt if it has no signature, or the white keys if the pitches' tokens would leave MIDI's range."""
    if abs(key.fifths) > MAX_SIGNATURE:
        key = key.transpose(1).transpose(-1)
    shifted = pitches + key.shift_to_white_keys
    return key if ((shifted >= 0) & (shifted <= HIGHEST_PITCH)).all() else Key(0, key.mode)
