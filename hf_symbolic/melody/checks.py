"""The limits of a melody, and the checks on what it is made from."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ..chord import Chord, is_chord
from ..errors import UserError
from ..key import MODES, Key
from .timing import QUARTER, Ints, Meter

MAX_NOTES = 200_000
MAX_BARS = 20_000
MAX_QUARTERS = 100_000
MIN_TEMPO, MAX_TEMPO = 4, 1000
HIGHEST_PITCH = 127
_WHOLE = (int, np.integer)


def check_notes(onsets: Ints, ends: Ints, pitches: Ints) -> None:
    if not len(onsets) == len(ends) == len(pitches):
        raise UserError("onsets, ends and pitches differ in length")
    if len(pitches) > MAX_NOTES:
        raise UserError(f"more notes than the limit of {MAX_NOTES:,}")
    # On a tune's few notes, `count_nonzero` is four times as quick as `any`.
    if np.count_nonzero(pitches // (HIGHEST_PITCH + 1)):
        raise UserError("a pitch lies outside the MIDI range of 0 to 127")
    if len(pitches) and (onsets[0] < 0 or np.count_nonzero(ends <= onsets)):
        raise UserError("a note starts before the first bar line or has no length")
    if np.count_nonzero(ends[:-1] > onsets[1:]):
        raise UserError("notes overlap, but a melody has one note at a time")
    if len(ends) and ends[-1] > MAX_QUARTERS * QUARTER:
        raise UserError(f"longer than the limit of {MAX_QUARTERS:,} quarter notes")


def is_meter(meter: object) -> bool:
    return isinstance(meter, Meter) and all(isinstance(number, _WHOLE) for number in meter)


def is_key(key: object) -> bool:
    return isinstance(key, Key) and isinstance(key.fifths, _WHOLE) and key.mode in MODES


def read_only(values: Ints) -> Ints:
    values.setflags(write=False)
    return values


def whole_numbers(values: ArrayLike, name: str) -> Ints:
    """A copy as integers. Fractions are refused, since a cast would cut them off."""
    mistake = f"{name} must be a flat list of whole numbers"
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise UserError(mistake) from error
    if array.ndim != 1 or array.dtype.kind not in "iuf":
        raise UserError(mistake)
    if array.dtype.kind == "f" and not ((np.abs(array) < 2**62) & (array == np.rint(array))).all():
        raise UserError(mistake)
    return array.astype(np.int64)


def text(value: object, name: str) -> str:
    """Text that any file can hold: half of a surrogate pair, as in a name that was not UTF-8, becomes "?"."""
    if not isinstance(value, str):
        raise UserError(f"{name} must be text, not {value!r}")
    return value.encode(errors="replace").decode()


def meters_that_matter(meters: Iterable[Meter], end: int) -> tuple[Meter, ...]:
    """Drop meters that are overridden, come after the last note, or say again what already holds."""
    by_tick = {0: Meter()} | {meter.tick: meter for meter in meters if 0 <= meter.tick < max(end, 1)}
    kept: list[Meter] = []
    for tick, meter in sorted(by_tick.items()):
        if not (0 < meter.beats < 1000 and 0 < meter.unit < 1000):
            raise UserError(f"{meter} is not a meter")
        if not kept or meter.signature != kept[-1].signature or (tick - kept[-1].tick) % meter.bar_ticks:
            kept.append(meter)
    return tuple(kept)


def chords_that_matter(chords: object, stop: int) -> tuple[Chord, ...]:
    """Put chords in order, and drop those that are overridden or come after the last bar."""
    if not isinstance(chords, tuple | list) or not all(map(is_chord, chords)):
        raise UserError("chords must be a tuple of Chord, such as Chord.parse('Am7', tick=0)")
    if len(chords) > MAX_NOTES:
        raise UserError(f"more chords than the limit of {MAX_NOTES:,}")
    by_tick = {chord.tick: chord for chord in chords if chord.tick < stop}
    if min(by_tick, default=0) < 0:
        raise UserError("a chord starts before the first bar line")
    return tuple(by_tick[tick] for tick in sorted(by_tick))
