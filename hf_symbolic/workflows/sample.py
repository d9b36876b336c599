"""`sample`: new melodies from a checkpoint, saved as they come."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tqdm.auto import tqdm

from ..formats import Reading
from ..formats.inputs import as_melodies, as_melody
from ..formats.progression import read_progression
from ..generation.request.settings import split_settings
from .destination import destination, format_of
from .losses import Losses


class Output(NamedTuple):
    """`n` melodies for each that is given go to `path`. If that is a folder, its files have the `suffix`."""

    path: Path
    n: int
    suffix: str
    accompaniment: bool


@dataclass
class Tally:
    prompt_track: str = ""
    written: int = 0
    unfinished: int = 0
    tokens: int = 0
    invalid: float = 0.0
    losses: Losses = field(default_factory=Losses)


def sample_and_save(run: str, out: Output, prompt_file: str | None, reading: Reading, **settings: Any) -> Tally:
    prompts = as_melodies(Path(prompt_file), reading) if prompt_file else None
    if settings.get("chords") is not None:
        settings["chords"] = read_progression(settings["chords"])
    if settings.get("rhythm") is not None:
        settings["rhythm"] = as_melody(Path(settings["rhythm"]), reading)
    split_settings(**{name: value for name, value in settings.items() if name != "seed"})
    total = out.n * len(prompts) if prompts else out.n
    with destination(out.path, total, out.suffix, out.accompaniment) as save:
        from ..generation.decoding.sampler import ROWS_PER_BATCH
        from ..generation.sample import draw_batches
        from ..models.opening import load_for_commands

        batches = draw_batches(*load_for_commands(run, total <= ROWS_PER_BATCH), out.n, prompts, **settings)
        tally = Tally(prompts[0].track if prompts else "")
        for given in filter(None, [*(prompts or ()), settings.get("rhythm")]):
            tally.losses.add(given, format_of(out.path, out.suffix))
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
