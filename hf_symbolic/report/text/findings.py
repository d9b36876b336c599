"""The verdict on one set of generated melodies, and on the run that drew them.

A shortfall against real melodies is claimed only if its test is significant: see `measures.results.SIGNIFICANT`.
"""

from collections.abc import Iterator, Sequence

from ...measures.results import (
    CHANCE,
    MIN_MELODIES,
    SIGNIFICANT,
    Census,
    Comparison,
    Copying,
    Harmony,
    Overlap,
    TwoSample,
)
from ...training.results import RunResults
from ..tables.table import count_of, words
from .tells import describe_tells
from .verdict import Point, Tone, Verdict

_EASILY_TOLD = 0.9  # an accuracy
# Large sets make small gaps significant, so a shortfall must also be this large.
_LESS_COVERAGE = 0.9  # times the real melodies'
_MORE_COPYING = 1.25  # times the real melodies' mean


def findings(comparison: Comparison, run: RunResults | None = None) -> list[str]:
    """The verdict as lines of text."""
    return verdict_of(comparison, run=run).lines()


def verdict_of(comparison: Comparison, names: Sequence[str] = (), run: RunResults | None = None) -> Verdict:
    """`names` are those of the generated melodies."""
    test = comparison.two_sample or TwoSample()
    points = [*_learning(run)] if run else []
    if comparison.has_enough:
        points = [*_realism(test), *points, *_variety(test), _overlaps(comparison)]
        if comparison.copying:
            points.append(_originality(comparison.copying, names, run))
    else:
        sizes = f"{comparison.generated.melodies} against {comparison.reference.melodies}"
        points.append(
            Point(Tone.NEUTRAL, "Too few melodies to compare:", f"{sizes}, where each set needs {MIN_MELODIES}.")
        )
    if comparison.harmony:
        points.append(_harmony(comparison.harmony))
    points += [*_faults(comparison.generated, run), _census(comparison)]
    return Verdict(_headline(comparison, test, run), sorted(points, key=lambda point: point.tone is not Tone.SHORT))


def _headline(comparison: Comparison, test: TwoSample, run: RunResults | None) -> str:
    if run and 2 * run.known_training_melodies > (learnt := run.corpus.melodies["train"] or float("inf")):
        known = f"{run.known_training_melodies:,} of the {learnt:,} melodies"
        return f"The model {run.started_from} already knows {known}, so fine-tuning has little to teach it."
    gain = [point.claim for point in _gain(run)] if run else []
    if test.accuracy is None:
        untested = "Whether the generated tunes pass for real was not tested."
        return gain[0] if gain else untested if comparison.has_enough else "There are too few melodies to judge."
    if not test.is_told:
        realism = "The test could not tell the generated tunes from real ones."
    elif test.accuracy >= _EASILY_TOLD:
        realism = "The generated tunes are easy to tell from real ones."
    else:
        realism = "The generated tunes do not yet pass for real."
    return " ".join([*gain, realism])


def _is_significant(p: float | None) -> bool:
    return p is not None and p <= SIGNIFICANT


def _interval(bounds: Sequence[float] | None, spec: str) -> str:
    return f" (95% interval: {bounds[0]:{spec}} to {bounds[1]:{spec}})" if bounds else ""


def _realism(test: TwoSample) -> Iterator[Point]:
    if test.accuracy is None:
        if test.note:
            yield Point(Tone.NEUTRAL, "The main test needs more melodies.", test.note)
        return
    evidence = (
        f"In the two-sample test it is right {test.accuracy:.0%} of the time{_interval(test.interval, '.0%')}. "
        f"Guessing gets {CHANCE:.0%}, and real tunes against real ones got {test.floor:.0%}."
    )
    if not test.is_told:
        yield Point(Tone.GOOD, "A classifier does not clearly beat guessing.", evidence)
        return
    if test.tells:
        evidence += f" Beside real tunes, they have {describe_tells(test.tells)}."
    yield Point(Tone.SHORT, "A classifier can tell them from real tunes.", evidence)


def _variety(test: TwoSample) -> Iterator[Point]:
    if test.coverage is None or test.reference_coverage is None:
        return
    evidence = (
        f"{test.coverage:.0%} of real tunes have a generated one like them{_interval(test.coverage_interval, '.0%')}, "
        f"and {test.reference_coverage:.0%} have a real one."
    )
    if test.coverage >= _LESS_COVERAGE * test.reference_coverage:
        yield Point(Tone.GOOD, "They cover the real tunes about as well as other real tunes do.", evidence)
    elif _is_significant(test.coverage_p):
        yield Point(Tone.SHORT, "They miss some kinds of real tune.", evidence)
    else:
        yield Point(Tone.UNCLEAR, "Their coverage of the real tunes is lower, but that may be chance.", evidence)


def _overlaps(comparison: Comparison) -> Point:
    def scored(subject: str, overlap: Overlap) -> str:
        return f"{subject} is {overlap.oa:.2f}" + (f" (real tunes: {overlap.ceiling:.2f})" if overlap.ceiling else "")

    evidence = (
        f"In overlap with real tunes, from 0 to 1, {scored('the OA of pitch entropy', comparison.pitch_entropy)}, "
        f"{scored('the OA of pitch-class entropy', comparison.pitch_class_entropy)}, "
        f"and {scored('the mean OA of twelve features', comparison.mean_oa)}."
    )
    overlaps = comparison.by_value | comparison.by_distance
    measures = f"{len(overlaps)} measures of pitch, rhythm and structure"
    if comparison.pitch_entropy.p is None:
        return Point(Tone.NEUTRAL, f"The {measures} were not tested for a difference.", evidence)
    gaps = {name: (each.ceiling or 0) - (each.oa or 0) for name, each in overlaps.items() if _is_significant(each.p)}
    if not gaps:
        return Point(Tone.GOOD, f"None of {measures} shows a clear difference.", evidence)
    worst = max(gaps, key=gaps.__getitem__)
    widest = f"That is so on {len(gaps)} of {len(overlaps)} measures, and most in {words(worst)}, where "
    widest += f"{scored('the OA', overlaps[worst])}."
    return Point(Tone.SHORT, "They differ from real tunes in pitch, rhythm or structure.", f"{widest} {evidence}")


def _originality(copying: Copying, names: Sequence[str], run: RunResults | None) -> Point:
    source = "the training set" + (f" or what {run.started_from} learnt" if run and run.copying_covers_start else "")
    where = f", in {names[copying.longest_matches.index(copying.max)]}" if names else ""
    evidence = (
        f"The longest passage that a tune shares with {source} averages {copying.mean:.1f} notes, "
        f"against {copying.reference_mean:.1f} for real tunes. The longest of all is {copying.max:,} notes{where}."
    )
    is_more = copying.mean > _MORE_COPYING * copying.reference_mean
    if is_more and (copying.p is None or _is_significant(copying.p)):  # the first two releases saved no test
        return Point(Tone.SHORT, "They copy more than real tunes do.", evidence)
    if _is_significant(copying.max_p):
        return Point(Tone.SHORT, "Several copy longer passages than any real tune does.", evidence)
    if is_more:
        return Point(Tone.UNCLEAR, "They share more with known tunes on average, but that may be chance.", evidence)
    how = "about as much as" if copying.mean > copying.reference_mean else "no more than"
    return Point(Tone.GOOD, f"On the whole they copy {how} real tunes do.", evidence)


def _learning(run: RunResults) -> Iterator[Point]:
    yield from _gain(run)
    yield _prediction(run)
    facts = []
    if run.folds:
        facts.append(
            f"Each tune was scored by one of {run.folds} models that had not learnt it. The model that is kept has "
            "learnt them all, and its samples are set beside the whole collection."
        )
    if run.known_melodies:
        left_out = count_of(run.known_melodies, "tune")
        facts.append(f"The bits a note leave out {left_out} of which {run.started_from} had learnt a version.")
    if run.known_training_melodies and not run.folds:
        facts.append(f"It already knew {run.known_training_melodies:,} of the training tunes.")
    if run.started_from:
        yield Point(Tone.NEUTRAL, f"The model was fine-tuned from {run.started_from}.", " ".join(facts))
    elif not run.model.startswith("fine-tuned"):  # which is all that the first two releases recorded
        yield Point(Tone.NEUTRAL, "The model was trained from nothing.", " ".join(facts))


def _gain(run: RunResults) -> Iterator[Point]:
    if not run.has_enough or run.start_bits_per_note is None or not run.gain_interval:
        return
    start, (low, high) = run.started_from, run.gain_interval
    evidence = (
        f"Untouched, {start} needs {run.start_bits_per_note:.2f} bits a note on the same tunes, so the gain is "
        f"{run.start_bits_per_note - run.bits_per_note:.2f}{_interval(run.gain_interval, '.2f')}."
    )
    if low > 0:
        yield Point(Tone.GOOD, f"Fine-tuning made {start} better at predicting these tunes.", evidence)
    elif high < 0:
        yield Point(Tone.SHORT, f"Fine-tuning made {start} worse at predicting these tunes.", evidence)
    else:
        yield Point(
            Tone.UNCLEAR, f"Fine-tuning made no clear difference to how {start} predicts these tunes.", evidence
        )


def _prediction(run: RunResults) -> Point:
    if not run.has_enough:
        scored = f"{count_of(run.scored_melodies, f'{run.scored_on} tune')} could be scored."
        return Point(Tone.NEUTRAL, "Too few melodies for bits a note:", scored)
    bits, ngram = run.bits_per_note, run.ngram_bits_per_note
    evidence = (
        f"The model needs {bits:.2f} bits a note on the {run.scored_on} melodies"
        f"{_interval(run.bits_per_note_interval, '.2f')}, {abs(1 - bits / ngram):.0%} "
        f"{'fewer' if bits < ngram else 'more'} than the {ngram:.2f} of an n-gram, which only counts short runs."
    )
    if run.chord_bits_per_note is not None:
        evidence += f" Their chords add {run.chord_bits_per_note:.2f} bits a note."
    low, high = run.bits_per_note_interval or (bits, bits)
    if high < ngram:
        return Point(Tone.GOOD, "The model predicts real tunes better than a simple baseline.", evidence)
    if low > ngram:
        return Point(Tone.SHORT, "The model predicts real tunes worse than a simple baseline.", evidence)
    return Point(Tone.UNCLEAR, "The model predicts real tunes about as well as a simple baseline.", evidence)


def _harmony(harmony: Harmony) -> Point:
    def beside(real: float | None, spec: str) -> str:
        return "" if real is None else f", against {real:{spec}} for real tunes"

    facts = []
    if harmony.chord_tone_share is not None:
        real = beside(harmony.reference_chord_tone_share, ".0%")
        facts.append(f"The melodies spend {harmony.chord_tone_share:.0%} of their time on chord tones{real}.")
    if harmony.variety is not None:
        real = beside(harmony.reference_variety, ".2f")
        facts.append(f"Their chord variety, the entropy of a tune's triads, is {harmony.variety:.2f} bits{real}.")
    if harmony.agreement is not None:
        facts.append(
            f"In the {harmony.harmonized:,} that are real tunes with new chords, {harmony.agreement:.0%} of the "
            "half-bars have the written root and triad."
        )
    return Point(Tone.NEUTRAL, "They have chords.", " ".join(facts))


def _listed(counts: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def _faults(census: Census, run: RunResults | None) -> Iterator[Point]:
    faults = {
        "could not be read, and count as empty": len(census.unreadable),
        "had no notes": census.empty - len(census.unreadable),
        "had a single note": census.one_note,
        "had not ended at the limit of tokens": run.unfinished_samples if run else 0,
    }
    if listed := _listed(faults):
        yield Point(Tone.SHORT, "Not all are whole tunes.", f"Of {count_of(census.melodies, 'tune')}, {listed}.")


def _census(comparison: Comparison) -> Point:
    ours, theirs = comparison.generated, comparison.reference
    short = f"under {comparison.bars} bars"
    oddities = {
        "Generated": _listed({short: ours.short, "in mixed meters": ours.mixed_meter}),
        "Real": _listed(
            {short: theirs.short, "in mixed meters": theirs.mixed_meter, "unreadable, left out": len(theirs.unreadable)}
        ),
    }
    claim = f"The sets hold {ours.melodies:,} generated and {count_of(theirs.melodies, 'real tune')}."
    return Point(Tone.NEUTRAL, claim, " ".join(f"{side}: {listed}." for side, listed in oddities.items() if listed))
