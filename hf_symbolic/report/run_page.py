"""A training run's report."""

from collections.abc import Sequence
from pathlib import Path

from transformers import PreTrainedModel

from ..melody import Melody
from ..models.lstm import LSTMForCausalLM
from ..tokenizer import MelodyTokenizer
from ..training.callbacks import pitch_embeddings
from ..training.results import RunResults
from .model_plots import embedding_map, lstm_activations, token_frequencies
from .page import Plot, write_evaluation_page
from .plots import training_curves


def write_run_page(
    run: RunResults,
    model: PreTrainedModel,
    tokenizer: MelodyTokenizer,
    samples: Sequence[Melody],
    reference: Sequence[Melody],
    page: Path,
) -> None:
    caption = "SLD is low when equal intervals are equally far apart." if tokenizer.pitch_token_ids else ""
    plots = [Plot("Training", caption, training_curves(run.history))]
    heard = [int(pitch) for melody in reference for pitch in melody.pitches]
    if tokenizer.pitch_token_ids and heard:
        figure = embedding_map(pitch_embeddings(model, tokenizer), range(min(heard), max(heard) + 1))
        plots.append(
            Plot("Pitch embeddings", "The real melodies' range, coloured by class. Lines join semitones.", figure)
        )
    plots.append(Plot("Token frequencies", "The commonest tokens.", token_frequencies(tokenizer, samples, reference)))
    if isinstance(model, LSTMForCausalLM):
        figure = lstm_activations(model, tokenizer, reference[0])
        plots.append(Plot("Activations", "Along a real tune. Predictions that came true are blue.", figure))
    title = f"{run.model} with {tokenizer.encoding} tokens, trained on {run.corpus.name}"
    write_evaluation_page(page, title, run.measures, samples, reference, run, plots)
