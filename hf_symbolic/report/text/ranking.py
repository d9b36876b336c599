"""Which of several contenders is best on a measure, and by how much."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..pages.page import PageTable, Place, Point, Tone, page_table
from ..tables.table import NO_VALUE, Table

_LOWER_IS_BETTER = ("two-sample accuracy", "bits a note")
_HIGHER_IS_BETTER = ("coverage", "pitch entropy OA", "class entropy OA", "mean OA")
DIRECTIONS = dict.fromkeys(_LOWER_IS_BETTER, "↓ lower is better") | dict.fromkeys(
    _HIGHER_IS_BETTER, "↑ higher is better"
)
_PRAISE = {
    "two-sample accuracy": "Hardest to tell from real tunes",
    "bits a note": "Best at predicting real tunes",
    "pitch entropy OA": "Closest to real tunes in variety of pitches",
    "class entropy OA": "Closest to real tunes in variety of note names",
    "mean OA": "Closest to real tunes in pitch and rhythm overall",
}
_DIGITS = 3


def ranked(measure: str, scores: Mapping[str, float]) -> list[str]:
    """The names, best first."""
    return sorted(scores, key=scores.__getitem__, reverse=measure not in _LOWER_IS_BETTER)


@dataclass(frozen=True)
class Contest:
    """Two or more scores on one measure. `test` is a sentence on whether the best one's lead is significant.

    >>> contest = Contest("bits a note", {"abc": 2.5, "form": 1.25, "remi": 3}, "encoding", False, "It is untested.")
    >>> headline_of([contest])
    'Best at predicting real tunes: encoding form (lead not settled).'
    >>> contest.point.evidence
    'On bits a note it scores 1.250, which is 1.250 lower than the next best, abc (2.500). It is untested.'
    """

    measure: str
    scores: Mapping[str, float]
    contender: str  # what is compared, such as "encoding"
    is_significant: bool
    test: str

    @property
    def top_two(self) -> list[tuple[str, float]]:
        """Names, with their scores as they are printed."""
        return [(name, round(self.scores[name], _DIGITS)) for name in ranked(self.measure, self.scores)[:2]]

    @property
    def is_tie(self) -> bool:
        (_, best), (_, next_best) = self.top_two
        return best == next_best

    @property
    def winner(self) -> str:
        (first, _), (second, _) = self.top_two
        return f"{self.contender} {first}, level with {second}" if self.is_tie else f"{self.contender} {first}"

    @property
    def point(self) -> Point:
        (_, best), (second, next_best) = self.top_two
        claim = f"{_PRAISE[self.measure]}: {self.winner}."
        if self.is_tie:
            return Point(Tone.UNCLEAR, claim, f"On {self.measure} both score {best:.3f}.")
        gap = f"{abs(best - next_best):.3f} {'lower' if best < next_best else 'higher'}"
        lead = f"On {self.measure} it scores {best:.3f}, which is {gap} than the next best, {second} ({next_best:.3f})."
        return Point(Tone.CLEAR if self.is_significant else Tone.UNCLEAR, claim, f"{lead} {self.test}")


def headline_of(contests: Sequence[Contest]) -> str:
    """The winners on the first contest's measure."""
    measure = contests[0].measure
    winners = [
        contest.winner if contest.is_significant or contest.is_tie else f"{contest.winner} (lead not settled)"
        for contest in contests
        if contest.measure == measure
    ]
    averaged = ", each on average" if len(winners) > 1 else ""
    return f"{_PRAISE[measure]}{averaged}: {' and '.join(winners)}."


def ranked_table(table: Table, deviation_over: str = "melodies") -> PageTable:
    """The table with its best values marked, and which way is better under each heading."""
    shown = page_table(table, deviation_over)
    best = _best_cells(shown.table.header, shown.table.rows)
    terms = {"★": "The best in its column.", **shown.terms} if best else shown.terms
    return replace(shown, terms=terms, best=best, arrows=DIRECTIONS)


def _best_cells(header: Sequence[str], rows: Sequence[Sequence[str]]) -> frozenset[Place]:
    """The best of each column that has a better way and at least two figures. A cell starts with its figure."""
    best: set[Place] = set()
    for column, measure in enumerate(header):
        if column and measure in DIRECTIONS:
            figures = {
                row: float(cells[column].split()[0]) for row, cells in enumerate(rows) if cells[column] != NO_VALUE
            }
            if len(figures) > 1:
                top = min(figures.values()) if measure in _LOWER_IS_BETTER else max(figures.values())
                best |= {(row, column) for row, figure in figures.items() if figure == top}
    return frozenset(best)
