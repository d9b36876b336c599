"""Model and dataset cards."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...assets import CARD_TEMPLATES
from ...files import write_whole
from ...formats.render.piano_roll import to_png
from ...training.recipe import Recipe
from ...training.results import RunResults
from ..plots import training_curves
from ..tables.results import measure_tables, run_table
from ..tables.table import escape_markdown
from .findings import findings

TAGS = ["music", "symbolic-music", "hf-symbolic"]
PLOT = "training.png"
# Stands in a card's example until the model has a Hub id.
PLACEHOLDER = "path/to/this/folder"


def render(template: str, **values: Any) -> str:
    templates = Environment(
        loader=FileSystemLoader(CARD_TEMPLATES), undefined=StrictUndefined, keep_trailing_newline=True
    )
    templates.filters["text"] = escape_markdown
    return templates.get_template(template).render(**values)


def write_card_plot(run: RunResults, file: Path) -> None:
    write_whole(file, to_png(training_curves(run.history)))


def write_model_card(run: RunResults, recipe: Recipe, file: Path) -> None:
    metadata = ModelCardData(
        model_name=f"{run.model}-{run.tokenizer['encoding']}",
        library_name="transformers",
        pipeline_tag="text-generation",
        tags=TAGS,
        eval_results=_eval_results(run) or None,
    )
    card = render(
        "model.md",
        metadata=metadata.to_yaml(),
        results=run,
        findings=findings(run.measures, run),
        tables=[*measure_tables(run.measures), run_table(run)],
        recipe=yaml.safe_dump({"preset": None} | _shareable(recipe, run.model), sort_keys=False),
        location=PLACEHOLDER,
        plot=PLOT,
    )
    write_whole(file, card)


def _eval_results(run: RunResults) -> list[EvalResult]:
    two_sample = run.measures.two_sample
    metrics = {
        "two_sample_accuracy": two_sample.accuracy if two_sample else None,
        "bits_per_note": run.bits_per_note if run.has_enough else None,
        "pitch_entropy_oa": run.measures.pitch_entropy.oa,
        "pitch_class_entropy_oa": run.measures.pitch_class_entropy.oa,
    }
    corpus = run.corpus.name
    return [
        EvalResult("text-generation", hub_name(corpus), corpus, name, round(value, 4), dataset_split=run.scored_on)
        for name, value in metrics.items()
        if value is not None
    ]


def hub_name(name: str) -> str:
    """A dataset's name in the only characters that the Hub takes.

    >>> hub_name("My Tunes (2)"), hub_name("me/tunes")
    ('My-Tunes-2', 'me/tunes')
    """
    return re.sub(r"[^A-Za-z0-9_./-]+", "-", name).strip("-.") or "melodies"


def _shareable(recipe: Recipe, model: str) -> dict[str, Any]:
    """What differs from an empty recipe, less anything that could hold a path or a secret."""
    defaults = asdict(Recipe())
    settings = {name: value for name, value in asdict(recipe).items() if value != defaults[name]} | {"model": model}
    settings.pop("tracks", None)
    settings["training"] = {
        name: value
        for name, value in recipe.training.items()
        if not name.startswith(("hub_", "push_to_hub", "run_name", "project", "trackio"))
        and not set(str(value)) & set("/\\")
    }
    return settings
