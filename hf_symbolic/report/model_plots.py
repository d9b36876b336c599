"""Plots of what a model has learnt, each as panels for a page and as a matplotlib figure."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import Bbox
from transformers import PreTrainedModel

from ..key import pitch_name
from ..measures.sld import sld
from ..melody import Floats, Ints, Melody
from ..models.inference import evaluating
from ..tokenizer import MelodyTokenizer
from .plots.panels import FAINT, FONT_SIZE, GENERATED, REAL, Panel, figure_of, margin_for
from .tables.table import printable

_TOKENS_SHOWN, _TOKENS_PER_PANEL = 60, 20
_UNITS_SHOWN = 64
_TOKEN_CHARACTERS = 14
_ROW_HEIGHT = 0.165  # inches
_POINTS_PER_INCH = 72
_DOT_RADIUS = 3  # points
# The sides of a dot on which its name may stand, best first.
_SIDES = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]


def embedding_map(vectors: Floats, pitches: Sequence[int] = range(128)) -> Figure:
    """The `pitches` rows of 128 pitch vectors on their first two principal components, with semitones joined."""
    return figure_of([embedding_panel(vectors, pitches)])


def token_frequencies(tokenizer: MelodyTokenizer, generated: Sequence[Melody], reference: Sequence[Melody]) -> Figure:
    """The commonest tokens of real melodies, on a log scale, with their shares among the generated."""
    return figure_of(token_panels(tokenizer, generated, reference))


def embedding_panel(vectors: Floats, pitches: Sequence[int]) -> Panel:
    shown = vectors[list(pitches)]
    left, sizes, _ = np.linalg.svd(shown - shown.mean(axis=0), full_matrices=False)
    points = np.pad(left * sizes, ((0, 0), (0, 2)))[:, :2]
    title = f"Pitch embeddings: SLD {sld(vectors):.1f}"
    description = f"{title}. A map of the pitches from {pitch_name(pitches[0])} to {pitch_name(pitches[-1])}."
    return Panel(title, description, partial(_draw_embeddings, points, pitches), height=3.4, left=0.3)


def _draw_embeddings(points: Floats, pitches: Sequence[int], axes: Axes) -> None:
    axes.plot(*points.T, color=FAINT, alpha=0.5, linewidth=0.6, zorder=1)
    colours = colormaps["hsv"](np.array(pitches) % 12 / 12)
    axes.scatter(points[:, 0], points[:, 1], s=(2 * _DOT_RADIUS) ** 2, c=colours, edgecolors=FAINT, lw=0.5, zorder=2)
    axes.set(xlabel="first principal component", ylabel="second principal component", xticks=[], yticks=[])
    axes.margins(0.15, 0.1)
    axes.autoscale_view()
    _name_dots(axes, points, [pitch_name(pitch) for pitch in pitches])


def _name_dots(axes: Axes, points: Floats, names: list[str]) -> None:
    """Each name goes where it covers no dot or other name, or is left out. Outlying dots choose first."""
    places = axes.transData.transform(points) * _POINTS_PER_INCH / axes.figure.dpi
    taken = [Bbox([place - _DOT_RADIUS, place + _DOT_RADIUS]) for place in places]
    for index in np.argsort(-np.linalg.norm(places - places.mean(axis=0), axis=1)):
        half_size = FONT_SIZE * np.array([0.38 * len(names[index]), 0.62])
        for side in _SIDES:
            offset = side * (half_size + _DOT_RADIUS + 0.5)
            box = Bbox([places[index] + offset - half_size, places[index] + offset + half_size])
            if not box.count_overlaps(taken):
                taken.append(box)
                axes.annotate(names[index], points[index], offset, textcoords="offset points", ha="center", va="center")
                break


def token_panels(tokenizer: MelodyTokenizer, generated: Sequence[Melody], reference: Sequence[Melody]) -> list[Panel]:
    def shares(melodies: Sequence[Melody]) -> Floats:
        sequences = tokenizer.encode_melodies(melodies, chords=False).sequences
        counts = np.bincount(np.concatenate([np.zeros(0, dtype=int), *sequences]), minlength=len(tokenizer))
        return np.asarray(counts / max(counts.sum(), 1))

    ours, theirs = shares(generated), shares(reference)
    commonest = np.argsort(-theirs, kind="stable")[: min(_TOKENS_SHOWN, np.count_nonzero(theirs))]
    both = np.concatenate([ours[commonest], theirs[commonest]])
    limits = both[both > 0].min(initial=0.01) / 2, 2 * both.max(initial=0.1)
    left = margin_for(_names(tokenizer, commonest))
    panels = []
    for start in range(0, len(commonest), _TOKENS_PER_PANEL):
        ids = commonest[start : start + _TOKENS_PER_PANEL]
        names = _names(tokenizer, ids)
        title = f"Tokens ranked {start + 1} to {start + len(ids)}"
        description = f"{title}. {names[0]} is {theirs[ids[0]]:.1%} of real tokens and {ours[ids[0]]:.1%} of generated."
        draw = partial(_draw_shares, names, ours[ids], theirs[ids], limits)
        panels.append(Panel(title, description, draw, 0.6 + _ROW_HEIGHT * (max(len(ids), 3) + 2), left))
    return panels


def _draw_shares(names: list[str], ours: Floats, theirs: Floats, limits: tuple[float, float], axes: Axes) -> None:
    rows = range(len(names))
    axes.barh(rows, theirs, color=REAL, alpha=0.6, label="real", log=True)
    axes.plot(np.where(ours > 0, ours, np.nan), rows, ".", color=GENERATED, label="generated")
    axes.set_yticks(rows, names, parse_math=False)
    axes.set(xlabel="share of tokens (log scale)", ylabel="token", xlim=limits, ylim=(len(names) - 0.4, -2.2))
    axes.xaxis.set_major_locator(LogLocator(numticks=4))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    axes.legend(loc="upper right", ncols=2, borderaxespad=0, borderpad=0, columnspacing=0.8, handletextpad=0.3)


class _Trace(NamedTuple):
    """An LSTM along the start of a tune."""

    ids: Ints
    units: Floats  # (tokens, units), of the last layer
    predictions: Ints  # (3, tokens), the likeliest first


def _trace(model: PreTrainedModel, tokenizer: MelodyTokenizer, melody: Melody) -> _Trace:
    ids = np.array(tokenizer.encode_melody(melody)[:_TOKENS_SHOWN])
    with evaluating(model):
        output = model(torch.tensor(ids[None], device=model.device), output_hidden_states=True)
    units = output.hidden_states[-1][0, :, :_UNITS_SHOWN].float().cpu().numpy()
    return _Trace(ids, units, output.logits[0].topk(3).indices.cpu().numpy().T)


def activation_panels(model: PreTrainedModel, tokenizer: MelodyTokenizer, melody: Melody) -> list[Panel]:
    ids, units, predictions = _trace(model, tokenizer, melody)
    came_true = np.append(predictions[0, :-1] == ids[1:], False)
    left, right = (margin_for(_names(tokenizer, tokens)) for tokens in (ids, predictions[0]))
    panels = []
    for start in range(0, len(ids), _TOKENS_PER_PANEL):
        rows = slice(start, start + _TOKENS_PER_PANEL)
        read, guessed = _names(tokenizer, ids[rows]), _names(tokenizer, predictions[0, rows])
        title = f"Tokens {start + 1} to {start + len(read)}"
        description = f"{title}. A heat map of units; {came_true[rows].sum()} of the predictions came true."
        draw = partial(_draw_activations, units[rows], read, guessed, came_true[rows])
        panels.append(Panel(title, description, draw, 0.6 + _ROW_HEIGHT * max(len(read), 5), left, right))
    return panels


def _draw_activations(units: Floats, read: list[str], guessed: list[str], came_true: Any, axes: Axes) -> None:
    axes.imshow(units, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none")
    axes.set_yticks(range(len(read)), read, parse_math=False)
    axes.set(xticks=[], xlabel="unit", ylabel="input")
    side = axes.secondary_yaxis("right", ylabel="prediction")
    side.set_yticks(range(len(guessed)), guessed, parse_math=False)
    for label, is_right in zip(side.get_yticklabels(), came_true, strict=True):
        if is_right:
            label.set_color(GENERATED)


def lstm_activations(model: PreTrainedModel, tokenizer: MelodyTokenizer, melody: Melody) -> Figure:
    """The last layer's units along the start of a tune, with the input above and the top three predictions below."""
    ids, units, predictions = _trace(model, tokenizer, melody)
    figure = Figure(figsize=(10, 6.5))
    axes = figure.add_axes((0.06, 0.25, 0.87, 0.64))
    image = axes.imshow(units.T, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    figure.colorbar(image, figure.add_axes((0.94, 0.25, 0.012, 0.64)), ticks=[-1, 0, 1])
    axes.set(xticks=[], ylabel="unit")
    rows = zip(("input", "1st", "2nd", "3rd"), (ids, *predictions), (1.01, -0.01, -0.135, -0.26), strict=True)
    place: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "fontsize": 7, "parse_math": False}
    for label, tokens, height in rows:
        edge = "bottom" if height > 0 else "top"
        axes.text(-1, height, label, ha="right", va=edge, weight="bold", **place)
        for column, name in enumerate(_names(tokenizer, tokens)):
            is_right = height < 0 and tokens[column] in ids[column + 1 : column + 2]
            axes.text(
                column,
                height,
                name,
                rotation=90,
                ha="center",
                va=edge,
                color=GENERATED if is_right else "black",
                **place,
            )
    return figure


def _names(tokenizer: MelodyTokenizer, ids: Ints) -> list[str]:
    names = map(printable, tokenizer.convert_ids_to_tokens(ids.tolist()))
    return [name if len(name) <= _TOKEN_CHARACTERS else f"{name[: _TOKEN_CHARACTERS - 1]}…" for name in names]
