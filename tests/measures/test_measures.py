import math
from collections import Counter

import numpy as np
import pytest
from helpers import made_up_tunes, melody
from scipy.spatial.distance import cdist, pdist
from scipy.stats import entropy, gaussian_kde

import hf_symbolic as hs
from hf_symbolic.files import to_json
from hf_symbolic.measures import distances
from hf_symbolic.measures.copying import longest_matches
from hf_symbolic.measures.features import bar_similarity, entropies, repetition, syncopation, yang_lerch_features
from hf_symbolic.measures.ngram import ngram_bits
from hf_symbolic.measures.overlap import Density, divergence, overlap
from hf_symbolic.measures.sld import pitch_vectors, sld

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "narrow": lambda rng, n: rng.normal(1, 0.2, n),
    "skewed": lambda rng, n: rng.exponential(size=n),
    "two peaks": lambda rng, n: rng.normal(rng.choice([-3, 2], n), 0.5),
    "counts": lambda rng, n: rng.poisson(3, n).astype(float),
    "heavy tails": lambda rng, n: rng.standard_t(3, n),
}


def by_scipy(first, second):
    p, q = gaussian_kde(first), gaussian_kde(second)
    reach = 8 * math.sqrt(max(p.covariance.item(), q.covariance.item()))
    grid = np.linspace(min(first.min(), second.min()) - reach, max(first.max(), second.max()) + reach, 6000)
    log_p, log_q = p.logpdf(grid), q.logpdf(grid)
    return np.trapezoid(np.exp(np.minimum(log_p, log_q)), grid), np.trapezoid(np.exp(log_p) * (log_p - log_q), grid)


@pytest.mark.parametrize("first", SHAPES)
@pytest.mark.parametrize("second", SHAPES)
def test_oa_and_kld_agree_with_scipy(first, second):
    rng = np.random.default_rng(0)
    a, b = SHAPES[first](rng, 60), SHAPES[second](rng, 200)
    oa, kld = by_scipy(a, b)
    assert overlap(Density(a), Density(b)) == pytest.approx(oa, abs=1e-3)
    assert divergence(Density(a), Density(b)) == pytest.approx(kld, abs=1e-3, rel=1e-4)


def test_a_far_shift_gives_no_overlap_and_a_large_divergence():
    values = np.random.default_rng(0).normal(size=100)
    assert overlap(Density(values), Density(values + 50)) < 1e-9
    assert divergence(Density(values), Density(values + 50)) == pytest.approx(
        by_scipy(values, values + 50)[1], rel=1e-3
    )


def test_no_spread_has_a_defined_result():
    constant = Density([2.0] * 5)
    assert (overlap(constant, Density([2.0])), divergence(constant, Density([2.0]))) == (1, 0)
    assert (overlap(constant, Density([1, 2, 3])), divergence(constant, Density([1, 2, 3]))) == (0, math.inf)


def test_sld_reference_values():
    assert sld([[0], [1], [3], [7]], 2) == pytest.approx(1.024718, abs=1e-6)
    assert sld(np.outer(np.arange(128), [1, -2, 0])) == pytest.approx(0, abs=1e-9)
    assert sld(np.random.default_rng(0).normal(size=(128, 32))) == pytest.approx(24, abs=2)
    assert pitch_vectors(np.arange(12)[:, None], 12 * np.arange(11)[:, None]).ravel().tolist() == list(range(128))


def test_features_of_a_worked_example():
    tune = melody([[0, 1, 60], [1, 0.5, 72], [3, 2, 64], [5, 1, 60]])
    features = {name: table[1] for name, table in yang_lerch_features([melody([[0, 1, 50]]), tune], 3).items()}
    simple = {"pitch_count": [3], "note_count": [4], "pitch_range": [12], "mean_pitch_shift": [8]}
    simple |= {"pitch_count_per_bar": [3, 1, 0], "note_count_per_bar": [3, 1, 0], "mean_onset_interval": [5 / 6]}
    for name, expected in simple.items():
        assert features[name] == pytest.approx(expected)
    sparse = {
        "pitch_class_histogram": {0: 5 / 9, 4: 4 / 9},
        "pitch_class_histogram_per_bar": {0: 0.6, 4: 0.4, 12: 0.5, 16: 0.5},
        "pitch_class_transitions": {0: 1, 4: 1, 48: 1},
        "note_length_histogram": {1: 0.25, 2: 0.5, 3: 0.25},
        "note_length_transitions": {27: 1, 37: 1, 14: 1},
    }
    for name, expected in sparse.items():
        assert {index: value for index, value in enumerate(features[name]) if value} == pytest.approx(expected)
    assert entropies([tune])["pitch_entropy"] == pytest.approx(1.5)
    assert entropies([tune])["pitch_class_entropy"] == pytest.approx(entropy([3, 1], base=2))


@pytest.mark.parametrize("pairs_per_block", [2**20, 100])
def test_distance_scores_agree_with_scipy(monkeypatch, pairs_per_block):
    monkeypatch.setattr(distances, "_PAIRS_PER_BLOCK", pairs_per_block)
    ours, theirs = made_up_tunes(15), made_up_tunes(20, bars=5, seed=1)
    scores = hs.compare(ours, theirs, bars=4, intervals=False)
    for name, a in yang_lerch_features(ours, 4).items():
        intra, inter = np.tile(pdist(a), 2), cdist(a, yang_lerch_features(theirs, 4)[name]).ravel()
        assert (scores[name]["oa"], scores[name]["kld"]) == pytest.approx(by_scipy(intra, inter), abs=1e-3)
        assert (scores[name]["intra_mean"], scores[name]["inter_std"]) == pytest.approx(
            (intra.mean(), inter.std()), abs=1e-4
        )


def test_the_groups_of_large_sets_stand_for_all_their_pairs(monkeypatch):
    random = np.random.default_rng(0)
    # In order of size, so that groups of neighbours would be far too alike.
    ours, theirs = np.sort(random.gamma(2, size=(900, 3)), axis=0), np.sort(random.gamma(3, size=(700, 3)), axis=0)
    exact = Density(np.tile(pdist(ours), 2)), Density(cdist(ours, theirs))
    monkeypatch.setattr(distances, "PARTNERS", 200)
    grouped = distances.distance_density(ours), distances.distance_density(ours, theirs)
    assert overlap(*grouped) == pytest.approx(overlap(*exact), abs=0.003)
    for found, expected in zip(grouped, exact, strict=True):
        assert (found.mean, found.bandwidth) == pytest.approx((expected.mean, expected.bandwidth), rel=0.005)


def test_the_ceiling_and_interval_describe_fresh_samples():
    scores = hs.compare(made_up_tunes(80), made_up_tunes(200, seed=1))["pitch_entropy"]
    values = [entropies(made_up_tunes(size, seed=seed))["pitch_entropy"] for seed, size in enumerate([80, 200] * 10)]
    fresh = [overlap(Density(a), Density(b)) for a, b in zip(values[::2], values[1::2], strict=True)]
    assert scores["ceiling"] == pytest.approx(np.mean(fresh), abs=0.03)
    assert 0.5 < (scores["interval"][1] - scores["interval"][0]) / (4 * np.std(fresh)) < 3


def test_structure_of_worked_examples():
    bar = [60, 62, 64, 65]
    twice = melody([[beat, 1, pitch] for beat, pitch in enumerate(bar + bar)])
    assert (repetition(twice), bar_similarity(twice)) == pytest.approx((0.2, 1))
    assert syncopation(twice) == 0
    assert syncopation(melody([[0, 0.5, 60], [0.5, 1, 60]])) == 0.5
    assert syncopation(melody([[0, 0.5, 60], [0.5, 1, 60]], "6/8")) == 0


def test_copying_agrees_with_brute_force_in_any_key():
    training, fresh = made_up_tunes(30), made_up_tunes(10, seed=1)
    queries = [*fresh, training[3].transpose(5), melody([]), melody([[0, 1, 60]])]

    def spelt(tune):
        return "".join(chr(200 + step) for step in np.diff(tune.pitches))

    book = "|".join(map(spelt, training))
    expected = [
        max((b - a + 1 for b in range(len(tune)) for a in range(b + 1) if spelt(tune)[a:b] in book), default=0)
        for tune in queries
    ]
    assert longest_matches(queries, training).tolist() == expected
    assert expected[10] == len(training[3])


def test_the_ngram_finds_a_chains_order_and_entropy():
    rng = np.random.default_rng(0)
    table = rng.dirichlet([0.3] * 4, (5, 5))

    def chain():
        tokens = [4, 4]
        for _ in range(200):
            tokens.append(rng.choice(4, p=table[tokens[-2], tokens[-1]]))
        return np.array(tokens[1:]), -np.log2(table[tokens[:-2], tokens[1:-1], tokens[2:]]).sum()

    sequences, true_bits = zip(*(chain() for _ in range(120)), strict=True)
    score = ngram_bits(sequences[:80], sequences[80:100], sequences[100:], 5)
    assert score.order == 3
    assert score.bits == pytest.approx(sum(true_bits[100:]), rel=0.01)


def test_the_ngram_is_a_probability_distribution():
    train = [np.array([3, *row]) for row in np.random.default_rng(0).integers(0, 2, (20, 6)) * [1, 1, 1, 0, 2, 1]]
    endings = [np.array([3, *ending]) for ending in np.ndindex(4, 4, 4)]
    assert sum(2 ** -ngram_bits(train, train[:5], [ending], 4).bits for ending in endings) == pytest.approx(1)


def test_odd_melodies_are_scored_and_counted(tmp_path):
    (tmp_path / "broken.mid").write_bytes(b"MThd")
    mixed = melody([[0, 9, 60], [9, 1, 62]], meter_changes=[[4, "3/4"]])
    odd = [melody([]), melody([[0, 1, 60]]), mixed, tmp_path / "broken.mid"]
    scores = hs.compare(odd * 2, made_up_tunes(8, bars=8), training=made_up_tunes(3))
    counts = Counter(scores["counts"]["generated"])
    assert [counts[name] for name in ("melodies", "empty", "one_note", "short", "mixed_meter")] == [8, 4, 2, 8, 2]
    assert "broken.mid" in counts["unreadable"][0]
    assert all(
        0 <= score["oa"] <= 1 for name, score in scores.items() if name not in ("counts", "copying", "two_sample")
    )


def test_a_set_of_one_and_a_set_of_copies():
    (tune,), real = made_up_tunes(1), made_up_tunes(9, seed=1)
    assert hs.compare([tune], real)["mean_oa"]["oa"] is None
    collapsed = hs.compare([tune] * 8, real)
    assert (collapsed["pitch_entropy"]["oa"], collapsed["mean_oa"]["oa"]) == (0, 0)
    assert "NaN" not in to_json(collapsed)
    too_few = hs.compare(real, real[:7])["pitch_entropy"]
    assert (too_few["oa"], too_few["kld"], "interval" in too_few) == (None, None, False)
    with pytest.raises(hs.UserError, match="no generated melodies"):
        hs.compare([], real)
