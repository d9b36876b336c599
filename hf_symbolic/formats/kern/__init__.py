"""Humdrum **kern to a `Melody`."""

import re
from collections import Counter
from itertools import takewhile

from ...errors import ReadError
from ...kind import kind_named
from ...melody import Melody
from ...page import Page
from ...transcription.tracks.track_names import choose_track
from ..discovery.loading import MEGABYTE, check_size, decode_text
from ..score.bars import Score
from ..score.harmony import add_found_chords, timed_notes
from ..score.repeats import unfold
from ..score.route import settle_route
from ..score.signs import LOWER_NOTES, MAX_VERSES, OTHER_PARTS, counts_of
from .chords import CHORD_SPINES, add_chords
from .part import SpineReader
from .spines import read_spines

MAX_KERN_BYTES = 2 * MEGABYTE
_RECORD = re.compile(r"^!!!(\w\w\w)[^:\n]*:(.*)", re.MULTILINE)
_FIELD_NAMES = {
    **dict.fromkeys(["OTL", "OTA", "OTP", "OMD", "OPR"], "subtitle"),
    **dict.fromkeys(["YEC", "YEM"], "rights"),
    **dict.fromkeys(["SMS", "YOR"], "source"),
    **{"COM": "composer", "LYR": "lyricist", "LAR": "arranger", "TRN": "translator", "ARE": "origin"},
    **{"ENC": "transcription", "ONB": "notes"},
}
_LYRIC_SPINES = ("**text", "**silbe")


def parse_kern(data: bytes, track: str | int | None = None) -> Melody:
    return read_kern(data, track).perform()


def read_kern(data: bytes, track: str | int | None = None, find_chords: bool = False) -> Score:
    check_size(len(data), MAX_KERN_BYTES)
    text = re.sub(r"\r\n?", "\n", decode_text(data))
    if "**kern" not in text:
        raise ReadError("not a Humdrum file (no **kern spine)")
    spines = read_spines(text)
    # The top part is the rightmost spine.
    parts = [spine for spine in reversed(spines) if spine.kind == "**kern" and spine.has_notes]
    if not parts:
        raise ReadError("no notes")
    index, label = choose_track([spine.name for spine in parts], track)
    part = SpineReader(parts[index])
    # The words of a part stand to its right, before the next part.
    beside = takewhile(lambda spine: spine.kind != "**kern", spines[spines.index(parts[index]) + 1 :])
    for verse, spine in enumerate([spine for spine in beside if spine.kind in _LYRIC_SPINES][:MAX_VERSES], 1):
        part.add_lyrics(spine, verse)
    unread = []
    if chords := [spine for spine in spines if spine.kind in CHORD_SPINES]:
        times = {line: time for each in parts for line, time in SpineReader(each).times.items()} | part.times
        unread = add_chords(part.bars, chords[-1], times, part.bar_lines)
    elif find_chords:
        add_found_chords(part.bars, (note for each in parts for note in timed_notes(SpineReader(each).bars)), part.key)

    records = [(code, value.strip()) for code, value in _RECORD.findall(text) if value.strip()]
    title = next((value for code, value in records if code == "OTL"), "")
    kind = kind_named(" ".join(value for code, value in records if code == "AGN"))
    fields = tuple((_FIELD_NAMES[code], value) for code, value in records if code in _FIELD_NAMES and value != title)
    lower = sum(len(note.lower_pitches) for bar in part.bars for note in bar.notes)
    page = Page(fields, (), (), part.common_time, counts_of(Counter({OTHER_PARTS: len(parts) - 1, LOWER_NOTES: lower})))
    played = part.as_played()
    follows_signs = not part.expansion or list(map(id, unfold(part.bars))) == list(map(id, played))
    has_route = follows_signs and settle_route(part.bars, played)
    return Score(played, part.key, title, label, kind, part.tempo, tuple(unread), page, part.bars, has_route)
