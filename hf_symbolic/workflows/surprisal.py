"""`surprisal`: a table of every note of some music, and plots and a page of its first tunes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from tqdm.auto import tqdm

from ..assets import ready_name
from ..data.sources import is_plain_path
from ..errors import EncodingError, ReadError, UserError, check_whole_number
from ..files import claim, drafting, write_whole
from ..formats import Outcome, Reading
from ..formats.doubts import Doubts, summarize_skipped
from ..formats.inputs import outcomes_in
from ..melody import Melody, off_grid_warning
from ..report.tables.table import to_csv

if TYPE_CHECKING:
    from ..codec import MelodyCodec
    from ..scoring.surprisal import AttributedTune, Surprisal

TABLE, PAGE = "surprisal.csv", "report.html"
_TUNES_AT_ONCE = 256


@dataclass
class SurprisalSummary:
    table: Path
    resolution: int = 0
    tunes: int = 0
    plots: int = 0
    notes: int = 0
    bits: float = 0.0
    moved: int = 0  # by the grid
    dropped: int = 0
    skipped: list[str] = field(default_factory=list)
    doubts: Doubts = field(default_factory=Doubts)
    look_ahead: str | None = None  # the warning for a model that sees ahead

    def cautions(self) -> list[str]:
        """What a reader of the values must know."""
        off_grid = off_grid_warning(self.resolution, self.notes + self.dropped, self.moved, self.dropped)
        return [each for each in (self.look_ahead, off_grid) if each]


def score_notes(run: str, music: str, out: Path, plots: int, reading: Reading) -> SurprisalSummary:
    """`out` is a folder for the table, the plots and the page, or a .csv file for the table alone."""
    check_whole_number("--plots", plots, 0)
    is_table_alone = out.suffix.lower() == ".csv" and not out.is_dir()
    done = SurprisalSummary(out if is_table_alone else out / TABLE)
    with _new_table(done.table, is_table_alone) as table:
        outcomes = _outcomes(music, reading)
        # Plotting takes a second to import, so the destination is checked first.
        from ..formats.render.piano_roll import to_png
        from ..report.pages.surprisal import ScoredTune, write_surprisal_page
        from ..report.surprisal import note_records, surprisal_plot

        plotted = []
        for source, melody, values in _each_scored(run, outcomes, done):
            done.tunes += 1
            done.notes += len(melody)
            done.bits += float(values["bits"].sum())
            tune = {"tune": done.tunes, "source": source, "title": melody.title}
            text = to_csv([tune | note for note in note_records(melody, values)])
            table.write(text if done.tunes == 1 else text.partition("\n")[2])
            if done.tunes <= plots and not is_table_alone:
                write_whole(out / f"{done.tunes:03}.png", to_png(surprisal_plot(melody, values)))
                plotted.append(ScoredTune(source, melody, values))
                done.plots += 1
        if not done.tunes:
            raise ReadError(summarize_skipped(done.skipped) or f"{music} holds no tunes")
        if plotted:
            title = f"Surprisal of {Path(music).resolve().name} to {ready_name(run) or Path(run).resolve().name}"
            mean_bits = done.bits / done.notes
            write_surprisal_page(out / PAGE, title, plotted, done.tunes, mean_bits, done.skipped, done.cautions())
    return done


@contextmanager
def _new_table(file: Path, is_alone: bool) -> Iterator[TextIO]:
    """It appears whole or not at all. Unless it stands alone, its folder is claimed."""
    if is_alone and os.path.lexists(file):
        raise UserError(f"{file} already exists and is never overwritten: choose another name")
    with (
        nullcontext() if is_alone else claim(file.parent),
        drafting(file) as draft,
    ):
        draft.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as table:
            yield table


def _outcomes(music: str, reading: Reading) -> Iterable[Outcome]:
    """A corpus alone means its test split, on which a model was not trained."""
    if is_plain_path(music):
        return outcomes_in(Path(music), reading)
    from ..data.corpus import load_split  # importing `datasets` takes a second

    split = load_split(music, "test")
    if reading != Reading():
        raise UserError(f"{music} is a corpus, which has been read already: give the reading flags to prepare")
    return outcomes_in(split)


def _each_scored(
    run: str, outcomes: Iterable[Outcome], done: SurprisalSummary
) -> Iterator[tuple[str, Melody, "Surprisal"]]:
    from ..models.opening import load_for_commands
    from ..scoring.likelihood import check_has_likelihood
    from ..scoring.surprisal import look_ahead_warning, surprisals

    model, tokenizer = load_for_commands(run)
    check_has_likelihood(model, tokenizer)
    done.resolution, done.look_ahead = tokenizer.settings.resolution, look_ahead_warning(tokenizer)
    tunes = _each_attributed(tokenizer, tqdm(outcomes, desc="Scoring", unit=" tunes", delay=2, leave=False), done)
    while batch := list(islice(tunes, _TUNES_AT_ONCE)):
        for (source, tune), values in zip(batch, surprisals(model, [tune for _, tune in batch]), strict=True):
            yield source, tune.melody, values


def _each_attributed(
    tokenizer: "MelodyCodec", outcomes: Iterable[Outcome], done: SurprisalSummary
) -> Iterator[tuple[str, "AttributedTune"]]:
    """The tunes that can be scored, with their sources. The others are noted in `done`."""
    from ..scoring.attribution import Attributor
    from ..scoring.surprisal import attribute

    attributor = Attributor(tokenizer.grammar)
    for outcome in outcomes:
        if outcome.melody is None:
            done.skipped.append(f"{outcome.source}: {outcome.reason}")
            continue
        rounded, moved, dropped = outcome.melody.quantize(done.resolution)
        try:
            attributed = attribute(attributor, rounded)
        except EncodingError as error:
            done.skipped.append(f"{outcome.source}: {error}")
            continue
        done.moved += moved
        done.dropped += dropped
        done.doubts.add(outcome)
        yield outcome.source, attributed
