"""From a melody to its sheet."""

from itertools import pairwise

import numpy as np

from ..analysis.bars import Bars
from ..analysis.route import SheetBar
from ..melody import Melody
from .beats import beam, beats_of
from .lines import break_lines
from .rhythm import write_rhythm
from .sheet import Bar, Clef, Sheet
from .spelling import Spelling, spell_notes, written_key

_MIDDLE_LINES = {Clef.TREBLE: 71, Clef.BASS: 50}


def notate(melody: Melody, ties_at_chords: bool = False) -> Sheet:
    """Settle how a melody looks. `ties_at_chords` divides any note or rest during which the chord changes.

    >>> notes = [[4 * bar, 4, pitch] for bar, pitch in enumerate([62, 66, 69, 62] * 2)]
    >>> sheet = notate(Melody.from_dict({"notes": notes}))
    >>> str(sheet.key), len(sheet.bars), sheet.bars[-1].ends_repeat
    ('D major', 4, True)
    """
    key = written_key(melody)
    sheet = Sheet(melody.title, melody.kind, melody.tempo, key, Clef.TREBLE, melody.meter, [])
    if not len(melody):
        return sheet
    # The fourth power makes a few notes on many ledger lines outweigh many notes on a few.
    sheet.clef = min(_MIDDLE_LINES, key=lambda clef: np.mean((melody.pitches - float(_MIDDLE_LINES[clef])) ** 4))
    spellings = spell_notes(melody, key)
    parts: list[list[Bar]] = [[]]
    route = Bars(melody).sheet
    for bar in route:
        parts[-1].append(_written(bar, melody, spellings, ties_at_chords))
        if bar.ends_part and bar is not route[-1]:
            parts.append([])
    for part in parts:
        if len({bar.meter.signature for bar in part}) > 1:  # a player may arrive in another meter
            for written in part:
                written.shows_meter = written.starts_repeat or written.starts_ending == 2
    sheet.bars = [bar for part in parts for bar in part]
    for previous, written in pairwise(sheet.bars):
        written.shows_meter = written.shows_meter or written.meter.signature != previous.meter.signature
    break_lines(parts, key)
    return sheet


def _written(bar: SheetBar, melody: Melody, spellings: list[Spelling], ties_at_chords: bool) -> Bar:
    music = bar.music.tied_at_chords() if ties_at_chords and bar.music.chords else bar.music
    beats = beats_of(music.meter.signature)
    symbols, time = [], music.start
    for symbol in write_rhythm(music.spans, music.offset, beats):
        note = int(melody.ends.searchsorted(time, "right"))
        is_note = note < len(melody) and melody.onsets[note] <= time
        symbols.append(symbol._replace(pitch=spellings[note]) if is_note else symbol)
        time += symbol.ticks
    return Bar(
        music.meter,
        music.start,
        music.offset,
        beam(symbols, music.offset, beats),
        not bar.is_counted,
        music.forces_downbeat,
        music.chords,
        starts_repeat=bar.starts_repeat,
        ends_repeat=bar.ends_repeat,
        starts_ending=bar.starts_ending,
        ends_ending=bar.ends_ending,
        ends_part=bar.ends_part,
        number=bar.number,
        starts=tuple(bar.starts),
    )
