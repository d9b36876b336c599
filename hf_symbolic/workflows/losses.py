"""Counting what a command's input had and its output has not."""

from collections import Counter

from ..formats.midi.writer import not_in_midi
from ..melody import Melody


class Losses(Counter[str]):
    """As text, it is the line that a command prints.

    >>> print(Losses({"other parts": 3, "slurs": 1}))
    Not kept: other parts (3), slurs (1).
    """

    def add(self, melody: Melody, suffix: str) -> None:
        """Count for a melody that was read, and is to be written in the format `suffix`."""
        if melody.page:
            self.update({name: count for name, count in melody.page.left_out if count})
            if suffix in ("mid", "midi"):
                self.update(not_in_midi(melody))

    def __str__(self) -> str:
        return f"Not kept: {', '.join(f'{name} ({count:,})' for name, count in self.most_common())}."
