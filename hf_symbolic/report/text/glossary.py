"""What each term means. A page explains a term where it uses it, and nowhere else."""

TERMS = {
    "OA": "Overlapping area: the share that two distributions have in common, from 0 (none) to 1 (the same).",
    "95% interval": "The range in which the score before it would probably fall with other melodies of the same kind.",
    "ceiling": "The OA of real melodies against other real ones. Finite sets never reach 1, so aim for this.",
    "corrected p": (
        "The chance of so large a difference on any of the measures, if the generated melodies were like real ones."
    ),
    "KLD": "Kullback-Leibler divergence between two distributions, in nats: 0 if they are the same. Lower is better.",
    "intra-set": "The distance between two generated melodies.",
    "inter-set": "The distance between a generated melody and a real one.",
    "SLD": "How unevenly the model's pitch embeddings space equal intervals: 0 if every fifth, say, is equally long.",
    "bits a note": "How surprised the model is by real melodies that it was not trained on. Lower is better.",
    "n-gram": "The bits a note of a simple baseline that counts short runs of tokens. A model should need fewer.",
    "two-sample accuracy": (
        "How often a classifier tells generated melodies from real ones. Lower is better, down to 0.5 for guessing."
    ),
    "floor": "The two-sample accuracy when real melodies stand in for the generated ones.",
    "coverage": "The share of real melodies that have a generated one like them. Higher is better.",
    "pitch entropy OA": "The overlap with real melodies in variety of pitches, from 0 to 1 (the same).",
    "class entropy OA": "The overlap with real melodies in variety of pitches, octaves aside, from 0 to 1 (the same).",
    "mean OA": "The overlap with real melodies, averaged over twelve pitch and rhythm features, from 0 to 1.",
    "copied notes": "The mean length of a melody's longest passage that is also in the training set.",
    "chord tones": "The share of a melody's sounding time that it spends on the notes of its chords.",
    "chord variety": "The entropy, in bits, of the time that a tune spends on each root and triad.",
    "chord agreement": "Of real tunes that were given new chords, the share of half-bars with the written triad.",
    "tokens a bar": "How long the encoding is.",
    "invalid share": "The probability that the model gave to tokens that break the encoding's grammar.",
    "seconds": "The time that training took.",
    "pairs": "Pairs of runs that differ in nothing but the first and second setting.",
    "p": (
        "The chance of so one-sided a result if the two were equally good: two-sided, and not corrected for the "
        "number of tests. With fewer than six pairs it cannot fall under 0.05."
    ),
}
LOWER_IS_BETTER = ("two-sample accuracy", "bits a note")
# Which way is better, for the scores that are ranked.
DIRECTIONS = dict.fromkeys(LOWER_IS_BETTER, "↓ lower is better") | dict.fromkeys(
    ("coverage", "pitch entropy OA", "class entropy OA", "mean OA"), "↑ higher is better"
)


def explained(*terms: str) -> dict[str, str]:
    return {term: TERMS[term] for term in terms if term in TERMS}
