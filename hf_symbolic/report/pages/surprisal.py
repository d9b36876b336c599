"""The page of the `surprisal` command: tunes whose notes are shaded by how much they surprised the model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...formats.render.piano_roll import pitch_name
from ...melody import Melody
from ...scoring.surprisal import Surprisal
from ..score_view import score_browser, tune_label
from ..surprisal import note_records
from ..tables.table import Table, count_of, number
from .listening import MAX_TUNES, count_shown, extent_note
from .page import PageTable, Point, Section, Tone, Verdict, write_page

_FULL_SHADE = 8  # bits
_BITS = "A note that the model gave one chance in 2 costs 1 bit, one in 4 costs 2 bits, and one in 256 costs 8."


class ScoredTune(NamedTuple):
    source: str
    melody: Melody
    values: Surprisal


def write_surprisal_page(file: Path, title: str, first: Sequence[ScoredTune], tunes: int, bits_per_note: float) -> None:
    """`first` are the tunes to show, of the `tunes` that `bits_per_note` is the mean over."""
    shown = first[: count_shown([tune.melody for tune in first], MAX_TUNES)]
    shades = [np.clip(tune.values["bits"] / _FULL_SHADE, 0, 1) for tune in shown]
    scores = score_browser([tune.melody for tune in shown], [tune.source for tune in shown], "Tunes", shades)
    note = (
        f"The stronger a note's halo, the more it surprised the model, up to {_FULL_SHADE} bits. "
        f"A note under a repeat sign is shaded for its first time. {extent_note(len(shown), tunes)}"
    )
    sections = [Section("Tunes", False, note, scores=scores), Section("Scores of each tune", tables=[_table(shown)])]
    headline = f"The model needs {bits_per_note:.2f} bits a note for {count_of(tunes, 'tune')}."
    write_page(file, title, Verdict(headline, _points(shown)), sections, "hf_symbolic surprisal")


def _points(tunes: Sequence[ScoredTune]) -> list[Point]:
    points = [Point(Tone.NEUTRAL, "More bits mean more surprise.", _BITS)]
    if len(tunes) > 1:
        by_bits = sorted(tunes, key=lambda tune: tune.values["bits"].mean())
        for word, tune in (("most", by_bits[-1]), ("least", by_bits[0])):
            claim = f"The {word} surprising tune on this page is {tune_label(tune.melody, tune.source)}."
            points.append(Point(Tone.NEUTRAL, claim, f"It costs {tune.values['bits'].mean():.2f} bits a note."))
    return points


def _table(tunes: Sequence[ScoredTune]) -> PageTable:
    rows = []
    for source, melody, values in tunes:
        peak = max(note_records(melody, values), key=lambda note: note["pitch_bits"])
        means = number(values["bits"].mean(), 2), number(values["pitch_bits"].mean(), 2)
        place = f"{pitch_name(peak['pitch'])} in bar {peak['bar']}, {peak['pitch_bits']:.1f} bits"
        rows.append([tune_label(melody, source), f"{len(melody):,}", *means, place])
    terms = {
        "bits a note": "The mean cost of a note: its pitch, its rhythm and any plan of the tune that comes before it.",
        "for pitch": "The part of that which the pitch alone costs.",
        "bar": "Counted as played, with repeats written out. A pickup is bar 0.",
    }
    header = ["tune", "notes", "bits a note", "for pitch", "most surprising pitch"]
    return PageTable(Table("Scores of each tune", header, rows), terms)
