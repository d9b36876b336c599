"""The permutation tests keep their level, and still find a difference."""

import numpy as np
import pytest
from helpers import made_up_tunes
from scipy.stats import permutation_test

from hf_symbolic.measures.resampling import independent_sample, p_of_difference, p_of_higher_maximum, p_of_higher_mean


def test_seventeen_measures_together_keep_their_level():
    rng = np.random.default_rng(0)
    least = [
        p_of_difference(rng.exponential(size=(17, 10, 2)), rng.exponential(size=(17, 25, 2)), seed).min()
        for seed in range(200)
    ]
    assert np.mean(np.array(least) <= 0.1) == pytest.approx(0.1, abs=0.05)  # uncorrected, it would be 0.83


@pytest.mark.parametrize(("shift", "scale"), [(1.5, 1), (0, 0.1)])
def test_only_the_measure_that_differs_is_significant(shift, scale):
    ours, theirs = np.random.default_rng(0).normal(size=(2, 5, 60))
    ours[2] = shift + scale * ours[2]
    ours[4] = theirs[4] = 7
    assert (p_of_difference(ours, theirs, 0) <= 0.005).tolist() == [False, False, True, False, False]


def test_the_test_of_means_agrees_with_scipy():
    rng = np.random.default_rng(0)
    ours, theirs = rng.poisson(12.5, 30), rng.poisson(12, 80)
    expected = permutation_test((ours, theirs), lambda a, b: a.mean() - b.mean(), alternative="greater", rng=rng)
    assert p_of_higher_mean(ours, theirs, 0) == pytest.approx(expected.pvalue, abs=0.05)
    assert p_of_higher_mean(np.full(9, 4), np.full(20, 4), 0) == 1


def test_a_larger_set_is_expected_to_hold_the_maximum():
    rng = np.random.default_rng(0)
    p_values = np.array([p_of_higher_maximum(rng.random(400), rng.random(30)) for _ in range(1000)])
    assert np.mean(p_values <= 0.05) == pytest.approx(0.05, abs=0.02)


def test_versions_count_once_unless_they_flood_the_set():
    tunes = made_up_tunes(20)
    assert len(independent_sample([*tunes, tunes[0].transpose(2), tunes[1]], 0)) == 20
    assert len(independent_sample(tunes + tunes[:1] * 10, 0)) == 30
