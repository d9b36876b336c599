"""A checkpoint that takes requests from several people at once."""

import math
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..analysis.bars import Bars
from ..analysis.transposing import Transposition
from ..assets import ready_name
from ..codec import MelodyCodec
from ..errors import UserError
from ..formats import dumps
from ..generation.editing.gaps import parse_bar_numbers
from ..generation.editing.harmonizing import harmonize
from ..generation.editing.rewriting import rewrite, vary
from ..generation.sample import draw, sample
from ..melody import Melody
from ..models.backend import Model
from ..models.opening import load_for_commands
from .fields import Answers, Field, Mistake, blaming
from .limits import MAX_RESULTS, MAX_REWRITTEN_BARS, MAX_SECONDS, MAX_SEED, MAX_TUNE_BARS, Queue, time_limit
from .new_tune import new_tune_settings
from .offers import Job, Offers
from .own_tune import Opened, open_upload, read_pasted, read_results

DEFAULT_COUNT = 4
DEFAULT_PERCENT = 30
COOLEST, WARMEST = 0.5, 1.5
_PHRASE_BARS = 8  # unless told, a tune is continued to a multiple of this
_FEWEST_NEW_BARS = 2


class Results(NamedTuple):
    melodies: list[Melody]
    seed: int | None  # None if nothing was drawn
    word: str  # what they are, for the names of their files
    original: Melody | None = None
    remark: str = ""

    @property
    def names(self) -> list[str]:
        if self.seed is None:
            return [self.word]
        return [f"{self.word}-{self.seed}-{number}" for number in range(1, len(self.melodies) + 1)]


class Studio:
    """It keeps nothing of a request. A `Mistake` names its input, and any other `UserError` concerns the whole."""

    def __init__(self, model: Model, tokenizer: MelodyCodec, name: str) -> None:
        self.model, self.tokenizer, self.name = model, tokenizer, name
        self.offers = Offers.of(model, tokenizer)
        # The model and the grammar's caches serve one thread at a time. Reading need not wait for them.
        self.model_queue, self.reading_queue = Queue(), Queue()
        self.seconds_allowed: float = MAX_SECONDS

    @classmethod
    def open(cls, run: str, name: str | None = None) -> Self:
        """From a run folder or a Hub id. Of a folder's path, only the last name is shown."""
        model, tokenizer = load_for_commands(run)
        return cls(
            model, tokenizer, name or ready_name(run) or (Path(run).resolve().name if Path(run).exists() else run)
        )

    @property
    def usual_temperature(self) -> float:
        return min(max(round(self.model.generation_config.temperature or 1.0, 2), COOLEST), WARMEST)

    def read(self, answers: Answers) -> Melody:
        text = answers.text(Field.TUNE)
        with self.reading_queue.turn(), blaming(Field.TUNE):
            return read_pasted(text)

    def open_file(
        self, name: str, data: bytes, choice: int | None = None, passage: tuple[int, int] | None = None
    ) -> Opened:
        with self.reading_queue.turn(), blaming(Field.FILE):
            return open_upload(name, data, choice, passage)

    def write(self, answers: Answers) -> Results:
        drawing = _drawing(answers)
        with self._model_turn():
            settings = new_tune_settings(answers, self.offers, self.model, self.tokenizer)
            drawn = draw(self.model, self.tokenizer, **drawing, **settings)
        remark = f"{drawn.unfinished} ran on too long and had to be cut off: choose a form" if drawn.unfinished else ""
        return Results(drawn.melodies, drawing["seed"], settings.get("kind", "tune").replace(" ", "-"), None, remark)

    def work_on(self, job: Job, answers: Answers) -> Results:
        if job not in self.offers.jobs:
            raise UserError("this model was trained without chords")
        tune, drawing = self.read(answers), _drawing(answers)
        checkpoint, seed = (self.model, self.tokenizer), drawing["seed"]
        if job is Job.HARMONIZE:
            with self._model_turn(tune), blaming(Field.COUNT):
                return Results(harmonize(*checkpoint, tune, drawing["n"], seed), seed, "harmonised")
        settings = drawing | answers.pitch_range()
        match job:
            case Job.CONTINUE:
                kept, settings["prompt_bars"], settings["bars"] = _extent(tune, answers)
                with self._model_turn(kept), blaming(Field.TUNE):
                    return Results(sample(*checkpoint, prompt=tune, **settings), seed, "continued", kept)
            case Job.REWRITE:
                with blaming(Field.BARS):
                    bars = _bars_to_rewrite(tune, answers)
                with self._model_turn(tune), blaming(Field.BARS):
                    return Results(rewrite(*checkpoint, tune, bars, **settings), seed, "rewritten", tune)
            case Job.VARY:
                amount = (answers.number(Field.AMOUNT, 1, 100) or DEFAULT_PERCENT) / 100
                with self._model_turn(tune), blaming(Field.TUNE):
                    return Results(vary(*checkpoint, tune, amount, **settings), seed, "varied", tune)
            case Job.NEW_PITCHES:
                with self._model_turn(tune), blaming(Field.TUNE):
                    return Results(sample(*checkpoint, rhythm=tune, **settings), seed, "new-pitches")
            case Job.TRANSPOSE:
                with blaming(Field.NEW_KEY):
                    return Results([_transposed(tune, answers)], None, "transposed")

    def tunebook(self, abc: str) -> bytes:
        """Some results as one PDF."""
        with self.reading_queue.turn():
            return bytes(dumps(read_results(abc), "pdf"))

    @contextmanager
    def _model_turn(self, tune: Melody | None = None) -> Iterator[None]:
        with self.model_queue.turn(), time_limit(self.seconds_allowed):
            try:
                if tune is not None:
                    self.tokenizer.encode_melody(tune)
            except UserError as error:
                raise Mistake(Field.TUNE, f"this model cannot take the tune: {error}") from error
            yield


def _drawing(answers: Answers) -> dict[str, Any]:
    seed = answers.whole_number(Field.SEED, 0, MAX_SEED)
    return {
        "n": answers.whole_number(Field.COUNT, 1, MAX_RESULTS) or DEFAULT_COUNT,
        "temperature": answers.number(Field.TEMPERATURE, COOLEST, WARMEST),
        "seed": secrets.randbelow(MAX_SEED + 1) if seed is None else seed,
    }


def _extent(tune: Melody, answers: Answers) -> tuple[Melody, int | None, int]:
    """What is kept of a tune that is continued, the bars to keep unless all are, and the bars in all."""
    bars = Bars(tune)
    kept = answers.whole_number(Field.KEPT_BARS, 1, max(bars.count, 1))
    given = kept or bars.count
    if given >= MAX_TUNE_BARS:
        raise Mistake(Field.KEPT_BARS, f"the tune is at the limit of {MAX_TUNE_BARS} bars: keep fewer of them")
    total = answers.whole_number(Field.TOTAL_BARS, given + 1, MAX_TUNE_BARS)
    if total is None:
        total = min(math.ceil((given + _FEWEST_NEW_BARS) / _PHRASE_BARS) * _PHRASE_BARS, MAX_TUNE_BARS)
    return tune.cut(0, given + bars.has_pickup), kept, total


def _bars_to_rewrite(tune: Melody, answers: Answers) -> list[int]:
    bars, numbers = Bars(tune), parse_bar_numbers(answers.text(Field.BARS) or "")
    if not numbers:
        raise UserError("click the bars in your tune, or give their numbers, such as 5-8 or 3, 7")
    if numbers[0] < bars.first_number or numbers[-1] > bars.last_number:
        raise UserError(f"your tune has bars {bars.first_number} to {bars.last_number}")
    if len(numbers) > MAX_REWRITTEN_BARS:
        raise UserError(f"that is {len(numbers)} bars, and the limit is {MAX_REWRITTEN_BARS} at a time")
    return numbers


def _transposed(tune: Melody, answers: Answers) -> Melody:
    target, pitches = answers.text(Field.NEW_KEY), answers.pitch_range()
    if target is None and set(pitches.values()) == {None}:
        raise UserError("give a key such as F, semitones such as +2 or -12, or a range for the tune to fit")
    if target and re.fullmatch(r"[-+]?[0-9]+", target):
        return Transposition(semitones=int(target), **pitches).apply(tune)
    return Transposition(key=target, **pitches).apply(tune)
