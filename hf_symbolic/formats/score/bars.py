"""Written music, as ABC, MusicXML and Humdrum give it, and how to play it into a `Melody`."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ...chord import Chord
from ...errors import ReadError
from ...key import Key
from ...melody import MAX_BARS, MAX_NOTES, QUARTER, Melody, Meter
from ...page import Page
from ...page.markings import MarkingKind
from ...page.saving import page_from_json, page_to_json
from ...transcription.played import possible_tempo

# Notation programs round tuplets to their own clock, so a full bar can be out by a little.
_BAR_TOLERANCE = QUARTER / 48
HALF_TICK = 0.5  # times closer than this differ only by rounding
_MAX_EXACT_TICKS = 2**52  # past this, floats no longer count single ticks
NoteMarking = tuple[MarkingKind, str, int]  # a `Marking`'s kind, text and number, before its time is known
# Our writers put this on a bar that starts the count again, where its length alone would not show that.
DOWNBEAT_REMARK = "downbeat"
UNTIED_REMARK = "untied"  # and this, in ABC, on a bar whose first note a tie must not reach
MAX_MARKINGS = 256  # on one note; any more are passed over
_MAX_PLAYED_MARKINGS = 10 * MAX_NOTES


class Sign(Enum):
    """A mark that sends a player elsewhere, or that is sent to."""

    SEGNO = auto()
    CODA = auto()
    TO_CODA = auto()
    FINE = auto()
    DA_CAPO = auto()
    DAL_SEGNO = auto()


JUMPS = frozenset({Sign.DA_CAPO, Sign.DAL_SEGNO})


class RouteMark(NamedTuple):
    """A sign as it stands in a bar."""

    sign: Sign
    position: float = 0.0  # from 0 at the bar's start to 1 at its end
    name: str = ""  # pairs a jump with one of several segnos or codas
    passes: frozenset[int] = frozenset()  # the times through its bar on which it counts, if the score says
    until: Sign | None = None  # of a jump: FINE for "al Fine", TO_CODA for "al Coda"
    with_repeats: bool = False  # of a jump
    words: str = ""  # as printed


@dataclass(slots=True)
class Note:
    """A note, or a rest when `pitch` is None."""

    ticks: float
    pitch: int | None = None
    tied: bool = False
    # The pitch without its accidental, and whether one is written: a tie carries an accidental over the bar line.
    natural: int | None = None
    has_accidental: bool = True
    # A tie whose end is written elsewhere does not reach a note that has no end of a tie, as in a second ending.
    has_tie_partner: bool = False
    is_struck: bool = False
    lower_pitches: tuple[int, ...] = ()  # of the notes that are struck with it
    markings: tuple[NoteMarking, ...] = ()


@dataclass(slots=True)
class ScoreBar:
    """What stands between two bar lines, with the signs that steer a player."""

    meter: Meter | None
    notes: list[Note] = field(default_factory=list)
    starts_repeat: bool = False
    plays: int = 0  # at a closing repeat sign, how often its section is played
    ending: frozenset[int] = frozenset()  # the passes of an ending that starts here
    repeats_after_jump: bool = False
    closes_section: bool = False  # a double bar
    closes_ending: bool = False  # the end of an ending's bracket
    marks: tuple[RouteMark, ...] = ()
    ticks_cut_off: float = 0.0  # how much more of the written bar follows, if a sign divides it
    forces_downbeat: bool = False
    chords: tuple[Chord, ...] = ()  # with ticks from the start of this bar
    # These are only for the page, and are as in `WrittenBar`.
    bar_line: str = ""
    starts_line: bool = False
    landings: tuple[str, ...] = ()
    jumps: tuple[str, ...] = ()

    @property
    def ticks(self) -> float:
        return sum([note.ticks for note in self.notes])


class Score(NamedTuple):
    """A tune's bars in playing order. `unread` is the text that stood where a chord would, but is none.

    `page` has the header alone. `written` is the same bars in written order, and `has_route` says whether their
    signs, as a page keeps them, are enough to lead a player through the tune.
    """

    bars: Sequence[ScoreBar]
    key: Key | None
    title: str
    track: str = ""
    kind: str | None = None
    tempo: float | None = None
    unread: tuple[str, ...] = ()
    page: Page = Page()
    written: Sequence[ScoreBar] = ()
    has_route: bool = False

    def perform(self) -> Melody:
        """Join the bars into a melody whose bar lines are the written ones."""
        played = _play(self.bars)
        times = np.rint([played.onsets, played.ends]).astype(np.int64)
        audible = times[1] > times[0]
        if not audible.any():
            raise ReadError("no notes")
        onsets, ends, pitches = times[0, audible], times[1, audible], np.array(played.pitches)[audible]
        labels = self.key, self.title, self.track, self.kind, possible_tempo(self.tempo), tuple(played.chords)
        return Melody(onsets, ends, pitches, tuple(played.meters), *labels, None, self._page(played))

    def _page(self, played: "_Played") -> Page | str | None:
        """As JSON text, made from plain tuples for speed."""
        bars: list[tuple[object, ...]] = []
        for bar in self.written:
            if visit := played.visits.get(id(bar)):
                bars += _written_bars(bar, *visit)
        text = page_to_json((self.page.fields, bars, played.markings, self.page.common_time, self.page.left_out))
        page = None if self.has_route else page_from_json(text)
        return page.written_out(self.key) if page else text


def _written_bars(bar: ScoreBar, ticks: int, starts: list[int]) -> list[tuple[object, ...]]:
    """The values of a `WrittenBar`, or of one for each bar of a long rest."""
    meter = bar.meter and bar.meter[:2]
    if len(bar.notes) == 1 and bar.notes[0].pitch is None and bar.meter:
        count, spare = divmod(ticks, length := bar.meter.bar_ticks)
        if 1 < count <= MAX_BARS and not spare:
            pieces = split_bar(bar, [piece / count for piece in range(1, count)])
            pieces[0].landings, pieces[-1].landings = bar.landings, ()
            pieces[0].forces_downbeat, pieces[-1].forces_downbeat = bar.forces_downbeat, False
            moved = ([start + number * length for start in starts] for number in range(count))
            return [_written_bars(piece, length, own)[0] for piece, own in zip(pieces, moved, strict=True)]
    signs = bar.bar_line, bar.starts_line, bar.starts_repeat, bar.plays, sorted(bar.ending) if bar.ending else ()
    marks = bar.closes_ending, bar.landings, bar.jumps, bar.forces_downbeat
    return [(starts, ticks, meter, *signs, *marks) if any(signs) or any(marks) else (starts, ticks, meter)]


def split_bar(bar: ScoreBar, positions: Sequence[float]) -> list[ScoreBar]:
    """The pieces between rising positions from 0 to 1, with no marks. A note across a cut is tied."""
    length = bar.ticks
    cuts = [position * length for position in reversed(positions)]
    pieces = [ScoreBar(bar.meter, starts_repeat=bar.starts_repeat, ending=bar.ending, starts_line=bar.starts_line)]
    time = 0.0
    for note in bar.notes:
        end = time + note.ticks
        while cuts and cuts[-1] < end - HALF_TICK:
            cut = cuts.pop()
            if cut > time + HALF_TICK:
                pieces[-1].notes.append(replace(note, ticks=cut - time, tied=True))
                note, time = replace(note, ticks=end - cut, is_struck=False, markings=()), cut
            pieces[-1].ticks_cut_off = length - time + bar.ticks_cut_off
            pieces.append(ScoreBar(bar.meter))
        pieces[-1].notes.append(note)
        time = end
    pieces += [ScoreBar(bar.meter) for _ in cuts]
    pieces[-1] = replace(bar, notes=pieces[-1].notes, starts_repeat=False, ending=frozenset(), marks=())
    pieces[-1].starts_line = False
    if bar.chords:
        _divide_chords(bar.chords, pieces)
    return pieces


def _divide_chords(chords: Sequence[Chord], pieces: list[ScoreBar]) -> None:
    starts = [round(start) for start in accumulate((piece.ticks for piece in pieces[:-1]), initial=0.0)]
    divided: list[list[Chord]] = [[] for _ in pieces]
    for chord in chords:
        index = max(bisect_right(starts, chord.tick) - 1, 0)
        divided[index].append(chord.at(chord.tick - starts[index]))
    for piece, own in zip(pieces, divided, strict=True):
        piece.chords = tuple(own)


class _Played(NamedTuple):
    onsets: list[float]
    ends: list[float]
    pitches: list[int]
    meters: list[Meter]
    chords: list[Chord]
    markings: list[tuple[int, MarkingKind, str, int, int | None]]  # at the first playing of each bar
    visits: dict[int, tuple[int, list[int]]]  # for the `id` of each bar, its length and the start of each playing


def _play(bars: Sequence[ScoreBar]) -> _Played:
    if sum([len(bar.notes) for bar in bars]) > 2 * MAX_NOTES:
        raise ReadError(f"more notes than the limit of {MAX_NOTES:,}")
    length_of = {key: bar.ticks for key, bar in dict(zip(map(id, bars), bars, strict=True)).items()}
    lengths = [length_of[id(bar)] for bar in bars]
    if sum(lengths) > _MAX_EXACT_TICKS:
        raise ReadError("a note or rest is impossibly long")
    opening = bars[0].meter if bars else None
    meters = [opening or Meter()]
    first_bar = lengths[0] + bars[0].ticks_cut_off if bars else 0.0
    has_pickup = opening and len(bars) > 1 and not fills_bars(first_bar, opening) and not bars[1].forces_downbeat
    time = -first_bar % meters[0].bar_ticks if has_pickup else 0.0

    played = _Played([], [], [], meters, [], [], {})
    onsets, ends, pitches, _, chords, markings, visits = played
    held: Note | None = None
    steady: Meter | None = None  # that of the bar before, if it was exactly a bar: one more like it changes nothing
    full = 0
    for bar, length in zip(bars, lengths, strict=True):
        meter = bar.meter
        if meter is not steady or length != full or bar.forces_downbeat:
            if meter and (bar.forces_downbeat or _starts_meter(meter, length, time, meters[-1])):
                meters.append(meter._replace(tick=round(time)))
            full = meters[-1].bar_ticks
            steady = meter if length == full and (time - meters[-1].tick) % full == 0 else None
        if bar.chords:
            chords += [chord.at(max(round(time) + chord.tick, 0)) for chord in bar.chords]
            if len(chords) > MAX_NOTES:
                raise ReadError(f"more chords than the limit of {MAX_NOTES:,}")
        if is_first := id(bar) not in visits:
            visits[id(bar)] = round(time + length) - round(time), [round(time)]
        else:
            visits[id(bar)][1].append(round(time))
        for note in bar.notes:
            start, time, pitch = time, time + note.ticks, note.pitch
            if pitch is None:
                held = None
            elif held and _is_tied(held, pitches[-1], note):
                ends[-1], pitch = time, pitches[-1]
                held = note if note.tied else None
            else:
                onsets.append(start)
                ends.append(time)
                pitches.append(pitch)
                held = note if note.tied else None
            if note.markings and is_first:
                for kind, text, number in note.markings:
                    markings.append((round(start), kind, text, number, pitch))
    if len(markings) * max((len(starts) for _, starts in visits.values()), default=0) > _MAX_PLAYED_MARKINGS:
        raise ReadError(f"with its repeats, more markings than the limit of {_MAX_PLAYED_MARKINGS:,}")
    return played


def _is_tied(held: Note, sounding: int, note: Note) -> bool:
    if held.has_tie_partner and note.is_struck:
        return False
    return note.pitch == sounding or (not note.has_accidental and note.natural == held.natural)


def _starts_meter(meter: Meter, bar_length: float, time: float, in_force: Meter) -> bool:
    """Whether a written bar that begins at `time` must state its meter."""
    if fills_bars(time - in_force.tick, in_force):
        return meter.beats != in_force.beats or meter.unit != in_force.unit
    # A full written bar always starts a bar, so one short bar cannot push the rest off the beat.
    return fills_bars(bar_length, meter)


def fills_bars(ticks: float, meter: Meter) -> bool:
    return (ticks + _BAR_TOLERANCE) % meter.bar_ticks < 2 * _BAR_TOLERANCE
