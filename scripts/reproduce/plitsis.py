"""Plitsis et al. (2020): three encodings for an LSTM, and the same for Transformer-XL."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

import hf_symbolic as hs
from hf_symbolic.measures.results import Overlap
from hf_symbolic.report.tables.grid import COLUMNS, Record, score_table
from hf_symbolic.report.tables.table import Table, words
from hf_symbolic.training.results import RunResults
from hf_symbolic.workflows.experiments import Cell, run_cells
from scripts.reproduce.runner import main, save, show

ENCODINGS = ("abc", "event1", "tstep1")
TASK = ("meter", "meter_tokens", "white_keys", "resolution", "samples", "prompt_bars", "bars", "temperature", "min_p")


def recipes(size: str) -> dict[str, hs.Recipe]:
    lstm = hs.Recipe.preset("plitsis")
    xl = hs.Recipe.preset().from_nothing().updated(**{name: getattr(lstm, name) for name in TASK}, max_length=256)
    xl = xl.updated(training={"per_device_train_batch_size": 32})
    if size == "full":
        return {"lstm": lstm, "transformer-xl": xl.updated(training={"num_train_epochs": 15})}
    # The LSTM still trains until it stops early, but its windows start at every tenth token.
    return {
        "lstm": lstm.updated(stride=10),
        "transformer-xl": xl.updated(training={"max_steps": 1000, "eval_steps": 500}),
    }


def cells(size: str) -> list[Cell]:
    return [
        Cell({"model": name, "encoding": encoding}, recipe.updated(encoding=encoding, training={"disable_tqdm": True}))
        for name, recipe in recipes(size).items()
        for encoding in ENCODINGS
    ]


def run(arguments: Namespace) -> list[Record]:
    from hf_symbolic.report import model_plots

    real = hs.to_melodies(hs.load_corpus(arguments.corpus, meter="4/4", white_keys=True)["validation"])[:100]

    def details(folder: Path, results: RunResults) -> Record:
        measures = results.measures.to_dict()
        record: Record = {"validation_loss": results.validation_nats_per_token}
        record |= {name: measures[name]["mean"] for name in ("repetition", "bar_similarity", "syncopation")}
        record["measures"] = {name: score for name, score in measures.items() if "oa" in score}
        if results.model == "lstm":
            model, tokenizer = hs.load_checkpoint(folder, "cpu")
            stem = arguments.scores / f"plitsis-{tokenizer.encoding}"
            save(model_plots.lstm_activations(model, tokenizer, real[0]), Path(f"{stem}-activations.png"))
            save(
                model_plots.token_frequencies(tokenizer, hs.read(folder / "samples"), real), Path(f"{stem}-tokens.png")
            )
            record |= bar_tracking(model, tokenizer, real)
        return record

    return run_cells(arguments.corpus, arguments.out / "plitsis", cells(arguments.size), more=details)


def bar_tracking(model: Any, tokenizer: hs.MelodyTokenizer, melodies: list[hs.Melody]) -> Record:
    """How much of the place in the bar, as a ramp from 0 to 1, the best unit explains, and all of them together."""
    import torch

    grammar, states, places = tokenizer.grammar, [], []
    for melody in melodies:
        ids = tokenizer.encode_melody(melody)[:-1]
        states.append(model(torch.tensor([ids]), output_hidden_states=True).hidden_states[-1][0, 1:].detach().numpy())
        cursor, player = grammar.start, grammar.player()
        for token in ids[1:]:
            cursor, events = grammar.step(cursor, token) or (cursor, ())
            player.play(events)
            places.append(player.bars % 1)
    units, place = np.concatenate(states), np.array(places)
    alone = np.corrcoef(units.T, place)[-1, :-1] ** 2
    residual = np.linalg.lstsq(np.column_stack([units, np.ones(len(units))]).astype(float), place)[1][0]
    return {"best_unit_r2": float(alone.max()), "all_units_r2": float(1 - residual / (len(place) * place.var()))}


def show_results(records: list[Record], _: Path) -> None:
    columns = {
        name: COLUMNS[name]
        for name in ("bits_per_note", "two_sample", "tokens_per_bar", "invalid_share", "training_seconds")
    }
    columns |= {"ngram_bits_per_note": ("n-gram", 3), "validation_loss": ("validation loss", 3)}
    structure = {name: (words(name), 3) for name in ("repetition", "bar_similarity", "syncopation")}
    structure |= {"best_unit_r2": ("best unit R²", 2), "all_units_r2": ("all units R²", 2)}
    show(score_table(records, columns), score_table(records, structure))

    runs = {
        " ".join(record["factors"].values()): {
            name: Overlap.from_dict(values) for name, values in record["measures"].items() if "oa" in values
        }
        for record in records
    }
    means = [[run, mean.oa, *(mean.interval or ()), mean.ceiling] for run in runs if (mean := runs[run]["mean_oa"])]
    show(Table.of("Mean OA", ["run", "mean OA", "95% interval low", "95% interval high", "ceiling"], means))

    values, distances, overlaps = [], [], []
    for name, first in next(iter(runs.values())).items():
        each = [found[name] for found in runs.values()]
        if first.reference:
            values.append([words(name), *first.reference, *(x for one in each for x in one.generated or ())])
        if first.reference_intra:
            distances.append([words(name), *first.reference_intra, *(x for one in each for x in one.intra or ())])
            overlaps.append(
                [words(name), *(f"{one.oa:.3f} / {math.inf if one.kld is None else one.kld:.3f}" for one in each)]
            )
    header = ["feature", *(heading for name in ("real", *runs) for heading in (name, f"{name} deviation"))]
    formats = dict.fromkeys(header[1:], ".2f")
    show(
        Table.of("Table 1: values", header, values, **formats),
        Table.of("Table 1: intra-set distances", header, distances, **formats),
        Table.of("Table 2: OA / KLD", ["feature", *runs], overlaps),
    )


if __name__ == "__main__":
    main(__doc__, {"plitsis": (run, show_results)})
