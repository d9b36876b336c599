"""Every measure of a set of melodies against a reference set."""

import warnings
from collections.abc import Iterable, Sequence, Sized
from dataclasses import replace

import numpy as np

from ..errors import UserError, check_whole_number
from ..formats.inputs import Music, each_melody
from ..melody import Floats, Ints, Melody
from .copying import longest_matches
from .distances import distance_density
from .features import entropies, structure_features, yang_lerch_features
from .harmony import compare_harmony
from .overlap import Density, divergence, overlap
from .resampling import (
    DEVIATIONS_IN_95_PERCENT,
    distance_draws,
    independent_sample,
    p_of_difference,
    p_of_higher_maximum,
    p_of_higher_mean,
    standard_order,
    value_draws,
)
from .results import MIN_MELODIES, Census, Comparison, Copying, Overlap, Scores, Spread
from .two_sample import two_sample

MAX_COMPARED_BARS = 256


def compare(
    generated: Music,
    reference: Music,
    bars: int = 8,
    training: Music | None = None,
    intervals: bool = True,
    seed: int = 0,
) -> Scores:
    """Score generated melodies against real ones.

    Each set is a path, or melodies, paths or corpus rows. `bars` is the span of the per-bar features.
    With `training`, copying is measured too. Each measure maps to its "oa" and "kld", the means and
    deviations behind them, and with `intervals` a 95% "interval", a real-against-real "ceiling" and a "p" value.
    With fewer than eight melodies in either set, "oa" and "kld" are None.

    "two_sample" holds the "accuracy" with which a classifier tells the sets apart (0.5 is perfect), its "interval",
    the real-against-real "floor", the "tells" and the "coverage". It takes 30 melodies in each set.

    If generated melodies have chords, "chords" holds their "chord_tone_share" and "variety" beside the reference's,
    and for those that are reference melodies harmonised anew, their "agreement" with the written chords.
    """
    return comparison_of(generated, reference, bars, training, intervals, seed).to_dict()


def comparison_of(
    generated: Music, reference: Music, bars: int, training: Music | None, intervals: bool, seed: int
) -> Comparison:
    """`compare`, as a typed result."""
    check_whole_number("bars", bars, 1, MAX_COMPARED_BARS)
    check_whole_number("seed", seed, 0)
    ours, our_failures = gather(generated, keep_failures=True)
    theirs, their_failures = gather(reference)
    if not theirs:
        raise _nothing_to_compare("reference", their_failures)
    if len(ours) == len(our_failures):
        raise _nothing_to_compare("generated", our_failures)

    copying = None
    if training is not None:
        matches = longest_matches([*ours, *theirs], _training_melodies(training))
        copying = copying_of(ours, theirs, matches[: len(ours)], matches[len(ours) :], seed)
    ours, theirs = ([melodies[index] for index in standard_order(melodies)] for melodies in (ours, theirs))
    by_value = compare_by_value(ours, theirs, intervals, seed)
    by_distance, mean_oa = compare_by_distance(ours, theirs, bars, intervals, seed)
    if intervals and are_enough(ours, theirs):
        p_values = _p_of_each_measure(ours, theirs, bars, seed)
        for overlaps in (by_value, by_distance):
            overlaps.update({name: replace(each, p=p_values[name]) for name, each in overlaps.items()})
    return Comparison(
        by_value=by_value,
        by_distance=by_distance,
        mean_oa=mean_oa,
        bars=bars,
        generated=_census(ours, our_failures, bars),
        reference=_census(theirs, their_failures, bars),
        copying=copying,
        two_sample=two_sample(ours, theirs, seed),
        harmony=compare_harmony(ours, theirs),
    )


def gather(music: Music, keep_failures: bool = False) -> tuple[list[Melody], list[str]]:
    """The melodies, each from the bar of its first note, and what could not be read.

    Leaving out what a generator got wrong would flatter it, so each failure can be kept as an empty melody.
    """
    failures: list[str] = []
    melodies = [melody.trim() for melody in each_melody(music, failures)]
    if keep_failures:
        melodies += [Melody.from_dict({"notes": []})] * len(failures)
    return melodies, failures


def are_enough(*sets: Sized) -> bool:
    return all(len(melodies) >= MIN_MELODIES for melodies in sets)


def compare_by_value(
    generated: Sequence[Melody], reference: Sequence[Melody], intervals: bool = False, seed: int = 0
) -> dict[str, Overlap]:
    """The two entropies of Li et al. and the three structure measures."""
    overlaps = {}
    their_values = entropies(reference) | structure_features(reference)
    for name, values in (entropies(generated) | structure_features(generated)).items():
        p, q = Density(values), Density(their_values[name])
        result = Overlap(generated=_spread(p), reference=_spread(q))
        if are_enough(generated, reference):
            result = replace(result, oa=overlap(p, q), kld=divergence(p, q))
            if intervals:
                result = _with_uncertainty(result, *value_draws(values, their_values[name], seed))
        overlaps[name] = result
    return overlaps


def compare_by_distance(
    generated: Sequence[Melody], reference: Sequence[Melody], bars: int, intervals: bool = False, seed: int = 0
) -> tuple[dict[str, Overlap], Overlap]:
    """Yang and Lerch's twelve features, and the mean of their OAs."""
    overlaps = {}
    oas, draws = [], []
    their_features = yang_lerch_features(reference, bars)
    for name, ours in yang_lerch_features(generated, bars).items():
        theirs = their_features[name]
        intra, inter = distance_density(ours), distance_density(ours, theirs)
        result = Overlap(intra=_spread(intra), inter=_spread(inter), reference_intra=_spread(distance_density(theirs)))
        if ours.shape[1] == 1:
            result = replace(result, generated=_spread(Density(ours)), reference=_spread(Density(theirs)))
        if intra and inter and are_enough(generated, reference):
            oas.append(overlap(intra, inter))
            result = replace(result, oa=oas[-1], kld=divergence(intra, inter))
            if intervals:
                draws.append(distance_draws(ours, theirs, seed))
                result = _with_uncertainty(result, *draws[-1])
        overlaps[name] = result

    mean = Overlap(oa=float(np.mean(oas)) if oas else None)
    if draws:
        resampled, real = zip(*draws, strict=True)
        mean = _with_uncertainty(mean, np.mean(resampled, axis=0), np.mean(real, axis=0))
    return overlaps, mean


def _nothing_to_compare(side: str, failures: list[str]) -> UserError:
    return UserError(f"there are no {side} melodies to compare" + (f" ({failures[0]})" if failures else ""))


def _training_melodies(training: Music) -> Iterable[Melody]:
    """Music that is missing from the training set would make every sample look original."""
    failures: list[str] = []
    found = False
    for melody in each_melody(training, failures):
        found = True
        yield melody
    if not found:
        raise _nothing_to_compare("training", failures)
    if failures:
        warnings.warn(f"left out {len(failures)} training melodies, such as {failures[0]}", stacklevel=1)


def _spread(density: Density | None) -> Spread:
    return Spread(density.mean, density.std) if density else Spread(None, None)


def _with_uncertainty(result: Overlap, resampled: Floats, real: Floats) -> Overlap:
    # Resampling adds noise, which biases an OA downwards, so only the draws' spread is used.
    oa, margin = result.oa or 0.0, DEVIATIONS_IN_95_PERCENT * float(resampled.std(ddof=1))
    return replace(result, interval=[max(oa - margin, 0.0), min(oa + margin, 1.0)], ceiling=float(real.mean()))


def _p_of_each_measure(generated: list[Melody], reference: list[Melody], bars: int, seed: int) -> dict[str, float]:
    samples = ([side[index] for index in independent_sample(side, seed)] for side in (generated, reference))
    ours, theirs = (entropies(each) | structure_features(each) | yang_lerch_features(each, bars) for each in samples)
    return dict(zip(ours, p_of_difference([*ours.values()], [*theirs.values()], seed).tolist(), strict=True))


def copying_of(
    generated: Sequence[Melody], reference: Sequence[Melody], ours: Ints, theirs: Ints, seed: int = 0
) -> Copying:
    """`ours` and `theirs` hold each melody's longest match in the training set."""
    tested = ours[independent_sample(generated, seed)], theirs[independent_sample(reference, seed)]
    p_values = p_of_higher_mean(*tested, seed), p_of_higher_maximum(*tested)
    return Copying(
        float(ours.mean()), int(ours.max()), float(theirs.mean()), int(theirs.max()), ours.tolist(), *p_values
    )


def _census(melodies: list[Melody], failures: list[str], bars: int) -> Census:
    return Census(
        melodies=len(melodies),
        empty=sum(len(melody) == 0 for melody in melodies),
        one_note=sum(len(melody) == 1 for melody in melodies),
        short=sum(melody.bars < bars for melody in melodies),
        mixed_meter=sum(len({meter[:2] for meter in melody.meters}) > 1 for melody in melodies),
        meters=sorted({str(melody.meter) for melody in melodies}),
        unreadable=failures,
    )
