"""A checkpoint that takes requests from several people at once."""

import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from transformers import PreTrainedModel

from ..errors import UserError
from ..generation.editing.harmonizing import harmonize
from ..generation.editing.rewriting import rewrite, vary
from ..generation.request.repertoire import Repertoire
from ..generation.sample import draw, sample
from ..melody import Melody
from ..models.loading import load_checkpoint
from ..notation.parts import first_bar_number
from ..tokenizer import MelodyTokenizer
from .fields import Answers, Field, Mistake, blaming
from .limits import MAX_RESULTS, MAX_REWRITTEN_BARS, MAX_SECONDS, MAX_SEED, MAX_TUNE_BARS, Queue, time_limit
from .new_tune import new_tune_settings
from .offers import Job, Offers
from .own_tune import Opened, last_bar_number, open_upload, read_pasted

DEFAULT_COUNT = 4
DEFAULT_PERCENT = 30
COOLEST, WARMEST = 0.5, 1.5
_PHRASE_BARS = 8  # unless told, a tune is continued to a multiple of this
_FEWEST_NEW_BARS = 2


class Results(NamedTuple):
    melodies: list[Melody]
    seed: int
    word: str  # what they are, for the names of their files
    original: Melody | None = None
    remark: str = ""

    @property
    def names(self) -> list[str]:
        return [f"{self.word}-{self.seed}-{number}" for number in range(1, len(self.melodies) + 1)]


class Studio:
    """It keeps nothing of a request. A `Mistake` names its input, and any other `UserError` concerns the whole."""

    def __init__(self, model: PreTrainedModel, tokenizer: MelodyTokenizer, name: str) -> None:
        self.model, self.tokenizer, self.name = model, tokenizer, name
        self.offers = Offers.of(model, tokenizer)
        # The model and the grammar's caches serve one thread at a time. Reading need not wait for them.
        self.model_queue, self.reading_queue = Queue(), Queue()
        self.seconds_allowed: float = MAX_SECONDS

    @classmethod
    def open(cls, run: str, name: str | None = None) -> Self:
        """From a run folder or a Hub id. Of a folder's path, only the last name is shown."""
        model, tokenizer = load_checkpoint(run)
        return cls(model, tokenizer, name or (Path(run).resolve().name if Path(run).exists() else run))

    @property
    def usual_temperature(self) -> float:
        return min(max(round(self.model.generation_config.temperature or 1.0, 2), COOLEST), WARMEST)

    def read(self, answers: Answers) -> Melody:
        text = answers.text(Field.TUNE)
        with self.reading_queue.turn(), blaming(Field.TUNE):
            return read_pasted(text)

    def open_file(self, name: str, data: bytes, choice: int | None = None) -> Opened:
        with self.reading_queue.turn(), blaming(Field.FILE):
            return open_upload(name, data, choice)

    def write(self, answers: Answers) -> Results:
        drawing = _drawing(answers)
        with self._model_turn():
            settings = new_tune_settings(answers, self.offers, self.tokenizer, Repertoire.of_model(self.model))
            drawn = draw(self.model, self.tokenizer, **drawing, **settings)
        remark = f"{drawn.unfinished} ran on too long and had to be cut off: choose a form" if drawn.unfinished else ""
        return Results(drawn.melodies, drawing["seed"], settings.get("kind", "tune").replace(" ", "-"), None, remark)

    def work_on(self, job: Job, answers: Answers) -> Results:
        if job not in self.offers.jobs:
            raise UserError("this model was trained without chords")
        tune, drawing = self.read(answers), _drawing(answers)
        seed = drawing["seed"]
        match job:
            case Job.CONTINUE:
                extent = _extent(tune, answers)
                with self._model_turn(tune.cut(0, extent["prompt_bars"])), blaming(Field.TUNE):
                    endings = sample(self.model, self.tokenizer, prompt=tune, **extent, **drawing)
                return Results(endings, seed, "continued", tune.cut(0, extent["prompt_bars"]))
            case Job.REWRITE:
                bars = _bars_to_rewrite(tune, answers)
                with self._model_turn(tune), blaming(Field.BARS):
                    return Results(rewrite(self.model, self.tokenizer, tune, bars, **drawing), seed, "rewritten", tune)
            case Job.VARY:
                amount = (answers.number(Field.AMOUNT, 1, 100) or DEFAULT_PERCENT) / 100
                with self._model_turn(tune), blaming(Field.TUNE):
                    variations = vary(self.model, self.tokenizer, tune, amount, **drawing)
                if tune in variations:
                    raise Mistake(Field.TUNE, "the tune is too short to vary, since each part's last bar is kept")
                return Results(variations, seed, "varied", tune)
            case Job.HARMONIZE:
                with self._model_turn(tune), blaming(Field.COUNT):
                    return Results(harmonize(self.model, self.tokenizer, tune, drawing["n"], seed), seed, "harmonised")

    @contextmanager
    def _model_turn(self, tune: Melody | None = None) -> Iterator[None]:
        with self.model_queue.turn(), time_limit(self.model, self.seconds_allowed):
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


def _extent(tune: Melody, answers: Answers) -> dict[str, Any]:
    """A musician does not count a pickup, and `sample` does."""
    pickups, last = 1 - first_bar_number(tune), last_bar_number(tune)
    kept = answers.whole_number(Field.KEPT_BARS, 1, max(last, 1))
    given = kept or last
    if given >= MAX_TUNE_BARS:
        raise Mistake(Field.KEPT_BARS, f"the tune is at the limit of {MAX_TUNE_BARS} bars: keep fewer of them")
    total = answers.whole_number(Field.TOTAL_BARS, given + 1, MAX_TUNE_BARS)
    if total is None:
        total = min(math.ceil((given + _FEWEST_NEW_BARS) / _PHRASE_BARS) * _PHRASE_BARS, MAX_TUNE_BARS)
    return {"prompt_bars": kept and kept + pickups, "bars": total + pickups}


def _bars_to_rewrite(tune: Melody, answers: Answers) -> list[int]:
    bars = answers.bars(Field.BARS, first_bar_number(tune), last_bar_number(tune))
    if len(bars) > MAX_REWRITTEN_BARS:
        raise Mistake(Field.BARS, f"that is {len(bars)} bars, and the limit is {MAX_REWRITTEN_BARS} at a time")
    return bars
