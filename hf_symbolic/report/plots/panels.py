"""A panel is one small plot. A page shows each by itself, so that they reflow, and a figure sets them side by side."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..tables.table import printable

GENERATED, REAL, ACCENT, FAINT = "#2f6db5", "#d9822b", "#3c8d5a", "#9aa5b1"
_PAGE_COLOURS = {"#000000": "var(--soft)", GENERATED: "var(--generated)"}  # which page.css lightens in the dark
FONT_SIZE = 9  # points, which is about 12 pixels on a phone
WIDTH = 3.4  # inches, as are the margins
TOP, RIGHT, BOTTOM = 0.1, 0.15, 0.5
_CHARACTER_WIDTH = 0.085
_NAME_WIDTH = 16  # characters
_COLUMNS = 3
_STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "legend.labelspacing": 0.3,
}


class Panel(NamedTuple):
    """`description` says what is drawn, for a reader who cannot see it. Sizes are in inches."""

    title: str
    description: str
    draw: Callable[[Axes], None]
    height: float = 2.2
    left: float = 0.7
    right: float = RIGHT


def figure_of(panels: Sequence[Panel]) -> Figure:
    """All the panels under their titles, three to a row."""
    columns = min(max(len(panels), 1), _COLUMNS)
    rows = max(-(-len(panels) // columns), 1)
    height = max((panel.height for panel in panels), default=2) + 0.5
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(max(columns * WIDTH, 5), rows * height), layout="constrained")
        for number, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, number)
            _draw(panel, axes)
            axes.set_title(panel.title, parse_math=False)
    return figure


def to_inline_svg(panel: Panel) -> str:
    """SVG to put in HTML, whose text is text."""
    buffer = io.StringIO()
    with matplotlib.rc_context(_STYLE | {"svg.fonttype": "none", "svg.hashsalt": "panel"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        figure = Figure(figsize=(WIDTH, panel.height))
        width, height = WIDTH - panel.left - panel.right, panel.height - BOTTOM - TOP
        box = panel.left / WIDTH, BOTTOM / panel.height, width / WIDTH, height / panel.height
        _draw(panel, figure.add_axes(box))
        figure.savefig(buffer, format="svg", transparent=True)
    svg = buffer.getvalue()
    # Its style sheet would apply to the whole page, and its groups' ids are the same in every plot.
    svg = re.sub(r"<(metadata|style)\b.*?</\1>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    svg = re.sub(r'<g id="\w+"', "<g", svg)
    return re.sub(r"<[^>]*>\s*", _compact_tag, svg)


def _compact_tag(tag: re.Match[str]) -> str:
    rounded = re.sub(r"(\d\.\d\d)\d+", r"\1", tag[0]) if tag[0].startswith(("<path", "<use", "<text")) else tag[0]
    themed = re.sub(r"#[0-9a-f]{6}\b", lambda colour: _PAGE_COLOURS.get(colour[0], colour[0]), rounded)
    return " ".join(re.sub(r"font-family: [^;\"]*;? ?", "", themed).split())


def _draw(panel: Panel, axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    panel.draw(axes)


def wrapped(name: object) -> str:
    """A name as a tick label of at most three lines."""
    return textwrap.fill(printable(name), _NAME_WIDTH, max_lines=3, placeholder="…")


def margin_for(labels: Iterable[str]) -> float:
    """Room for tick labels and the axis label beside them."""
    return 0.35 + _CHARACTER_WIDTH * max((len(line) for label in labels for line in label.split("\n")), default=0)
