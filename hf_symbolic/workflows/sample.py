"""`sample`, `rewrite` and `vary`: new melodies from a checkpoint, saved as they come."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tqdm.auto import tqdm

from ..formats import Reading, read
from ..melody import Melody
from .destination import destination


@dataclass
class Tally:
    prompt_track: str = ""
    written: int = 0
    unfinished: int = 0
    tokens: int = 0
    invalid: float = 0.0


def sample_and_save(
    run: str, out: Path, n: int, suffix: str, prompt_file: str | None, reading: Reading, **settings: Any
) -> Tally:
    prompts = _read(prompt_file, reading) if prompt_file else None
    total = n * len(prompts) if prompts else n
    with destination(out, total, suffix) as save:
        # Torch takes seconds to import, so the destination and the prompt are checked first.
        from ..generation.sample import draw_batches
        from ..models.loading import load_checkpoint

        batches = draw_batches(*load_checkpoint(run), n, prompts, **settings)
        tally = Tally(prompts[0].track if prompts else "")
        with tqdm(total=total, desc="Sampling", unit=" melodies", delay=2, leave=False, mininterval=1) as progress:
            for drawn in batches:
                for melody in drawn.melodies:
                    save(melody)
                    tally.written += 1
                tally.unfinished += drawn.unfinished
                tally.tokens += drawn.tokens
                tally.invalid += drawn.invalid
                progress.update(len(drawn.melodies))
    return tally


def edit_and_save(
    edit: Literal["rewrite", "vary"], run: str, file: str, out: Path, n: int, suffix: str, reading: Reading, **how: Any
) -> int:
    """Save `n` versions of each tune in a file, and say how many that makes."""
    tunes = _read(file, reading)
    with destination(out, n * len(tunes), suffix) as save:
        from ..generation import editing
        from ..models.loading import load_checkpoint

        model, tokenizer = load_checkpoint(run)
        for tune in tqdm(tunes, desc="Editing", unit=" tunes", delay=2, leave=False):
            for version in getattr(editing, edit)(model, tokenizer, tune, n=n, **how):
                save(version)
    return n * len(tunes)


def _read(file: str, reading: Reading) -> list[Melody]:
    return read(file, reading.track, tracks=reading.tracks, as_played=reading.as_played)
