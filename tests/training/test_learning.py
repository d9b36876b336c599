"""Training learns what an n-gram cannot."""

import numpy as np
from helpers import SCALE, melody, tiny_recipe

import hf_symbolic as hs
from hf_symbolic.formats import write_numbered
from hf_symbolic.training.architectures import build

MODEL = {"embedding_size": 32, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
MODEL |= {"segment_length": 64, "memory_length": 64}


def tunes_on_few_notes(count):
    """Each tune keeps to three pitches of its own, in any order: a rule that counting runs of notes learns poorly."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        pitches = rng.choice(rng.choice(SCALE, 3, replace=False), 32).tolist()
        yield melody([[beat, 1, pitch] for beat, pitch in enumerate(pitches)])


def test_a_trained_model_beats_the_ngram_and_an_untrained_one_does_not(tmp_path):
    write_numbered(list(tunes_on_few_notes(300)), tmp_path / "tunes")
    recipe = tiny_recipe(model_config=MODEL, samples=2, training={"num_train_epochs": 10})
    results = hs.train(tmp_path / "tunes", tmp_path / "run", recipe, report=False)

    held_out = hs.load_corpus(tmp_path / "tunes")["test"]
    ngram = min(scores["bits_per_note"] for scores in results["ngrams"].values())
    trained = hs.bits_per_note(*hs.load_checkpoint(tmp_path / "run"), held_out)
    untrained = hs.bits_per_note(*build(recipe), held_out)
    assert trained < ngram < untrained
