"""Step 4 of a request: move what was drawn back, and put the given music in exactly as it was given.

Tokens round times to a grid and hold no words, marks or spellings, so the model's copy of a prompt is never returned.
"""

from dataclasses import replace
from typing import Any

from ...analysis.bars import Bars
from ...analysis.parts import find_form, is_late_entry, with_chord_at_each_part
from ...analysis.route import find_route
from ...key import OCTAVE, Key
from ...kind import KINDS
from ...melody import Melody
from ...page import Page, WrittenBar
from ...page.markings import GRACES
from ..editing.splicing import Passage, spliced
from .chord_layout import with_copied_chords
from .moving import Move
from .outline import Outline, with_chords_of_prompt
from .prompts import Prompt

_BARS_A_LINE = 4
_OF_THE_OLD_PITCHES = frozenset({"key", "spelling", *GRACES})


def finished(drawn: Melody, outline: Outline, move: Move) -> Melody:
    request, prompt = outline.request, outline.prompt
    melody = _spelt_in(move.back(drawn), outline.key)
    if prompt:
        melody = _with_prompt(melody, prompt, outline)
    elif outline.rhythm:
        melody = _with_rhythm(melody, outline.rhythm, outline)
    else:
        melody = with_chord_at_each_part(melody)
    if request.excerpt and outline.bars and len(melody):
        has_pickup = outline.has_pickup
        if has_pickup is None:
            has_pickup = is_late_entry(int(melody.onsets[0]), melody.meter.bar_ticks)
        melody = melody.cut(0, outline.bars + has_pickup)

    given = prompt.melody if prompt else outline.rhythm
    labels = {name: getattr(given, name) for name in ("title", "kind", "tempo")} if given else {}
    labels["key"] = request.asked_key or (prompt.melody.key if prompt else outline.key)
    labels["chords"] = outline.backing and outline.backing.chords
    asked = {"kind": request.kind, "tempo": request.tempo and float(request.tempo)}
    labels = {name: value for name, value in [*labels.items(), *asked.items()] if value}
    usual_meters = KINDS.get(melody.kind or "")
    if outline.meters and usual_meters and str(melody.meter) not in usual_meters:
        labels.setdefault("kind", None)  # what the model calls a reel is none in 7/8
    melody = replace(melody, **labels) if labels else melody
    return _with_page(melody, prompt, has_form=bool(outline.parts)) if prompt else melody


def _spelt_in(melody: Melody, key: Key | None) -> Melody:
    """A transposed melody may come back in F sharp when it should be in G flat."""
    fifths = key.fifths - melody.key.fifths if key and melody.key else 0
    if not fifths or fifths % OCTAVE:
        return melody
    return replace(melody, key=key, chords=tuple(chord.transpose(0, fifths) for chord in melody.chords))


def _with_prompt(melody: Melody, prompt: Prompt, outline: Outline) -> Melody:
    copies = [copy for copy in outline.copies if copy.start < melody.end]  # the others were not reached
    melody = spliced(melody, {(0, prompt.stop): Passage.of(prompt.melody, 0, prompt.stop)})
    for source, start, stop in copies:
        melody = spliced(melody, {(start, stop): Passage.of(melody, source, source + stop - start)})
    melody = replace(melody, meters=outline.meters)
    if not prompt.melody.chords:
        return melody
    return replace(melody, chords=with_chords_of_prompt(melody, prompt, copies, to_bar_line=not melody.chords))


def _with_page(melody: Melody, prompt: Prompt, has_form: bool) -> Melody:
    """The prompt's words and marks. Its repeat signs stay too, unless a form calls for others."""
    page = prompt.melody.written
    if any(len(bar.starts) > 1 for bar in page.bars) and not has_form and melody.end > prompt.stop:
        index = int(melody.bar_lines.searchsorted(prompt.stop))
        line, (*own, last) = int(melody.bar_lines[index]), page.bars
        upbeat = [WrittenBar((prompt.stop,), line - prompt.stop, last.meter)] if line > prompt.stop else []
        new = Page(bars=_laid_out(melody.cut(index), has_pickup=False)).retimed(lambda tick: tick + line).bars
        return replace(melody, page=page._replace(bars=(*own, last._replace(bar_line="||"), *upbeat, *new)))
    melody = replace(melody, page=prompt.melody.page and prompt.melody.written_out)
    if Bars(melody).has_pickup == prompt.has_pickup:
        return melody
    # The notes alone would suggest other bar numbers than the prompt has.
    return replace(melody, page=melody.written._replace(bars=_laid_out(melody, prompt.has_pickup)))


def _laid_out(melody: Melody, has_pickup: bool) -> tuple[WrittenBar, ...]:
    bars = [bar for bar, _ in find_route(melody, find_form(melody, has_pickup))] if len(melody) else []
    line_starts = {0, *range(has_pickup + _BARS_A_LINE, len(bars), _BARS_A_LINE)}
    return tuple(bar._replace(starts_line=index in line_starts) for index, bar in enumerate(bars))


def _with_rhythm(drawn: Melody, rhythm: Melody, outline: Outline) -> Melody:
    """Each of the rhythm's notes takes the pitch that was drawn at its middle, and keeps its words and slurs."""
    if not len(drawn) or drawn.end < rhythm.onsets[-1]:  # it was cut off
        return drawn
    pitches = drawn.pitches[(drawn.onsets.searchsorted((rhythm.onsets + rhythm.ends) // 2, "right") - 1).clip(0)]
    chords = tuple(each.at(max(each.tick, int(rhythm.onsets[0]))) for each in drawn.chords if each.tick < rhythm.end)
    for copy in outline.copies if chords else ():
        chords = with_copied_chords(chords, copy, chords)
    page = rhythm.written._replace(
        fields=tuple(field for field in rhythm.written.fields if field[0] != "composer"),
        markings=tuple(each for each in rhythm.written.markings if each.kind not in _OF_THE_OLD_PITCHES),
    )
    labels: dict[str, Any] = {"key": drawn.key, "kind": drawn.kind, "style": drawn.style, "track": ""}
    sung = replace(rhythm, chords=(), page=rhythm.page and page, **labels).with_notes(
        rhythm.onsets, rhythm.ends, pitches
    )
    return replace(sung, chords=chords)
