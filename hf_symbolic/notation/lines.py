"""Which bars share a line."""

from itertools import accumulate

from ..page.markings import GRACES
from .sheet import Sheet, StaffBar, Symbol

_SYMBOLS_FOR_EIGHT_BARS = 36  # eight bars share a line if they hold no more than this on average
# Widths, with a note head as 1.
_LINE_WIDTH = 63
_ACCIDENTAL_WIDTH = 0.8
_DOT_WIDTH = 0.6
_GROUP_WIDTH = 0.6
_METER_WIDTH = 2
_LETTER_WIDTH = 0.8  # in a chord symbol
_CHORD_GAP = 1
_LYRIC_LETTER_WIDTH = 0.68
_GRACE_WIDTH = 0.9


def break_lines(sheet: Sheet) -> None:
    """Four or eight bars to a line, and a new line for each part.

    Upbeats are not counted, and a bar or two left over join the line before.
    """
    bars, parts = sheet.bars, sheet.parts
    symbols_per_bar = sum(len(bar.symbols) for bar in bars) / max(sum(not bar.is_upbeat for bar in bars), 1)
    per_line = 8 if 8 * symbols_per_bar <= _SYMBOLS_FOR_EIGHT_BARS else 4
    spare = per_line // 4
    on_line = 0
    for part in parts:
        to_come = sum(not bar.is_upbeat for bar in part)
        for bar in part:
            opens_part = bar is part[0] and on_line > spare and (to_come > spare or part is not parts[-1])
            if opens_part or (not bar.is_upbeat and on_line >= per_line and to_come > spare):
                bar.starts_line = True
                on_line = 0
            if not bar.is_upbeat:
                on_line += 1
                to_come -= 1


def fit_lines(sheet: Sheet) -> None:
    """Divide the lines that would be cramped."""
    key = sheet.key
    for line in sheet.lines:
        signature = key.signature
        _fit(line, [_width(bar, signature) for bar in line], _LINE_WIDTH - _ACCIDENTAL_WIDTH * abs(key.fifths))
        key = next((symbol.key for bar in line[::-1] for symbol in bar.symbols[::-1] if symbol.key), key)


def _fit(line: list[StaffBar], widths: list[float], room: float) -> None:
    """Halve a line until it fits."""
    total = sum(widths)
    if total > room and len(line) > 1:
        ends = list(accumulate(widths))
        middle = min(range(1, len(line)), key=lambda index: abs(ends[index - 1] - total / 2))
        line[middle].starts_line = True
        _fit(line[:middle], widths[:middle], room)
        _fit(line[middle:], widths[middle:], room)


def _width(bar: StaffBar, signature: dict[str, int]) -> float:
    width = 1 + _GROUP_WIDTH * len(bar.groups) + (_METER_WIDTH if bar.shows_meter else 0)
    for symbol in bar.symbols:
        width += 1 + _DOT_WIDTH * symbol.dots
        if symbol.markings:
            width += _room_for_markings(symbol)
        if symbol.pitch and symbol.pitch.accidental != signature[symbol.pitch.letter]:
            width += _ACCIDENTAL_WIDTH
    return max(width, 1 + sum(_CHORD_GAP + _LETTER_WIDTH * len(str(chord)) for chord in bar.chords))


def _room_for_markings(symbol: Symbol) -> float:
    letters = max((len(each.text.rstrip("_")) for each in symbol.markings if each.kind == "syllable"), default=0)
    return _LYRIC_LETTER_WIDTH * max(letters - 1, 0) + _GRACE_WIDTH * sum(
        each.kind in GRACES for each in symbol.markings
    )
