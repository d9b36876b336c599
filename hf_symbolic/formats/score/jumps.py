"""Segnos, codas and jumps: what a score's words ask for, and which bar each mark belongs to."""

import re
from functools import lru_cache

from .bars import JUMPS, RouteMark, ScoreBar, Sign, split_bar

_MAX_INSTRUCTION_CHARACTERS = 120
_WHEN = r"(?:(?:last|\w+(?:st|nd|rd)) time|\d ?x)\W+"
# An instruction has only these before and after it. "Tacet on D.S." and "D.C. only" are remarks.
_LEAD_IN = rf"(?:.*\b(?:then|poi|and)\W+|after (?:repeat|solo)s?\W+|(?:m[ei]nuet|scherz|march)\w*\W+|{_WHEN})?"
_SEQUEL = r"(?:\W*(?:al|(?:to|e|and|then|sin|senza|con|with|without|w|no|last|coda|fine)\b).*|\W*)"
_INITIAL_D = r"d(?:\. ?| (?=[cs](?:\.| al)))?"  # "D C" is two chords
_WORDS = {
    Sign.DA_CAPO: rf"{_LEAD_IN}(?:{_INITIAL_D}c(?!#)|da ?capo){_SEQUEL}",
    Sign.DAL_SEGNO: rf"{_LEAD_IN}(?:{_INITIAL_D}s(?:\.?s|\.? ?\d)?|dal? ?segno){_SEQUEL}",
    Sign.TO_CODA: rf"(?:{_WHEN})?(?:to|al|alla|da) ?(?:the )?coda\b.*",
    Sign.CODA: r"coda(?: ?\d| i+)?\W*",
    Sign.SEGNO: r"segno\W*",
    Sign.FINE: rf"(?:{_WHEN})?(?:fine|end)\W*(?:last time\W*)?",
}
_USUAL_WORDS = {
    Sign.SEGNO: "segno",
    Sign.CODA: "coda",
    Sign.TO_CODA: "To Coda",
    Sign.FINE: "Fine",
    Sign.DA_CAPO: "D.C.",
    Sign.DAL_SEGNO: "D.S.",
}
_UNTIL: dict[Sign | None, str] = {Sign.FINE: " al Fine", Sign.TO_CODA: " al Coda"}


@lru_cache(maxsize=1024)
def read_words(text: str) -> RouteMark | None:
    """The mark that a piece of text stands for, if it is an instruction.

    >>> read_words("D.S. al Coda").until.name, read_words("(no repeat on D.C.)")
    ('TO_CODA', None)
    """
    if len(text) > _MAX_INSTRUCTION_CHARACTERS:
        return None
    words = " ".join(text.split())
    text = re.sub(r"^[\W_]+", "", words.lower())
    sign = next((sign for sign, pattern in _WORDS.items() if re.fullmatch(pattern, text)), None)
    if sign not in JUMPS:
        return RouteMark(sign, words=words) if sign else None
    until = None
    if "coda" in text:
        until = Sign.TO_CODA
    elif "fine" in text:
        until = Sign.FINE
    with_repeats = bool(re.search(r"\b(?:con|with|w)\W+(?:all )?r[ei]p", text))
    return RouteMark(sign, until=until, with_repeats=with_repeats, words=words)


def words_for(mark: RouteMark) -> str:
    """Words that `read_words` takes for a mark: the writer's own, if they say all of it.

    >>> words_for(RouteMark(Sign.DAL_SEGNO, until=Sign.FINE)), words_for(read_words("Da Capo"))
    ('D.S. al Fine', 'Da Capo')
    """
    own = read_words(mark.words)
    is_sign = mark.sign in (Sign.SEGNO, Sign.CODA)
    if own and not is_sign and (own.sign, own.until, own.with_repeats) == (mark.sign, mark.until, mark.with_repeats):
        return mark.words
    return _USUAL_WORDS[mark.sign] + _UNTIL.get(mark.until, "") + " with repeats" * mark.with_repeats


def place_marks(bars: list[ScoreBar]) -> list[ScoreBar]:
    """The bars, changed so that a player lands at the start of a marked bar, and leaves at the end of one."""
    signs = {mark.sign for bar in bars for mark in bar.marks}
    if Sign.CODA in signs:
        _place_codas(bars, has_exit=Sign.TO_CODA in signs)
    if not {Sign.DAL_SEGNO, Sign.SEGNO} <= signs:
        return bars
    placed: list[ScoreBar] = []
    carried: tuple[RouteMark, ...] = ()
    for bar in bars:
        segnos = tuple(mark for mark in bar.marks if mark.sign is Sign.SEGNO and mark.position > 0)
        bar.marks = (*carried, *(mark for mark in bar.marks if mark.sign is not Sign.SEGNO or mark.position == 0))
        carried = ()
        if not segnos or any(mark.sign in JUMPS for mark in bar.marks):  # there it only illustrates the words
            placed.append(bar)
        elif segnos[0].position == 1:
            placed.append(bar)
            carried = (segnos[0]._replace(position=0),)
        else:
            before, after = split_bar(bar, [segnos[0].position])
            before.marks = tuple(mark for mark in bar.marks if mark.sign in (Sign.SEGNO, Sign.CODA))
            after.marks = (
                segnos[0]._replace(position=0),
                *(mark for mark in bar.marks if mark.sign not in (Sign.SEGNO, Sign.CODA)),
            )
            placed += [before, after]
    return placed


def _place_codas(bars: list[ScoreBar], has_exit: bool) -> None:
    """The coda sign marks both where to leave and where to land: before the jump, it is where to leave."""
    codas = [(index, mark) for index, bar in enumerate(bars) for mark in bar.marks if mark.sign is Sign.CODA]
    jumps = (index for index, bar in enumerate(bars) if any(mark.sign in JUMPS for mark in bar.marks))
    jump = next(jumps, codas[-1][0] - 1)  # with no jump, the last sign is the coda
    for index in {index for index, _ in codas}:
        bars[index].marks = tuple(mark for mark in bars[index].marks if mark.sign is not Sign.CODA)
    for index, mark in codas:
        if index > jump or (index == jump and mark.position == 1):
            first = index + 1 if mark.position == 1 and index + 1 < len(bars) else index
            bars[first].marks += (mark,)
        elif not has_exit:
            last = index - 1 if mark.position == 0 else index
            if 0 <= last < jump:
                bars[last].marks += (mark._replace(sign=Sign.TO_CODA),)
