import evaluate
import numpy as np
import pytest
import torch
from helpers import made_up_tunes
from scipy.stats import gaussian_kde

import hf_symbolic as hs

RNG = np.random.default_rng(0)
OURS, THEIRS = RNG.normal(size=128), RNG.normal(0.5, size=429)
GRID = np.linspace(-9, 9, 4000)
OA = np.trapezoid(np.minimum(gaussian_kde(OURS)(GRID), gaussian_kde(THEIRS)(GRID)), GRID)
LINE = [[0], [1], [3], [7]]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: evaluate.load(hs.metric_path(name))


@pytest.mark.parametrize(("name", "kind"), [("oa", "OA"), ("sld", "SLD"), ("melody_scores", "MelodyScores")])
def test_the_loader_finds_our_class(load, name, kind):
    assert type(load(name)).__name__ == kind


def test_oa_takes_unequal_lists_at_once_or_in_batches(load):
    metric = load("oa")
    assert metric.compute(predictions=OURS, references=THEIRS)["oa"] == pytest.approx(OA, abs=1e-4)
    metric.add_batch(predictions=torch.tensor(OURS[:100]), references=THEIRS[:9])
    metric.add_batch(predictions=OURS[100:], references=THEIRS[9:])
    assert metric.compute()["oa"] == pytest.approx(OA, abs=1e-4)


def test_oa_drops_no_missing_value_silently(load):
    for missing in (None, float("nan")):
        with pytest.raises((TypeError, ValueError)):
            load("oa").compute(predictions=[1, missing, 2], references=[1, 2])


def test_sld_takes_vectors_batches_or_two_tables(load):
    metric = load("sld")
    metric.add_batch(embeddings=LINE[:1])
    metric.add_batch(embeddings=torch.tensor(LINE[1:]))
    assert metric.compute(max_interval=2)["sld"] == pytest.approx(1.024718, abs=1e-6)
    tables = {"class_embeddings": np.arange(12)[:, None], "octave_embeddings": 12 * torch.arange(11)[:, None]}
    assert metric.compute(**tables)["sld"] == pytest.approx(0, abs=1e-9)


def test_metrics_combine(load):
    both = evaluate.combine([load("oa"), load("sld")])
    scores = both.compute(predictions=OURS, references=THEIRS, embeddings=LINE, max_interval=2)
    assert scores == pytest.approx({"oa": OA, "sld": 1.024718}, abs=1e-4)


def test_melody_scores_are_those_of_compare(load, tunes, tmp_path):
    (tmp_path / "broken.abc").write_text("no tune")
    generated = [*made_up_tunes(7, seed=3), tmp_path / "broken.abc"]
    metric = evaluate.combine([load("melody_scores"), load("sld")])
    scores = metric.compute(predictions=generated, references=tunes, embeddings=LINE, bars=4, intervals=False)
    assert scores.pop("sld") > 0
    assert scores == hs.compare(generated, tunes, bars=4, intervals=False)
