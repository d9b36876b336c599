"""The lines of a typed chord chart: which are headings or part labels, and which hold chords."""

import re
from itertools import zip_longest
from typing import NamedTuple

from ...errors import ReadError

MAX_CHART_CHARACTERS = 200_000
TIMES = r"[(\[]?(?:[xX\u00d7] ?(?P<times>\d{1,3})|(?P<times_first>\d{1,3})[xX\u00d7])[)\]]?"

_SIGNS = str.maketrans(
    dict.fromkeys("\N{FULLWIDTH VERTICAL LINE}│¦\N{MUSICAL SYMBOL SINGLE BARLINE}", "|")
    | dict.fromkeys("\N{EN DASH}\N{EM DASH}→", "-")
    | dict.fromkeys('"“”\ufeff\u200b\x00\x1a', " ")
    | {"‖": "||", "𝄆": "|:", "𝄇": ":|", "𝄎": "%", "…": "...", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)
_HEADINGS = {
    "title": re.compile(r"title *: *(.*)", re.IGNORECASE),
    "key": re.compile(r"key(?: *: *| of | )(.*)", re.IGNORECASE),
    "meter": re.compile(r"(?:meter|metre|time(?: signature)?) *: *(.*)", re.IGNORECASE),
    "other": re.compile(r"(?:artist|by|composer|tempo|bpm|tuning|style) *: *(.*)", re.IGNORECASE),
}
_ROMAN_FRETS = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
_CAPO = re.compile(
    rf"[(\[]?\b(?:no capo|capo[: ]*(?:on )?(?:the )?(?:fret )?(?:none|no|(1[0-2]|\d|{'|'.join(_ROMAN_FRETS)})))"
    r"(?:st|nd|rd|th)?(?: fret)?\b[)\]]?[:,.]?",
    re.IGNORECASE,
)
_LETTER = r"[A-Z](?:[1-4]|'+)?"
_PART = r"(?:intro|verse|pre-?chorus|chorus|refrain|bridge|interlude|instrumental|solo|tag|outro|ending|coda|part)"
_NAMED_PART = rf"(?:{_PART}(?: ?\w)?|{_LETTER}[ -](?:part|section))"
_LABEL = re.compile(rf"^(?:\[{_NAMED_PART}\]:?|{_NAMED_PART}(?::(?!\|)|$)|{_LETTER}:(?![|:]))", re.IGNORECASE)
_BRACKETED_LETTER = re.compile(rf"^(?:\[{_LETTER}\]:?|\({_LETTER}\)$)")
_SEVERAL_CHORDS = re.compile(r"[ |,]|-[A-G]|//")
_METER = re.compile(r"[|: ]*(\d{1,3}/\d{1,3})(?![^\s|])")
_REPEATED_PART = re.compile(rf"(?:\[?{_NAMED_PART}\]?:? ?|\[{_LETTER}\] ?)?{TIMES}:?", re.IGNORECASE)
_REPEATED_LINE = re.compile(rf"(?P<chords>.*?[^ ]) ?(?<=[ |]){TIMES}")


class ChartLines(NamedTuple):
    """`headings` has the text of any "title", "key" and "meter". A line marked "x2" is in `chords` twice."""

    headings: dict[str, str]
    chords: list[str]
    capo: int = 0


def chart_lines(text: str) -> ChartLines:
    """
    >>> chart_lines("Key: G\\n[A]\\nG | D x2\\nB\\nEm | C")
    ChartLines(headings={'key': 'G'}, chords=['G | D', 'G | D', 'Em | C'], capo=0)
    """
    _check_length(len(text))
    headings: dict[str, str] = {}
    lines, capo = [], 0
    for written in text.translate(_SIGNS).splitlines():
        line = " ".join(written.split())
        if (fret := _CAPO.search(line)) and not line.startswith("#"):
            number = (fret[1] or "0").lower()
            capo = int(number) if number.isdecimal() else _ROMAN_FRETS.index(number) + 1
            line = line.replace(fret[0], "").strip(" ,")
        if found := {name: match[1] for name, pattern in _HEADINGS.items() if (match := pattern.fullmatch(line))}:
            headings = found | headings
        elif not line.startswith(("#", "```")):
            if line.lower().startswith("capo"):
                raise ReadError(f"{line[:40]!r} is not a fret for the capo: write it as in 'Capo: 2'")
            if _REPEATED_PART.fullmatch(line):
                raise ReadError(f"{line!r} does not say what to repeat: end a line of chords with it, or use |: and :|")
            lines.append(_LABEL.sub("", line).strip())

    chords: list[str] = []
    length = 0
    for line in _without_part_letters(lines):
        times, played = 1, line
        if not chords and (meter := _METER.match(line)):
            headings["meter"] = meter[1]
            played = line.replace(meter[1], "", 1)
        if (repeat := _REPEATED_LINE.fullmatch(played)) and not re.search(r":\|+\]?$", repeat["chords"]):
            times, played = max(int(repeat["times"] or repeat["times_first"]), 1), repeat["chords"]
        _check_length(length := length + times * len(played))
        chords += [played] * times
    return ChartLines(headings, chords, capo)


def _check_length(characters: int) -> None:
    if characters > MAX_CHART_CHARACTERS:
        raise ReadError(f"the chords are longer than the limit of {MAX_CHART_CHARACTERS:,} characters")


def _without_part_letters(lines: list[str]) -> list[str]:
    """The lines that are not blank, less the letters that name parts, which look like chords.

    "[A]" is a label unless all the chords are in brackets. A bare letter is one if it stands alone over a line of
    several chords, and such letters run from A through the alphabet.
    """
    has_plain_chords = any(re.search(r"\w", re.sub(r"\[[^\]]{0,40}\]", "", line)) for line in lines)
    filled = [index for index, line in enumerate(lines) if line]
    kept = {index: lines[index] for index in filled}
    bare_labels, next_letter = [], "A"
    for index, below in zip_longest(filled, filled[1:]):
        line = lines[index]
        if has_plain_chords and _BRACKETED_LETTER.match(line):
            kept[index], letter = _BRACKETED_LETTER.sub("", line).strip(), line[1]
        elif re.fullmatch(_LETTER, line) and line[0] <= next_letter and below and _SEVERAL_CHORDS.search(lines[below]):
            bare_labels.append(index)
            letter = line[0]
        else:
            continue
        next_letter = max(next_letter, chr(ord(letter) + 1))
    # An A with no B to follow it, straight after a line of chords, is a chord.
    if bare_labels and (next_letter > "B" or bare_labels[0] - 1 not in kept):
        kept |= dict.fromkeys(bare_labels, "")
    return list(filter(None, kept.values()))
