"""Plots of scores. Each function returns a matplotlib figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..formats.piano_roll import piano_roll as piano_roll
from ..formats.sets import Melodies, gather
from ..measures.distances import distance_density
from ..measures.features import entropies, yang_lerch_features
from ..measures.overlap import Density, overlap
from ..measures.structure import structure_features
from .tables import words

GENERATED, REAL, ACCENT = "#2f6db5", "#d9822b", "#3c8d5a"


def panels(rows: int, columns: int, height: float, width: float = 10) -> tuple[Figure, list[Axes]]:
    """Margins are set in inches, since a layout engine would draw everything twice."""
    figure = Figure(figsize=(width, height))
    margins = {"left": 0.7 / width, "right": 1 - 0.15 / width, "bottom": 0.55 / height, "top": 1 - 0.35 / height}
    grid = figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins | {"hspace": 0.6, "wspace": 0.22})
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.flat)


def training_curves(history: Sequence[Mapping[str, Any]]) -> Figure:
    """Loss, SLD and any logged OAs from a Trainer's `log_history`, with the freeze marked."""
    logged = {name for entry in history for name in entry}
    plots = {
        "loss, nats a token": {"loss": "training", "eval_loss": "validation"},
        "SLD": {"sld": "pitch embeddings"},
        "OA": {"pitch_entropy_oa": "pitch entropy", "pitch_class_entropy_oa": "pitch-class entropy"},
    }
    plots = {title: curves for title, curves in plots.items() if logged & curves.keys()}
    figure, grid = panels(1, max(len(plots), 1), 3.2)
    for axes, (title, curves) in zip(grid, plots.items(), strict=False):
        for (name, label), colour in zip(curves.items(), (GENERATED, REAL), strict=False):
            if points := [(entry["epoch"], entry[name]) for entry in history if entry.get(name) is not None]:
                axes.plot(*zip(*points, strict=True), ".-", color=colour, label=label)
        for entry in history:
            if entry.get("pitch_frozen"):
                axes.axvline(entry["epoch"], color=ACCENT, linestyle="--", label="pitch frozen")
        axes.set(title=title, xlabel="epoch")
        axes.legend(frameon=False)
    return figure


def value_densities(generated: Melodies, reference: Melodies) -> Figure:
    """Generated against real densities of each entropy and structure measure, with the overlap shaded."""
    ours, theirs = (entropies(melodies) | structure_features(melodies) for melodies in _both(generated, reference))
    return _density_grid({name: (Density(ours[name]), Density(theirs[name])) for name in ours}, ("generated", "real"))


def distance_densities(generated: Melodies, reference: Melodies, bars: int = 8) -> Figure:
    """Intra-set against inter-set distances for each of Yang and Lerch's features."""
    ours, theirs = (yang_lerch_features(melodies, bars) for melodies in _both(generated, reference))
    pairs = {name: (distance_density(ours[name]), distance_density(ours[name], theirs[name])) for name in ours}
    return _density_grid({name: (p, q) for name, (p, q) in pairs.items() if p and q}, ("intra-set", "inter-set"))


def _both(generated: Melodies, reference: Melodies) -> tuple[Any, Any]:
    return gather(generated, keep_failures=True)[0], gather(reference)[0]


def _density_grid(pairs: Mapping[str, tuple[Density, Density]], labels: tuple[str, str]) -> Figure:
    rows = max(-(-len(pairs) // 3), 1)
    figure, grid = panels(rows, 3, 0.6 + 1.8 * rows)
    for axes, (name, (p, q)) in zip(grid, pairs.items(), strict=False):
        edges = [d.values.min() - 3 * d.bandwidth for d in (p, q)], [d.values.max() + 3 * d.bandwidth for d in (p, q)]
        # A few far outliers would squeeze everything else into a corner.
        points = np.linspace(min(edges[0]), min(max(edges[1]), max(d.mean + 5 * d.std for d in (p, q))), 300)
        for density, colour, label in zip((p, q), (GENERATED, REAL), labels, strict=True):
            if density.bandwidth:
                axes.plot(points, density.pdf(points), color=colour, label=label)
            else:
                axes.axvline(density.mean, color=colour, label=label)
        if p.bandwidth and q.bandwidth:
            axes.fill_between(points, np.minimum(p.pdf(points), q.pdf(points)), color="#9aa5b1", alpha=0.35, lw=0)
        axes.set_title(f"{words(name)}: {overlap(p, q):.2f}", fontsize=10, y=1.0)
        axes.set(yticks=[], ylim=0)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.spines["left"].set_visible(False)
    if pairs:
        grid[0].legend(frameon=False, fontsize=8)
    for axes in grid[len(pairs) :]:
        axes.remove()
    return figure


def paired_boxes(scores: Mapping[str, Mapping[str, Mapping[Any, float]]]) -> Figure:
    """A panel for each measure and a box for each level. Runs that share a key are joined by a line."""
    figure, grid = panels(1, max(len(scores), 1), 3.6)
    for axes, (title, levels) in zip(grid, scores.items(), strict=False):
        axes.boxplot([list(runs.values()) for runs in levels.values()], widths=0.5, showfliers=False)
        axes.set_xticks(
            range(1, len(levels) + 1), list(levels), parse_math=False, fontsize=8, rotation=30 if len(levels) > 3 else 0
        )
        for key in {key: None for runs in levels.values() for key in runs}:
            values = [runs.get(key, np.nan) for runs in levels.values()]
            axes.plot(range(1, len(levels) + 1), values, ".-", color=GENERATED, alpha=0.45, linewidth=0.7)
        axes.set_title(title, fontsize=10)
    return figure
