"""Tunes to read, hear and download, for any web page.

Put `SCORE_HEAD` in the page's head, or `SCORE_CSS` and `SCORE_JS` wherever it takes them. The HTML of `score_cards` and
`score_browser` then works wherever and whenever it is added, and loads nothing.
"""

import base64
import gzip
import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed

from ..analysis.bars import Bars
from ..errors import UserError
from ..formats import dumps
from ..formats.midi.writer import DEFAULT_TEMPO
from ..formats.render.accompaniment import accompany
from ..melody import QUARTER, Floats, Ints, Melody
from .engraving import engrave
from .tables.table import count_of
from .templating import render_html, template_text

SCORE_CSS = template_text("score_view.css")
SCORE_JS = template_text("score_view.js")
SCORE_HEAD = f"<style>{SCORE_CSS}</style>\n<script>{SCORE_JS}</script>"

# A tune with more notes and bars than this still plays and downloads whole.
MAX_ENGRAVED = 10_000
_NOTES_WORTH_A_PROCESS = 5000
_FORMATS = {"mid": "MIDI", "abc": "ABC", "musicxml": "MusicXML"}
_MAX_STEM = 100  # characters


class _TuneCard(NamedTuple):
    title: str  # its name, if it has no title
    name: str  # empty if it stands as the title
    label: str  # tells it from every other card
    facts: str
    remark: str
    music: dict[str, Any]  # what the script needs
    glyphs: dict[str, str]


class NoteValues(NamedTuple):
    """A number for each note, shown as a halo.

    With `descriptions`, which the reader is told on choosing a note, there is also a key and a pointer at the highest.
    """

    values: Floats
    unit: str = ""
    descriptions: Sequence[str] = ()


def score_cards(melodies: Sequence[Melody], names: Sequence[str] | None = None) -> str:
    """A card for each melody, one under another.

    `names` are the files that they came from, such as "samples/007.mid", which downloads as 007.mid, 007.abc and
    007.musicxml. By default they are tune-1, tune-2 and so on.
    """
    return score_browser(melodies, numbered_names("tune", len(melodies)) if names is None else names, None)


def score_browser(
    melodies: Sequence[Melody],
    names: Sequence[str],
    list_name: str | None,
    halos: Sequence[NoteValues] = (),
    prefix: str = "",
) -> str:
    """A list of the melodies beside the card of the one chosen: the first, or the one with the highest halo.

    `prefix` starts the name of every download.
    """
    cards = _cards(melodies, names)
    for card, (values, unit, descriptions) in zip(cards, halos, strict=False):
        peak = int(values.argmax())
        card.music["shades"] = np.round(values / (values[peak] or 1), 2).tolist()
        if descriptions:
            card.music.update(descriptions=descriptions, peak=peak, scale=f"{values[peak]:.1f} {unit}")
    glyphs = {name: shape for card in cards for name, shape in card.glyphs.items()}
    data = json.dumps({"glyphs": glyphs, "tunes": [card.music for card in cards]}, separators=(",", ":"))
    packed = base64.b64encode(gzip.compress(data.encode(), compresslevel=7, mtime=0)).decode()
    stems = file_stems(names, prefix)
    chosen = max(range(len(halos)), key=lambda tune: halos[tune].values.max(), default=0)
    return render_html(
        "score_view.html", cards=cards, stems=stems, packed=packed, chosen=chosen, list_name=list_name, formats=_FORMATS
    )


def _cards(melodies: Sequence[Melody], names: Sequence[str]) -> list[_TuneCard]:
    """Engrave on several cores when there is enough music to repay starting them."""
    workers = min(sum(map(len, melodies)) // _NOTES_WORTH_A_PROCESS, len(melodies), cpu_count())
    jobs = (delayed(_card)(melody, name) for melody, name in zip(melodies, names, strict=True))
    return list(Parallel(max(workers, 1))(jobs))


def numbered_names(word: str, count: int) -> list[str]:
    return [f"{word}-{number}" for number in range(1, count + 1)]


def tune_label(melody: Melody, name: str) -> str:
    """What tells a tune from others, even those of the same title."""
    title = melody.title.strip()
    return f"{title} ({name})" if title else name


def file_stems(names: Sequence[str], prefix: str = "") -> list[str]:
    """What each download is called, before its suffix. Folders are kept only if they tell the files apart.

    >>> file_stems(["samples/007.mid", "reels/book.abc, tune 12"]), file_stems(["a/0.mid", "b/0.mid"], "ours-")
    (['007', 'book-12'], ['ours-a-0', 'ours-b-0'])
    """

    def stem(name: str, has_folders: bool) -> str:
        file, _, number = name.partition(", tune ")
        path = PurePosixPath(file)
        text = prefix + "-".join([*(path.parent.parts if has_folders else ()), path.stem])
        safe = re.sub(r'[\x00-\x1f\\/:*?"<>|]', "_", text)[:_MAX_STEM].strip(". ") or "tune"
        return f"{safe}-{number}" if number.isdecimal() else safe

    short = [stem(name, has_folders=False) for name in names]
    return short if len(set(short)) == len(short) else [stem(name, has_folders=True) for name in names]


def _card(melody: Melody, name: str) -> _TuneCard:
    title = melody.title.strip()
    label = tune_label(melody, name)
    if not len(melody):
        return _TuneCard(title or name, name if title else "", label, "no notes", "", {}, {})

    tempo = melody.tempo or DEFAULT_TEMPO
    files, remarks = _files(melody)
    music: dict[str, Any] = {"files": files, "tempo": round(tempo)} | _sound(melody, tempo)
    glyphs: dict[str, str] = {}
    if len(melody) + melody.bars <= MAX_ENGRAVED:
        wide, narrow, glyphs, heads = engrave(melody)
        music |= {"wide": wide, "narrow": narrow, "heads": heads}
    else:
        remarks.append(f"At {len(melody):,} notes it is too long to engrave here, but it plays and downloads whole.")
    return _TuneCard(
        title or name, name if title else "", label, _facts(melody, tempo), " ".join(remarks), music, glyphs
    )


def _facts(melody: Melody, tempo: float) -> str:
    bars = count_of(Bars(melody).count, "bar")
    facts = [melody.kind, melody.key, f"{bars} of {melody.meter}", f"♩={tempo:.0f}"]
    return " · ".join(str(fact) for fact in facts if fact)


def _files(melody: Melody) -> tuple[dict[str, str], list[str]]:
    """Each file as a character a byte, and a sentence for each that cannot be written. MIDI sounds as the card does."""
    files, remarks = {}, []
    for suffix, format_name in _FORMATS.items():
        try:
            content = dumps(melody, suffix, accompaniment=suffix == "mid" and bool(melody.chords))
        except UserError as error:
            remarks.append(f"There is no {format_name} file: {error}.")
        else:
            files[suffix] = (content.encode() if isinstance(content, str) else content).decode("latin-1")
    return files, remarks


def _sound(melody: Melody, tempo: float) -> dict[str, list[list[int]]]:
    """Notes as [start, length, pitch], in milliseconds from the first sound."""
    notes = np.column_stack([melody.onsets, melody.ends, melody.pitches])
    backing = np.array(accompany(melody), dtype=np.int64).reshape(-1, 3)
    first = backing[:, 0].min(initial=melody.onsets[0])

    def timed(rows: Ints) -> list[list[int]]:
        starts, ends = np.rint((rows[:, :2].T - first) * 60_000 / tempo / QUARTER).astype(int)
        return list(np.column_stack([starts, ends - starts, rows[:, 2]]).tolist())

    return {"notes": timed(notes), "backing": timed(backing)}
