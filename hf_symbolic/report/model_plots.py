"""Plots of what a model has learnt. Each function returns a matplotlib figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure
from transformers import PreTrainedModel

from ..formats.piano_roll import PITCH_CLASS_NAMES
from ..measures.sld import sld
from ..melody import Floats, Ints, Melody
from ..models.inference import evaluating
from ..tokenizer import MelodyTokenizer
from .plots import GENERATED, REAL, panels

_TOKENS_SHOWN = 60
_UNITS_SHOWN = 64


def embedding_map(vectors: Floats, pitches: Sequence[int] = range(128)) -> Figure:
    """The `pitches` rows of 128 pitch vectors on their first two principal components, with semitones joined."""
    shown = vectors[list(pitches)]
    left, sizes, _ = np.linalg.svd(shown - shown.mean(axis=0), full_matrices=False)
    points = np.pad(left * sizes, ((0, 0), (0, 2)))[:, :2]
    figure, (axes,) = panels(1, 1, 5.5)
    axes.plot(*points.T, color="#c3cad3", linewidth=0.8, zorder=1)
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=70,
        c=colormaps["hsv"](np.array(pitches) % 12 / 12),
        edgecolors="#444444",
        zorder=2,
    )
    for pitch, point in zip(pitches, points, strict=True):
        name = f"{PITCH_CLASS_NAMES[pitch % 12]}{pitch // 12 - 1}"
        axes.annotate(name, point, (6, 4), textcoords="offset points", fontsize=8, annotation_clip=False)
    axes.set(title=f"SLD {sld(vectors):.1f}", xlabel="first component", ylabel="second component")
    return figure


def token_frequencies(tokenizer: MelodyTokenizer, generated: Sequence[Melody], reference: Sequence[Melody]) -> Figure:
    """The commonest tokens of real melodies, on a log scale, with their shares among the generated."""

    def shares(melodies: Sequence[Melody]) -> Floats:
        sequences = tokenizer.encode_melodies(melodies).sequences
        counts = np.bincount(np.concatenate([np.zeros(0, dtype=int), *sequences]), minlength=len(tokenizer))
        return np.asarray(counts / max(counts.sum(), 1))

    ours, theirs = shares(generated), shares(reference)
    shown = np.argsort(-theirs, kind="stable")[: min(_TOKENS_SHOWN, np.count_nonzero(theirs))]
    figure, (axes,) = panels(1, 1, 3.6)
    axes.set_position((0.07, 0.22, 0.92, 0.74))
    axes.bar(range(len(shown)), theirs[shown], color=REAL, alpha=0.6, label="real", log=True)
    axes.plot(np.where(ours[shown] > 0, ours[shown], np.nan), ".", color=GENERATED, label="generated")
    axes.set_xticks(range(len(shown)), _names(tokenizer, shown), rotation=90, fontsize=7, parse_math=False)
    axes.set(ylabel="share of tokens", xlim=(-1, len(shown)))
    axes.legend(frameon=False)
    return figure


def lstm_activations(model: PreTrainedModel, tokenizer: MelodyTokenizer, melody: Melody) -> Figure:
    """The last layer's units along the start of a tune, with the input above and the top three predictions below."""
    ids = np.array(tokenizer.encode_melody(melody)[:_TOKENS_SHOWN])
    with evaluating(model):
        output = model(torch.tensor(ids[None], device=model.device), output_hidden_states=True)
    units = output.hidden_states[-1][0, :, :_UNITS_SHOWN].float().cpu().numpy()
    figure, (axes,) = panels(1, 1, 6.5)
    axes.set_position((0.06, 0.25, 0.87, 0.64))
    image = axes.imshow(units.T, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    figure.colorbar(image, figure.add_axes((0.94, 0.25, 0.012, 0.64)), ticks=[-1, 0, 1])
    axes.set(xticks=[], ylabel="unit")
    predictions = output.logits[0].topk(3).indices.cpu().numpy().T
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
    return list(tokenizer.convert_ids_to_tokens(ids.tolist()))
