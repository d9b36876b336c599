"""The chords that a melody is asked to go with, laid out over its bars."""

from collections.abc import Sequence
from itertools import cycle, islice, pairwise

import numpy as np

from ...analysis.bars import Bars
from ...chord import NO_CHORD, Chord, chord_changes
from ...codec import MelodyCodec
from ...encodings.chords.tokens import WithChords
from ...errors import UserError
from ...formats.progression import Progression
from ...melody import Melody, Meter
from .prompts import Copy
from .settings import Request

_Bar = tuple[Chord, ...]  # with ticks from its own bar line
_ANY_PITCH = 60


def chord_encoding(tokenizer: MelodyCodec) -> WithChords:
    encoding = tokenizer.grammar.encoding
    if not isinstance(encoding, WithChords):
        raise UserError(
            "this model was trained without chords: use base, or train one on lead sheets, "
            "as with 'hf-symbolic train nottingham --out runs/chords'"
        )
    return encoding


def blank_bars(meters: tuple[Meter, ...], bars: int | None = None, chords: tuple[Chord, ...] = ()) -> Melody:
    """A melody of one long note, to carry meters and chords. By default it ends one bar after the last meter starts."""
    longest = meters[-1].tick + (bars or 1) * meters[-1].bar_ticks
    onsets, ends, pitches = np.array([[0], [longest], [_ANY_PITCH]])
    return Melody(onsets, ends, pitches, meters, chords=chords).cut(0, bars)


def lay_out_chords(
    progression: Progression,
    request: Request,
    meters: tuple[Meter, ...],
    has_pickup: bool,
    bars: int | None,
    least: int,
) -> Melody:
    """Blank bars under the chords, which start at the first full bar and go round to fill so many `bars`.

    With no number of bars, they go round until there are at `least` so many.
    """
    meter = progression.meter or meters[-1]
    given = _bars_of(
        blank_bars(progression.meters or (meter,), progression.bars_in(meter), progression.chords_in(meter))
    )
    pickup = given.pop(0) if progression.has_pickup and len(given) > 1 else ()
    bars = bars or -(-least // len(given)) * len(given)
    if bars < len(given) and not request.excerpt:
        raise UserError(f"there are {len(given)} bars of chords, so the tune cannot have only {bars} full bars")
    if bars > len(given) and len({meter.signature for meter in progression.meters}) > 1:
        raise UserError(f"these chords change meter, so they cannot go round to fill {bars} bars")
    laid = _in_form(given, request, meter) if request.form else list(islice(cycle(given), bars))
    laid = [pickup, *laid] if has_pickup else laid
    lines = blank_bars(meters, len(laid)).bar_lines.tolist()
    return blank_bars(meters, len(laid), _joined(laid, lines))


def _bars_of(given: Melody) -> list[_Bar]:
    counted = Bars(given)
    bars: list[list[Chord]] = [[] for _ in range(given.bars)]
    for chord in given.chords:
        index = counted.index_at(chord.tick)
        bars[index].append(chord.at(chord.tick - int(given.bar_lines[index])))
    return [tuple(bar) for bar in bars]


def _joined(bars: Sequence[_Bar], lines: Sequence[int]) -> tuple[Chord, ...]:
    """The inverse of `_bars_of`. A short bar loses the chords that would come after its end."""
    placed = zip(bars, pairwise(lines), strict=False)
    return tuple(
        each.at(start + each.tick) for bar, (start, stop) in placed for each in bar if start + each.tick < stop
    )


def _in_form(bars: list[_Bar], request: Request, meter: Meter) -> list[_Bar]:
    """Chords for each different part once, such as 16 bars for AABB, or else chords that go round."""
    names, length = request.part_names, request.bars_of_a_part
    different = list(dict.fromkeys(names))
    if len(bars) == length * len(different):
        starts = [different.index(name) * length for name in names]
    else:
        bars = list(islice(cycle(bars), len(names) * length))
        starts = list(range(0, len(bars), length))
    parts = [_opening_with_its_chord(bars, start, start + length) for start in starts]
    lines = range(0, (length + 1) * meter.bar_ticks, meter.bar_ticks)
    changes = [chord_changes(_joined(part, lines)) for part in parts]
    if any(of_part != changes[names.index(name)] for name, of_part in zip(names, changes, strict=True)):
        raise UserError(f"{request.form} repeats a part of {length} bars, but the chords do not repeat with it")
    return [bar for part in parts for bar in part]


def _opening_with_its_chord(bars: list[_Bar], start: int, stop: int) -> list[_Bar]:
    """Some bars, with the chord that holds at their start named there."""
    first, *others = bars[start:stop]
    earlier = [chord for bar in bars[:start] for chord in bar]
    if earlier and (not first or first[0].tick):
        first = (earlier[-1].at(0), *first)
    return [first, *others]


def with_copied_chords(chords: Sequence[Chord], copy: Copy, sources: Sequence[Chord]) -> tuple[Chord, ...]:
    """The chords, with some of `sources` in place of those in a span. What sounded after the span still does."""
    lag = copy.start - copy.source
    moved = [chord.at(chord.tick + lag) for chord in sources]
    return _changing_over(_changing_over(chords, moved, copy.start), chords, copy.stop)


def _changing_over(before: Sequence[Chord], after: Sequence[Chord], tick: int) -> tuple[Chord, ...]:
    """One run of chords up to a tick, and another from there."""
    kept, then = [chord for chord in before if chord.tick < tick], [chord for chord in after if chord.tick >= tick]
    holding = next((chord for chord in reversed(after) if chord.tick <= tick), NO_CHORD)
    if holding not in then[:1] and not holding.sounds_like(kept[-1] if kept else NO_CHORD):
        kept.append(holding.at(tick))
    return (*kept, *then)
