"""What gave generated melodies away, in words that a musician can act on."""

from ...measures.results import Tell

_NAMED = 3
# Means that are nearer than this, in deviations, do not show how two sets differ.
_ALIKE_MEANS = 0.25
# How a feature's description may start, and the words for a higher and a lower value.
COMPARATIVES = {
    "share of time ": ("more time ", "less time "),
    "share of ": ("more ", "fewer "),
    "number of ": ("more ", "fewer "),
    "amount of the ": ("more of the ", "less of the "),
    "amount of ": ("more ", "less "),
    "length of ": ("longer ", "shorter "),
    "size of ": ("wider ", "narrower "),
    "height of ": ("higher ", "lower "),
    "rarity of ": ("more unusual ", "more commonplace "),
    "likeness of ": ("closer likeness of ", "less likeness of "),
    "": ("higher ", "lower "),  # in saved results that have other descriptions
}


def describe_tells(tells: list[Tell]) -> str:
    """Those that have a direction come first.

    >>> describe_tells([Tell("share of notes struck three times", 0.031, 0.012, 0.03, 0.02)])
    'more notes struck three times (3.1% against 1.2%)'
    >>> describe_tells([Tell("size of ranges, in semitones", 17, 17.2, 1, 3)])
    'too little variety from tune to tune in the size of ranges'
    """
    return "; ".join(map(_describe, sorted(tells, key=_has_alike_means)[:_NAMED]))


def _has_alike_means(tell: Tell) -> bool:
    return abs(tell.generated - tell.reference) <= _ALIKE_MEANS * max(tell.generated_std, tell.reference_std)


def _describe(tell: Tell) -> str:
    subject, _, unit = tell.description.partition(", in ")
    if _has_alike_means(tell):
        how = "little" if tell.generated_std < tell.reference_std else "much"
        return f"too {how} variety from tune to tune in the {subject}"
    start = next(start for start in COMPARATIVES if subject.startswith(start))
    comparative = COMPARATIVES[start][tell.generated < tell.reference]
    spec = ".1%" if start.startswith("share") else ".3g"
    figures = f"{tell.generated:{spec}} against {tell.reference:{spec}} {unit}".strip()
    return f"{comparative}{subject.removeprefix(start)} ({figures})"
