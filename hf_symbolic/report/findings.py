"""The headline scores, as sentences."""

from ..measures.results import MIN_MELODIES, Census, Comparison, Copying, Overlap
from ..training.results import RunResults


def findings(comparison: Comparison, run: RunResults | None = None) -> list[str]:
    lines = [_likelihood(run)] if run else []
    if comparison.has_enough:
        lines += [
            _overlap("OA of pitch entropy", comparison.pitch_entropy),
            _overlap("OA of pitch-class entropy", comparison.pitch_class_entropy),
            _overlap("Mean OA of twelve pitch and rhythm features", comparison.mean_oa),
        ]
        if comparison.copying:
            lines.append(_copying(comparison.copying))
    else:
        sizes = f"{comparison.generated.melodies} against {comparison.reference.melodies}"
        lines.append(f"Too few melodies to compare: {sizes}, where each set needs {MIN_MELODIES}.")
    return [
        *lines,
        _census("Generated", comparison.generated, comparison.bars, "scored as empty"),
        _census("Reference", comparison.reference, comparison.bars, "left out"),
    ]


def _likelihood(run: RunResults) -> str:
    if not run.has_enough:
        return (
            f"Too few melodies for bits a note: the {run.scored_on} split has {run.scored_melodies}, "
            f"and it takes {MIN_MELODIES}."
        )
    ours, ngram = run.bits_per_note, run.ngram_bits_per_note
    return (
        f"The model needs {ours:.2f} bits a note on the {run.scored_on} melodies, "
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
