"""The page of the `surprisal` command: tunes whose notes are shaded by how much their pitch surprised the model."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...formats.render.svg import legible_sheet
from ...melody import Melody
from ...scoring.surprisal import Surprisal
from ..engraving import WrittenNote, written_notes
from ..score_view import NoteValues, score_browser, tune_label
from ..tables.table import Table, count_of
from ..text.verdict import Point, Tone, Verdict
from .listening import MAX_TUNES, count_shown, extent_note
from .page import PageSection, PageTable, write_page

_MAX_SKIPPED = 1000
_BITS = "A note that the model gave one chance in 2 costs 1 bit, one in 4 costs 2 bits, and one in 256 costs 8."
_TERMS = {
    "bits a note": "The mean cost of a note: its pitch, its rhythm and any plan of the tune that comes before it.",
    "for pitch": "The part of that which the pitch alone costs.",
    "bar": "As printed on the score. A pickup is bar 0, and a repeated bar has one number.",
}


class ScoredTune(NamedTuple):
    source: str
    melody: Melody
    values: Surprisal


def write_surprisal_page(
    file: Path,
    title: str,
    first: Sequence[ScoredTune],
    tunes: int,
    bits_per_note: float,
    skipped: Sequence[str] = (),
    cautions: Sequence[str] = (),
) -> None:
    """`first` are the tunes to show, of the `tunes` that `bits_per_note` is the mean over."""
    shown = first[: count_shown([tune.melody for tune in first], MAX_TUNES)]
    written = [written_notes(tune.melody, *legible_sheet(tune.melody)) for tune in shown]
    halos = [
        NoteValues(tune.values["pitch_bits"], "bits for pitch", _descriptions(notes, tune.values))
        for tune, notes in zip(shown, written, strict=True)
    ]
    scores = score_browser([tune.melody for tune in shown], [tune.source for tune in shown], "Tunes", halos)
    table = _table(shown, written)
    note = "The stronger a halo, the more that pitch surprised the model, in whichever playing it did so most."
    sections = [
        PageSection("Tunes", False, f"{note} {extent_note(len(shown), tunes)}", scores=scores),
        PageSection(table.title, False, tables=[PageTable(table, _TERMS, is_download=True)]),
    ]
    mean = f"The model needs {bits_per_note:.2f} bits a note for {count_of(tunes, 'tune')}."
    points = [*(Point(Tone.UNCLEAR, caution) for caution in cautions), Point(Tone.NEUTRAL, mean, _BITS)]
    if len(shown) > 1:
        ranked = table.data.sort_values("bits a note")
        for word, tune in (("most", ranked.iloc[-1]), ("least", ranked.iloc[0])):
            claim = f"The {word} surprising tune on this page is {tune['tune']}."
            points.append(Point(Tone.NEUTRAL, claim, f"It costs {tune['bits a note']:.2f} bits a note."))
    if skipped:
        points.append(Point(Tone.SHORT, f"{len(skipped):,} could not be scored.", "The reasons are under Skipped."))
        reasons = PageTable(Table.of("Skipped", ["file and reason"], zip(skipped[:_MAX_SKIPPED])))
        sections.append(PageSection("Skipped", note=extent_note(_MAX_SKIPPED, len(skipped)), tables=[reasons]))
    tune, pitch, bar, *_ = table.data.loc[table.data["its bits"].idxmax()]
    here, of_tune = (" on this page", f" of {tune}") if tunes > 1 else ("", "")
    headline = f"The most surprising note{here} is {pitch} in bar {bar}{of_tune}."
    write_page(file, title, Verdict(headline, points), sections, "hf_symbolic surprisal")


def _descriptions(notes: Sequence[WrittenNote], values: Surprisal) -> list[str]:
    """For each note, the numbers of every playing of its head."""
    playings = defaultdict(list)
    for index, note in enumerate(notes):
        pitch = f"{values['pitch_bits'][index]:.1f} bits for pitch ({values['entropy'][index]:.1f} expected)"
        cost = "copied" if values["copied"][index] else pitch
        playings[note.heads[0]].append(f"{cost}, {values['bits'][index]:.1f} bits in all")
    return [f"{note.name} in bar {note.bar}: {'. Played again: '.join(playings[note.heads[0]])}." for note in notes]


def _table(tunes: Sequence[ScoredTune], written: Sequence[Sequence[WrittenNote]]) -> Table:
    rows = []
    for (source, melody, values), notes in zip(tunes, written, strict=True):
        pitch_bits = values["pitch_bits"]
        peak = notes[int(pitch_bits.argmax())]
        means = values["bits"].mean(), pitch_bits.mean()
        rows.append([tune_label(melody, source), peak.name, peak.bar, pitch_bits.max(), len(melody), *means])
    header = ["tune", "most surprising pitch", "bar", "its bits", "notes", "bits a note", "for pitch"]
    return Table.of("Scores of each tune", header, rows, **{"its bits": ".1f"} | dict.fromkeys(header[-2:], ".2f"))
