"""SLD, as an `evaluate` metric."""

from typing import Any

import datasets
import evaluate

from hf_symbolic.measures.sld import pitch_vectors, sld


class SLD(evaluate.Metric):  # type: ignore[misc]
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="How unevenly an embedding space lays out equal pitch intervals. 0 is perfectly even.",
            citation="",
            inputs_description=(
                "embeddings: a vector for each pitch, in order; or class_embeddings and octave_embeddings. "
                "max_interval: in semitones, 24 by default. Returns sld."
            ),
            features=datasets.Features(embeddings=datasets.List(datasets.Value("float64"))),
        )

    def compute(self, *, class_embeddings: Any = None, octave_embeddings: Any = None, **kwargs: Any) -> Any:
        """Score the pitch vectors, or those that a class table and an octave table add up to."""
        if class_embeddings is not None or octave_embeddings is not None:
            kwargs["embeddings"] = pitch_vectors(_as_lists(class_embeddings), _as_lists(octave_embeddings))
        return super().compute(**{"embeddings": None} | kwargs)

    def add_batch(self, *, embeddings: Any) -> None:
        """Add the next pitches' vectors, as lists, an array or a tensor."""
        super().add_batch(embeddings=_as_lists(embeddings))

    def _compute(self, embeddings: list[list[float]], max_interval: int = 24, **_: Any) -> dict[str, float]:
        return {"sld": sld(embeddings, max_interval)}


def _as_lists(table: Any) -> Any:
    return table.tolist() if hasattr(table, "tolist") else table
