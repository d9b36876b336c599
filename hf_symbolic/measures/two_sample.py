"""The two-sample test: how often a classifier tells generated melodies from real ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.stats import binomtest, ks_2samp, norm, rankdata

from ..melody import Floats, Ints, Melody
from .resampling import DEVIATIONS_IN_95_PERCENT, floods
from .results import CHANCE, MIN_TWO_SAMPLE, Tell, TwoSample
from .traits import pattern_features, traits
from .versions import Sketches, group_tunes

Flags = NDArray[np.bool_]

MAX_MELODIES = 1000  # of each set
RESOLUTION = 24  # steps a quarter, to which both sets are rounded
_FOLDS = 5
_REPEATS = 8  # of the cross-validation, each with new folds
_FLOOR_REPEATS = 4
_TREES = 10
_MAX_IMBALANCE = 3
_SHARE_OF_FEATURES_TRIED = 0.3
_INVERSE_PENALTY = 0.03
# Folds share their training melodies, so the accuracy varies more than independent guesses would.
_VARIANCE_FROM_SHARED_TRAINING = 1.5
_TELL_CANDIDATES, _MAX_TELLS = 40, 5
_TELL_SIGNIFICANCE = 0.05
_MAX_TELL_CORRELATION = 0.6
_COVERAGE_DRAWS, _COVERAGE_SHUFFLES = 10, 20
_NEIGHBOURS = 3  # that a real melody can expect from a set like its own
_MAX_DEVIATIONS = 3.0  # so that no one feature decides a distance


def two_sample(generated: Sequence[Melody], reference: Sequence[Melody], seed: int = 0) -> TwoSample:
    """The cross-validated, balanced accuracy of a classifier, with what gave the generated melodies away."""
    if min(len(generated), len(reference)) < MIN_TWO_SAMPLE:
        return TwoSample(
            note=f"Too few melodies for the two-sample test: {len(generated)} against {len(reference)}, "
            f"where each set needs {MIN_TWO_SAMPLE}."
        )
    rng = np.random.default_rng(seed)
    ours, theirs = _on_one_grid(generated, seed), _on_one_grid(reference, seed)
    melodies = ours + theirs
    is_generated = np.arange(len(melodies)) < len(ours)
    tunes = group_tunes(Sketches.of(melodies))
    descriptions, features = _features(melodies, tunes)
    units = _units(tunes, is_generated)

    accuracy, importances = _cross_validate(features, is_generated, units, rng)
    interval = _interval(accuracy, is_generated, units)
    real, real_units = features[~is_generated], units[~is_generated]
    covered, covered_by_real, deviation = _coverage(features[is_generated], real, real_units, rng)
    margin = DEVIATIONS_IN_95_PERCENT * deviation / 2**0.5  # each of the two shares has half of the variance
    return TwoSample(
        accuracy=accuracy,
        interval=interval,
        floor=_floor(real, real_units, len(ours), rng),
        tells=_tells(descriptions, features, is_generated, importances) if interval[0] > CHANCE else [],
        coverage=covered,
        reference_coverage=covered_by_real,
        coverage_interval=[max(covered - margin, 0.0), min(covered + margin, 1.0)],
        coverage_p=float(norm.sf((covered_by_real - covered) / deviation)) if deviation else 1.0,
    )


def _on_one_grid(melodies: Sequence[Melody], seed: int) -> list[Melody]:
    chosen = np.sort(np.random.default_rng(seed).permutation(len(melodies))[:MAX_MELODIES])
    return [melodies[index].without_page().quantize(RESOLUTION).melody for index in chosen]


def _features(melodies: Sequence[Melody], tunes: Ints) -> tuple[list[str], Floats]:
    """The descriptions, and the values shaped (melodies, features)."""
    own, patterns = [traits(melody) for melody in melodies], pattern_features(melodies, tunes)
    values = np.column_stack([[list(row.values()) for row in own], *patterns.values()])
    return [*own[0], *patterns], values.round(9)  # a sum's rounding error is no difference


def _units(tunes: Ints, is_generated: Flags) -> Ints:
    """A number for each melody, shared by those that must stay in one fold: the versions of a tune, in both sets.

    A tune that floods a set is dealt out instead, so that the classifier can learn it. Its first melodies in
    each set stay together, as do its second, and so on.
    """
    turns = np.zeros_like(tunes)
    sides = [np.flatnonzero(is_generated), np.flatnonzero(~is_generated)]
    is_flood = np.isin(tunes, np.concatenate([floods(tunes[side]) for side in sides]))
    for side in sides:
        seen: Counter[int] = Counter()
        for index in side[is_flood[side]]:
            turns[index] = seen[tunes[index]]
            seen[tunes[index]] += 1
    return np.unique(tunes * len(tunes) + turns, return_inverse=True)[1]


def _folds(is_generated: Flags, units: Ints, rng: np.random.Generator) -> Ints:
    """Each melody's fold. Units of like make-up are dealt out in turn, so each fold gets its share of both sets."""
    count = units.max() + 1
    ours, theirs = (np.bincount(units[side], minlength=count) for side in (is_generated, ~is_generated))
    order = np.lexsort((rng.random(count), theirs, ours))
    return np.argsort(order)[units] % _FOLDS


def _cross_validate(
    features: Floats, is_generated: Flags, units: Ints, rng: np.random.Generator, repeats: int = _REPEATS
) -> tuple[float, Floats]:
    """The mean of the two sets' accuracies on held-out melodies over all repeats, and each feature's importance."""
    # Importing these takes a second, which small sets are spared.
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    ranks = StandardScaler().fit_transform(rankdata(features, axis=0))  # so that outliers and units do not matter
    units = np.unique(units, return_inverse=True)[1]
    votes, importances = np.zeros((repeats, len(features))), np.zeros(features.shape[1])
    for repeat in range(repeats):
        folds = _folds(is_generated, units, rng)
        for held_out in (folds == fold for fold in np.unique(folds)):
            sides = [rng.permutation(np.flatnonzero(~held_out & side)) for side in (is_generated, ~is_generated)]
            size = min(map(len, sides))
            if not size:
                continue
            # Trees find sharp differences, and need equal numbers. A linear model adds up many faint ones.
            forest = ExtraTreesClassifier(
                _TREES, min_samples_leaf=2, max_features=_SHARE_OF_FEATURES_TRIED, random_state=rng.integers(2**31)
            )
            linear = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
            for classifier, most in ((forest, size), (linear, _MAX_IMBALANCE * size)):
                rows = np.concatenate([side[:most] for side in sides])
                classifier.fit(ranks[rows], is_generated[rows])
                votes[repeat, held_out] += classifier.predict_proba(ranks[held_out])[:, 1] - CHANCE
            with np.errstate(invalid="ignore"):  # where the sets are copies, no split gains anything
                importances += np.nan_to_num(forest.feature_importances_)
    spotted, mistaken = (float((votes[:, side] > 0).mean()) for side in (is_generated, ~is_generated))
    return CHANCE + (spotted - mistaken) / 2, importances


def _interval(accuracy: float, is_generated: Flags, units: Ints) -> list[float]:
    """Wilson's interval, in which the versions of a tune count as one guess."""
    ours, theirs = (len(np.unique(units[side])) for side in (is_generated, ~is_generated))
    guesses = round(4 / (1 / ours + 1 / theirs) / _VARIANCE_FROM_SHARED_TRAINING)
    low, high = binomtest(round(accuracy * guesses), guesses).proportion_ci(method="wilson")
    return [min(float(low), accuracy), max(float(high), accuracy)]


def _floor(real: Floats, units: Ints, generated_count: int, rng: np.random.Generator) -> float:
    """The accuracy when half of the real melodies, or as many as were generated, stand in for the generated ones."""
    accuracies = []
    for _draw in range(_FLOOR_REPEATS):
        stand_ins = rng.permutation(_halves(units, rng)[0])[:generated_count]
        accuracy, _ = _cross_validate(real, np.isin(np.arange(len(real)), stand_ins), units, rng, repeats=1)
        accuracies.append(accuracy)
    return float(np.mean(accuracies))


def _tells(descriptions: Sequence[str], features: Floats, is_generated: Flags, importances: Floats) -> list[Tell]:
    """Of the features that the forests relied on, those that differ most, beyond chance, and echo no earlier one."""
    columns = np.argsort(-importances, kind="stable")[:_TELL_CANDIDATES]
    gaps, p_values = ks_2samp(features[is_generated][:, columns], features[~is_generated][:, columns], method="asymp")
    # Of gaps that are about equal, a trait's comes first, since a local pattern is harder to act on.
    order = np.lexsort((columns, -gaps.round(1)))
    tells: list[Tell] = []
    told: list[Floats] = []
    for column in columns[order][p_values[order] <= _TELL_SIGNIFICANCE / len(descriptions)]:
        ours, theirs = features[is_generated, column], features[~is_generated, column]
        ranks = rankdata(features[:, column])
        if any(abs(np.corrcoef(ranks, earlier)[0, 1]) > _MAX_TELL_CORRELATION for earlier in told):
            continue
        told.append(ranks)
        spreads = ours.mean(), theirs.mean(), ours.std(), theirs.std()
        tells.append(Tell(descriptions[column], *map(float, spreads)))
        if len(tells) == _MAX_TELLS:
            break
    return tells


def _coverage(generated: Floats, real: Floats, tunes: Ints, rng: np.random.Generator) -> tuple[float, float, float]:
    """The share of real melodies with a generated neighbour, and with one among as many other real melodies.

    This follows Naeem et al. (2020). Rows are melodies' features, and `tunes` numbers the real ones. Half of the real
    tunes are to be covered, and the other half stands in for a perfect generator. A neighbour is as near as the
    melody's nearest few in its own half. The third value is the deviation of the gap between the two shares when the
    generated melodies and their stand-ins are shuffled together.
    """
    centre, scale = real.mean(axis=0), np.concatenate([generated, real]).std(axis=0)
    scale[scale == 0] = 1
    ours, theirs = (((rows - centre) / scale).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS) for rows in (generated, real))
    to_generated, to_real = cdist(theirs, ours, "cityblock"), cdist(theirs, theirs, "cityblock")
    to_other_tunes = np.where(tunes[:, None] == tunes, np.inf, to_real)
    shares = []
    for _ in range(_COVERAGE_DRAWS):
        targets, others = _halves(tunes, rng)
        size = min(len(generated), len(others))
        rank = min(round(_NEIGHBOURS * len(targets) / size), len(targets))
        radii = np.sort(to_other_tunes[np.ix_(targets, targets)])[:, max(rank, 1) - 1]
        to_ours = to_generated[np.ix_(targets, rng.permutation(len(generated))[:size])]
        to_stand_ins = to_real[np.ix_(targets, rng.permutation(others)[:size])]
        is_near = radii >= np.hstack([to_ours, to_stand_ins]).T  # (both sets, targets)
        orders = [np.arange(2 * size), *(rng.permutation(2 * size) for _ in range(_COVERAGE_SHUFFLES))]
        shares.append([is_near[order].reshape(2, size, -1).any(axis=1).mean(axis=1) for order in orders])
    by_generated, by_real = np.transpose(shares)  # each (orders, draws)
    return float(by_generated[0].mean()), float(by_real[0].mean()), float((by_generated - by_real)[1:].std())


def _halves(tunes: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The indices of two random halves that share no tune."""
    first = np.isin(tunes, rng.permutation(np.unique(tunes))[::2])
    return np.flatnonzero(first), np.flatnonzero(~first)
