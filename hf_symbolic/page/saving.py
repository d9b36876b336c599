"""A page as JSON text, for a corpus and `Melody.to_dict`. Values are saved by position: add new ones at the end."""

import json
from collections.abc import Sequence
from typing import Any, get_args

from ..errors import UserError
from ..key import Key
from . import Page, WrittenBar
from .markings import GRACES, NOTE_NAME, Marking, MarkingKind

_KINDS = frozenset(get_args(MarkingKind))
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class LazyPage:
    """A field that takes a page or its JSON text, and parses the text when the page is first read.

    Most melodies are read only to be trained on, and text is several times quicker to make, pickle and save.
    """

    def __get__(self, holder: object, owner: type) -> Page | None:
        if holder is None:
            return None
        page: Page | str | None = vars(holder)["page"]
        if isinstance(page, str):
            page = vars(holder)["page"] = page_from_json(page)
        return page

    def __set__(self, holder: object, page: "Page | str | None") -> None:
        if page is not None and not isinstance(page, Page | str):
            raise UserError(f"page must be the page of another melody, not a {type(page).__name__}")
        vars(holder)["page"] = page

    @staticmethod
    def text_of(holder: object) -> str | None:
        page = vars(holder)["page"]
        return page if page is None or isinstance(page, str) else page_to_json(page)


def page_to_json(page: Sequence[object]) -> str:
    """A `Page`, or plain tuples of the same shape. A bar may leave out its last values if they are the defaults."""
    return _encode(page)


def page_from_json(text: str | None) -> Page | None:
    if text is None or text == "":
        return None
    try:
        fields, bars, markings, common_time, left_out = json.loads(text)
        return Page(
            tuple((str(name), str(words)) for name, words in fields),
            tuple(_bar(*values) for values in bars),
            tuple(sorted((_marking(*values) for values in markings), key=lambda marking: marking.tick)),
            bool(common_time),
            tuple((str(name), int(count)) for name, count in left_out),
        )
    except (TypeError, ValueError, OverflowError, RecursionError, UserError) as error:
        raise UserError('"page" is damaged: it must be the text that to_dict or a corpus gave') from error


def _bar(starts: Any, ticks: Any, meter: Any, *signs: Any) -> WrittenBar:
    first, *later = map(int, starts)
    beats, unit = meter or (1, 1)
    if not (0 < beats < 1000 and 0 < unit < 1000):
        raise ValueError(meter)
    bar = WrittenBar((first, *later), int(ticks), meter and (int(beats), int(unit)), *signs)
    landings, jumps = tuple(map(str, bar.landings)), tuple(map(str, bar.jumps))
    return bar._replace(plays=int(bar.plays), ending=tuple(map(int, bar.ending)), landings=landings, jumps=jumps)


def _marking(tick: Any, kind: Any, text: Any, number: Any, pitch: Any) -> Marking:
    if kind not in _KINDS or ((kind == "spelling" or kind in GRACES) and not NOTE_NAME.fullmatch(text)):
        raise ValueError(kind)
    if kind == "key":
        Key.parse(text)
    return Marking(int(tick), kind, str(text), int(number), None if pitch is None else int(pitch))
