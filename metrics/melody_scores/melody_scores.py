"""Every measure of generated melodies against real ones, as an `evaluate` metric."""

import json
from collections.abc import Iterator
from typing import Any

import datasets
import evaluate

from hf_symbolic.formats import inputs
from hf_symbolic.measures import comparison

_PADDING = ""


class MelodyScores(evaluate.Metric):  # type: ignore[misc]
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="A two-sample test, OA, KLD, structure and copying between two sets of melodies.",
            citation="",
            inputs_description=(
                "predictions, references: melodies, paths or corpus splits, of any sizes. "
                "bars, training, intervals and seed are as in hf_symbolic.compare, whose result it returns."
            ),
            features=datasets.Features(predictions=datasets.Value("string"), references=datasets.Value("string")),
        )

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add melodies to either set. `evaluate` wants equal lengths, so the shorter is padded."""
        sides = [_serialize(side) for side in (predictions, references)]
        first, second = (side + [_PADDING] * (max(map(len, sides)) - len(side)) for side in sides)
        super().add_batch(predictions=first, references=second)

    def add(self, *, prediction: Any = None, reference: Any = None, **pair: Any) -> None:
        """Add one melody to either set."""
        self.add_batch(**{"predictions": prediction, "references": reference} | pair)

    def _compute(self, predictions: list[str], references: list[str], **options: Any) -> dict[str, Any]:
        generated, reference = ([_deserialize(row) for row in side if row] for side in (predictions, references))
        # evaluate.combine passes on the other metrics' arguments too.
        options = {name: _plain(options[name]) for name in ("bars", "training", "intervals", "seed") if name in options}
        return comparison.compare(generated, reference, **options)


def _serialize(source: Any) -> list[str]:
    """An unreadable file is kept as its reason, so that it still counts."""
    failures: list[str] = []
    melodies = list(inputs.each_melody(() if source is None else _plain(source), failures))
    return [json.dumps(melody.to_dict()) for melody in melodies] + [json.dumps(reason) for reason in failures]


def _deserialize(row: str) -> Any:
    data = json.loads(row)
    return inputs.Outcome("", None, data) if isinstance(data, str) else data  # type: ignore[attr-defined]


def _plain(music: Any) -> Any:
    """Melodies as rows. A published metric has its own copy of the package, to which the caller's class is foreign."""
    if isinstance(music, list | tuple | Iterator):
        return [_plain(item) for item in music]
    return music.to_dict() if type(music).__name__ == "Melody" else music
