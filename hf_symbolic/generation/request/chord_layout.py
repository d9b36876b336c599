"""The chords that a melody is asked to go with, laid out over its bars."""

from dataclasses import replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from ...chord import Chord, chord_changes
from ...encodings.chords.tokens import WithChords
from ...errors import UserError
from ...formats.progression import Progression, read_progression
from ...key import Key
from ...kind import KINDS
from ...melody import Melody, Meter
from ...notation.parts import opens_with_pickup
from ...tokenizer import MelodyTokenizer
from .prompts import Prompt
from .repertoire import Repertoire
from .settings import Request

Bar = tuple[Chord, ...]  # with ticks from its own bar line
_ANY_PITCH = 60


class Backing(NamedTuple):
    """`bars` is a melody of one long note, which has the chords and the meters."""

    bars: Melody
    has_pickup: bool
    key: Key | None


def chord_encoding(tokenizer: MelodyTokenizer) -> WithChords:
    encoding = tokenizer.grammar.encoding
    if not isinstance(encoding, WithChords):
        raise UserError(
            "this model was trained without chords: train one on lead sheets, "
            "as with 'hf-symbolic train nottingham --out runs/chords'"
        )
    return encoding


def backing_for(
    request: Request, prompt: Prompt | None, tokenizer: MelodyTokenizer, repertoire: Repertoire | None
) -> Backing:
    chord_encoding(tokenizer)
    progression = read_progression(request.chords)
    meter = _meter(progression, request, prompt, tokenizer, repertoire)
    given = _held_note(progression.meters or (meter,), progression.bars_in(meter), progression.chords_in(meter))
    has_pickup = progression.has_pickup
    if prompt and len(prompt.used):
        has_pickup = opens_with_pickup(prompt.used)
    if len(given.meters) > 1:
        if request.form or request.bars not in (None, given.bars) or has_pickup != progression.has_pickup:
            raise UserError("these chords change meter, so they fix the tune's bars: leave out bars, form and prompt")
        return Backing(given, has_pickup, progression.key)

    bars = _bars_of(given)
    pickup = bars.pop(0) if progression.has_pickup else ()
    bars = _in_form(bars, request, meter) if request.form else _filling(bars, request, has_pickup)
    if has_pickup:
        bars.insert(0, pickup)
    return Backing(_held_note((meter,), len(bars), _joined(bars, meter)), has_pickup, progression.key)


def _meter(
    progression: Progression,
    request: Request,
    prompt: Prompt | None,
    tokenizer: MelodyTokenizer,
    repertoire: Repertoire | None,
) -> Meter:
    """Typed chords have none of their own, so they take the first that anything else names."""
    asked = Meter.parse(request.meter) if request.meter else prompt.whole.meter if prompt else None
    if progression.meter and asked and progression.meter != asked:
        raise UserError(f"the chords are in {progression.meter}, not {asked}")
    if meter := progression.meter or asked:
        return meter
    if tokenizer.settings.meter:
        return Meter.parse(tokenizer.settings.meter)
    usual = KINDS.get(request.kind or "") or ("4/4",)
    learnt = [name for name in usual if not repertoire or name in repertoire.meters]
    if not learnt and repertoire and not request.kind:
        learnt = repertoire.meters
    return Meter.parse((learnt or usual)[0])


def _held_note(meters: tuple[Meter, ...], bars: int, chords: tuple[Chord, ...]) -> Melody:
    longest = meters[-1].tick + bars * meters[-1].bar_ticks
    onsets, ends, pitches = np.array([[0], [longest], [_ANY_PITCH]])
    return Melody(onsets, ends, pitches, meters, chords=chords).cut(0, bars)


def _bars_of(given: Melody) -> list[Bar]:
    bars: list[list[Chord]] = [[] for _ in range(given.bars)]
    for chord in given.chords:
        index, tick = divmod(chord.tick, given.meter.bar_ticks)
        bars[index].append(chord.at(tick))
    return [tuple(bar) for bar in bars]


def _filling(bars: list[Bar], request: Request, has_pickup: bool) -> list[Bar]:
    """The chords go round as often as the bars need."""
    wanted = request.bars - has_pickup if request.bars else len(bars)
    if wanted < len(bars) and not request.excerpt:
        raise UserError(f"there are {len(bars)} bars of chords, so the tune cannot have only {wanted} full bars")
    return list(islice(cycle(bars), wanted))


def _in_form(bars: list[Bar], request: Request, meter: Meter) -> list[Bar]:
    """Chords for each different part once, such as 16 bars for AABB, or else chords that go round."""
    numbers, length = request.part_numbers, request.bars_of_a_part
    if len(bars) == length * len(set(numbers)):
        starts = [number * length for number in numbers]
    else:
        bars = _filling(bars, replace(request, bars=request.total_bars), has_pickup=False)
        starts = list(range(0, len(bars), length))
    parts = [_opening_with_its_chord(bars, start, start + length) for start in starts]
    changes = [chord_changes(_joined(part, meter)) for part in parts]
    for number, of_part in zip(numbers, changes, strict=True):
        if of_part != changes[numbers.index(number)]:
            raise UserError(f"{request.form} repeats a part of {length} bars, but the chords do not repeat with it")
    return [bar for part in parts for bar in part]


def _opening_with_its_chord(bars: list[Bar], start: int, stop: int) -> list[Bar]:
    """Some bars, with the chord that holds at their start named there."""
    first, *others = bars[start:stop]
    earlier = [chord for bar in bars[:start] for chord in bar]
    if earlier and (not first or first[0].tick):
        first = (earlier[-1].at(0), *first)
    return [first, *others]


def _joined(bars: list[Bar], meter: Meter) -> tuple[Chord, ...]:
    """The inverse of `_bars_of`."""
    return tuple(chord.at(index * meter.bar_ticks + chord.tick) for index, bar in enumerate(bars) for chord in bar)
