from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import made_up_tunes, melody, tiny_model

import hf_symbolic as hs

TUNES = [*made_up_tunes(30, bars=8), *made_up_tunes(10, bars=3, meter="3/4")]


@pytest.fixture(params=[("transformer-xl", "form"), ("lstm", "remi"), ("gpt2", "abc")])
def checkpoint(request):
    torch.manual_seed(0)
    tokenizer = hs.MelodyTokenizer(request.param[1])
    return tiny_model(request.param[0], tokenizer, max_length=64), tokenizer


def test_a_vector_depends_on_the_notes_alone(checkpoint):
    vectors = hs.embed(*checkpoint, TUNES)
    assert vectors.shape == (40, checkpoint[0].config.hidden_size + 2048)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    moved = [replace(TUNES[35].transpose(steps), title="A Waltz", kind="waltz") for steps in (-19, 3)]
    assert hs.embed(*checkpoint, moved) == pytest.approx(vectors[[35, 35]], abs=1e-5)


def test_a_version_with_other_passing_notes_is_nearest_to_its_tune(checkpoint):
    def version(tune):
        is_changed = tune.onsets % (tune.meter.bar_ticks // tune.meter.beats) > 0
        return replace(tune, pitches=np.where(is_changed, np.roll(tune.pitches, 1), tune.pitches))

    likeness = hs.embed(*checkpoint, map(version, TUNES)) @ hs.embed(*checkpoint, TUNES).T
    assert np.mean(likeness.argmax(axis=1) == np.arange(40)) > 0.5


def test_a_tune_is_found_under_a_wrong_key_and_other_bar_lines(checkpoint):
    misread = [melody(tune.to_dict()["notes"], meter="3/4", key="Eb minor") for tune in TUNES[:30]]
    likeness = hs.embed(*checkpoint, misread) @ hs.embed(*checkpoint, TUNES).T
    assert likeness.argmax(axis=1).tolist() == list(range(30))


def test_the_smallest_melodies_get_vectors_and_none_is_skipped():
    tokenizer = hs.MelodyTokenizer("remi", meter="4/4")
    model = tiny_model("lstm", tokenizer)
    assert np.isfinite(hs.embed(model, tokenizer, [melody([[0, 1, 60]]), melody([])])).all()
    with pytest.raises(hs.EncodingError, match="cannot embed 'melody 31'"):
        hs.embed(model, tokenizer, TUNES)
