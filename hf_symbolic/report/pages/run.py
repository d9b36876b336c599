"""A training run's report."""

from collections.abc import Sequence
from pathlib import Path

from transformers import PreTrainedModel

from ...formats import numbered_files
from ...melody import Melody
from ...models.lstm import LSTMForCausalLM
from ...tokenizer import MelodyTokenizer
from ...training.callbacks import pitch_embeddings
from ...training.results import RunResults
from ..model_plots import activation_panels, embedding_panel, token_panels
from ..plots import training_panels
from ..score_view import numbered_names
from ..tables.results import run_table
from ..text.glossary import explained
from .evaluation import write_evaluation_page
from .listening import Tunes
from .page import PageSection, PageTable, Plots


def write_run_page(
    run: RunResults,
    model: PreTrainedModel,
    tokenizer: MelodyTokenizer,
    samples: Sequence[Melody],
    reference: Sequence[Melody],
    page: Path,
) -> None:
    title = f"{run.model} with {tokenizer.encoding} tokens, trained on {run.corpus.name}"
    generated = Tunes(samples, [f"samples/{file}" for file in numbered_files(len(samples))])
    real = Tunes(reference, numbered_names("real", len(reference)))
    learnt = PageSection("What the model learnt", plots=_model_plots(model, tokenizer, samples, reference))
    write_evaluation_page(page, title, run.measures, generated, real, run, [_training_section(run), learnt])


def _training_section(run: RunResults) -> PageSection:
    facts = run_table(run)
    table = PageTable(facts, explained(*facts.data["item"]))
    panels = training_panels(run.history)
    logged = {name for entry in run.history for name, value in entry.items() if value is not None}
    terms = explained(*(term for name, term in (("sld", "SLD"), ("pitch_entropy_oa", "OA")) if name in logged))
    caption = "An epoch is one pass over the training set. Loss is how badly the next token is predicted."
    return PageSection("Training", tables=[table], plots=[Plots("Progress", caption, panels, terms)] if panels else [])


def _model_plots(
    model: PreTrainedModel, tokenizer: MelodyTokenizer, samples: Sequence[Melody], reference: Sequence[Melody]
) -> list[Plots]:
    plots = []
    heard = [int(pitch) for melody in reference for pitch in melody.pitches]
    if tokenizer.pitch_token_ids and heard:
        panel = embedding_panel(pitch_embeddings(model, tokenizer), range(min(heard), max(heard) + 1))
        caption = (
            "Pitches that the model treats alike lie close together. Octaves share a colour, lines join semitones, "
            "and a name with no room is left out. The axes are the two directions of most spread, and have no unit."
        )
        plots.append(Plots("Pitches", caption, [panel], explained("SLD")))
    caption = "The commonest tokens of real melodies. A dot at the end of its bar means the samples use it as often."
    plots.append(Plots("Token frequencies", caption, token_panels(tokenizer, samples, reference)))
    if isinstance(model, LSTMForCausalLM):
        caption = (
            "The LSTM's last layer as it reads a real tune. Each unit is a column, from blue for -1 to red for 1. "
            "Predictions of the next token that came true are blue."
        )
        plots.append(Plots("Activations", caption, activation_panels(model, tokenizer, reference[0])))
    return plots
