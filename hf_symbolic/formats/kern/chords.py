"""Humdrum's spines of chord symbols."""

import re
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, groupby

from ...chord import NO_CHORD, Chord
from ...key import fifths_of_name, name_of
from ...melody import Meter
from ..chords.names import chord_named, share
from ..musicxml.harmony import quality_of
from ..score.bars import HALF_TICK, ScoreBar
from .spines import Spine

CHORD_SPINES = ("**mxhm", "**jazz", "**harte")
# After any length, a root whose flat may be written "-", a quality, and a bass as a note or a degree.
_CHORD = re.compile(r"[\d.%]*([A-G](?:#{1,2}|[-b]{1,2})?)[ :]?(.*?)(?:/(?:([A-G][-#b]{0,2})|([#b]?)([1-7])))?;?")
_FIFTHS_OF_DEGREE = dict(zip("4152637", range(-1, 6), strict=True))


def chord_of(token: str) -> Chord | None:
    """A chord as MusicXML's kind names it, in Harte's notation, or as a lead sheet does.

    >>> [str(chord_of(token)) for token in ("B- dominant/D", "A:hdim7", "G:maj/3", "2E-:min7")]
    ['Bb7/D', 'Am7b5', 'G/B', 'Ebm7']
    """
    if token == "N" or token.endswith("none") or re.fullmatch(r"[\d.]+r", token):
        return NO_CHORD
    match = _CHORD.fullmatch(token)
    if not match:
        return chord_named(token)
    root, quality, bass, sign, degree = match.groups("")
    root, bass = root.replace("-", "b"), bass.replace("-", "b")
    if degree:
        sharps = sign.count("#") - sign.count("b")
        bass = name_of(fifths_of_name(root) + _FIFTHS_OF_DEGREE[degree] + sharps * fifths_of_name("C#"))
    return chord_named(f"{root}({quality_of(quality.strip()).replace('hdim7', 'm7b5')})" + (bass and f"/{bass}"))


def add_chords(
    bars: Sequence[ScoreBar], spine: Spine, times: Mapping[int, float], bar_lines: Collection[int]
) -> list[str]:
    """Give bars a spine's chords, and return the tokens that were not read.

    `times` has the lines on which notes start. Chords on lines of their own share the time until the next such line.
    """
    lines = sorted(times)
    starts = list(accumulate((bar.ticks for bar in bars), initial=0.0))
    tokens = [(line, token.strip()) for line, token in zip(spine.lines, spine.tokens, strict=True)]
    tokens = [(line, token) for line, token in tokens if not token.startswith(("*", "="))]
    unread = [token for _, token in tokens if not chord_of(token)]
    for following, run in groupby(tokens, lambda each: bisect_right(lines, each[0])):
        group = list(run)
        start = times[lines[following - 1]] if following else 0.0
        stop = times[lines[following]] if following < len(lines) else starts[-1]
        index = bisect_right(starts, start + HALF_TICK) - 1
        if index >= len(bars):
            break
        # The first share is the last chord's, if that goes on over the note.
        held = int(bool(following) and group[0][0] not in times and lines[following - 1] not in bar_lines)
        offsets = share(max(round(stop - start), 0), held + len(group), bars[index].meter or Meter())
        for (_, token), offset in zip(group, offsets[held:], strict=True):
            if chord := chord_of(token):
                bars[index].chords += (chord.at(round(start - starts[index]) + offset),)
    return unread
