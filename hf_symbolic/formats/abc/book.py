"""Finding the tunes in an ABC file, among its prose and comments."""

import re
from collections.abc import Iterator

FIELD = re.compile(r"([A-Za-z+]):(?:(?<=[wW]:)|(?![|:]))\s*(.*)")
_FILE_FIELDS = "LMIUABCDFGHNOSZ"  # those that a file's header sets for all its tunes
_COMMENT = re.compile(r"(?<!\\)%.*")
_PLAYBACK_DIRECTIVE = re.compile(r"%%(?=propagate-accidentals)")
_TYPESET_TEXT = re.compile(r"^%%begin(?:text|ps|svg)\b.*?(?:^%%end\w+|\Z)", re.MULTILINE | re.DOTALL)
# A lone ! is a line break, so what has spaces in it is a decoration only if it holds a word.
DECORATION = "|".join(
    rf"{sign}(?:[^{sign}\s|:\[\]]*|(?=[^{sign}|]{{0,80}}[h-tw])[^{sign}|\s\"][^{sign}|\"]{{0,80}}){sign}"
    for sign in ("!", r"\+")
)
QUOTED = re.compile(rf'"[^"]*"|{DECORATION}|\[[A-Za-z]:[^][]*\]')
_CHORD = re.compile(r"[A-G][#b]?(?:(?:m|maj|min|dim|aug|sus|add)\d{0,2}|7){0,2}(?:/[A-G][#b]?)?|[/.-]")
# Letters that have no meaning in music code unless a file defines them.
_PROSE_LETTER = re.compile(r"[h-jl-twÀ-ɏ]")
# folk-rnn's records have no X:, a key on C or with no tonic, and a space between all symbols.
_FOLK_RNN = re.compile(r"\s*(?:T:.*\n)?M: ?\S+ *\nK: ?C?(?:maj|min|dor|mix) *\n(?!.*[A-Ga-gz][A-Ga-gz\d/])")


def is_prose(line: str) -> bool:
    if "|" in line or not _PROSE_LETTER.search(line):
        return False
    line = QUOTED.sub("", line)
    return len(_PROSE_LETTER.findall(line)) > 1 or bool(re.search(r"[a-z][h-jl-tw]\b", line))


def split_tunes(text: str) -> Iterator[list[str]]:
    """Each tune's lines without comments, after the fields that the file's header sets for all tunes."""
    text = _TYPESET_TEXT.sub("", re.sub(r"\r\n?", "\n", text).replace("\u00a0", " ").replace("\t", " "))
    defaults: list[str] = []
    if _FOLK_RNN.match(text):
        defaults = ["L:1/8"]
        # data_v3 spells out every accidental and does not say what the tonic is.
        text = re.sub(r"(?m)^K: ?(?:maj|min|dor|mix) *$", "K:none", text)
    numbered = bool(re.search(r"(?m)^ *X:", text))

    tune: list[str] = []
    has_music = seen_tune = False
    for paragraph in _paragraphs(text):
        fields: set[str] = set()
        body: list[str] = []
        for line in paragraph:
            if FIELD.match(line):
                fields.add(line[0])
            else:
                body.append(line)
        # Without an X:, a tune is known by its header.
        unnumbered = "K" in fields and ("T" in fields or not numbered) and (has_music or not tune)
        if "X" in fields or (unnumbered and (body or not numbered)):
            if tune:
                yield defaults + tune
            tune, has_music, seen_tune = [], False, True
        elif not seen_tune:
            defaults += [line for line in paragraph if FIELD.match(line) and line[0] in _FILE_FIELDS]
            continue
        elif not tune:
            continue
        elif has_music and body and (not is_music(body[0]) or _is_chord_chart(body[0], tune[-1])):
            # A blank line ends a tune, unless plain music follows: files get double-spaced.
            yield defaults + tune
            tune = []
            continue
        tune += paragraph
        has_music = has_music or any("|" in line or not is_prose(line) for line in body)
    if tune:
        yield defaults + tune


def is_music(line: str) -> bool:
    return bool(re.search(r"[A-Ga-gzZ][^|]{0,99}\|", line)) and len(_PROSE_LETTER.findall(QUOTED.sub("", line))) < 2


def _is_chord_chart(line: str, previous: str) -> bool:
    """`G | C | D7` could be notes as well, so it counts only after a closing bar line."""
    words = re.findall(r"[^][|: ]+", line)
    could_be_notes = not re.search(r"[#im]|sus|aug", line)
    has_ended = previous.endswith(("|]", "||", ":|"))
    return all(map(_CHORD.fullmatch, words)) and (has_ended or not could_be_notes)


def _paragraphs(text: str) -> Iterator[list[str]]:
    lines: list[str] = []
    for raw in text.split("\n"):
        line = raw.strip(" \ufeff\x00\x1a\x0c")
        if lines and (not line or line.startswith("X:")):
            yield lines
            lines = []
        if "%" in line:
            line = _COMMENT.sub("", _PLAYBACK_DIRECTIVE.sub("I:", line)).rstrip()
        if line:
            lines.append(line)
    if lines:
        yield lines
