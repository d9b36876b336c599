"""The page of several systems against one set of real melodies."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...measures.results import Comparison, TwoSample
from ..tables.results import systems_table
from ..text.ranking import DIRECTIONS, Contest, headline_of, ranked, ranked_table
from ..text.verdict import verdict_of
from .evaluation import scores_section
from .listening import MAX_REAL_TUNES, MAX_TUNES, Tunes, tunes_section
from .page import EVALUATION, Point, Section, Tone, Verdict, write_page

Interval = list[float] | None


def write_systems_page(
    file: Path, title: str, comparisons: Mapping[str, Comparison], generated: Mapping[str, Tunes], reference: Tunes
) -> None:
    sections = [Section("Scores", is_folded=False, tables=[ranked_table(systems_table(comparisons))])]
    headline, ranking = _ranking(comparisons)
    shortfalls = []
    for name, comparison in comparisons.items():
        verdict = verdict_of(comparison, generated[name].names)
        if claims := [point.claim for point in verdict.points if point.tone is Tone.SHORT]:
            shortfalls.append(Point(Tone.SHORT, f"The tunes of {name}:", " ".join(claims)))
        heard = tunes_section(f"{name}: verdict and tunes", generated[name], max(MAX_TUNES // len(comparisons), 1))
        sections += [
            replace(heard, points=verdict.points),
            scores_section(f"{name}: every score", comparison),
        ]
    sections.append(tunes_section("Real tunes", reference, MAX_REAL_TUNES))
    write_page(file, title, Verdict(headline, [*ranking, *shortfalls]), sections, EVALUATION)


def _main_scores(comparison: Comparison) -> dict[str, tuple[float | None, Interval]]:
    test = comparison.two_sample or TwoSample()
    overlaps = {
        "mean OA": comparison.mean_oa,
        "pitch entropy OA": comparison.pitch_entropy,
        "class entropy OA": comparison.pitch_class_entropy,
    }
    scores = {name: (overlap.oa, overlap.interval) for name, overlap in overlaps.items()}
    return {"two-sample accuracy": (test.accuracy, test.interval)} | scores


def _ranking(comparisons: Mapping[str, Comparison]) -> Verdict:
    scores: dict[str, dict[str, float]] = {}
    intervals: dict[str, dict[str, Interval]] = {}
    for name, comparison in comparisons.items():
        for measure, (score, interval) in _main_scores(comparison).items():
            if score is not None:
                scores.setdefault(measure, {})[name] = score
                intervals.setdefault(measure, {})[name] = interval
    measures = [measure for measure in DIRECTIONS if len(scores.get(measure, ())) > 1]
    if not measures:
        return Verdict("There are too few melodies to rank the systems.", [])
    contests = [_contest(measure, scores[measure], intervals[measure], len(comparisons)) for measure in measures]
    return Verdict(headline_of(contests), [contest.point for contest in contests])


def _contest(measure: str, scores: dict[str, float], intervals: dict[str, Interval], systems: int) -> Contest:
    ours, theirs = (intervals[name] for name in ranked(measure, scores)[:2])
    is_significant = False
    if not ours or not theirs:
        test = "The lead was not tested."
    elif ours[1] < theirs[0] or theirs[1] < ours[0]:
        is_significant, test = True, "That is significant: their 95% intervals do not meet."
    else:
        test = "Their 95% intervals overlap, so the lead may be chance."
    if len(scores) < systems:
        test += f" Only {len(scores)} of the {systems} systems have enough melodies for this score."
    return Contest(measure, scores, "system", is_significant, test)
