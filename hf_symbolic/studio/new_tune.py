"""From the inputs for a new tune to the settings of `sample`, or to the input that cannot be met."""

from typing import Any

from ..errors import UserError
from ..formats.chords.chart import read_chart
from ..formats.progression import Progression
from ..formats.render.piano_roll import pitch_name
from ..generation.request.compiling import tasks_for
from ..generation.request.repertoire import Repertoire
from ..generation.request.settings import PART_BARS, Request
from ..key import OCTAVE, Key
from ..melody import HIGHEST_PITCH, Meter
from ..tokenizer import MelodyTokenizer
from .fields import Answers, Field, Mistake, blaming
from .limits import MAX_TUNE_BARS
from .offers import Offers


def new_tune_settings(
    answers: Answers, offers: Offers, tokenizer: MelodyTokenizer, repertoire: Repertoire | None
) -> dict[str, Any]:
    """The inputs are added one by one, so a clash is laid to the later of the two."""
    settings: dict[str, Any] = {}

    def add(**more: Any) -> None:
        if more := {name: value for name, value in more.items() if value is not None}:
            settings.update(more)
            tasks_for(tokenizer, None, Request(**settings), repertoire)

    with blaming(Field.KIND):
        add(kind=answers.text(Field.KIND))
    with blaming(Field.KEY):
        key = _key(answers.text(Field.KEY), offers)
        add(key=key and str(key))
    with blaming(Field.METER):
        add(meter=_meter(answers.text(Field.METER), offers))
    with blaming(Field.FORM):
        add(**_form(answers))
    with blaming(Field.HIGHEST):
        add(**_range(answers, key))
    with blaming(Field.CHORDS):
        add(chords=_chords(answers.text(Field.CHORDS), offers))
    return settings


def _key(text: str | None, offers: Offers) -> Key | None:
    key = Key.parse(text) if text else None
    if key and key.mode not in offers.modes:
        raise UserError(f"the model learnt no {key.mode} tunes: it knows {', '.join(offers.modes)}")
    return key


def _meter(text: str | None, offers: Offers) -> str | None:
    if text and str(Meter.parse(text)) not in offers.meters:
        raise UserError(f"the model learnt no {text}: it knows {', '.join(offers.meters)}")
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


def _range(answers: Answers, key: Key | None) -> dict[str, int | None]:
    lowest, highest = answers.pitch(Field.LOWEST), answers.pitch(Field.HIGHEST)
    low, high = lowest or 0, highest or HIGHEST_PITCH
    if low > high:
        raise Mistake(Field.HIGHEST, f"the highest note, {pitch_name(high)}, is below the lowest, {pitch_name(low)}")
    if key and not any(pitch % OCTAVE == key.tonic_class for pitch in range(low, high + 1)):
        span = f"from {pitch_name(low)} to {pitch_name(high)}"
        raise Mistake(Field.HIGHEST, f"a tune in {key} ends on {key.tonic}, and there is none {span}")
    return {"lowest": lowest, "highest": highest}


def _chords(text: str | None, offers: Offers) -> Progression | None:
    """Never passed on as a string, which `sample` would try as the name of a file."""
    if text is None:
        return None
    chart = read_chart(text)
    if chart.meter:
        _meter(str(chart.meter), offers)
    if len(chart.bars) > MAX_TUNE_BARS:
        raise UserError(f"the chords are longer than the limit of {MAX_TUNE_BARS} bars")
    return Progression.of_chart(chart)
