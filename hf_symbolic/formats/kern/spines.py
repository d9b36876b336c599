"""A Humdrum file is a table, with time running down and a column, or spine, for each part."""

import re
from dataclasses import dataclass, field

from ...errors import ReadError

PITCH = re.compile(r"([A-Ga-g])\1*")
_MAX_SPINES = 1000
_VOICE_NAMES = {
    "soprn": "Soprano",
    "cant": "Soprano",
    "calto": "Contralto",
    "barit": "Baritone",
    "vox": "Voice",
    "violn": "Violin",
    "cello": "Violoncello",
    "flt": "Flute",
}


@dataclass(eq=False)
class Spine:
    """The tokens of one part. Where it splits into voices, those of the first voice."""

    kind: str = ""  # such as "**kern"
    tokens: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # the number of each token's line

    @property
    def has_notes(self) -> bool:
        return any(token[0] not in "*=" and "r" not in token and PITCH.search(token) for token in self.tokens)

    @property
    def name(self) -> str:
        """The printed name, or else that of the instrument's code."""
        names = [token[2:] for token in self.tokens if token.startswith("*I")]
        printed = [name.strip('":[]') for name in names if name.startswith(('"', ":"))]
        coded = [_VOICE_NAMES.get(name, name.capitalize()) for name in names if name[:1].islower()]
        return (printed or coded or [""])[0]


def read_spines(text: str) -> list[Spine]:
    spines: list[Spine] = []
    columns: list[Spine] = []  # a spine that has split stands here once for each voice
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip(" \t\ufeff\x00\x1a")
        if not line or line.startswith("!") or not (spines or line.startswith("**")):
            continue
        tokens = re.split(r"\t+", line)
        if not spines:
            spines = [Spine() for _ in tokens]
            columns = list(spines)
        if not columns:
            if line.startswith("**"):
                raise ReadError(f"a second piece starts at line {number}: save each in a file of its own")
            continue
        if len(tokens) != len(columns):
            raise ReadError(f"line {number} has {len(tokens)} spines in place of {len(columns)}")
        if len(columns) > _MAX_SPINES:
            raise ReadError(f"more spines than the limit of {_MAX_SPINES:,}")
        served = set()
        for spine, token in zip(columns, tokens, strict=True):
            if token.startswith("**"):
                spine.kind = token.strip()
            elif token != "." and id(spine) not in served:
                spine.tokens.append(token)
                spine.lines.append(number)
            served.add(id(spine))
        if line.startswith("*"):
            columns = _rearranged(columns, tokens, spines)
    if columns:
        raise ReadError("the file is truncated (no *- ends its spines)")
    return spines


def _rearranged(columns: list[Spine], tokens: list[str], spines: list[Spine]) -> list[Spine]:
    """The columns after a line that splits, joins, adds, exchanges or ends some. New spines are added to `spines`."""
    columns = list(columns)
    exchanged = [index for index, token in enumerate(tokens) if token == "*x"]
    for left, right in zip(exchanged[::2], exchanged[1::2], strict=False):
        columns[left], columns[right] = columns[right], columns[left]
    after: list[Spine] = []
    for spine, token, previous in zip(columns, tokens, ["", *tokens], strict=False):
        if token == "*-" or token == previous == "*v":
            continue
        after.append(spine)
        if token == "*^":
            after.append(spine)
        elif token == "*+":
            spines.append(Spine())
            after.append(spines[-1])
    return after
