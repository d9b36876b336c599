"""Model and dataset cards."""

import re
import unicodedata
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import DatasetCard, EvalResult, ModelCardData
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...assets import CARD_TEMPLATES
from ...data.sources import UNKNOWN_TERMS
from ...files import write_whole
from ...formats.render.piano_roll import to_png
from ...melody import QUARTER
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
_LONGEST_NAME = 96
_COLUMNS = {
    (
        "onsets",
        "ends",
    ): f"Each note's start and end in ticks from the first bar line, at {QUARTER:,} to a quarter note.",
    ("pitches",): "MIDI note numbers.",
    ("meters",): "Beats, unit and starting tick of each time signature.",
    ("chords", "chord_onsets"): "Chord symbols, such as Am7, and the tick at which each starts.",
    ("title", "key", "kind", "style", "tempo", "track"): "Where known. The tempo is in quarter notes a minute.",
    ("source",): "A file name within the corpus.",
    ("page",): "What was written beside the notes, such as repeats, words and marks, as JSON.",
    ("format_version",): "The version of this layout.",
}


def render(template: str, **values: Any) -> str:
    templates = Environment(
        loader=FileSystemLoader(CARD_TEMPLATES), undefined=StrictUndefined, keep_trailing_newline=True
    )
    templates.filters["text"] = escape_markdown
    return templates.get_template(template).render(**values)


def write_card_plot(run: RunResults, file: Path) -> None:
    write_whole(file, to_png(training_curves(run.history)))


def write_model_card(run: RunResults, recipe: Recipe, file: Path) -> None:
    card = render(
        "model.md",
        metadata=_metadata(run, "transformers", "finetune"),
        results=run,
        findings=findings(run.measures, run),
        tables=[*measure_tables(run.measures), run_table(run)],
        recipe=yaml.safe_dump({"preset": None} | _shareable(recipe, run.model), sort_keys=False),
        location=PLACEHOLDER,
        plot=PLOT,
    )
    write_whole(file, card)


def write_adapter_card(run: RunResults, recipe: Recipe, file: Path) -> None:
    values = {"results": run, "findings": findings(run.measures, run), "rank": recipe.lora_rank}
    write_whole(file, render("adapter.md", metadata=_metadata(run, "peft", "adapter"), location=PLACEHOLDER, **values))


def complete_dataset_card(card: DatasetCard, corpus: Any, repo: str) -> None:
    """Add our text and metadata to the card in which `datasets` has listed the features and splits."""
    info, names = corpus["train"].info, corpus["train"].column_names
    metadata = {"pretty_name": info.dataset_name, "task_categories": ["text-generation"], "tags": TAGS}
    for name, value in (metadata | _license(info.license)).items():
        card.data[name] = value
    columns = [([name for name in group if name in names], meaning) for group, meaning in _COLUMNS.items()]
    card.text = render(
        "dataset.md",
        name=info.dataset_name,
        sizes=", ".join(f"{size:,} {name}" for name, size in corpus.num_rows.items()),
        location=repo,
        columns=[(group, meaning) for group, meaning in columns if group],
        others=[name for name in names if not any(name in group for group in _COLUMNS)],
        terms=info.license,
    )


def _metadata(run: RunResults, library: str, relation: str) -> str:
    start = {"base_model": hub_name(run.started_from), "base_model_relation": relation} if run.started_from else {}
    values: dict[str, Any] = start | _license(run.corpus.terms)
    return ModelCardData(
        model_name=f"{run.model}-{run.tokenizer['encoding']}",
        library_name=library,
        pipeline_tag="text-generation",
        tags=TAGS,
        datasets=[hub_name(run.corpus.name)],
        eval_results=_eval_results(run) or None,
        **values,
    ).to_yaml()


def _license(terms: str | None) -> dict[str, str]:
    """Only the owner can grant a licence. Until they write one in, the card points to the data's terms, if any."""
    if not terms or terms == UNKNOWN_TERMS:
        return {"license": "unknown"}
    return {"license": "other", "license_name": "terms-of-the-data"}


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
    """A name, or an owner and a name, as the Hub takes them: ASCII, with no run of dots or dashes and none at an end.

    >>> hub_name("My Tunes (2)"), hub_name("me/tunes"), hub_name("reels - v2"), hub_name("Bourrées.git")
    ('My-Tunes-2', 'me/tunes', 'reels-v2', 'Bourrees-git')
    """
    plain = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    parts = (re.sub(r"\W{2,}|[^\w.]", "-", part[:_LONGEST_NAME], flags=re.ASCII) for part in plain.split("/", 1))
    return "/".join(re.sub(r"\.(?=git$)", "-", part.strip("-.")) or "melodies" for part in parts)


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
