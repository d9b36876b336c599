"""Pearce's benchmark: bits for each pitch, given only the earlier pitches. See docs/pearce.md.

    python -m scripts.reproduce.pearce DATA OUT

DATA holds the eight sets as zip files. Each finished step is kept in OUT, so running it again goes on from there.
"""

import argparse
import json
import math
import random
import tempfile
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PrinterCallback, Trainer, TrainingArguments, set_seed

from hf_symbolic import TransformerXLConfig, TransformerXLForCausalLM
from hf_symbolic.files import drafting, to_json, write_whole
from scripts.reproduce.pearce_data import FOLDS, SETS, Tune, read_benchmark, read_pretraining

# A row is the token of its set, the token of its transposition, and then MIDI pitches as their own ids.
PITCHES = 128
SHIFTS = range(-5, 7)
OPENERS = ("pretraining", *SETS, *SHIFTS)
OPENING = 2
CONTEXT = 128
NO_LABEL = -100
CHECKS = 10  # how often a run is scored on its validation tunes
TEMPERATURES = (0.9, 1.0, 1.1, 1.2, 1.3, 1.5)
ROWS = ("alone", "pretrained")


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    dropout: float


SMALL = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
LARGE = {"hidden_size": 256, "intermediate_size": 768, "num_hidden_layers": 4, "num_attention_heads": 8}
ALONE = Schedule(steps=500, batch_size=12, learning_rate=5e-3, dropout=0.1)
PRETRAINING = Schedule(steps=1400, batch_size=128, learning_rate=1.5e-3, dropout=0.15)
FINE_TUNING = Schedule(steps=250, batch_size=64, learning_rate=4e-4, dropout=0.2)


def new_model(size: dict[str, Any]) -> Any:
    """Pitches start as waves, so that near pitches and octaves are alike and a transposition is a rotation."""
    periods = torch.tensor([12 / 1, 12 / 2, 12 / 3, 12 / 4, 12 / 5, 12 / 6, 3.5, 5, 7, 9, 16, 20, 28, 40, 64, 128])
    angles = 2 * math.pi * torch.arange(PITCHES)[:, None] / periods
    waves = torch.cat([angles.sin(), angles.cos()], dim=1)
    config = TransformerXLConfig(
        vocab_size=PITCHES + len(OPENERS), embedding_size=waves.shape[1], pre_norm=True, use_cache=False, **size
    )
    model: Any = TransformerXLForCausalLM(config)
    model.get_input_embeddings().weight.data[:PITCHES] = 0.2 * waves
    return model


def collate(tunes: list[Tune]) -> dict[str, Tensor]:
    """A tune marked `vary` is transposed at random, and cut to a random passage if it is long."""
    rows = []
    for tune in tunes:
        pitches, shift = tune["pitches"], 0
        if tune.get("vary"):
            shift = random.choice(SHIFTS)
            length = CONTEXT - OPENING
            start = random.randint(0, max(len(pitches) - length, 0))
            pitches = pitches[start : start + length]
        opening = [PITCHES + OPENERS.index(tune["set"]), PITCHES + OPENERS.index(shift)]
        rows.append(torch.tensor(opening + [pitch + shift for pitch in pitches]))
    labels = pad_sequence(rows, batch_first=True, padding_value=NO_LABEL)
    batch = {"input_ids": labels.clamp(min=0), "attention_mask": labels != NO_LABEL, "labels": labels}
    labels[:, :OPENING] = NO_LABEL
    return batch


def fit(model: Any, train: list[Tune], validation: list[Tune], schedule: Schedule) -> int:
    """Leave the model at the step that was best on the validation tunes, and return that step."""
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = schedule.dropout
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            max_steps=schedule.steps,
            per_device_train_batch_size=schedule.batch_size,
            per_device_eval_batch_size=256,
            learning_rate=schedule.learning_rate,
            warmup_steps=schedule.steps // 20,
            weight_decay=0.1,
            bf16=torch.cuda.is_available(),
            eval_strategy="steps",
            eval_steps=1 / CHECKS,
            save_steps=1 / CHECKS,
            save_only_model=True,
            load_best_model_at_end=True,
            prediction_loss_only=True,
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            logging_nan_inf_filter=False,
            disable_tqdm=True,
        )
        varied: Any = [tune | {"vary": True} for tune in train]
        held_out: Any = validation
        trainer = Trainer(model, arguments, collate, train_dataset=varied, eval_dataset=held_out)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return int(trainer.state.best_global_step or 0)


@torch.no_grad()
def total_bits(model: Any, tunes: list[Tune], alphabet: list[int], temperature: float) -> float:
    """The cost of every note, the first too, with the probability shared among the set's alphabet."""
    batch = {name: tensor.to(model.device) for name, tensor in collate(tunes).items()}
    logits = model.eval()(batch["input_ids"], batch["attention_mask"]).logits[:, :-1].float()
    allowed = torch.full_like(logits, -math.inf)
    allowed[..., alphabet] = logits[..., alphabet] / temperature
    nats = torch.nn.functional.cross_entropy(allowed.mT, batch["labels"][:, 1:], reduction="sum")
    return float(nats) / math.log(2)


def fit_and_score(model: Any, tunes: list[Tune], fold: int, schedule: Schedule) -> dict[str, Any]:
    """Of the nine training folds, eight fit the weights and one chooses the step and the temperature."""
    validation_fold = (fold + 1) % FOLDS
    train = [tune for tune in tunes if tune["fold"] not in (fold, validation_fold)]
    step = fit(model, train, [tune for tune in tunes if tune["fold"] == validation_fold], schedule)
    scores = {}
    for name in sorted({tune["set"] for tune in tunes}):
        members = [tune for tune in tunes if tune["set"] == name]
        alphabet = sorted({pitch for tune in members for pitch in tune["pitches"]})
        validation = [tune for tune in members if tune["fold"] == validation_fold]
        test = [tune for tune in members if tune["fold"] == fold]
        temperature = min(TEMPERATURES, key=partial(total_bits, model, validation, alphabet))
        bits = total_bits(model, test, alphabet, temperature)
        notes = sum(len(tune["pitches"]) for tune in test)
        scores[name] = {"bits": round(bits, 2), "notes": notes, "step": step, "temperature": temperature}
    return scores


def pretrain(tunes: dict[str, Any], folder: Path) -> None:
    if folder.exists():
        return
    set_seed(0)
    model = new_model(LARGE)
    step = fit(model, tunes["train"], tunes["validation"], PRETRAINING)
    with drafting(folder) as draft:
        model.save_pretrained(draft)
    print(f"pretrained, best at step {step}")


def run(row: str, fold: int, sets: tuple[str, ...], benchmark: list[Tune], out: Path) -> None:
    """Train one model on these sets, unless its scores are there already."""
    files = {name: out / f"{row}-{name}-{fold}.json" for name in sets}
    if all(file.exists() for file in files.values()):
        return
    set_seed(fold)
    tunes = [tune for tune in benchmark if tune["set"] in sets]
    if row == "alone":
        scores = fit_and_score(new_model(SMALL), tunes, fold, ALONE)
    else:
        scores = fit_and_score(TransformerXLForCausalLM.from_pretrained(out / "model"), tunes, fold, FINE_TUNING)
    for name, file in files.items():
        write_whole(file, to_json(scores[name]))
    print(f"{row}, fold {fold}: {', '.join(sets)}")


def summarise(row: str, out: Path) -> dict[str, Any]:
    """A set's score is its bits over its notes, and the benchmark's is the plain mean of the sets."""
    sets: dict[str, Any] = {}
    for name in SETS:
        folds = [json.loads((out / f"{row}-{name}-{fold}.json").read_text()) for fold in range(FOLDS)]
        by_fold = {key: [fold[key] for fold in folds] for key in folds[0]}
        sets[name] = {"bits_per_note": sum(by_fold["bits"]) / sum(by_fold["notes"]), "folds": by_fold}
    return {"mean": fmean(scores["bits_per_note"] for scores in sets.values()), "sets": sets}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of the eight zip files")
    parser.add_argument("out", type=Path, help="a folder for the work and for pearce.json")
    arguments = parser.parse_args()
    out = arguments.out
    if missing := [f"{name}.zip" for name in SETS if not (arguments.data / f"{name}.zip").is_file()]:
        parser.error(f"{arguments.data} lacks {', '.join(missing)}")
    out.mkdir(parents=True, exist_ok=True)

    benchmark = read_benchmark(arguments.data)
    folk = read_pretraining("folk", benchmark)
    pretrain(folk, out / "model")
    for fold in range(FOLDS):
        for name in SETS:
            run("alone", fold, (name,), benchmark, out)
        run("pretrained", fold, SETS, benchmark, out)

    rows = {row: summarise(row, out) for row in ROWS}
    settings = {
        "alone": SMALL | asdict(ALONE),
        "pretraining": LARGE | asdict(PRETRAINING),
        "fine_tuning": asdict(FINE_TUNING),
    }
    tunes = {"train": len(folk["train"]), "validation": len(folk["validation"]), "dropped": folk["dropped"]}
    write_whole(out / "pearce.json", to_json({"settings": settings, "pretraining_tunes": tunes, "rows": rows}))
    for row, result in rows.items():
        print(f"{row}: {result['mean']:.3f} bits a note")


if __name__ == "__main__":
    main()
