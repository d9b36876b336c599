"""Which bars share a line."""

from itertools import accumulate

from ..key import Key
from .sheet import Bar

_SYMBOLS_FOR_EIGHT_BARS = 36  # eight bars share a line if they hold no more than this on average
# Widths, with a note head as 1.
_LINE_WIDTH = 63
_ACCIDENTAL_WIDTH = 0.8
_DOT_WIDTH = 0.6
_GROUP_WIDTH = 0.6
_METER_WIDTH = 2
_LETTER_WIDTH = 0.8  # in a chord symbol
_CHORD_GAP = 1


def break_lines(parts: list[list[Bar]], key: Key) -> None:
    """Four or eight bars to a line, or fewer where they would be cramped."""
    signature = key.signature
    for line in _lines(parts):
        widths = [_width(bar, signature) for bar in line]
        _fit(line, widths, _LINE_WIDTH - _ACCIDENTAL_WIDTH * abs(key.fifths))
    parts[0][0].starts_line = False


def _lines(parts: list[list[Bar]]) -> list[list[Bar]]:
    """Each part starts a line. Upbeats are not counted, and a bar or two left over join the line before."""
    bars = [bar for part in parts for bar in part]
    symbols_per_bar = sum(len(bar.symbols) for bar in bars) / max(sum(not bar.is_upbeat for bar in bars), 1)
    per_line = 8 if 8 * symbols_per_bar <= _SYMBOLS_FOR_EIGHT_BARS else 4
    spare = per_line // 4
    lines: list[list[Bar]] = [[]]
    on_line = 0
    for part in parts:
        to_come = sum(not bar.is_upbeat for bar in part)
        for bar in part:
            opens_part = bar is part[0] and on_line > spare and (to_come > spare or part is not parts[-1])
            if opens_part or (not bar.is_upbeat and on_line >= per_line and to_come > spare):
                lines.append([])
                on_line = 0
            lines[-1].append(bar)
            if not bar.is_upbeat:
                on_line += 1
                to_come -= 1
    return lines


def _fit(line: list[Bar], widths: list[float], room: float) -> None:
    """Halve a line until it fits."""
    line[0].starts_line = True
    total = sum(widths)
    if total > room and len(line) > 1:
        ends = list(accumulate(widths))
        middle = min(range(1, len(line)), key=lambda index: abs(ends[index - 1] - total / 2))
        _fit(line[:middle], widths[:middle], room)
        _fit(line[middle:], widths[middle:], room)


def _width(bar: Bar, signature: dict[str, int]) -> float:
    width = 1 + _GROUP_WIDTH * len(bar.groups) + (_METER_WIDTH if bar.shows_meter else 0)
    for symbol in bar.symbols:
        width += 1 + _DOT_WIDTH * symbol.dots
        if symbol.pitch and symbol.pitch.accidental != signature[symbol.pitch.letter]:
            width += _ACCIDENTAL_WIDTH
    return max(width, 1 + sum(_CHORD_GAP + _LETTER_WIDTH * len(str(chord)) for chord in bar.chords))
