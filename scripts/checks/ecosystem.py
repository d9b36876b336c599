"""Measures what `base` is worth as a classifier, for finding versions of a tune, and as the start of GRPO."""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from datasets import Dataset
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import AutoModelForSequenceClassification, Trainer, TrainingArguments, set_seed

import hf_symbolic as hs

QUIET: dict[str, Any] = {"save_strategy": "no", "disable_tqdm": True, "logging_strategy": "no"}
FEWEST_OF_A_KIND = 50  # in the training split, as for the forest in controls.py
CLASSIFIED_TOKENS = 256
NEAREST, RUN_INTERVALS, NEIGHBOURS = 10, 4, 2
PROMPT = "style_fiddle beats_6 unit_8 kind_jig mode_major key_D left_8"


def kinds(arguments: argparse.Namespace) -> None:
    """Fine-tune on the kinds of `folk`, with each tune's kind and title hidden."""
    model, tokenizer = hs.load_checkpoint(arguments.model)
    corpus = {name: hs.to_melodies(split) for name, split in hs.load_corpus("folk").items()}
    counts = Counter(tune.kind for tune in corpus["train"] if tune.kind)
    names = sorted(kind for kind, count in counts.items() if count >= FEWEST_OF_A_KIND)

    def rows(tunes: list[hs.Melody]) -> Any:
        tunes = [tune for tune in tunes if tune.kind in names]
        hidden = [replace(tune, kind=None, title="") for tune in tunes]
        ids = tokenizer(hidden, truncation=True, max_length=CLASSIFIED_TOKENS)["input_ids"]
        assert all(tokenizer.convert_tokens_to_ids("kind_unknown") in row for row in ids)
        return Dataset.from_dict({"input_ids": ids, "label": [names.index(str(tune.kind)) for tune in tunes]})

    classifier = AutoModelForSequenceClassification.from_pretrained(
        model.name_or_path, num_labels=len(names), dtype="float32"
    )
    with tempfile.TemporaryDirectory() as scratch:
        settings = TrainingArguments(
            scratch, num_train_epochs=3, per_device_train_batch_size=16, learning_rate=1e-3, warmup_steps=0.1, **QUIET
        )
        trainer = Trainer(classifier, settings, train_dataset=rows(corpus["train"]), processing_class=tokenizer)
        trainer.train()
        held_out = rows(corpus["validation"] + corpus["test"])
        is_right = np.argmax(trainer.predict(held_out).predictions, axis=1) == held_out["label"][:]
    print(f"{is_right.sum()} of {len(is_right)} held-out tunes of {', '.join(names)}: {is_right.mean():.1%}")


def versions(arguments: argparse.Namespace) -> None:
    """Search folk-rnn's tunes for the other settings of each.

    Settings share a title. In a file without titles, such as data_v2, they are known by standing next to each other.
    """
    tunes = hs.read(arguments.file)[arguments.skip :][: arguments.tunes]
    rows, titles = np.arange(len(tunes)), np.array([tune.title for tune in tunes])
    asked = rows[:, None]
    if by_title := len(set(titles)) not in (1, len(tunes)):
        is_version = (titles[asked] == titles) & (asked != rows)
    else:
        is_version = (abs(asked - rows) <= NEIGHBOURS) & (asked != rows)
    asked, is_version = asked[is_version.any(axis=1), 0], is_version[is_version.any(axis=1)]

    def runs(tune: hs.Melody) -> list[bytes]:
        intervals = np.diff(tune.pitches)
        return [intervals[start : start + RUN_INTERVALS].tobytes() for start in range(len(tune) - RUN_INTERVALS)]

    vectors = hs.embed(*hs.load_checkpoint(arguments.model), tunes)
    counts = TfidfVectorizer(analyzer=runs, sublinear_tf=True).fit_transform(tunes)
    print(f"{len(asked):,} searches in {len(tunes):,} tunes, versions known by {'title' if by_title else 'position'}")
    for name, likeness in (("embed", vectors[asked] @ vectors.T), ("n-grams", (counts[asked] @ counts.T).toarray())):
        likeness[np.arange(len(asked)), asked] = -np.inf
        nearest = np.argpartition(-likeness, NEAREST)[:, :NEAREST]
        print(f"{name}: {np.take_along_axis(is_version, nearest, 1).any(axis=1).mean():.1%} in the first {NEAREST}")


def grpo(arguments: argparse.Namespace) -> None:
    """The example of docs/ecosystem.md, at full length: jigs that move by step."""
    from trl import GRPOConfig, GRPOTrainer

    def share_of_steps(tune: hs.Melody) -> float:
        return float(np.isin(abs(np.diff(tune.pitches)), (1, 2)).sum() / max(len(tune) - 1, 1))

    def reward(prompts: list[str], completions: list[str], **_: Any) -> list[float]:
        return [share_of_steps(tokenizer.decode_melody(a + b)) for a, b in zip(prompts, completions, strict=True)]

    def report(name: str) -> None:
        for kind, key in (("jig", "D major"), ("reel", "A dorian")):
            tunes = hs.sample(model, tokenizer, 64, style="fiddle", bars=8, seed=0, kind=kind, key=key)
            steps, pitches = [share_of_steps(tune) for tune in tunes], [len(set(tune.pitches)) for tune in tunes]
            print(f"{name}, {kind}: {np.mean(steps):.0%} steps, {np.mean(pitches):.1f} different pitches")

    model: Any
    model, tokenizer = hs.load_checkpoint(arguments.model)
    report("before")
    model.generate = partial(model.generate, logits_processor=[hs.GrammarLogitsProcessor(tokenizer)])
    with tempfile.TemporaryDirectory() as scratch:
        settings = GRPOConfig(scratch, max_steps=40, learning_rate=1e-4, max_completion_length=96, bf16=False, **QUIET)
        prompts = Dataset.from_dict({"prompt": [PROMPT] * 64})
        GRPOTrainer(model, reward, settings, train_dataset=prompts, processing_class=tokenizer).train()
    report("after")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    checks = {check.__name__: check for check in (kinds, versions, grpo)}
    parser.add_argument("check", choices=checks)
    parser.add_argument("file", nargs="?", help="for versions: folk-rnn's data_v2, with or without titles")
    parser.add_argument("--model", default="base")
    parser.add_argument("--skip", type=int, default=0, help="for versions: leave out so many tunes at the start")
    parser.add_argument("--tunes", type=int, help="for versions: search only so many")
    arguments = parser.parse_args()
    set_seed(0)
    checks[arguments.check](arguments)


if __name__ == "__main__":
    main()
