"""A page's header fields in MusicXML, both ways."""

from xml.etree.ElementTree import Element

from ...page import PART_ORDER, Page
from ..score.directions import printable
from .values import add

_CREATORS = ("composer", "lyricist", "arranger", "translator")
_OTHER_NAMES = {"poet": "lyricist", "lyrics": "lyricist", "words": "lyricist", "": "composer"}
_CREDITS = ("subtitle", "rights", *_CREATORS)
_MOST_CREDITS = 200
_PLACES = {
    "work number": "work/work-number",
    "movement number": "movement-number",
    "rights": "identification/rights",
    "transcription": "identification/encoding/encoder",
    "source": "identification/source",
}


def read_header(root: Element) -> tuple[str, str | None, tuple[tuple[str, str], ...]]:
    """The title, the kind of tune and the other fields. Printed credits count where they say something new."""
    titles = [text for path in ("work/work-title", "movement-title") if (text := root.findtext(path, "").strip())]
    fields = [("subtitle", text) for text in titles[1:] if text != titles[0]]
    for creator in root.iterfind("identification/creator"):
        role = creator.get("type", "").strip().lower()
        fields.append((_OTHER_NAMES.get(role, role), creator.text or ""))
    fields += [(name, each.text or "") for name, path in _PLACES.items() for each in root.iterfind(path)]
    kind = None
    for each in root.iterfind("identification/miscellaneous/miscellaneous-field"):
        if (name := each.get("name", "notes")) == "kind":
            kind = kind or each.text
        elif name != PART_ORDER:
            fields.append((name, each.text or ""))
    fields = [(name, text.strip()) for name, text in fields if text.strip() or name == "words"]
    known = _letters(" ".join([*titles, *(text for _, text in fields)]))
    for credit in root.findall("credit")[:_MOST_CREDITS]:
        role = credit.findtext("credit-type", "").strip()
        lines = "".join(words.text or "" for words in credit.iterfind("credit-words")).splitlines()
        new = [line.strip() for line in lines if _letters(line) not in known and not line.strip().isdigit()]
        if role != "page number":
            fields += [(role if role in _CREDITS else "notes", line) for line in new]
            known += _letters(" ".join(new))
    return titles[0] if titles else "", kind, tuple(fields)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def add_header(score: Element, page: Page, title: str, kind: str | None) -> None:
    """Everything that comes before <part-list>."""
    fields = [(name, "\n".join(map(printable, text.splitlines()))) for name, text in page.fields]

    def move(name: str, parent: Element, tag: str, most: int | None = 1, **attributes: str) -> None:
        for field in [field for field in fields if field[0] == name][:most]:
            fields.remove(field)
            add(parent, tag, field[1], **attributes)

    if title := printable(title):
        work = add(score, "work")
        move("work number", work, "work-number")
        add(work, "work-title", title)
        move("movement number", score, "movement-number")
        move("subtitle", score, "movement-title")
    identification = add(score, "identification")
    for role in _CREATORS:
        move(role, identification, "creator", None, type=role)
    move("rights", identification, "rights", None)
    encoding = add(identification, "encoding")
    move("transcription", encoding, "encoder", None)
    add(encoding, "software", "hf-symbolic")
    move("source", identification, "source")
    if fields := [("kind", printable(kind)), *fields] if kind else fields:
        others = add(identification, "miscellaneous")
        for name, text in fields:
            add(others, "miscellaneous-field", text, name=printable(name))
