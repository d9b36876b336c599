"""MusicXML's repeats, endings and jumps."""

from bisect import bisect_right
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ..abc.fields import parse_ending
from ..score.bars import RouteMark, ScoreBar, Sign, split_bar
from ..score.repeats import check_played_length
from .annotations import worded_mark
from .values import number

_LANDINGS = {"segno": Sign.SEGNO, "coda": Sign.CODA}
_SOUND_SIGNS = _LANDINGS | {
    "tocoda": Sign.TO_CODA,
    "fine": Sign.FINE,
    "dacapo": Sign.DA_CAPO,
    "dalsegno": Sign.DAL_SEGNO,
}
_STEERING = frozenset({"barline", "direction", "sound"})


def add_navigation(bars: list[ScoreBar], parts: list[list[Element]]) -> list[ScoreBar]:
    """The bars with the signs of all the given parts. A bar line in mid-bar divides its bar."""
    pieces: list[ScoreBar] = []
    signs: list[tuple[int, float, Element]] = []  # the piece, and the position in it
    for index, bar in enumerate(bars):
        found = [each for part in parts if index < len(part) for each in _steering_elements(part[index])]
        if not found:
            pieces.append(bar)
            continue
        cuts = sorted({position for position, element in found if element.tag == "barline" and 0 < position < 1})
        edges = [0.0, *cuts, 1.0]
        for position, element in found:
            piece = bisect_right(cuts, position)
            start, end = edges[piece : piece + 2]
            signs.append((len(pieces) + piece, (position - start) / (end - start), element))
        pieces += split_bar(bar, cuts) if cuts else [bar]
    check_played_length(len(pieces))

    for index, position, element in signs:
        after = index + 1 if position == 1 else index  # the bar that begins here
        if element.tag == "barline":
            _read_bar_line(element, pieces, index, after)
        if after < len(pieces) and any(sound.get("forward-repeat") == "yes" for sound in element.iter("sound")):
            pieces[after].starts_repeat = True
        marks = [mark._replace(position=position) for mark in _read_marks(element)]
        pieces[index].marks = _merged(pieces[index].marks, marks)
    return pieces


def _steering_elements(measure: Element) -> Iterator[tuple[float, Element]]:
    """ScoreBar lines and directions that steer a player, each with its position in the bar, from 0 to 1."""
    steering = {child for child in measure if child.tag in _STEERING and _steers(child)}
    if not steering:
        return
    times = []
    time = length = 0.0
    for child in measure:
        if child in steering:
            times.append((time, child))
        elif child.tag in ("note", "forward", "backup") and child.find("chord") is None and child.find("grace") is None:
            duration = number(child.findtext("duration", "0"), "duration")
            time = max(time - duration if child.tag == "backup" else time + duration, 0)
            length = max(length, time)
    for time, child in times:
        position = time / length if length else 0.0
        yield (_bar_line_position(child, position) if child.tag == "barline" else position), child


def _steers(element: Element) -> bool:
    if element.find("repeat") is not None or element.find("ending") is not None:
        return True
    return bool(_read_marks(element)) or any(sound.get("forward-repeat") for sound in element.iter("sound"))


def _bar_line_position(bar_line: Element, written_at: float) -> float:
    """With no location it is on the right, unless it opens something and comes before the notes."""
    location = bar_line.get("location")
    if location == "middle":
        return written_at
    if location == "left":
        return 0.0
    closes = bar_line.find("repeat[@direction='backward']") is not None
    return 0.0 if location is None and written_at == 0 and not closes else 1.0


def _read_bar_line(bar_line: Element, bars: list[ScoreBar], index: int, after: int) -> None:
    """`index` is the bar that holds the bar line, and `after` the bar that follows it."""
    before = bars[max(after - 1, 0)]
    for repeat in bar_line.findall("repeat"):
        if repeat.get("direction") != "forward":
            before.plays = max(int(number(repeat.get("times", "2"), "repeat")), 1)
            before.repeats_after_jump = repeat.get("after-jump") == "yes"
        elif after < len(bars):
            bars[after].starts_repeat = True
    for ending in bar_line.findall("ending"):
        if ending.get("type") == "start":
            bars[index].ending = parse_ending(ending.get("number", "")) or parse_ending(ending.text or "")
        elif bar_line.get("location") == "middle":
            before.closes_ending = True
        else:
            bars[index].closes_ending = True


def _read_marks(element: Element) -> list[RouteMark]:
    """What the element says for playback, or else in words, or else as a symbol."""
    worded = worded_mark(element)
    marks = []
    for sound in [element] if element.tag == "barline" else element.iter("sound"):
        for attribute, value in sound.items():
            if attribute in _SOUND_SIGNS and value != "no":
                sign = _SOUND_SIGNS[attribute]
                mark = worded if worded and worded.sign is sign else RouteMark(sign)
                marks.append(mark._replace(name=value, passes=parse_ending(sound.get("time-only", ""))))
    if marks:
        return marks
    if worded:
        return [worded]
    return [RouteMark(sign) for tag, sign in _LANDINGS.items() if next(element.iter(tag), None) is not None]


def _merged(marks: tuple[RouteMark, ...], further: list[RouteMark]) -> tuple[RouteMark, ...]:
    """A bar often gives one sign twice: in two parts, or in words and again for playback."""
    by_sign = {mark.sign: mark for mark in marks}
    for mark in further:
        known = by_sign.get(mark.sign, mark)
        by_sign[mark.sign] = known._replace(
            name=known.name or mark.name,
            passes=known.passes or mark.passes,
            until=known.until or mark.until,
            with_repeats=known.with_repeats or mark.with_repeats,
            words=known.words or mark.words,
        )
    return tuple(by_sign.values())
