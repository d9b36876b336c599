"""Plots of scores, each as panels for a page and as a matplotlib figure."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...formats.inputs import Music
from ...formats.render.piano_roll import piano_roll as piano_roll
from ...measures.comparison import gather
from ...measures.distances import distance_density
from ...measures.features import entropies, structure_features, yang_lerch_features
from ...measures.overlap import Density, overlap
from ..tables.table import words
from .panels import ACCENT, FAINT, GENERATED, REAL, Panel, figure_of, margin_for, wrapped

History = Sequence[Mapping[str, Any]]
Levels = Mapping[str, Mapping[Any, float]]

# For each panel of training: its title, its axis, and the name of each logged value.
_CURVES = [
    ("Loss", "nats a token", {"loss": "training", "eval_loss": "validation"}),
    ("Evenness of pitch embeddings", "SLD (lower is more even)", {"sld": "pitch embeddings"}),
    (
        "Overlap with real melodies",
        "OA (1 is the same)",
        {"pitch_entropy_oa": "pitch entropy", "pitch_class_entropy_oa": "pitch-class entropy"},
    ),
]
_UNITS = {
    "pitch_entropy": "bits",
    "pitch_class_entropy": "bits",
    "repetition": "share of four-note runs",
    "bar_similarity": "likeness to an earlier bar, 0 to 1",
    "syncopation": "share of notes",
    "pitch_count": "different pitches",
    "pitch_count_per_bar": "different pitches",
    "note_count": "notes",
    "note_count_per_bar": "notes",
    "pitch_class_histogram": "shares of time",
    "pitch_class_histogram_per_bar": "shares of time",
    "pitch_class_transitions": "pairs of notes",
    "pitch_range": "semitones",
    "mean_pitch_shift": "semitones",
    "mean_onset_interval": "seconds",
    "note_length_histogram": "shares of notes",
    "note_length_transitions": "pairs of notes",
}
_LEGEND_ROOM = 1.4  # times the tallest curve


def training_curves(history: History) -> Figure:
    """Loss, SLD and any logged OAs from a Trainer's `log_history`, with the freeze marked."""
    return figure_of(training_panels(history))


def value_densities(generated: Music, reference: Music) -> Figure:
    """Generated against real densities of each entropy and structure measure, with the overlap shaded."""
    return figure_of(value_panels(generated, reference))


def distance_densities(generated: Music, reference: Music, bars: int = 8) -> Figure:
    """Intra-set against inter-set distances for each of Yang and Lerch's features."""
    return figure_of(distance_panels(generated, reference, bars))


def paired_boxes(scores: Mapping[str, Levels]) -> Figure:
    """A panel for each measure and a box for each level. Runs that share a key are joined by a line."""
    return figure_of([paired_panel(measure, measure, levels) for measure, levels in scores.items()])


def training_panels(history: History) -> list[Panel]:
    panels = []
    for title, unit, names in _CURVES:
        curves = {
            label: points
            for name, label in names.items()
            if (points := [(entry["epoch"], entry[name]) for entry in history if entry.get(name) is not None])
        }
        if curves:
            trends = [f"{label} from {points[0][1]:.2f} to {points[-1][1]:.2f}" for label, points in curves.items()]
            freezes = [entry["epoch"] for entry in history if entry.get("pitch_frozen")]
            draw = partial(_draw_curves, curves, freezes, unit)
            panels.append(Panel(title, f"{title} by epoch: {'; '.join(trends)}.", draw))
    return panels


def _draw_curves(curves: dict[str, list[tuple[float, float]]], freezes: list[float], unit: str, axes: Axes) -> None:
    for (label, points), colour in zip(curves.items(), (GENERATED, REAL), strict=False):
        axes.plot(*zip(*points, strict=True), ".-", color=colour, label=label, markersize=4)
    for epoch in freezes:
        axes.axvline(epoch, color=ACCENT, linestyle="--", label="pitch frozen")
    axes.set(xlabel="epoch", ylabel=unit)
    axes.locator_params(nbins=4)
    axes.ticklabel_format(useOffset=False)
    axes.legend()


def value_panels(generated: Music, reference: Music) -> list[Panel]:
    ours, theirs = (entropies(melodies) | structure_features(melodies) for melodies in _both(generated, reference))
    return [
        _density_panel(name, _UNITS[name], {"generated": Density(ours[name]), "real": Density(theirs[name])})
        for name in ours
    ]


def distance_panels(generated: Music, reference: Music, bars: int) -> list[Panel]:
    ours, theirs = (yang_lerch_features(melodies, bars) for melodies in _both(generated, reference))
    panels = []
    for name in ours:
        intra, inter = distance_density(ours[name]), distance_density(ours[name], theirs[name])
        if intra and inter:
            densities = {"among generated": intra, "generated to real": inter}
            panels.append(_density_panel(name, f"distance, in {_UNITS[name]}", densities))
    return panels


def _both(generated: Music, reference: Music) -> tuple[Any, Any]:
    return gather(generated, keep_failures=True)[0], gather(reference)[0]


def _density_panel(name: str, unit: str, densities: dict[str, Density]) -> Panel:
    title = f"{words(name).capitalize()}: OA {overlap(*densities.values()):.2f}"
    means = "; ".join(f"{label} {density.mean:.2f}" for label, density in densities.items())
    description = f"{title}. Two curves of {unit}, with means: {means}."
    return Panel(title, description, partial(_draw_densities, densities, unit), height=1.9, left=0.3)


def _draw_densities(densities: dict[str, Density], unit: str, axes: Axes) -> None:
    pair = densities.values()
    low = max(min(density.values.min() - 3 * density.bandwidth for density in pair), 0)  # no measure is negative
    high = max(density.values.max() + 3 * density.bandwidth for density in pair)
    # A few far outliers would squeeze everything else into a corner.
    points = np.linspace(low, min(high, max(density.mean + 5 * density.std for density in pair)), 160)
    heights = []
    for (label, density), colour, dashes in zip(densities.items(), (GENERATED, REAL), ("-", "--"), strict=True):
        if density.bandwidth:
            heights.append(density.pdf(points))
            axes.plot(points, heights[-1], dashes, color=colour, label=label)
        else:
            axes.axvline(density.mean, ymax=1 / _LEGEND_ROOM, linestyle=dashes, color=colour, label=label)
    if len(heights) == len(pair):
        axes.fill_between(points, np.min(heights, axis=0), color=FAINT, alpha=0.35, lw=0)
    axes.set(xlabel=unit, ylabel="density", yticks=[], ylim=(0, _LEGEND_ROOM * np.max(heights, initial=1e-9)))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.legend(loc="upper right", borderaxespad=0, borderpad=0)


def paired_panel(title: str, axis: str, levels: Levels) -> Panel:
    means = "; ".join(f"{level} {np.mean(list(runs.values())):.3f}" for level, runs in levels.items())
    names = [wrapped(level) for level in levels]
    row_height = 0.17 + 0.15 * max((name.count("\n") + 1 for name in names), default=1)
    draw = partial(_draw_pairs, levels, names, axis)
    height = 0.8 + row_height * max(len(levels), 3)
    return Panel(title, f"{title}, with means: {means}.", draw, height, left=margin_for(names) - 0.15)


def _draw_pairs(levels: Levels, names: list[str], axis: str, axes: Axes) -> None:
    """The levels run down the side, where any number of names have room."""
    rows = range(len(levels))
    scores = [list(runs.values()) for runs in levels.values()]
    faint = {"color": FAINT}
    lines: dict[str, Any] = {
        "boxprops": faint,
        "whiskerprops": faint,
        "capprops": faint,
        "medianprops": {"color": REAL},
    }
    axes.boxplot(scores, positions=rows, widths=0.5, showfliers=False, orientation="horizontal", **lines)
    for key in {key: None for runs in levels.values() for key in runs}:
        values = [runs.get(key, np.nan) for runs in levels.values()]
        axes.plot(values, rows, ".-", color=GENERATED, alpha=0.6, linewidth=0.6)
    axes.set_yticks(rows, names, parse_math=False)
    axes.set(xlabel=axis, ylim=(len(levels) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.ticklabel_format(axis="x", useOffset=False)
