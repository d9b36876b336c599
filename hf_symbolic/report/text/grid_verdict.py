"""Which setting won a comparison, by how much, and whether that is significant."""

from collections.abc import Sequence
from statistics import mean

from ...measures.results import CHANCE
from ..pages.page import Point, Tone, Verdict
from ..plots import Levels
from ..tables.grid import COLUMNS, TESTED, Record, by_level, paired_p, too_few_note, varied_factors
from ..tables.table import count_of
from .ranking import Contest, headline_of, ranked
from .verdict import MORE_COPYING

_SIGNIFICANT = 0.05
_FEWEST_PAIRS = 6  # with fewer, p cannot fall below 0.05
_CLEARLY_TOLD = 0.65  # an accuracy that is beyond chance even for the smallest sets that are tested

Settings = dict[str, list[Record]]


def grid_verdict(records: Sequence[Record]) -> Verdict:
    finished = [record for record in records if "error" not in record]
    factors = varied_factors(finished) if finished else []
    contests = [contest for name in TESTED for factor in factors if (contest := _contest(finished, factor, name))]
    if not finished:
        headline = "No run finished."
    elif contests:
        headline = headline_of(contests)
    elif factors:
        headline = "No winner can be named, since no two settings have scores to compare."
    else:
        headline = "Only one setting has finished runs, so there is no winner to name."
    settings: dict[str, list[Record]] = {}
    for record in finished:
        settings.setdefault(setting_name(record, factors) or "the model", []).append(record)
    points = [contest.point for contest in contests]
    points += [*_against_real(settings), *_against_ngram(settings), *_copying(settings)]
    if contests and (len(factors) > 1 or len({len(runs) for runs in settings.values()}) > 1):
        how = "Each is a mean over the runs that the winner and the next best both have, whatever their other settings."
        points.append(Point(Tone.NEUTRAL, "The winners' scores can differ from those in the table.", how))
    points += [Point(Tone.NEUTRAL, "Some scores are missing.", note) for note in too_few_note(records)]
    if failed := len(records) - len(finished):
        claim = f"{failed} of {count_of(len(records), 'run')} failed."
        points.append(Point(Tone.SHORT, claim, "The reasons are under Failed runs."))
    return Verdict(headline, points)


def setting_name(record: Record, factors: Sequence[str]) -> str:
    return " · ".join(str(record["factors"][factor]) for factor in factors)


def _contest(records: Sequence[Record], factor: str, name: str) -> Contest | None:
    """The best two levels are found on the runs that all levels have, so that none gains by a missing run."""
    measure, levels = COLUMNS[name][0], by_level(records, factor, name)
    if len(levels) < 2 or not _shared(levels):
        return None
    finalists = {level: levels[level] for level in ranked(measure, _shared_means(levels))[:2]}
    ours, theirs = finalists.values()
    differences = [ours[key] - theirs[key] for key in _shared(finalists)]
    unit = "fold" if "fold" in records[0]["factors"] else "run"
    return Contest(measure, _shared_means(finalists), factor, *_test(differences, unit))


def _shared(levels: Levels) -> list[object]:
    first, *others = levels.values()
    return [key for key in first if all(key in runs for runs in others)]


def _shared_means(levels: Levels) -> dict[str, float]:
    keys = _shared(levels)
    return {level: mean(runs[key] for key in keys) for level, runs in levels.items()}


def _test(differences: list[float], unit: str) -> tuple[bool, str]:
    pairs = f"{count_of(len(differences), 'pair')} of {unit}s"
    if len(differences) < _FEWEST_PAIRS:
        return False, f"That is not significant: it rests on {pairs}, and a test takes {_FEWEST_PAIRS}."
    p = paired_p(differences)
    is_significant = p < _SIGNIFICANT
    return is_significant, f"That is {'' if is_significant else 'not '}significant (p = {p:.2g}, over {pairs})."


def _means(settings: Settings, score: str) -> dict[str, float]:
    scores = {name: [run[score] for run in runs if run.get(score) is not None] for name, runs in settings.items()}
    return {name: mean(values) for name, values in scores.items() if values}


def _against_real(settings: Settings) -> list[Point]:
    accuracies = _means(settings, "two_sample")
    if len(accuracies) < len(settings) or min(accuracies.values(), default=0) < _CLEARLY_TOLD:
        return []
    best = min(accuracies, key=accuracies.__getitem__)
    evidence = f"A classifier tells them from real ones {accuracies[best]:.0%} of the time"
    evidence += f" even for {best}" if len(settings) > 1 else ""
    claim = "No setting's tunes pass for real." if len(settings) > 1 else "The tunes do not pass for real."
    return [Point(Tone.SHORT, claim, f"{evidence}. Guessing gets {CHANCE:.0%}.")]


def _copying(settings: Settings) -> list[Point]:
    """A model that replays its training set would win on every measure of likeness."""
    ours, real = _means(settings, "copied_notes"), _means(settings, "real_copied_notes")
    copiers = [name for name in ours if ours[name] > MORE_COPYING * real[name]]
    if not copiers:
        return []
    listed = "; ".join(f"{ours[name]:.1f} notes for {name}" for name in copiers)
    evidence = f"A tune's longest copied passage averages {listed}; and {real[copiers[0]]:.1f} for real tunes."
    return [Point(Tone.SHORT, "Some samples copy more from the training set than real tunes do.", evidence)]


def _against_ngram(settings: Settings) -> list[Point]:
    bits, ngram = _means(settings, "bits_per_note"), _means(settings, "ngram_bits_per_note")
    margins = {name: ngram[name] - bits[name] for name in bits if name in ngram}
    if not margins:
        return []
    if beaten := [name for name, margin in margins.items() if margin <= 0]:
        listed = "; ".join(f"{name} needs {bits[name]:.3f} against {ngram[name]:.3f}" for name in beaten)
        rivals = "the model" if len(settings) == 1 else f"{len(beaten)} of the {len(settings)} settings"
        return [Point(Tone.SHORT, f"An n-gram predicts at least as well as {rivals}.", f"In bits a note, {listed}.")]
    nearest = min(margins, key=margins.__getitem__)
    figures = f"{nearest} needs {bits[nearest]:.3f} bits a note against the n-gram's {ngram[nearest]:.3f}"
    if len(settings) == 1:
        return [Point(Tone.GOOD, "The model predicts better than an n-gram.", f"On average, {figures}.")]
    return [Point(Tone.GOOD, "Every setting predicts better than an n-gram.", f"At the closest, {figures}.")]
