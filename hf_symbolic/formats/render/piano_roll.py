"""A `Melody` as a picture."""

import io
import warnings

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ...melody import Melody

PITCH_CLASS_NAMES = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")


def pitch_name(pitch: int) -> str:
    """
    >>> pitch_name(60), pitch_name(70)
    ('C4', 'Bb4')
    """
    return f"{PITCH_CLASS_NAMES[pitch % 12]}{pitch // 12 - 1}"


def piano_roll(melody: Melody) -> Figure:
    """Pitch against time in bars."""
    figure = Figure(figsize=(10, 3))
    figure.subplots_adjust(left=0.07, right=0.99, bottom=0.16, top=0.9)
    axes = figure.subplots()
    numbers = np.arange(1, melody.bars + 2)
    left, right = (np.interp(ticks, melody.bar_lines, numbers) for ticks in (melody.onsets, melody.ends))
    low, high = melody.pitches - 0.45, melody.pitches + 0.45
    corners = np.stack([left, low, right, low, right, high, left, high], axis=1).reshape(-1, 4, 2)
    axes.add_collection(PolyCollection(list(corners), facecolors="#2f6db5", edgecolors="white", linewidths=0.3))
    axes.autoscale_view()
    axes.set(xlim=(1, max(numbers[-1], 2)), xlabel="bar", ylabel="pitch")
    axes.xaxis.set_major_locator(MaxNLocator(20, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda pitch, _: pitch_name(int(pitch))))
    axes.grid(axis="x", alpha=0.3)
    axes.set_title(melody.title, loc="left", parse_math=False)
    return figure


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()
