"""Which setting won a comparison, by how much, and whether that is significant."""

from collections.abc import Sequence
from statistics import mean

from .grid_tables import COLUMNS, TESTED, Record, by_level, paired_p, too_few_note, varied_factors
from .page import Point, Tone, Verdict
from .ranking import Contest, ranked
from .tables import count_of

_SIGNIFICANT = 0.05
_FEWEST_PAIRS = 6  # with fewer, p cannot fall below 0.05


def grid_verdict(records: Sequence[Record]) -> Verdict:
    finished = [record for record in records if "error" not in record]
    factors = varied_factors(finished) if finished else []
    contests = {factor: _contests(finished, factor) for factor in factors}
    points = [contest.point for each in contests.values() for contest in each]
    if not finished:
        headline = "No run finished."
    elif points:
        headline = " ".join(each[0].headline for each in contests.values() if each)
    elif factors:
        headline = "No winner can be named, since no two settings have scores to compare."
    else:
        headline = "Only one setting has finished runs, so there is no winner to name."
    points += _against_ngram(finished, factors)
    points += [Point(Tone.NEUTRAL, "Some scores are missing.", note) for note in too_few_note(records)]
    if failed := len(records) - len(finished):
        claim = f"{failed} of {count_of(len(records), 'run')} failed."
        points.append(Point(Tone.SHORT, claim, "The reasons are under Failed runs."))
    return Verdict(headline, points)


def _contests(records: Sequence[Record], factor: str) -> list[Contest]:
    """Levels are ranked on the runs that all of them have, so that none gains by a missing run."""
    contests = []
    for name in TESTED:
        levels = by_level(records, factor, name)
        shared = [key for key in next(iter(levels.values()), ()) if all(key in runs for runs in levels.values())]
        if len(levels) < 2 or not shared:
            continue
        measure = COLUMNS[name][0]
        means = {level: mean(runs[key] for key in shared) for level, runs in levels.items()}
        first, second, *_ = ranked(measure, means)
        is_significant, test = _test([levels[first][key] - levels[second][key] for key in shared])
        if any(len(runs) > len(shared) for runs in levels.values()):
            test += f" Runs are left out here unless every {factor} has their match."
        contests.append(Contest(measure, means, factor, is_significant, test))
    return contests


def _test(differences: list[float]) -> tuple[bool, str]:
    pairs = f"{count_of(len(differences), 'pair')} of runs"
    if len(differences) < _FEWEST_PAIRS:
        return False, f"That is not significant: it rests on {pairs}, and a test takes {_FEWEST_PAIRS}."
    p = paired_p(differences)
    is_significant = p < _SIGNIFICANT
    return is_significant, f"That is {'' if is_significant else 'not '}significant (p = {p:.2g}, over {pairs})."


def _against_ngram(records: Sequence[Record], factors: Sequence[str]) -> list[Point]:
    settings: dict[str, list[Record]] = {}
    for record in records:
        if record.get("bits_per_note") is not None and record.get("ngram_bits_per_note") is not None:
            name = " · ".join(str(record["factors"][factor]) for factor in factors) or "the model"
            settings.setdefault(name, []).append(record)
    if not settings:
        return []
    bits = {name: mean(run["bits_per_note"] for run in runs) for name, runs in settings.items()}
    ngram = {name: mean(run["ngram_bits_per_note"] for run in runs) for name, runs in settings.items()}
    beaten = [name for name in settings if bits[name] >= ngram[name]]
    if beaten:
        listed = "; ".join(f"{name} needs {bits[name]:.3f} against {ngram[name]:.3f}" for name in beaten)
        rivals = "the model" if len(settings) == 1 else f"{len(beaten)} of the {len(settings)} settings"
        return [Point(Tone.SHORT, f"An n-gram predicts at least as well as {rivals}.", f"In bits a note, {listed}.")]
    nearest = min(settings, key=lambda name: ngram[name] - bits[name])
    figures = f"{nearest} needs {bits[nearest]:.3f} bits a note against the n-gram's {ngram[nearest]:.3f}"
    if len(settings) == 1:
        return [Point(Tone.GOOD, "The model predicts better than an n-gram.", f"On average, {figures}.")]
    return [Point(Tone.GOOD, "Every setting predicts better than an n-gram.", f"At the closest, {figures}.")]
