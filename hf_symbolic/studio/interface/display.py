"""The pieces of HTML that the page shows. Whatever text they are given stays text."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from ...errors import UserError
from ...formats import dumps
from ...melody import Floats, Melody
from ...report.score_view import SCORE_HEAD, NoteValues, score_browser, score_cards
from ..own_tune import Opened
from ..studio import Results
from .bar_picker import numbered_drawings

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)


def template_text(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


HEAD = f"{SCORE_HEAD}\n<script>{template_text('studio.js')}</script>"
PAGE_CSS = template_text("studio.css")


def _render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def sentence(message: object) -> str:
    """
    >>> sentence("a jig is in 6/8, not 4/4")
    'A jig is in 6/8, not 4/4.'
    """
    text = " ".join(str(message).split())
    return text and text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")


def heading(name: str) -> str:
    return _render("heading.html", name=name)


def mistake(message: object) -> str:
    return _render("mistake.html", sentence=sentence(message)) if message else ""


def placeholder(text: str) -> str:
    return _render("placeholder.html", text=text)


def suggestions(choices: Sequence[object]) -> str:
    return _render("suggestions.html", choices=choices)


def own_tune(tune: Melody) -> str:
    return score_cards([tune], ["your-tune"])


def bar_picker(tune: Melody) -> str:
    return _render("bar_picker.html", title=tune.title.strip() or "Your tune", drawings=numbered_drawings(tune))


def results(made: Results) -> str:
    cards = []
    for melody, name in zip(made.melodies, made.names, strict=True):
        shades = [] if made.original is None else [NoteValues(_is_new(melody, made.original))]
        cards.append({"name": name, "abc": _abc(melody), "html": score_browser([melody], [name], "", shades)})
    return _render("results.html", cards=cards, made=made, remark=sentence(made.remark))


def _abc(melody: Melody) -> str:
    try:
        return str(dumps(melody, "abc")) if len(melody) else ""
    except UserError:  # its card says why
        return ""


def _is_new(melody: Melody, original: Melody) -> Floats:
    old = set(zip(original.onsets.tolist(), original.pitches.tolist(), strict=True))
    return np.array(
        [note not in old for note in zip(melody.onsets.tolist(), melody.pitches.tolist(), strict=True)], float
    )


def choices(opened: Opened, file_number: int | None) -> str:
    return _render("choices.html", opened=opened, file_number=file_number) if opened.choices or opened.passage else ""
