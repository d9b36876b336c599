"""Model and dataset cards."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..assets import CARD_TEMPLATES
from ..files import write_whole
from ..training.recipe import Recipe
from .tables import escape_markdown, findings, measure_tables, run_table, trusted_bits

PLOT = "training.png"
# Stands in a card's example until the model has a Hub id.
PLACEHOLDER = "path/to/this/folder"


def render(template: str, **values: Any) -> str:
    templates = Environment(
        loader=FileSystemLoader(CARD_TEMPLATES), undefined=StrictUndefined, keep_trailing_newline=True
    )
    templates.filters["text"] = escape_markdown
    return templates.get_template(template).render(**values)


def write_card_plot(results: dict[str, Any], file: Path) -> None:
    from ..formats.piano_roll import to_png
    from .plots import training_curves

    write_whole(file, to_png(training_curves(results["history"])))


def write_model_card(results: dict[str, Any], recipe: Recipe, file: Path) -> None:
    measures, corpus = results["measures"], results["corpus"]
    metrics = {"bits_per_note": trusted_bits(results)}
    metrics |= {f"{name}_oa": measures[name]["oa"] for name in ("pitch_entropy", "pitch_class_entropy")}
    metadata = ModelCardData(
        model_name=f"{results['model']}-{results['tokenizer']['encoding']}",
        library_name="transformers",
        pipeline_tag="text-generation",
        tags=["music", "symbolic-music", "hf-symbolic"],
        eval_results=[
            EvalResult(
                "text-generation",
                hub_name(corpus["name"]),
                corpus["name"],
                name,
                round(value, 4),
                dataset_split=results["scored_on"],
            )
            for name, value in metrics.items()
            if value is not None
        ]
        or None,
    )
    card = render(
        "model.md",
        metadata=metadata.to_yaml(),
        results=results,
        findings=findings(measures, results),
        tables=[*measure_tables(measures), run_table(results)],
        recipe=yaml.safe_dump({"preset": None} | _shareable(recipe, results["model"]), sort_keys=False),
        location=PLACEHOLDER,
        plot=PLOT,
    )
    write_whole(file, card)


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
    settings["training"] = {
        name: value
        for name, value in recipe.training.items()
        if not name.startswith(("hub_", "push_to_hub", "run_name", "project", "trackio"))
        and not set(str(value)) & set("/\\")
    }
    return settings
