"""The central type: every reader makes a `Melody`, and every encoding, measure and writer takes one."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chord import Chord, is_chord
from ..errors import UserError, check_whole_number
from ..key import MODES, NATURAL_PITCH_CLASSES, OCTAVE, TRITONE, Key

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

# Ticks to a quarter note: divisible by 1 to 10 and by 128, so written rhythms and common MIDI clocks are exact.
QUARTER = 40320
MAX_NOTES = 200_000
MAX_BARS = 20_000
MAX_QUARTERS = 100_000
MIN_TEMPO, MAX_TEMPO = 4, 1000
OFF_GRID_SHARE = 0.05
# A shift of no more than one tick of the coarsest usual MIDI clock does not count as moving a note.
UNHEARD_TICKS = QUARTER // 96
HIGHEST_PITCH = 127

# What a span holds when it does not start a note.
REST = -1
HOLD = -2

_WHOLE = (int, np.integer)


class Meter(NamedTuple):
    """A time signature. It starts a new bar at `tick`, so stating it again in mid-bar cuts that bar short."""

    beats: int = 4
    unit: int = 4
    tick: int = 0

    @classmethod
    def parse(cls, text: str, tick: int = 0) -> Meter:
        match = re.fullmatch(r"([1-9]\d{0,2})/([1-9]\d{0,2})", str(text).strip())
        if not match:
            raise UserError(f"{text!r} is not a meter such as 4/4 or 6/8")
        return cls(int(match[1]), int(match[2]), tick)

    @property
    def signature(self) -> tuple[int, int]:
        """The meter apart from where it starts."""
        return self.beats, self.unit

    @property
    def bar_ticks(self) -> int:
        return round(4 * QUARTER * self.beats / self.unit)

    @property
    def is_compound(self) -> bool:
        return self.beats > 3 and self.beats % 3 == 0

    def __str__(self) -> str:
        return f"{self.beats}/{self.unit}"


class Quantized(NamedTuple):
    """A melody on a grid, with the number of notes that it moved and dropped."""

    melody: Melody
    moved: int
    dropped: int


@dataclass(frozen=True, eq=False, repr=False)
class Melody:
    """One line of notes. Times are ticks from the first bar line, so a pickup starts late in the first bar.

    Melodies are equal when their notes and meters are. `track` names the track or part that was read, `kind` is the
    type of tune, such as "reel", and `tempo` is in quarter notes a minute. `chords` are its chord symbols in order of
    time, up to the end of the last bar. `style` names the body of music that it belongs to, such as "hymn".

    >>> tune = Melody.from_dict({"meter": "3/4", "notes": [[2, 1, 62], [3, 2, 67], [5, 1, 71]]})
    >>> tune
    Melody('', 3 notes, 2 bars of 3/4)
    >>> tune.pickup == QUARTER
    True
    """

    onsets: Ints
    ends: Ints
    pitches: Ints
    meters: tuple[Meter, ...] = (Meter(),)
    key: Key | None = None
    title: str = ""
    track: str = ""
    kind: str | None = None
    tempo: float | None = None
    chords: tuple[Chord, ...] = ()
    style: str | None = None

    def __post_init__(self) -> None:
        for name in ("onsets", "ends", "pitches"):
            object.__setattr__(self, name, _read_only(_whole_numbers(getattr(self, name), name)))
        if not isinstance(self.meters, tuple | list) or not all(map(_is_meter, self.meters)):
            raise UserError("meters must be a tuple of Meter, each made of whole numbers")
        if self.key is not None and not _is_key(self.key):
            raise UserError(f"key must be a Key such as Key.parse('D major'), not {self.key!r}")
        object.__setattr__(self, "title", _text(self.title, "title"))
        object.__setattr__(self, "track", _text(self.track, "track"))
        for name in ("kind", "style"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _text(getattr(self, name), name) or None)
        is_tempo = isinstance(self.tempo, int | float) and MIN_TEMPO <= self.tempo <= MAX_TEMPO
        if self.tempo is not None and not is_tempo:
            raise UserError(f"tempo must be {MIN_TEMPO} to {MAX_TEMPO:,} quarter notes a minute, not {self.tempo!r}")
        self._check_notes()
        object.__setattr__(self, "meters", _meters_that_matter(self.meters, self.end))
        bars = sum(len(range(meter.tick, stop, meter.bar_ticks)) for meter, stop in self._meter_spans())
        if bars > MAX_BARS:
            raise UserError(f"more bars than the limit of {MAX_BARS:,}")
        if self.chords != ():
            object.__setattr__(self, "chords", _chords_that_matter(self.chords, int(self.bar_lines[-1])))

    def _check_notes(self) -> None:
        if not len(self.onsets) == len(self.ends) == len(self.pitches):
            raise UserError("onsets, ends and pitches differ in length")
        if len(self) > MAX_NOTES:
            raise UserError(f"more notes than the limit of {MAX_NOTES:,}")
        # On a tune's few notes, `count_nonzero` is four times as quick as `any`.
        if np.count_nonzero(self.pitches // (HIGHEST_PITCH + 1)):
            raise UserError("a pitch lies outside the MIDI range of 0 to 127")
        if len(self) and (self.onsets[0] < 0 or np.count_nonzero(self.ends <= self.onsets)):
            raise UserError("a note starts before the first bar line or has no length")
        if np.count_nonzero(self.ends[:-1] > self.onsets[1:]):
            raise UserError("notes overlap, but a melody has one note at a time")
        if self.end > MAX_QUARTERS * QUARTER:
            raise UserError(f"longer than the limit of {MAX_QUARTERS:,} quarter notes")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickling and copying make arrays writable."""
        for name, value in state.items():
            vars(self)[name] = _read_only(value) if isinstance(value, np.ndarray) else value

    def __len__(self) -> int:
        return len(self.pitches)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Melody) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def __repr__(self) -> str:
        return f"Melody({self.title!r}, {len(self)} notes, {self.bars} bars of {self.meter})"

    def _repr_svg_(self) -> str:
        from ..formats.render.svg import to_svg

        return to_svg(self)

    def _content(self) -> tuple[object, ...]:
        return self.onsets.tobytes(), self.ends.tobytes(), self.pitches.tobytes(), self.meters

    def _meter_spans(self) -> Iterable[tuple[Meter, int]]:
        return zip(self.meters, [meter.tick for meter in self.meters[1:]] + [self.end], strict=True)

    @property
    def durations(self) -> Ints:
        return self.ends - self.onsets

    @property
    def end(self) -> int:
        return int(self.ends[-1]) if len(self) else 0

    @property
    def meter(self) -> Meter:
        """The opening meter."""
        return self.meters[0]

    @cached_property
    def bar_lines(self) -> Ints:
        """The start of every bar, then the end of the last."""
        starts = [np.arange(meter.tick, stop, meter.bar_ticks) for meter, stop in self._meter_spans()]
        closing = starts[-1][-1] + self.meters[-1].bar_ticks if len(self) else 0
        return _read_only(np.concatenate([*starts, [closing]]))

    @property
    def bars(self) -> int:
        """The number of bars. A pickup counts as one."""
        return len(self.bar_lines) - 1

    @property
    def pickup(self) -> int:
        """Ticks from the first note to the next bar line; 0 when it falls on one."""
        if not len(self):
            return 0
        return int(self.bar_lines[np.searchsorted(self.bar_lines, self.onsets[0])] - self.onsets[0])

    def titled(self, title: str) -> Melody:
        renamed = object.__new__(Melody)  # the notes need no second check
        vars(renamed).update(vars(self), title=_text(title, "title"))
        return renamed

    def without_chords(self) -> Melody:
        return replace(self, chords=()) if self.chords else self

    def chord_at(self, tick: int) -> Chord | None:
        """The latest chord symbol at or before a tick."""
        count = bisect_right(self.chords, tick, key=lambda chord: chord.tick)
        return self.chords[count - 1] if count else None

    def transpose(self, semitones: int) -> Melody:
        """Move every pitch, the key and the chords.

        >>> Melody.from_dict({"notes": [[0, 1, 60], [1, 1, 64]]}).transpose(2).pitches.tolist()
        [62, 66]
        """
        check_whole_number("semitones", semitones, -HIGHEST_PITCH, HIGHEST_PITCH)
        semitones = int(semitones)  # a small NumPy integer would overflow in the key's arithmetic
        key = self.key and self.key.transpose(semitones)
        fifths = key.fifths - self.key.fifths if key and self.key else None
        chords = tuple(chord.transpose(semitones, fifths) for chord in self.chords)
        return replace(self, pitches=self.pitches + semitones, key=key, chords=chords)

    def to_white_keys(self) -> Melody:
        """Move by at most a tritone to the signature with no sharps or flats.

        With no known key, take the shift that spends most time on white keys.

        >>> Melody.from_dict({"key": "D major", "notes": [[0, 1, 62], [1, 1, 66]]}).to_white_keys().pitches.tolist()
        [60, 64]
        """
        shift = self.key.shift_to_white_keys if self.key else self._whitest_shift()
        if len(self) and self.pitches.min() + shift < 0:
            shift += OCTAVE
        elif len(self) and self.pitches.max() + shift > HIGHEST_PITCH:
            shift -= OCTAVE
        return self.transpose(shift)

    def _whitest_shift(self) -> int:
        shifts = np.array(sorted(range(-TRITONE, TRITONE), key=abs))  # smallest first, to win a tie
        pitch_classes = (self.pitches + shifts[:, None]) % OCTAVE  # (shifts, notes)
        is_white = np.isin(pitch_classes, list(NATURAL_PITCH_CLASSES.values()))
        return int(shifts[np.argmax(is_white @ self.durations)])

    def cut(self, start: int, stop: int | None = None) -> Melody:
        """Bars `start` up to `stop`, counted from 0. Notes are clipped at both edges, and a chord holds on.

        >>> Melody.from_dict({"notes": [[0, 6, 60], [6, 2, 62]]}).cut(1).to_dict()["notes"]
        [[0.0, 2.0, 60], [2.0, 2.0, 62]]
        """
        check_whole_number("start", start, 0)
        if stop is None:
            stop = self.bars
        else:
            check_whole_number("stop", stop, start)
        first, last = int(self.bar_lines[min(start, self.bars)]), int(self.bar_lines[min(stop, self.bars)])
        kept = (self.ends > first) & (self.onsets < last) & (first < last)
        return replace(
            self,
            onsets=np.maximum(self.onsets[kept], first) - first,
            ends=np.minimum(self.ends[kept], last) - first,
            pitches=self.pitches[kept],
            meters=tuple(meter._replace(tick=max(meter.tick - first, 0)) for meter in self.meters),
            chords=tuple(chord.at(max(chord.tick - first, 0)) for chord in self.chords),
        )

    def trim(self) -> Melody:
        """Drop the silent bars before the first note."""
        silent = int(np.searchsorted(self.bar_lines, self.onsets[0], "right")) - 1 if len(self) else 0
        return self.cut(silent) if silent else self

    def quantize(self, resolution: int) -> Quantized:
        """Round to `resolution` steps a quarter.

        Onsets and ends are rounded where they stand, so error never builds up. A note keeps at least
        one step; of notes that land on the same step, the longest stays.

        >>> rounded = Melody.from_dict({"notes": [[0, 0.9, 60], [1, 1, 62]]}).quantize(2)
        >>> rounded.melody.to_dict()["notes"], rounded.moved
        ([[0.0, 1.0, 60], [1.0, 1.0, 62]], 1)
        """
        check_whole_number("resolution", resolution, 1, QUARTER)
        if QUARTER % resolution == 0 and self._is_on_grid(QUARTER // resolution):
            return Quantized(self, 0, 0)
        meters = tuple(m._replace(tick=int(to_ticks(to_steps(m.tick, resolution), resolution))) for m in self.meters)
        onsets, ends = to_steps(self.onsets, resolution), to_steps(self.ends, resolution)
        kept: slice | Ints = slice(None)
        if (onsets[1:] == onsets[:-1]).any():
            longest_first = np.lexsort((-self.durations, onsets))
            kept = longest_first[np.unique(onsets[longest_first], return_index=True)[1]]
        ends = to_ticks(np.maximum(ends, onsets + 1)[kept], resolution)
        onsets = to_ticks(onsets[kept], resolution)
        shifts = np.maximum(np.abs(onsets - self.onsets[kept]), np.abs(ends - self.ends[kept]))
        dropped = len(self) - len(onsets)
        chords = _chords_on_grid(self.chords, resolution)
        if not shifts.any() and not dropped and meters == self.meters and chords == self.chords:
            return Quantized(self, 0, 0)
        melody = replace(self, onsets=onsets, ends=ends, pitches=self.pitches[kept], meters=meters, chords=chords)
        return Quantized(melody, int(np.count_nonzero(shifts > UNHEARD_TICKS)), dropped)

    def _is_on_grid(self, step: int) -> bool:
        if np.count_nonzero(self.onsets % step) or np.count_nonzero(self.ends % step):
            return False
        return not any(meter.tick % step for meter in self.meters) and not any(c.tick % step for c in self.chords)

    def spans(self, cuts: ArrayLike = ()) -> tuple[Ints, Ints]:
        """Tile the melody with no gaps, splitting notes and rests at the ticks in `cuts`.

        Returns the n + 1 edges and what each of the n spans holds: a pitch, `HOLD` or `REST`.

        >>> edges, sounds = Melody.from_dict({"notes": [[1, 2, 60]]}).spans(cuts=[2 * QUARTER])
        >>> (edges // QUARTER).tolist(), sounds.tolist() == [REST, 60, HOLD]
        ([0, 1, 2, 3], True)
        """
        cuts = np.asarray(cuts, dtype=np.int64)
        edges = np.sort(np.concatenate([[0], self.onsets, self.ends, cuts[(cuts > 0) & (cuts < self.end)]]))
        edges = edges[np.append(True, edges[1:] != edges[:-1])]
        starts = edges[:-1]
        note = self.ends.searchsorted(starts, "right")
        onset = self.onsets[note]
        return edges, np.where(onset == starts, self.pitches[note], np.where(onset < starts, HOLD, REST))

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with notes as `[onset, duration, pitch]` in quarter notes from the first bar line."""
        columns = (self.onsets / QUARTER).tolist(), (self.durations / QUARTER).tolist(), self.pitches.tolist()
        return {
            "title": self.title,
            "key": self.key and str(self.key),
            "kind": self.kind,
            "style": self.style,
            "tempo": self.tempo,
            "meter": str(self.meter),
            "meter_changes": [[meter.tick / QUARTER, str(meter)] for meter in self.meters[1:]],
            "notes": [list(note) for note in zip(*columns, strict=True)],
            "chords": [[chord.tick / QUARTER, str(chord)] for chord in self.chords],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Melody:
        """The inverse of `to_dict`, of which only "notes" is required. It also takes a row of a corpus."""
        if not isinstance(data, Mapping):
            raise UserError(f"from_dict takes a dict, not a {type(data).__name__}")
        key, title = Key.parse(data["key"]) if data.get("key") else None, data.get("title") or ""
        kind, tempo, style = data.get("kind"), data.get("tempo"), data.get("style")
        if "pitches" in data:
            try:
                meters = tuple(Meter(*map(int, meter)) for meter in data["meters"])
                onsets, ends, track = data["onsets"], data["ends"], data["track"]
            except (KeyError, TypeError, ValueError) as error:
                raise UserError("a row of a corpus needs onsets, ends, pitches, meters and track") from error
            has_chords = data.get("chords") is not None and data.get("chord_onsets") is not None
            chords = _parse_chords(zip(data["chord_onsets"], data["chords"], strict=True), 1) if has_chords else ()
            return cls(onsets, ends, data["pitches"], meters, key, title, track or "", kind, tempo, chords, style)
        try:
            notes = np.array(sorted(map(tuple, data["notes"])), dtype=float).reshape(len(data["notes"]), 3)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise UserError('"notes" must be a list of [onset, duration, pitch]') from error
        if not (np.abs(notes) < 1e9).all() or (notes[:, 2] % 1).any():
            raise UserError("times must be finite and pitches whole numbers")
        onsets, durations, pitches = notes.T
        try:
            changes = [(round(float(time) * QUARTER), name) for time, name in data.get("meter_changes") or ()]
        except (TypeError, ValueError, OverflowError) as error:
            raise UserError('"meter_changes" must be a list of [time, meter]') from error
        if any(tick < 0 for tick, _ in changes):
            raise UserError("a meter changes before the first bar line")
        return cls(
            np.rint(onsets * QUARTER),
            np.rint((onsets + durations) * QUARTER),
            pitches,
            (Meter.parse(data.get("meter", "4/4")), *(Meter.parse(name, tick) for tick, name in changes)),
            key,
            title,
            kind=kind,
            tempo=tempo,
            chords=_parse_chords(data.get("chords") or (), QUARTER),
            style=style,
        )


def off_grid_warning(resolution: int, notes: int, moved: int, dropped: int) -> str | None:
    """What to tell a user whose music the grid changes audibly."""
    if moved + dropped <= OFF_GRID_SHARE * notes:
        return None
    return (
        f"this music is not on a grid of {resolution} steps a quarter: "
        f"rounding moves {moved / notes:.0%} of its {notes:,} notes and drops {dropped:,}"
    )


def to_steps(ticks: ArrayLike, resolution: int) -> Ints:
    """The nearest steps on a grid of `resolution` to a quarter."""
    return (np.asarray(ticks, dtype=np.int64) * resolution + QUARTER // 2) // QUARTER


def to_ticks(steps: ArrayLike, resolution: int) -> Ints:
    if QUARTER % resolution == 0:
        return np.asarray(steps, dtype=np.int64) * (QUARTER // resolution)
    return (np.asarray(steps, dtype=np.int64) * QUARTER + resolution // 2) // resolution


def _is_meter(meter: object) -> bool:
    return isinstance(meter, Meter) and all(isinstance(number, _WHOLE) for number in meter)


def _is_key(key: object) -> bool:
    return isinstance(key, Key) and isinstance(key.fifths, _WHOLE) and key.mode in MODES


def _read_only(values: Ints) -> Ints:
    values.setflags(write=False)
    return values


def _whole_numbers(values: ArrayLike, name: str) -> Ints:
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


def _text(value: object, name: str) -> str:
    """Text that any file can hold: half of a surrogate pair, as in a name that was not UTF-8, becomes "?"."""
    if not isinstance(value, str):
        raise UserError(f"{name} must be text, not {value!r}")
    return value.encode(errors="replace").decode()


def _meters_that_matter(meters: Iterable[Meter], end: int) -> tuple[Meter, ...]:
    """Drop meters that are overridden, come after the last note, or say again what already holds."""
    by_tick = {0: Meter()} | {meter.tick: meter for meter in meters if 0 <= meter.tick < max(end, 1)}
    kept: list[Meter] = []
    for tick, meter in sorted(by_tick.items()):
        if not (0 < meter.beats < 1000 and 0 < meter.unit < 1000):
            raise UserError(f"{meter} is not a meter")
        if not kept or meter.signature != kept[-1].signature or (tick - kept[-1].tick) % meter.bar_ticks:
            kept.append(meter)
    return tuple(kept)


def _chords_that_matter(chords: object, stop: int) -> tuple[Chord, ...]:
    """Put chords in order, and drop those that are overridden or come after the last bar."""
    if not isinstance(chords, tuple | list) or not all(map(is_chord, chords)):
        raise UserError("chords must be a tuple of Chord, such as Chord.parse('Am7', tick=0)")
    if len(chords) > MAX_NOTES:
        raise UserError(f"more chords than the limit of {MAX_NOTES:,}")
    by_tick = {chord.tick: chord for chord in chords if chord.tick < stop}
    if min(by_tick, default=0) < 0:
        raise UserError("a chord starts before the first bar line")
    return tuple(by_tick[tick] for tick in sorted(by_tick))


def _chords_on_grid(chords: tuple[Chord, ...], resolution: int) -> tuple[Chord, ...]:
    if not chords:
        return ()
    ticks = to_ticks(to_steps([chord.tick for chord in chords], resolution), resolution).tolist()
    return tuple(chord if chord.tick == tick else chord.at(tick) for chord, tick in zip(chords, ticks, strict=True))


def _parse_chords(pairs: Iterable[Any], ticks_to_a_unit: int) -> tuple[Chord, ...]:
    try:
        timed = [(round(float(time) * ticks_to_a_unit), name) for time, name in pairs]
    except (TypeError, ValueError, OverflowError) as error:
        raise UserError('"chords" must be a list of [onset, name]') from error
    return tuple(Chord.parse(name, tick) for tick, name in timed)
