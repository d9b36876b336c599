"""ABC's w: lines: syllables from them, and back."""

import re
from collections import Counter
from collections.abc import Sequence

from ...page import Marking
from ..score.bars import Note, NoteMarking
from ..score.signs import MAX_VERSES, STRAY_SYLLABLES
from .fields import escaped, parse_text

_TOKEN = re.compile(r"((?:\\.|[^\s_*|\\-])+)(-?)|([_*|-])")
_SIGN = re.compile(r"[_*|~-]")
_LONGEST_EXTENDER = 12  # notes


class LyricLines:
    """Gathers a voice's w: lines, each with the music above it, and at the end puts their syllables on the notes."""

    def __init__(self) -> None:
        # For each run of lines: where the music with no words starts, where its last line does, and where it stops.
        self._runs: list[tuple[int, int, int, list[list[str]]]] = []

    def add(self, text: str, line_start: int, stop: int, continues: bool = False) -> None:
        """`line_start` and `stop` count the voice's notes and rests."""
        if not self._runs or self._runs[-1][2] != stop:
            wordless = self._runs[-1][2] if self._runs else 0
            self._runs.append((wordless, max(line_start, wordless), stop, []))
        verses = self._runs[-1][3]
        if verses and (continues or verses[-1][-1].endswith("\\")):
            verses[-1].append(text)
        elif len(verses) < MAX_VERSES:
            verses.append([text])

    def __bool__(self) -> bool:
        return bool(self._runs)

    def put_on(self, bars: Sequence[Sequence[Note]], left_out: Counter[str]) -> None:
        """Words go under the line above them. If that is far too short, they start where the last words stopped."""
        notes = [(number, note) for number, bar in enumerate(bars) for note in bar]
        for wordless, line_start, stop, lines in self._runs:
            verses = [" ".join(line.removesuffix("\\") for line in verse) for verse in lines]
            heads = [each for each in notes[line_start:stop] if each[1].pitch is not None]
            all_heads = [each for each in notes[wordless:stop] if each[1].pitch is not None]
            longest = max(sum(sign != "|" for *_, sign in _TOKEN.findall(text)) for text in verses)
            if 2 * longest > len(heads) + len(all_heads):
                heads = all_heads
            for verse, text in enumerate(verses, 1):
                for place, syllable in _syllables(text, [number for number, _ in heads]).items():
                    if place < len(heads):
                        marking: NoteMarking = "syllable", syllable, verse
                        heads[place][1].markings += (marking,)
                    else:
                        left_out[STRAY_SYLLABLES] += 1


def _syllables(text: str, bar_numbers: Sequence[int]) -> dict[int, str]:
    """Each syllable of a line under the place of its note. `bar_numbers` has each note's bar.

    >>> _syllables("A-ma--zing_ | how~so * sweet", [0, 0, 0, 0, 0, 0, 1, 1, 1])
    {0: 'A-', 1: 'ma-', 3: 'zing_', 6: 'how so', 8: 'sweet'}
    """
    syllables: dict[int, str] = {}
    place, bar = 0, None  # the next note, and the bar that the words have reached
    for word, hyphen, sign in _TOKEN.findall(text):
        if sign == "|":
            if bar is not None:
                while place < len(bar_numbers) and bar_numbers[place] <= bar:
                    place += 1
                bar += 1
            continue
        if word:
            plain = re.sub(r"\\([_*|-]|~(?![ANOano]))|(?<!\\)~", lambda sign: sign[1] or " ", word)
            if plain := parse_text(plain).strip():
                syllables[place] = plain + hyphen
        elif sign != "*" and syllables and not syllables[last := next(reversed(syllables))].endswith(("-", "_")):
            syllables[last] += sign
        bar = bar_numbers[place] if place < len(bar_numbers) else bar
        place += 1
    return syllables


def lyric_lines(heads: Sequence[Sequence[Marking]]) -> list[str]:
    """The w: lines for a line of music, from the markings of each note head in it. Rests are not among them."""
    verses: dict[int, dict[int, str]] = {}
    for place, markings in enumerate(heads):
        for each in markings:
            if each.kind == "syllable" and each.text.strip("-_ "):
                verses.setdefault(min(each.number, MAX_VERSES), {})[place] = each.text
    return [f"w:{_verse_text(verses.get(verse, {}), len(heads))}" for verse in range(1, max(verses, default=0) + 1)]


def _verse_text(syllables: dict[int, str], notes: int) -> str:
    words = ["*"] * notes
    for (place, text), following in zip(syllables.items(), [*list(syllables)[1:], notes], strict=False):
        ending = text[-1] if text[-1] in "-_" else ""
        plain = _SIGN.sub(lambda sign: "\\" + sign[0], escaped(text.removesuffix(ending)))
        words[place] = plain.replace(" ", "~") + ("-" if ending == "-" else "")
        if ending == "_":
            held = following - place - 1 if following - place <= _LONGEST_EXTENDER else 1
            words[place + 1 : place + 1 + held] = "_" * held
    return " ".join(words)
