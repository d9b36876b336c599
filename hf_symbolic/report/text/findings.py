"""The headline scores, as sentences."""

from ...measures.results import CHANCE, MIN_MELODIES, Census, Comparison, Copying, Harmony, Overlap, Tell, TwoSample
from ...training.results import RunResults

_TELLS_NAMED = 3
_SMALL_DIFFERENCE = 0.05  # which takes a third digit to show
# Means that are nearer than this, in deviations, do not show how two sets differ.
_ALIKE_MEANS = 0.25


def findings(comparison: Comparison, run: RunResults | None = None) -> list[str]:
    lines = _two_sample(comparison.two_sample) if comparison.two_sample and comparison.has_enough else []
    if run:
        lines.append(likelihood_sentence(run))
    if comparison.has_enough:
        lines += [
            _overlap("OA of pitch entropy", comparison.pitch_entropy),
            _overlap("OA of pitch-class entropy", comparison.pitch_class_entropy),
            _overlap("Mean OA of twelve pitch and rhythm features", comparison.mean_oa),
        ]
        if comparison.copying:
            lines.append(_copying(comparison.copying))
    else:
        lines.append(too_few_sentence(comparison))
    if run and run.has_enough and run.chord_bits_per_note is not None:
        lines.append(f"The chords of the {run.scored_on} melodies add {run.chord_bits_per_note:.2f} bits a note.")
    if comparison.harmony:
        lines += harmony_sentences(comparison.harmony)
    return [
        *lines,
        _census("Generated", comparison.generated, comparison.bars, "scored as empty"),
        _census("Reference", comparison.reference, comparison.bars, "left out"),
    ]


def harmony_sentences(harmony: Harmony) -> list[str]:
    lines = []
    if harmony.chord_tone_share is not None:
        real = harmony.reference_chord_tone_share
        beside = "" if real is None else f", against {real:.0%} for real tunes"
        lines.append(f"The melodies spend {harmony.chord_tone_share:.0%} of their time on chord tones{beside}.")
    if harmony.variety is not None:
        real = harmony.reference_variety
        beside = "" if real is None else f", against {real:.2f} for real tunes"
        lines.append(f"Their chord variety, the entropy of a tune's triads, is {harmony.variety:.2f} bits{beside}.")
    if harmony.agreement is not None:
        lines.append(
            f"In the {harmony.harmonized:,} that are real tunes with new chords, {harmony.agreement:.0%} of the "
            "half-bars have the written root and triad."
        )
    return lines


def too_few_sentence(comparison: Comparison) -> str:
    sizes = f"{comparison.generated.melodies} against {comparison.reference.melodies}"
    return f"Too few melodies to compare: {sizes}, where each set needs {MIN_MELODIES}."


def _two_sample(test: TwoSample) -> list[str]:
    if test.accuracy is None or test.interval is None:
        return [str(test.note)]
    low, high = test.interval
    lines = [
        f"Two-sample test: a classifier tells generated from real melodies with accuracy {test.accuracy:.2f} "
        f"({low:.2f} to {high:.2f}), where {CHANCE:.2f} is perfect; real against real scores {test.floor:.2f}."
    ]
    if test.tells:
        lines.append(f"What gives them away: {describe_tells(test.tells)}.")
    lines.append(
        f"Coverage: {test.coverage:.0%} of real melodies have a generated neighbour, "
        f"and {test.reference_coverage:.0%} have a real one."
    )
    return lines


def describe_tells(tells: list[Tell]) -> str:
    return "; ".join(map(_tell, tells[:_TELLS_NAMED]))


def _tell(tell: Tell) -> str:
    digits = 2 if abs(tell.generated - tell.reference) >= _SMALL_DIFFERENCE else 3
    ours, theirs = f"{tell.generated:.{digits}f}", f"{tell.reference:.{digits}f}"
    if abs(tell.generated - tell.reference) < _ALIKE_MEANS * max(tell.generated_std, tell.reference_std):
        ours, theirs = f"{ours} ± {tell.generated_std:.2f}", f"{theirs} ± {tell.reference_std:.2f}"
    return f"{tell.description} ({ours} generated, {theirs} real)"


def likelihood_sentence(run: RunResults) -> str:
    if not run.has_enough:
        return (
            f"Too few melodies for bits a note: the {run.scored_on} split has {run.scored_melodies}, "
            f"and it takes {MIN_MELODIES}."
        )
    ours, ngram = run.bits_per_note, run.ngram_bits_per_note
    bounds = run.bits_per_note_interval
    interval = f" ({bounds[0]:.2f} to {bounds[1]:.2f})" if bounds else ""
    return (
        f"The model needs {ours:.2f} bits a note{interval} on the {run.scored_on} melodies, "
        f"{abs(1 - ours / ngram):.0%} {'fewer' if ours < ngram else 'more'} than an n-gram's {ngram:.2f}."
    )


def _overlap(subject: str, overlap: Overlap) -> str:
    if not overlap.interval:
        return f"{subject} is {overlap.oa:.2f}."
    low, high = overlap.interval
    real = f"real melodies score {overlap.ceiling:.2f} against each other"
    return f"{subject} is {overlap.oa:.2f} ({low:.2f} to {high:.2f}); {real}."


def _copying(copying: Copying) -> str:
    return (
        f"A sample's longest match in the training set averages {copying.mean:.1f} notes (at most {copying.max}); "
        f"a real melody's, {copying.reference_mean:.1f} (at most {copying.reference_max})."
    )


def _census(side: str, census: Census, bars: int, if_unreadable: str) -> str:
    oddities = {
        "empty": census.empty,
        "of one note": census.one_note,
        f"under {bars} bars": census.short,
        "in mixed meters": census.mixed_meter,
        f"unreadable, {if_unreadable}": len(census.unreadable),
    }
    listed = "; ".join(f"{count} {what}" for what, count in oddities.items() if count)
    return f"{side} melodies: {census.melodies}" + (f" ({listed})." if listed else ".")
