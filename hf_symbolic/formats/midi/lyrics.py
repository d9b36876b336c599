"""Lyrics as MIDI holds them: an event for each syllable, with a space where a word ends."""

import re
from collections.abc import Sequence

from ...melody import to_ticks
from ...transcription.played import Lyrics
from ..discovery.loading import decode_text
from .messages import LYRIC, META, TEXT, Word

_LYRIC_EVENT, _TEXT_EVENT = bytes([META, LYRIC]), bytes([META, TEXT])
_FEWEST_KARAOKE_SYLLABLES = 16  # fewer text events than this are remarks
_LONGEST_SYLLABLE_BYTES = 16
_BREAKS = " \t\r\n/\\\0"  # karaoke files start a line with a slash, and a verse with a backslash


def may_have_lyrics(chunk: bytes) -> bool:
    return _LYRIC_EVENT in chunk or chunk.count(_TEXT_EVENT) >= _FEWEST_KARAOKE_SYLLABLES


def lyrics_of_words(words: list[Word], clock: int) -> list[Lyrics]:
    """A track's lyrics, if any. Karaoke files have them as text events, after headings that start with @ or %."""
    sung = [word for word in words if word.kind == LYRIC]
    if not any(word.text.strip() for word in sung):
        sung = [
            word
            for word in words
            if word.kind == TEXT
            and len(word.text.strip()) <= _LONGEST_SYLLABLE_BYTES
            and not word.text.startswith((b"@", b"%"))
        ]
        if len({word.time for word in sung if word.text.strip()}) < _FEWEST_KARAOKE_SYLLABLES:
            return []
    # One syllable is too little to show the text's encoding.
    texts = decode_text(b"\0" + b"\0".join(word.text.replace(b"\0", b"") for word in sung)).split("\0")[1:]
    return lyrics_of([word.time for word in sung], texts, clock)


def lyrics_of(times: Sequence[int], texts: Sequence[str], clock: int) -> list[Lyrics]:
    """Where no spaces part the words, each event is a word unless it ends in a hyphen.

    >>> [lyrics_of([0, 1, 2], texts, 1)[0].syllables for texts in (["A", "way ", "in"], ["A-", "way", "in"])]
    [['A-', 'way', 'in'], ['A-', 'way', 'in']]
    """
    has_spaces = 4 * sum(text.startswith(" ") or text.endswith(" ") for text in texts) > len(texts)
    ticks, syllables = [], []
    for time, text, following in zip(times, texts, [*texts[1:], " "], strict=False):
        if text.strip():
            syllable = text.strip(_BREAKS)
            goes_on = has_spaces and text[-1] not in _BREAKS and following[:1] not in _BREAKS
            ticks.append(time)
            syllables.append(f"{syllable}-" if goes_on and not syllable.endswith("-") else syllable)
    return [Lyrics(to_ticks(ticks, clock), syllables)] if ticks else []


def as_event_text(syllable: str) -> str:
    """A syllable of a page, which ends in "-" if its word goes on, or in "_" if it is held."""
    return syllable[:-1] if syllable.endswith("-") else f"{re.sub('_$', '', syllable)} "
