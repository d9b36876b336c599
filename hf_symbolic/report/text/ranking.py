"""The verdict on several contenders: the settings of a grid of runs, or systems against one set of real melodies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...measures.results import MIN_MELODIES, MIN_TWO_SAMPLE, Comparison, TwoSample
from ..tables.grid import COLUMNS, TESTED, Record, paired, paired_p, repeated_over, varied_factors
from ..tables.table import count_of
from .findings import verdict_of
from .glossary import LOWER_IS_BETTER
from .verdict import Point, Tone, Verdict

_PRAISE = {
    "bits a note": "Best at predicting real tunes",
    "two-sample accuracy": "Hardest to tell from real tunes",
    "pitch entropy OA": "Closest to real tunes in variety of pitches",
    "class entropy OA": "Closest to real tunes in variety of note names",
    "mean OA": "Closest to real tunes in pitch and rhythm overall",
}
# For each factor, the five tests together may name a false winner 5% of the time. Bits a note vary least from run to
# run, so they get most of that, and six pairs can settle them. The others take ten.
_LEVELS = dict.fromkeys(TESTED, 0.0025) | {"bits_per_note": 0.04}


class _Contest(NamedTuple):
    """The best two on one measure. `test` is a sentence on whether the lead is significant."""

    contenders: str  # what is compared, such as "encoding"
    measure: str
    scores: pd.Series
    is_significant: bool
    test: str

    @property
    def winner(self) -> str:
        return f"{self.contenders} {self.scores.index[0]}"

    @property
    def evidence(self) -> str:
        (first, best), (second, next_best) = self.scores.items()
        return f"On {self.measure}, {first} scores {best:.3f} and the next best, {second}, {next_best:.3f}. {self.test}"


def _best_first(measure: str, scores: pd.Series) -> pd.Series:
    return scores.dropna().sort_values(ascending=measure in LOWER_IS_BETTER, kind="stable")


def _outcome(contests: Sequence[_Contest], best: str) -> Verdict:
    """The significant leads, then one point for each factor that has none. `best` heads a verdict with no winner."""
    won = [contest for contest in contests if contest.is_significant]
    points = [Point(Tone.CLEAR, f"{_PRAISE[each.measure]}: {each.winner}.", each.evidence) for each in won]
    settled = {contest.contenders for contest in won}
    for contest in contests:
        if contest.contenders not in settled:
            settled.add(contest.contenders)
            claim = f"No {contest.contenders} is clearly the best on any measure."
            points.append(Point(Tone.UNCLEAR, claim, contest.evidence))
    if not won:
        return Verdict(f"No clear winner. {best}", points)
    winners = [contest.winner for contest in won if contest.measure == won[0].measure]
    averaged = ", each on average" if len(winners) > 1 else ""
    return Verdict(f"{_PRAISE[won[0].measure]}{averaged}: {' and '.join(winners)}.", points)


def systems_verdict(alone: Mapping[str, Comparison], ranked: Mapping[str, Comparison]) -> Verdict:
    """`alone` has every system at its full size, and `ranked` those that are ranked, at one size."""
    points = []
    if unranked := [name for name in alone if name not in ranked]:
        points.append(Point(Tone.NEUTRAL, "Some have too few melodies to be ranked:", f"{', '.join(unranked)}."))
    if any(each.generated != alone[name].generated for name, each in ranked.items()):
        size = min(each.generated.melodies for each in ranked.values())
        why = "A smaller set is harder to tell from real tunes, so larger ones are sampled down."
        points.append(Point(Tone.NEUTRAL, f"The systems are ranked on {size:,} melodies each.", why))
    points += _shortfalls({name: [verdict_of(comparison).shortfalls] for name, comparison in alone.items()})
    if not (contests := list(_system_contests(ranked))):
        return Verdict("There are too few melodies to rank the systems.", points)
    outcome = _outcome(contests, f"On {contests[0].measure}, {contests[0].winner} scores best so far.")
    return Verdict(outcome.headline, [*outcome.points, *points])


def _main_scores(comparison: Comparison) -> dict[str, tuple[float | None, list[float] | None]]:
    test = comparison.two_sample or TwoSample()
    overlaps = {
        "mean OA": comparison.mean_oa,
        "pitch entropy OA": comparison.pitch_entropy,
        "class entropy OA": comparison.pitch_class_entropy,
    }
    scores = {name: (overlap.oa, overlap.interval) for name, overlap in overlaps.items()}
    return {"two-sample accuracy": (test.accuracy, test.interval)} | scores


def _system_contests(systems: Mapping[str, Comparison]) -> Iterator[_Contest]:
    table = pd.DataFrame({name: _main_scores(comparison) for name, comparison in systems.items()})
    for measure, row in table.iterrows():
        finalists = _best_first(measure, row.str[0].astype(float)).head(2)
        if len(finalists) < 2:
            continue
        ours, theirs = row[finalists.index].str[1]
        if not ours or not theirs:
            yield _Contest("system", measure, finalists, False, "The lead was not tested.")
        elif ours[1] < theirs[0] or theirs[1] < ours[0]:
            yield _Contest("system", measure, finalists, True, "Their 95% intervals do not meet.")
        else:
            yield _Contest("system", measure, finalists, False, "Their 95% intervals overlap, so that may be chance.")


def grid_verdict(records: Sequence[Record]) -> Verdict:
    finished = [record for record in records if "error" not in record]
    failures = f"{len(records) - len(finished)} of {count_of(len(records), 'run')} failed."
    points = [Point(Tone.SHORT, failures, "The reasons are under Failed runs.")] if finished != list(records) else []
    if not finished:
        return Verdict("No run finished.", points)
    factors = varied_factors(finished)
    settings = defaultdict(list)
    for record in finished:
        settings[" · ".join(str(record["factors"][name]) for name in factors)].append(record.get("shortfalls", []))
    points = [*_shortfalls(settings), *_missing(finished), *points]
    contests = [contest for name in TESTED for factor in factors if (contest := _contest(finished, factor, name))]
    if not contests:
        reason = "no two settings have scores to compare" if factors else "only one setting has finished runs"
        return Verdict(f"No winner can be named, since {reason}.", points)

    # The best level of each factor need not make the best setting, so that is found from whole settings.
    measure = contests[0].measure
    scores = paired(finished, factors, next(name for name in TESTED if COLUMNS[name][0] == measure))
    best = _best_first(measure, (scores.dropna() if len(scores.dropna()) else scores).mean())
    sentence = f"The best setting so far is {best.index[0]}, with {best.iloc[0]:.3f} on {measure}."
    outcome = _outcome(contests, sentence)
    if len(factors) > 1 and sentence not in outcome.headline:
        points.insert(0, Point(Tone.NEUTRAL, sentence, "The scores above are means over the other settings."))
    return Verdict(outcome.headline, [*outcome.points, *points])


def _contest(records: Sequence[Record], factor: str, name: str) -> _Contest | None:
    """The best two levels are found on the runs that all levels have, so that none gains by a missing run."""
    measure, scores = COLUMNS[name][0], paired(records, [factor], name)
    scores = scores[scores.count(axis="columns") > 1].dropna(axis="columns", how="all")  # a level may have no partner
    if scores.shape[1] < 2 or scores.dropna().empty:
        return None
    pairs = scores[_best_first(measure, scores.dropna().mean()).index[:2]].dropna()
    finalists = _best_first(measure, pairs.mean())
    first, second = finalists.index
    if name == "bits_per_note" and _differ_in_known_tunes(records, factor, first, second):
        test = "They were not scored on the same tunes, since those that a starting model knew are left out."
        return _Contest(factor, measure, finalists, False, test)
    leads = (pairs[first] - pairs[second]) * (-1 if measure in LOWER_IS_BETTER else 1)
    return _Contest(factor, measure, finalists, *_test(leads, _LEVELS[name], repeated_over(records)))


def _differ_in_known_tunes(records: Sequence[Record], factor: str, *levels: str) -> bool:
    known = paired([{"known_melodies": 0} | record for record in records], [factor], "known_melodies")
    return bool(known[list(levels)].dropna().nunique(axis="columns").gt(1).any())


def _test(leads: pd.Series, level: float, repeat: str) -> tuple[bool, str]:
    """`leads` are by how much the one with the better mean is better in each pair."""
    pairs = f"{count_of(len(leads), 'pair')} of {'folds' if repeat == 'fold' else 'runs'}"
    fewest = int(np.ceil(np.log2(2 / level)))  # since the least p is 2 / 2**pairs
    if len(leads) < fewest:
        return False, f"That rests on {pairs}, and a test takes {fewest}."
    # Wilcoxon's test is of ranks, and one wild run can turn a mean against them.
    if (np.sign(leads) * leads.abs().rank()).sum() < 0:
        return False, f"But it is ahead in only {(leads > 0).sum()} of {pairs}, so the lead rests on a few odd runs."
    p = paired_p(leads)
    return p <= level, f"That is {'' if p <= level else 'not '}significant (p = {p:.2g}, over {pairs})."


def _shortfalls(contenders: Mapping[str, Sequence[list[str]]]) -> Iterator[Point]:
    """Each contender has the shortfalls of each of its runs. Among many runs one may be chance, so most must agree."""
    named = defaultdict(list)
    for name, runs in contenders.items():
        for claim, count in Counter(chain(*runs)).items():
            if 2 * count > len(runs):
                named[claim].append(name)
    for claim, names in named.items():
        which = "all of them" if len(names) == len(contenders) else ", ".join(names)
        yield Point(Tone.SHORT, claim, f"That holds for {which}.")


def _missing(records: Sequence[Record]) -> Iterator[Point]:
    if known := max(record.get("known_melodies") or 0 for record in records):
        left_out = f"Its bits a note leave out up to {count_of(known, 'tune')}, and so are not on the same tunes."
        yield Point(Tone.NEUTRAL, "A starting model had learnt some of the test tunes.", left_out)
    if any(record.get("mean_oa") is None or record.get("bits_per_note") is None for record in records):
        needs = f"Too few melodies: a score takes {MIN_MELODIES} held-out melodies that are new to the model."
        yield Point(Tone.NEUTRAL, "Some scores are missing.", f"{needs} An OA takes as many samples.")
    elif any(record.get("two_sample") is None for record in records):
        needs = f"The two-sample test takes {MIN_TWO_SAMPLE} held-out melodies and as many samples."
        yield Point(Tone.NEUTRAL, "Some scores are missing.", needs)
