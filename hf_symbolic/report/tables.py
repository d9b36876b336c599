"""Scores as tables, for a terminal, a card, a page or a spreadsheet."""

import csv
import io
import math
import re
from typing import Any, NamedTuple

from ..measures.comparison import MIN_MELODIES, Scores

VALUE_MEASURES = ("pitch_entropy", "pitch_class_entropy", "repetition", "bar_similarity", "syncopation")
NO_VALUE = "-"


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def to_text(self) -> str:
        lines = [[printable(cell) for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def to_markdown(self) -> str:
        header, *rows = (" | ".join(map(escape_markdown, line)) for line in (self.header, *self.rows))
        return "\n".join(f"| {line} |" for line in (header, " | ".join("---" for _ in self.header), *rows))


def to_csv(records: list[dict[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe first."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list({name: None for record in records for name in record}), lineterminator="\n")
    writer.writeheader()
    for record in records:
        risky = {name: cell for name, cell in record.items() if isinstance(cell, str) and re.match(r"\s*[-=+@]", cell)}
        writer.writerow(record | {name: f"'{cell}" for name, cell in risky.items()})
    return buffer.getvalue()


def printable(text: object) -> str:
    """One line, with nothing that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def escape_markdown(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", printable(text))


def number(value: float | None, digits: int = 3) -> str:
    return NO_VALUE if value is None else "infinite" if math.isinf(value) else f"{value:.{digits}f}"


def interval(bounds: list[float] | None) -> str:
    return f"{bounds[0]:.3f} to {bounds[1]:.3f}" if bounds else NO_VALUE


def spread(score: dict[str, Any], prefix: str = "") -> str:
    mean = score.get(f"{prefix}mean")
    return NO_VALUE if mean is None else f"{mean:.2f} ± {score[f'{prefix}std']:.2f}"


def words(name: str) -> str:
    return name.replace("_", " ").replace(" oa", " OA")


def distance_measures(scores: Scores) -> list[str]:
    return [name for name, score in scores.items() if "inter_mean" in score]


def measure_tables(scores: Scores) -> list[Table]:
    def row(name: str, *prefixes: str) -> list[str]:
        score = scores[name]
        overlap = number(score["oa"]), interval(score.get("interval")), number(score.get("ceiling"))
        return [words(name), *overlap, number(score.get("kld")), *(spread(score, prefix) for prefix in prefixes)]

    header = ["measure", "OA", "95% interval", "ceiling", "KLD", "generated", "real"]
    by_distance = [row(name, "", "reference_", "intra_", "inter_") for name in (*distance_measures(scores), "mean_oa")]
    return [
        Table("Values of each melody", header, [row(name, "", "reference_") for name in VALUE_MEASURES]),
        Table("Distances between melodies", [*header, "intra-set", "inter-set"], by_distance),
    ]


def trusted_bits(results: dict[str, Any]) -> float | None:
    """A run's bits a note, unless it was measured on too few melodies to be a result."""
    return float(results["bits_per_note"]) if results["scored_melodies"] >= MIN_MELODIES else None


def findings(scores: Scores, results: dict[str, Any] | None = None) -> list[str]:
    """The headline scores, as sentences."""
    lines = []
    if results and trusted_bits(results) is None:
        lines.append(
            f"Too few melodies for bits a note: the {results['scored_on']} split has {results['scored_melodies']}, "
            f"and it takes {MIN_MELODIES}."
        )
    elif results:
        ours, ngram = results["bits_per_note"], results["ngram_bits_per_note"]
        lines.append(
            f"The model needs {ours:.2f} bits a note on the {results['scored_on']} melodies, "
            f"{abs(1 - ours / ngram):.0%} {'fewer' if ours < ngram else 'more'} than an n-gram's {ngram:.2f}."
        )
    subjects = {
        "pitch_entropy": "OA of pitch entropy",
        "pitch_class_entropy": "OA of pitch-class entropy",
        "mean_oa": "Mean OA of twelve pitch and rhythm features",
    }
    if scores["mean_oa"]["oa"] is None:
        sizes = (scores["counts"][side]["melodies"] for side in ("generated", "reference"))
        lines.append(
            "Too few melodies to compare: {} against {}, where each set needs {}.".format(*sizes, MIN_MELODIES)
        )
        subjects = {}
    for name, subject in subjects.items():
        score = scores[name]
        if "ceiling" in score:
            low, high = score["interval"]
            real = f"real melodies score {score['ceiling']:.2f} against each other"
            lines.append(f"{subject} is {score['oa']:.2f} ({low:.2f} to {high:.2f}); {real}.")
        else:
            lines.append(f"{subject} is {score['oa']:.2f}.")
    if copying := scores.get("copying"):
        lines.append(
            f"A sample's longest match in the training set averages {copying['mean']:.1f} notes (at most "
            f"{copying['max']}); a real melody's, {copying['reference_mean']:.1f} (at most {copying['reference_max']})."
        )
    return [*lines, _census(scores, "generated"), _census(scores, "reference")]


def _census(scores: Scores, side: str) -> str:
    counts = scores["counts"][side]
    oddities = {
        "empty": counts["empty"],
        "of one note": counts["one_note"],
        f"under {scores['counts']['bars']} bars": counts["short"],
        "in mixed meters": counts["mixed_meter"],
        "unreadable, " + ("scored as empty" if side == "generated" else "left out"): len(counts["unreadable"]),
    }
    listed = "; ".join(f"{count} {what}" for what, count in oddities.items() if count)
    return f"{side.capitalize()} melodies: {counts['melodies']}" + (f" ({listed})." if listed else ".")


def run_table(results: dict[str, Any]) -> Table:
    corpus, seconds = results["corpus"], results["training_seconds"]
    rows = {
        "tokenizer": ", ".join(f"{name} {value}" for name, value in results["tokenizer"].items() if value is not None),
        "parameters": f"{results['parameters']:,}",
        "melodies": ", ".join(f"{size:,} {name}" for name, size in corpus["melodies"].items() if size) or "streamed",
        "notes moved and dropped by the grid": f"{corpus['moved']:,} and {corpus['dropped']:,} of {corpus['notes']:,}",
        "melodies that could not be encoded": str(corpus["left_out"]),
        "tokens a bar": number(results["tokens_per_bar"], 1),
        "training": f"{results['epochs']:.3g} epochs, {results['steps']:,} steps"
        + (f", {seconds:.0f} s" if seconds else ""),
        "weights kept from step": f"{results['kept_step']:,}",
        "pitch frozen at step": "never" if results["frozen_step"] is None else f"{results['frozen_step']:,}",
        "SLD": number(results["sld"], 1),
        "probability given to invalid tokens": f"{results['invalid_share']:.2%}",
        "samples cut off unfinished": str(results["unfinished_samples"]),
    }
    return Table("The run", ["item", "value"], [list(row) for row in rows.items()])
