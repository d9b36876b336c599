"""One ABC 2.1 tune to a `Melody`."""

from contextlib import suppress
from itertools import pairwise

from ...errors import ReadError
from ...melody import MAX_NOTES, Melody
from ...page import PART_ORDER, Page
from ..chords.languages import with_english_chords
from ..score.bars import JUMPS, RouteMark, Score, ScoreBar, Sign
from ..score.harmony import add_found_chords, timed_notes
from ..score.jumps import place_marks
from ..score.repeats import check_played_length, complete_repeats, unfold
from ..score.route import settle_route
from ..score.signs import OTHER_PARTS, counts_of
from .book import FIELD, is_music
from .chords import copy_chords
from .voice import VoiceReader

_MAX_VOICES = 32  # each costs a pass through the tune
_MAX_TUNE_CHARACTERS = 20 * MAX_NOTES


def parse_tune(lines: list[str]) -> Melody:
    return read_tune(lines).perform()


def read_tune(lines: list[str], find_chords: bool = False) -> Score:
    if sum(map(len, lines)) > _MAX_TUNE_CHARACTERS:
        raise ReadError(f"the tune is longer than the limit of {_MAX_TUNE_CHARACTERS:,} characters")
    lines = with_english_chords(lines)
    voice = _read_voice(lines)
    if not voice.chord_line and voice.voice_with_chords:
        with suppress(ReadError):  # a mistake in another voice does not cost the melody
            other = _read_voice(lines, voice.voice_with_chords)
            copy_chords(other.bars, voice.bars)
            voice.unread += other.unread
    elif find_chords and not voice.chord_line:
        notes = list(timed_notes(voice.bars))
        for name in list(voice.state.other_voices)[:_MAX_VOICES]:
            with suppress(ReadError):
                notes += timed_notes(_read_voice(lines, name).bars)
        add_found_chords(voice.bars, notes, voice.state.opening_key)
    return _score_of(voice)


def _read_voice(lines: list[str], name: str | None = None) -> VoiceReader:
    voice = VoiceReader(name)
    for line in lines:
        if found := FIELD.match(line):
            voice.read_field(found[1], found[2])
        elif not voice.state.in_header:
            voice.read_line(line)
        elif is_music(line):
            raise ReadError("music comes before any K: line")
        else:
            voice.read_field("+", line)  # older files run a field on with no sign
    if voice.state.in_header:
        raise ReadError("the tune has no K: line")
    voice.finish()
    return voice


def _score_of(voice: VoiceReader) -> Score:
    state, written = voice.state, voice.bars
    header = state.header
    _open_repeats_at_double_bars(written)
    if state.part_order and set(state.part_order) <= set(voice.part_starts):
        played, has_route = _played_by_parts(written, voice.part_starts, state.part_order), True
        if state.part_order == "".join(voice.part_starts):
            header = [field for field in header if field[0] != PART_ORDER]
    else:
        _end_at_fermata(written, voice.fermatas)
        written = place_marks(written)
        played = unfold(written)
        has_route = settle_route(written, played)
        if state.part_order:
            header = [("notes" if name == PART_ORDER else name, text) for name, text in header]
    left_out = voice.annotations.left_out
    left_out[OTHER_PARTS] = len(state.other_voices)
    page = Page(tuple(header), (), (), state.common_time, counts_of(left_out))
    labels = state.opening_key, state.title, "", state.kind, voice.tempo
    return Score(played, *labels, tuple(voice.unread), page, written, has_route)


def _played_by_parts(bars: list[ScoreBar], part_starts: dict[str, int], order: str) -> list[ScoreBar]:
    for bar in bars:
        bar.marks = ()  # the order of the parts already says where to go
    starts = list(part_starts.values())
    stops = [*starts[1:], len(bars)]
    parts = {name: bars[start:stop] for name, start, stop in zip(part_starts, starts, stops, strict=True)}
    played = unfold(bars[: starts[0]])
    for name in order:
        played += unfold(parts[name])
        check_played_length(len(played))
    for part in filter(None, [bars[: starts[0]], *parts.values()]):
        complete_repeats(part, opens_tune=part[0] is bars[0])
    return played


def _open_repeats_at_double_bars(bars: list[ScoreBar]) -> None:
    """A repeat with no opening sign goes back to the latest double bar, except the first, which starts the tune."""
    implied: ScoreBar | None = None
    is_open = True
    for previous, bar in pairwise([ScoreBar(None), *bars]):
        if previous.closes_section and not bar.ending:
            implied = bar
        if bar.starts_repeat:
            is_open = True
        if bar.plays or bar.ending:
            if implied and not is_open:
                implied.starts_repeat = True
            implied = None
            is_open = 1 in bar.ending and not bar.plays


def _end_at_fermata(bars: list[ScoreBar], fermatas: list[ScoreBar]) -> None:
    """Older books have no Fine: after the jump, the tune ends at the fermata on a double bar."""
    ending = next((bar for bar in fermatas if bar.closes_section), None)
    signs = {mark.sign for bar in bars for mark in bar.marks} if ending else set()
    if ending and signs & JUMPS and not signs & {Sign.FINE, Sign.CODA, Sign.TO_CODA}:
        ending.marks += (RouteMark(Sign.FINE),)
