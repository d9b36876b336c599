"""From a melody to its sheet."""

from itertools import pairwise

import numpy as np

from ..analysis.bars import Bars
from ..analysis.sheet_bars import SheetBar
from ..melody import Melody
from ..page import Marking
from ..page.markings import paired
from .beams import beats_of
from .lines import break_lines, fit_lines
from .rhythm import write_rhythm
from .sheet import Clef, Sheet, StaffBar, Symbol
from .spelling import Speller

_MIDDLE_LINES = {Clef.TREBLE: 71, Clef.BASS: 50}


def notate(melody: Melody, ties_at_chords: bool = False) -> Sheet:
    """Settle how a melody looks. `ties_at_chords` divides any note or rest during which the chord changes.

    >>> notes = [[4 * bar, 4, pitch] for bar, pitch in enumerate([62, 66, 69, 62] * 2)]
    >>> sheet = notate(Melody.from_dict({"notes": notes}))
    >>> str(sheet.key), len(sheet.bars), sheet.bars[-1].written.plays
    ('D major', 4, 2)
    """
    page, speller = melody.written, Speller(melody)
    sheet = Sheet(melody.title, melody.kind, melody.tempo, speller.key, Clef.TREBLE, melody.meter, [], page)
    if not len(melody):
        return sheet
    # The fourth power makes a few notes on many ledger lines outweigh many notes on a few.
    sheet.clef = min(_MIDDLE_LINES, key=lambda clef: np.mean((melody.pitches - float(_MIDDLE_LINES[clef])) ** 4))
    bars = Bars(melody).sheet
    if page.markings and not page.bars:
        bars = _without_loose_ends(bars)
    sheet.bars = [_staff_bar(bar, speller, ties_at_chords) for bar in bars]
    sheet.meter = sheet.bars[0].meter
    first = sheet.bars[0].groups[0]
    if opening_key := first[0].key:
        sheet.key, first[0] = opening_key, first[0]._replace(key=None)
    for previous, bar in pairwise(sheet.bars):
        bar.shows_meter = bar.written.meter != previous.written.meter
    if not any(bar.starts_line for bar in sheet.bars[1:]):
        break_lines(sheet)
    if not page.bars:
        _restate_meters(sheet)
    fit_lines(sheet)
    sheet.bars[0].starts_line = False
    return sheet


def _restate_meters(sheet: Sheet) -> None:
    """A player may come back to a repeat sign or a second ending in another meter."""
    for part in sheet.parts:
        if len({bar.meter.signature for bar in part}) > 1:
            for bar in part:
                bar.shows_meter |= bar.written.starts_repeat or bar.written.ending == (2,)


def _without_loose_ends(bars: list[SheetBar]) -> list[SheetBar]:
    """Leave out the half of a slur or hairpin whose other half stood in a playing that is now a repeat."""
    markings = [each._replace(tick=bar.music.start + each.tick) for bar in bars for each in bar.music.markings]
    whole = {index for name in ("slur", "hairpin") for pair in paired(markings, name) for index in pair}
    is_kept = (index in whole or not each.kind.endswith(("-start", "-stop")) for index, each in enumerate(markings))
    return [
        bar._replace(music=bar.music._replace(markings=tuple(each for each in bar.music.markings if next(is_kept))))
        for bar in bars
    ]


def _staff_bar(bar: SheetBar, speller: Speller, ties_at_chords: bool) -> StaffBar:
    music = bar.music
    splits = [marking.tick for marking in music.markings] + [chord.tick for chord in music.chords if ties_at_chords]
    spans = music.spans_split_at(splits) if splits else music.spans
    beats = beats_of(bar.written.meter, music.offset + bar.written.ticks)
    groups = _spelt(bar, write_rhythm(spans, music.offset, beats), speller)
    return StaffBar(
        bar.written, music.meter, groups, bar.number, not bar.is_counted, music.chords, bar.written.starts_line
    )


def _spelt(bar: SheetBar, groups: list[list[Symbol]], speller: Speller) -> list[list[Symbol]]:
    """A copy of the symbols, with their markings and their letters."""
    starts, last_time = bar.written.starts, bar.written.ticks - groups[-1][-1].ticks
    markings: dict[int, list[Marking]] = {}
    for marking in bar.music.markings:
        markings.setdefault(last_time if marking.kind == "after-grace" else marking.tick, []).append(marking)
    spelt: list[list[Symbol]] = []
    time = 0
    for group in groups:
        spelt.append([])
        for symbol in group:
            if own := markings.get(time):
                key = speller.follow(own, [start + time for start in starts])
                symbol = symbol._replace(markings=tuple(own), key=key)
            if symbol.pitch:
                symbol = Symbol(symbol.ticks, speller.at(starts[0] + time), *symbol[2:])
            spelt[-1].append(symbol)
            time += symbol.ticks
    return spelt
