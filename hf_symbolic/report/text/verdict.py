"""What a comparison with real melodies comes to, in plain words, with where the generated ones fall short."""

from collections.abc import Sequence

from ...measures.results import CHANCE, Comparison, Copying, TwoSample
from ...training.results import RunResults
from ..pages.page import Point, Tone, Verdict
from ..tables.table import count_of, words
from .findings import describe_tells, harmony_sentences, likelihood_sentence, too_few_sentence

_EASILY_TOLD = 0.9  # an accuracy
_NEARLY = 0.9  # of the real melodies' coverage
MORE_COPYING = 1.25  # times the real melodies' mean


def verdict_of(comparison: Comparison, names: Sequence[str], run: RunResults | None = None) -> Verdict:
    """`names` are those of the generated melodies."""
    test = comparison.two_sample or TwoSample()
    points = []
    if not comparison.has_enough:
        headline = "There are too few melodies to judge."
        points.append(Point(Tone.NEUTRAL, "No measure of likeness is given.", too_few_sentence(comparison)))
    elif test.accuracy is None or test.interval is None:
        headline = "Whether the generated tunes pass for real was not tested."
        if test.note:
            points.append(Point(Tone.NEUTRAL, "The main test needs more melodies.", test.note))
    else:
        headline, realism = _realism(test, test.accuracy, test.interval)
        points += [realism, *_variety(test)]
    if run:
        points.append(_prediction(run))
    if comparison.has_enough:
        points += _overlaps(comparison)
        if comparison.copying:
            points.append(_originality(comparison.copying, names))
    if comparison.harmony and (sentences := harmony_sentences(comparison.harmony)):
        points.append(Point(Tone.NEUTRAL, "They have chords.", " ".join(sentences)))
    points += _faults(comparison, run)
    return Verdict(headline, sorted(points, key=lambda point: point.tone is not Tone.SHORT))


def _realism(test: TwoSample, accuracy: float, interval: list[float]) -> tuple[str, Point]:
    low, high = interval
    evidence = f"It is right {accuracy:.0%} of the time (95% interval: {low:.0%} to {high:.0%})."
    evidence += f" Guessing gets {CHANCE:.0%}."
    if low <= CHANCE:
        point = Point(Tone.GOOD, "A classifier does not clearly beat guessing.", evidence)
        return "The test could not tell the generated tunes from real ones.", point
    if test.tells:
        evidence += f" What gives them away: {describe_tells(test.tells)}."
    if "±" in evidence:
        evidence += " After ± comes the standard deviation."
    point = Point(Tone.SHORT, "A classifier can tell them from real tunes.", evidence)
    if accuracy >= _EASILY_TOLD:
        return "The generated tunes are easy to tell from real ones.", point
    return "The generated tunes do not yet pass for real.", point


def _variety(test: TwoSample) -> list[Point]:
    if test.coverage is None or test.reference_coverage is None:
        return []
    evidence = (
        f"{test.coverage:.0%} of real tunes have a generated one like them, "
        f"and {test.reference_coverage:.0%} have a real one."
    )
    if test.coverage < _NEARLY * test.reference_coverage:
        return [Point(Tone.SHORT, "They miss some kinds of real tune.", evidence)]
    how = "nearly as" if test.coverage < test.reference_coverage else "as"
    return [Point(Tone.GOOD, f"They cover the real tunes {how} well as other real tunes do.", evidence)]


def _prediction(run: RunResults) -> Point:
    if not run.has_enough:
        return Point(Tone.NEUTRAL, "How well the model predicts is not known.", likelihood_sentence(run))
    evidence = (
        f"It needs {run.bits_per_note:.2f} bits a note on the {run.scored_on} melodies, where an n-gram, "
        f"which only counts short runs, needs {run.ngram_bits_per_note:.2f}. Fewer is better."
    )
    if run.chord_bits_per_note is not None:
        evidence += f" Their chords add {run.chord_bits_per_note:.2f}."
    low, high = run.bits_per_note_interval or (run.bits_per_note, run.bits_per_note)
    if high < run.ngram_bits_per_note:
        return Point(Tone.GOOD, "The model predicts real tunes better than a simple baseline.", evidence)
    if low > run.ngram_bits_per_note:
        return Point(Tone.SHORT, "The model predicts real tunes worse than a simple baseline.", evidence)
    return Point(Tone.SHORT, "The model predicts real tunes about as well as a simple baseline.", evidence)


def _overlaps(comparison: Comparison) -> list[Point]:
    overlaps = comparison.by_value | comparison.by_distance
    areas = {name: overlap.oa for name, overlap in overlaps.items() if overlap.oa is not None}
    if not areas:
        return []
    ceilings = {name: overlap.ceiling for name, overlap in overlaps.items() if overlap.ceiling is not None}
    # The measures whose whole interval lies under what real melodies reach.
    below = [name for name, ceiling in ceilings.items() if max(overlaps[name].interval or [1]) < ceiling]
    measures = f"{len(areas)} measures of pitch, rhythm and structure"
    if below:
        worst = max(below, key=lambda name: ceilings[name] - areas[name])
        evidence = (
            f"The widest gap is in {words(worst)}: they overlap {areas[worst]:.0%} with real tunes, "
            f"where other real tunes overlap {ceilings[worst]:.0%}."
        )
        return [Point(Tone.SHORT, f"They differ from real tunes on {len(below)} of {measures}.", evidence)]
    least = min(areas, key=areas.__getitem__)
    evidence = f"The least overlap with real tunes is {areas[least]:.0%}, in {words(least)}."
    if ceilings:
        return [Point(Tone.GOOD, f"None of {measures} shows a clear difference.", evidence)]
    mean = sum(areas.values()) / len(areas)
    return [Point(Tone.NEUTRAL, f"They overlap {mean:.0%} with real tunes, averaged over {measures}.", evidence)]


def _originality(copying: Copying, names: Sequence[str]) -> Point:
    evidence = (
        f"The longest passage that a tune shares with the training set averages {copying.mean:.1f} notes, "
        f"against {copying.reference_mean:.1f} for real tunes."
    )
    if copying.mean > MORE_COPYING * copying.reference_mean:
        tone, claim = Tone.SHORT, "They copy more from the training set than real tunes do."
    elif copying.max > copying.reference_max:
        tone, claim = Tone.NEUTRAL, "At least one copies a longer passage than any real tune does."
    elif copying.mean > copying.reference_mean:
        return Point(Tone.GOOD, "They copy about as much as real tunes do.", evidence)
    else:
        return Point(Tone.GOOD, "They copy no more than real tunes do.", evidence)
    name = names[copying.longest_matches.index(copying.max)]
    return Point(tone, claim, f"{evidence} The longest of all is {copying.max:,} notes, in {name}.")


def _faults(comparison: Comparison, run: RunResults | None) -> list[Point]:
    census = comparison.generated
    faults = {
        "could not be read": len(census.unreadable),
        "had no notes": census.empty - len(census.unreadable),
        "had a single note": census.one_note,
        "had not ended at the limit of tokens": run.unfinished_samples if run else 0,
    }
    listed = "; ".join(f"{count:,} {fault}" for fault, count in faults.items() if count)
    if not listed:
        return []
    return [Point(Tone.SHORT, "Not all are whole tunes.", f"Of {count_of(census.melodies, 'tune')}, {listed}.")]
