"""`sample`: melodies from a checkpoint into a folder, written as they come."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from ..files import claim
from ..formats import Reading, read, write


@dataclass
class Tally:
    prompt_track: str = ""
    written: int = 0
    unfinished: int = 0
    tokens: int = 0
    invalid: float = 0.0


def sample_to_folder(
    run: str, out: Path, n: int, suffix: str, prompt_file: str | None, reading: Reading, **settings: Any
) -> Tally:
    with claim(out):
        prompts = None
        if prompt_file:
            prompts = read(prompt_file, reading.track, tracks=reading.tracks, as_played=reading.as_played)
        # Torch takes seconds to import, so the folder and the prompt are checked first.
        from ..generation.sample import draw_batches
        from ..models.loading import load_checkpoint

        batches = draw_batches(*load_checkpoint(run), n, prompts, **settings)
        total = n * len(prompts) if prompts else n
        digits = max(3, len(str(total)))
        tally = Tally(prompts[0].track if prompts else "")
        with tqdm(total=total, desc="Sampling", unit=" melodies", delay=2, leave=False, mininterval=1) as progress:
            for drawn in batches:
                for melody in drawn.melodies:
                    write(melody, out / f"{tally.written:0{digits}}.{suffix}")
                    tally.written += 1
                tally.unfinished += drawn.unfinished
                tally.tokens += drawn.tokens
                tally.invalid += drawn.invalid
                progress.update(len(drawn.melodies))
    return tally
