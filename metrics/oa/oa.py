"""Overlapping area, as an `evaluate` metric."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate

from hf_symbolic.measures.overlap import overlapping_area


class OA(evaluate.Metric):  # type: ignore[misc]
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="The area shared by the kernel densities of two lists of numbers, from 0 to 1.",
            citation="",
            inputs_description="predictions, references: lists of numbers, of any lengths. Returns oa.",
            features=datasets.Features(predictions=datasets.Value("float64"), references=datasets.Value("float64")),
        )

    def add_batch(
        self, *, predictions: Sequence[float] | None = None, references: Sequence[float] | None = None
    ) -> None:
        """Add values to either set. `evaluate` wants equal lengths, so the shorter is padded."""
        sides = [[] if side is None else [float(value) for value in side] for side in (predictions, references)]
        first, second = (side + [None] * (max(map(len, sides)) - len(side)) for side in sides)
        super().add_batch(predictions=first, references=second)

    def _compute(self, predictions: list[float | None], references: list[float | None], **_: Any) -> dict[str, float]:
        first, second = ([value for value in side if value is not None] for side in (predictions, references))
        return {"oa": overlapping_area(first, second)}
