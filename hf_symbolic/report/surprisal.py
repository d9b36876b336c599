"""The surprisal of a melody's notes, as rows of a table and as a plot under the notes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..analysis.bars import Bars
from ..key import OCTAVE
from ..melody import QUARTER, Floats, Ints, Melody
from ..notation.spelling import spell_notes, written_key
from ..scoring.surprisal import Surprisal
from .engraving import note_name
from .plots.panels import ACCENT, GENERATED, REAL
from .tables.table import printable

_DIGITS = 6
BARS_PER_LINE, MAX_LINES = 8, 12
_WIDTH, _LINE_HEIGHT, _HEADING, _FOOT = 11, 2.9, 0.75, 0.5  # inches
_TITLE_CHARACTERS, _MAX_PITCH_LABELS = 60, 6
_NOTE, _COPIED, _RHYTHM, _ENTROPY = "#33404d", "#c9d1d9", REAL, "black"


def note_records(melody: Melody, values: Surprisal) -> list[dict[str, Any]]:
    """Times are in quarter notes, and a bar has its printed number."""
    bars = Bars(melody)
    columns = {
        "note": np.arange(1, len(melody) + 1),
        "bar": np.array([bars.number_at(tick) for tick in melody.onsets.tolist()]),
        "onset": melody.onsets / QUARTER,
        "duration": melody.durations / QUARTER,
        "pitch": melody.pitches,
        "bits": values["bits"],
        "pitch_bits": values["pitch_bits"],
        "entropy": values["entropy"],
        "plan_bits": values["plan_bits"],
        "copied": values["copied"].astype(int),
    }
    cells = [np.round(column, _DIGITS).tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def surprisal_plot(melody: Melody, values: Surprisal) -> Figure:
    """Lines of piano roll, each above its notes' bits. A long melody is shown up to `MAX_LINES` lines."""
    bars = Bars(melody)
    places = np.arange(melody.bars + 1) + bars.first_number  # of the bar lines as played, where the first full bar is 1
    left, right = (np.interp(ticks, melody.bar_lines, places) for ticks in (melody.onsets, melody.ends))
    printed = dict(zip(places.tolist(), map(str, bars.numbers), strict=False))
    names = dict(zip(melody.pitches.tolist(), map(note_name, spell_notes(melody, written_key(melody))), strict=True))
    lines = min(max(-(-bars.count // BARS_PER_LINE), 1), MAX_LINES)
    height = _HEADING + lines * _LINE_HEIGHT + _FOOT
    figure = Figure(figsize=(_WIDTH, height))
    margins = {"left": 0.06, "right": 0.99, "top": 1 - _HEADING / height, "bottom": _FOOT / height}
    grid = figure.add_gridspec(lines, 1, hspace=0.16, **margins)

    tallest = max(values["bits"].max(), values["entropy"].max(), 1)
    labelled = _labelled_pitches(melody)
    for line in range(lines):
        start, stop = 1 + line * BARS_PER_LINE, 1 + (line + 1) * BARS_PER_LINE
        edge = min(left[0], start) if line == 0 else start  # the first line holds the pickup too
        shown = np.flatnonzero((right > edge) & (left < stop))
        halves = grid[line].subgridspec(2, 1, hspace=0.06)
        roll, bits = figure.add_subplot(halves[0]), figure.add_subplot(halves[1])
        _draw_notes(roll, melody, values, shown, left, right)
        roll.set_yticks(labelled, [names[pitch] for pitch in labelled])
        _draw_bits(bits, values, shown[left[shown] >= edge], left, right)
        for axes in (roll, bits):
            axes.set_xticks(range(start, stop), [printed.get(place, "") for place in range(start, stop)])
            axes.set(xlim=(edge, min(stop, places[-1]) if lines == 1 else stop))
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="x", alpha=0.4)
        roll.set_ylabel("pitch")
        roll.tick_params(labelbottom=False, bottom=False)
        bits.set(ylim=(0, 1.05 * tallest), ylabel="bits", xlabel="bar, as printed" if line == lines - 1 else "")

    facts = f"{values['bits'].mean():.2f} bits a note"
    if bars.count > lines * BARS_PER_LINE:
        facts += f"; the first {lines * BARS_PER_LINE} of {bars.count:,} bars are shown"
    title = f"{printable(melody.title)[:_TITLE_CHARACTERS] or 'Untitled'} ({facts})"
    figure.text(margins["left"], 1 - 0.28 / height, title, fontsize=12, parse_math=False)
    _add_legend(figure, values, (margins["left"], 1 - 0.36 / height))
    return figure


def _draw_notes(axes: Axes, melody: Melody, values: Surprisal, notes: Ints, left: Floats, right: Floats) -> None:
    colours = np.where(values["copied"][notes], _COPIED, _NOTE).tolist()
    axes.barh(melody.pitches[notes], (right - left)[notes], 1, left[notes], color=colours, ec="white", lw=0.4)
    lowest, highest = melody.pitches.min(), melody.pitches.max()
    axes.set_ylim(lowest - 1, max(highest, lowest + OCTAVE) + 1)


def _labelled_pitches(melody: Melody) -> list[int]:
    """The melody's commonest pitches, as far as their names have room."""
    room = max(int(np.ptp(melody.pitches)), OCTAVE) / _MAX_PITCH_LABELS
    pitches, counts = np.unique(melody.pitches, return_counts=True)
    labelled: list[int] = []
    for pitch in pitches[np.argsort(-counts)].tolist():
        if all(abs(pitch - other) >= room for other in labelled):
            labelled.append(pitch)
    return labelled


def _draw_bits(axes: Axes, values: Surprisal, notes: Ints, left: Floats, right: Floats) -> None:
    """All columns are as wide as the usual note at most, so that a long note looks no more surprising than it is."""
    widths = np.minimum(right - left, np.median(right - left))[notes]
    bits, pitch, plan = values["bits"][notes], values["pitch_bits"][notes], values["plan_bits"][notes]
    for top, colour in ((bits, ACCENT), (bits - plan, _RHYTHM), (pitch, GENERATED)):  # each covers the last
        axes.bar(left[notes], top, widths, align="edge", color=colour, ec="white", lw=0.4)
    chosen = ~values["copied"][notes]
    axes.plot((left[notes] + widths / 2)[chosen], values["entropy"][notes][chosen], ".", color=_ENTROPY, markersize=3)


def _add_legend(figure: Figure, values: Surprisal, corner: tuple[float, float]) -> None:
    keys = {"pitch": Patch(color=GENERATED), "rhythm, repeats and ending": Patch(color=_RHYTHM)}
    if values["plan_bits"].any():
        keys["plan"] = Patch(color=ACCENT)
    if values["copied"].any():
        keys["copied note"] = Patch(color=_COPIED)
    handles = [*keys.values(), figure.axes[-1].lines[0]]
    labels = [*keys, "entropy of the pitch"]
    figure.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, ncols=5, frameon=False, borderaxespad=0)
