"""Every measure of a set of melodies against a reference set."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence, Sized
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import UserError, check_whole_number
from ..formats import scan
from ..formats.finding import suffix_of
from ..formats.sniffing import UNREAD_SUFFIXES
from ..melody import Floats, Melody
from .copying import longest_matches
from .distances import distance_density
from .features import entropies, yang_lerch_features
from .overlap import Density, divergence, overlap
from .resampling import distance_draws, value_draws
from .structure import structure_features

MAX_COMPARED_BARS = 256
# With fewer in either set, an OA and its interval say more about the draw than about the melodies.
MIN_MELODIES = 8
Scores = dict[str, dict[str, Any]]
Melodies = str | os.PathLike[str] | Melody | Iterable[Any]


class Unreadable(NamedTuple):
    """Stands in a set for a file that was read earlier and gave no melody."""

    reason: str


def compare(
    generated: Melodies,
    reference: Melodies,
    bars: int = 8,
    training: Melodies | None = None,
    intervals: bool = True,
    seed: int = 0,
) -> Scores:
    """Score generated melodies against real ones.

    Each set is a path, or melodies, paths or corpus rows. `bars` is the span of the per-bar features.
    With `training`, copying is measured too. Each measure maps to its "oa" and "kld", the means and
    deviations behind them, and with `intervals` a 95% "interval" and a real-against-real "ceiling".
    With fewer than eight melodies in either set, "oa" and "kld" are None.
    """
    check_whole_number("bars", bars, 1, MAX_COMPARED_BARS)
    check_whole_number("seed", seed, 0)
    ours, our_failures = gather(generated, keep_failures=True)
    theirs, their_failures = gather(reference)
    if len(ours) == len(our_failures) or not theirs:
        side, failures = ("generated", our_failures) if theirs else ("reference", their_failures)
        raise UserError(f"there are no {side} melodies to compare" + "".join(f" ({cause})" for cause in failures[:1]))

    scores: Scores = {}
    our_values, their_values = (entropies(melodies) | structure_features(melodies) for melodies in (ours, theirs))
    for name, values in our_values.items():
        p, q = Density(values), Density(their_values[name])
        scores[name] = {"oa": None, "kld": None, **_moments("", p), **_moments("reference_", q)}
        if not are_enough(ours, theirs):
            continue
        scores[name] |= {"oa": overlap(p, q), "kld": divergence(p, q)}
        if intervals:
            scores[name] |= _uncertainty(scores[name]["oa"], *value_draws(values, their_values[name], seed))
    scores |= compare_by_distance(ours, theirs, bars, intervals, seed)
    if training is not None:
        scores["copying"] = _copying(ours, theirs, _training_melodies(training))
    scores["counts"] = {
        "bars": bars,
        "generated": _counts(ours, our_failures, bars),
        "reference": _counts(theirs, their_failures, bars),
    }
    return scores


def are_enough(*sets: Sized) -> bool:
    return all(len(melodies) >= MIN_MELODIES for melodies in sets)


def compare_by_distance(
    generated: Sequence[Melody], reference: Sequence[Melody], bars: int, intervals: bool = False, seed: int = 0
) -> Scores:
    """Yang and Lerch's twelve features and their "mean_oa"."""
    enough = are_enough(generated, reference)
    scores: Scores = {}
    draws = []
    their_features = yang_lerch_features(reference, bars)
    for name, ours in yang_lerch_features(generated, bars).items():
        theirs = their_features[name]
        intra, inter = distance_density(ours), distance_density(ours, theirs)
        score = scores[name] = {"oa": None, "kld": None}
        if enough and intra and inter:
            score |= {"oa": overlap(intra, inter), "kld": divergence(intra, inter)}
        if ours.shape[1] == 1:
            score |= _moments("", Density(ours)) | _moments("reference_", Density(theirs))
        score |= _moments("intra_", intra) | _moments("inter_", inter)
        score |= _moments("reference_intra_", distance_density(theirs))
        if enough and intervals:
            draws.append(distance_draws(ours, theirs, seed))
            score |= _uncertainty(score["oa"], *draws[-1])
    mean = float(np.mean([score["oa"] for score in scores.values()])) if enough else None
    scores["mean_oa"] = {"oa": mean}
    if draws and mean is not None:
        scores["mean_oa"] |= _uncertainty(mean, *(np.mean(kind, axis=0) for kind in zip(*draws, strict=True)))
    return scores


def gather(melodies: Melodies, keep_failures: bool = False) -> tuple[list[Melody], list[str]]:
    """The melodies, each from the bar of its first note, and what could not be read.

    Leaving out what a generator got wrong would flatter it, so each failure can be kept as an empty melody.
    """
    failures: list[str] = []
    gathered = [melody.trim() for melody in each_melody(melodies, failures)]
    return gathered + [Melody.from_dict({"notes": []})] * (len(failures) * keep_failures), failures


def each_melody(source: Any, failures: list[str]) -> Iterable[Melody]:
    if isinstance(source, Melody):
        yield source
    elif isinstance(source, Unreadable):
        failures.append(source.reason)
    elif isinstance(source, Mapping) and not hasattr(source, "with_format"):
        yield Melody.from_dict(source)
    elif isinstance(source, str | os.PathLike):
        for outcome in scan(Path(source)):
            if suffix_of(outcome.source) in UNREAD_SUFFIXES:  # no fault of the generator's
                warnings.warn(f"left out {outcome.source}: {outcome.reason}", stacklevel=1)
            elif outcome.melody is None:
                failures.append(f"{outcome.source}: {outcome.reason}")
            else:
                yield outcome.melody
    elif hasattr(source, "with_format"):
        from ..data.rows import iterate_melodies

        yield from iterate_melodies(source)
    elif isinstance(source, Iterable):
        for item in source:
            yield from each_melody(item, failures)
    else:
        raise UserError(f"a {type(source).__name__} is not a melody, a path or a corpus split")


def _training_melodies(training: Melodies) -> Iterable[Melody]:
    """Music that is missing from the training set would make every sample look original."""
    failures: list[str] = []
    found = False
    for melody in each_melody(training, failures):
        found = True
        yield melody
    if not found:
        raise UserError("there are no training melodies" + "".join(f" ({cause})" for cause in failures[:1]))
    if failures:
        warnings.warn(f"left out {len(failures)} training melodies, such as {failures[0]}", stacklevel=1)


def _moments(prefix: str, density: Density | None) -> dict[str, Any]:
    return {f"{prefix}mean": density and density.mean, f"{prefix}std": density and density.std}


def _uncertainty(oa: float, resampled: Floats, real: Floats) -> dict[str, Any]:
    # Resampling adds noise, which biases an OA downwards, so only the draws' spread is used.
    margin = 1.96 * float(resampled.std(ddof=1))
    return {"interval": [max(oa - margin, 0.0), min(oa + margin, 1.0)], "ceiling": float(real.mean())}


def _copying(generated: list[Melody], reference: list[Melody], training: Iterable[Melody]) -> dict[str, Any]:
    matches = np.split(longest_matches([*generated, *reference], training), [len(generated)])
    summary: dict[str, Any] = {}
    for prefix, longest in zip(("", "reference_"), matches, strict=True):
        summary |= {f"{prefix}mean": float(longest.mean()), f"{prefix}max": int(longest.max())}
    return summary | {"longest_matches": matches[0].tolist()}


def _counts(melodies: list[Melody], failures: list[str], bars: int) -> dict[str, Any]:
    return {
        "melodies": len(melodies),
        "empty": sum(len(melody) == 0 for melody in melodies),
        "one_note": sum(len(melody) == 1 for melody in melodies),
        "short": sum(melody.bars < bars for melody in melodies),
        "mixed_meter": sum(len({meter[:2] for meter in melody.meters}) > 1 for melody in melodies),
        "meters": sorted({str(melody.meter) for melody in melodies}),
        "unreadable": failures,
    }
