"""The central type: every reader makes a `Melody`, and every encoding, measure and writer takes one."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..chord import Chord
from ..errors import UserError, check_whole_number
from ..key import NATURAL_PITCH_CLASSES, OCTAVE, TRITONE, Key
from ..page import Page
from ..page.markings import fifths_moved
from ..page.saving import LazyPage
from . import checks
from .checks import HIGHEST_PITCH, MAX_BARS, MAX_NOTES, MAX_QUARTERS, MAX_TEMPO, MIN_TEMPO
from .dicts import fields_from
from .fitting import Played, fitted, moved_to_new_notes
from .timing import QUARTER, UNHEARD_TICKS, Floats, Ints, Meter, off_grid_warning, to_steps, to_ticks

__all__ = ["HIGHEST_PITCH", "HOLD", "MAX_BARS", "MAX_NOTES", "MAX_QUARTERS", "MAX_TEMPO", "MIN_TEMPO", "QUARTER"]
__all__ += ["REST", "Floats", "Ints", "Melody", "Meter", "off_grid_warning", "to_steps", "to_ticks"]

# What a span holds when it does not start a note.
REST = -1
HOLD = -2


class Quantized(NamedTuple):
    """A melody on a grid, with the number of notes that it moved and dropped."""

    melody: Melody
    moved: int
    dropped: int


@dataclass(frozen=True, eq=False, repr=False)
class Melody:
    """One line of notes. Times are ticks from the first bar line, so a pickup starts late in the first bar.

    Melodies are equal when their notes, meters and chords are. `track` names the track or part that was read, `kind`
    is the type of tune, such as "reel", and `tempo` is in quarter notes a minute. `chords` are its chord symbols in
    order of time, up to the end of the last bar. `style` names the body of music that it belongs to, such as "hymn".
    `page` is the rest of what its file held, such as lyrics and repeat signs: read it through `written`.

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
    page: LazyPage = LazyPage()  # noqa: RUF009

    def __post_init__(self) -> None:
        for name in ("onsets", "ends", "pitches"):
            object.__setattr__(self, name, checks.read_only(checks.whole_numbers(getattr(self, name), name)))
        if not isinstance(self.meters, tuple | list) or not all(map(checks.is_meter, self.meters)):
            raise UserError("meters must be a tuple of Meter, each made of whole numbers")
        if self.key is not None and not checks.is_key(self.key):
            raise UserError(f"key must be a Key such as Key.parse('D major'), not {self.key!r}")
        object.__setattr__(self, "title", checks.text(self.title, "title"))
        object.__setattr__(self, "track", checks.text(self.track, "track"))
        for name in ("kind", "style"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checks.text(getattr(self, name), name) or None)
        is_tempo = isinstance(self.tempo, int | float) and MIN_TEMPO <= self.tempo <= MAX_TEMPO
        if self.tempo is not None and not is_tempo:
            raise UserError(f"tempo must be {MIN_TEMPO} to {MAX_TEMPO:,} quarter notes a minute, not {self.tempo!r}")
        checks.check_notes(self.onsets, self.ends, self.pitches)
        object.__setattr__(self, "meters", checks.meters_that_matter(self.meters, self.end))
        bars = sum(len(range(meter.tick, stop, meter.bar_ticks)) for meter, stop in self._meter_spans())
        if bars > MAX_BARS:
            raise UserError(f"more bars than the limit of {MAX_BARS:,}")
        if self.chords != ():
            object.__setattr__(self, "chords", checks.chords_that_matter(self.chords, int(self.bar_lines[-1])))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickling and copying make arrays writable."""
        for name, value in state.items():
            vars(self)[name] = checks.read_only(value) if isinstance(value, np.ndarray) else value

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
        return self.onsets.tobytes(), self.ends.tobytes(), self.pitches.tobytes(), self.meters, self.chords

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
        return checks.read_only(np.concatenate([*starts, [closing]]))

    @property
    def bars(self) -> int:
        """The number of bars. A pickup counts as one."""
        return len(self.bar_lines) - 1

    @property
    def pickup(self) -> int:
        """Ticks from the first note to the first full bar, or 0 with no pickup."""
        from ..analysis.bars import Bars

        return Bars(self).pickup

    @property
    def lead_in(self) -> int:
        """Ticks from the first note to the next bar line, whether or not they make a pickup; 0 if it is on one."""
        if not len(self):
            return 0
        return int(self.bar_lines[np.searchsorted(self.bar_lines, self.onsets[0])] - self.onsets[0])

    @cached_property
    def written(self) -> Page:
        """As much of the page as fits the notes and chords, which may have been replaced. With no page, it is empty."""
        return fitted(self.page, self._played()) if self.page else Page()

    @property
    def written_out(self) -> Page:
        """`written` with no bars, and with the markings of a repeated bar at every playing."""
        return self.written.written_out(self.key)

    @property
    def syllable_ticks(self) -> list[int]:
        """The onset of every note that takes a syllable in any verse, at every playing."""
        page = self.written
        as_one_verse = tuple(each._replace(number=1) for each in page.markings if each.kind == "syllable")
        sung = page._replace(markings=as_one_verse).written_out(self.key).markings
        return sorted({each.tick for each in sung} & set(self.onsets.tolist()))

    def _played(self) -> Played:
        notes = self.onsets.tolist(), self.ends.tolist(), self.pitches.tolist()
        return Played(*notes, self.bar_lines.tolist(), self.meters, self.chords, self.key)

    def titled(self, title: str) -> Melody:
        return self._labelled(title=checks.text(title, "title"))

    def without_page(self) -> Melody:
        return self._labelled(page=None, written=Page())

    def _labelled(self, **labels: object) -> Melody:
        changed = object.__new__(Melody)  # the notes need no second check
        vars(changed).update(vars(self), **labels)
        return changed

    def with_notes(self, onsets: ArrayLike, ends: ArrayLike, pitches: ArrayLike) -> Melody:
        """Other notes on the same page. Where they differ, they take over the old notes' lyrics, slurs and dynamics."""
        changed = replace(self, onsets=np.asarray(onsets), ends=np.asarray(ends), pitches=np.asarray(pitches))
        if not self.page:
            return changed
        return changed._labelled(page=moved_to_new_notes(self.written, self._played(), changed._played()))

    def without_chords(self) -> Melody:
        return replace(self, chords=()) if self.chords else self

    def chord_at(self, tick: int) -> Chord | None:
        """The latest chord symbol at or before a tick."""
        count = self._chords_up_to(tick)
        return self.chords[count - 1] if count else None

    def _chords_up_to(self, tick: int) -> int:
        return bisect_right(self.chords, tick, key=lambda chord: chord.tick)

    def transpose(self, semitones: int) -> Melody:
        """Move every pitch, the keys and the chords.

        >>> Melody.from_dict({"notes": [[0, 1, 60], [1, 1, 64]]}).transpose(2).pitches.tolist()
        [62, 66]
        """
        check_whole_number("semitones", semitones, -HIGHEST_PITCH, HIGHEST_PITCH)
        semitones = int(semitones)  # a small NumPy integer would overflow in the key's arithmetic
        key = self.key and self.key.transpose(semitones)
        fifths = fifths_moved(self.key, semitones) if self.key else None
        chords = [chord.transpose(semitones, fifths) for chord in self.chords]
        if chords and self.page and any(each.kind == "key" for each in self.page.markings):
            for change in (each for each in self.written_out.markings if each.kind == "key"):
                first, fifths = self._chords_up_to(change.tick - 1), fifths_moved(Key.parse(change.text), semitones)
                chords[first:] = [chord.transpose(semitones, fifths) for chord in self.chords[first:]]
        page = self.page and self.page.transpose(semitones, self.key)
        return replace(self, pitches=self.pitches + semitones, key=key, chords=tuple(chords), page=page)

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
            page=self.page and self.page.cut(first, last if stop < self.bars else None, self.key),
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

        def rounded(tick: int) -> int:
            return int(to_ticks(to_steps(tick, resolution), resolution))

        meters = tuple(meter._replace(tick=rounded(meter.tick)) for meter in self.meters)
        onsets, ends = to_steps(self.onsets, resolution), to_steps(self.ends, resolution)
        kept: slice | Ints = slice(None)
        if (onsets[1:] == onsets[:-1]).any():
            longest_first = np.lexsort((-self.durations, onsets))
            kept = longest_first[np.unique(onsets[longest_first], return_index=True)[1]]
        ends = to_ticks(np.maximum(ends, onsets + 1)[kept], resolution)
        onsets = to_ticks(onsets[kept], resolution)
        shifts = np.maximum(np.abs(onsets - self.onsets[kept]), np.abs(ends - self.ends[kept]))
        dropped = len(self) - len(onsets)
        chord_ticks = to_ticks(to_steps([chord.tick for chord in self.chords], resolution), resolution).tolist()
        chords = tuple(map(Chord.at, self.chords, chord_ticks))
        if not shifts.any() and not dropped and meters == self.meters and chords == self.chords:
            return Quantized(self, 0, 0)
        pitches, page = self.pitches[kept], self.page and self.page.retimed(rounded)
        melody = replace(self, onsets=onsets, ends=ends, pitches=pitches, meters=meters, chords=chords, page=page)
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
            "page": LazyPage.text_of(self),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Melody:
        """The inverse of `to_dict`, of which only "notes" is required. It also takes a row of a corpus."""
        return cls(**fields_from(data))
