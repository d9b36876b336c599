"""What a model was trained on, and so what it can be asked for."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from ...encodings.controls import KIND, NO_KIND
from ...melody import Melody
from ...notation.keys import find_key


class Repertoire(NamedTuple):
    kinds: list[str]
    modes: list[str]
    meters: list[str]

    @classmethod
    def of_model(cls, model: Any) -> Self | None:
        """None for a model whose config does not say."""
        saved = getattr(model.config, "repertoire", None)
        return cls(*(saved[name] for name in cls._fields)) if saved else None

    @classmethod
    def record(cls, model: Any, melodies: Iterable[Melody]) -> None:
        """Add the melodies to what the model's config says that it has learnt."""
        kinds, modes, meters = map(set, cls.of_model(model) or ((), (), ()))
        for melody in melodies:
            kinds.add(KIND.read(melody))
            modes.add(find_key(melody).mode)
            meters.add(str(melody.meter))
        model.config.repertoire = cls(sorted(kinds - {NO_KIND}), sorted(modes), sorted(meters))._asdict()
