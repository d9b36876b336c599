"""Finding a melody's parts, as in AABB, the way that a musician counts them: in whole bars, after the pickup."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..melody import REST, Melody

MAX_PART_BARS = 16


class PartCosts(NamedTuple):
    """Parts are chosen so that the melody is shortest to write. Each part costs some extra bars, by its length."""

    by_length: Mapping[int, float]
    other_length: float
    longest: int
    bars_per_ending_bar: int  # with 4, a part of eight bars may differ in its last two and still be a repeat

    def fewest_repeated_bars(self, length: int) -> int:
        """How many of its first bars a part must share with an earlier one to be the same part."""
        return length - length // self.bars_per_ending_bar


_COSTS = PartCosts({8: 1.0, 4: 1.75, 16: 2.5, 6: 3.0, 12: 3.0}, 3.5, MAX_PART_BARS, bars_per_ending_bar=4)


class FormPart(NamedTuple):
    """`start` is a bar's index in the melody. Parts with one `number` are the same but for their endings."""

    number: int
    start: int
    bars: int


class Form(NamedTuple):
    has_pickup: bool
    parts: list[FormPart]

    def __str__(self) -> str:
        return "".join(chr(ord("A") + part.number) for part in self.parts)


def find_form(melody: Melody, has_pickup: bool | None = None, costs: PartCosts = _COSTS) -> Form:
    """The parts that make the melody shortest to write, with eight bars as the usual length.

    Where it is not known whether the melody `has_pickup`, and the notes leave that open, the cheaper form decides.

    >>> bars = [60, 62, 64, 65] * 2 + [72, 71, 69, 67, 72, 71, 69, 60]
    >>> form = find_form(Melody.from_dict({"notes": [[3, 1, 55], *([4 + 4 * n, 4, p] for n, p in enumerate(bars))]}))
    >>> str(form), form.has_pickup, form.parts[2]
    ('AABB', True, FormPart(number=1, start=9, bars=4))
    """
    bars = bar_contents(melody)
    firsts = first_full_bars(melody) if has_pickup is None else [int(has_pickup)]
    choices = [(*_cheapest_lengths(bars[first:], costs), first) for first in firsts]
    _, lengths, first = min(choices, key=lambda choice: choice[0] + choice[2])
    return Form(first == 1, _numbered(bars, lengths, first, costs))


def bar_contents(melody: Melody) -> list[int]:
    """A label for each bar, shared by the bars that hold the same notes and rests in the same meter."""
    edges, sounds = melody.spans(melody.bar_lines)
    spans = np.column_stack([np.diff(edges), sounds])
    if melody.end < melody.bar_lines[-1]:
        spans = np.vstack([spans, [melody.bar_lines[-1] - melody.end, REST]])
    firsts = [*np.searchsorted(edges, melody.bar_lines[:-1]).tolist(), len(spans)]
    in_force = np.searchsorted([meter.tick for meter in melody.meters], melody.bar_lines[:-1], "right") - 1
    numbers: dict[Hashable, int] = {}
    return [
        numbers.setdefault((spans[start:stop].tobytes(), melody.meters[meter].signature), len(numbers))
        for start, stop, meter in zip(firsts, firsts[1:], in_force.tolist(), strict=False)
    ]


def shared_bars(bars: Sequence[int], first: int, second: int, most: int) -> int:
    """For how many bars, up to `most`, the music from bar `second` on is that from bar `first` on."""
    same = 0
    while same < most and bars[first + same] == bars[second + same]:
        same += 1
    return same


def is_late_entry(onset: int, bar_length: int) -> bool:
    """Whether a first note at this time, in any unit, is in the second half of the first bar: a clear pickup."""
    return bar_length <= 2 * onset < 2 * bar_length


def first_full_bars(melody: Melody) -> list[int]:
    """The indices that the first full bar may have. A bar that opens with a short rest may be a pickup, or not."""
    if melody.bars < 2 or melody.onsets[0] >= melody.bar_lines[1]:
        return [0]
    if 2 * (melody.bar_lines[1] - melody.onsets[0]) <= melody.meter.bar_ticks:  # a late entry, or a bar cut as short
        return [1]
    return [0] if melody.lead_in in (0, melody.meter.bar_ticks) else [1, 0]


def _cheapest_lengths(bars: Sequence[int], costs: PartCosts) -> tuple[float, list[int]]:
    """The cost and the length of each part, by dynamic programming from the last bar back."""
    written = [length + costs.by_length.get(length, costs.other_length) for length in range(costs.longest + 1)]
    cost_from = [0.0] * (len(bars) + 1)
    chosen: list[list[int]] = [[] for _ in bars]
    for start in reversed(range(len(bars))):
        cost_from[start] = float("inf")
        for length in range(min(costs.longest, len(bars) - start), 0, -1):
            stop = start + length
            if written[length] + cost_from[stop] < cost_from[start]:
                cost_from[start], chosen[start] = written[length] + cost_from[stop], [length]
            if stop + length <= len(bars) and bars[start] == bars[stop]:
                same = shared_bars(bars, start, stop, length)
                twice = written[length] + (length - same) + cost_from[stop + length]
                if same >= max(costs.fewest_repeated_bars(length), 2) and twice <= cost_from[start]:
                    cost_from[start], chosen[start] = twice, [length, length]
    lengths: list[int] = []
    start = 0
    while start < len(bars):
        lengths += chosen[start]
        start += sum(chosen[start])
    return cost_from[0], lengths


def _numbered(bars: Sequence[int], lengths: list[int], start: int, costs: PartCosts) -> list[FormPart]:
    parts: list[FormPart] = []
    firsts: dict[tuple[int, ...], FormPart] = {}  # each part's first playing, by the bars that a repeat must share
    for length in lengths:
        body = bars[start : start + costs.fewest_repeated_bars(length)]
        first = firsts.setdefault((length, *body), FormPart(len(firsts), start, length))
        parts.append(first._replace(start=start))
        start += length
    return parts


def with_chord_at_each_part(melody: Melody) -> Melody:
    """Name the chord that holds where each part starts, so that a part reads the same each time it is played."""
    if not melody.chords:
        return melody
    starts = [int(melody.bar_lines[part.start]) for part in find_form(melody).parts]
    restated = [chord.at(tick) for tick in starts if (chord := melody.chord_at(tick))]
    return replace(melody, chords=(*melody.chords, *restated))
