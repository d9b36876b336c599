"""Train `base` or `listener`, and put it into the package. Run it again to go on after an interruption.

    python -m scripts.reproduce.ready_models base DATA runs/ready

DATA holds the folders that `ready_corpus.py` lists.
"""

import argparse
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import GenerationConfig, PreTrainedModel, Trainer, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint

import hf_symbolic as hs
from hf_symbolic.analysis.keys import find_key
from hf_symbolic.assets import READY_MODELS
from hf_symbolic.data.collator import MelodyCollator
from hf_symbolic.generation.request.repertoire import Repertoire
from hf_symbolic.measures.fingerprints import Fingerprints
from hf_symbolic.melody import Ints, Melody, Meter
from hf_symbolic.models.choosing import save_graph
from hf_symbolic.models.loading import save_checkpoint
from hf_symbolic.models.pairing import pair
from hf_symbolic.training.chord_loss import weighing_chords
from hf_symbolic.training.optimizer import MuonWithAdamW
from hf_symbolic.training.process import keep_freed_memory

from . import ready_corpus
from .ready_corpus import Corpus


class Stage(NamedTuple):
    """A cycle of the learning rate. Each goes on from the weights of the one before."""

    rounds: float
    learning_rate: float
    dropout: float


class Plan(NamedTuple):
    tokenizer: dict[str, Any]
    sizes: dict[str, Any]
    # How often a melody of each style is learnt in a round: its notes alone, under its chords, and before its chords.
    weights: dict[str, tuple[float, ...]]
    stages: tuple[Stage, ...]


BASE_WEIGHTS: dict[str, tuple[float, ...]] = {
    "fiddle": (2.0,),
    "ceilidh": (0.8, 0.6, 1.0),
    "standard": (0.8, 0.7, 1.0),
    "lied": (0.6, 0.15, 0.25),
    "hymn": (0.9, 0.7, 0.7),
}
PLANS = {
    "base": Plan(
        {"encoding": "form", "chords": True, "styles": list(BASE_WEIGHTS)},
        {"width": 160, "intermediate_size": 512, "num_hidden_layers": 5, "num_attention_heads": 5},
        BASE_WEIGHTS,
        (Stage(8, 6e-3, dropout=0.1), Stage(16, 4e-3, dropout=0.12)),
    ),
    "listener": Plan(
        {"encoding": "interval"},
        {"width": 96, "intermediate_size": 256, "num_hidden_layers": 3, "num_attention_heads": 3},
        {"fiddle": (0.1,), "ceilidh": (0.2,), "standard": (1.0,), "lied": (1.0,), "hymn": (2.0,)},
        (Stage(4, 1.2e-2, dropout=0.0),),
    ),
}
MAX_LENGTH = 1280
MIN_P = 0.002
# A user's melody has no style, so this share is learnt without one.
UNSTYLED_SHARE = 0.4
# Of those, this share of the songs has its note values halved, since songs are written in either.
HALVED_SHARE = 0.35
SONG_STYLES = ("standard", "lied", "hymn")
_HALF_METERS = {(4, 4): (2, 4), (2, 2): (2, 4), (4, 2): (4, 4), (3, 2): (3, 4), (3, 4): (3, 8), (6, 4): (6, 8)}
# Few lead sheets are modal, so their chords count more.
MODAL_WEIGHT = 1.5


def halved(melody: Melody) -> Melody:
    """The same bars in note values half as long, if the meter has such a form."""
    if len(melody.meters) > 1 or melody.meter.signature not in _HALF_METERS or np.any(melody.durations < 2):
        return melody
    return replace(
        melody,
        onsets=melody.onsets // 2,
        ends=melody.ends // 2,
        meters=(Meter(*_HALF_METERS[melody.meter.signature]),),
        chords=tuple(chord.at(chord.tick // 2) for chord in melody.chords),
    )


def draw_sequences(melodies: list[Melody], plan: Plan, rounds: float, tokenizer: hs.MelodyTokenizer) -> list[Ints]:
    """All that the model learns, over every round. The Trainer shuffles it."""
    random = np.random.default_rng(0)
    sequences = []
    for melody in melodies:
        views = _encoder(melody, tokenizer)
        is_modal = bool(melody.chords) and find_key(melody).mode not in ("major", "minor")
        with suppress(hs.EncodingError):
            for view, weight in enumerate(plan.weights[str(melody.style)][: len(views(False))]):
                times = rounds * weight * (MODAL_WEIGHT if view and is_modal else 1)
                for chance in random.random(int(times + random.random())):
                    ids = views(melody.style in SONG_STYLES and chance < UNSTYLED_SHARE * HALVED_SHARE)[view]
                    sequences.append(_without_style(ids, tokenizer) if chance < UNSTYLED_SHARE else ids)
    return sequences


def _encoder(melody: Melody, tokenizer: hs.MelodyTokenizer) -> Callable[[bool], list[Ints]]:
    """Gives a melody's views, halved or not, and encodes each only once."""
    return cache(lambda is_halved: tokenizer.encode_for_training(halved(melody) if is_halved else melody))


def _without_style(ids: Ints, tokenizer: hs.MelodyTokenizer) -> Ints:
    if not tokenizer.settings.styles:
        return ids
    styles = tokenizer.grammar.vocabulary.spellings["style"]
    return np.where(np.isin(ids, list(styles.values())), styles["unknown"][0], ids)


class Windows(torch.utils.data.Dataset[dict[str, list[int]]]):
    def __init__(self, sequences: list[Ints]) -> None:
        self.sequences = sequences

    def __len__(self) -> int:
        return len(self.sequences)

    def __getitem__(self, index: int) -> dict[str, list[int]]:
        return {"input_ids": self.sequences[index][:MAX_LENGTH].tolist()}


def new_model(plan: Plan, dropout: float, tokenizer: hs.MelodyTokenizer) -> PreTrainedModel:
    sizes = dict(plan.sizes)
    width = sizes.pop("width")
    special = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    config = hs.TransformerXLConfig(
        vocab_size=len(tokenizer),
        embedding_size=width,
        hidden_size=width,
        segment_length=256,
        memory_length=128,
        pre_norm=True,
        dropout=dropout,
        initializer_range=0.8 / width**0.5,
        **sizes | special,
    )
    model = hs.TransformerXLForCausalLM(config)
    model.generation_config = GenerationConfig(
        do_sample=True, top_k=0, min_p=MIN_P, max_new_tokens=2 * MAX_LENGTH, **special
    )
    pair(model, tokenizer)
    return model


def train(plan: Plan, corpus: Corpus, out: Path) -> tuple[PreTrainedModel, hs.MelodyTokenizer]:
    """Each stage has a folder in `out`, which holds its model once it is done."""
    tokenizer = hs.MelodyTokenizer(**plan.tokenizer)
    weights = None
    for number, stage in enumerate(plan.stages, 1):
        set_seed(0)
        model, folder = new_model(plan, stage.dropout, tokenizer), out / f"stage-{number}"
        if not (folder / "model.safetensors").exists():
            if weights:
                model.load_state_dict(weights)
            sequences = draw_sequences(ready_corpus.pieces(corpus, "train"), plan, stage.rounds, tokenizer)
            train_stage(model, tokenizer, sequences, corpus, stage.learning_rate, folder)
        weights = hs.load_checkpoint(folder, "cpu")[0].state_dict()
    model = new_model(plan, plan.stages[-1].dropout, tokenizer)
    model.load_state_dict(weights or {})
    return model, tokenizer


def train_stage(
    model: PreTrainedModel, tokenizer: hs.MelodyTokenizer, sequences: list[Ints], corpus: Corpus, rate: float, out: Path
) -> None:
    print(f"{model.num_parameters():,} parameters learn {sum(map(len, sequences)):,} tokens")
    validation = {
        name: Windows(tokenizer.encode_melodies([m.without_chords() for m in melodies]).sequences)
        for name, melodies in corpus["validation"].items()
    }
    arguments = TrainingArguments(
        str(out),
        num_train_epochs=1,
        per_device_train_batch_size=16,
        learning_rate=rate,
        warmup_steps=0.02,
        weight_decay=0.2,
        bf16=torch.cuda.is_available() or bool(torch.cpu.get_capabilities().get("avx512_bf16")),
        use_cpu=not torch.accelerator.is_available(),
        eval_strategy="steps",
        eval_steps=0.1,
        logging_steps=0.02,
        save_steps=0.05,
        save_total_limit=2,
        prediction_loss_only=True,
    )
    trainer = Trainer(
        model,
        arguments,
        data_collator=MelodyCollator(tokenizer.pad_token_id),
        train_dataset=Windows(sequences),
        eval_dataset=validation,
        processing_class=tokenizer,
        optimizers=(MuonWithAdamW(model, arguments), None),
    )
    with weighing_chords(model, tokenizer):
        trainer.train(resume_from_checkpoint=get_last_checkpoint(str(out)))
    trainer.save_model()


def ship(model: PreTrainedModel, tokenizer: hs.MelodyTokenizer, corpus: Corpus, folder: Path) -> None:
    """Save a model in 16 bits, with what it has learnt, and with no copy of the code that the package has."""
    Repertoire.record(model, ready_corpus.pieces(corpus, "train"))
    folder.mkdir(parents=True, exist_ok=True)
    save_graph(model.float().cpu(), folder)
    save_checkpoint(model.half(), tokenizer, folder)
    config = json.loads((folder / "config.json").read_text())
    config.pop("auto_map", None)
    # Stock loaders take their precision from here.
    (folder / "config.json").write_text(json.dumps(config | {"dtype": "float32"}, indent=2) + "\n")
    for file in folder.glob("*.py"):
        file.unlink()
    if tokenizer.has_plan:
        Fingerprints.of([melody for melodies in corpus["train"].values() for melody in melodies]).save(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=PLANS)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="a folder for the corpus and the checkpoints")
    parser.add_argument("--out", type=Path, help="by default the model's folder in the package")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    corpus = ready_corpus.load(arguments.data, arguments.work / "corpus.pickle")
    model, tokenizer = train(PLANS[arguments.model], corpus, arguments.work / arguments.model)
    ship(model, tokenizer, corpus, arguments.out or READY_MODELS[arguments.model])


if __name__ == "__main__":
    main()
