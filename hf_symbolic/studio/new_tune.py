"""From the inputs for a new tune to the settings of `sample`, or to the input that cannot be met."""

from typing import Any

from ..codec import MelodyCodec
from ..errors import UserError
from ..formats.chords.chart import read_chart
from ..formats.progression import Progression
from ..generation.request.settings import PART_BARS, Request
from ..generation.sample import check_request
from ..key import Key
from ..melody import QUARTER, Meter
from ..models.backend import Model
from .fields import Answers, Field, blaming
from .limits import MAX_BAR_QUARTERS, MAX_TUNE_BARS
from .offers import Offers


def new_tune_settings(answers: Answers, offers: Offers, model: Model, tokenizer: MelodyCodec) -> dict[str, Any]:
    """The inputs are added one by one, so that a clash is shown beside the later of the two."""
    settings: dict[str, Any] = {}

    def add(**more: Any) -> None:
        if more := {name: value for name, value in more.items() if value is not None}:
            settings.update(more)
            check_request(model, tokenizer, **settings)

    with blaming(Field.STYLE):
        add(style=answers.text(Field.STYLE))
    with blaming(Field.KIND):
        add(kind=answers.text(Field.KIND))
    with blaming(Field.KEY):
        add(key=_key(answers.text(Field.KEY), offers))
    with blaming(Field.METER):
        add(meter=_meter(answers.text(Field.METER)))
    with blaming(Field.FORM):
        add(**_form(answers))
    with blaming(Field.HIGHEST):
        add(**answers.pitch_range())
    with blaming(Field.CHORDS):
        add(chords=_chords(answers.text(Field.CHORDS)))
    return settings


def _key(text: str | None, offers: Offers) -> str | None:
    if text and (mode := Key.parse(text).mode) not in offers.modes:
        raise UserError(f"the model learnt no {mode} tunes: it knows {', '.join(offers.modes)}")
    return text


def _meter(text: str | None) -> str | None:
    if text and Meter.parse(text).bar_ticks > MAX_BAR_QUARTERS * QUARTER:
        raise UserError(f"a bar of {text} is longer than the limit of {MAX_BAR_QUARTERS} quarter notes")
    return text


def _form(answers: Answers) -> dict[str, Any]:
    form, asked_bars = answers.text(Field.FORM), answers.whole_number(Field.PART_BARS, 1, MAX_TUNE_BARS)
    if form is None and asked_bars:
        raise UserError(f"choose a form for the parts of {asked_bars} bars, such as AABB, or A for one part")
    if form is None:
        return {}
    part_bars = asked_bars or PART_BARS
    total = Request(form=form, part_bars=1).total_bars or 0
    if total * part_bars > MAX_TUNE_BARS:
        raise UserError(f"{total} parts of {part_bars} bars are more than the limit of {MAX_TUNE_BARS} bars")
    return {"form": form, "part_bars": part_bars}


def _chords(text: str | None) -> Progression | None:
    """Never passed on as a string, which `sample` would try as the name of a file."""
    if text is None:
        return None
    chart = read_chart(text)
    if chart.meter:
        _meter(str(chart.meter))
    if len(chart.bars) > MAX_TUNE_BARS:
        raise UserError(f"the chords are longer than the limit of {MAX_TUNE_BARS} bars")
    return Progression.of_chart(chart)
