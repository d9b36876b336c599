"""Written music, as ABC and MusicXML give it, and how to play it into a `Melody`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from ..errors import ReadError
from ..key import Key
from ..melody import MAX_NOTES, QUARTER, Melody, Meter

# Notation programs round tuplets to their own clock, so a full bar can be out by a little.
_BAR_TOLERANCE = QUARTER / 48
_MAX_EXACT_TICKS = 2**52  # past this, floats no longer count single ticks


class Sign(Enum):
    """A mark that sends a player elsewhere, or that is sent to."""

    SEGNO = auto()
    CODA = auto()
    CODA_AT_THE_END = auto()  # after the bar's notes; a reader decides whether it means CODA or TO_CODA
    TO_CODA = auto()
    FINE = auto()
    DA_CAPO = auto()
    DAL_SEGNO = auto()


JUMPS = frozenset({Sign.DA_CAPO, Sign.DAL_SEGNO})


@dataclass(slots=True)
class Note:
    """A note, or a rest when `pitch` is None."""

    ticks: float
    pitch: int | None = None
    tied: bool = False
    # The pitch without its accidental, and whether one is written: a tie carries an accidental over the bar line.
    natural: int | None = None
    has_accidental: bool = True


@dataclass(slots=True)
class Bar:
    """What stands between two bar lines, with the signs that steer a player."""

    meter: Meter | None
    notes: list[Note] = field(default_factory=list)
    starts_repeat: bool = False
    plays: int = 0  # at a closing repeat sign, how often its section is played
    ending: frozenset[int] = frozenset()  # the passes of an ending that starts here
    closes_section: bool = False  # a double bar, or the end of an ending's bracket
    signs: frozenset[Sign] = frozenset()


def perform(bars: Sequence[Bar], key: Key | None, title: str, track: str = "") -> Melody:
    """Join bars, already in playing order, into a melody whose bar lines are the written ones."""
    if sum(len(bar.notes) for bar in bars) > 2 * MAX_NOTES:
        raise ReadError(f"more notes than the limit of {MAX_NOTES:,}")
    lengths = [sum(note.ticks for note in bar.notes) for bar in bars]
    if sum(lengths) > _MAX_EXACT_TICKS:
        raise ReadError("a note or rest is impossibly long")
    opening = bars[0].meter if bars else None
    meters = [opening or Meter()]
    has_pickup = opening and len(bars) > 1 and not _fills_bars(lengths[0], opening)
    time = -lengths[0] % meters[0].bar_ticks if has_pickup else 0.0

    onsets: list[float] = []
    ends: list[float] = []
    pitches: list[int] = []
    held: Note | None = None
    for bar, length in zip(bars, lengths, strict=True):
        if bar.meter and _starts_meter(bar.meter, length, time, meters[-1]):
            meters.append(bar.meter._replace(tick=round(time)))
        for note in bar.notes:
            start, time = time, time + note.ticks
            if note.pitch is None:
                held = None
                continue
            if held and (note.pitch == pitches[-1] or (not note.has_accidental and note.natural == held.natural)):
                ends[-1] = time
            else:
                onsets.append(start)
                ends.append(time)
                pitches.append(note.pitch)
            held = note if note.tied else None

    times = np.rint([onsets, ends]).astype(np.int64)
    audible = times[1] > times[0]
    if not audible.any():
        raise ReadError("no notes")
    return Melody(times[0, audible], times[1, audible], np.array(pitches)[audible], tuple(meters), key, title, track)


def _starts_meter(meter: Meter, bar_length: float, time: float, in_force: Meter) -> bool:
    """Whether a written bar that begins at `time` must state its meter."""
    if _fills_bars(time - in_force.tick, in_force):
        return meter.signature != in_force.signature
    # A full written bar always starts a bar, so one short bar cannot push the rest off the beat.
    return _fills_bars(bar_length, meter)


def _fills_bars(ticks: float, meter: Meter) -> bool:
    return (ticks + _BAR_TOLERANCE) % meter.bar_ticks < 2 * _BAR_TOLERANCE
