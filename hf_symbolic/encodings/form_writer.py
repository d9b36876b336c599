"""Writing a melody in the `form` encoding."""

from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..key import MAX_SIGNATURE, Key
from ..melody import HIGHEST_PITCH, HOLD, REST, Ints, Melody, Meter, to_steps
from ..notation.keys import find_key
from ..notation.parts import Part, bar_numbers, fewest_repeated_bars, find_form, shared_bars
from .base import Encoding
from .controls import CONTROLS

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
        key = writable_key(melody)
        self.melody, self.shift = replace(melody, key=key), key.shift_to_white_keys
        self.tokens: list[int] = []
        self.length = 0  # the last one written
        self.first_in_meter = 0
        self.last_with_number: dict[int, int] = {}

        starts, lengths, sounds, _ = encoding.spans(melody, melody.bar_lines, longest=4 * encoding.resolution)
        bar_lines = to_steps(melody.bar_lines, encoding.resolution)
        spans = list(zip(lengths.tolist(), sounds.tolist(), strict=True))
        self.bars = [spans[first:stop] for first, stop in pairwise(np.searchsorted(starts, bar_lines).tolist())]
        self.numbers = bar_numbers(melody)
        ticks = [meter.tick for meter in melody.meters]
        self.meters = [melody.meters[bisect_right(ticks, start) - 1] for start in melody.bar_lines[:-1].tolist()]

    def write(self) -> Ints:
        if not len(self.melody):
            return np.zeros(0, dtype=np.int64)
        if not self.encoding.settings.meter:
            self._put("meter", self.melody.meter.signature)
        for control in CONTROLS:
            self._put(control.name, control.read(self.melody))
        form = find_form(self.melody)
        letters: dict[int, int] = {}  # for each of the form's parts, its latest letter
        lettered: list[Part] = []
        for part in form.parts:
            left = len(self.bars) - part.start
            self._put("left", left if left <= MAX_BARS_LEFT else None)
            if form.has_pickup and part.start == 1:
                self._put("pickup")
                self._write_bar(0)
            letter = letters.get(part.number)
            if letter is not None and lettered[letter].start >= self.first_in_meter:
                self._write_repeat(part, letter, lettered[letter].start)
                continue
            self._put("part", len(lettered))
            if len(lettered) < MAX_LETTERS - 1:
                letters[part.number] = len(lettered)
                lettered.append(part)
            self._write_bars(part.start, part.start + part.bars)
        return np.array(self.tokens)

    def _write_repeat(self, part: Part, letter: int, first: int) -> None:
        same = shared_bars(self.numbers, first, part.start, part.bars)
        assert same >= fewest_repeated_bars(part.bars)
        self._put("part", letter)
        self._put("again", same)
        for bar in range(part.start, part.start + same):
            self.last_with_number[self.numbers[bar]] = bar
        self._write_bars(part.start + same, part.start + part.bars)

    def _write_bars(self, start: int, stop: int) -> None:
        for bar in range(start, stop):
            if bar and self.meters[bar].signature != self.meters[bar - 1].signature:
                self._put("meter", self.meters[bar].signature)
                self.first_in_meter = bar
            self._put("bar", stop - bar)
            self._write_bar(bar)

    def _write_bar(self, bar: int) -> None:
        earlier = self.last_with_number.get(self.numbers[bar], -1)
        self.last_with_number[self.numbers[bar]] = bar
        if earlier >= max(self.first_in_meter, bar - MAX_BARS_BACK) and len(self.bars[bar]) > 1:
            self._put("same", bar - earlier)
            return
        bar_steps = self.encoding.bar_steps(self.meters[bar])
        beat, step = beat_steps(self.meters[bar], bar_steps), 0
        for length, sound in self.bars[bar]:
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


def writable_key(melody: Melody, has_ended: bool = True) -> Key:
    """The melody's key, respelt if it has no signature, or the white keys if its tokens would leave MIDI's range."""
    key = find_key(melody, has_ended)
    if abs(key.fifths) > MAX_SIGNATURE:
        key = key.transpose(1).transpose(-1)
    shifted = melody.pitches + key.shift_to_white_keys
    return key if ((shifted >= 0) & (shifted <= HIGHEST_PITCH)).all() else Key(0, key.mode)
