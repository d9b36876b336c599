"""Step 2 of a request: move the music to a register, key and meter that the model knows well.

A model that is only masked into a range or a meter that it never learnt hammers the nearest note, or floods the bar
with tiny ones. So it writes where it is at home, and the result is moved back.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ...analysis.beats import beat_ticks
from ...analysis.keys import find_key
from ...key import OCTAVE, Key
from ...melody import HIGHEST_PITCH, QUARTER, Floats, Ints, Melody, Meter, to_steps, to_ticks
from ..constraints.base import Constraint
from ..constraints.time import EmptyBarEnds
from .outline import Outline
from .repertoire import Repertoire, StyleProfile
from .settings import ALL_PITCHES

# A transposition is chosen by its cost, whose unit is the share of the model's notes that fall outside the range.
_COST_OF_MOVING = 0.06
_COST_OF_RARE_SIGNATURE = 0.03  # for each nat by which the model met it less often than its commonest
_COST_OF_ACCIDENTAL = 0.015  # in the result's signature, when the model chooses the key
_COST_OF_SEMITONE = 0.005  # that music is moved, or lies from the middle of the model's register
_COST_OF_OUTLYING_SEMITONE = 0.05  # by which given music lies outside the usual register
_USUAL_REGISTER = (0.2, 0.5, 0.8)  # quantiles of the model's notes
_GRAZING, _WELL_OUTSIDE = 0.5, 4  # semitones by which a prompt's notes lie outside a range, on average

# So is a meter to borrow. Each cost is in the same unit as beats that divide in the wrong way.
_COST_OF_CUT_BAR = 3.0  # times the share that is cut
_COST_OF_DOUBLING = 0.5  # or of halving the note values
_STRETCHES = (1, 2, 0.5, 4, 0.25)


class _Borrowing(NamedTuple):
    """Bars of `meter` are drawn as bars of `host`. Its notes become `stretch` times as long, and the rest is cut."""

    meter: Meter
    host: Meter
    stretch: float


@dataclass(frozen=True)
class Move:
    """Takes music `there`, to where the model writes, and `back`. Bar indices are the same on both sides."""

    semitones: int = 0
    borrowings: tuple[_Borrowing, ...] = ()  # one for each meter of the music, or none if no meter changes
    prompt_octaves: int = 0  # further, for a prompt that lies outside the range of the new notes

    @classmethod
    def of_tune(cls, tune: Melody, learnt: Repertoire, style: str | None = None, pitches: range = ALL_PITCHES) -> Self:
        """For editing a tune with new notes among `pitches`."""
        semitones = _transposition(learnt.profile(style), find_key(tune), pitches, tune.pitches)
        return cls(semitones, _borrowings(tune.meters, learnt, QUARTER))

    @classmethod
    def of_outline(cls, outline: Outline, learnt: Repertoire, resolution: int) -> Self:
        pitches, given = outline.request.pitches, outline.prompt.melody.pitches if outline.prompt else None
        octaves = 0 if given is None else _octaves_into(pitches, given)
        given = None if given is None else given + OCTAVE * octaves
        semitones = _transposition(learnt.profile(outline.style), outline.key, pitches, given)
        return cls(semitones, _borrowings(outline.meters, learnt, resolution), octaves)

    @property
    def host_meters(self) -> tuple[Meter, ...]:
        return tuple(each.host for each in self.borrowings)

    def ticks_there(self, ticks: ArrayLike) -> Ints:
        return _mapped(ticks, [(each.meter, each.host, 1 / each.stretch) for each in self.borrowings])

    def ticks_back(self, ticks: ArrayLike) -> Ints:
        return _mapped(ticks, [(each.host, each.meter, each.stretch) for each in self.borrowings])

    def there(self, melody: Melody) -> Melody:
        """Without the written page. A note that ends a bar is held through the host's longer one."""
        return _retimed(melody.without_page(), self, is_back=False).transpose(self.semitones)

    def back(self, melody: Melody) -> Melody:
        # Only a prompt's notes can leave MIDI's range here, and the prompt itself replaces them.
        pitches = melody.pitches.clip(max(self.semitones, 0), HIGHEST_PITCH + min(self.semitones, 0))
        moved = replace(melody, pitches=pitches).transpose(-self.semitones) if self.semitones else melody
        return _retimed(moved, self, is_back=True)

    def constraints(self, resolution: int) -> list[Constraint]:
        """Those that keep the model's notes out of what will be cut from its bars."""
        kept = [each.meter.bar_ticks / each.stretch for each in self.borrowings]
        if all(ticks == each.host.bar_ticks for ticks, each in zip(kept, self.borrowings, strict=True)):
            return []
        starts = to_steps([meter.tick for meter in self.host_meters], resolution).tolist()
        return [
            EmptyBarEnds(list(zip(starts, (math.ceil(ticks * resolution / QUARTER) for ticks in kept), strict=True)))
        ]


def _retimed(melody: Melody, move: Move, is_back: bool) -> Melody:
    if not move.borrowings:
        return melody
    mapped = move.ticks_back if is_back else move.ticks_there
    meters = tuple(each.meter if is_back else each.host for each in move.borrowings)
    onsets, ends = mapped(melody.onsets), mapped(melody.ends)
    ticks = mapped([chord.tick for chord in melody.chords]).tolist()
    chords = tuple(chord.at(tick) for chord, tick in zip(melody.chords, ticks, strict=True))
    kept = onsets < ends
    return replace(
        melody, onsets=onsets[kept], ends=ends[kept], pitches=melody.pitches[kept], meters=meters, chords=chords
    )


def _mapped(ticks: ArrayLike, stretches: list[tuple[Meter, Meter, float]]) -> Ints:
    """Each tick in the same bar of other meters, with its place in the bar scaled, and never past the bar's end."""
    given = np.asarray(ticks, dtype=np.int64)
    mapped = given
    for old, new, factor in stretches:
        bars, place = np.divmod(given - old.tick, old.bar_ticks)
        here = new.tick + bars * new.bar_ticks + np.minimum(np.rint(place * factor).astype(np.int64), new.bar_ticks)
        mapped = np.where(given >= old.tick, here, np.minimum(mapped, new.tick))
    return mapped


def _borrowings(meters: tuple[Meter, ...], learnt: Repertoire, resolution: int) -> tuple[_Borrowing, ...]:
    borrowings: list[_Borrowing] = []
    for meter in meters:
        host, stretch = _host_of(meter, learnt)
        start = Move(borrowings=tuple(borrowings)).ticks_there(meter.tick)
        on_grid = int(to_ticks(to_steps(start, resolution), resolution))
        borrowings.append(_Borrowing(meter, host._replace(tick=on_grid), stretch))
    return tuple(borrowings) if any(each.meter != each.host for each in borrowings) else ()


def _host_of(meter: Meter, learnt: Repertoire) -> tuple[Meter, float]:
    """The well-learnt meter that is most like this one, and the stretch of its note values.

    >>> from .repertoire import UNKNOWN
    >>> hosts = {name: _host_of(Meter.parse(name), UNKNOWN) for name in ("6/4", "7/8", "5/4")}
    >>> {name: f"{host} times {stretch}" for name, (host, stretch) in hosts.items()}
    {'6/4': '6/8 times 2', '7/8': '4/4 times 1', '5/4': '3/4 times 2'}
    """
    if str(meter) in learnt.well_learnt_meters:
        return meter, 1
    costs: dict[tuple[Meter, float], float] = {}
    for host in map(Meter.parse, learnt.well_learnt_meters):
        for stretch in _STRETCHES:
            cut = 1 - meter.bar_ticks / (host.bar_ticks * stretch)
            if 0 <= cut < 1 / 2:
                divides_wrongly = _dotted_beat(meter) != _dotted_beat(host) * stretch
                costs[host, stretch] = (
                    divides_wrongly + _COST_OF_CUT_BAR * cut + _COST_OF_DOUBLING * abs(math.log2(stretch))
                )
    return min(costs, key=costs.__getitem__, default=(meter, 1))


def _dotted_beat(meter: Meter) -> int:
    return beat_ticks(meter.signature) if meter.is_compound else 0


def _octaves_into(pitches: range, given: Ints) -> int:
    """The octaves that bring some notes nearest to a range. They stay where they are if they only graze its edge.

    A range with one open end takes any overshoot, so the notes must lie well outside it before they are moved.
    """
    is_open = pitches[0] == 0 or pitches[-1] == HIGHEST_PITCH
    octaves = np.array(sorted(range(-10, 11), key=abs))
    moved = given + OCTAVE * octaves[:, None]
    outside = np.abs(moved - moved.clip(pitches[0], pitches[-1])).mean(axis=1)
    return int(octaves[np.argmin(outside + (octaves != 0) * (_WELL_OUTSIDE if is_open else _GRAZING))])


def _transposition(profile: StyleProfile | None, key: Key | None, pitches: range, given: Ints | None) -> int:
    """The semitones that best bring a key, a range and some given notes to what a style has."""
    if not profile:
        return 0
    shifts = np.arange(-HIGHEST_PITCH, HIGHEST_PITCH + 1)
    costs = _key_costs(profile, key)[shifts % OCTAVE] + _COST_OF_MOVING * (shifts != 0)
    below = np.append(0, profile.pitch_shares.cumsum())  # the share of the model's notes below each pitch
    starts, stops = (np.clip(edge + shifts, 0, len(ALL_PITCHES)) for edge in (pitches.start, pitches.stop))
    costs += below[starts] + 1 - below[stops]
    costs[stops - starts < min(len(pitches), OCTAVE)] = np.inf  # a range cut short by MIDI's might lose its tonic
    if given is None:
        costs += _COST_OF_SEMITONE * np.abs(shifts) / (1 if pitches == ALL_PITCHES else 10)
    else:
        low, middle, high = below[1:].searchsorted(_USUAL_REGISTER)
        centres = np.median(given) + shifts
        costs += _COST_OF_OUTLYING_SEMITONE * np.abs(centres - centres.clip(low, high))
        costs += _COST_OF_SEMITONE * np.abs(centres - middle) * (shifts != 0)
        costs[(given.min() + shifts < 0) | (given.max() + shifts > HIGHEST_PITCH)] = np.inf
    return int(shifts[costs.argmin()])


def _key_costs(profile: StyleProfile, key: Key | None) -> Floats:
    """For each shift within an octave. With no key given, the model takes a usual one, which is then moved back."""
    learnt, counts = list(profile.key_counts), np.array(list(profile.key_counts.values()))
    if not key:
        accidentals = np.array([[abs(each.transpose(-shift).fifths) for each in learnt] for shift in range(OCTAVE)])
        return np.asarray(_COST_OF_ACCIDENTAL * accidentals @ counts / counts.sum())
    met = 1 + np.bincount([each.fifths % OCTAVE for each in learnt], counts, OCTAVE)
    signatures = [key.transpose(shift).fifths % OCTAVE for shift in range(OCTAVE)]
    return np.asarray(_COST_OF_RARE_SIGNATURE * np.log(met.max() / met[signatures]))
